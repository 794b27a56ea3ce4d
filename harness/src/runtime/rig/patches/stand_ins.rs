//! Applications are replaced by stand-ins.

use serde_json::{Value, json};

use super::Patch;
use crate::model::{Fault, WorkloadId};
use crate::runtime::rig::stand_ins::application_route;

/// For an authorizer or a destination that the proxy has no cluster for. Envoy has none of this
/// name either.
pub(super) const MISSING_CLUSTER: &str = "missing";

impl Patch<'_, '_> {
    /// The proxy's workload, if the cluster leads to its own application.
    pub(super) fn owner_of(&self, cluster: &str) -> Option<WorkloadId> {
        let is_inbound =
            cluster.starts_with("inbound|") || cluster.starts_with("InboundPassthrough");
        self.proxy.workload.filter(|_| is_inbound)
    }

    /// Replaces a route to the proxy's own application with a direct response, which saves a
    /// connection.
    pub(super) fn answer_for_application(&self, route: &mut Value, owner: WorkloadId) {
        let answer = match self.proxy.authorizer {
            Some(cluster) => json!({"route": {"cluster": cluster, "timeout": "0s"}}),
            None => application_route(self.rig.network[owner].status),
        };
        let original = std::mem::replace(route, answer);
        for kept in ["match", "typedPerFilterConfig"] {
            if let Some(value) = original.get(kept) {
                route[kept] = value.clone();
            }
        }
    }

    /// For a TCP proxy: the stand-in's cluster, if `cluster` leads to the proxy's own application.
    pub(super) fn application_cluster(&mut self, cluster: &str) -> Result<Option<String>, Fault> {
        let listener = self.owner_of(cluster).map(|owner| self.rig.application(owner, false));
        Ok(listener.transpose()?.map(|listener| listener.to_string()))
    }
}
