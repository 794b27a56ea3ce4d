//! The views of a run's outcomes.

pub(crate) mod answers;
pub(crate) mod grid;
pub(crate) mod inventory;
pub(crate) mod json;
pub(crate) mod style;
pub(crate) mod text;

use std::time::Duration;

use crate::judge::{RunOutcome, Standing};
use crate::model::RuleRef;
use crate::source::{Diagnostics, Span};

/// All that one command found.
#[derive(Default)]
pub(crate) struct Report {
    /// One for each Envoy.
    pub runs: Vec<RunOutcome>,
    /// What made the input unusable, in which case nothing ran.
    pub errors: Diagnostics,
    pub coverage: Option<Coverage>,
    pub elapsed: Duration,
}

/// Which rules the probes matched.
pub(crate) struct Coverage {
    pub rules: usize,
    pub unmatched: Vec<(RuleRef, Span)>,
}

impl Report {
    pub fn standing(&self) -> Standing {
        let of_input = (!self.errors.is_empty()).then_some(Standing::Unusable);
        self.runs.iter().map(RunOutcome::standing).chain(of_input).max().unwrap_or_default()
    }
}
