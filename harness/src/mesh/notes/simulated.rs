//! The notes on the layers that have no Envoy.

use super::{BearsOn, Notes};
use crate::input::objects::label_selector::keys;
use crate::mesh::Mesh;
use crate::model::{Assumption, Layer};

impl Notes {
    pub(super) fn add_simulated(&mut self, mesh: &Mesh) {
        if mesh.ambient.is_used {
            self.0.entry(Assumption::Simulated(Layer::Ztunnel).into()).or_default();
        }
        let kind = || Assumption::Simulated(Layer::NetworkPolicy);
        for policy in &mesh.network_policies.all {
            // It also selects the callers that are known only by their account.
            let selects_all =
                policy.egress.is_some() && keys(&policy.pod_selector).next().is_none();
            self.add(kind(), &policy.meta.id)
                .extend(selects_all.then_some(BearsOn::Namespace(policy.meta.namespace.clone())));
        }
        for workload in &mesh.workloads {
            for policy in mesh.network_policies.of(workload) {
                self.add_for(workload, kind(), &policy.meta.id);
            }
        }
    }
}
