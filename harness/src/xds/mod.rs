//! Each proxy's Envoy config, limited to what a list of probes can reach.

mod assumed;
mod batches;
pub(crate) mod builtin;
mod cut;
mod dump;
mod edits;
mod from_istiod;
pub(crate) mod istiod;
pub(crate) mod network_policy;
mod twins;
mod unused_routes;
mod weight;
pub(crate) mod whole;
mod ztunnel;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;

pub(crate) use batches::batches;

use self::builtin::OutboundScope;
use self::istiod::Istiod;
use self::twins::Twins;
use self::unused_routes::{SentRequests, rewrites};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::proxy_config::{port_override, tunnel_target};
use crate::model::{Fault, Probe, ProxyConfig, ProxyConfigs, WorkloadId, WorkloadPort};

/// Which Host headers the configs must have routes for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hosts {
    OfTheProbes,
    /// Any Host, because requests are sent by hand. A request for a Service that no probe calls
    /// ends in a fault.
    Any,
}

/// The part of a gateway's or a server sidecar's config that is in use: its container ports and,
/// for each, the workloads and Service ports that a gateway forwards to.
type ServerScope = BTreeMap<u16, BTreeSet<(WorkloadId, u16)>>;

/// The configs of the probes' callers, and of every proxy that their endpoints lead to.
/// They come from `istiod`, or else from the built-in translation.
pub(crate) fn proxy_configs(
    istiod: Option<&Istiod>,
    mesh: &Mesh,
    probes: &[&Probe],
    hosts: Hosts,
) -> Result<ProxyConfigs, Fault> {
    let mut configs = match istiod {
        Some(istiod) => from_istiod::proxy_configs(istiod, mesh, probes)?,
        None => translate(mesh, probes, hosts)?,
    };
    configs.guarded_authorizers = guarded_authorizers(mesh).collect();
    for (workload, config) in &mut configs.servers {
        edits::apply(&mesh[*workload], config)?;
    }
    Ok(configs)
}

fn translate(mesh: &Mesh, probes: &[&Probe], hosts: Hosts) -> Result<ProxyConfigs, Fault> {
    let (configs, callers, ztunnels, servers, tunnels, rewriting, rewritten) = Default::default();
    let mut walk =
        Walk { mesh, hosts, configs, callers, ztunnels, servers, tunnels, rewriting, rewritten };
    let mut seen = HashMap::new();
    let mut previous = None;
    for probe in probes {
        let key = (&probe.from, &probe.call, &probe.host, &probe.via, &probe.to, &probe.branch);
        let caller = match previous {
            Some((same, caller)) if same == key => caller,
            _ => *seen.entry(key).or_insert_with(|| walk.add(probe)),
        };
        previous = Some((key, caller));
        walk.configs.caller_of.push(caller);
    }
    guarded_authorizers(mesh).for_each(|port| _ = walk.serve(port));
    walk.finish(probes)
}

fn guarded_authorizers(mesh: &Mesh) -> impl Iterator<Item = WorkloadPort> {
    let services =
        mesh.config.providers.values().filter_map(|provider| mesh.guarded_service(provider));
    services.flat_map(|service| service.endpoints.iter().copied())
}

/// Follows probes from their callers to their servers.
struct Walk<'m> {
    mesh: &'m Mesh,
    hosts: Hosts,
    configs: ProxyConfigs,
    callers: HashMap<OutboundScope<'m>, u32>,
    /// The configs of ambient callers, by the address that they dial.
    ztunnels: HashMap<SocketAddr, u32>,
    servers: BTreeMap<WorkloadId, ServerScope>,
    /// By the workload at which tunnels end, the addresses that they are for.
    tunnels: BTreeMap<WorkloadId, BTreeSet<SocketAddr>>,
    /// By a caller's position, whether its routes change a path or a Host.
    rewriting: Vec<bool>,
    /// The workloads at which a request may arrive with another path or Host than it was sent with.
    rewritten: HashSet<WorkloadId>,
}

impl<'m> Walk<'m> {
    /// Adds the proxies that the probe can cross. Returns the index of its caller's config, if the
    /// caller has a sidecar.
    fn add(&mut self, probe: &'m Probe) -> Option<u32> {
        let mesh = self.mesh;
        let via = probe
            .via
            .as_ref()
            .filter(|via| mesh.routes.are_assumed && via.workload != probe.to.workload);
        if let Some(dialled) = mesh.network.resolve(probe.call.address, &probe.preferred(0)) {
            self.serve(dialled).extend(via.map(|_| (probe.to.workload, probe.to.port)));
        }
        if mesh.is_ambient(&probe.from) {
            let dialled = probe.call.address;
            let known = self.ztunnels.get(&dialled).copied();
            let position =
                known.unwrap_or_else(|| self.add_caller(ztunnel::caller_config(mesh, dialled)));
            self.ztunnels.insert(dialled, position);
            return Some(position);
        }
        let scope = OutboundScope::new(
            mesh.scope_of_caller(&probe.from, probe.call.address)?,
            probe,
            self.hosts,
        );
        let known = self.callers.get(&scope).copied();
        let position = known.unwrap_or_else(|| self.add_caller(scope.config(mesh)));
        self.callers.insert(scope, position);
        // A cluster that keeps the address has no endpoints, and may still change the port.
        if self.rewriting[position as usize] {
            self.rewritten.extend(mesh.network.behind(probe.call.address).map(|at| at.workload));
        }
        let clusters = self.configs.callers[position as usize].clusters.iter();
        for port in Vec::from_iter(clusters.filter_map(port_override)) {
            let address = SocketAddr::new(probe.call.address.ip(), port);
            mesh.network.behind(address).for_each(|at| _ = self.serve(at));
        }
        Some(position)
    }

    fn add_caller(&mut self, config: ProxyConfig) -> u32 {
        let may_rewrite = rewrites(&config);
        self.follow_endpoints(&config, may_rewrite);
        self.rewriting.push(may_rewrite);
        self.configs.callers.push(config);
        self.configs.callers.len() as u32 - 1
    }

    fn follow_endpoints(&mut self, config: &ProxyConfig, may_rewrite: bool) {
        let network = &self.mesh.network;
        for endpoint in config.clusters.iter().flat_map(|cluster| config.endpoints_of(cluster)) {
            let Some(workload) = network.host_of_endpoint(endpoint.host) else { continue };
            self.serve(WorkloadPort { workload, port: endpoint.port });
            self.rewritten.extend(may_rewrite.then_some(workload));
            let Some(target) = tunnel_target(endpoint.metadata) else { continue };
            // A waypoint passes a tunnel for a pod on to that pod.
            for end in
                [workload].into_iter().chain(network.host_of_endpoint(&target.ip().to_string()))
            {
                self.tunnels.entry(end).or_default().insert(target);
            }
        }
    }

    fn serve(&mut self, at: WorkloadPort) -> &mut BTreeSet<(WorkloadId, u16)> {
        self.servers.entry(at.workload).or_default().entry(at.port).or_default()
    }

    fn finish(mut self, probes: &[&Probe]) -> Result<ProxyConfigs, Fault> {
        let may_cut = self.hosts == Hosts::OfTheProbes && !self.mesh.routes.are_assumed;
        let sent = LazyCell::new(|| SentRequests::of(probes));
        // Routes lead to more ports, and those may be a gateway's or a waypoint's too.
        let (mesh, mut built, none) = (self.mesh, BTreeMap::new(), BTreeSet::new());
        let forwards = |id: &WorkloadId| {
            matches!(mesh[*id].kind, WorkloadKind::Gateway | WorkloadKind::Waypoint)
        };
        loop {
            let tunnels = |id: &WorkloadId| self.tunnels.get(id).unwrap_or(&none);
            let has_grown = |(id, scope): &(&WorkloadId, &ServerScope)| {
                let size =
                    scope.len() + tunnels(id).len() + usize::from(self.rewritten.contains(id));
                forwards(id) && built.insert(**id, size) != Some(size)
            };
            let Some((&id, scope)) = self.servers.iter().find(has_grown) else { break };
            let proxy = &mesh[id];
            if let Some(mut config) = builtin::server_config(mesh, proxy, scope, tunnels(&id))? {
                let is_plain_gateway =
                    proxy.kind == WorkloadKind::Gateway && proxy.filters.is_none();
                if may_cut && is_plain_gateway && !self.rewritten.contains(&id) {
                    sent.iter().for_each(|sent| sent.cut(&mut config));
                }
                self.follow_endpoints(&config, true);
                self.configs.servers.insert(id, config);
            }
        }
        let mut twins = Twins::default();
        for (&id, scope) in self.servers.iter().filter(|(id, _)| !forwards(id)) {
            let tunnels = self.tunnels.get(&id).unwrap_or(&none);
            if let Some(first) = twins.earlier(mesh, &mesh[id], (scope, tunnels))? {
                self.configs.twins.extend([(first, first), (id, first)]);
            } else if let Some(config) = builtin::server_config(mesh, &mesh[id], scope, tunnels)? {
                self.configs.servers.insert(id, config);
            }
        }
        Ok(self.configs)
    }
}
