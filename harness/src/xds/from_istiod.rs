//! Follows probes through the configs that a real istiod gives their proxies.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::SocketAddr;

use serde_json::Value;

use super::assumed::{self, AssumedRoutes};
use super::builtin::{OutboundScope, closed_port};
use super::istiod::{Istiod, Session};
use super::ztunnel::AmbientIndex;
use super::{Hosts, cut};
use crate::input::kubernetes_state::{KubernetesState, NodeType};
use crate::mesh::{Cause, Mesh, SidecarScope, Workload, WorkloadKind};
use crate::model::proxy_config::{
    CONNECT_TERMINATE, ORIGINAL_DST, VIRTUAL_OUTBOUND, is_inbound, items, listens_on,
    socket_address,
};
use crate::model::{Caller, Fault, Probe, ProxyConfig, ProxyConfigs, Text, WorkloadId};

/// What the config of a caller's sidecar is cut down by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    dialled: SocketAddr,
    /// Absent where a route to the gateway of `via` is assumed, whatever the Host.
    host: Option<Text>,
}

/// What the probes need from istiod.
#[derive(Default)]
struct Demand {
    /// By the caller's pod, the positions of the probes that make each call.
    calls: BTreeMap<usize, BTreeMap<Call, Vec<usize>>>,
    /// By the caller's namespace and workload.
    calling_pods: HashMap<(Text, Option<WorkloadId>), usize>,
    /// By the address that they dial, the positions of the probes of ambient callers.
    ambient_calls: BTreeMap<SocketAddr, Vec<usize>>,
    ambient: AmbientIndex,
    servers: BTreeSet<WorkloadId>,
    routes: AssumedRoutes,
}

pub(super) fn proxy_configs(
    istiod: &Istiod,
    mesh: &Mesh,
    probes: &[&Probe],
) -> Result<ProxyConfigs, Fault> {
    let (mut state, mut demand) = (mesh.kubernetes_state(), Demand::default());
    state.assumes_routes = mesh.routes.are_assumed;
    for (position, probe) in probes.iter().enumerate() {
        demand.add(mesh, &mut state, probe, position);
    }
    istiod.serve(&state, async |session| demand.fetch(mesh, session, probes).await)
}

impl Demand {
    fn add(&mut self, mesh: &Mesh, state: &mut KubernetesState, probe: &Probe, position: usize) {
        let dialled = probe.call.address;
        self.servers
            .extend(mesh.network.resolve(dialled, &probe.preferred(0)).map(|at| at.workload));
        self.routes.add(mesh, state, probe);
        if mesh.is_ambient(&probe.from) {
            self.ambient_calls.entry(dialled).or_default().push(position);
        } else if mesh.scope_of_caller(&probe.from, dialled).is_some() {
            let host = (probe.via.is_none() || !state.assumes_routes).then(|| probe.host.clone());
            let pod = self.pod_of(mesh, state, &probe.from);
            self.calls
                .entry(pod)
                .or_default()
                .entry(Call { dialled, host })
                .or_default()
                .push(position);
        }
    }

    /// A workload that calls itself calls another of its pods, so each caller is a pod of its own.
    fn pod_of(&mut self, mesh: &Mesh, state: &mut KubernetesState, caller: &Caller) -> usize {
        let namespace =
            caller.identity.as_ref().map(|identity| identity.namespace.clone()).unwrap_or_default();
        *self.calling_pods.entry((namespace.clone(), caller.workload)).or_insert_with(|| {
            let mut pod = mesh.unlabelled_pod(&namespace, state.pods.len());
            if let Some(id) = caller.workload {
                pod.labels = mesh[id].labels.clone();
                match mesh[id].kind {
                    WorkloadKind::Gateway => pod.proxy = Some(NodeType::RouterAsCaller),
                    _ => pod.annotations = mesh[id].annotations.clone(),
                }
            }
            state.pods.push(pod);
            state.pods.len() - 1
        })
    }

    async fn fetch(
        mut self,
        mesh: &Mesh,
        session: &Session<'_>,
        probes: &[&Probe],
    ) -> Result<ProxyConfigs, Fault> {
        let mut configs =
            ProxyConfigs { caller_of: vec![None; probes.len()], ..ProxyConfigs::default() };
        if mesh.ambient.is_used {
            self.ambient = AmbientIndex::new(&session.ambient_index().await?);
        }
        for (dialled, positions) in std::mem::take(&mut self.ambient_calls) {
            positions.into_iter().for_each(|position| {
                configs.caller_of[position] = Some(configs.callers.len() as u32)
            });
            configs.callers.push(self.follow(mesh, self.ambient.caller_config(dialled)));
        }
        for (pod, calls) in std::mem::take(&mut self.calls) {
            let dialled = BTreeSet::from_iter(calls.keys().map(|call| call.dialled));
            let may_take = |listener: &Value, address: &SocketAddr| {
                [&address.ip().to_string(), "0.0.0.0"]
                    .iter()
                    .any(|ip| listens_on(listener, ip, address.port()))
            };
            let is_wanted = |listener: &Value| {
                listener["name"] == VIRTUAL_OUTBOUND
                    || dialled.iter().any(|address| may_take(listener, address))
            };
            let gateway = (self.calling_pods.iter())
                .find_map(|((_, caller), own)| caller.filter(|_| *own == pod))
                .filter(|caller| mesh[*caller].kind == WorkloadKind::Gateway);
            let mut whole = session.config(pod, is_wanted, |_| gateway.is_some()).await?;
            if let Some(gateway) = gateway {
                add_what_gateways_get(session, gateway, &mut whole).await?;
            }
            let first = configs.callers.len();
            for (call, positions) in calls {
                let config = match gateway {
                    Some(gateway) => {
                        call_of_gateway(&whole, mesh.scope_of(&mesh[gateway]), probes[positions[0]])
                    }
                    None => cut_to_call(&whole, &call),
                };
                let config = self.follow(mesh, config);
                let known = configs.callers[first..].iter().position(|known| *known == config);
                let index = known.map_or(configs.callers.len(), |known| first + known);
                configs.callers.extend(known.is_none().then_some(config));
                positions
                    .into_iter()
                    .for_each(|position| configs.caller_of[position] = Some(index as u32));
            }
        }
        let mut fetched = BTreeSet::new();
        while let Some(id) = self.servers.pop_first() {
            if fetched.insert(id)
                && let Some(config) = self.server(session, mesh, &mesh[id]).await?
            {
                configs
                    .servers
                    .insert(id, self.follow(mesh, assumed::with_authorizers(mesh, id, config)));
            }
        }
        Ok(configs)
    }

    async fn server(
        &self,
        session: &Session<'_>,
        mesh: &Mesh,
        workload: &Workload,
    ) -> Result<Option<ProxyConfig>, Fault> {
        let id = workload.id;
        let mut whole = match workload.kind {
            _ if workload.unsupported.is_some() => return Ok(None),
            WorkloadKind::Ambient => return self.ambient.server_config(workload).map(Some),
            WorkloadKind::Sidecar | WorkloadKind::Waypoint => {
                session
                    .config(
                        id.0,
                        |listener| is_inbound(listener) || listener["name"] == CONNECT_TERMINATE,
                        |_| false,
                    )
                    .await?
            }
            WorkloadKind::Gateway => {
                session.config(id.0, |_| true, |cluster| self.routes.names(id, cluster)).await?
            }
            WorkloadKind::Unmeshed | WorkloadKind::External => return Ok(None),
        };
        if workload.kind == WorkloadKind::Waypoint {
            whole.listeners.iter_mut().for_each(drop_wildcard_chains);
        }
        if workload.kind == WorkloadKind::Gateway {
            self.routes.apply(id, &mut whole);
            // Envoy may reject these, and with them all the case's config.
            let found = mesh.unsupported.of_workload(id);
            let mixed = found.filter(|found| matches!(found.cause, Cause::MixedServers));
            let mixed: Vec<_> = mixed.flat_map(|found| &found.traffic.ports).collect();
            whole.listeners.retain(|listener| {
                socket_address(listener).is_none_or(|(_, port)| !mixed.contains(&&port))
            });
            for port in &workload.ports {
                if whole.listener_on(port.target_port).is_none()
                    && !workload.is_proxy_port(port.target_port)
                {
                    whole.listeners.push(closed_port(port.target_port));
                }
            }
        }
        let listeners = std::mem::take(&mut whole.listeners);
        Ok(Some(cut::to_listeners(&whole, listeners, Value::clone)))
    }

    /// Notes the workloads that the config's endpoints lead to.
    fn follow(&mut self, mesh: &Mesh, mut config: ProxyConfig) -> ProxyConfig {
        assumed::place_entry_endpoints(mesh, &mut config);
        let endpoints = config.clusters.iter().flat_map(|cluster| config.endpoints_of(cluster));
        self.servers
            .extend(endpoints.filter_map(|endpoint| mesh.network.host_of_endpoint(endpoint.host)));
        config
    }
}

/// A sidecar stands for a gateway that calls, but only the gateway itself is given waypoints, and the
/// Secret of any DestinationRule.
async fn add_what_gateways_get(
    session: &Session<'_>,
    gateway: WorkloadId,
    config: &mut ProxyConfig,
) -> Result<(), Fault> {
    let is_called =
        |cluster: &str| config.endpoints.iter().any(|load| load["clusterName"] == cluster);
    let real = session.config(gateway.0, |_| false, is_called).await?;
    for cluster in config.clusters.iter_mut().filter(|cluster| cluster["transportSocket"].is_null())
    {
        if let Some(own) = real.cluster(cluster["name"].as_str().unwrap_or_default())
            && own.get("transportSocket").is_some()
        {
            for field in ["transportSocket", "transportSocketMatches", "metadata"] {
                own.get(field).into_iter().for_each(|value| cluster[field] = value.clone());
            }
        }
    }
    for own in real.endpoints {
        let mut endpoints =
            items(&own["endpoints"]).flat_map(|locality| items(&locality["lbEndpoints"]));
        if endpoints.any(|endpoint| {
            endpoint["metadata"]["filterMetadata"][ORIGINAL_DST]["waypoint"].is_string()
        }) {
            config.endpoints.retain(|load| load["clusterName"] != own["clusterName"]);
            config.endpoints.push(own.clone());
        }
    }
    Ok(())
}

/// A gateway has no listener for calls of its own, and a sidecar's would follow the routes for
/// sidecars. So the listener is assumed, and only the clusters are istiod's.
fn call_of_gateway(whole: &ProxyConfig, scope: SidecarScope, probe: &Probe) -> ProxyConfig {
    let assumed = OutboundScope::new(scope, probe, Hosts::OfTheProbes).config(scope.mesh);
    let whole = ProxyConfig { routes: assumed.routes, ..whole.clone() };
    cut::to_listeners(&whole, assumed.listeners, Value::clone)
}

/// A waypoint's chain for a wildcard host would resolve names, so the rig would refuse it, and with it
/// all the case's config. A probe for such a host is unsupported.
fn drop_wildcard_chains(listener: &mut Value) {
    if let Some(chains) = listener["filterChains"].as_array_mut() {
        chains.retain(|chain| !chain["name"].as_str().is_some_and(|name| name.contains("|*")));
    }
}

fn cut_to_call(whole: &ProxyConfig, Call { dialled, host }: &Call) -> ProxyConfig {
    let listener = Vec::from_iter(whole.outbound_listener(*dialled).cloned());
    cut::to_listeners(whole, listener, |table| match host {
        Some(host) => cut::to_host(table, host),
        None => cut::to_address(table, *dialled),
    })
}
