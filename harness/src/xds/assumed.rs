//! What a result takes for granted, put into the config of a real istiod: the route from `via` to
//! `to`, the authorizers, and which hosts are behind a ServiceEntry.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::builtin::provider_cluster;
use super::dump::assume_clusters;
use super::istiod::ASSUMED_SERVICE;
use crate::input::kubernetes_state::{AssumedHost, KubernetesState};
use crate::mesh::Mesh;
use crate::model::proxy_config::{
    chains_mut, each_message, items, named_clusters, outbound_cluster_name, socket_address,
    terminal_filter,
};
use crate::model::{Probe, ProxyConfig, WorkloadId};

/// By gateway and container port, the clusters that probes go on to.
#[derive(Default)]
pub(super) struct AssumedRoutes(BTreeMap<WorkloadId, BTreeMap<u16, BTreeSet<String>>>);

impl AssumedRoutes {
    /// A gateway routes only to hosts in the registry, so an external one is added to the `state`.
    pub fn add(&mut self, mesh: &Mesh, state: &mut KubernetesState, probe: &Probe) {
        let to = &mesh[probe.to.workload];
        let via = probe.via.as_ref().filter(|via| state.assumes_routes && via.workload != to.id);
        let arrival = via.and_then(|via| mesh.network.resolve(probe.call.address, &[via.workload]));
        let Some((arrival, port)) = arrival.zip(to.port(probe.to.port)) else { return };
        let scope = mesh.scope_of(&mesh[arrival.workload]);
        let service = scope.assumed_destination(to, port);
        let clusters = self.0.entry(arrival.workload).or_default().entry(arrival.port).or_default();
        let is_new = clusters.insert(outbound_cluster_name(&service.host, service.port));
        let mut same_host = mesh.registry.named(&service.host);
        if is_new && service.is_external && !same_host.any(|entry| scope.sees(entry)) {
            state.assumed_hosts.push(AssumedHost {
                target_port: service
                    .endpoints
                    .first()
                    .map_or(service.port, |endpoint| endpoint.port),
                host: service.host.clone(),
                namespace: scope.namespace.into(),
                port: service.port,
                is_public: false,
            });
        }
    }

    pub fn names(&self, gateway: WorkloadId, cluster: &str) -> bool {
        self.0
            .get(&gateway)
            .is_some_and(|ports| ports.values().any(|names| names.contains(cluster)))
    }

    /// Puts the gateway's own application and the probes' destinations where the assumed routes lead.
    pub fn apply(&self, gateway: WorkloadId, config: &mut ProxyConfig) {
        let ProxyConfig { listeners, routes, .. } = config;
        for listener in listeners {
            let Some((_, port)) = socket_address(listener) else { continue };
            drop_chains_of_other_servers(listener);
            let onward =
                self.0.get(&gateway).and_then(|ports| ports.get(&port)).into_iter().flatten();
            let names = [format!("inbound|{port}||")].into_iter().chain(onward.cloned());
            let split = json!({"clusters": Value::from_iter(names.map(|name| json!({"name": name, "weight": 1})))});
            for filter in chains_mut(listener).filter_map(terminal_filter) {
                let table = routes
                    .iter_mut()
                    .find(|table| table["name"] == filter["rds"]["routeConfigName"]);
                if let Some(table) = table {
                    admit_any_host(table);
                    lead_to(table, &split);
                }
                lead_to(filter, &split);
            }
        }
    }
}

/// An assumed TLS route has a rule even for a server that istiod skips, because one that ends TLS
/// has its host.
fn drop_chains_of_other_servers(listener: &mut Value) {
    let names = |chain: &Value| match chain["filterChainMatch"]["serverNames"].as_array() {
        Some(names) => names.clone(),
        None => vec![json!("*")],
    };
    let terminates = |chain: &Value| chain.get("transportSocket").is_some();
    let Some(chains) = listener["filterChains"].as_array_mut() else { return };
    let taken: Vec<_> = chains.iter().filter(|chain| terminates(chain)).flat_map(names).collect();
    chains.retain(|chain| {
        terminates(chain)
            || !named_clusters([chain]).into_iter().any(is_assumed)
            || !names(chain).iter().any(|name| taken.contains(name))
    });
}

fn is_assumed(cluster: &str) -> bool {
    cluster.contains(&format!("|{ASSUMED_SERVICE}."))
}

fn lead_to(config: &mut Value, split: &Value) {
    each_message(config, &mut |message| {
        if message.get("cluster").and_then(Value::as_str).is_some_and(is_assumed) {
            message.remove("cluster");
            message.remove("clusterNotFoundResponseCode");
            message.insert("weightedClusters".into(), split.clone());
        }
    });
}

/// The assumed route is for whichever Host the probe has.
fn admit_any_host(table: &mut Value) {
    let is_plain = table["name"].as_str().is_some_and(|name| name.starts_with("http."));
    let Some(hosts) = table["virtualHosts"].as_array_mut() else { return };
    let takes_all = |host: &Value| items(&host["domains"]).any(|domain| domain == "*");
    let is_routed = |host: &&Value| {
        !(is_plain && host.get("requireTls").is_some())
            && named_clusters([*host]).into_iter().any(is_assumed)
    };
    if !hosts.iter().any(takes_all)
        && let Some(mut copy) = hosts.iter().find(is_routed).cloned()
    {
        (copy["name"], copy["domains"]) = (ASSUMED_SERVICE.into(), json!(["*"]));
        hosts.push(copy);
    }
}

/// Gives the proxy the cluster of each authorizer that is taken to exist, where the name does not
/// tell in which namespace.
pub(super) fn with_authorizers(
    mesh: &Mesh,
    proxy: WorkloadId,
    mut config: ProxyConfig,
) -> ProxyConfig {
    let providers = mesh.config.providers.values();
    let assumed = providers.filter(|provider| {
        provider.namespace().is_none()
            && mesh.provider_service(provider).is_none()
            && mesh.reaches_provider(&mesh[proxy], provider)
    });
    let names: Vec<_> = assumed.map(provider_cluster).collect();
    assume_clusters(&mut config, names.iter().map(String::as_str));
    config
}

/// The case's hosts have no addresses that a ServiceEntry's own `endpoints` could name. Where none of
/// a cluster's endpoints is known, its first stands for each host that the entry covers.
pub(super) fn place_entry_endpoints(mesh: &Mesh, config: &mut ProxyConfig) {
    let inline = config.clusters.iter_mut().filter_map(|cluster| cluster.get_mut("loadAssignment"));
    for assignment in inline.chain(&mut config.endpoints) {
        let name = assignment["clusterName"].as_str().unwrap_or_default();
        let ["outbound" | "inbound-vip", port, _, host] = name.split('|').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let entry = mesh
            .registry
            .named(host)
            .find(|entry| entry.is_external && port.parse() == Ok(entry.port));
        let endpoints =
            || items(&assignment["endpoints"]).flat_map(|locality| items(&locality["lbEndpoints"]));
        let mut addresses =
            endpoints().filter_map(|endpoint| socket_address(&endpoint["endpoint"]));
        let Some((entry, first)) =
            entry.zip(endpoints().find(|endpoint| socket_address(&endpoint["endpoint"]).is_some()))
        else {
            continue;
        };
        if addresses.any(|(address, _)| mesh.network.host_of_endpoint(address).is_some()) {
            continue;
        }
        let placed = entry.endpoints.iter().map(|behind| {
            let mut endpoint = first.clone();
            endpoint["endpoint"]["address"]["socketAddress"]["address"] =
                json!(mesh.network[behind.workload].address);
            endpoint
        });
        assignment["endpoints"] = json!([{"lbEndpoints": Value::from_iter(placed)}]);
    }
}
