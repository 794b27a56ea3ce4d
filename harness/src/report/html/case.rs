//! One case, with every Envoy's outcome side by side.

use maud::{Markup, html};

use super::{Page, WHERE_ALL_IS, badge, notes};
use crate::check::{CaseDifferences, CaseOutcome, PreparedCase, Status};
use crate::model::source::printable;
use crate::report::style::count;

/// How many failing probes have their answers in view without being selected.
const MAX_FINDINGS: usize = 3;
/// With more cases than this, those that pass are folded.
const MAX_ALL_OPEN: usize = 10;

pub(super) struct CaseView<'a> {
    pub page: &'a Page<'a>,
    pub index: usize,
    pub prepared: &'a PreparedCase,
    /// By run.
    pub outcomes: Vec<&'a CaseOutcome>,
    pub differences: Option<&'a CaseDifferences>,
    /// The worst of the runs, and of their differences.
    pub status: Status,
}

impl<'a> CaseView<'a> {
    pub fn new(page: &'a Page<'a>, index: usize) -> Self {
        let outcomes: Vec<_> = page.report.runs.iter().map(|run| &run.cases[index]).collect();
        let differences = page.report.differences.as_ref().and_then(|all| all.of_case(index));
        let across = Status::unless(differences.is_some_and(|found| !found.passed()));
        let status = outcomes.iter().map(|outcome| outcome.status).fold(across, Ord::max);
        Self { page, index, prepared: &outcomes[0].case, outcomes, differences, status }
    }

    /// If the Envoys differ on the probe, whether the case expects that.
    pub fn difference(&self, probe: usize) -> Option<bool> {
        self.differences?.probes.get(&probe).copied()
    }

    /// Whether the probe fails on some Envoy, or differs between them unexpectedly.
    pub fn fails(&self, probe: usize) -> bool {
        self.difference(probe) == Some(false)
            || self.outcomes.iter().any(|outcome| !outcome.probe(probe).passed())
    }

    /// Each outcome with the heading of its Envoy.
    pub fn by_envoy(&self) -> impl Iterator<Item = (&'a CaseOutcome, &'a String)> {
        self.outcomes.iter().copied().zip(&self.page.envoys)
    }

    /// Takes the cells that it draws out of `room`.
    pub fn draw(&self, room: &mut usize) -> Markup {
        let (prepared, passes) = (self.prepared, self.status == Status::Passed);
        let relevant = prepared.relevant_notes();
        let probes = prepared.plan.probes.len();
        let failing: Vec<_> = (0..probes).filter(|probe| self.fails(*probe)).collect();
        let (matrices, drawn) = self.matrices(room);
        let failing_drawn = drawn.iter().filter(|probe| self.fails(**probe)).count();
        let broken = self.outcomes.iter().any(|outcome| outcome.error.is_some());
        let findings = failing.iter().take(if broken { 0 } else { MAX_FINDINGS });
        let open = !passes
            || self.differences.is_some()
            || self.page.report.runs[0].cases.len() <= MAX_ALL_OPEN
                && self.page.report.status() == Status::Passed;
        html! {
            details.case.passes[passes] open[open] {
                summary {
                    (badge(self.status))
                    b { (printable(&prepared.name)) }
                    span.about.quiet {
                        (printable(prepared.description.as_deref().unwrap_or_default()))
                    }
                    span.quiet {
                        @if self.differences.is_some() { "≠ differs, " }
                        (count(probes, "probe"))
                        @if drawn.len() < probes { ", " (probes - drawn.len()) " not shown" }
                    }
                }
                .body id={ "case-" (self.index) } {
                    (self.troubles())
                    @if drawn.len() < probes { p.omitted {
                        "Left out: " (probes - drawn.len()) " of " (count(probes, "probe"))
                        ", of which " (failing.len() - failing_drawn) " failed. " (WHERE_ALL_IS)
                    } }
                    @for probe in findings { .finding { (self.answers(*probe)) } }
                    @if !broken && failing.len() > MAX_FINDINGS {
                        p.bad { (count(failing.len() - MAX_FINDINGS, "other probe")) " failed too, marked ✗ or ≠ below." }
                    }
                    .matrices { (matrices) }
                    (self.chains())
                    (notes("Assumed", relevant.iter().filter(|note| note.is_assumption())))
                    (notes("Ignored", relevant.iter().filter(|note| !note.is_assumption())))
                }
            }
        }
    }

    fn troubles(&self) -> Markup {
        html! {
            @for (outcome, envoy) in self.by_envoy() {
                @if let Some(fault) = &outcome.error { .finding {
                    b { (envoy) ": " (fault.kind) }
                    @for line in fault.message.lines() { div { code { (printable(line)) } } }
                } }
                @for hint in &outcome.hints { p.omitted { "Hint: " (printable(hint)) } }
            }
        }
    }
}
