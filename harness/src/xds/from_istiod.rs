//! Follows probes through the configs that a real istiod gives their proxies.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::SocketAddr;

use serde_json::Value;

use super::assumed::{self, AssumedRoutes};
use super::builtin::closed_port;
use super::cut;
use super::istiod::{Istiod, Session};
use crate::input::kubernetes_state::{KubernetesState, NodeType};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::proxy_config::{VIRTUAL_OUTBOUND, is_inbound, listens_on};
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
    istiod.serve(&state, async |session| demand.fetch(mesh, session, probes.len()).await)
}

impl Demand {
    fn add(&mut self, mesh: &Mesh, state: &mut KubernetesState, probe: &Probe, position: usize) {
        let dialled = probe.call.address;
        self.servers
            .extend(mesh.network.resolve(dialled, &probe.preferred(0)).map(|at| at.workload));
        self.routes.add(mesh, state, probe);
        if mesh.scope_of_caller(&probe.from, dialled).is_some() {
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
        probes: usize,
    ) -> Result<ProxyConfigs, Fault> {
        let mut configs = ProxyConfigs { caller_of: vec![None; probes], ..ProxyConfigs::default() };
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
            let whole = session.config(pod, is_wanted, |_| false).await?;
            let first = configs.callers.len();
            for (call, positions) in calls {
                let config = self.follow(mesh, cut_to_call(&whole, &call));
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
                && let Some(config) = self.server(session, &mesh[id]).await?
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
        workload: &Workload,
    ) -> Result<Option<ProxyConfig>, Fault> {
        let id = workload.id;
        let mut whole = match workload.kind {
            _ if workload.unsupported.is_some() => return Ok(None),
            WorkloadKind::Sidecar => session.config(id.0, is_inbound, |_| false).await?,
            WorkloadKind::Gateway => {
                session.config(id.0, |_| true, |cluster| self.routes.names(id, cluster)).await?
            }
            WorkloadKind::Unmeshed | WorkloadKind::External => return Ok(None),
        };
        if workload.kind == WorkloadKind::Gateway {
            self.routes.apply(id, &mut whole);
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

fn cut_to_call(whole: &ProxyConfig, Call { dialled, host }: &Call) -> ProxyConfig {
    let listener = Vec::from_iter(whole.outbound_listener(*dialled).cloned());
    cut::to_listeners(whole, listener, |table| match host {
        Some(host) => cut::to_host(table, host),
        None => cut::to_address(table, *dialled),
    })
}
