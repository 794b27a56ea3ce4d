//! What a cluster would hold for an input: its objects, and the pods and addresses that go with them.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use super::objects::{Labels, Object, PortProtocol, ServerTls};
use crate::model::Text;

/// Plain facts, from which the objects for a real istiod are made.
pub(crate) struct KubernetesState {
    pub objects: Vec<Arc<Object>>,
    /// The AuthorizationPolicies that are enforced, though their objects ask for a dry run.
    pub enforced: HashSet<Text>,
    /// Each source of MeshConfig as written, in the order in which they are applied.
    pub mesh_settings: Vec<Value>,
    pub pods: Vec<RunningPod>,
    /// By the full name of a Service that has a workload behind it.
    pub cluster_ips: HashMap<Text, IpAddr>,
    /// Hosts that are taken to be in Istio's registry, though no object puts them there.
    pub assumed_hosts: Vec<AssumedHost>,
    /// Whether the gateways' routes are taken for granted.
    pub assumes_routes: bool,
    /// Whether Istio has the ambient profile.
    pub is_ambient: bool,
    /// The addresses that istiod's own controller would allot, by ServiceEntry and host.
    pub allotted: HashMap<(Text, Text), IpAddr>,
}

/// One pod of a workload, or of a caller that is known only by its account.
#[derive(Clone)]
pub(crate) struct RunningPod {
    pub name: String,
    pub namespace: String,
    pub account: Text,
    pub address: IpAddr,
    /// The addresses that the input's own endpoints know it by.
    pub listed_addresses: Vec<IpAddr>,
    pub proxy: Option<NodeType>,
    pub labels: Labels,
    pub annotations: Labels,
    /// The container ports that have a name.
    pub named_ports: Vec<(String, u16)>,
    /// A case's `numTrustedProxies`.
    pub trusted_proxies: Option<u32>,
    /// Whether it is behind no Service, whatever its labels.
    pub only_calls: bool,
    /// The ports that a case states, or that no Service declares.
    pub implied_ports: Vec<ImpliedPort>,
    /// On a gateway, the servers that no Gateway declares.
    pub implied_servers: Vec<ImpliedServer>,
}

/// The kind of proxy, as it introduces itself to istiod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NodeType {
    Sidecar,
    Router,
    /// A gateway named under `from`. It calls as a sidecar that sees every service.
    RouterAsCaller,
    Waypoint,
}

#[derive(Clone)]
pub(crate) struct ImpliedPort {
    /// The name of the Service, which is in the pod's namespace.
    pub service: String,
    pub number: u16,
    pub target: u16,
    pub protocol: PortProtocol,
}

#[derive(Clone)]
pub(crate) struct ImpliedServer {
    pub port: u16,
    pub protocol: PortProtocol,
    pub tls: Option<ServerTls>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AssumedHost {
    pub host: Text,
    pub namespace: String,
    pub port: u16,
    pub target_port: u16,
    /// Whether other namespaces see it too.
    pub is_public: bool,
}
