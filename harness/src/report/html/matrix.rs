//! A case's matrices as grids, with one block of columns for each Envoy.

use maud::{Markup, html};

use super::case::CaseView;
use crate::model::source::printable;
use crate::plan::PlannedMatrix;
use crate::report::grid::{Grid, Row};
use crate::report::shortlist;

/// More rows than this in one case are not read, and the room is better kept for other cases.
const MAX_ROWS: usize = 500;
const MAX_ROWS_IN_VIEW: usize = 12;

impl CaseView<'_> {
    /// The grids and the probes in them. Rows that fail or differ are the last to be left out.
    pub fn matrices(&self, room: &mut usize) -> (Markup, Vec<usize>) {
        let matrices = &self.prepared.plan.matrices;
        let stands_out = |probe: &usize| self.fails(*probe) || self.difference(*probe).is_some();
        let grid =
            |matrix: &PlannedMatrix| Grid::new(self.prepared, matrix.probes.clone(), stands_out);
        let grids: Vec<_> = matrices.iter().map(grid).collect();
        let widest = grids.iter().map(|grid| grid.columns.len()).fold(1, Ord::max);
        let limit = MAX_ROWS.min(*room / (widest * self.outcomes.len()));
        let rows = grids.iter().enumerate();
        let rows = rows.flat_map(|(place, grid)| grid.rows.iter().map(move |row| (place, row)));
        let rows = shortlist(rows.collect(), limit, |(_, row)| {
            probes(row).any(|probe| stands_out(&probe))
        });
        let drawn: Vec<_> = rows.iter().flat_map(|(_, row)| probes(row)).collect();
        *room -= drawn.len() * self.outcomes.len();
        let markup = html! {
            @for chunk in rows.chunk_by(|a, b| a.0 == b.0) {
                @let rows: Vec<_> = chunk.iter().map(|(_, row)| *row).collect();
                (self.table(&matrices[chunk[0].0], &grids[chunk[0].0], &rows))
            }
        };
        (markup, drawn)
    }

    fn table(&self, matrix: &PlannedMatrix, grid: &Grid, rows: &[&Row]) -> Markup {
        let passes = |row: &Row| !probes(row).any(|probe| self.fails(probe));
        // A long table scrolls, and its failures must be in view.
        let mut rows = rows.to_vec();
        if rows.len() > MAX_ROWS_IN_VIEW {
            rows.sort_by_key(|row| passes(row));
        }
        let (envoys, width) = (&self.page.envoys, grid.columns.len());
        html! {
            figure.passes[rows.iter().all(|row| passes(row))] {
                figcaption title=(printable(&matrix.span.to_string())) {
                    span.quiet { "line " (matrix.span.line) }
                    @for (key, value) in &grid.fixed {
                        " " span { (key) " " code { (printable(value)) } }
                    }
                }
                .scroll { table.grid {
                    @if envoys.len() > 1 { tr {
                        @for key in &grid.row_keys { th.key { @if width == 1 { (key) } } }
                        @for (run, name) in envoys.iter().enumerate() {
                            (gap(run)) th.envoy colspan=(width) { (name) }
                        }
                    } }
                    @if width > 1 || (envoys.len() == 1 && !grid.row_keys.is_empty()) { tr {
                        @for key in &grid.row_keys { th.key { (key) } }
                        @for run in 0..envoys.len() {
                            (gap(run)) @for column in &grid.columns { th { (heading(column)) } }
                        }
                    } }
                    @for row in rows { tr.searched.passes[passes(row)] {
                        @for label in &row.labels {
                            th scope="row" { @if label.is_empty() { "(none)" } (printable(label)) }
                        }
                        @for run in 0..envoys.len() {
                            (gap(run))
                            @for cell in &row.cells {
                                td { @if let Some(probe) = cell { (self.cell(run, *probe)) } }
                            }
                        }
                    } }
                } }
            }
        }
    }

    /// Every Envoy's cell opens the same answers, which stand in the first.
    fn cell(&self, run: usize, index: usize) -> Markup {
        let probe = self.outcomes[run].probe(index);
        let verdict = probe.actual().map_or("error".into(), |answer| answer.verdict.to_string());
        let (id, difference) = (format!("p{}-{index}", self.index), self.difference(index));
        html! {
            button.chip.(verdict).wrong[!probe.passed()].unexpected[difference == Some(false)]
                popovertarget=(id) {
                (verdict)
                @if difference.is_some() { " ≠" }
                @if !probe.passed() { " ✗" }
            }
            @if run == 0 { div id=(id) popover { (self.answers(index)) } }
        }
    }
}

fn probes(row: &Row) -> impl Iterator<Item = usize> {
    row.cells.iter().flatten().copied()
}

/// The space before each Envoy's block but the first.
fn gap(run: usize) -> Markup {
    html! { @if run > 0 { td.gap {} } }
}

/// Headers need no key: `name: value` says what they are.
fn heading(column: &str) -> String {
    match column.split_once('=') {
        Some((key, "")) => format!("no {key}"),
        Some(("headers", headers)) => printable(headers).into(),
        _ => printable(column).into(),
    }
}
