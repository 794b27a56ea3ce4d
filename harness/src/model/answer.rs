//! The three answers to a probe: expected, predicted and observed.

use std::collections::BTreeMap;
use std::fmt;

use super::{Text, WorkloadId, keywords};

keywords! {
    /// What became of a request.
    Verdict {
        Allow = "allow",
        Deny = "deny",
        BadToken = "bad-token",
        BadRequest = "bad-request",
        Refused = "refused",
    }
}

keywords! {
    /// What the dry-run rules that a request reached made of it.
    DryRun {
        None = "none",
        Allow = "allow",
        Deny = "deny",
    }
}

/// A rule of an AuthorizationPolicy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RuleRef {
    /// `NAMESPACE/NAME`.
    pub policy: Text,
    pub index: usize,
}

impl fmt::Display for RuleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rule {}", self.policy, self.index)
    }
}

/// Everything that is compared between a prediction and an observation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Answer {
    pub verdict: Verdict,
    /// The HTTP status that the caller got.
    pub status: Option<u16>,
    pub grpc_status: Option<u32>,
    /// The rule that decided.
    pub rule: Option<RuleRef>,
    pub dry_run: DryRun,
    pub audit: bool,
    pub authorizer_called: bool,
    /// The workload that stopped the request, by the name that a case file would write.
    pub at: Option<Text>,
}

/// What Envoy did with a probe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Observation {
    pub answer: Answer,
    pub body: Option<Text>,
    /// Envoy's own words for why it stopped the request.
    pub detail: Option<Text>,
    /// The deciding entry of a hand-written filter, when its name is not that of an Istio rule.
    pub entry: Option<Text>,
}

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

/// What the author asks of a probe. An absent field asks nothing.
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
    /// Spelt as [`Answer::at`] is.
    pub at: Option<Text>,
}

/// RBAC counter totals by workload and production name. A missing counter is zero.
pub(crate) type Counters = BTreeMap<(WorkloadId, String), u64>;
