//! Workloads, and what applies to each: policies, mTLS mode, port protocol.

mod workload;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use workload::*;

use crate::istio::{AuthorizationPolicy, DestinationRule, MeshConfig, ServiceEntry};
use crate::model::WorkloadId;

/// A cluster as istiod would see it.
#[derive(Clone, Debug)]
pub(crate) struct Mesh {
    pub config: MeshConfig,
    /// Where a bare workload name is looked up first.
    pub namespace: String,
    /// Indexed by [`WorkloadId`].
    pub workloads: Vec<Workload>,
    /// All of them, whether or not they select anything.
    pub policies: Vec<Arc<AuthorizationPolicy>>,
    /// Oldest first.
    pub destination_rules: Vec<Arc<DestinationRule>>,
    /// Oldest first.
    pub service_entries: Vec<Arc<ServiceEntry>>,
    /// The `Sidecar` resources, oldest first.
    pub sidecars: Vec<Arc<crate::istio::Sidecar>>,
    /// What was taken for granted, one sentence each.
    pub assumptions: Vec<String>,
    /// What is in the input, can change a verdict in production, and is not modelled.
    pub ignored: Vec<String>,
}

impl Index<WorkloadId> for Mesh {
    type Output = Workload;

    fn index(&self, id: WorkloadId) -> &Workload {
        &self.workloads[id.0]
    }
}
