//! A run in the terminal: one quiet line for a case that holds, and evidence for the others.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::Coverage;
use super::answers::{self, in_brief, rule_span};
use super::grid::Grid;
use super::shell::shell_line;
use super::style::{BAD, GOOD, QUIET, STRONG, WARN, columns, count, paint};
use crate::check::{CaseOutcome, Field, ProbeOutcome, RunOutcome, Status};
use crate::model::source::printable;
use crate::model::{DEFAULT_ENVOY, ISTIO_VERSION, IstiodInfo, Note, Programs, Verdict};
use crate::plan::PlannedMatrix;

/// How much of a failing case is shown. The JSON report holds all of it.
const MAX_MATRICES: usize = 5;
const MAX_ROWS: usize = 24;
const MAX_PROBES: usize = 5;
/// How many cases a note names.
const MAX_NAMES: usize = 3;
pub(super) const WRONG: &str = "✗";

/// The flags that a case needs besides its path to run again as it did.
#[derive(Default)]
pub(crate) struct Rerun {
    pub flags: Vec<String>,
}

impl Rerun {
    pub(super) fn command(&self, case: &CaseOutcome, filter: Option<&str>) -> String {
        let path = case.case.path.to_string_lossy();
        let path =
            if path.len() > 1 && path.starts_with('-') { format!("./{path}").into() } else { path };
        let words = ["meshverdict", "run", &path].into_iter();
        let filter = filter.into_iter().flat_map(|id| ["--filter", id]);
        shell_line(words.chain(self.flags.iter().map(String::as_str)).chain(filter))
    }
}

/// The line that says what the results hold for.
pub(crate) fn versions(used: &Programs) -> String {
    paint(STRONG, printable(&programs(used))) + "\n"
}

/// As [`versions`], and not yet safe to print.
pub(crate) fn programs(programs: &Programs) -> String {
    let envoy = match (&programs.envoy, &programs.envoy_spec) {
        (Some(info), _) => format!("Envoy {} ({})", info.version, info.runtime),
        (None, Some(spec)) => format!("Envoy {spec} (not started)"),
        (None, None) => format!("Predictions only, for Envoy {DEFAULT_ENVOY}"),
    };
    format!("{envoy}, {}", istio(programs))
}

/// Where the proxies' config came from. It is not yet safe to print.
pub(super) fn istio(programs: &Programs) -> String {
    match (&programs.istiod, &programs.istiod_spec) {
        (Some(IstiodInfo { version, commit: Some(commit), runtime, .. }), _) => {
            format!("istiod {version} (commit {commit}, {runtime})")
        }
        (Some(IstiodInfo { version, runtime, .. }), _) => format!("istiod {version} ({runtime})"),
        (None, Some(spec)) => format!("istiod {spec} (not started)"),
        (None, None) => format!("Istio {ISTIO_VERSION}"),
    }
}

pub(crate) fn case(case: &CaseOutcome, rerun: &Rerun) -> String {
    let (name, probes) = (printable(&case.case.name), count(case.probes().len(), "probe"));
    if case.passed() {
        let probes = match case.probes().filter(|probe| probe.predicted.is_none()).count() {
            0 => probes,
            unpredicted => format!("{probes}, {unpredicted} with no prediction"),
        };
        return format!(
            "{}     {name} {}\n",
            paint(GOOD, "ok"),
            paint(QUIET, format!("({probes})"))
        );
    }
    let label = if case.status == Status::Differs { "FAIL " } else { "ERROR" };
    let mut lines = vec![format!("{}  {}", paint(BAD, label), paint(STRONG, name))];
    let mut body = Vec::from_iter(case.case.description.iter().map(|text| printable(text).into()));
    match &case.error {
        Some(fault) => body.extend(broken(case, &fault.message)),
        None => body.extend(evidence(case, rerun)),
    }
    body.extend(case.hints.iter().map(|hint| format!("{} {hint}", paint(WARN, "hint:"))));
    body.push(format!("rerun the case: {}", rerun.command(case, None)));
    lines.extend(body.iter().map(|line| format!("  {line}").trim_end().to_owned()));
    lines.join("\n") + "\n\n"
}

fn broken(case: &CaseOutcome, message: &str) -> Vec<String> {
    let mut lines: Vec<_> = message.lines().map(|line| printable(line).into_owned()).collect();
    if case.status == Status::Unusable {
        let own = case.case.mesh.workloads.iter().filter_map(|workload| workload.filters.as_ref());
        lines.extend(own.map(|filters| format!(" --> {}", printable(&filters.span.to_string()))));
    }
    lines
}

fn evidence(case: &CaseOutcome, rerun: &Rerun) -> Vec<String> {
    let fails = |probe: &ProbeOutcome| !probe.passed() && probe.unsupported().is_none();
    let failing =
        |matrix: &&PlannedMatrix| matrix.probes.clone().any(|index| fails(&case.probe(index)));
    let mut lines = unsupported(case);
    for matrix in case.case.plan.matrices.iter().filter(failing).take(MAX_MATRICES) {
        if matrix.probes.len() > 1 {
            lines.push(String::new());
            lines.extend(table(case, matrix));
        }
    }
    let failed = || case.probes().filter(fails);
    for probe in failed().take(MAX_PROBES) {
        lines.push(String::new());
        lines.push(format!("{} {}", paint(BAD, WRONG), printable(&probe.planned.id)));
        lines.extend(three_answers(case, &probe).iter().map(|line| format!("  {line}")));
        lines.push(format!("  rerun: {}", rerun.command(case, Some(&probe.planned.id))));
    }
    if let Some(more @ 1..) = failed().count().checked_sub(MAX_PROBES) {
        lines.extend([String::new(), format!("{} failed too", count(more, "other probe"))]);
    }
    lines.extend(counters(case));
    lines.push(String::new());
    lines
}

/// Each reason why probes are unsupported, with the first of them.
fn unsupported(case: &CaseOutcome) -> Vec<String> {
    let mut by_message = BTreeMap::<&str, (&str, usize)>::new();
    for probe in case.probes() {
        if let Some(fault) = probe.unsupported() {
            by_message.entry(&fault.message).or_insert((&probe.planned.id, 0)).1 += 1;
        }
    }
    let mut lines = Vec::new();
    for (message, (first, probes)) in by_message.iter().take(MAX_PROBES) {
        let others = match probes - 1 {
            0 => String::new(),
            others => format!(", and {}", count(others, "other probe")),
        };
        lines.push(String::new());
        lines.push(format!("{} {}{others}", paint(BAD, WRONG), printable(first)));
        lines.push(format!("  unsupported: {}", printable(message)));
    }
    let rest: usize = by_message.values().skip(MAX_PROBES).map(|(_, probes)| probes).sum();
    if rest > 0 {
        lines.extend([String::new(), format!("{} unsupported too", count(rest, "other probe"))]);
    }
    lines
}

fn table(case: &CaseOutcome, matrix: &PlannedMatrix) -> Vec<String> {
    let fails = |index: &usize| !case.probe(*index).passed();
    let grid = Grid::new(&case.case, matrix.probes.clone(), fails);
    let short = grid.rows.len() <= MAX_ROWS;
    let rows = grid.rows.iter().filter(|row| short || row.cells.iter().flatten().any(fails));
    let cell = |index: &Option<usize>| {
        let Some(probe) = index.map(|index| case.probe(index)) else { return String::new() };
        let verdict = probe.actual().map_or("error".into(), |answer| answer.verdict.to_string());
        if probe.passed() { verdict } else { format!("{verdict} {WRONG}") }
    };
    let rows = rows.take(MAX_ROWS);
    let rows: Vec<Vec<_>> = rows
        .map(|row| row.labels.iter().cloned().chain(row.cells.iter().map(cell)).collect())
        .collect();
    let hidden = grid.rows.len() - rows.len();
    let heading = grid.row_keys.iter().map(|key| key.to_string()).chain(grid.columns).collect();

    let fixed: String = grid.fixed.iter().map(|(key, value)| format!(" {key} {value}")).collect();
    let mut lines = vec![paint(QUIET, printable(&format!("{}{fixed}", matrix.span)))];
    let marked = |line: String| line.replace(WRONG, &paint(BAD, WRONG));
    lines.extend(columns([heading].into_iter().chain(rows)).into_iter().map(marked));
    if !grid.is_whole {
        lines.push(paint(QUIET, "and many more rows"));
    } else if hidden > 0 {
        lines.push(paint(QUIET, format!("and {}", count(hidden, "more row"))));
    }
    lines
}

/// What was expected, predicted and observed, and the rule that decided. Safe to print.
pub(crate) fn three_answers(case: &CaseOutcome, probe: &ProbeOutcome) -> Vec<String> {
    let (unmet, disagreements) = (probe.unmet(), probe.disagreements());
    let shown = [&unmet[..], &disagreements].concat();
    let mut rows = Vec::new();
    if let Some(expected) = probe.expected {
        let asked = answers::spell(&answers::of_expectation(expected));
        rows.push(["expected".into(), format!("{asked}  ({})", expected.span)]);
    }
    rows.push(["predicted".into(), answers::prediction(probe, &shown)]);
    if let Some(observed) = probe.observed {
        rows.push(["observed".into(), in_brief(&observed.answer, &shown)]);
    }
    if let Some(fault) = probe.error {
        rows.push(["error".into(), fault.message.clone()]);
    }
    rows.extend(decider(case, probe).map(|decider| ["decided by".into(), decider]));
    rows.extend(probe.not_blocked().map(|reason| ["not blocked".into(), reason.to_string()]));
    let names =
        |fields: &[Field]| fields.iter().map(Field::to_string).collect::<Vec<_>>().join(", ");
    if !disagreements.is_empty() {
        let text = format!("Envoy and the prediction, in {}", names(&disagreements));
        rows.push(["differ".into(), text]);
    }
    columns(rows)
}

pub(super) fn decider(case: &CaseOutcome, probe: &ProbeOutcome) -> Option<String> {
    let answer = probe.actual()?;
    if let Some(entry) = probe.observed.and_then(|observed| observed.entry.as_ref()) {
        return Some(format!("the filter entry `{entry}`"));
    }
    if answer.simulated.is_some() {
        return super::answers::simulated_decider(&case.case.mesh, answer);
    }
    Some(match (&answer.rule, answer.verdict) {
        (Some(rule), _) => match rule_span(&case.case.mesh, rule) {
            Some(span) => format!("{rule}  ({span})"),
            None => rule.to_string(),
        },
        (None, Verdict::Deny) => "no ALLOW rule matched".into(),
        (None, Verdict::Allow) => "no DENY rule matched, and no ALLOW policy applies".into(),
        (None, _) => format!("Envoy: {}", probe.observed?.detail.as_ref()?),
    })
}

pub(super) fn counters(case: &CaseOutcome) -> Vec<String> {
    let total = |total: Option<u64>| total.map_or("-".into(), |total| total.to_string());
    let wrong = case.stats.iter().filter(|stat| !stat.passed()).map(|stat| {
        let workload = case.case.mesh[stat.workload].short_name.to_string();
        let totals = [stat.expected, stat.predicted, stat.observed].map(total);
        [WRONG.into(), workload, stat.name.clone()].into_iter().chain(totals).collect::<Vec<_>>()
    });
    let heading =
        ["", "workload", "counter", "expected", "predicted", "observed"].map(String::from);
    let rows: Vec<_> = [heading.to_vec()].into_iter().chain(wrong).collect();
    if rows.len() == 1 {
        return Vec::new();
    }
    [String::new()].into_iter().chain(columns(rows)).collect()
}

/// What the cases assumed and ignored, where it bears on their probes. Each sentence stands once.
pub(crate) fn notes(cases: &[CaseOutcome]) -> String {
    let mut order = Vec::new();
    let mut names = HashMap::<_, Vec<&str>>::new();
    for case in cases.iter().map(|outcome| &outcome.case) {
        for note in case.relevant_notes() {
            let names = names.entry(note.to_string()).or_default();
            order.extend(names.is_empty().then_some(note));
            names.push(&case.name);
        }
    }
    order.sort_by_key(|note| !note.is_assumption());
    let line = |note: &Note| {
        let place = match &names[&note.to_string()] {
            all if all.len() == cases.len() => String::new(),
            few if few.len() <= MAX_NAMES => format!(" ({})", few.join(", ")),
            many => format!(" ({})", count(many.len(), "case")),
        };
        super::notes::line(note, &place) + "\n"
    };
    order.iter().map(line).collect()
}

pub(crate) fn summary(run: &RunOutcome, elapsed: Duration) -> String {
    let with =
        |status: &[Status]| run.cases.iter().filter(|case| status.contains(&case.status)).count();
    let (passed, failed) = (with(&[Status::Passed]), with(&[Status::Differs]));
    let broken = match with(&[Status::RigFailed, Status::Unusable]) {
        0 => String::new(),
        cases => format!(", {cases} could not run"),
    };
    let probes = count(run.cases.iter().map(|case| case.probes().len()).sum(), "probe");
    let (cases, seconds) = (count(run.cases.len(), "case"), elapsed.as_secs_f64());
    let style = if passed == run.cases.len() { GOOD } else { BAD };
    let result = paint(style, format!("{passed} passed, {failed} failed{broken}"));
    format!("{cases}, {probes}: {result} in {seconds:.2} s\n")
}

pub(crate) fn coverage(coverage: &Coverage) -> String {
    let matched = coverage.rules - coverage.unmatched.len();
    let missed = coverage.unmatched.iter().map(|(rule, span)| {
        format!("  no probe matched {}\n", printable(&format!("{rule}  ({span})")))
    });
    let total = format!("coverage: {matched} of {} matched\n", count(coverage.rules, "rule"));
    let (routes, untaken) = (coverage.route_rules, &coverage.untaken);
    let of_routes = (routes > 0).then(|| {
        format!("routes: {} of {} taken\n", routes - untaken.len(), count(routes, "rule"))
    });
    let untaken = untaken.iter().map(|origin| {
        format!("  no probe took {}\n", printable(&format!("{origin}  ({})", origin.span)))
    });
    [total].into_iter().chain(missed).chain(of_routes).chain(untaken).collect()
}
