//! The loaders, on text in memory.

mod admission;
mod objects;
mod properties;

use super::stream::{Context, FileRole, Stream};
use super::{Admission, AdmissionMessage};
use crate::model::source::{Diagnostic, Diagnostics, SourceFile};

/// Stands in a test's text where a message must point.
const MARK: char = '»';

fn read(text: &str, admission: Admission) -> Result<Stream, Diagnostics> {
    let context = Context { role: FileRole::Either, namespace: "shop", forced: false, admission };
    Stream::read(&SourceFile::new("test.yaml", text.replace(MARK, "")), context)
}

/// The line and column of each mark.
fn marks(text: &str) -> Vec<(u32, u32)> {
    let mut places = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        let columns = (1..).zip(text.chars()).filter(|(_, c)| *c == MARK);
        places.extend(columns.zip(0..).map(|((column, _), earlier)| (line, column - earlier)));
    }
    places
}

/// Asserts that there is one message for each mark, and that the first one holds `words`.
#[track_caller]
fn assert_points(found: &[Diagnostic], text: &str, words: &str) {
    let spans = found.iter().filter_map(|diagnostic| diagnostic.span.as_ref());
    let places: Vec<_> = spans.map(|span| (span.line, span.column)).collect();
    assert_eq!(places, marks(text), "{found:#?}");
    assert!(found[0].message.contains(words), "{found:#?}");
}

fn diagnostics(messages: &[AdmissionMessage]) -> Diagnostics {
    messages.iter().map(|message| message.diagnostic.clone()).collect()
}
