//! How a request gets from hop to hop, and why a connection ends before any rule is read.

use crate::input::objects::{MtlsMode, ServerTls};
use crate::mesh::{AppTls, Endpoint, InboundListener, Mesh, Route, UpstreamTls};
use crate::model::{Answer, CertState, ClientCert, Probe, Verdict};
use crate::predict::Prediction;

/// The connection that arrives at one stop.
pub(super) struct Leg<'r> {
    pub stop: &'r Endpoint,
    /// Absent when no proxy dials it.
    dial: Option<&'r UpstreamTls>,
    dialler: &'static str,
    /// The application's own TLS, if it is still on the connection.
    app_tls: Option<&'r AppTls>,
}

pub(super) fn legs(route: &Route) -> Vec<Leg<'_>> {
    let known = route.sidecar.as_ref().map(|sidecar| sidecar.known.as_ref());
    let dialler = match known {
        None => "a caller with no sidecar",
        Some(None) => "the caller's sidecar, which has no Service for this address",
        Some(Some(_)) => "the caller's sidecar",
    };
    let (dial, app_tls) = (known.flatten().map(|known| &known.dial), route.app_tls.as_ref());
    let mut legs = vec![Leg { stop: route.first_stop(), dial, dialler, app_tls }];
    if let Some((gateway, onward)) = &route.gateway {
        let wrapped = dial.is_some_and(|dial| *dial != UpstreamTls::Plain);
        let passes = matches!(&gateway.front, InboundListener::Gateway(server)
            if !server.reads_http && (wrapped || server.tls.is_none_or(|it| it == ServerTls::Passthrough)));
        let app_tls = app_tls.filter(|_| passes);
        legs.push(Leg {
            stop: &route.destination,
            dial: Some(onward),
            dialler: "the gateway",
            app_tls,
        });
    }
    legs
}

/// The last leg that the request takes; none when it never leaves the caller's sidecar.
pub(super) fn stopped_at(mesh: &Mesh, legs: &[Leg], prediction: &Prediction) -> Option<usize> {
    let Prediction { answer, visits, .. } = prediction;
    let named =
        legs.iter().position(|leg| Some(&mesh[leg.stop.workload].short_name) == answer.at.as_ref());
    let last = legs.len() - 1;
    match (answer.verdict, named) {
        (Verdict::Allow, _) => Some(last),
        // A gateway that has passed the request on, and then refuses the next server.
        (Verdict::Refused, Some(index)) => Some(index.max(visits.len()).min(last)),
        (_, Some(index)) => Some(index),
        // The caller's own sidecar: it refuses a server only after it has dialled one.
        (Verdict::Refused, None) => legs[0].dial.map(|_| 0),
        (_, None) => None,
    }
}

impl Leg<'_> {
    pub fn describe(&self) -> String {
        let layers = match (self.dial, self.app_tls) {
            (Some(UpstreamTls::Mesh { .. }), None) => "Istio mTLS",
            (Some(UpstreamTls::Mesh { .. }), Some(_)) => "the application's TLS inside Istio mTLS",
            (Some(UpstreamTls::Tls { .. }), None) => "ordinary TLS",
            (Some(UpstreamTls::Tls { .. }), Some(_)) => "the application's TLS inside ordinary TLS",
            (_, Some(_)) => "the application's own TLS",
            (_, None) => "plaintext",
        };
        format!("{layers} from {}", self.dialler)
    }

    /// The client certificate of the outermost TLS; `None` for plaintext.
    fn client_cert(&self) -> Option<Option<&ClientCert>> {
        match self.dial {
            Some(UpstreamTls::Mesh { client_cert, .. } | UpstreamTls::Tls { client_cert, .. }) => {
                Some(client_cert.as_ref())
            }
            _ => self.app_tls.map(|tls| tls.client_cert.as_ref()),
        }
    }

    /// Whether more layers of TLS arrive than the proxy takes off.
    fn keeps_tls(&self) -> bool {
        let dialled = self.dial.is_some_and(|dial| *dial != UpstreamTls::Plain);
        let terminates = match &self.stop.front {
            InboundListener::Sidecar { mode, .. } => *mode != MtlsMode::Disable,
            InboundListener::Gateway(server) => server.tls.is_some(),
            InboundListener::Bare { .. } => true,
        };
        usize::from(dialled) + usize::from(self.app_tls.is_some()) > usize::from(terminates)
    }

    /// Why the server at the end of this leg turns the connection away.
    fn refusal(&self, mesh: &Mesh) -> String {
        let is_mesh = matches!(self.dial, Some(UpstreamTls::Mesh { .. }));
        let why = match (&self.stop.front, self.client_cert()) {
            (InboundListener::Bare { .. }, None) => "the application wants TLS, and gets plaintext",
            (InboundListener::Bare { .. }, _) => {
                "the application cannot take off the TLS that it gets"
            }
            (InboundListener::Sidecar { mode: MtlsMode::Strict, .. }, None) => {
                "the port is STRICT, and the connection is plaintext"
            }
            (InboundListener::Gateway(_), None) => {
                "the server wants TLS, and the connection is plaintext"
            }
            (InboundListener::Sidecar { mode: MtlsMode::Permissive, .. }, Some(_)) if !is_mesh => {
                "an HTTP port has no filter chain for TLS other than Istio's"
            }
            (_, Some(None)) => "the server wants a client certificate, and gets none",
            (_, Some(Some(ClientCert { state: CertState::Expired, .. }))) => {
                "the caller's certificate has expired"
            }
            (_, Some(Some(ClientCert { state: CertState::Untrusted, .. }))) => {
                "the caller's certificate comes from a CA that the mesh does not trust"
            }
            (InboundListener::Sidecar { .. }, Some(Some(ClientCert { identity, .. })))
                if !mesh.trusted_domains().any(|it| **it == *identity.trust_domain) =>
            {
                return format!("the trust domain `{}` is not accepted", identity.trust_domain);
            }
            _ => "the server does not accept this connection",
        };
        why.into()
    }
}

/// For a request that is refused or malformed. `taken` are the legs that it took.
pub(super) fn why_stopped(mesh: &Mesh, probe: &Probe, taken: &[Leg], answer: &Answer) -> String {
    let at = answer.at.as_deref().unwrap_or_default();
    let why = match (answer.verdict, taken.last()) {
        (Verdict::BadRequest, _) if !probe.protocol.is_http() => {
            "the proxy reads this port as HTTP, and what arrives is not HTTP".into()
        }
        (Verdict::BadRequest, leg) if leg.is_some_and(Leg::keeps_tls) => {
            "the proxy reads this port as HTTP, and finds TLS that it does not take off".into()
        }
        (Verdict::BadRequest, _) => {
            "Envoy rejects the request's method, path, host or headers before any filter runs"
                .into()
        }
        (_, None) => "the sidecar is REGISTRY_ONLY, and does not know this destination".into(),
        (_, Some(leg)) if *mesh[leg.stop.workload].short_name == *at => leg.refusal(mesh),
        (_, Some(leg)) => {
            format!(
                "the proxy does not accept the certificate of {}",
                mesh[leg.stop.workload].short_name
            )
        }
    };
    format!("at {at}, {why}")
}
