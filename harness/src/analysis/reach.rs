//! The classes of the requests that one workload lets in.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::distinct::DistinctClasses;
use super::gaps::at_workload;
use super::routes::{RouteTable, is_between};
use super::{
    CallerKind, CallerPair, DestinationPort, Gap, MeshVersion, Outsiders, ProxyRule, Query,
    Request, RequestClass, RequestSpace, RuleChoice, caller_pairs, search, workload_pairs,
};
use crate::input::objects::Action;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{Authorizer, AuthorizerReply, Caller, Verdict, WorkloadId};

/// Whose requests are asked about.
pub(crate) enum Callers {
    All,
    /// Every identity, and no workload in particular.
    AnyIdentity,
    These(Vec<Caller>),
}

pub(crate) struct ReachFinder<'s, 'm> {
    versions: &'s [MeshVersion<'m>; 1],
    callers: Vec<Arc<CallerPair>>,
    outsiders: Outsiders,
    wants_any_identity: bool,
    /// Each way in: `None` for none, or a gateway.
    ways: Vec<Option<WorkloadId>>,
}

impl<'s, 'm> ReachFinder<'s, 'm> {
    /// With `via`, only the requests through that gateway.
    pub fn new(
        versions: &'s [MeshVersion<'m>; 1],
        asked: Callers,
        via: Option<WorkloadId>,
    ) -> Self {
        let mesh = versions[0].mesh;
        let wants_any_identity = matches!(asked, Callers::AnyIdentity);
        let (callers, outsiders) = match asked {
            Callers::All => (caller_pairs(versions, &workload_pairs(&[mesh])), Outsiders::All),
            Callers::AnyIdentity => (Vec::new(), Outsiders::All),
            Callers::These(callers) => (
                callers.into_iter().map(|caller| CallerPair::of(mesh, caller)).collect(),
                Outsiders::None,
            ),
        };
        let gateways =
            mesh.workloads.iter().filter(|workload| workload.kind == WorkloadKind::Gateway);
        let ways = [None].into_iter().chain(gateways.map(|gateway| Some(gateway.id)));
        let ways = ways.filter(|way| via.is_none() || *way == via).collect();
        Self { versions, callers, outsiders, wants_any_identity, ways }
    }

    /// Whether the gateway has a route to the workload, or is taken to.
    fn leads(&self, gateway: WorkloadId, workload: &Workload) -> bool {
        let query = Query { via: [Some(gateway), None], ..Query::to([Some(workload.id), None]) };
        match self.versions[0].mesh.routes.are_assumed {
            true => workload.kind != WorkloadKind::Gateway,
            false => gateway != workload.id && !RouteTable::new(self.versions, &query).is_empty(),
        }
    }

    /// The gateways that another gateway leads to. What lies beyond both is not searched.
    pub fn second_gateways(&self) -> impl Iterator<Item = &'m Workload> {
        let gateways = self.versions[0]
            .mesh
            .workloads
            .iter()
            .filter(|workload| workload.kind == WorkloadKind::Gateway);
        gateways.filter(|second| self.ways.iter().flatten().any(|first| self.leads(*first, second)))
    }

    /// The classes by way and port, and why some may be missing.
    pub fn at(&self, workload: &Workload) -> (Vec<RequestClass>, BTreeSet<Gap>) {
        let (mut classes, mut gaps) = (Vec::new(), BTreeSet::new());
        let gateways: Vec<_> =
            self.ways.iter().flatten().map(|gateway| [Some(*gateway), None]).collect();
        let (mesh, to) = (self.versions[0].mesh, [Some(workload.id), None]);
        let between = mesh.workloads.iter().filter(|other| {
            other.kind == WorkloadKind::Gateway
                && other.id != workload.id
                && is_between(mesh, workload, other)
        });
        let between: Vec<_> = between.map(|gateway| [Some(gateway.id), None]).collect();
        for &via in
            self.ways.iter().filter(|via| via.is_none_or(|gateway| self.leads(gateway, workload)))
        {
            let between = if via.is_none() { &between[..] } else { &[] };
            let query = Query {
                via: [via, None],
                between,
                callers: &self.callers,
                outsiders: self.outsiders,
                ..Query::to(to)
            };
            let space = search(self.versions, query);
            classes.extend(self.by_port(&space, workload));
            gaps.extend((!between.is_empty()).then_some(Gap::SecondGateway));
            // Only a caller with an identity can miss out on what these gaps are about.
            let has_identities = self.outsiders == Outsiders::All
                || self.callers.iter().any(|caller| caller.identities()[0].is_some());
            let matters = |gap: &Gap| {
                via.is_none() && has_identities
                    || !matches!(gap, Gap::IdentityOutsideServices | Gap::ForeignHost)
            };
            gaps.extend(at_workload::gaps(&space, &gateways, |_| true).into_iter().filter(matters));
            gaps.extend(at_workload::of_both_hops(&space));
            let has_other_pods = self.outsiders == Outsiders::All
                && super::network_policy::admits_other_pods(self.versions, &space.table.proxies);
            gaps.extend(has_other_pods.then_some(Gap::AdmitsOtherPods));
            gaps.extend(space.into_gaps());
        }
        classes.retain(|class| !self.wants_any_identity || class.kind == CallerKind::AnyIdentity);
        (classes, gaps)
    }

    /// The pod's own address is told of where it is open to more than its Service, and the ports
    /// that nothing names where they may differ from the others.
    fn by_port(&self, space: &RequestSpace, workload: &Workload) -> Vec<RequestClass> {
        let mut found = Vec::<(DestinationPort, DistinctClasses)>::new();
        let mut ports = space.ports();
        let unlisted =
            workload.unlisted_ports().into_iter().filter(|_| ports.iter().any(|port| port.direct));
        let unlisted = unlisted.map(|number| DestinationPort {
            number,
            direct: true,
            stands_for_the_rest: false,
            via: None,
        });
        let unlisted: Vec<_> = unlisted.filter(|port| !ports.contains(port)).collect();
        ports.extend(unlisted);
        ports.sort_by_key(|port| (port.via, port.direct, port.stands_for_the_rest, port.number));
        let peers: Vec<_> = space.callers.iter().map(|class| Peers::of(class)).collect();
        for port in ports {
            let is_told_by = |earlier: &DestinationPort| match workload
                .port(earlier.number)
                .filter(|_| !earlier.direct)
            {
                _ if port.stands_for_the_rest => true,
                Some(served) => port.direct && served.target_port == port.number,
                None => false,
            };
            let earlier: Vec<_> = found
                .iter()
                .filter(|(earlier, _)| is_told_by(earlier))
                .map(|(_, classes)| classes)
                .collect();
            let classes = self.on_port(space, &peers, port, |class| {
                earlier.iter().find_map(|classes| classes.telling_of_any_layer(class))
            });
            found.push((port, classes));
        }
        found.into_iter().flat_map(|(_, classes)| classes.into_classes()).collect()
    }

    fn on_port(
        &self,
        space: &RequestSpace,
        peers: &[Peers],
        port: DestinationPort,
        told_by: impl Fn(&RequestClass) -> Option<CallerKind>,
    ) -> DistinctClasses {
        let version = &self.versions[0];
        let mut classes = DistinctClasses::new(CallerKind::Namespace);
        let among = &space.rules(ProxyRule::is_enforced);
        let asks =
            space.table.rules.iter().any(|listed| listed.rule.policy.action == Action::Custom);
        let mut connections = space.connections(port);
        // The outsiders come first, so that a workload is passed over once they tell of it.
        connections.sort_by_key(|one| (one.loses_identity, peers[one.caller_class].rank));
        for connection in &connections {
            let witnesses = space.witnesses_on(connection, &RuleChoice { among, needs: None });
            let supplied =
                witnesses.iter().filter(|_| asks).filter_map(with_token_from_the_authorizer);
            for request in witnesses.iter().cloned().chain(supplied) {
                for &from in &peers[connection.caller_class].callers {
                    let witness = Request { from: from.clone(), ..request.clone() };
                    let is_asked_for = self.outsiders == Outsiders::None;
                    let Some(probe) = version.probe(&witness) else { continue };
                    let prediction = version.predict(&probe);
                    match prediction.answer.verdict {
                        _ if witness.gateway[0].is_some_and(|id| prediction.goes_around(id)) => {
                            continue;
                        }
                        Verdict::Allow => {}
                        // A NetworkPolicy tells apart the callers that the mesh takes alike.
                        Verdict::Refused if prediction.network.refusal.is_some() => continue,
                        _ => break,
                    }
                    let Some(class) = RequestClass::of_one(self.versions, witness, is_asked_for)
                    else {
                        continue;
                    };
                    let are_the_rest_told = match told_by(&class) {
                        Some(CallerKind::Namespace) => false,
                        Some(kind) => kind < class.kind && class.kind == CallerKind::Workload,
                        None => !classes.add(class),
                    };
                    if are_the_rest_told {
                        break;
                    }
                }
            }
        }
        classes
    }
}

/// The callers of one class, with the workloads last.
struct Peers<'s> {
    callers: Vec<&'s Arc<CallerPair>>,
    /// Least for a class with an outsider, and greatest for one of workloads alone.
    rank: (bool, bool),
}

impl<'s> Peers<'s> {
    fn of(class: &'s [Arc<CallerPair>]) -> Self {
        let (mut callers, workloads): (Vec<_>, Vec<_>) =
            class.iter().partition(|peer| peer.workloads()[0].is_none());
        let rank = (!callers.iter().any(|peer| peer.is_outsider()), callers.is_empty());
        callers.extend(workloads);
        Self { callers, rank }
    }
}

/// The request as a browser sends it: with no token, which the authorizer adds.
fn with_token_from_the_authorizer(request: &Request) -> Option<Request> {
    let token = Some(request.token.clone()?);
    let reply =
        Authorizer { name: "supplies-token".into(), status: 200, headers: Vec::new(), token };
    Some(Request {
        token: None,
        authorizer: AuthorizerReply::Stated(reply.into()),
        ..request.clone()
    })
}
