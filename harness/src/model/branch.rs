//! The choices that a real mesh leaves to chance, and that a probe fixes.

use super::{Target, TargetKind, WorkloadId};

/// The most gateways that a request is followed through. Routes can lead in a circle.
pub(crate) const MAX_GATEWAYS: usize = 5;

/// The share of a branch that gets every request.
pub(crate) const WHOLE_SHARE: u32 = 1_000_000;

/// What is drawn at each pod on one of the ways that a request can take.
pub(crate) type Branch = [Pick];

/// What is drawn when a request leaves one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pick {
    /// 0 at the caller, and n at the nth gateway.
    pub depth: usize,
    /// A position among the route's destinations that have a weight.
    pub destination: usize,
    pub endpoint: Option<WorkloadId>,
}

/// The workloads that one draw goes towards, best first. The one that is `dialled` counts only at the caller.
pub(crate) fn preferred(
    pick: Option<&Pick>,
    dialled: Option<WorkloadId>,
    to: Option<&Target>,
) -> Vec<WorkloadId> {
    let named =
        to.filter(|to| to.kind != TargetKind::Anywhere).into_iter().flat_map(Target::workloads);
    pick.and_then(|pick| pick.endpoint).into_iter().chain(dialled).chain(named.copied()).collect()
}
