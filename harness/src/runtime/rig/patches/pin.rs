//! Envoy picks among weighted clusters, and among a cluster's endpoints, at random. The rig keeps
//! only the one of the probe's branch, or else the one that leads to the probe's target.

use std::collections::HashSet;

use serde_json::Value;

use super::Patch;
use crate::model::proxy_config::{
    ENCAP, VIRTUAL_INBOUND, items, outbound_cluster_name, port_override, weighted_clusters,
};
use crate::model::{Network, ProxyConfig, ProxyConfigs, WorkloadId, WorkloadPort, prefer};
use crate::runtime::rig::builder::Pins;

impl Patch<'_, '_> {
    /// Leaves a route's action or a TCP proxy with one cluster, and returns the field that names it.
    /// A weighted cluster stays one, because it may have edits of its own.
    pub(super) fn pin_cluster<'v>(&self, action: &'v mut Value) -> &'v mut Value {
        if action.get("weightedClusters").is_none() {
            return &mut action["cluster"];
        }
        let weighted = &mut action["weightedClusters"];
        let live =
            items(&weighted["clusters"]).filter(|cluster| cluster["weight"].as_u64() > Some(0));
        let live: Vec<_> = live.collect();
        let names: Vec<_> =
            live.iter().map(|cluster| cluster["name"].as_str().unwrap_or_default()).collect();
        let kept = live.get(self.position_among(&names)).map(|kept| (*kept).clone());
        *weighted = serde_json::json!({"clusters": [kept]});
        &mut weighted["clusters"][0]["name"]
    }

    fn position_among(&self, clusters: &[&str]) -> usize {
        let (config, pins) = (self.proxy.config, self.proxy.pins);
        // An assumed route leads to the gateway's own application first. Only `via` sends a probe on.
        if clusters.first().is_some_and(|name| name.starts_with("inbound|")) {
            let is_via =
                self.proxy.workload == Some(pins.first) && pins.depth == pins.waypoints + 1;
            let to = pins.to.as_ref().filter(|(to, _)| is_via && to.workload != pins.first);
            let wanted = to.map(|(_, (host, port))| outbound_cluster_name(host, *port));
            return clusters.iter().position(|name| Some(*name) == wanted.as_deref()).unwrap_or(0);
        }
        let leads_to = |name: &str, id: &WorkloadId| {
            let known = config
                .cluster(name)
                .map(|cluster| endpoints(config, cluster, self.rig.network, pins));
            known.iter().flatten().any(|(endpoint, _)| endpoint.workload == *id)
        };
        let picked =
            pins.pick().map(|pick| pick.destination).filter(|picked| *picked < clusters.len());
        let towards = || {
            pins.preferred()
                .iter()
                .find_map(|id| clusters.iter().position(|name| leads_to(name, id)))
        };
        picked.or_else(towards).unwrap_or(0)
    }
}

/// The one endpoint that a cluster keeps, and its metadata.
pub(in crate::runtime::rig) fn pinned_endpoint<'c>(
    config: &'c ProxyConfig,
    cluster: &'c Value,
    network: &Network,
    pins: &Pins,
) -> Option<(WorkloadPort, &'c Value)> {
    let known = endpoints(config, cluster, network, pins);
    let chosen = prefer(known.iter().map(|(endpoint, _)| *endpoint), &pins.preferred())?;
    known.into_iter().find(|(endpoint, _)| *endpoint == chosen)
}

/// In the order of their workloads, whichever order the config has.
fn endpoints<'c>(
    config: &'c ProxyConfig,
    cluster: &'c Value,
    network: &Network,
    pins: &Pins,
) -> Vec<(WorkloadPort, &'c Value)> {
    if cluster["type"] == "ORIGINAL_DST" || cluster["name"] == ENCAP {
        let mut address = pins.dialled;
        address.set_port(port_override(cluster).unwrap_or(address.port()));
        return network.behind(address).map(|endpoint| (endpoint, &Value::Null)).collect();
    }
    let known = config.endpoints_of(cluster).filter_map(|endpoint| {
        let workload = network.host_of_endpoint(endpoint.host)?;
        Some((WorkloadPort { workload, port: endpoint.port }, endpoint.metadata))
    });
    let mut known: Vec<_> = known.collect();
    known.sort_by_key(|(endpoint, _)| endpoint.workload);
    known
}

/// The workloads that a gateway reaches by a choice of cluster or of endpoint. An assumed route may
/// lead to any.
pub(in crate::runtime::rig) fn contested(
    configs: &ProxyConfigs,
    network: &Network,
) -> HashSet<WorkloadId> {
    let mut contested = HashSet::new();
    for config in
        configs.servers.values().filter(|config| config.listener(VIRTUAL_INBOUND).is_none())
    {
        let weighted = weighted_clusters(config.listeners.iter().chain(&config.routes));
        if weighted.iter().any(|name| name.starts_with("inbound|")) {
            return network.workloads().collect();
        }
        for cluster in &config.clusters {
            let pods = config
                .endpoints_of(cluster)
                .filter_map(|endpoint| network.host_of_endpoint(endpoint.host));
            let pods: Vec<_> = pods.collect();
            if pods.len() > 1
                || cluster["name"].as_str().is_some_and(|name| weighted.contains(name))
            {
                contested.extend(pods);
            }
        }
    }
    contested
}
