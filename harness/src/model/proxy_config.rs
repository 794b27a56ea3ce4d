//! A proxy's Envoy config, which is all that the rig gets from a source of config.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use super::{WorkloadId, WorkloadPort};

/// Istio's name for the listener that takes all of a sidecar's inbound traffic.
pub(crate) const VIRTUAL_INBOUND: &str = "virtualInbound";
/// Istio's name for the listener that takes the outbound traffic which no other one does.
pub(crate) const VIRTUAL_OUTBOUND: &str = "virtualOutbound";
/// The port of HBONE tunnels.
pub(crate) const HBONE_PORT: u16 = 15008;
/// Istio's names for the listener that ends tunnels, for the one that gets what comes out of them,
/// and for the one that starts them.
pub(crate) const CONNECT_TERMINATE: &str = "connect_terminate";
pub(crate) const MAIN_INTERNAL: &str = "main_internal";
pub(crate) const CONNECT_ORIGINATE: &str = "connect_originate";
/// Istio's name for a waypoint's cluster that tunnels to the pod that was dialled.
pub(crate) const ENCAP: &str = "encap";
/// The filter state in which the identity of a tunnel's client is kept.
pub(crate) const PEER_PRINCIPAL: &str = "io.istio.peer_principal";
/// The metadata of an endpoint behind a tunnel: the `local` address that the tunnel is for, and
/// that of the `waypoint` which ends it, if the pod does not.
pub(crate) const ORIGINAL_DST: &str = "envoy.filters.listener.original_dst";
/// Istio's name for the cluster with no endpoints.
pub(crate) const BLACK_HOLE: &str = "BlackHoleCluster";

/// Stands for the clusters that were left out of a config because no probe should reach them.
pub(crate) const OUT_OF_SCOPE: &str = "meshverdict-out-of-scope";
/// The key of a cluster's HTTP settings among its `typedExtensionProtocolOptions`.
pub(crate) const HTTP_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

/// One proxy's resources as istiod serves them: proto-JSON with camel-case names, and secrets by
/// their SDS names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ProxyConfig {
    pub listeners: Vec<Value>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    /// The load assignments of the EDS clusters.
    pub endpoints: Vec<Value>,
    /// The names of the clusters that the real proxy has, and that are not in `clusters`.
    pub left_out: BTreeSet<String>,
}

/// The configs of all the proxies that a list of probes can cross.
#[derive(Debug, Default)]
pub(crate) struct ProxyConfigs {
    /// Gateways, and the inbound side of sidecars.
    pub servers: BTreeMap<WorkloadId, ProxyConfig>,
    /// Sidecars with equal configs, each with the first of them. Only that one is in `servers`.
    pub twins: BTreeMap<WorkloadId, WorkloadId>,
    /// The outbound side of sidecars. Callers whose configs would be equal share one.
    pub callers: Vec<ProxyConfig>,
    /// For each probe, its caller's position in `callers`. Absent for a caller with no sidecar.
    pub caller_of: Vec<Option<u32>>,
    /// The authorizers whose checks cross their own sidecars. Any other is asked directly.
    pub guarded_authorizers: Vec<WorkloadPort>,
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

/// Whether a filter is configured by the protobuf message of that short name.
pub(crate) fn is_of_type(filter: &Value, message: &str) -> bool {
    filter["typedConfig"]["@type"].as_str().and_then(|url| url.rsplit('.').next()) == Some(message)
}

/// A listener's filter chains, with the default one last.
pub(crate) fn chains(listener: &Value) -> impl Iterator<Item = &Value> + Clone {
    items(&listener["filterChains"]).chain(listener.get("defaultFilterChain"))
}

pub(crate) fn chains_mut(listener: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = listener.as_object_mut().into_iter().flatten();
    fields.flat_map(|(name, value)| match (name.as_str(), value) {
        ("filterChains", Value::Array(chains)) => chains.as_mut_slice(),
        ("defaultFilterChain", chain) => std::slice::from_mut(chain),
        _ => &mut [],
    })
}

pub(crate) fn is_inbound(listener: &Value) -> bool {
    listener["name"] == VIRTUAL_INBOUND || listener["trafficDirection"] == "INBOUND"
}

/// The settings of a chain's last filter, which passes the traffic on.
pub(crate) fn terminal_filter(chain: &mut Value) -> Option<&mut Value> {
    chain.get_mut("filters")?.as_array_mut()?.last_mut()?.get_mut("typedConfig")
}

/// Whether a listener takes the connections to that address, or with `0.0.0.0` to its port.
pub(crate) fn listens_on(listener: &Value, address: &str, port: u16) -> bool {
    let mut owners = [listener].into_iter().chain(items(&listener["additionalAddresses"]));
    owners.any(|owner| socket_address(owner) == Some((address, port)))
}

/// Calls `visit` on each message in `value`, and then on those inside it.
pub(crate) fn each_message(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Object(fields) => {
            visit(fields);
            fields.values_mut().for_each(|field| each_message(field, visit));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| each_message(item, visit)),
        _ => {}
    }
}

/// The name that istiod gives the cluster of a Service's port.
pub(crate) fn outbound_cluster_name(host: &str, port: u16) -> String {
    subset_cluster_name(host, port, "")
}

/// As [`outbound_cluster_name`], for one of a DestinationRule's subsets.
pub(crate) fn subset_cluster_name(host: &str, port: u16, subset: &str) -> String {
    format!("outbound|{port}|{subset}|{host}")
}

/// A protobuf field's name as proto-JSON has it.
pub(crate) fn camel_case(name: &str) -> Cow<'_, str> {
    let Some((first, rest)) = name.split_once('_') else { return Cow::Borrowed(name) };
    let mut camel = first.to_owned();
    for word in rest.split('_') {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    Cow::Owned(camel)
}

/// The items of a repeated field, which proto-JSON leaves out when there are none.
pub(crate) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

impl ProxyConfigs {
    pub fn server(&self, workload: WorkloadId) -> Option<&ProxyConfig> {
        self.servers.get(self.twins.get(&workload).unwrap_or(&workload))
    }
}

impl ProxyConfig {
    pub fn listener(&self, name: &str) -> Option<&Value> {
        self.listeners.iter().find(|listener| listener["name"] == name)
    }

    /// In a pod, `virtualOutbound` hands a connection to the listener for its original address, or
    /// else for its port.
    pub fn outbound_listener(&self, dialled: SocketAddr) -> Option<&Value> {
        let bound_to = |address: &str| {
            let mut outbound = self.listeners.iter().filter(|listener| !is_inbound(listener));
            outbound.find(|listener| listens_on(listener, address, dialled.port()))
        };
        let own = bound_to(&dialled.ip().to_string());
        own.or_else(|| bound_to("0.0.0.0")).or_else(|| self.listener(VIRTUAL_OUTBOUND))
    }

    /// The listener that is bound to a port, as each of a gateway's is.
    pub fn listener_on(&self, port: u16) -> Option<&Value> {
        self.listeners
            .iter()
            .find(|listener| socket_address(listener).is_some_and(|(_, own)| own == port))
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
            let metadata = &endpoint["metadata"]["filterMetadata"];
            let tunnel_end = || {
                let mut ends = ["waypoint", "local"]
                    .iter()
                    .filter_map(|end| metadata[ORIGINAL_DST][end].as_str());
                let (host, port) = ends.next()?.rsplit_once(':')?;
                Some((host, port.parse().ok()?))
            };
            let (host, port) = socket_address(&endpoint["endpoint"]).or_else(tunnel_end)?;
            Some(Endpoint { host, port, metadata })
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

/// The port that an `ORIGINAL_DST` cluster puts in the place of the one that was dialled.
pub(crate) fn port_override(cluster: &Value) -> Option<u16> {
    cluster["originalDstLbConfig"]["upstreamPortOverride"].as_u64()?.try_into().ok()
}

/// The address that a tunnel is for, if the endpoint with that metadata is behind one.
pub(crate) fn tunnel_target(metadata: &Value) -> Option<SocketAddr> {
    metadata[ORIGINAL_DST]["local"].as_str()?.parse().ok()
}

/// The address and port of a listener or an endpoint.
pub(crate) fn socket_address(owner: &Value) -> Option<(&str, u16)> {
    let socket = &owner["address"]["socketAddress"];
    Some((socket["address"].as_str()?, socket["portValue"].as_u64()?.try_into().ok()?))
}

/// The names of the clusters that these resources send requests or checks to.
pub(crate) fn named_clusters<'a>(
    resources: impl IntoIterator<Item = &'a Value>,
) -> BTreeSet<&'a str> {
    clusters_in(resources, true)
}

/// Those of the [`named_clusters`] that have a weight.
pub(crate) fn weighted_clusters<'a>(
    resources: impl IntoIterator<Item = &'a Value>,
) -> BTreeSet<&'a str> {
    clusters_in(resources, false)
}

fn clusters_in<'a>(
    resources: impl IntoIterator<Item = &'a Value>,
    unweighted_too: bool,
) -> BTreeSet<&'a str> {
    let (mut names, mut unvisited) = (BTreeSet::new(), Vec::from_iter(resources));
    while let Some(value) = unvisited.pop() {
        unvisited.extend(items(value));
        for (name, field) in value.as_object().into_iter().flatten() {
            match name.as_str() {
                "cluster" | "clusterName" => {
                    names.extend(field.as_str().filter(|_| unweighted_too))
                }
                "weightedClusters" => {
                    names.extend(
                        items(&field["clusters"]).filter_map(|share| share["name"].as_str()),
                    );
                }
                "policies"
                | "transportSocket"
                | "accessLog"
                | "tracing"
                | "requestMirrorPolicies" => {}
                _ => unvisited.push(field),
            }
        }
    }
    names
}
