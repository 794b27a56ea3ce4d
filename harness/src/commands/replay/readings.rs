//! The requests that a logged one may have been.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::logged::{Logged, Place, Reader};
use crate::analysis::{CallerPair, DestinationPort, Fixed, PartialRequest};
use crate::input::objects::PortProtocol;
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::{Span, Spanned};
use crate::model::{Caller, Protocol, Text, Verdict, WorkloadId};
use crate::plan;

/// The callers by their names, which take a while to look up.
#[derive(Default)]
pub(super) struct Callers(RefCell<HashMap<Text, Vec<Arc<CallerPair>>>>);

impl Callers {
    /// None for a name that is no caller.
    pub fn named(&self, mesh: &Mesh, name: &str) -> Vec<Arc<CallerPair>> {
        let look_up = || {
            let short = name
                .strip_prefix(&format!("{}/ns/", mesh.config.trust_domain))
                .map(|rest| rest.replacen("/sa/", "/", 1));
            let name = Spanned {
                value: short.as_deref().unwrap_or(name).into(),
                span: Span::of_argument("--log", ""),
            };
            let as_its_pod =
                |caller: Caller| caller.workload.map_or(caller, |id| plan::caller_of(&mesh[id]));
            let callers = plan::callers_named(mesh, &name).unwrap_or_default();
            callers.into_iter().map(|caller| CallerPair::of(mesh, as_its_pod(caller))).collect()
        };
        let known = self.0.borrow().get(name).cloned();
        known.unwrap_or_else(|| {
            self.0.borrow_mut().entry(name.into()).or_insert_with(look_up).clone()
        })
    }
}

/// Empty if its server is not in the input.
pub(super) fn readings(reader: &Reader, callers: &Callers, logged: &Logged) -> Vec<PartialRequest> {
    let (mesh, source) = (reader.mesh, &logged.source);
    let pod = source.ip.and_then(|ip| reader.pods.at(ip)).map(|id| &mesh[id]);
    let name = match (&source.peer, pod) {
        (Some(principal), _) => Some(&**principal),
        (None, Some(pod)) => Some(&*pod.short_name),
        (None, None) => (!source.is_mtls).then_some("unmeshed"),
    };
    let mut known = name.map(|name| callers.named(mesh, name)).unwrap_or_default();
    // The pod sent plaintext. If the input has it send mTLS, it may yet be running with no sidecar.
    let is_plain_call =
        !source.is_mtls && logged.http.is_some() && matches!(logged.place, Place::Server(_));
    if is_plain_call && pod.is_some_and(|pod| pod.kind == WorkloadKind::Sidecar) {
        known.extend(callers.named(mesh, "unmeshed"));
    }
    let known = if known.is_empty() { vec![None] } else { known.into_iter().map(Some).collect() };

    let mut readings = Vec::new();
    for from in known {
        let sender = from.as_ref().and_then(|from| from.workloads()[0]).map(|id| mesh[id].kind);
        let has_sidecar = from.as_ref().is_none_or(|from| from.identities()[0].is_some());
        for (to, gateway, port) in ways(mesh, logged, has_sidecar) {
            let mut partial = PartialRequest {
                from: from.clone(),
                to,
                gateway,
                port,
                ..known_parts(reader, logged, to, port)
            };
            // Behind a gateway the log has the path and the Host as they were before any rewrite.
            if source.is_forwarded && source.is_mtls && sender != Some(WorkloadKind::Sidecar) {
                (partial.fixed.path, partial.fixed.host) = (None, None);
            }
            // With a Host that is not its Service's, the call had mTLS only if it was made to another.
            let service = mesh[to]
                .port(port.number)
                .filter(|_| source.is_mtls && gateway.is_none() && !port.direct);
            let own = service.filter(|service| {
                partial.fixed.host.as_ref().is_some_and(|host| service.named_by(host).is_none())
            });
            let by_own_name = own.map(|service| PartialRequest {
                fixed: Fixed { host: Some(service.host.clone()), ..partial.fixed.clone() },
                ..partial.clone()
            });
            readings.extend([partial].into_iter().chain(by_own_name));
        }
    }
    readings
}

/// Each server, the gateway before it, and the port that was dialled.
fn ways(
    mesh: &Mesh,
    logged: &Logged,
    has_sidecar: bool,
) -> Vec<(WorkloadId, Option<WorkloadId>, DestinationPort)> {
    let port =
        |number, direct, via| DestinationPort { number, direct, stands_for_the_rest: false, via };
    let served =
        |(id, target): (WorkloadId, u16)| mesh[id].port_leading_to(target).map(|port| port.number);
    let straight = |server: (WorkloadId, u16)| {
        // On TCP nothing says whether a sidecar's plaintext was for the Service or for the pod.
        let may_be_direct = has_sidecar && !logged.source.is_mtls && logged.http.is_none();
        let to_pod =
            (may_be_direct || served(server).is_none()).then(|| port(server.1, true, None));
        let ports =
            served(server).map(|number| port(number, false, None)).into_iter().chain(to_pod);
        ports.map(move |port| (server.0, None, port))
    };
    match &logged.place {
        Place::Server(servers) => servers.iter().copied().flat_map(straight).collect(),
        Place::Gateway { at, onward, .. } if onward.is_empty() => straight(*at).take(1).collect(),
        Place::Gateway { at, onward, .. } => {
            let through = |server: &(WorkloadId, u16)| {
                Some((server.0, Some(at.0), port(served(*server)?, false, served(*at))))
            };
            onward.iter().filter_map(through).collect()
        }
        Place::Unknown(_) => Vec::new(),
    }
}

fn known_parts(
    reader: &Reader,
    logged: &Logged,
    to: WorkloadId,
    port: DestinationPort,
) -> PartialRequest {
    let Logged { place, source, http, server_name, decision } = logged;
    let declared = reader.mesh[to]
        .port(port.number)
        .filter(|_| !port.direct)
        .map_or(PortProtocol::Auto, |port| port.protocol);
    // A connection that no proxy read may have carried HTTP, which matters if one would read it now.
    let protocol = match http {
        Some(http) => Some(http.protocol),
        None if declared.is_http()
            || declared == PortProtocol::Auto && decision.verdict == Verdict::Refused =>
        {
            None
        }
        None if declared.is_tls() || server_name.is_some() && !source.is_mtls => {
            Some(Protocol::Tls)
        }
        None => Some(Protocol::Tcp),
    };
    let headers = http.iter().flat_map(|http| {
        let user_agent =
            reader.reads.user_agent.then(|| ("user-agent".into(), http.user_agent.clone()));
        [("x-forwarded-for".into(), http.forwarded_for.clone())].into_iter().chain(user_agent)
    });
    let fixed = http.as_ref().map(|http| Fixed {
        is_tcp: false,
        method: Some(http.method.clone()),
        path: Some(http.path.clone()),
        host: http.host.clone(),
    });
    PartialRequest {
        from: None,
        to,
        gateway: None,
        port,
        protocol,
        fixed: fixed.unwrap_or_default(),
        query: http.as_ref().and_then(|http| http.query.clone()),
        headers: headers.collect(),
        ip: source.ip.filter(|_| reader.reads.addresses),
        sni: server_name.clone().filter(|_| !source.is_mtls),
        token: decision.token,
        authorizer: decision.authorizer.clone(),
        ends_at_gateway: matches!(place, Place::Gateway { ends_there: true, .. }),
    }
}
