//! The limits on the probes of one run, which keep it within 4 GB of memory.

use crate::model::source::{Diagnostic, Span};

pub(crate) const MAX_PROBES: usize = 5_000_000;
/// Of all their ids, which spell out each path and header.
const MAX_ID_MIB: usize = 512;

/// What the limits still leave.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub(super) probes: usize,
    pub(super) id_bytes: usize,
}

impl Default for Room {
    fn default() -> Self {
        Self { probes: MAX_PROBES, id_bytes: MAX_ID_MIB << 20 }
    }
}

impl Room {
    /// Takes what a probe with that id needs, of the matrix at `span`.
    pub(super) fn take(&mut self, id: &str, span: &Span) -> Result<(), Diagnostic> {
        self.probes = self.probes.checked_sub(1).ok_or_else(|| too_many_probes(span))?;
        self.id_bytes = self.id_bytes.checked_sub(id.len()).ok_or_else(|| too_much_text(span))?;
        Ok(())
    }

    pub(super) fn give_back(&mut self, id: &str) {
        self.probes += 1;
        self.id_bytes += id.len();
    }
}

const HELP: &str = "shorten the lists, or split the requests among several runs";

pub(super) fn too_many_probes(span: &Span) -> Diagnostic {
    let message = format!("the requests multiply to more than {MAX_PROBES} probes");
    Diagnostic::at(span, message).help(HELP)
}

pub(super) fn too_much_text(span: &Span) -> Diagnostic {
    let message = format!("the requests multiply to more than {MAX_ID_MIB} MiB of text");
    Diagnostic::at(span, message).help(HELP)
}
