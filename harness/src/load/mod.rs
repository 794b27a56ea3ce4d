//! Paths, globs and YAML streams, read into cases and objects.

use std::sync::Arc;

use crate::case::Case;
use crate::istio::{
    AuthorizationPolicy, DestinationRule, MeshConfig, PeerAuthentication, RequestAuthentication,
    ServiceEntry, Sidecar,
};

/// Everything read for one case, or for one command on manifests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    /// For objects and workloads that name none.
    pub namespace: String,
    pub config: MeshConfig,
    /// The case documents among the input.
    pub cases: Vec<Case>,
    pub policies: Vec<Arc<AuthorizationPolicy>>,
    pub peer_authentications: Vec<Arc<PeerAuthentication>>,
    pub request_authentications: Vec<Arc<RequestAuthentication>>,
    pub destination_rules: Vec<Arc<DestinationRule>>,
    pub service_entries: Vec<Arc<ServiceEntry>>,
    pub sidecars: Vec<Arc<Sidecar>>,
}
