//! One self-contained page. It has no script and fetches nothing: CSS does the filtering.

mod case;
mod chain;
mod matrix;
mod probe;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::case::CaseView;
use super::style::count;
use super::text::Rerun;
use super::{Coverage, Report, differences};
use crate::check::{Differences, RunOutcome, Status};
use crate::model::source::{Diagnostic, printable};
use crate::model::{ISTIO_VERSION, Keyword, Verdict};

/// A browser stays quick up to about this many cells, each with its three answers.
const MAX_PAGE_CELLS: usize = 30_000;
const MAX_DIFFERENCES: usize = 200;
const MAX_ERRORS: usize = 100;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// What every part of the page draws on.
struct Page<'a> {
    report: &'a Report,
    reruns: &'a [Rerun],
    /// By run, its heading.
    envoys: Vec<String>,
}

pub(crate) fn write(report: &Report, reruns: &[Rerun], out: &mut dyn Write) -> io::Result<()> {
    let envoys = report.run_titles().iter().map(|title| printable(title).into()).collect();
    out.write_all(Page { report, reruns, envoys }.document().0.as_bytes())
}

impl Page<'_> {
    fn document(&self) -> Markup {
        let report = self.report;
        let total = report.runs.first().map_or(0, |run| run.cases.len());
        let mut cases: Vec<_> = (0..total).map(|index| CaseView::new(self, index)).collect();
        cases.sort_by_key(|case| Reverse((case.status, case.differences.is_some())));
        let (status, mut room) = (report.status(), MAX_PAGE_CELLS);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "meshverdict: " (status.in_words()) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        h1 { "meshverdict " (badge(status)) }
                        .runs { @for (run, name) in report.runs.iter().zip(&self.envoys) {
                            (totals(run, name))
                        } }
                    }
                    main {
                        @if !report.errors.is_empty() { (unusable(&report.errors)) }
                        @if let Some(found) = &report.differences { (self.differences(found)) }
                        @if !cases.is_empty() { (toolbar(&cases)) }
                        @for case in &cases { (case.draw(&mut room)) }
                        @if let Some(found) = &report.coverage { (coverage(found)) }
                    }
                    footer.quiet {
                        "meshverdict " (env!("CARGO_PKG_VERSION"))
                        ", modelling Istio " (ISTIO_VERSION.to_string())
                    }
                }
            }
        }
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

const WHERE_ALL_IS: &str = "The JSON report holds everything.";

fn badge(status: Status) -> Markup {
    let (class, mark) = if status == Status::Passed { ("good", "✓") } else { ("bad", "✗") };
    html! { span.badge.(class) { (mark) " " (status.in_words()) } }
}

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
            } }
        }
    }
}
