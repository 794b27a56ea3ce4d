//! ServiceEntries as ztunnel has them. It knows a service by its address alone, and answers a pod's
//! DNS query for an entry's host with that address.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use crate::input::objects::{EntryEndpoint, ServiceEntry};
use crate::mesh::{Mesh, Port, Service, Workload, WorkloadKind, network};
use crate::model::{Text, WorkloadPort};

/// One host of a ServiceEntry.
#[derive(Clone, Debug)]
pub(super) struct EntryHost {
    pub entry: Arc<ServiceEntry>,
    pub host: Text,
    pub has_waypoint: bool,
}

/// Each list has the oldest first.
#[derive(Clone, Debug, Default)]
pub(in crate::mesh) struct Entries {
    by_host: HashMap<Text, Vec<EntryHost>>,
    by_address: HashMap<IpAddr, Vec<EntryHost>>,
    with_blocks: Vec<EntryHost>,
    /// The addresses that istiod allots, by ServiceEntry and host.
    pub allotted: HashMap<(Text, Text), IpAddr>,
}

/// What ztunnel does with a call that it takes to be for one entry.
#[derive(PartialEq)]
enum Handling<'m> {
    /// It reaches the host that was meant.
    Passed,
    /// The entry lacks the port.
    Closed,
    SentTo(&'m [WorkloadPort]),
    SentToWaypoint(&'m Text),
    /// What a waypoint does with a port or an address that it has no chain for is not modelled.
    Unknown,
}

impl Entries {
    /// Returns whether istiod allots the host an address. See `shouldV2AutoAllocateIPFromPieces` in
    /// istio/pilot/pkg/networking/serviceentry.
    pub(super) fn add(&mut self, known: EntryHost) -> bool {
        let EntryHost { entry, host, .. } = &known;
        let opt_out = entry.meta.labels.get("networking.istio.io/enable-autoallocate-ip");
        let is_allotted = entry.addresses.is_empty()
            && !known.keeps_address()
            && !host.starts_with('*')
            && !opt_out.is_some_and(|setting| setting.eq_ignore_ascii_case("false"));
        if is_allotted {
            let address = network::allotted_address(self.allotted.len());
            self.allotted.insert((entry.meta.id.clone(), host.clone()), address);
        }
        // Of the entries that one namespace has for a host, ztunnel is told only of the oldest.
        let mut namesakes = self.by_host.get(host).into_iter().flatten();
        if namesakes.any(|older| older.entry.meta.namespace == entry.meta.namespace) {
            return is_allotted;
        }
        for address in Vec::from_iter(self.addresses(entry, host)) {
            self.by_address.entry(address).or_default().push(known.clone());
        }
        if entry.addresses.iter().any(|block| !network::is_single(block)) {
            self.with_blocks.push(known.clone());
        }
        self.by_host.entry(host.clone()).or_default().push(known);
        is_allotted
    }

    fn addresses(&self, entry: &ServiceEntry, host: &Text) -> impl Iterator<Item = IpAddr> {
        let own = entry.addresses.iter().filter(|block| network::is_single(block));
        let allotted = self.allotted.get(&(entry.meta.id.clone(), host.clone()));
        own.map(|block| block.addr()).chain(allotted.copied())
    }

    /// Those that have the address or, if none does, a block around it.
    fn at(&self, address: IpAddr) -> impl Iterator<Item = &EntryHost> {
        let exact = self.by_address.get(&address);
        let around = self.with_blocks.iter().filter(move |known| {
            exact.is_none() && known.entry.addresses.iter().any(|block| block.contains(&address))
        });
        exact.into_iter().flatten().chain(around)
    }

    /// Those whose host is a workload's name, each with what ztunnel answers for it.
    fn naming(&self, external: &Workload) -> impl Iterator<Item = (&EntryHost, Option<IpAddr>)> {
        let named = self.by_host.get(&*external.name);
        (named.filter(|_| external.kind == WorkloadKind::External).into_iter().flatten())
            .map(|known| (known, self.addresses(&known.entry, &known.host).next()))
    }
}

impl EntryHost {
    fn keeps_address(&self) -> bool {
        self.entry.resolution == "NONE"
    }
}

impl Mesh {
    /// What an ambient pod dials for one of a workload's Services.
    pub fn ambient_service_address(&self, workload: &Workload, port: &Port) -> SocketAddr {
        let number = port.service_port;
        // Where ztunnel keeps the address, the host's own stands for the entry's.
        let answer = self.ambient.entries.naming(workload).find_map(|(known, address)| {
            address.filter(|_| !known.keeps_address() || self.port_of(known, number).is_some())
        });
        answer.map_or_else(
            || self.service_address(workload, port),
            |address| (address, number).into(),
        )
    }

    /// The address by which ztunnel and waypoints know a service. A headless one has none.
    pub fn virtual_address(&self, service: &Service) -> Option<SocketAddr> {
        let address = match &service.entry {
            Some(entry) => self.ambient.entries.addresses(entry, &service.host).next(),
            None => service.addresses.first().map(|block| block.addr()),
        };
        Some((address?, service.port).into())
    }

    /// The service among whose endpoints ztunnel chooses for an address.
    pub fn service_at(&self, address: SocketAddr) -> Option<&Service> {
        let of_entry = || self.port_of(self.entry_at(address)?, address.port());
        self.registry.at_address(address).chain(of_entry()).find(|service| !service.keeps_address)
    }

    /// Whether ztunnel knows the address as a ServiceEntry's that lacks the port.
    pub fn is_closed_entry_port(&self, address: SocketAddr) -> bool {
        self.entry_at(address).is_some_and(|known| !known.keeps_address())
            && self.service_at(address).is_none()
    }

    /// An entry that makes it uncertain where an ambient pod's call to an external host goes, and why.
    pub(in crate::mesh) fn entry_in_doubt(
        &self,
        external: &Workload,
        port: &Port,
    ) -> Option<(&ServiceEntry, &'static str)> {
        let entries = &self.ambient.entries;
        let own = self.service_address(external, port).ip();
        let answers = entries.naming(external).map(|(_, answer)| answer.unwrap_or(own));
        let dialled = self.ambient_service_address(external, port).ip();
        let handlings = answers.chain([dialled]).flat_map(|address| {
            let handle = |known| (Some(known), self.handling(known, external, port));
            let unknown = entries.at(address).next().is_none().then_some((None, Handling::Passed));
            entries.at(address).map(handle).chain(unknown)
        });
        let handlings = Vec::from_iter(handlings);
        let named = |(known, _): &(Option<_>, _)| known.map(|known: &EntryHost| &*known.entry);
        if let Some(unknown) = handlings.iter().find(|(_, how)| *how == Handling::Unknown) {
            return Some((
                named(unknown)?,
                "has a waypoint, and an address or a port that the waypoint may not get",
            ));
        }
        let are_alike = handlings.iter().all(|(_, how)| *how == handlings[0].1);
        let rival = handlings.iter().rev().find_map(named).filter(|_| !are_alike)?;
        Some((
            rival,
            "shares a name or an address with another host of a ServiceEntry, and ztunnel may take either",
        ))
    }

    fn handling<'m>(
        &'m self,
        known: &'m EntryHost,
        external: &Workload,
        port: &Port,
    ) -> Handling<'m> {
        let meant = WorkloadPort { workload: external.id, port: port.target_port };
        // ztunnel looks for a workload before it looks for a service, and an endpoint is one.
        let is_endpoint = |endpoint: &EntryEndpoint| {
            known.entry.addresses.iter().any(|block| endpoint.address == block.addr().to_string())
        };
        match self.port_of(known, port.service_port) {
            _ if known.has_waypoint && known.entry.endpoints.iter().any(is_endpoint) => {
                Handling::Unknown
            }
            Some(service) if self.waypoint_of(service).is_some() => {
                Handling::SentToWaypoint(&known.host)
            }
            _ if known.has_waypoint => Handling::Unknown,
            _ if known.keeps_address() => Handling::Passed,
            None => Handling::Closed,
            Some(service) if service.endpoints == [meant] => Handling::Passed,
            Some(service) => Handling::SentTo(&service.endpoints),
        }
    }

    /// A pod's or a Service's address is never taken for an entry's.
    fn entry_at(&self, address: SocketAddr) -> Option<&EntryHost> {
        let known = self.ambient.entries.at(address.ip()).next()?;
        let mut behind = self.network.behind(address);
        behind.all(|at| self[at.workload].kind == WorkloadKind::External).then_some(known)
    }

    fn port_of(&self, known: &EntryHost, port: u16) -> Option<&Service> {
        self.registry.entries_for(&known.host).find(|service| {
            service.port == port
                && service.entry.as_ref().is_some_and(|own| own.meta.id == known.entry.meta.id)
        })
    }
}
