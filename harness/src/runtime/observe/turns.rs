//! Sidecars with equal configs share one listener, and so its counters. They take turns on it, and
//! what a counter rises by in a turn is that sidecar's.

use std::collections::HashMap;

use super::groups::Group;
use crate::model::{Counters, WorkloadId};
use crate::runtime::rig::{CounterOwner, ListenerId};

/// Totals by whom they are counted for, and by the name that a real proxy would give them.
pub(super) type Totals = HashMap<(CounterOwner, String), u64>;

/// Probes that are sent together.
#[derive(Default)]
pub(super) struct Turn<'g> {
    pub groups: Vec<&'g Group>,
    /// Whom each shared listener stands for.
    users: HashMap<ListenerId, WorkloadId>,
}

/// There is one at least. The last has the probes that meet no shared listener.
pub(super) fn turns(groups: &[Group]) -> Vec<Turn<'_>> {
    let mut turns = vec![Turn::default()];
    let mut ranks = HashMap::<_, HashMap<_, _>>::new();
    for group in groups {
        let Some(user) = group.entry.shared_by else {
            turns[0].groups.push(group);
            continue;
        };
        let users = ranks.entry(group.entry.listener).or_default();
        let next = users.len();
        let rank = *users.entry(user).or_insert(next);
        turns.resize_with(turns.len().max(rank + 1), Turn::default);
        turns[rank].groups.push(group);
        turns[rank].users.insert(group.entry.listener, user);
    }
    turns.reverse();
    turns
}

impl Turn<'_> {
    /// Adds to each workload's `counters` what has been counted for it in this turn.
    pub fn count(&self, before: &Totals, after: &Totals, counters: &mut Counters) {
        for (key @ (owner, name), total) in after {
            let workload = match owner {
                CounterOwner::Workload(id) => Some(id),
                CounterOwner::Shared(listener) => self.users.get(listener),
            };
            if let Some(workload) = workload {
                let rise = total.saturating_sub(before.get(key).copied().unwrap_or(0));
                *counters.entry((*workload, name.clone())).or_default() += rise;
            }
        }
    }
}
