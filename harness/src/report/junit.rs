//! JUnit XML: a suite for each case and Envoy, with a test for each probe and one for the counters.
//!
//! A mismatch is a failure. A fault of the rig and unusable input are errors.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::answers::{self, in_brief};
use super::style::{columns, count};
use super::text::{self, Rerun};
use super::{Report, differences};
use crate::check::{CaseDifferences, CaseOutcome, ProbeOutcome, RunOutcome, Status};
use crate::model::source::{Diagnostic, printable};
use crate::model::{Fault, Keyword};

/// CI systems drop reports of tens of megabytes. A case with more probes than this lists only
/// those that fail, up to as many, and counts the rest.
const MAX_TESTS: usize = 2_000;
/// How many of one case's differences its failure spells out.
const MAX_DIFFERENCES: usize = 50;

pub(crate) fn write(report: &Report, reruns: &[Rerun], out: &mut dyn Write) -> io::Result<()> {
    let mut xml = quick_junit::Report::new("meshverdict");
    xml.set_time(report.elapsed);
    if !report.errors.is_empty() {
        xml.add_test_suite(suite("input", report.errors.iter().map(unusable)));
    }
    for ((run, title), rerun) in report.runs.iter().zip(report.run_titles()).zip(reruns) {
        for case in &run.cases {
            // With one Envoy the names stay put, so that a test keeps its history over a bump.
            let name = match report.runs.len() {
                1 => case.case.name.clone(),
                _ => format!("{} on {title}", case.case.name),
            };
            let mut suite = suite(&name, tests(case, rerun));
            describe(&mut suite, run, case);
            xml.add_test_suite(suite);
        }
    }
    if let Some(found) = report.differences.as_ref().filter(|found| !found.cases.is_empty()) {
        let tests = found.cases.iter().map(|case| difference(report, case));
        xml.add_test_suite(suite(
            &format!("differences between the {}s", report.compared()),
            tests,
        ));
    }
    xml.serialize(out).map_err(io::Error::other)
}

fn suite(name: &str, tests: impl IntoIterator<Item = TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(legal(name));
    for mut test in tests {
        test.set_classname(legal(name));
        suite.add_test_case(test);
    }
    suite
}

fn describe(suite: &mut TestSuite, run: &RunOutcome, case: &CaseOutcome) {
    let envoy = run.programs.envoy.as_ref().map_or("none", |envoy| &envoy.build);
    suite.add_properties([
        ("envoy", &*legal(envoy)),
        ("istio", &run.programs.versions().istio.to_string()),
    ]);
    if run.programs.istiod_spec.is_some() {
        suite.add_property(("istiod", &*legal(&text::istio(&run.programs))));
    }
    let notes = case.case.relevant_notes();
    let notes = notes.iter().map(super::notes::labelled);
    let predicted =
        run.programs.envoy_spec.is_none().then(|| "predictions only: no Envoy ran".to_owned());
    suite.set_system_out(paragraph(predicted.into_iter().chain(notes)));
}

fn tests(case: &CaseOutcome, rerun: &Rerun) -> Vec<TestCase> {
    let whole_case = || format!("rerun: {}", rerun.command(case, None));
    let mut tests =
        Vec::from_iter(case.error.iter().map(|fault| test("run", error(fault, [whole_case()]))));
    // What broke the case is said once, and not for each probe that it left unanswered.
    let probes = case.probes().filter(|probe| case.error.is_none() || probe.error.is_none());
    let (short, mut unlisted) = (case.probes().len() <= MAX_TESTS, BTreeMap::new());
    for probe in probes {
        if short || (!probe.passed() && tests.len() < MAX_TESTS) {
            tests.push(test(&probe.planned.id, status(case, &probe, rerun)));
        } else {
            *unlisted.entry(probe.status()).or_insert(0) += 1;
        }
    }
    tests.extend(unlisted.into_iter().map(|(status, probes)| rest(status, probes)));
    if case.error.is_none() && !case.stats.is_empty() {
        let status = match case.stats.iter().filter(|stat| !stat.passed()).count() {
            0 => TestCaseStatus::success(),
            wrong => {
                let message = format!("the wrong total in {}", count(wrong, "counter"));
                failure(
                    "counters",
                    &message,
                    text::counters(case).into_iter().chain([whole_case()]),
                )
            }
        };
        tests.push(test("counters", status));
    }
    tests
}

/// The probes that have no test of their own.
fn rest(status: Status, probes: usize) -> TestCase {
    let message = format!("{}, which `--report-json` lists", count(probes, "probe"));
    let (name, status) = match status {
        Status::Passed => ("probes that pass", TestCaseStatus::success()),
        Status::Differs => ("more probes that fail", failure("mismatch", &message, [])),
        _ => (
            "more probes that could not run",
            problem(NonSuccessKind::Error, "fault", &message, []),
        ),
    };
    let mut test = test(name, status);
    test.set_assertions(probes);
    test
}

fn status(case: &CaseOutcome, probe: &ProbeOutcome, rerun: &Rerun) -> TestCaseStatus {
    if probe.passed() {
        return TestCaseStatus::success();
    }
    let hints = case.hints.iter().map(|hint| format!("hint: {hint}"));
    let rerun = format!("rerun: {}", rerun.command(case, Some(&probe.planned.id)));
    let evidence = text::three_answers(case, probe).into_iter().chain(hints).chain([rerun]);
    if let Some(fault) = probe.error {
        return error(fault, evidence);
    }
    let (unmet, disagreements) = (probe.unmet(), probe.disagreements());
    let (kind, wanted, shown) = match probe.expected.filter(|_| !unmet.is_empty()) {
        Some(expected) => ("expected", answers::spell(&answers::of_expectation(expected)), unmet),
        None => ("predicted", answers::prediction(probe, &disagreements), disagreements),
    };
    let source = if probe.observed.is_some() { "observed" } else { "predicted" };
    let got = probe.actual().map(|answer| in_brief(answer, &shown)).unwrap_or_default();
    failure("mismatch", &format!("{kind} {wanted}, {source} {got}"), evidence)
}

fn difference(report: &Report, case: &CaseDifferences) -> TestCase {
    let cases = std::slice::from_ref(case);
    let heading: Vec<_> = [String::new()].into_iter().chain(report.run_names()).collect();
    let rows = differences::lines(report, cases, MAX_DIFFERENCES).into_iter();
    let rows = rows.map(|line| [line.name].into_iter().chain(line.values).collect());
    let mut table = columns([heading].into_iter().chain(rows));
    let hidden = differences::size(cases).saturating_sub(MAX_DIFFERENCES);
    table.extend((hidden > 0).then(|| format!("and {hidden} more")));
    let name = &report.runs[0].cases[case.case].case.name;
    if case.passed() {
        let mut test = test(name, TestCaseStatus::success());
        test.set_system_out(paragraph(table));
        return test;
    }
    table.push(format!("hint: {}", differences::advice(report)));
    test(
        name,
        failure(
            "difference",
            &format!("the {}s differ in a way that the case does not expect", report.compared()),
            table,
        ),
    )
}

fn unusable(error: &Diagnostic) -> TestCase {
    let name = match &error.span {
        Some(span) => format!("{span}:{}", span.column),
        None => error.message.clone(),
    };
    let help = error.help.iter().map(|help| format!("help: {help}"));
    test(&name, problem(NonSuccessKind::Error, "unusable-input", &error.message, help))
}

fn test(name: &str, status: TestCaseStatus) -> TestCase {
    TestCase::new(legal(name), status)
}

fn failure(kind: &str, message: &str, lines: impl IntoIterator<Item = String>) -> TestCaseStatus {
    problem(NonSuccessKind::Failure, kind, message, lines)
}

fn error(fault: &Fault, lines: impl IntoIterator<Item = String>) -> TestCaseStatus {
    problem(NonSuccessKind::Error, fault.kind.keyword(), &fault.message, lines)
}

/// Some systems show only the attribute and others only the text, so both hold the message.
fn problem(
    severity: NonSuccessKind,
    kind: &str,
    message: &str,
    lines: impl IntoIterator<Item = String>,
) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(severity);
    status.set_type(kind).set_message(legal(message.lines().next().unwrap_or_default()));
    status.set_description(paragraph(message.lines().map(String::from).chain(lines)));
    status
}

fn paragraph(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| legal(&line)).collect::<Vec<_>>().join("\n")
}

/// XML has no way to write most control characters, or the two noncharacters.
fn legal(text: &str) -> String {
    printable(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
