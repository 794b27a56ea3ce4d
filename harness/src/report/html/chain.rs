//! Each proxy's filters in order, with what each stopped, and its counters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use maud::{Markup, html};

use super::WHERE_ALL_IS;
use super::case::CaseView;
use crate::check::{CaseOutcome, StatOutcome};
use crate::input::objects::Action;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::source::printable;
use crate::model::{Keyword, Verdict, WorkloadId};
use crate::report::shortlist;
use crate::report::style::count;

const MAX_WORKLOADS: usize = 40;
const MAX_LINES: usize = 8;

/// A place on a proxy where a request can end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Listener,
    Token,
    Rules(Action),
    /// Those of a `filters` file, which are not looked into.
    OwnFilters,
    Application,
}

/// How many probes ended at each stage of each workload.
type StopCounts = HashMap<(WorkloadId, Stage), usize>;

impl CaseView<'_> {
    pub fn chains(&self) -> Markup {
        let mesh = &self.subject.mesh;
        let probes = self.subject.plan.probes.iter().map(|planned| &planned.probe);
        let hops = probes.flat_map(|probe| probe.via.iter().chain([&probe.to]));
        let counted = self.outcomes.iter().flat_map(|it| &it.stats).map(|stat| stat.workload);
        let mut reached: BTreeSet<_> = hops.map(|hop| hop.workload).chain(counted).collect();
        reached
            .retain(|id| matches!(mesh[*id].kind, WorkloadKind::Sidecar | WorkloadKind::Gateway));

        let stats = self.outcomes.iter().flat_map(|outcome| &outcome.stats);
        let wrong: BTreeSet<_> = stats.filter(|it| !it.holds()).map(|it| it.workload).collect();
        let hidden = reached.len().saturating_sub(MAX_WORKLOADS);
        let shown = shortlist(Vec::from_iter(reached), MAX_WORKLOADS, |id| wrong.contains(id));
        let ends: Vec<_> = self.outcomes.iter().map(|outcome| ends(outcome)).collect();
        html! {
            @for id in shown {
                h3 {
                    "Filter chain of " code { (printable(&mesh[id].short_name)) }
                    " (" (mesh[id].kind) ")"
                }
                .proxy { (self.chain(&mesh[id], &ends)) (self.counters(id)) }
            }
            @if hidden > 0 { p.omitted {
                "Left out: the chains and counters of " (count(hidden, "workload")) ". "
                (WHERE_ALL_IS)
            } }
        }
    }

    fn chain(&self, workload: &Workload, ends: &[StopCounts]) -> Markup {
        html! {
            ol.chain { @for stage in stages(workload) {
                @let (title, lines) = describe(workload, stage);
                li {
                    b { (title) }
                    @for line in lines.iter().take(MAX_LINES) { code { (printable(line)) } }
                    @if lines.len() > MAX_LINES {
                        span.quiet { "and " (lines.len() - MAX_LINES) " more" }
                    }
                    .ends {
                        @if stage == Stage::Application { "answered" } @else { "stopped" }
                        @for (ends, envoy) in ends.iter().zip(&self.page.envoys) {
                            " " span title=(envoy) {
                                (ends.get(&(workload.id, stage)).unwrap_or(&0))
                            }
                        }
                    }
                }
            } }
        }
    }

    fn counters(&self, workload: WorkloadId) -> Markup {
        let mut rows = BTreeMap::new();
        for (run, outcome) in self.outcomes.iter().enumerate() {
            for stat in outcome.stats.iter().filter(|stat| stat.workload == workload) {
                let blank = || vec![None; self.outcomes.len()];
                rows.entry(&stat.name).or_insert_with(blank)[run] = Some(stat);
            }
        }
        html! {
            @if !rows.is_empty() { table.list.counters {
                tr { th { "counter" } @for name in &self.page.envoys { th { (name) } } }
                @for (name, stats) in rows { tr {
                    td { code { (printable(name)) } }
                    @for (stat, outcome) in stats.into_iter().zip(&self.outcomes) {
                        (total(outcome, stat))
                    }
                } }
            } }
        }
    }
}

fn total(outcome: &CaseOutcome, stat: Option<&StatOutcome>) -> Markup {
    html! {
        @match stat {
            _ if outcome.error.is_some() => td.quiet { "none read" },
            None => td { "0" },
            Some(stat) if stat.holds() => td { (stat.predicted) },
            Some(stat) => td.bad {
                @if let Some(expected) = stat.expected { "expected " (expected) ", " }
                "predicted " (stat.predicted)
                @if let Some(observed) = stat.observed { ", observed " (observed) }
                " ✗"
            },
        }
    }
}

/// Istio puts the JWT filter after those of CUSTOM and before the rest.
fn stages(workload: &Workload) -> Vec<Stage> {
    let actions = workload.chain.as_deref().unwrap_or(Action::ALL).iter().copied();
    let used = actions.filter(|action| workload.policies.iter().any(|it| it.action == *action));
    let mut filters: Vec<_> = match workload.filters {
        Some(_) => vec![Stage::OwnFilters],
        None => used.map(Stage::Rules).collect(),
    };
    if !workload.jwt_rules.is_empty() {
        let place = usize::from(filters.first() == Some(&Stage::Rules(Action::Custom)));
        filters.insert(place, Stage::Token);
    }
    let application = (workload.kind == WorkloadKind::Sidecar).then_some(Stage::Application);
    [Stage::Listener].into_iter().chain(filters).chain(application).collect()
}

fn describe(workload: &Workload, stage: Stage) -> (&'static str, Vec<String>) {
    match stage {
        Stage::Listener if workload.kind == WorkloadKind::Gateway => (
            "Listener",
            workload.ports.iter().map(|port| format!("port {}", port.number)).collect(),
        ),
        Stage::Listener => {
            let ports = workload.mtls.ports.iter().map(|(port, mode)| format!("{mode} on {port}"));
            (
                "Listener",
                [format!("mTLS {}", workload.mtls.workload)].into_iter().chain(ports).collect(),
            )
        }
        Stage::Token => {
            ("JWT, on HTTP", workload.jwt_rules.iter().map(|rule| rule.issuer.clone()).collect())
        }
        Stage::Rules(action) => {
            let policies = workload.policies.iter().filter(|policy| policy.action == action);
            let lines = policies.map(|policy| {
                format!("{}{}", policy.meta.id, if policy.dry_run { " (dry run)" } else { "" })
            });
            (action.keyword(), lines.collect())
        }
        Stage::OwnFilters => {
            ("Filters from a file", workload.filters.iter().map(|it| it.span.to_string()).collect())
        }
        Stage::Application => ("Application", Vec::new()),
    }
}

fn ends(outcome: &CaseOutcome) -> StopCounts {
    let policies = &outcome.case.mesh.policies;
    let actions: HashMap<_, _> = policies.iter().map(|it| (&it.meta.id, it.action)).collect();
    let mut ends = StopCounts::new();
    for probe in outcome.probes() {
        let (Some(answer), sent) = (probe.actual(), &probe.planned.probe) else { continue };
        let hops = sent.via.iter().chain([&sent.to]).map(|hop| &outcome.case.mesh[hop.workload]);
        // A request that its caller's own sidecar stopped reached none of these.
        let Some(last) =
            hops.rev().find(|it| answer.at.as_ref().is_none_or(|at| *at == it.short_name))
        else {
            continue;
        };
        let stage = match answer.verdict {
            Verdict::Allow => Stage::Application,
            Verdict::Refused | Verdict::BadRequest | Verdict::NoRoute => Stage::Listener,
            Verdict::BadToken => Stage::Token,
            Verdict::Deny if last.filters.is_some() => Stage::OwnFilters,
            Verdict::Deny => {
                let action = answer.rule.as_ref().and_then(|rule| actions.get(&rule.policy));
                Stage::Rules(action.copied().unwrap_or(Action::Allow))
            }
        };
        *ends.entry((last.id, stage)).or_default() += 1;
    }
    ends
}
