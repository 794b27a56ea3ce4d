//! For each match of each route rule, a request that takes it.

use std::collections::BTreeMap;

use super::name_of;
use crate::analysis::{MeshVersion, ProxyRule, Request, RequestSpace, RuleChoice, WorkloadPair};
use crate::mesh::MatchId;
use crate::model::Verdict;

/// How much a request shows of its route; higher is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    GoesElsewhere,
    IsStopped,
    GetsThrough,
}

/// The best request so far for each match, at each gateway and at the sidecars.
#[derive(Default)]
pub(in crate::analysis) struct RouteExamples(BTreeMap<(MatchId, WorkloadPair), (Worth, Request)>);

impl RouteExamples {
    pub fn add(&mut self, space: &RequestSpace) {
        let (version, routes) = (&space.versions[0], &space.table.routes);
        let proxy = if routes.is_of_target { space.to } else { space.gateway };
        let among = &space.rules(ProxyRule::is_enforced);
        let ports = space.ports().into_iter().filter(|port| !port.direct && !routes.is_empty());
        for connection in ports.flat_map(|port| space.connections(port)) {
            // What a gateway sends on is asked of the workload that is to get it.
            let Some([Some(id), _]) = connection.key.turn.filter(|_| !connection.is_sent_on) else {
                continue;
            };
            let best = |all: &Self| all.0.get(&(id, proxy)).map(|(worth, _)| *worth);
            if best(self) == Some(Worth::GetsThrough) {
                continue;
            }
            for request in space.witnesses_on(&connection, &RuleChoice { among, needs: None }) {
                if let Some(worth) = worth(version, &request).filter(|own| Some(*own) > best(self))
                {
                    self.0.insert((id, proxy), (worth, request));
                }
            }
        }
    }

    /// By object, each request with a remark that names its rule.
    pub fn by_object(
        self,
        version: &MeshVersion,
    ) -> BTreeMap<String, Vec<(Request, Option<String>)>> {
        let mut objects = BTreeMap::<_, Vec<_>>::new();
        for ((id, _), (_, request)) in self.0 {
            let origin = &version.mesh.routes.entry(id).0.origin;
            let remark = format!("takes rule {}", origin.index);
            objects.entry(name_of(&origin.object)).or_default().push((request, Some(remark)));
        }
        objects
    }
}

/// `None` for a request that would get no verdict.
fn worth(version: &MeshVersion, request: &Request) -> Option<Worth> {
    let prediction = version.predict(&version.probe(request)?);
    let arrives = prediction.connections.iter().any(|one| Some(one.workload) == request.to[0]);
    let is_certain =
        prediction.doubt.is_none() && prediction.routes.iter().all(|step| step.rivals.is_empty());
    is_certain.then_some(match prediction.answer.verdict {
        Verdict::Allow | Verdict::Answered => Worth::GetsThrough,
        _ if arrives => Worth::IsStopped,
        _ => Worth::GoesElsewhere,
    })
}
