//! The classes of the requests that one workload lets in.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::class::DistinctClasses;
use super::gaps::at_workload;
use super::{
    CallerKind, CallerPair, DestinationPort, Gap, MeshVersion, Outsiders, ProxyRule, Query,
    Request, RequestClass, RequestSpace, RuleChoice, caller_pairs, search, workload_pairs,
};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{Caller, Verdict, WorkloadId};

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

    /// The classes by way and port, and why some may be missing.
    pub fn at(&self, workload: &Workload) -> (Vec<RequestClass>, BTreeSet<Gap>) {
        let (mut classes, mut gaps) = (Vec::new(), BTreeSet::new());
        let gateways: Vec<_> =
            self.ways.iter().flatten().map(|gateway| [Some(*gateway), None]).collect();
        for &via in
            self.ways.iter().filter(|via| via.is_none() || workload.kind != WorkloadKind::Gateway)
        {
            let query = Query {
                via: [via, None],
                callers: &self.callers,
                outsiders: self.outsiders,
                ..Query::to([Some(workload.id), None])
            };
            let space = search(self.versions, query);
            classes.extend(self.by_port(&space, workload));
            // Only a caller with an identity can miss out on what these gaps are about.
            let has_identities = self.outsiders == Outsiders::All
                || self.callers.iter().any(|caller| caller.identities()[0].is_some());
            let matters = |gap: &Gap| {
                via.is_none() && has_identities
                    || !matches!(gap, Gap::IdentityOutsideServices | Gap::ForeignHost)
            };
            gaps.extend(at_workload::gaps(&space, &gateways, |_| true).into_iter().filter(matters));
            if let Some(gateway) = via.filter(|_| !space.ports().is_empty()) {
                let unsupported =
                    at_workload::unsupported_objects(&self.versions[0], [Some(gateway), None]);
                gaps.extend(
                    unsupported.iter().map(|name| Gap::UnsupportedObject(name.in_words().into())),
                );
            }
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
            let classes = self.on_port(space, port, |class| {
                earlier.iter().any(|classes| classes.tell_of_any_layer(class))
            });
            found.push((port, classes));
        }
        found.into_iter().flat_map(|(_, classes)| classes.into_classes()).collect()
    }

    fn on_port(
        &self,
        space: &RequestSpace,
        port: DestinationPort,
        is_told: impl Fn(&RequestClass) -> bool,
    ) -> DistinctClasses {
        let version = &self.versions[0];
        let mut classes = DistinctClasses::new(CallerKind::Namespace);
        let among = &space.rules(ProxyRule::is_enforced);
        let mut connections = space.connections(port);
        // The outsiders come first, so that a workload is passed over once they tell of it.
        connections.sort_by_key(|connection| {
            let peers = &space.callers[connection.caller_class];
            (
                connection.loses_identity,
                !peers.iter().any(|peer| peer.is_outsider()),
                peers.iter().all(|peer| peer.workloads()[0].is_some()),
            )
        });
        for connection in &connections {
            let mut peers = space.callers[connection.caller_class].clone();
            peers.sort_by_key(|peer| peer.workloads()[0].is_some());
            for request in space.witnesses_on(connection, &RuleChoice { among, needs: None }) {
                for from in &peers {
                    let witness = Request { from: from.clone(), ..request.clone() };
                    let is_asked_for = self.outsiders == Outsiders::None;
                    match version
                        .probe(&witness)
                        .map(|probe| version.predict(&probe).answer.verdict)
                    {
                        Some(Verdict::Allow) => {}
                        // A NetworkPolicy tells apart the callers that the mesh takes alike.
                        Some(Verdict::Refused) | None => continue,
                        Some(_) => break,
                    }
                    let Some(class) = RequestClass::of_one(self.versions, witness, is_asked_for)
                    else {
                        continue;
                    };
                    if !is_told(&class) && !classes.add(class) {
                        break;
                    }
                }
            }
        }
        classes
    }
}
