//! A grid of callers by servers, and below it every edge.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::{Reach, Row, view};
use crate::analysis::CallerKind;
use crate::check::Status;
use crate::model::source::printable;
use crate::report::html::{frame, notes, search_box};
use crate::report::{answers, gathered, text};

/// A wider grid is not read. The table below it still has every edge.
const MAX_COLUMNS: usize = 80;

pub(super) fn unfinished() -> String {
    frame(
        "reach",
        Status::Unusable,
        html! {},
        html! { p.finding { "The command did not finish." } },
    )
}

pub(super) fn page(reach: &Reach) -> String {
    let header = html! { .run {
        b { (view::summary(reach)) }
        div.quiet { (printable(&text::programs(&reach.programs))) "; " (view::checked(reach)) }
    } };
    let main = html! {
        @if !reach.gaps.is_empty() { details.card.gaps {
            summary { b { "Why there may be more" } span.quiet { (reach.gaps.sentences().count()) } }
            ul.notes { @for gap in reach.gaps.sentences() { li { (printable(&gap)) } } }
        } }
        nav {
            (search_box("Search callers, servers and paths"))
            .legend {
                span.chip.allow { "all" }
                span.chip.some { "some requests" }
                span.quiet { "A caller may also do what unmeshed and any-identity may. Select a cell for its requests." }
            }
        }
        (grid(reach))
        (table(reach))
        section.card {
            h2 { "Notes" }
            (notes("No edge leads to", view::unreached(reach)))
            (notes("Tokens", reach.tokens.iter().map(|token| answers::token(token))))
            (notes("Assumed", reach.notes.iter().filter(|note| !note.is_moot && note.is_assumption())))
            (notes("Ignored", reach.notes.iter().filter(|note| !note.is_moot && !note.is_assumption())))
        }
    };
    frame("reach", reach.status(), header, main)
}

/// The callers through gateways come first, as those are mostly outside the cluster.
fn column(row: &Row) -> (bool, CallerKind, String) {
    let edge = row.edge;
    let title = edge
        .via
        .as_ref()
        .map_or_else(|| edge.from.to_string(), |gateway| format!("{} via {gateway}", edge.from));
    (edge.via.is_none(), edge.kind, title)
}

fn grid(reach: &Reach) -> Markup {
    let all: BTreeSet<_> = reach.rows().map(|row| column(&row)).collect();
    let columns: Vec<_> = all.iter().take(MAX_COLUMNS).collect();
    let mut namespaces = BTreeMap::<&str, Vec<_>>::new();
    for rows in gathered(reach.rows(), |row| row.edge.workload) {
        namespaces.entry(&reach.mesh()[rows[0].edge.workload].namespace).or_default().push(rows);
    }
    html! { @if !columns.is_empty() { section.card {
        h2 { "Who reaches what" span.quiet { "A row for each server, a column for each caller" } }
        @if all.len() > columns.len() { p.omitted { "Left out: " (all.len() - columns.len()) " callers. The table below has them." } }
        .scroll.tall { table.reach {
            thead { tr { td {} @for (.., title) in &columns { th scope="col" { span { (printable(title)) } } } } }
            @for (namespace, servers) in &namespaces { tbody {
                tr { th.namespace colspan=(columns.len() + 1) { span { (printable(namespace)) } } }
                @for rows in servers { tr.searched {
                    @let workload = &reach.mesh()[rows[0].edge.workload];
                    th scope="row" { (printable(&workload.name)) }
                    @for (place, wanted) in columns.iter().enumerate() {
                        @let own: Vec<_> = rows.iter().filter(|row| column(row) == **wanted).collect();
                        td { @if !own.is_empty() { (cell(&format!("c{}-{place}", workload.id.0), &wanted.2, &own)) } }
                    }
                } }
            } }
        } }
    } } }
}

fn cell(id: &str, caller: &str, rows: &[&Row]) -> Markup {
    let is_whole = rows.iter().any(|row| row.edge.is_unconditional);
    let title = format!("{caller} to {}", rows[0].reach.mesh()[rows[0].edge.workload].short_name);
    html! {
        button.chip.(if is_whole { "allow" } else { "some" }).wrong[rows.iter().any(|row| row.doubt().is_some())]
            popovertarget=(id) aria-label=(printable(&title)) title=(printable(&title)) {}
        div id=(id) popover {
            h4 { (printable(&title)) }
            @for row in rows { p { code { (printable(&row.edge.destination())) } ": " (requests(row)) br; span.quiet { (printable(&row.reason())) } } }
        }
    }
}

fn requests(row: &Row) -> Markup {
    html! {
        b { (printable(&row.edge.when)) }
        @if let Some(doubt) = row.doubt() { br; span.bad { "✗ not confirmed: " (printable(&doubt)) } }
    }
}

fn table(reach: &Reach) -> Markup {
    let mut lines = view::lines(reach);
    lines.sort_by_key(|line| line[0].doubt().is_none());
    html! { @if !lines.is_empty() { section.card {
        h2 { "Every edge" }
        table.list.stacked {
            thead { tr { th { "to" } th { "from" } th { "requests" } th { "why" } } }
            @for line in &lines { tr.searched {
                td { code { (printable(&line[0].edge.destination())) } }
                td data-label="from " { code { (printable(&view::callers_of(line))) } }
                td { (requests(&line[0])) br; code.quiet { "such as " (printable(&line[0].witness.planned.id)) } }
                td.quiet { (printable(&line[0].reason())) }
            } }
        }
    } } }
}
