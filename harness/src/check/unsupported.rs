//! Whether something that is not modelled could change a probe's verdict.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use crate::input::objects::{Attribute, PolicyType, RouteObject, network};
use crate::mesh::{Cause, Condition, Mesh, Traffic, Unsupported, WorkloadKind};
use crate::model::{
    AUTHORIZER_METHOD, Answer, AuthorizerReply, CertState, Fault, FaultKind, Headers, Probe,
    Protocol, Target, TargetKind, Text, Verdict, WorkloadId,
};
use crate::plan;
use crate::predict::{
    Connection, FilterResult, Prediction, Predictor, ProxyTls, Reason, RouteStep, Sender,
    TlsFailure,
};

/// Addresses that no rule is likely to name: those of the benchmarking ranges.
const UNNAMED_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 19, 255, 254));
const UNNAMED_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, 0xfffe));

/// What can tell a probe's verdict.
#[derive(PartialEq)]
pub(super) enum Support {
    Full,
    /// The real istiod applies something that the prediction cannot follow.
    ByIstiodAlone,
    None(Fault),
}

/// Finds the unsupported probes of one mesh.
pub(super) struct UnsupportedProbes<'m> {
    mesh: &'m Mesh,
    predictor: &'m Predictor<'m>,
    has_istiod: bool,
    alternatives: HashMap<*const Mesh, Predictor<'m>>,
}

/// One end of a connection on a probe's way.
#[derive(Clone, Copy)]
struct End<'a> {
    /// Absent for a caller that is known only by its account.
    workload: Option<WorkloadId>,
    /// The connection that arrives here. Absent for the end that sends.
    arrival: Option<&'a Connection>,
}

impl<'m> UnsupportedProbes<'m> {
    pub fn new(mesh: &'m Mesh, predictor: &'m Predictor<'m>, has_istiod: bool) -> Self {
        Self { mesh, predictor, has_istiod, alternatives: HashMap::new() }
    }

    /// Looks at everything unsupported on the way that a probe takes.
    pub fn support(&mut self, probe: &Probe, prediction: &Prediction) -> Support {
        let (mesh, connections) = (self.mesh, &prediction.connections);
        if let Some((proxy, doubt)) = prediction.doubt.as_deref() {
            return Support::None(Fault::new(FaultKind::Unsupported, doubt.message(proxy)));
        }
        if let Some(fault) = self.of_routes(probe, prediction) {
            return Support::None(fault);
        }
        if let Some(doubt) = &prediction.network.doubt {
            return Support::None(Fault::new(FaultKind::Unsupported, doubt.to_string()));
        }
        if mesh.unsupported.all().is_empty() {
            return Support::Full;
        }
        if let Some(fault) = self
            .of_meant(probe, prediction)
            .or_else(|| self.of_unused_connections(probe, prediction))
        {
            return Support::None(fault);
        }
        let mut support = Support::Full;
        let caller = End { workload: probe.from.workload, arrival: None };
        let arrivals = connections.iter().map(|connection| End {
            workload: Some(connection.workload),
            arrival: Some(connection),
        });
        let gateways = connections
            .iter()
            .rev()
            .skip(1)
            .map(|gateway| End { workload: Some(gateway.workload), arrival: None });
        for end in [caller].into_iter().chain(arrivals).chain(gateways) {
            let own = end.workload.into_iter().flat_map(|id| mesh.unsupported.of_workload(id));
            let account = probe.from.identity.iter().filter(|_| end.workload.is_none());
            let of_namespace =
                account.flat_map(|identity| mesh.unsupported.of_namespace(&identity.namespace));
            for found in own.chain(of_namespace) {
                if self.carries(&found.traffic, end, probe, prediction)
                    && self.could_change(found, end, probe, prediction)
                {
                    if self.has_istiod && found.cause.is_applied_by_istiod() {
                        support = Support::ByIstiodAlone;
                        continue;
                    }
                    let pod = end.workload.map_or(&probe.from.name, |id| &mesh[id].short_name);
                    return Support::None(Fault::new(FaultKind::Unsupported, found.message(pod)));
                }
            }
        }
        support
    }

    /// Whether it matters which of several routes with no timestamp was applied first.
    fn of_routes(&self, probe: &Probe, prediction: &Prediction) -> Option<Fault> {
        let outcome =
            |answer: &Answer| (answer.verdict, answer.reaches.clone(), answer.received().cloned());
        let of_step = |step: &RouteStep| {
            let decides = |rival: &&Arc<RouteObject>| {
                outcome(&self.predictor.predict_after(probe, rival).answer)
                    != outcome(&prediction.answer)
            };
            let by_order = || {
                let rival = step.rivals.iter().find(decides)?;
                let first = step.taken.as_ref().map(|rule| &rule.object).or_else(|| {
                    Some(self.mesh.routes.object_of(step.tried.as_ref()?.0.first()?))
                })?;
                Some(Unsupported::of_route(
                    rival,
                    &rival.meta.span,
                    Cause::UnknownOrder(first.meta.id.clone()),
                ))
            };
            Some(Fault::new(FaultKind::Unsupported, by_order()?.message(&step.at)))
        };
        prediction.routes.iter().find_map(of_step)
    }

    /// What may change the way to a workload, though the predicted way ends before it.
    fn of_meant(&self, probe: &Probe, prediction: &Prediction) -> Option<Fault> {
        let mesh = self.mesh;
        let applies = |found: &&Unsupported| match found.condition {
            Condition::DialledThroughZtunnel => {
                probe.via.is_none()
                    && mesh.is_ambient(&probe.from)
                    && found.traffic.ports.contains(&probe.call.address.port())
            }
            Condition::MayUseWaypoint { is_for_pod: false } => {
                probe.via.is_some() && prediction.reason == Some(Reason::NoEndpoint)
            }
            _ => false,
        };
        let found = mesh.unsupported.of_workload(probe.to.workload).find(applies)?;
        Some(Fault::new(FaultKind::Unsupported, found.message(&mesh[probe.to.workload].short_name)))
    }

    /// A connection that carries nothing can still end the request, if it goes astray or is closed.
    fn of_unused_connections(&self, probe: &Probe, prediction: &Prediction) -> Option<Fault> {
        prediction.unused_connections.iter().find_map(|connection| {
            let end = End { workload: Some(connection.workload), arrival: Some(connection) };
            let found = self.mesh.unsupported.of_workload(connection.workload).find(|found| {
                matches!(found.cause, Cause::PassthroughBalancer | Cause::MixedServers)
                    && self.carries(&found.traffic, end, probe, prediction)
            })?;
            Some(Fault::new(
                FaultKind::Unsupported,
                found.message(&self.mesh[connection.workload].short_name),
            ))
        })
    }

    /// Whether the probe is traffic of that kind at this end.
    fn carries(&self, traffic: &Traffic, end: End, probe: &Probe, prediction: &Prediction) -> bool {
        let is_on = |port: u16| traffic.ports.is_empty() || traffic.ports.contains(&port);
        let Some(connection) = end.arrival else {
            let is_caller = end.workload == probe.from.workload;
            return traffic.outbound
                && (probe.protocol.is_http() && probe.call.tls.is_none() || !traffic.http_only)
                && match is_caller {
                    true => is_on(probe.call.address.port()),
                    // A route may lead to any port.
                    false => !self.mesh.routes.are_assumed || is_on(probe.call.service.1),
                };
        };
        let mut hops = prediction.hops.iter().filter(|hop| hop.workload == connection.workload);
        let ports = self.mesh[connection.workload].service_ports();
        let mut leading_here = ports.filter(|port| port.target_port == connection.port);
        traffic.inbound
            && (!traffic.http_only || hops.any(|hop| hop.attributes.http.is_some()))
            && (is_on(connection.port) || leading_here.any(|port| is_on(port.service_port)))
    }

    fn could_change(
        &mut self,
        found: &'m Unsupported,
        end: End,
        probe: &Probe,
        prediction: &Prediction,
    ) -> bool {
        let (mesh, verdict) = (self.mesh, prediction.answer.verdict);
        let is_gateway = |id: WorkloadId| mesh[id].kind == WorkloadKind::Gateway;
        let sender = end.arrival.map(|connection| match connection.sender {
            Sender::Sidecar { .. } if probe.from.workload.is_some_and(is_gateway) => {
                Sender::Gateway
            }
            sender => sender,
        });
        let passed_authorization = || {
            let name =
                end.workload.filter(|_| end.arrival.is_some()).map(|id| &mesh[id].short_name);
            !(matches!(verdict, Verdict::Deny | Verdict::BadToken)
                && name == prediction.answer.at.as_ref())
        };
        match &found.condition {
            Condition::Any => true,
            Condition::DialledThroughZtunnel => false,
            Condition::DialledAtItsAddress => {
                matches!(sender, Some(Sender::Ztunnel))
                    && mesh[probe.first_workload()].address() == probe.call.address.ip()
            }
            Condition::NeedsCapturedDns => {
                let dialled = &mesh[probe.first_workload()];
                dialled.kind == WorkloadKind::External
                    && dialled.address() != probe.call.address.ip()
            }
            Condition::UnknownToSidecar => prediction.connections.first().is_some_and(|first| {
                matches!(first.sender, Sender::Sidecar { knows_service: false })
            }),
            Condition::OrdinaryTlsToIstio => {
                end.arrival.is_some_and(|own| matches!(own.proxy_tls, Some(ProxyTls::Ordinary)))
                    && matches!(
                        prediction.reason,
                        Some(Reason::Tls(TlsFailure::ServerCertRejected { .. }))
                    )
            }
            Condition::NeedsCheck => {
                let hops = prediction.hops.iter().filter(|hop| Some(hop.workload) == end.workload);
                hops.flat_map(|hop| &hop.steps).any(|step| matches!(step, FilterResult::Rules { set, matched: Some(_), .. } if set.provider.is_some()))
            }
            Condition::MayHaveTokenOf(issuer) => {
                prediction.answer.authorizer_called
                    || (probe.token.iter())
                        .any(|token| issuer.is_empty() || token.issuer() == Some(issuer))
            }
            Condition::Allowed => verdict == Verdict::Allow,
            Condition::FromGateway => matches!(sender, Some(Sender::Gateway)),
            Condition::FromSidecar => {
                matches!(sender, Some(Sender::Sidecar { .. } | Sender::Gateway | Sender::Waypoint))
            }
            Condition::Tunnelled => end.arrival.map_or_else(
                || prediction.connections.iter().any(|any| any.is_tunnelled),
                |own| own.is_tunnelled,
            ),
            Condition::Plaintext => end.arrival.is_some_and(|own| !own.is_tunnelled),
            Condition::MayUseWaypoint { is_for_pod } => match sender {
                Some(Sender::Ztunnel) => {
                    mesh.service_at(probe.call.address).is_none() == *is_for_pod
                }
                Some(Sender::Gateway) => !is_for_pod,
                _ => false,
            },
            Condition::PassedAuthorization => passed_authorization(),
            Condition::MayBeGrpc => matches!(probe.protocol, Protocol::Grpc | Protocol::Http2),
            Condition::MissedExternalHost => {
                let missed = [Reason::BlackHole, Reason::NoEndpoint];
                mesh[probe.to.workload].kind == WorkloadKind::External
                    && mesh.registry.entries(probe.call.address.port()).next().is_some()
                    && prediction.reason.as_ref().is_some_and(|reason| {
                        missed.contains(reason) || matches!(reason, Reason::OtherWorkload(_))
                    })
            }
            Condition::ClientAddressDecides { remote_too } => {
                let is_outside = probe.from.identity.is_none() && probe.from.workload.is_none();
                is_outside && self.depends_on_address(probe, prediction, *remote_too)
            }
            Condition::InterceptionUnknown => end
                .workload
                .is_some_and(|pod| mesh.intercepts_call(&mesh[pod], probe.call.address).is_none()),
            Condition::MixedListeners => mesh
                .scope_of_caller(&probe.from, probe.call.address)
                .is_some_and(|scope| scope.has_mixed_listeners(probe.call.address.port())),
            Condition::CheckIsStopped(provider) => {
                prediction.answer.authorizer_called
                    && end
                        .workload
                        .is_some_and(|asker| self.is_check_stopped(probe, asker, provider))
            }
            Condition::DiffersIn(alternative) => alternative.mesh().is_none_or(|other| {
                let has_port = |target: &Target| {
                    probe.direct || other[target.workload].port(target.port).is_some()
                };
                if other.workloads.len() != mesh.workloads.len()
                    || !probe.via.iter().chain([&probe.to]).all(has_port)
                {
                    return true;
                }
                let predictor = self.alternatives.entry(other).or_insert_with(|| {
                    Predictor::with_behaviour(other, self.predictor.behaviour, self.predictor.istio)
                });
                let probe = Probe { call: plan::call(other, probe).into(), ..probe.clone() };
                let answer = predictor.predict(&probe).answer;
                // Where timestamps tie, a real istiod may give either answer.
                if alternative.is_left_to_chance() {
                    answer != prediction.answer
                } else {
                    answer.verdict != verdict
                }
            }),
        }
    }

    /// Whether the request by which a proxy asks its authorizer about a probe fails to arrive.
    fn is_check_stopped(&self, probe: &Probe, asker: WorkloadId, provider: &str) -> bool {
        let (mesh, asker) = (self.mesh, &self.mesh[asker]);
        let Some(provider) = mesh.provider(provider) else { return false };
        let Some(service) = mesh.provider_service(provider) else { return false };
        let (protocol, method, path) = match &provider.http {
            Some(http) => (
                Protocol::Http1,
                probe.method.clone(),
                format!("{}{}", http.path_prefix, probe.path).into(),
            ),
            None => (Protocol::Grpc, "POST".into(), AUTHORIZER_METHOD.into()),
        };
        let from = plan::caller_of(asker);
        service.endpoints.iter().any(|pod| {
            let Some(port) = mesh[pod.workload].port_leading_to(pod.port) else { return false };
            let mut check = Probe {
                from: from.clone().into(),
                to: Target {
                    name: service.host.clone(),
                    workload: pod.workload,
                    port: port.number,
                    kind: TargetKind::Workload,
                },
                via: None,
                direct: false,
                protocol,
                method: Text::clone(&method),
                path: Text::clone(&path),
                host: service.host.clone(),
                headers: Headers::default(),
                token: probe.token.clone().filter(|_| provider.http.is_some()),
                cert: CertState::Valid,
                authorizer: AuthorizerReply::Allow,
                branch: None,
                ..probe.clone()
            };
            check.call = plan::call(mesh, &check).into();
            self.predictor.predict(&check).answer.verdict != Verdict::Allow
        })
    }

    /// Whether another client address, from any block that a rule on the way names or from none,
    /// gives another verdict.
    fn depends_on_address(&self, probe: &Probe, prediction: &Prediction, remote_too: bool) -> bool {
        let pods = self.mesh.on_the_way(probe.via.as_ref(), &probe.to).take(if remote_too {
            usize::MAX
        } else {
            1
        });
        let rules = pods.flat_map(|pod| &pod.policies).flat_map(|policy| &policy.rules);
        let on_address = rules.flat_map(|rule| rule.constraints()).filter(|constraint| {
            constraint.attribute == Attribute::SourceIp
                || remote_too && constraint.attribute == Attribute::RemoteIp
        });
        let values = on_address
            .flat_map(|constraint| constraint.values.iter().chain(&constraint.not_values));
        let gateway = &self.mesh[probe.first_workload()];
        let fences = self.mesh.network_policies.isolating(gateway, PolicyType::Ingress);
        let blocks = fences.flat_map(|policy| policy.ranges(PolicyType::Ingress));
        let blocks = values.filter_map(|value| network(value)).chain(blocks);
        let named: Vec<_> = blocks.map(|block| block.network()).collect();
        let unnamed = if probe.ip.is_ipv4() { UNNAMED_V4 } else { UNNAMED_V6 };
        let others = named.iter().copied().chain((!named.is_empty()).then_some(unnamed));
        others.filter(|ip| ip.is_ipv4() == probe.ip.is_ipv4()).any(|ip| {
            self.predictor.predict(&Probe { ip, ..probe.clone() }).answer.verdict
                != prediction.answer.verdict
        })
    }
}
