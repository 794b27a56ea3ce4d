//! The addresses that a mesh's pods and Services get. A case states none of them, so they come
//! from 240.0.0.0/4, which no real network uses.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::{Mesh, Port, Registry, Workload, WorkloadKind, covers};
use crate::model::{AmbientProxy, Host, Network, WorkloadPort};

const PODS: Ipv4Addr = Ipv4Addr::new(242, 0, 0, 1);
const SERVICES: Ipv4Addr = Ipv4Addr::new(244, 0, 0, 1);

const ALLOTTED: Ipv4Addr = Ipv4Addr::new(243, 0, 0, 1);

fn nth_address(first: Ipv4Addr, index: usize) -> IpAddr {
    Ipv4Addr::from_bits(first.to_bits() + index as u32).into()
}

/// Whether the address is one of these, and not one that the input states.
pub(super) fn is_made_up(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if address >= PODS)
}

pub(crate) fn is_single(block: &ipnet::IpNet) -> bool {
    block.prefix_len() == block.max_prefix_len()
}

pub(super) fn pod_address(pod: usize) -> IpAddr {
    nth_address(PODS, pod)
}

pub(super) fn cluster_address(service: usize) -> IpAddr {
    nth_address(SERVICES, service)
}

pub(super) fn allotted_address(host: usize) -> IpAddr {
    nth_address(ALLOTTED, host)
}

impl Workload {
    /// Where traffic for it is routed. An external host keeps its `ip`, because ServiceEntries
    /// match on it.
    pub fn address(&self) -> IpAddr {
        let stated = self.ip.filter(|_| self.kind == WorkloadKind::External);
        stated.unwrap_or_else(|| pod_address(self.id.0))
    }
}

impl Mesh {
    pub(super) fn add_allotted_addresses(&mut self) {
        let hosts = self
            .workloads
            .iter()
            .filter(|host| self.ambient.is_used && host.kind == WorkloadKind::External);
        let entries = hosts.flat_map(|host| self.registry.entries_for(&host.name));
        let known: Vec<_> = entries
            .filter_map(|entry| Some((self.virtual_address(entry)?, entry.endpoints.clone())))
            .collect();
        known
            .into_iter()
            .for_each(|(address, endpoints)| self.network.add_service(address, endpoints));
    }

    /// What DNS answers for one of a workload's Services, with the port to dial.
    pub fn service_address(&self, workload: &Workload, port: &Port) -> SocketAddr {
        service_address(&self.registry, workload, port)
    }
}

fn service_address(registry: &Registry, workload: &Workload, port: &Port) -> SocketAddr {
    // Nothing translates the port of a headless Service, so a caller dials the container's own.
    if port.headless {
        return SocketAddr::new(workload.address(), port.target_port);
    }
    let service = match workload.kind {
        WorkloadKind::External if workload.ip.is_some() => None,
        // A host with no `ip` is taken to be within the `addresses` of an entry that names it.
        WorkloadKind::External => registry
            .entries(port.number)
            .find(|entry| !entry.addresses.is_empty() && covers(&entry.host, &workload.name)),
        _ => registry.service_of(port),
    };
    let block = service.and_then(|service| service.addresses.first());
    let stated = block.filter(|block| block.prefix_len() > 0).map(|block| block.addr());
    SocketAddr::new(stated.unwrap_or_else(|| workload.address()), port.service_port)
}

pub(super) fn build(workloads: &[Workload], registry: &Registry) -> Network {
    let mut services = HashMap::<_, Vec<_>>::new();
    for workload in workloads {
        for port in workload.service_ports() {
            let endpoint = WorkloadPort { workload: workload.id, port: port.target_port };
            services.entry(service_address(registry, workload, port)).or_default().push(endpoint);
        }
    }
    Network::new(workloads.iter().map(host).collect(), services)
}

fn host(workload: &Workload) -> Host {
    let is_external = workload.kind == WorkloadKind::External;
    let tls_ports = workload.ports.iter().filter(|port| is_external && port.protocol.is_tls());
    Host {
        name: workload.short_name.clone(),
        dns_name: is_external.then(|| workload.name.as_str().into()),
        address: workload.address(),
        stated_ip: workload.ip,
        identity: workload.identity.clone(),
        server_identity: workload.impostor.as_ref().unwrap_or(&workload.identity).clone(),
        status: workload.status,
        ambient: match workload.kind {
            WorkloadKind::Ambient => Some(AmbientProxy::Ztunnel),
            WorkloadKind::Waypoint => Some(AmbientProxy::Waypoint),
            _ => None,
        },
        intercepted: workload.interception.intercepted.clone(),
        tls_ports: tls_ports.map(|port| port.target_port).collect(),
    }
}
