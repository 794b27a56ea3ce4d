//! Matrices expanded into probes and their expectations.

use std::ops::Range;
use std::sync::Arc;

use semver::VersionReq;

use crate::model::{Counters, EnvoyVersion, Expectation, Probe};
use crate::source::{Span, Spanned};

/// Everything that a case sends and asks.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// In the order of the file; within a matrix, later keys vary faster.
    pub probes: Vec<Planned>,
    pub matrices: Vec<PlannedMatrix>,
    /// The `stats` that the author wrote.
    pub counters: Counters,
}

/// The probes that came from one entry of `requests`.
#[derive(Debug)]
pub(crate) struct PlannedMatrix {
    pub probes: Range<usize>,
    pub span: Span,
}

/// A probe, its name, and what the author expects of it.
#[derive(Debug)]
pub(crate) struct Planned {
    /// Unique in its case: `FROM -> TO`, then `key=value` for each key that is not at its default.
    pub id: String,
    pub probe: Probe,
    /// The matrix's `expect`, then each `except` entry whose request keys match.
    expectations: Vec<Arc<Conditional>>,
}

/// An expectation that holds on some Envoy versions, or on all when it names none.
#[derive(Debug)]
struct Conditional {
    envoy: Vec<VersionReq>,
    expect: Spanned<Expectation>,
}

impl Planned {
    pub fn expectation(&self, envoy: &EnvoyVersion) -> Option<&Spanned<Expectation>> {
        let holds = |it: &&Arc<Conditional>| {
            it.envoy.is_empty() || it.envoy.iter().any(|range| range.matches(envoy))
        };
        self.expectations.iter().rev().find(holds).map(|it| &it.expect)
    }
}
