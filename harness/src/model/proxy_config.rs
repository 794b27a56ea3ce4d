//! A proxy's Envoy config, which is all that the rig gets from a source of config.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::WorkloadId;

/// Istio's name for the listener that takes all of a sidecar's inbound traffic.
pub(crate) const VIRTUAL_INBOUND: &str = "virtualInbound";
/// Istio's name for the listener that takes the outbound traffic which no other one does.
pub(crate) const VIRTUAL_OUTBOUND: &str = "virtualOutbound";
/// Istio's name for the cluster with no endpoints.
pub(crate) const BLACK_HOLE: &str = "BlackHoleCluster";

/// The key of a cluster's HTTP settings among its `typedExtensionProtocolOptions`.
pub(crate) const HTTP_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

/// One proxy's resources as istiod serves them: proto-JSON with camel-case names, and secrets by
/// their SDS names.
#[derive(Debug, Default)]
pub(crate) struct ProxyConfig {
    pub listeners: Vec<Value>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    /// The load assignments of the EDS clusters.
    pub endpoints: Vec<Value>,
}

/// The configs of all the proxies that a list of probes can cross.
#[derive(Debug, Default)]
pub(crate) struct ProxyConfigs {
    /// Gateways, and the inbound side of sidecars.
    pub servers: BTreeMap<WorkloadId, ProxyConfig>,
    /// The outbound side of sidecars. Callers whose configs would be equal share one.
    pub callers: Vec<ProxyConfig>,
    /// For each probe, its caller's position in `callers`. Absent for a caller with no sidecar.
    pub caller_of: Vec<Option<u32>>,
}

/// An extension of that name, configured by the message at `envoy.extensions.{message}`.
pub(crate) fn extension(name: &str, message: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{message}").into();
    let mut extension = json!({"name": name});
    extension["typedConfig"] = config;
    extension
}

/// The cluster that a filter asks, if it is an ext_authz filter that names one.
pub(crate) fn authorizer_cluster(filter: &Value) -> Option<&str> {
    let config = &filter["typedConfig"];
    let http = &config["httpService"]["serverUri"]["cluster"];
    http.as_str().or(config["grpcService"]["envoyGrpc"]["clusterName"].as_str())
}

/// The name that istiod gives the cluster of a Service's port.
pub(crate) fn outbound_cluster_name(host: &str, port: u16) -> String {
    format!("outbound|{port}||{host}")
}

/// The items of a repeated field, which proto-JSON leaves out when there are none.
pub(crate) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

impl ProxyConfig {
    pub fn listener(&self, name: &str) -> Option<&Value> {
        self.listeners.iter().find(|listener| listener["name"] == name)
    }

    pub fn cluster(&self, name: &str) -> Option<&Value> {
        self.clusters.iter().find(|cluster| cluster["name"] == name)
    }

    /// The routes of a connection manager, whether inline or from RDS.
    pub fn routes_of<'a>(&'a self, manager: &'a Value) -> Option<&'a Value> {
        match manager["rds"]["routeConfigName"].as_str() {
            Some(name) => self.routes.iter().find(|routes| routes["name"] == name),
            None => manager.get("routeConfig"),
        }
    }

    /// The endpoints of a cluster, whether inline or from EDS.
    pub fn endpoints_of<'a>(&'a self, cluster: &'a Value) -> impl Iterator<Item = Endpoint<'a>> {
        let from_eds = self.endpoints.iter().find(|load| load["clusterName"] == cluster["name"]);
        let localities = items(&from_eds.unwrap_or(&cluster["loadAssignment"])["endpoints"]);
        localities.flat_map(|locality| items(&locality["lbEndpoints"])).filter_map(|endpoint| {
            let (host, port) = socket_address(&endpoint["endpoint"])?;
            Some(Endpoint { host, port, metadata: &endpoint["metadata"]["filterMetadata"] })
        })
    }
}

/// One endpoint of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint<'a> {
    /// An address or a DNS name.
    pub host: &'a str,
    pub port: u16,
    /// By namespace.
    pub metadata: &'a Value,
}

/// The address and port of a listener or an endpoint.
pub(crate) fn socket_address(owner: &Value) -> Option<(&str, u16)> {
    let socket = &owner["address"]["socketAddress"];
    Some((socket["address"].as_str()?, socket["portValue"].as_u64()?.try_into().ok()?))
}
