//! Which requests a search is about.

use std::sync::Arc;

use super::differing::DifferingRules;
use super::{CallerPair, WorkloadPair};
use crate::input::objects::{AuthorizationPolicy, Rule};
use crate::model::Text;

/// The requests to one workload. Whatever it leaves open takes every value that a rule tells apart.
pub(crate) struct Query<'q> {
    pub to: WorkloadPair,
    /// The gateway that they cross, if any.
    pub via: WorkloadPair,
    /// The gateways that the callers' own routes may put on the way, whose rules count too.
    pub between: &'q [WorkloadPair],
    pub routes: FollowedRoutes,
    /// The workloads that call.
    pub callers: &'q [Arc<CallerPair>],
    pub outsiders: Outsiders,
    pub fixed: Fixed,
    /// A policy that is in no mesh. A request counts only if one of its rules matches the request
    /// as it is sent: with the caller's identity and token, whether or not a proxy can see them.
    pub sent: Option<&'q AuthorizationPolicy>,
    /// The rules for which there is to be a class that matches and one that misses. Without a
    /// list, all the rules on the way.
    pub rules: Option<&'q [&'q Rule]>,
    /// If only the requests that one of these rules of `to` or `via` matches are of interest. The
    /// rules that match none of those need not be searched.
    pub around: Option<&'q DifferingRules>,
}

/// Which route rules tell requests apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FollowedRoutes {
    None,
    /// Of a gateway that is called, only those that send requests to no workload.
    DeadEnds,
    All,
}

/// Which of the callers that are no workload in the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outsiders {
    None,
    /// Only the caller with no sidecar.
    Unmeshed,
    /// That one, and every identity.
    All,
}

/// The attributes that have one value throughout a search.
#[derive(Clone, Default)]
pub(crate) struct Fixed {
    /// Whether the caller speaks anything but HTTP.
    pub is_tcp: bool,
    pub method: Option<Text>,
    pub path: Option<Text>,
    pub host: Option<Text>,
}

impl Query<'_> {
    /// Every request that an outsider can send straight to the workload.
    pub fn to(workload: WorkloadPair) -> Self {
        Self {
            to: workload,
            via: [None; 2],
            between: &[],
            routes: FollowedRoutes::All,
            callers: &[],
            outsiders: Outsiders::All,
            fixed: Fixed::default(),
            sent: None,
            rules: None,
            around: None,
        }
    }
}
