//! Why Envoy did not do what the learner said, or what the step asks.

use super::LabError;
use super::questions::{About, request};
use super::step_run::StepRun;
use crate::check::{CaseOutcome, Field, ProbeOutcome};
use crate::commands::explain::Explanation;
use crate::commands::explain::text::{Locations, reasons};
use crate::model::source::printable;
use crate::report::style::{BAD, columns, count, paint};
use crate::report::{answers, notes};

/// How many wrong verdicts of a learner's file are shown at once.
const MAX_SHOWN: usize = 3;

/// The rule and the counters behind an answer that the learner missed.
pub(super) fn wrong_answer(
    run: StepRun,
    outcome: &CaseOutcome,
    about: About,
) -> Result<Vec<String>, LabError> {
    match about {
        About::Probe(index) => {
            let probe = outcome.probe(index);
            let mut lines = why(outcome, probe);
            let alone = run.run_alone(&probe.planned.id)?;
            let moved = alone.stats.iter().filter_map(|stat| {
                Some(format!(
                    "counter {} +{}",
                    stat.name,
                    stat.observed.filter(|total| *total > 0)?
                ))
            });
            let moved: Vec<_> = moved.map(|line| printable(&line).into_owned()).collect();
            lines.extend(moved.is_empty().then(|| "no RBAC counter moved".into()));
            Ok([lines, moved].concat())
        }
        About::Counter(index) => {
            let counter = &outcome.stats[index];
            let share = |probe: ProbeOutcome| {
                let alone = run.run_alone(&probe.planned.id)?;
                let same = alone.stats.iter().find(|stat| stat.name == counter.name);
                let share = same.and_then(|stat| stat.observed).unwrap_or(0);
                let request = request(&outcome.case.mesh, &probe.planned.probe);
                Ok([format!("+{share}"), request, observed_verdict(probe)])
            };
            Ok(columns(outcome.probes().map(share).collect::<Result<Vec<_>, LabError>>()?))
        }
    }
}

/// How Envoy's results with the learner's file differ from what the case expects, if they do.
pub(super) fn unmet_expectations(outcome: &CaseOutcome) -> Option<String> {
    let wrong = || outcome.probes().filter(|probe| !probe.unmet().is_empty());
    let mut lines = Vec::new();
    for probe in wrong().take(MAX_SHOWN) {
        let request = request(&outcome.case.mesh, &probe.planned.probe);
        let unmet = probe.unmet();
        // Another verdict says it all. With the right one, the other fields tell what is wrong.
        let telling = if unmet.contains(&Field::Verdict) { &[Field::Verdict] } else { &unmet[..] };
        let spelt = |fields: Option<answers::Fields>| {
            let mut fields = fields.unwrap_or_default();
            fields.retain(|(field, _)| *field == Field::Verdict || telling.contains(field));
            printable(&answers::spell(&fields)).into_owned()
        };
        let got = spelt(probe.actual().map(answers::of_answer));
        let wanted = spelt(probe.expected.map(|expected| answers::of_expectation(expected)));
        lines.push(format!(
            "{} {request}: Envoy says {got}, the step wants {wanted}",
            paint(BAD, "✗")
        ));
        lines.extend(why(outcome, probe).iter().map(|line| format!("    {line}")));
    }
    if let Some(more @ 1..) = wrong().count().checked_sub(MAX_SHOWN) {
        lines.push(format!("and {}", count(more, "more request")));
    }
    if lines.is_empty() {
        let wrong_counters = outcome.stats.iter().filter_map(|stat| {
            let (wanted, got) = stat.expected.zip(stat.observed).filter(|(a, b)| a != b)?;
            Some(format!("{} {} is {got}, the step wants {wanted}", paint(BAD, "✗"), stat.name))
        });
        lines.extend(wrong_counters);
        lines.first()?;
        lines.insert(
            0,
            "Every verdict is right, but the counters are not the ones this step asks for.".into(),
        );
    }
    lines.extend(notes::lines(
        outcome.case.relevant_notes().iter().filter(|note| !note.is_assumption()),
    ));
    Some(lines.join("\n"))
}

/// The policies explain an answer only if Envoy did what they predict.
fn why(outcome: &CaseOutcome, probe: ProbeOutcome) -> Vec<String> {
    if !probe.disagreements().is_empty() {
        return vec![printable(&observed_verdict(probe)).into()];
    }
    let explanation = Explanation::of(&outcome.case.mesh, &probe.planned.probe, &outcome.versions);
    let mut lines = reasons(&explanation, Locations::Hidden);
    // A reason may cite the case file, which the learner does not have.
    let citation = format!(" ({}:", outcome.case.path.display());
    if let Some((before, cited)) = lines[0].split_once(&citation) {
        lines[0] = format!("{before}{}", cited.split_once(')').map_or("", |(_, after)| after));
    }
    lines.extend(explanation.in_shadow().map(|line| printable(&line).into()));
    let observed = probe.observed.filter(|observed| observed.answer.at.is_some());
    if let Some((status, body)) =
        observed.and_then(|observed| observed.answer.status.zip(observed.body.as_ref()))
    {
        lines.push(printable(&format!("the caller gets {status} `{body}`")).into());
    }
    lines
}

/// What Envoy recorded, in a few words.
fn observed_verdict(probe: ProbeOutcome) -> String {
    let Some(observed) = probe.observed else { return String::new() };
    let verdict = observed.answer.verdict;
    match (&observed.answer.rule, &observed.entry) {
        (Some(rule), _) => format!("{verdict}, by {rule}"),
        (_, Some(entry)) => format!("{verdict}, by the entry `{entry}`"),
        _ => format!("{verdict}, by no rule"),
    }
}
