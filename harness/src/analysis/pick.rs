//! For each rule, a request that it matches and the nearest ones that it does not.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::analysis::{
    self, ConnectionClass, DestinationPort, Dimension, MeshPair, MeshVersion, NamedTokens,
    ProxyRule, Query, Request, RequestSpace,
};
use crate::input::objects::Action;
use crate::model::source::Span;
use crate::model::{Answer, AuthorizerReply, EnvoyVersion, RuleRef, Token, Verdict};
use crate::plan;
use crate::predict::{self, FilterResult, rbac};

type Keys = Vec<(&'static str, Value)>;

/// Entries of `requests` under one comment: each one's keys, and a remark.
pub(crate) struct Section {
    pub title: String,
    pub entries: Vec<(Keys, Option<String>)>,
}

/// A rule that no request was found to match.
pub(crate) struct Unreached {
    pub rule: RuleRef,
    pub span: Span,
    pub why: &'static str,
}

/// What a rule makes of a request.
enum RuleResult {
    Matches(Answer),
    /// With the fields that fail.
    Misses(Answer, String),
    /// The request is stopped before it.
    Apart,
}

/// One rule at one workload.
struct RuleExamples<'a, 's, 'm> {
    side: &'a MeshVersion<'m>,
    space: &'a RequestSpace<'s, 'm>,
    entry: &'a ProxyRule<'m>,
    model: rbac::Rule<'m>,
}

pub(crate) fn requests(
    cluster: &MeshPair,
    envoy: &EnvoyVersion,
) -> (Vec<Section>, Vec<Arc<Token>>, Vec<Unreached>) {
    let sides = [MeshVersion::new(cluster, 0, envoy)];
    let (side, mesh) = (&sides[0], &cluster.mesh);
    let twins = analysis::workload_pairs(&[mesh]);
    let callers = analysis::caller_pairs(&sides, &twins);
    let (mut sections, mut book) = (Vec::new(), NamedTokens::default());
    // By rule that selects a workload: why it is not matched, while it is not.
    let mut fates = BTreeMap::<RuleRef, Option<&'static str>>::new();

    for (&twin, workload) in twins.iter().zip(&mesh.workloads) {
        let mut callers = callers.clone();
        callers.sort_by_key(|it| it.callers[0].as_ref().is_some_and(|it| it.workload == twin[0]));
        let space = RequestSpace::new(&sides, [[None; 2], twin], (&callers, true));
        let doors = space.doors();
        let entrances: Vec<_> = doors.iter().flat_map(|door| space.entrances(*door)).collect();
        let mut section = |title, requests: Vec<(Request, Option<String>)>| {
            let mut seen = HashSet::new();
            let entry = |(request, remark)| {
                let probe = side.probe(&book.named(request))?;
                seen.insert(plan::id(mesh, &probe)).then(|| (plan::keys(mesh, &probe), remark))
            };
            let entries: Vec<_> = requests.into_iter().filter_map(entry).collect();
            sections.extend((!entries.is_empty()).then_some(Section { title, entries }));
        };
        section(format!("{}, from outsiders", workload.short_name), outsiders(&entrances));

        let mut entries: Vec<_> = space.entries().iter().collect();
        entries.sort_by_key(|entry| (entry.policy.action, &entry.id));
        for entry in entries {
            if fates.get(&entry.id) == Some(&None) {
                continue;
            }
            let picked =
                rbac::Rule::all(entry.policy, &mesh.config).nth(entry.id.index).and_then(|model| {
                    RuleExamples { side, space: &space, entry, model }
                        .both_sides(&entrances, &doors)
                });
            let why = if doors.is_empty() {
                "no request can be sent to the workloads that it selects"
            } else if entry.rule.ports().any(|port| workload.bypass(port).is_some()) {
                "it names a port whose traffic does not cross the sidecar"
            } else {
                "no request was found that reaches it and matches"
            };
            fates.insert(entry.id.clone(), picked.is_none().then_some(why));
            let dry_run = if entry.policy.dry_run { ", dry-run" } else { "" };
            let title = format!("{} ({}{dry_run})", entry.id, entry.policy.action);
            section(title, picked.unwrap_or_default());
        }
    }

    let mut unreached = Vec::new();
    for policy in &mesh.policies {
        for (index, written) in policy.rules.iter().enumerate() {
            let rule = RuleRef { policy: policy.meta.id.clone(), index };
            let why = fates.get(&rule).copied().unwrap_or(Some("its policy selects no workload"));
            unreached.extend(why.map(|why| Unreached { rule, span: written.span.clone(), why }));
        }
    }
    (sections, book.tokens, unreached)
}

/// To each Service port, a stranger and a caller with no sidecar: they show what holds where no
/// rule does, and they notice a first or a last ALLOW.
fn outsiders(entrances: &[ConnectionClass]) -> Vec<(Request, Option<String>)> {
    let mut seen = HashSet::new();
    let is_first = |request: &&Request| {
        let caller = request.from.callers[0].as_ref().filter(|it| it.workload.is_none());
        !request.door.direct
            && caller.is_some_and(|it| seen.insert((request.door, it.identity.is_some())))
    };
    entrances.iter().map(|it| &it.request).filter(is_first).map(|it| (it.clone(), None)).collect()
}

impl RuleExamples<'_, '_, '_> {
    fn both_sides(
        &self,
        entrances: &[ConnectionClass],
        doors: &[DestinationPort],
    ) -> Option<Vec<(Request, Option<String>)>> {
        let (hit, answer) = self.hit(entrances)?;
        let mut requests = vec![(hit.clone(), Some("matches".to_owned()))];
        if answer.authorizer_called && self.entry.policy.action == Action::Custom {
            requests.push((
                Request { authorizer: AuthorizerReply::Deny, ..hit.clone() },
                Some("matches".into()),
            ));
        }
        let aspects =
            self.space.aspects().filter(|it| *it != Dimension::Token || hit.token.is_some());
        let vary = |aspect| {
            let mut list = self.space.variations(&hit, aspect);
            // A wrong value is nearer than none: it also notices a pattern that becomes `*`.
            if matches!(aspect, Dimension::Axis(_)) && !list.is_empty() {
                list.rotate_left(1);
            }
            list
        };
        let mut lists: Vec<_> = aspects.map(vary).collect();
        if self.entry.rule.reads_port() {
            lists.push(doors.iter().map(|&door| Request { door, ..hit.clone() }).collect());
        }
        for list in &mut lists {
            if list.iter().any(|it| it.path != hit.path) {
                list.splice(..0, near_paths(&hit));
            }
        }
        requests.extend(lists.into_iter().filter_map(|list| self.miss(list, &answer)));
        Some(requests)
    }

    /// At best one that no earlier rule of its kind matches, so that the rule itself decides.
    fn hit(&self, entrances: &[ConnectionClass]) -> Option<(Request, Answer)> {
        let own = self.entry;
        let needs = self.space.rules(|entry| entry.id == own.id);
        let stops_early = |it: &ProxyRule| it.is_enforced() && it.policy.action < own.policy.action;
        let rivals = |it: &ProxyRule| it.is_enforced() && it.policy.action == own.policy.action;
        let alone = self.space.rules(|it| it.id == own.id || stops_early(it));
        let with_rivals = self.space.rules(|it| it.id == own.id || stops_early(it) || rivals(it));
        [with_rivals, alone].iter().find_map(|among| {
            let goal = Query { among, needs: Some(&needs) };
            let mut requests = entrances.iter().flat_map(|it| self.space.explore(it, &goal));
            requests.find_map(|request| match self.meet(&request) {
                RuleResult::Matches(answer) => Some((request, answer)),
                _ => None,
            })
        })
    }

    /// The first that the rule misses and that ends otherwise, or else the first that it misses.
    fn miss(&self, requests: Vec<Request>, hit: &Answer) -> Option<(Request, Option<String>)> {
        let mut first = None;
        for request in requests {
            let RuleResult::Misses(answer, fields) = self.meet(&request) else { continue };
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

    fn meet(&self, request: &Request) -> RuleResult {
        let Some(probe) = self.side.probe(request) else { return RuleResult::Apart };
        let prediction = self.side.predict(&probe);
        let holds_rule = |step: &FilterResult| matches!(step, FilterResult::Rules { set, .. } if set.policies.iter().any(|it| it.meta.id == self.entry.id.policy));
        let hop = prediction.hops.iter().find(|hop| hop.steps.iter().any(holds_rule));
        match hop.map(|hop| self.model.evaluate(&hop.attributes)) {
            Some(predict::RuleResult::Matches) => RuleResult::Matches(prediction.answer),
            Some(predict::RuleResult::Misses(failed)) => {
                let fields: Vec<_> = failed.iter().map(|it| it.key.as_str()).collect();
                RuleResult::Misses(prediction.answer, fields.join(", "))
            }
            Some(predict::RuleResult::Dropped(_)) | None => RuleResult::Apart,
        }
    }
}

/// The path a little longer, then shorter and shorter: a wider pattern takes these in first.
fn near_paths(hit: &Request) -> Vec<Request> {
    let Some(path) = hit.path.as_deref() else { return Vec::new() };
    let shorter = path.char_indices().rev().take(3).map(|(end, _)| path[..end].to_owned());
    let paths = [format!("{path}x")].into_iter().chain(shorter.filter(|it| !it.is_empty()));
    paths.map(|path| Request { path: Some(path.into()), ..hit.clone() }).collect()
}
