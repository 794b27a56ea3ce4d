//! Whether an answer meets `expect: blocked`.
//!
//! The author means that the mesh keeps this caller out. Many requests fail for another reason: a
//! typo makes one malformed, or the caller's own settings break it. Those say nothing about what
//! the server would let in.

use std::fmt;

use crate::input::objects::{ClientTlsMode, MtlsMode};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::{Answer, CertState, Obstacle, Probe, Text, Verdict};

/// Why an answer is not `blocked`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NotBlocked<'a> {
    Allowed,
    Unparsable,
    EmptyScheme,
    TlsMismatch,
    CallerSidecar,
    /// The caller's sidecar sent the request to this workload instead.
    SentElsewhere(&'a Text),
    /// This DestinationRule made the caller's sidecar leave out Istio's mTLS.
    DestinationRule(&'a Text),
}

/// `None` if the mesh's configuration stopped the request at a gateway or the server. For a host
/// outside the cluster there is no server to ask, so the caller's own sidecar counts too.
pub(super) fn not_blocked<'a>(
    mesh: &'a Mesh,
    probe: &'a Probe,
    answer: &'a Answer,
) -> Option<NotBlocked<'a>> {
    let is_external = mesh[probe.to.workload].kind == WorkloadKind::External;
    let is_waypoint =
        |name: &Text| mesh.ambient.views.iter().any(|waypoint| waypoint.short_name == *name);
    let first = answer
        .hops
        .iter()
        .find(|hop| !hop.is_outbound && !is_waypoint(&hop.workload))
        .map(|hop| &hop.workload)
        .or(answer.reaches.as_ref());
    let dialled = probe.via.as_ref().unwrap_or(&probe.to).workloads();
    let elsewhere = first.filter(|first| dialled.iter().all(|id| **first != mesh[*id].short_name));
    match (answer.verdict, answer.obstacle, elsewhere) {
        (Verdict::Allow, ..) => Some(NotBlocked::Allowed),
        (_, Some(Obstacle::NetworkPolicy), _) => None,
        (_, Some(Obstacle::Unparsable), _) => Some(NotBlocked::Unparsable),
        (_, Some(Obstacle::TlsMismatch), _) => Some(NotBlocked::TlsMismatch),
        (Verdict::NoRoute, Some(_), _) if has_empty_scheme(probe) => Some(NotBlocked::EmptyScheme),
        _ if is_external => None,
        (_, Some(Obstacle::CallerSidecar), _) => Some(NotBlocked::CallerSidecar),
        (_, _, Some(other)) => Some(NotBlocked::SentElsewhere(other)),
        (Verdict::Refused, ..) => wrong_transport(mesh, probe, answer),
        _ => None,
    }
}

/// Envoy then looks for no route at all, whichever it has.
fn has_empty_scheme(probe: &Probe) -> bool {
    probe.headers.iter().any(|(name, value)| &**name == "x-forwarded-proto" && value.is_empty())
}

/// A server's sidecar keeps a caller out when it refuses its certificate, or demands one that it
/// does not have. Any other refusal only shows that the caller chose the wrong kind of TLS.
fn wrong_transport<'a>(
    mesh: &'a Mesh,
    probe: &'a Probe,
    answer: &Answer,
) -> Option<NotBlocked<'a>> {
    let hop = answer.hops.last()?;
    let server = mesh
        .on_the_way(probe.via.as_ref(), &probe.to)
        .find(|server| server.short_name == hop.workload)?;
    let has_bad_cert = (probe.from.identity.as_ref())
        .is_some_and(|identity| probe.cert != CertState::Valid || !mesh.trusts(identity));
    if server.kind != WorkloadKind::Sidecar || has_bad_cert {
        None
    } else if server.mtls.on(hop.port) != MtlsMode::Strict {
        Some(NotBlocked::TlsMismatch)
    } else {
        rule_without_mtls(mesh, probe).map(NotBlocked::DestinationRule)
    }
}

/// The DestinationRule that turns Istio's mTLS off between the caller's sidecar and the server.
fn rule_without_mtls<'a>(mesh: &'a Mesh, probe: &'a Probe) -> Option<&'a Text> {
    let scope =
        mesh.scope_of_caller(&probe.from, probe.call.address).filter(|_| probe.via.is_none())?;
    let server = &mesh[probe.to.workload];
    let port = server.port(probe.to.port)?;
    let service = mesh.registry.service_of(port.named_by(&probe.host).unwrap_or(port))?;
    let applied = scope.destination_rule(service).filter(|_| scope.sees(service))?;
    let tls = applied.tls_on(service.port).or(applied.top_level_tls())?;
    (tls.mode != ClientTlsMode::IstioMutual).then_some(&applied.rule.meta.id)
}

impl fmt::Display for NotBlocked<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allowed => "the application answered",
            Self::Unparsable => {
                "Envoy could not parse the request, so no policy saw it; correct the request, or \
                 expect `bad-request`"
            }
            Self::EmptyScheme => {
                "Envoy routes no request whose X-Forwarded-Proto is empty, whatever the mesh's \
                 configuration says; correct the request, or expect `no-route`"
            }
            Self::TlsMismatch => {
                "the two ends disagree about TLS, so no policy saw the request; correct `protocol` \
                 or the DestinationRule, or expect `refused`"
            }
            Self::CallerSidecar => {
                "only the caller's own sidecar stopped it, and a caller can step around that; \
                 expect this verdict by its name if that is enough"
            }
            Self::SentElsewhere(other) => {
                return write!(
                    f,
                    "the caller's own sidecar sent it to {other}, so the target never saw it; \
                     check `host`"
                );
            }
            Self::DestinationRule(rule) => {
                return write!(
                    f,
                    "the DestinationRule {rule} makes the caller leave out mTLS, and the caller \
                     can change that; correct the rule, or expect `refused`"
                );
            }
        })
    }
}
