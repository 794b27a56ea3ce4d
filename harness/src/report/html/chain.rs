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
    FilterOverride,
    /// The last HTTP filter, which answers when no route leads anywhere.
    Router,
    Application,
}

/// How many probes ended at each stage of each workload.
type StopCounts = HashMap<(WorkloadId, Stage), usize>;

impl CaseView<'_> {
    pub fn chains(&self) -> Markup {
        let mesh = &self.prepared.mesh;
        let probes = self.prepared.plan.probes.iter().map(|planned| &planned.probe);
        let hops = probes.flat_map(|probe| probe.via.iter().chain([&probe.to]));
        let counted =
            self.outcomes.iter().flat_map(|outcome| &outcome.stats).map(|stat| stat.workload);
        let stops: Vec<_> = self.outcomes.iter().map(|outcome| stop_counts(outcome)).collect();
        let stopped = stops.iter().flat_map(StopCounts::keys).map(|(workload, _)| *workload);
        let mut reached: BTreeSet<_> =
            hops.map(|hop| hop.workload).chain(counted).chain(stopped).collect();
        reached.retain(|id| {
            matches!(
                mesh[*id].kind,
                WorkloadKind::Sidecar | WorkloadKind::Gateway | WorkloadKind::Waypoint
            )
        });

        let stats = self.outcomes.iter().flat_map(|outcome| &outcome.stats);
        let wrong: BTreeSet<_> =
            stats.filter(|stat| !stat.passed()).map(|stat| stat.workload).collect();
        let hidden = reached.len().saturating_sub(MAX_WORKLOADS);
        let shown = shortlist(Vec::from_iter(reached), MAX_WORKLOADS, |id| wrong.contains(id));
        html! {
            @for id in shown {
                h3 {
                    "Filter chain of " code { (printable(&mesh[id].short_name)) }
                    " (" (mesh[id].kind) ")"
                }
                .proxy { (self.chain(&mesh[id], &stops)) (self.counters(id)) }
            }
            @if hidden > 0 { p.omitted {
                "Left out: the chains and counters of " (count(hidden, "workload")) ". "
                (WHERE_ALL_IS)
            } }
        }
    }

    fn chain(&self, workload: &Workload, stops: &[StopCounts]) -> Markup {
        // Every proxy has a router. It is drawn only where it stopped a request.
        let with_router = stops.iter().any(|run| run.contains_key(&(workload.id, Stage::Router)));
        html! {
            ol.chain { @for stage in stages(workload, with_router) {
                @let (title, lines) = describe(workload, stage);
                li {
                    b { (title) }
                    @for line in lines.iter().take(MAX_LINES) { code { (printable(line)) } }
                    @if lines.len() > MAX_LINES {
                        span.quiet { "and " (lines.len() - MAX_LINES) " more" }
                    }
                    .ends {
                        @if stage == Stage::Application { "answered" } @else { "stopped" }
                        @for (run, envoy) in stops.iter().zip(&self.page.envoys) {
                            " " span title=(envoy) {
                                (run.get(&(workload.id, stage)).unwrap_or(&0))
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
            Some(stat) if stat.passed() => td { (stat.predicted.or(stat.observed).unwrap_or_default()) },
            Some(stat) => td.bad {
                @if let Some(expected) = stat.expected { "expected " (expected) ", " }
                @if let Some(predicted) = stat.predicted { "predicted " (predicted) } @else { "not predicted" }
                @if let Some(observed) = stat.observed { ", observed " (observed) }
                " ✗"
            },
        }
    }
}

/// Istio puts the JWT filter after those of CUSTOM and before the rest.
fn stages(workload: &Workload, with_router: bool) -> Vec<Stage> {
    let actions = workload.chain.as_deref().unwrap_or(Action::ALL).iter().copied();
    let used =
        actions.filter(|action| workload.policies.iter().any(|policy| policy.action == *action));
    let mut filters: Vec<_> = match workload.filters {
        Some(_) => vec![Stage::FilterOverride],
        None => used.map(Stage::Rules).collect(),
    };
    if !workload.jwt_rules.is_empty() {
        let place = usize::from(filters.first() == Some(&Stage::Rules(Action::Custom)));
        filters.insert(place, Stage::Token);
    }
    filters.extend(with_router.then_some(Stage::Router));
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
        Stage::FilterOverride => (
            "Filters from a file",
            workload.filters.iter().map(|filters| filters.span.to_string()).collect(),
        ),
        Stage::Router => ("Router", Vec::new()),
        Stage::Application => ("Application", Vec::new()),
    }
}

fn stop_counts(outcome: &CaseOutcome) -> StopCounts {
    let mesh = &outcome.case.mesh;
    let actions: HashMap<_, _> =
        mesh.policies.iter().map(|policy| (&policy.meta.id, policy.action)).collect();
    let by_name: HashMap<_, _> =
        mesh.workloads.iter().map(|workload| (&workload.short_name, workload)).collect();
    let mut counts = StopCounts::new();
    for answer in outcome.probes().filter_map(|probe| probe.actual()) {
        // A caller's own sidecar is no hop, and its outbound filters are not drawn.
        let at = answer
            .at
            .as_ref()
            .filter(|at| answer.hops.iter().any(|hop| hop.workload == **at && !hop.is_outbound));
        let Some(last) = answer.reaches.as_ref().or(at).and_then(|name| by_name.get(name)) else {
            continue;
        };
        let stage = match answer.verdict {
            _ if answer.obstacle == Some(crate::model::Obstacle::NetworkPolicy) => continue,
            Verdict::Allow => Stage::Application,
            // The route led to another workload than `to`, whose application answered.
            Verdict::NoRoute if answer.reaches.is_some() => Stage::Application,
            Verdict::NoRoute | Verdict::Answered => Stage::Router,
            Verdict::Refused | Verdict::BadRequest => Stage::Listener,
            Verdict::BadToken => Stage::Token,
            Verdict::Deny if last.filters.is_some() => Stage::FilterOverride,
            Verdict::Deny => {
                let action = answer.policy().and_then(|policy| actions.get(policy));
                Stage::Rules(action.copied().unwrap_or(Action::Allow))
            }
        };
        *counts.entry((last.id, stage)).or_default() += 1;
    }
    counts
}
