//! One probe's three answers on each Envoy.

use maud::{Markup, html};

use super::case::CaseView;
use crate::check::{CaseOutcome, ProbeOutcome};
use crate::model::source::printable;
use crate::report::answers::{self, in_brief};
use crate::report::{differences, text};

/// What a row of the table says of one Envoy, and whether that is what fails.
type Cell = fn(&CaseOutcome, &ProbeOutcome) -> Option<(String, bool)>;

const ROWS: [(&str, Cell); 7] = [
    ("expected", |_, probe| {
        let asked = answers::spell(&answers::of_expectation(probe.expected?));
        Some((asked, !probe.unmet().is_empty()))
    }),
    ("predicted", |_, probe| {
        let differing = probe.disagreements();
        let shown = [probe.unmet(), differing.clone()].concat();
        Some((answers::prediction(probe, &shown), !differing.is_empty()))
    }),
    ("observed", |_, probe| {
        let shown = [probe.unmet(), probe.disagreements()].concat();
        Some((in_brief(&probe.observed?.answer, &shown), false))
    }),
    ("error", |_, probe| Some((probe.error?.message.lines().next()?.to_owned(), true))),
    ("decided by", |case, probe| Some((text::decider(case, probe)?, false))),
    ("not blocked", |_, probe| Some((probe.not_blocked()?.to_string(), true))),
    ("Envoy says", |_, probe| Some((probe.observed?.detail.as_deref()?.to_owned(), false))),
];

impl CaseView<'_> {
    pub fn answers(&self, index: usize) -> Markup {
        let id = &self.prepared.plan.probes[index].id;
        let said = |say: Cell| self.outcomes.iter().map(move |case| say(case, &case.probe(index)));
        let rows = ROWS.map(|(name, say)| (name, said(say).collect::<Vec<_>>()));
        let mut runs = self.outcomes.iter().zip(self.page.reruns);
        let failed = runs.find(|(case, _)| !case.probe(index).passed());
        html! {
            h4 { (printable(id)) }
            table.answers {
                @if self.outcomes.len() > 1 {
                    tr.envoys { td {} @for name in &self.page.envoys { th { (name) } } }
                }
                @for (name, cells) in rows.iter().filter(|(_, cells)| cells.iter().any(Option::is_some)) {
                    tr { th { (name) } @for (cell, envoy) in cells.iter().zip(&self.page.envoys) {
                        @let label = (cells.len() > 1).then(|| format!("{envoy}: "));
                        @match cell {
                            Some((text, true)) => td.bad data-label=[label] { (printable(text)) " ✗" },
                            Some((text, false)) => td data-label=[label] { (printable(text)) },
                            None => td {},
                        }
                    } }
                }
            }
            @if let Some((case, rerun)) = failed {
                code.command { (rerun.command(case, Some(id))) }
            } @else if self.difference(index) == Some(false) {
                p.bad { "The case does not expect this difference: " (differences::advice(self.page.report)) "." }
            }
        }
    }
}
