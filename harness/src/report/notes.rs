//! Notes, as every view shows them.

use serde::Serialize;

use super::style::{QUIET, WARN, paint};
use crate::model::Note;
use crate::model::source::printable;

/// The fields `assumptions` and `ignored` of a JSON document.
#[derive(Serialize)]
pub(crate) struct JsonNotes<'a> {
    pub assumptions: Vec<&'a Note>,
    pub ignored: Vec<&'a Note>,
}

impl<'a> FromIterator<&'a Note> for JsonNotes<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Note>>(notes: I) -> Self {
        let (assumptions, ignored) = notes.into_iter().partition(|note| note.is_assumption());
        Self { assumptions, ignored }
    }
}

/// `assumed: …` or `ignored: …`. Not yet safe for a terminal.
pub(crate) fn labelled(note: &Note) -> String {
    format!("{}: {note}", if note.is_assumption() { "assumed" } else { "ignored" })
}

/// A note for a terminal, with `suffix` after it.
pub(crate) fn line(note: &Note, suffix: &str) -> String {
    let style = if note.is_assumption() { QUIET } else { WARN };
    paint(style, printable(&(labelled(note) + suffix)))
}

/// A line for each note that is not moot, the assumptions first.
pub(crate) fn lines<'a>(notes: impl IntoIterator<Item = &'a Note>) -> impl Iterator<Item = String> {
    let JsonNotes { assumptions, ignored } =
        notes.into_iter().filter(|note| !note.is_moot).collect();
    assumptions.into_iter().chain(ignored).map(|note| line(note, ""))
}

/// [`lines`], each with its newline.
pub(crate) fn text<'a>(notes: impl IntoIterator<Item = &'a Note>) -> String {
    lines(notes).map(|line| line + "\n").collect()
}
