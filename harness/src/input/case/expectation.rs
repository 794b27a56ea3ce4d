//! What a case's author expects of a probe.

use std::fmt;

use crate::model::{DryRun, Text, Verdict};

/// The verdict that an author may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExpectedVerdict {
    Is(Verdict),
    /// Any verdict but `allow`.
    Blocked,
}

impl fmt::Display for ExpectedVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Is(verdict) => verdict.fmt(f),
            Self::Blocked => f.pad("blocked"),
        }
    }
}

/// What the author expects of a probe. An absent field is not checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Expectation {
    pub verdict: Option<ExpectedVerdict>,
    pub status: Option<u16>,
    pub grpc_status: Option<u32>,
    /// `Some(None)` is `policy: none`.
    pub policy: Option<Option<Text>>,
    pub rule: Option<usize>,
    pub dry_run: Option<DryRun>,
    pub audit: Option<bool>,
    pub authorizer_called: Option<bool>,
    /// Spelt as [`crate::model::Answer::at`] is.
    pub at: Option<Text>,
    pub reaches: Option<ExpectedArrival>,
    pub received: Option<ExpectedRequest>,
}

/// `expect.reaches`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ExpectedArrival {
    /// `WORKLOAD` or `WORKLOAD:PORT`.
    pub written: Text,
    /// Once it is resolved: the name as an answer spells it, and any container port.
    pub resolved: Option<(Text, Option<u16>)>,
}

/// `expect.received`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ExpectedRequest {
    pub path: Option<Text>,
    pub host: Option<Text>,
    pub headers: Vec<(Text, ExpectedHeader)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ExpectedHeader {
    Is(Text),
    Present(bool),
}
