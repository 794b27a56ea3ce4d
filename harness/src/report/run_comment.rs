//! A run as a comment on a pull request.

use super::answers::{self, in_brief};
use super::markdown::{Comment, Shown, code, prose};
use super::style::count;
use super::{Report, differences, text};
use crate::check::{CaseOutcome, ProbeOutcome, Status};

/// No comment has room for more rows.
const MAX_DIFFERENCES: usize = 1000;

pub(crate) fn render(report: &Report) -> String {
    let titles = report.run_titles();
    let cases = || {
        report
            .runs
            .iter()
            .zip(&titles)
            .flat_map(|(run, title)| run.cases.iter().map(move |case| (case, title)))
    };
    let name = |case: &CaseOutcome, title: &str| match report.runs.len() {
        1 => code(&case.case.name),
        _ => format!("{}<br>{}", code(&case.case.name), prose(title)),
    };
    let mut comment = Comment::new("run", report.status().in_words());
    for run in &report.runs {
        let (passed, probes) = (
            run.cases.iter().filter(|case| case.passed()).count(),
            run.cases.iter().map(|case| case.probes().len()).sum(),
        );
        let programs = text::programs(&run.programs);
        comment.paragraph(&format!(
            "{programs}: {passed} of {} passed, with {}.",
            count(run.cases.len(), "case"),
            count(probes, "probe")
        ));
    }
    let errors = report.errors.iter().map(|error| match &error.span {
        Some(span) => format!("{span}: {}", error.message),
        None => error.message.clone(),
    });
    let broken = cases()
        .filter_map(|(case, _)| Some(format!("{}: {}", case.case.name, case.error.as_ref()?)));
    comment.list("Errors", Shown::Open, errors.chain(broken));

    let ran = || cases().filter(|(case, _)| case.error.is_none());
    let failures = ran().flat_map(|(case, title)| {
        case.probes()
            .filter(|probe| !probe.passed())
            .map(move |probe| failure(name(case, title), case, &probe))
    });
    comment.table(
        "Probes that fail",
        Shown::Open,
        ["Case", "Request", "Expected", "Predicted", "Observed"],
        failures,
    );
    let counters = ran().flat_map(|(case, title)| {
        case.stats.iter().filter(|stat| !stat.passed()).map(move |stat| {
            let counter =
                code(&format!("{} {}", case.case.mesh[stat.workload].short_name, stat.name));
            let [expected, predicted, observed] = [stat.expected, stat.predicted, stat.observed]
                .map(|total| total.map(|total| total.to_string()).unwrap_or_default());
            [name(case, title), counter, expected, predicted, observed]
        })
    });
    comment.table(
        "Counters that fail",
        Shown::Open,
        ["Case", "Counter", "Expected", "Predicted", "Observed"],
        counters,
    );

    if let Some(found) = &report.differences {
        comment.paragraph(&differences::summary(report, found));
        let lines =
            differences::lines(report, &found.cases, MAX_DIFFERENCES).into_iter().map(|line| {
                let values = titles
                    .iter()
                    .zip(&line.values)
                    .map(|(title, value)| format!("{}: {}", prose(title), code(value)));
                let foreseen = if line.foreseen { "yes" } else { "**no**" };
                [
                    code(&report.runs[0].cases[line.case].case.name),
                    code(&line.name),
                    values.collect::<Vec<_>>().join("<br>"),
                    foreseen.into(),
                ]
            });
        let shown = if found.status() == Status::Passed { Shown::Folded } else { Shown::Open };
        comment.table(
            "Differences",
            shown,
            ["Case", "Request or counter", "Answers", "Expected"],
            lines,
        );
    }
    let unmatched = report.coverage.iter().flat_map(|coverage| &coverage.unmatched);
    comment.list(
        "Rules that no probe matched",
        Shown::Folded,
        unmatched.map(|(rule, span)| format!("{rule} ({span})")),
    );
    let mut notes: Vec<_> = cases().flat_map(|(case, _)| case.case.relevant_notes()).collect();
    let mut seen = std::collections::HashSet::new();
    notes.retain(|note| seen.insert(note.to_string()));
    comment.notes(&notes);
    comment.finish()
}

fn failure(name: String, case: &CaseOutcome, probe: &ProbeOutcome) -> [String; 5] {
    let shown = [probe.unmet(), probe.disagreements()].concat();
    let expected =
        probe.expected.map(|expected| code(&answers::spell(&answers::of_expectation(expected))));
    let observed = probe.observed.map(|observed| code(&in_brief(&observed.answer, &shown)));
    let why = probe.error.map(|fault| fault.message.clone()).or_else(|| text::decider(case, probe));
    let observed: Vec<_> = observed.into_iter().chain(why.as_deref().map(prose)).collect();
    [
        name,
        code(&probe.planned.id),
        expected.unwrap_or_default(),
        code(&answers::prediction(probe, &shown)),
        observed.join("<br>"),
    ]
}
