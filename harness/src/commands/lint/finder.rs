//! Asks `analysis::search` for requests until the prediction for one shows a finding.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

use super::evidence::{Effect, Evidence, MAX_PORTS};
use crate::analysis::{DestinationPort, MeshPair, MeshVersion, Outsiders, Query, Request, search};
use crate::input::objects::{Action, Attribute};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{Answer, AuthorizerReply, Probe, Token, Versions};
use crate::plan;
use crate::predict::Prediction;

/// The name of a witness's token.
const TOKEN: &str = "witness";

/// A request, and what is predicted to become of it.
pub(super) struct Witness {
    pub request: Vec<(&'static str, Value)>,
    pub token: Option<Arc<Token>>,
    pub answer: Answer,
}

pub(super) struct WitnessFinder<'m> {
    meshes: &'m MeshPair,
    /// Made for the first finding that needs a witness.
    versions: OnceCell<[MeshVersion<'m>; 1]>,
}

impl<'m> WitnessFinder<'m> {
    pub fn new(meshes: &'m MeshPair) -> Self {
        Self { meshes, versions: OnceCell::new() }
    }

    pub fn find(&self, evidence: &Evidence) -> Option<Witness> {
        if let Some((route, paths)) = &evidence.route {
            let mut tries = paths
                .iter()
                .flat_map(|path| route.backends.iter().map(move |backend| (path, *backend)));
            return tries.find_map(|(path, backend)| {
                self.find_on(evidence, (backend, None), Some(route.gateway), Some(path))
            });
        }
        let reached = || evidence.rule_context.reached().take(MAX_PORTS).collect();
        let mut ports = evidence.ports.clone().unwrap_or_else(reached);
        // What hand-written filters do need not follow from the policies.
        ports.retain(|port| port.workload.filters.is_none());

        // Only a gateway sends a Host that is not the Service's over mTLS.
        let mut constraints = evidence.rule_context.rule.constraints();
        let reads_host = constraints.any(|constraint| constraint.attribute == Attribute::Host);
        let workloads = self.meshes.mesh.workloads.iter().take_while(|_| {
            reads_host && !evidence.in_plaintext || evidence.effect == Effect::Forged
        });
        let gateways = workloads.filter(|workload| workload.kind == WorkloadKind::Gateway);
        let mut ways = [None].into_iter().chain(gateways.take(MAX_PORTS).map(Some));
        ways.find_map(|via| {
            let mut ports = ports
                .iter()
                .filter(|port| via.is_none() || port.workload.kind == WorkloadKind::Sidecar);
            ports.find_map(|port| {
                self.find_on(evidence, (port.workload, Some(port.port.number)), via, None)
            })
        })
    }

    /// The plainest request of a query, to one of some ports, that `shows` a finding.
    pub fn first(
        &self,
        query: Query,
        is_wanted: impl Fn(DestinationPort) -> bool,
        mut shows: impl FnMut(&Probe, &Prediction) -> bool,
    ) -> Option<Witness> {
        let versions =
            self.versions.get_or_init(|| [MeshVersion::new(self.meshes, 0, &Versions::DEFAULT)]);
        let (space, version) = (search(versions, query), &versions[0]);
        let requests = space
            .ports()
            .into_iter()
            .filter(|port| is_wanted(*port))
            .flat_map(|port| space.witnesses(port));
        requests.filter(|request| request.token.is_none()).find_map(|request| {
            let probe = version.probe(&request)?;
            let prediction = version.predict(&probe);
            let request =
                shows(&probe, &prediction).then(|| plan::masked_keys(version.mesh, &probe))?;
            Some(Witness { request, token: None, answer: prediction.answer })
        })
    }

    /// Most witnesses follow from their rule alone, so the other rules join only a second search.
    fn find_on(
        &self,
        evidence: &Evidence,
        (to, number): (&Workload, Option<u16>),
        via: Option<&Workload>,
        path: Option<&str>,
    ) -> Option<Witness> {
        let versions =
            self.versions.get_or_init(|| [MeshVersion::new(self.meshes, 0, &Versions::DEFAULT)]);
        let mut meant = evidence.meant(via.filter(|_| path.is_some()).unwrap_or(to))?;
        if let Some(path) = path {
            meant.set(&Attribute::Path, path, &[])?;
        }
        let all = evidence.rules_at(via.into_iter().chain([to]));
        let attempts = [Some(&all[..1]), (all.len() > 1).then_some(&all[..])];
        attempts.into_iter().flatten().find_map(|rules| {
            let query = Query {
                via: [via.map(|gateway| gateway.id), None],
                outsiders: if evidence.in_plaintext { Outsiders::Unmeshed } else { Outsiders::All },
                fixed: meant.fixed.clone(),
                sent: Some(&meant.policy),
                rules: Some(rules),
                ..Query::to([Some(to.id), None])
            };
            let space = search(versions, query);
            let ports = space
                .ports()
                .into_iter()
                .filter(|port| number.is_none_or(|number| port.number == number) && !port.direct);
            let mut requests = ports.flat_map(|port| space.witnesses(port));
            requests.find_map(|request| try_request(&versions[0], evidence, to, request))
        })
    }
}

fn try_request(
    version: &MeshVersion,
    evidence: &Evidence,
    to: &Workload,
    mut request: Request,
) -> Option<Witness> {
    // An authorizer that says no makes it plain whether it was asked.
    let is_custom = evidence.rule_context.policy.action == Action::Custom;
    let replies = match evidence.effect {
        Effect::Forged if !request.from.is_outsider() => return None,
        Effect::Forged => vec![AuthorizerReply::Deny, AuthorizerReply::Down],
        effect if is_custom && effect != Effect::DeniesUnasked => vec![AuthorizerReply::Deny],
        _ => vec![request.authorizer.clone()],
    };
    if let Some(token) = &mut request.token {
        Arc::make_mut(token).name = TOKEN.into();
    }
    let (probe, prediction) = replies.into_iter().find_map(|authorizer| {
        let probe = version.probe(&Request { authorizer, ..request.clone() })?;
        let prediction = version.predict(&probe);
        let is_shown = match evidence.route {
            Some(_) => evidence.is_routed_past(version.mesh, &prediction),
            None => {
                evidence.is_shown_by(&prediction, to)
                    && (evidence.effect != Effect::Forged || probe.token.is_none())
            }
        };
        is_shown.then_some((probe, prediction))
    })?;
    Some(Witness {
        request: plan::masked_keys(version.mesh, &probe),
        token: probe.token,
        answer: prediction.answer,
    })
}
