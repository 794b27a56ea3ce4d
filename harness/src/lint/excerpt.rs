//! One kind of finding by itself, for a reader who is not ready for the others.

use super::{Outcome, Severity, view};
use crate::model::Word;

impl Outcome {
    /// The findings with this id, as `lint` prints them.
    pub fn excerpt(mut self, id: &str) -> String {
        self.findings.retain(|finding| finding.id.word() == id);
        self.assumptions.clear();
        view::text(&self, Severity::Warning)
    }
}
