//! The network around the proxies: who has which address, and what each application does.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Index;

use super::{Identity, Text, WorkloadId};

const DEFAULT_SERVER_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 10));
const DEFAULT_SERVER_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x10));

/// What Kubernetes and DNS do for a mesh. None of its addresses is ever dialled for real.
#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    hosts: Vec<Host>,
    by_address: HashMap<IpAddr, Vec<WorkloadId>>,
    by_dns_name: HashMap<Text, WorkloadId>,
    /// The table of kube-proxy: what is behind each address and port of a Service.
    services: HashMap<SocketAddr, Vec<WorkloadPort>>,
}

/// A pod, or a host outside the cluster.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// As [`super::Answer::at`] names it.
    pub name: Text,
    /// Only a host outside the cluster has one.
    pub dns_name: Option<Text>,
    /// Where traffic is routed to. Filters see [`Self::visible_address`] instead.
    pub address: IpAddr,
    /// The case's `ip`.
    pub stated_ip: Option<IpAddr>,
    /// What its proxy presents as a client.
    pub identity: Identity,
    /// What its proxy presents as a server: its own identity, or the case's `impostor`.
    pub server_identity: Identity,
    /// What its application answers.
    pub status: u16,
    /// The ports on which its application takes nothing but TLS.
    pub tls_ports: Vec<u16>,
    pub intercepted: InterceptedPorts,
    pub ambient: Option<AmbientProxy>,
}

/// The proxies that only ambient mode has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AmbientProxy {
    Ztunnel,
    Waypoint,
}

/// The container ports whose connections go to a pod's proxy, if it has one. The others go straight
/// to the application.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum InterceptedPorts {
    #[default]
    All,
    AllBut(Vec<u16>),
    Only(Vec<u16>),
}

impl InterceptedPorts {
    pub fn contains(&self, port: u16) -> bool {
        match self {
            Self::All => true,
            Self::AllBut(ports) => !ports.contains(&port),
            Self::Only(ports) => ports.contains(&port),
        }
    }
}

/// A container port of a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WorkloadPort {
    pub workload: WorkloadId,
    pub port: u16,
}

impl Host {
    /// The address that filters see for this host, on a connection from an IPv4 or an IPv6 caller.
    pub fn visible_address(&self, ipv6: bool) -> IpAddr {
        self.stated_ip.unwrap_or(if ipv6 { DEFAULT_SERVER_V6 } else { DEFAULT_SERVER_V4 })
    }
}

impl Network {
    /// `hosts` are in the order of their [`WorkloadId`]s.
    pub fn new(hosts: Vec<Host>, services: HashMap<SocketAddr, Vec<WorkloadPort>>) -> Self {
        let mut network = Self { services, ..Self::default() };
        for (index, host) in hosts.iter().enumerate() {
            network.by_address.entry(host.address).or_default().push(WorkloadId(index));
            network.by_dns_name.extend(host.dns_name.clone().map(|name| (name, WorkloadId(index))));
        }
        Self { hosts, ..network }
    }

    pub fn workloads(&self) -> impl Iterator<Item = WorkloadId> {
        (0..self.hosts.len()).map(WorkloadId)
    }

    /// Adds an address for hosts that are there already, unless it is taken.
    pub fn add_service(&mut self, address: SocketAddr, endpoints: Vec<WorkloadPort>) {
        self.services.entry(address).or_insert(endpoints);
    }

    /// Where a connection to `address` can land.
    pub fn behind(&self, address: SocketAddr) -> impl Iterator<Item = WorkloadPort> + Clone {
        let endpoints = self.services.get(&address);
        let owners = self.by_address.get(&address.ip()).filter(|_| endpoints.is_none());
        let on_port = move |&workload| WorkloadPort { workload, port: address.port() };
        endpoints.into_iter().flatten().copied().chain(owners.into_iter().flatten().map(on_port))
    }

    /// Where a connection to `address` lands, as [`prefer`] chooses.
    pub fn resolve(&self, address: SocketAddr, preferred: &[WorkloadId]) -> Option<WorkloadPort> {
        prefer(self.behind(address), preferred)
    }

    /// The host behind an endpoint of a cluster, which is an address or a DNS name.
    pub fn host_of_endpoint(&self, endpoint: &str) -> Option<WorkloadId> {
        match endpoint.parse() {
            Ok(address) => self.by_address.get(&address)?.first().copied(),
            Err(_) => self.by_dns_name.get(endpoint).copied(),
        }
    }
}

/// The endpoint in the first of the `preferred` workloads that has one, or else the first.
pub(crate) fn prefer(
    mut endpoints: impl Iterator<Item = WorkloadPort> + Clone,
    preferred: &[WorkloadId],
) -> Option<WorkloadPort> {
    let within = |id: &WorkloadId| endpoints.clone().find(|endpoint| endpoint.workload == *id);
    preferred.iter().find_map(within).or_else(|| endpoints.next())
}

impl Index<WorkloadId> for Network {
    type Output = Host;

    fn index(&self, id: WorkloadId) -> &Host {
        &self.hosts[id.0]
    }
}
