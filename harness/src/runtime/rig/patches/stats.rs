//! Envoy keeps a counter across config updates, and all proxies share one Envoy. So each stat
//! prefix gets the case's and the workload's number in front.

use serde_json::Value;

use super::Patch;
use crate::runtime::rig::CounterOwner;

impl Patch<'_, '_> {
    /// A caller's sidecar has no RBAC filter, and ztunnel none of Envoy's counters.
    pub(super) fn prefix_stats(&self, config: &mut Value) {
        if let Some(workload) = self
            .proxy
            .workload
            .filter(|_| self.proxy.authorizer.is_none() && !self.facts.is_ztunnel)
            && let Some(Value::String(prefix)) = config.get_mut("statPrefix")
        {
            let owner = match self.proxy.is_shared {
                true => CounterOwner::Shared(self.id),
                false => CounterOwner::Workload(workload),
            };
            *prefix = self.rig.options.case.stat_prefix(owner, prefix);
        }
    }
}
