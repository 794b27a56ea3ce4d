//! The page of a run: the failures first, then each case.

mod case;
mod chain;
mod frame;
mod matrix;
mod probe;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use maud::{Markup, html};

use self::case::CaseView;
use self::frame::badge;
pub(crate) use self::frame::{frame, notes, search_box};
use super::style::count;
use super::text::Rerun;
use super::{Coverage, Report, differences};
use crate::check::{Differences, RunOutcome, Status};
use crate::model::source::{Diagnostic, printable};
use crate::model::{Keyword, Verdict};

/// A browser stays quick up to about this many cells, each with its three answers.
const MAX_PAGE_CELLS: usize = 30_000;
const MAX_DIFFERENCES: usize = 200;
const MAX_ERRORS: usize = 100;

/// What every part of the page draws on.
struct Page<'a> {
    report: &'a Report,
    reruns: &'a [Rerun],
    /// By run, its heading.
    envoys: Vec<String>,
}

pub(crate) fn write(report: &Report, reruns: &[Rerun], out: &mut dyn Write) -> io::Result<()> {
    let envoys = report.run_titles().iter().map(|title| printable(title).into()).collect();
    out.write_all(Page { report, reruns, envoys }.document().as_bytes())
}

impl Page<'_> {
    fn document(&self) -> String {
        let report = self.report;
        let total = report.runs.first().map_or(0, |run| run.cases.len());
        let mut cases: Vec<_> = (0..total).map(|index| CaseView::new(self, index)).collect();
        cases.sort_by_key(|case| Reverse((case.status, case.differences.is_some())));
        let mut room = MAX_PAGE_CELLS;
        let header = html! { @for (run, name) in report.runs.iter().zip(&self.envoys) { (totals(run, name)) } };
        let main = html! {
            @if !report.errors.is_empty() { (unusable(&report.errors)) }
            // Differences that the cases expect must not push a failure out of view.
            @let is_urgent = |found: &&Differences| found.status() != Status::Passed || report.status() == Status::Passed;
            @if let Some(found) = report.differences.as_ref().filter(is_urgent) { (self.differences(found)) }
            @if !cases.is_empty() { (toolbar(&cases)) }
            @for case in &cases { (case.draw(&mut room)) }
            @if let Some(found) = report.differences.as_ref().filter(|found| !is_urgent(found)) { (self.differences(found)) }
            @if let Some(found) = &report.coverage { (coverage(found)) }
        };
        frame("run", report.status(), header, main)
    }

    fn differences(&self, found: &Differences) -> Markup {
        let lines = differences::lines(self.report, &found.cases, MAX_DIFFERENCES);
        let hidden = differences::size(&found.cases) - lines.len();
        html! {
            section #differences .card {
                h2 { "Differences" span.quiet { (differences::summary(self.report, found)) } }
                @if !lines.is_empty() { .scroll { table.list {
                    tr {
                        th { "case" } th { "request or counter" }
                        @for name in &self.envoys { th { (name) } }
                        th {}
                    }
                    @for line in &lines { tr.passes[line.foreseen] {
                        td { a href={ "#case-" (line.case) } {
                            (printable(&self.report.runs[0].cases[line.case].case.name))
                        } }
                        td { code { (printable(&line.name)) } }
                        @for value in &line.values { td { code { (printable(value)) } } }
                        @if line.foreseen { td.quiet { "expected" } }
                        @else { td.bad { "✗\u{a0}unexpected" } }
                    } }
                } } }
                @if hidden > 0 { p.omitted { "Left out: " (hidden) " more. " (WHERE_ALL_IS) } }
            }
        }
    }
}

const WHERE_ALL_IS: &str = "The JSON report has everything.";

fn totals(run: &RunOutcome, name: &str) -> Markup {
    let mut cases = BTreeMap::<_, usize>::new();
    run.cases.iter().for_each(|case| *cases.entry(case.status).or_default() += 1);
    let probes = run.cases.iter().map(|case| case.probes().len()).sum();
    html! {
        .run title=[run.programs.envoy.as_ref().map(|envoy| printable(&envoy.build))] {
            b { (name) }
            span.quiet { @match (&run.programs.envoy, &run.programs.envoy_spec) {
                (Some(envoy), _) => (envoy.runtime),
                (None, Some(_)) => "not started",
                (None, None) => "no Envoy ran",
                }
                @if run.programs.istiod_spec.is_some() { ", " (printable(&super::text::istio(&run.programs))) } }
            div {
                (count(run.cases.len(), "case")) ", " (count(probes, "probe"))
                @for (place, (status, cases)) in cases.into_iter().enumerate() {
                    @if place == 0 { ": " } @else { ", " }
                    span.(if status == Status::Passed { "good" } else { "bad" }) {
                        (cases) " " (status.in_words())
                    }
                }
            }
        }
    }
}

fn toolbar(cases: &[CaseView]) -> Markup {
    let failing = cases.iter().filter(|case| case.status != Status::Passed).count();
    html! {
        nav {
            (search_box("Search cases, workloads and paths"))
            label { input #failures-only type="checkbox"; " Failures only (" (failing) ")" }
            .legend {
                @for verdict in Verdict::ALL { span.chip.(verdict) { (verdict) } }
                span.chip.wrong { "✗ mismatch" }
                @if cases.iter().any(|case| case.differences.is_some()) {
                    span.chip { "≠ differs" }
                }
                span.quiet { "Select a cell for its answers." }
            }
        }
    }
}

fn unusable(errors: &[Diagnostic]) -> Markup {
    html! {
        section.card {
            h2 { "Errors" }
            @for error in errors.iter().take(MAX_ERRORS) { .finding {
                b { (printable(&error.message)) }
                @if let Some(span) = &error.span { div { code { (printable(&span.to_string())) } } }
                @if let Some(help) = &error.help { div { (printable(help)) } }
            } }
            @if errors.len() > MAX_ERRORS {
                p.omitted { "Left out: " (errors.len() - MAX_ERRORS) " more. " (WHERE_ALL_IS) }
            }
        }
    }
}

fn coverage(coverage: &Coverage) -> Markup {
    let matched = coverage.rules - coverage.unmatched.len();
    html! {
        section.card.passes {
            h2 {
                "Coverage"
                span.quiet { (matched) " of " (count(coverage.rules, "rule")) " matched" }
            }
            ul { @for (rule, span) in &coverage.unmatched {
                li { "No probe matched " code { (printable(&format!("{rule} ({span})"))) } }
            } @for origin in &coverage.untaken {
                li { "No probe took " code { (printable(&format!("{origin} ({})", origin.span))) } }
            } }
        }
    }
}
