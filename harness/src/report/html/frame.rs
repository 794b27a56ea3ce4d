//! What every page has. It is one file, and fetches nothing.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::check::Status;
use crate::model::ISTIO_VERSION;
use crate::model::source::printable;

/// The only script that the page's policy lets run. All else works without it.
const SEARCH: &str = include_str!("search.js");

pub(crate) fn frame(command: &str, status: Status, header: Markup, main: Markup) -> String {
    let digest =
        BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, SEARCH.as_bytes()));
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-hashes' 'sha256-{digest}'"
    );
    let now = time::OffsetDateTime::now_utc();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "meshverdict: " (status.in_words()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    div {
                        h1 { "meshverdict " (command) " " (badge(status)) }
                        .made.quiet {
                            time { (now.date()) " " (format!("{:02}:{:02}", now.hour(), now.minute())) " UTC" }
                            ", by meshverdict " (env!("CARGO_PKG_VERSION")) ", which models Istio " (ISTIO_VERSION)
                        }
                    }
                    .runs { (header) }
                }
                main { (main) }
            }
        }
    };
    page.0
}

pub(super) fn badge(status: Status) -> Markup {
    let (class, mark) = match status {
        Status::Passed => ("good", "✓"),
        Status::Unproven => ("unsure", "?"),
        _ => ("bad", "✗"),
    };
    html! { span.badge.(class) { (mark) " " (status.in_words()) } }
}

/// Hides each element of the class `searched` that lacks one of the words.
pub(crate) fn search_box(hint: &str) -> Markup {
    html! { .search { input type="search" placeholder=(hint) aria-label=(hint) oninput=(SEARCH); output.quiet {} } }
}

/// A list under a heading, or nothing.
pub(crate) fn notes(title: &str, notes: impl Iterator<Item = impl Display>) -> Markup {
    let sentences: Vec<_> = notes.map(|note| note.to_string()).collect();
    html! {
        @if !sentences.is_empty() {
            h3 { (title) }
            ul.notes { @for sentence in sentences { li { (printable(&sentence)) } } }
        }
    }
}
