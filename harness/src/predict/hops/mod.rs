//! Follows a probe from the calling application, hop by hop, until something answers it.

mod gateway;
mod proxy;

use std::net::IpAddr;

use super::answer::{self, Termination};
use super::codec::{self, Rejected};
use super::http::{self, ProxyRole};
use super::outbound::{self, Endpoint, InboundListener, Outbound, Upstream};
use super::transport::{self, ChainMatch, Tls};
use super::{
    Connection, HopTrace, Prediction, Predictor, ProxyTls, Reason, Sender, TlsFailure, jwt,
};
use crate::mesh::{SidecarScope, Workload};
use crate::model::{HttpRequest, Identity, Probe, Protocol, SidecarUse, Text};

pub(super) fn follow<'p, 'm: 'p>(predictor: &'p Predictor<'m>, probe: &Probe) -> Prediction<'p> {
    let request = HttpRequest::of(probe, Some(jwt::TOKEN_TEXT));
    let mut flight = InFlight {
        predictor,
        probe,
        grpc: http::is_grpc(&request),
        request,
        protocol: probe.protocol,
        layers: probe.call.tls.iter().map(Tls::of_application).collect(),
        source: probe.ip,
        behind_http: false,
        connections: Vec::new(),
        hops: Vec::new(),
        early_connections: Vec::new(),
    };
    let end = match flight.travel() {
        Ok(workload) => flight.answered_by(workload),
        Err(end) => end,
    };
    let InFlight { connections, hops, early_connections, grpc, .. } = flight;
    answer::conclude(probe, end, grpc, connections, hops, early_connections)
}

/// The request in its current form, and what has happened to it so far.
struct InFlight<'p, 'm, 'r> {
    predictor: &'p Predictor<'m>,
    probe: &'r Probe,
    request: HttpRequest,
    /// A proxy may change the HTTP version.
    protocol: Protocol,
    /// Whether Envoy's local replies are sent as a gRPC status.
    grpc: bool,
    /// The TLS layers around the request, outermost last.
    layers: Vec<Tls>,
    source: IpAddr,
    /// Whether an earlier proxy read the request, and so answers 503 if a connection closes.
    behind_http: bool,
    connections: Vec<Connection>,
    hops: Vec<HopTrace<'p>>,
    early_connections: Vec<HopTrace<'p>>,
}

/// A connection that has found its filter chain and finished its handshake.
struct Accepted<'r> {
    endpoint: Endpoint<'r>,
    chain: ChainMatch<'r>,
    peer: Option<Identity>,
    sni: Text,
    source: IpAddr,
}

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    /// Returns the workload whose application receives the request.
    fn travel(&mut self) -> Result<&'r Workload, Termination> {
        let (mesh, probe) = (self.predictor.mesh, self.probe);
        let first = match mesh.scope_of_caller(&probe.from, probe.call.address) {
            Some(scope) => self.leave_sidecar(scope)?,
            None => {
                let unroutable = || self.closed(Reason::NoEndpoint, &probe.from.name);
                let endpoint = Endpoint::dialled(mesh, probe, None).ok_or_else(unroutable)?;
                self.record_connection(&endpoint, Sender::Application);
                endpoint
            }
        };
        let is_via = probe.via.as_ref().is_some_and(|via| via.workload == first.workload.id);
        if is_via { self.cross_gateway(first) } else { self.deliver(first) }
    }

    /// Passes the caller's own sidecar. No authorization policy applies to outbound traffic.
    fn leave_sidecar(&mut self, scope: SidecarScope<'r>) -> Result<Endpoint<'r>, Termination> {
        let probe = self.probe;
        let name = &probe.from.name;
        let is_for_server = probe.call.sidecar == SidecarUse::Skipped;
        let is_http = if is_for_server { probe.protocol.is_http() } else { self.looks_like_http() };
        let Outbound { reads_http, knows_service, upstream } =
            outbound::from_sidecar(scope, probe, is_http && self.layers.is_empty());

        let sidecar_skipped = is_for_server && upstream.is_ok();
        if reads_http && sidecar_skipped {
            self.request.add_if_absent("x-forwarded-proto", "http");
        } else if reads_http {
            self.read_http(name, ProxyRole::Outbound, self.source, false, None)?;
            self.route(name)?;
        }
        let mut upstream = upstream.map_err(|reason| {
            let status = if reason == Reason::BlackHole { 502 } else { 503 };
            Termination { status: reads_http.then_some(status), ..self.closed(reason, name) }
        })?;
        upstream.version = upstream.version.filter(|_| !sidecar_skipped);
        Ok(self.connect(upstream, (name, reads_http), Sender::Sidecar { knows_service }))
    }

    /// Opens a proxy's upstream connection.
    fn connect(
        &mut self,
        Upstream { endpoint, tls, version }: Upstream<'r>,
        (name, reads_http): (&Text, bool),
        sender: Sender,
    ) -> Endpoint<'r> {
        self.protocol = version.filter(|_| reads_http).unwrap_or(self.protocol);
        self.layers.extend(tls.map(|tls| Tls::of_proxy(tls, name, reads_http)));
        self.record_connection(&endpoint, sender);
        endpoint
    }

    fn record_connection(&mut self, endpoint: &Endpoint, sender: Sender) {
        let outermost = self.layers.last();
        let sni = outermost.map_or("", |tls| &tls.sni);
        let (mtls, server_tls) = match endpoint.listener {
            InboundListener::Sidecar { mode, .. } => (Some(mode), None),
            InboundListener::Gateway(port) => {
                (None, port.server_for(sni).and_then(|server| server.tls))
            }
            InboundListener::Application { .. } => (None, None),
        };
        let by_proxy = outermost.filter(|tls| !tls.is_applications());
        self.connections.push(Connection {
            workload: endpoint.workload.id,
            name: endpoint.workload.short_name.clone(),
            port: endpoint.address.port(),
            has_proxy: !matches!(endpoint.listener, InboundListener::Application { .. }),
            sender,
            proxy_tls: by_proxy
                .map(|tls| if tls.is_istio() { ProxyTls::Istio } else { ProxyTls::Ordinary }),
            application_tls: self.layers.first().is_some_and(Tls::is_applications),
            mtls,
            server_tls,
        });
    }

    fn looks_like_http(&self) -> bool {
        codec::looks_like_http(self.protocol, &self.request, self.predictor.behaviour)
    }

    fn choose_chain(&self, endpoint: &Endpoint<'r>) -> Result<ChainMatch<'r>, Termination> {
        transport::choose_chain(endpoint, self.layers.last(), || self.looks_like_http())
            .map_err(|failure| self.refused(endpoint, failure))
    }

    fn accept(&mut self, endpoint: Endpoint<'r>) -> Result<Accepted<'r>, Termination> {
        let chain = self.choose_chain(&endpoint)?;
        let sni = self.layers.last().filter(|_| chain.sees_sni).map(|tls| tls.sni.clone());
        let mut peer = None;
        if chain.terminates {
            let (mesh, tls) = (self.predictor.mesh, self.layers.pop());
            peer = transport::handshake(mesh, &endpoint, chain.server, tls, self.predictor.istio)
                .map_err(|failure| self.refused(&endpoint, failure))?;
        }
        Ok(Accepted { endpoint, chain, peer, sni: sni.unwrap_or_default(), source: self.source })
    }

    /// The last hop.
    fn deliver(&mut self, endpoint: Endpoint<'r>) -> Result<&'r Workload, Termination> {
        let accepted = self.accept(endpoint)?;
        self.reach_application(&accepted)?;
        self.read_by_application(&endpoint)
    }

    /// Passes the destination's proxy, if it has one. The application has a public certificate,
    /// which a proxy that connects with Istio's mTLS rejects.
    fn reach_application(&mut self, accepted: &Accepted) -> Result<(), Termination> {
        let endpoint = &accepted.endpoint;
        if !matches!(endpoint.listener, InboundListener::Application { .. }) {
            self.run_filters(accepted)?;
        }
        let checked = self.layers.last().map_or(Ok(()), |tls| tls.check_server(endpoint, false));
        checked.map_err(|failure| self.refused(endpoint, failure))
    }

    /// The application terminates one layer of TLS at most.
    fn read_by_application(&self, endpoint: &Endpoint<'r>) -> Result<&'r Workload, Termination> {
        let tls_only = matches!(endpoint.listener, InboundListener::Application { tls_only: true });
        match self.layers.len() {
            0 if tls_only => Err(self.refused(endpoint, TlsFailure::PlaintextToApplication)),
            0 | 1 => Ok(endpoint.workload),
            _ => Err(self.refused(endpoint, TlsFailure::EncryptedTwice)),
        }
    }

    /// The stand-in application is an Envoy too, so it applies Envoy's codec to a request that no
    /// proxy of its workload has parsed.
    fn answered_by(&mut self, workload: &Workload) -> Termination {
        let name = &workload.short_name;
        let mut status = Some(workload.status);
        // Where a sidecar or gateway reads HTTP, the rig has it answer for its application.
        let last = self.hops.last().filter(|hop| hop.workload == workload.id);
        if last.is_none_or(|hop| hop.attributes.http.is_none()) {
            match codec::decode(self.protocol, &mut self.request, self.predictor.behaviour) {
                Err(Rejected::Closed) => status = self.behind_http.then_some(503),
                Err(rejected) => self.grpc &= rejected.has_parsed_headers(),
                Ok(()) => {}
            }
        }
        let is_other = workload.id != self.probe.to.workload;
        let reason = is_other.then(|| Reason::OtherWorkload(name.clone()));
        Termination { reason, status, at: None, reaches: Some(name.clone()) }
    }

    fn refused(&self, endpoint: &Endpoint, failure: TlsFailure) -> Termination {
        let at = match &failure {
            TlsFailure::ServerCertRejected { client, .. } => client.clone(),
            _ => endpoint.workload.short_name.clone(),
        };
        self.closed(Reason::Tls(failure), &at)
    }

    fn closed(&self, reason: Reason, at: &Text) -> Termination {
        let status = self.behind_http.then_some(503);
        Termination { reason: Some(reason), status, at: Some(at.clone()), reaches: None }
    }
}
