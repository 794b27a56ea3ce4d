//! One kind of finding by itself, for a reader who is not ready for the others.

use super::{Id, Outcome, Severity, view};

impl Outcome {
    /// The findings with this id, as `lint` prints them, if there are any.
    pub fn excerpt(mut self, id: Id) -> Option<String> {
        self.findings.retain(|finding| finding.id == id);
        self.notes.retain(|note| !note.is_assumption());
        (!self.findings.is_empty()).then(|| view::text(&self, Severity::Warning))
    }
}
