//! For each rule, a request that it matches and the nearest ones that it does not.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::routes::{RouteExamples, RouteTable};
use super::{
    ConnectionClass, DestinationPort, Dimension, MeshPair, MeshVersion, NamedTokens, ProxyRule,
    Query, Request, RequestSpace, RuleChoice, WorkloadPair,
};
use crate::input::objects::Action;
use crate::mesh::WorkloadKind;
use crate::model::source::Span;
use crate::model::{Answer, AuthorizerReply, RuleRef, Token, Verdict, Versions};
use crate::plan;
use crate::predict::{self, FilterResult, rbac};

type Keys = Vec<(&'static str, Value)>;

/// Entries of `requests` under one comment: each one's keys, and a remark.
pub(crate) struct Section {
    pub title: String,
    pub entries: Vec<(Keys, Option<String>)>,
}

impl Section {
    /// `None` if no request can be sent.
    fn of(
        version: &MeshVersion,
        tokens: &mut NamedTokens,
        title: String,
        requests: Vec<(Request, Option<String>)>,
    ) -> Option<Self> {
        let (mesh, mut seen) = (version.mesh, HashSet::new());
        let entry = |(request, remark)| {
            let probe = version.probe(&tokens.named(request))?;
            seen.insert(plan::id(mesh, &probe)).then(|| (plan::keys(mesh, &probe), remark))
        };
        let entries: Vec<_> = requests.into_iter().filter_map(entry).collect();
        (!entries.is_empty()).then_some(Self { title, entries })
    }
}

/// A rule that no request was found to match.
pub(crate) struct Unreached {
    pub rule: RuleRef,
    pub span: Span,
    pub why: &'static str,
}

/// Whether a request matches a rule, with the predicted answer.
enum RuleResult {
    Matches(Answer),
    /// With the fields that fail.
    Misses(Answer, String),
    /// An earlier filter or hop stops the request.
    NotReached,
}

/// One rule at one workload.
struct RuleExamples<'a, 's, 'm> {
    version: &'a MeshVersion<'m>,
    space: &'a RequestSpace<'s, 'm>,
    rule: &'a rbac::Rule<'s>,
}

pub(crate) fn requests(
    meshes: &MeshPair,
    versions: &Versions,
) -> (Vec<Section>, Vec<Arc<Token>>, Vec<Unreached>) {
    let versions = [MeshVersion::new(meshes, 0, versions)];
    let (version, mesh) = (&versions[0], &meshes.mesh);
    let pairs = super::workload_pairs(&[mesh]);
    let callers = super::caller_pairs(&versions, &pairs);
    let (mut sections, mut tokens) = (Vec::new(), NamedTokens::default());
    // For each rule that selects a workload, why no request matches it, or `None` once one does.
    let mut unmatched = BTreeMap::<RuleRef, Option<&'static str>>::new();

    let mut routed = RouteExamples::default();
    let is_gateway = |pair: &&WorkloadPair| {
        version.workload(**pair).is_some_and(|one| one.kind == WorkloadKind::Gateway)
    };
    let gateways: Vec<_> =
        pairs.iter().filter(is_gateway).filter(|_| !mesh.routes.are_assumed).collect();
    for (&pair, workload) in pairs
        .iter()
        .zip(&mesh.workloads)
        .filter(|(_, workload)| workload.kind != WorkloadKind::Waypoint)
    {
        let mut callers = callers.clone();
        callers.sort_by_key(|caller| {
            caller.callers[0].as_ref().is_some_and(|own| own.workload == pair[0])
        });
        let space = super::search(&versions, Query { callers: &callers, ..Query::to(pair) });
        let ports = space.ports();
        let connections: Vec<_> = ports.iter().flat_map(|port| space.connections(*port)).collect();
        let mut section =
            |title, requests| sections.extend(Section::of(version, &mut tokens, title, requests));
        routed.add(&space);
        for &&via in gateways.iter().filter(|via| ***via != pair) {
            let query = Query { via, ..Query::to(pair) };
            if !RouteTable::new(&versions, &query).is_empty() {
                routed.add(&super::search(&versions, query));
            }
        }
        section(format!("{}, from outsiders", workload.short_name), outsiders(&connections));

        for policy in
            workload.policies.iter().filter(|policy| !rbac::reaches(workload.kind, policy))
        {
            for index in 0..policy.rules.len() {
                unmatched
                    .entry(RuleRef { policy: policy.meta.id.clone(), index })
                    .or_insert(Some("istiod does not send its policy to ztunnel"));
            }
        }
        let mut rules: Vec<_> = space.table.rules.iter().map(|listed| &*listed.rule).collect();
        rules.sort_by_key(|rule| (rule.policy.action, &rule.id));
        for rule in rules {
            if unmatched.get(&rule.id) == Some(&None) {
                continue;
            }
            let picked = RuleExamples { version, space: &space, rule }
                .match_and_misses(&connections, &ports);
            let why = if ports.is_empty() {
                "no request can be sent to the workloads that it selects"
            } else if workload.kind == WorkloadKind::Ambient && rule.dropped_by(true).is_some() {
                "ztunnel cannot read it"
            } else if rule.written.ports().any(|port| workload.bypasses_sidecar(port)) {
                "it names a port whose traffic does not cross the sidecar"
            } else {
                "no request was found that reaches it and matches"
            };
            unmatched.insert(rule.id.clone(), picked.is_none().then_some(why));
            let dry_run = if rule.policy.dry_run { ", dry-run" } else { "" };
            let title = format!("{} ({}{dry_run})", rule.id, rule.policy.action);
            section(title, picked.unwrap_or_default());
        }
    }

    for (title, requests) in routed.by_object(version) {
        sections.extend(Section::of(version, &mut tokens, title, requests));
    }

    let mut unreached = Vec::new();
    for policy in &mesh.policies {
        for (index, written) in policy.rules.iter().enumerate() {
            let rule = RuleRef { policy: policy.meta.id.clone(), index };
            let why =
                unmatched.get(&rule).copied().unwrap_or(Some("its policy selects no workload"));
            unreached.extend(why.map(|why| Unreached { rule, span: written.span.clone(), why }));
        }
    }
    (sections, tokens.tokens, unreached)
}

/// To each Service port, a stranger and a caller with no sidecar: they show what holds where no
/// rule does, and they notice a first or a last ALLOW.
fn outsiders(connections: &[ConnectionClass]) -> Vec<(Request, Option<String>)> {
    let mut seen = HashSet::new();
    let is_first = |request: &&Request| {
        let caller = request.from.callers[0].as_ref().filter(|caller| caller.workload.is_none());
        !request.port.direct
            && caller.is_some_and(|caller| seen.insert((request.port, caller.identity.is_some())))
    };
    connections
        .iter()
        .map(|connection| &connection.request)
        .filter(is_first)
        .map(|request| (request.clone(), None))
        .collect()
}

impl RuleExamples<'_, '_, '_> {
    fn match_and_misses(
        &self,
        connections: &[ConnectionClass],
        ports: &[DestinationPort],
    ) -> Option<Vec<(Request, Option<String>)>> {
        let (hit, answer) = self.hit(connections)?;
        let mut requests = vec![(hit.clone(), Some("matches".to_owned()))];
        if answer.authorizer_called && self.rule.policy.action == Action::Custom {
            requests.push((
                Request { authorizer: AuthorizerReply::Deny, ..hit.clone() },
                Some("matches".into()),
            ));
        }
        let dimensions = self
            .space
            .dimensions()
            .filter(|dimension| *dimension != Dimension::Token || hit.token.is_some());
        let vary = |dimension| {
            let mut list = self.space.variations(&hit, dimension);
            // A wrong value is nearer than none: it also notices a pattern that becomes `*`.
            if dimension.starts_at_default() && !list.is_empty() {
                list.rotate_left(1);
            }
            list
        };
        let mut lists: Vec<_> = dimensions.map(vary).collect();
        if self.rule.written.reads_port() {
            lists.push(ports.iter().map(|&port| Request { port, ..hit.clone() }).collect());
        }
        for list in &mut lists {
            if list.iter().any(|request| request.path != hit.path) {
                list.splice(..0, near_paths(&hit));
            }
        }
        requests.extend(lists.into_iter().filter_map(|list| self.miss(list, &answer)));
        Some(requests)
    }

    /// At best one that no earlier rule of its kind matches, so that the rule itself decides.
    fn hit(&self, connections: &[ConnectionClass]) -> Option<(Request, Answer)> {
        let own = self.rule;
        let needs = self.space.rules(|listed| listed.rule.id == own.id);
        let stops_early =
            |other: &ProxyRule| other.is_enforced() && other.rule.policy.action < own.policy.action;
        let rivals = |other: &ProxyRule| {
            other.is_enforced() && other.rule.policy.action == own.policy.action
        };
        let alone = self.space.rules(|other| other.rule.id == own.id || stops_early(other));
        let with_rivals = self
            .space
            .rules(|other| other.rule.id == own.id || stops_early(other) || rivals(other));
        [with_rivals, alone].iter().find_map(|among| {
            let choice = RuleChoice { among, needs: Some(&needs) };
            let mut requests = connections
                .iter()
                .flat_map(|connection| self.space.witnesses_on(connection, &choice));
            requests.find_map(|request| match self.result_of(&request) {
                RuleResult::Matches(answer) => Some((request, answer)),
                _ => None,
            })
        })
    }

    /// The first that the rule misses and that ends otherwise, or else the first that it misses.
    fn miss(&self, requests: Vec<Request>, hit: &Answer) -> Option<(Request, Option<String>)> {
        let mut first = None;
        for request in requests {
            let RuleResult::Misses(answer, fields) = self.result_of(&request) else { continue };
            let miss = (request, Some(format!("misses on {fields}")));
            if answer.verdict != hit.verdict
                && matches!(answer.verdict, Verdict::Allow | Verdict::Deny)
            {
                return Some(miss);
            }
            first.get_or_insert(miss);
        }
        first
    }

    fn result_of(&self, request: &Request) -> RuleResult {
        let Some(probe) = self.version.probe(request) else { return RuleResult::NotReached };
        let prediction = self.version.predict(&probe);
        let holds_rule = |step: &FilterResult| matches!(step, FilterResult::Rules { set, .. } if set.policies.iter().any(|policy| policy.meta.id == self.rule.id.policy));
        let hop = prediction.hops.iter().find(|hop| hop.steps.iter().any(holds_rule));
        match hop.map(|hop| self.rule.evaluate(&hop.attributes)) {
            Some(predict::RuleResult::Matches) => RuleResult::Matches(prediction.answer),
            Some(predict::RuleResult::Misses(failed)) => {
                let fields: Vec<_> =
                    failed.iter().map(|constraint| constraint.key.as_str()).collect();
                RuleResult::Misses(prediction.answer, fields.join(", "))
            }
            Some(predict::RuleResult::Dropped(_)) | None => RuleResult::NotReached,
        }
    }
}

/// The path a little longer, then shorter and shorter: a wider pattern takes these in first.
fn near_paths(hit: &Request) -> Vec<Request> {
    let Some(path) = hit.path.as_deref() else { return Vec::new() };
    let shorter = path.char_indices().rev().take(3).map(|(end, _)| path[..end].to_owned());
    let paths = [format!("{path}x")].into_iter().chain(shorter.filter(|path| !path.is_empty()));
    paths.map(|path| Request { path: Some(path.into()), ..hit.clone() }).collect()
}
