//! Prints an explanation for the terminal: each hop in order, then the verdict.

use serde_json::Value;

use super::fields::{FieldResult, FieldTrace};
use super::routes::{ClosestRoute, RouteTrace};
use super::rules::{RuleResult, RuleTrace};
use super::steps::{Outcome, StepTrace};
use super::{Explanation, Hop, HopAttributes, Location, Promotion};
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::printable;
use crate::model::{Answer, DryRun, Probe, Verdict, some_of};
use crate::predict::rbac::Standing;
use crate::report::answers::in_brief;
use crate::report::style::{BAD, GOOD, QUIET, STRONG, WARN, columns, paint};

/// How many of a field's values are shown. The JSON has all of them.
const MAX_VALUES: usize = 12;
/// The width of the names of a hop's steps.
const GUTTER: usize = 15;

/// Whether `file:line` follows each rule and field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locations {
    Shown,
    Hidden,
}

impl Locations {
    fn of(self, location: &Location) -> String {
        match self {
            Self::Shown => format!("  {}", paint(QUIET, printable(&format!("({location})")))),
            Self::Hidden => String::new(),
        }
    }
}

/// All that `explain` prints between the versions and the notes.
pub(crate) fn render(
    outcome: &CaseOutcome,
    explanation: Option<&Explanation>,
    promotions: &[Promotion],
) -> String {
    let (mesh, probe) = (&outcome.case.mesh, outcome.probe(0));
    let heading = paint(STRONG, printable(&probe.planned.id));
    let mut blocks = vec![vec![heading]];
    if let Some((explanation, &Answer { verdict, .. })) = explanation.zip(probe.predicted) {
        blocks.extend(explanation.caller_route.iter().map(|route| {
            let title = paint(STRONG, printable(&format!("{} (the caller's sidecar)", route.at)));
            [vec![title], route_lines(route, true)].concat()
        }));
        blocks
            .extend(explanation.hops.iter().map(|hop| hop_lines(mesh, &probe.planned.probe, hop)));
        let style = if verdict == Verdict::Allow { GOOD } else { BAD };
        let mut conclusion = reasons(explanation, Locations::Shown);
        conclusion[0] = format!("{}: {}", paint(style, verdict), conclusion[0]);
        conclusion.extend(
            explanation
                .causes
                .iter()
                .map(|cause| format!("  {} {}", paint(STRONG, "cause:"), printable(cause))),
        );
        blocks.push(conclusion);
    }
    blocks.push(answers(outcome));
    blocks.extend((outcome.probes().len() > 1).then(|| other_branches(outcome)));
    if !promotions.is_empty() {
        blocks.push(dry_run(outcome, promotions));
    }
    blocks.iter().map(|lines| format!("\n{}\n", lines.join("\n"))).collect()
}

/// The sentence on what decided, then the rule that did or came closest.
pub(crate) fn reasons(explanation: &Explanation, locations: Locations) -> Vec<String> {
    let mut lines = vec![printable(&explanation.reason).into_owned()];
    if let Some(rule) = &explanation.decider {
        lines[0] += &locations.of(&rule.location);
        lines.extend(indent(2, fields(rule, locations, |_| true)));
    }
    for (label, rule) in
        [("closest", &explanation.closest), ("closest DENY", &explanation.closest_deny)]
    {
        let Some(rule) = rule else { continue };
        let name = printable(&format!("{} rule {}", rule.policy, rule.rule)).into_owned();
        lines.push(format!(
            "  {label}: {name} {}{}",
            result_text(rule),
            locations.of(&rule.location)
        ));
        lines.extend(indent(
            4,
            fields(rule, locations, |field| field.result != FieldResult::Matches),
        ));
    }
    if let Some(ClosestRoute { rule, fails }) = &explanation.closest_route {
        lines.push(format!(
            "  closest route: {}{}",
            printable(&rule.to_string()),
            locations.of(&rule.location)
        ));
        lines.extend(fails.iter().map(|why| format!("    {} {}", paint(BAD, "✗"), printable(why))));
    }
    lines
}

/// `is_reached` is false where a filter stopped the request first.
fn route_lines(route: &RouteTrace, is_reached: bool) -> Vec<String> {
    let text = match &route.taken {
        Some(rule) => {
            let to =
                route.destination.as_ref().map(|name| format!(", to {name}")).unwrap_or_default();
            format!("{}{}", printable(&format!("{rule}{to}")), Locations::Shown.of(&rule.location))
        }
        None if is_reached => "no rule is taken".into(),
        None => paint(QUIET, "not reached"),
    };
    [row("route", &text)].into_iter().chain(edit_lines(&route.edits)).collect()
}

fn edit_lines(edits: &[String]) -> impl Iterator<Item = String> {
    edits.iter().map(|edit| format!("    {}", printable(edit)))
}

fn other_branches(outcome: &CaseOutcome) -> Vec<String> {
    let branch = |probe: ProbeOutcome| {
        let name = probe.planned.branch_name().unwrap_or_default();
        let answer = probe
            .actual()
            .map(|answer| in_brief(answer, &[]))
            .or_else(|| Some(probe.error?.message.clone()));
        format!("  {}", printable(&format!("{name}  {}", answer.unwrap_or_default())))
    };
    let title = paint(STRONG, "other branches, which `--branch` explains");
    [title].into_iter().chain(outcome.probes().skip(1).map(branch)).collect()
}

fn indent(width: usize, lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(move |line| format!("{:width$}{line}", ""))
}

fn row(name: &str, text: &str) -> String {
    format!("  {name:GUTTER$}{text}")
}

fn hop_lines(mesh: &Mesh, probe: &Probe, hop: &Hop) -> Vec<String> {
    let title =
        printable(&format!("{} ({}), port {}", hop.workload, hop.kind, hop.port)).into_owned();
    let mode = match (hop.mtls, hop.server_tls) {
        (Some(mode), _) => format!("; the port is {mode}"),
        (_, Some(mode)) => format!("; the server is {mode}"),
        _ => String::new(),
    };
    let mut lines =
        vec![paint(STRONG, title), row("transport", &format!("{}{mode}", hop.transport))];
    lines.extend(
        (hop.kind == WorkloadKind::Ambient)
            .then(|| row("enforced by", "ztunnel, which is simulated")),
    );
    if !hop.skipped_waypoints.is_empty() {
        let text = format!(
            "this call does not cross {}, whose policies so do not apply",
            some_of(&hop.skipped_waypoints)
        );
        lines.push(row("waypoint", &paint(WARN, printable(&text))));
    }
    let dialled = probe.via.iter().chain([&probe.to]).find(|target| target.workload == hop.id);
    let leads_here =
        |number: &u16| mesh[hop.id].port(*number).is_some_and(|port| port.target_port == hop.port);
    if let Some(service) =
        dialled.map(|target| target.port).filter(|port| *port != hop.port && leads_here(port))
    {
        let text = format!("the Service's {service} arrives as {}, which rules see", hop.port);
        lines.push(row("port", &text));
    }
    lines.extend(
        hop.sees.iter().flat_map(|attributes| attribute_rows(mesh, &hop.sent_path, attributes)),
    );
    if mesh[hop.id].filters.is_some() {
        let text = "Envoy runs the case's `filters` file; the steps below follow the policies";
        lines.push(row("filters", &paint(WARN, text)));
    }
    lines.extend(hop.steps.iter().flat_map(step));
    let is_reached = hop.steps.iter().all(|step| step.outcome != Outcome::Denied || step.dry_run);
    lines.extend(hop.route.iter().flat_map(|route| route_lines(route, is_reached)));
    lines
}

fn attribute_rows(mesh: &Mesh, sent: &str, attributes: &HopAttributes) -> Vec<String> {
    let mut address = attributes.source_ip.clone();
    if attributes.remote_ip != attributes.source_ip {
        address += &format!(", forwarded for {}", attributes.remote_ip);
    }
    let identity = attributes.identity.as_deref().unwrap_or("none");
    let mut rows = vec![("identity", format!("{identity}, at {address}"))];
    match &attributes.http {
        Some(http) => {
            rows.push(("request", format!("{} {}, host {}", http.method, http.path, http.host)));
            if sent.split('?').next() != Some(&http.path) {
                let mode = mesh.config.normalization;
                rows.push(("path", format!("{sent} is normalized to {} ({mode})", http.path)));
            }
        }
        None => {
            let sni = attributes
                .sni
                .as_ref()
                .map(|sni| format!(", server name {sni}"))
                .unwrap_or_default();
            rows.push(("request", format!("a TCP chain, which reads no HTTP{sni}")));
        }
    }
    rows.iter().map(|(name, text)| row(name, &printable(text))).collect()
}

fn step(step: &StepTrace) -> Vec<String> {
    let detail = printable(&step.detail);
    let text = match (step.outcome, step.dry_run) {
        (Outcome::Absent, _) => paint(QUIET, detail),
        (Outcome::NotReached, _) => paint(QUIET, "not reached"),
        (Outcome::Skipped, _) => paint(QUIET, format!("skipped: {detail}")),
        (Outcome::Passed, false) => format!("{}: {detail}", paint(GOOD, "passes")),
        (Outcome::Denied, false) => format!("{}: {detail}", paint(BAD, "stops it")),
        (Outcome::Passed, true) => format!("passes in shadow: {detail}"),
        (Outcome::Denied, true) => format!("{}: {detail}", paint(WARN, "denies in shadow")),
    };
    let name = format!("{}{}", step.step, if step.dry_run { " dry-run" } else { "" });
    let mut lines = vec![row(&name, &text)];
    let at = |location| Locations::Shown.of(location);
    for policy in &step.policies {
        let name = printable(&policy.policy);
        if policy.rules.is_empty() {
            let ran = matches!(step.outcome, Outcome::Passed | Outcome::Denied);
            let text = if ran { " has no rules, and so matches nothing" } else { "" };
            lines.push(format!("    {name}{text}{}", at(&policy.location)));
        }
        for rule in &policy.rules {
            lines.push(format!(
                "    {name} rule {} {}{}",
                rule.rule,
                result_text(rule),
                at(&rule.location)
            ));
            lines.extend(indent(6, fields(rule, Locations::Shown, |_| true)));
        }
    }
    lines.extend(edit_lines(&step.edits));
    lines
}

fn result_text(rule: &RuleTrace) -> &'static str {
    match rule.result {
        RuleResult::Matches if rule.fields.is_empty() => "is empty, and so matches everything",
        RuleResult::Matches => "matches",
        RuleResult::Misses => "does not match",
        RuleResult::Dropped => "is left out of this filter chain",
    }
}

fn fields(rule: &RuleTrace, locations: Locations, keep: fn(&FieldTrace) -> bool) -> Vec<String> {
    let line = |field: &FieldTrace| {
        let (mark, text) = match field.result {
            FieldResult::Matches => (paint(GOOD, "✓"), comparison(field)),
            FieldResult::Fails => (paint(BAD, "✗"), comparison(field)),
            FieldResult::Unreadable if field.standing != Standing::Read => {
                match (rule.result, field.standing) {
                    (RuleResult::Dropped, _) => (
                        paint(BAD, "✗"),
                        "ztunnel cannot read it, so the rule never matches".into(),
                    ),
                    (_, Standing::Void) => (
                        paint(BAD, "✗"),
                        "ztunnel cannot read it, so this entry never matches".into(),
                    ),
                    _ => (
                        paint(WARN, "!"),
                        "ztunnel cannot read it, so Istio drops the field".into(),
                    ),
                }
            }
            FieldResult::Unreadable if rule.result == RuleResult::Dropped => {
                (paint(BAD, "✗"), "needs HTTP, so on TCP Istio drops the whole rule".into())
            }
            FieldResult::Unreadable => {
                (paint(WARN, "!"), "needs HTTP, so on TCP Istio drops the field".into())
            }
        };
        let text = format!("{}: {text}", field.field);
        format!("{mark} {}{}", printable(&text), locations.of(&field.location))
    };
    rule.fields.iter().filter(|field| keep(field)).map(line).collect()
}

fn comparison(field: &FieldTrace) -> String {
    let sent = match &field.sent {
        Value::Null => field.lack.into(),
        Value::Bool(_) | Value::Number(_) | Value::Object(_) => {
            format!("{} (only strings can match)", field.sent)
        }
        other => other.to_string(),
    };
    let values =
        field.values.iter().take(MAX_VALUES).map(|value| Value::from(&**value).to_string());
    let mut values = values.collect::<Vec<_>>().join(", ");
    if let Some(more @ 1..) = field.values.len().checked_sub(MAX_VALUES) {
        values += &format!(" and {more} more");
    }
    if field.values == ["*"] {
        return format!(
            "sent {sent}, must be {}",
            if field.negated { "absent" } else { "present" }
        );
    }
    let wants = match (field.negated, field.values.len()) {
        (false, 1) => "wants",
        (false, _) => "wants one of",
        (true, _) => "wants anything but",
    };
    format!("sent {sent}, {wants} {values}")
}

/// The prediction beside what Envoy did, and the counters.
fn answers(outcome: &CaseOutcome) -> Vec<String> {
    let probe = outcome.probe(0);
    let differing = probe.disagreements();
    let mut rows =
        vec![["predicted".into(), crate::report::answers::prediction(&probe, &differing)]];
    if let Some(observed) = probe.observed {
        rows.push(["observed".into(), in_brief(&observed.answer, &differing)]);
        rows.extend(
            observed.detail.iter().map(|detail| ["Envoy's log".into(), detail.to_string()]),
        );
    }
    for stat in &outcome.stats {
        let mut text = format!("{} {}", outcome.case.mesh[stat.workload].short_name, stat.name);
        text += &format!(" +{}", stat.observed.or(stat.predicted).unwrap_or_default());
        if let Some(predicted) = stat.predicted.filter(|_| !stat.passed()) {
            text += &format!(", predicted +{predicted}");
        }
        rows.push(["counter".into(), text]);
    }
    let mut lines = columns(rows);
    lines.extend(problems(outcome));
    lines
}

/// The error or disagreement that keeps Envoy from confirming the prediction, if there is one.
fn problems(outcome: &CaseOutcome) -> Vec<String> {
    let message = match outcome.error.as_ref().or(outcome.probe(0).error) {
        Some(fault) => format!("error: {}", fault.message),
        None if outcome.passed() => return Vec::new(),
        None => {
            "Envoy disagrees with the prediction, so the reasons above do not explain what it did"
                .into()
        }
    };
    let hints = outcome.hints.iter().map(|hint| format!("{} {hint}", paint(WARN, "hint:")));
    [paint(BAD, printable(&message))].into_iter().chain(hints).collect()
}

fn dry_run(outcome: &CaseOutcome, promotions: &[Promotion]) -> Vec<String> {
    let Some(now) = outcome.probe(0).actual() else { return Vec::new() };
    let shadow = match now.dry_run {
        DryRun::None => "none: the request reaches no dry-run rule".into(),
        verdict => verdict.to_string(),
    };
    let mut lines = vec![paint(STRONG, "dry run")];
    lines.extend([row("now", &now.verdict.to_string()), row("in shadow", &shadow)]);
    for Promotion { policies, outcome, explanation } in promotions {
        let probe = outcome.probe(0);
        if let Some(answer) = probe.actual() {
            let by = if probe.observed.is_some() { "observed" } else { "predicted" };
            let text = format!("{}, with {} enforced ({by})", answer.verdict, some_of(policies));
            lines.push(row("once promoted", &printable(&text)));
            lines.extend(indent(GUTTER + 2, reasons(explanation, Locations::Shown)));
        }
        lines.extend(indent(2, problems(outcome)));
    }
    lines
}
