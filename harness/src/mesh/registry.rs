//! Istio's service registry: each port of each Service and ServiceEntry, and what is behind it.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::builder::service_host;
use super::entry_endpoints::entry_endpoints;
use super::{Port, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{
    self, EntryPort, MeshConfig, ObjectMeta, PortProtocol, ServiceEntry, ServiceType, Transport,
    Typed,
};
use crate::model::{Text, WorkloadPort};

/// One port of a Kubernetes Service, or of one host of a ServiceEntry.
#[derive(Clone, Debug)]
pub(crate) struct Service {
    /// A ServiceEntry's may be a wildcard.
    pub host: Text,
    pub namespace: String,
    pub port: u16,
    pub protocol: PortProtocol,
    pub export_to: Vec<String>,
    /// The cluster address, or a ServiceEntry's `addresses`. A headless Service has none.
    pub addresses: Vec<IpNet>,
    /// The workloads of the case that are behind it.
    pub endpoints: Vec<WorkloadPort>,
    /// Whether a sidecar connects to the address that its application dialled, as it does for a
    /// headless Service and under `resolution: NONE`.
    pub keeps_address: bool,
    /// Whether it comes from a ServiceEntry.
    pub is_external: bool,
    /// A ServiceEntry's `subjectAltNames`.
    pub subject_alt_names: Vec<String>,
    /// A ServiceEntry's `targetPort`.
    pub target_port: Option<u16>,
    pub(super) entry: Option<Arc<ServiceEntry>>,
    /// Whether it also leads to a pod or a port that is unsupported.
    pub has_unmodelled_pods: bool,
}

/// Every service, indexed so that no lookup has to visit all the Kubernetes ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry {
    services: Vec<Service>,
    by_port: HashMap<u16, Vec<usize>>,
    /// Kubernetes Services by the first label of their host.
    by_name: HashMap<Box<str>, Vec<usize>>,
    /// Kubernetes Services by their cluster address, or if headless by those of their pods.
    by_address: HashMap<SocketAddr, Vec<usize>>,
    /// ServiceEntries by port, in the order in which a proxy takes them.
    entries: HashMap<u16, Vec<usize>>,
    /// ServiceEntries by host, in the same order.
    entries_by_host: HashMap<Text, Vec<usize>>,
    /// By host, the ServiceEntries that have the name of a Kubernetes Service.
    pub(super) entries_over_services: HashMap<Text, Vec<Arc<ServiceEntry>>>,
    /// The hosts of the Services that have a UDP or SCTP port too.
    pub(super) with_other_transports: HashSet<Text>,
    /// By name, the ExternalName Services that point to a service which is in the registry.
    pub(super) aliases: HashMap<String, Vec<ObjectMeta>>,
}

impl Registry {
    /// `entries` come oldest first.
    pub(super) fn new(
        workloads: &[Workload],
        input: &Input,
        entries: &[Arc<ServiceEntry>],
    ) -> Self {
        let mut registry = Self::default();
        for workload in workloads.iter().filter(|pod| pod.kind != WorkloadKind::External) {
            for port in workload.ports.iter().chain(&workload.hidden_ports) {
                let usable = workload.unsupported.is_none() && port.unsupported.is_none();
                port.services().for_each(|port| registry.add_pod(workload, port, usable));
            }
        }
        for service in input
            .services
            .iter()
            .filter(|service| !input.discovery.leaves_out(&service.meta.namespace))
        {
            registry.add_without_pods(service);
        }
        registry.sort_by_seniority(input);
        let hosts: Vec<_> =
            workloads.iter().filter(|host| host.kind == WorkloadKind::External).collect();
        for (entry, host) in in_order(entries, &input.config) {
            entry.ports.iter().for_each(|port| registry.add_entry(entry, host, port, &hosts));
        }
        for object in &input.objects {
            if let Typed::Service(service) = &object.typed
                && service.kind == ServiceType::ExternalName
                && let Some(target) = object.json()["spec"]["externalName"].as_str()
                && registry.named(target.trim_end_matches('.')).next().is_some()
            {
                registry
                    .aliases
                    .entry(service.meta.name.clone())
                    .or_default()
                    .push(service.meta.clone());
            }
        }
        registry
    }

    /// Puts the headless Services that share a pod's port in the order in which a proxy takes them.
    fn sort_by_seniority(&mut self, input: &Input) {
        let created: LazyCell<HashMap<_, _>, _> = LazyCell::new(|| {
            let metas = input.services.iter().map(|service| &service.meta);
            metas
                .filter_map(|meta| Some((service_host(&meta.name, &meta.namespace), meta.created?)))
                .collect()
        });
        for sharing in self.by_address.values_mut().filter(|sharing| sharing.len() > 1) {
            sharing.sort_by_key(|&index| {
                let Service { host, export_to, .. } = &self.services[index];
                let created = created.get(host).copied().unwrap_or(i64::MAX);
                (is_public(export_to, &input.config), created, first_label(host))
            });
        }
    }

    fn add_pod(&mut self, workload: &Workload, port: &Port, usable: bool) {
        let known = self.position(&port.host, port.service_port);
        let index = known.unwrap_or_else(|| self.add_service(&workload.namespace, port));
        let service = &mut self.services[index];
        service.has_unmodelled_pods |= !usable;
        if usable {
            service.endpoints.push(WorkloadPort { workload: workload.id, port: port.target_port });
        }
        if service.keeps_address {
            let pod = SocketAddr::new(workload.address(), service.port);
            self.by_address.entry(pod).or_default().push(index);
        }
    }

    /// A Service with no pods still has a name, to which routes can be bound.
    fn add_without_pods(&mut self, service: &objects::Service) {
        let (meta, host) =
            (&service.meta, service_host(&service.meta.name, &service.meta.namespace));
        if service.ports.iter().any(|port| port.transport != Transport::Tcp) {
            self.with_other_transports.insert(host.clone());
        }
        if service.kind == ServiceType::ExternalName || self.named(&host).next().is_some() {
            return;
        }
        for port in service.ports.iter().filter(|port| port.transport == Transport::Tcp) {
            let (headless, export_to) = (service.headless, service.export_to.clone());
            let port = Port {
                headless,
                export_to,
                ..Port::new(host.clone(), port.number, port.protocol())
            };
            let index = self.add_service(&meta.namespace, &port);
            self.services[index].has_unmodelled_pods = service.selector.is_empty();
        }
    }

    fn add_service(&mut self, namespace: &str, port: &Port) -> usize {
        let index = self.services.len();
        let keeps_address = port.headless;
        let namesakes = self.by_name.get(first_label(&port.host)).into_iter().flatten();
        let first_port = namesakes.copied().find(|&other| self.services[other].host == port.host);
        let address =
            (!keeps_address).then(|| super::network::cluster_address(first_port.unwrap_or(index)));
        if let Some(address) = address {
            self.by_address.entry((address, port.service_port).into()).or_default().push(index);
        }
        self.by_name.entry(first_label(&port.host).into()).or_default().push(index);
        self.push(Service {
            host: port.host.clone(),
            namespace: namespace.into(),
            port: port.service_port,
            protocol: port.service_protocol.unwrap_or(port.protocol),
            export_to: port.export_to.clone(),
            addresses: address.map(IpNet::from).into_iter().collect(),
            endpoints: Vec::new(),
            keeps_address,
            is_external: false,
            subject_alt_names: Vec::new(),
            target_port: None,
            entry: None,
            has_unmodelled_pods: false,
        })
    }

    fn add_entry(
        &mut self,
        entry: &Arc<ServiceEntry>,
        host: &str,
        port: &EntryPort,
        external_hosts: &[&Workload],
    ) {
        let endpoints = entry_endpoints(entry, host, port, external_hosts);
        // A Kubernetes Service wins over an entry for its host. The pods that an entry selects are
        // not modelled, which the report says.
        if self.named(host).any(|service| !service.is_external) {
            self.entries_over_services.entry(host.into()).or_default().push(entry.clone());
        }
        if self.position(host, port.number).is_some()
            || entry.selector.is_some() && endpoints.is_empty()
        {
            return;
        }
        let index = self.push(Service {
            host: host.to_ascii_lowercase().into(),
            namespace: entry.meta.namespace.clone(),
            port: port.number,
            protocol: port.protocol,
            export_to: entry.export_to.clone(),
            addresses: entry.addresses.clone(),
            endpoints,
            keeps_address: entry.resolution == "NONE",
            is_external: true,
            subject_alt_names: entry.subject_alt_names.clone(),
            target_port: port.target,
            entry: Some(entry.clone()),
            has_unmodelled_pods: false,
        });
        self.entries_by_host.entry(self.services[index].host.clone()).or_default().push(index);
        self.entries.entry(port.number).or_default().push(index);
    }

    fn push(&mut self, service: Service) -> usize {
        self.by_port.entry(service.port).or_default().push(self.services.len());
        self.services.push(service);
        self.services.len() - 1
    }

    fn position(&self, host: &str, port: u16) -> Option<usize> {
        let mut namesakes = self.by_name.get(first_label(host))?.iter().copied();
        namesakes.find(|&index| {
            let service = &self.services[index];
            service.port == port && *service.host == *host
        })
    }

    fn listed<'a>(&'a self, list: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a Service> {
        list.into_iter().flatten().map(|&index| &self.services[index])
    }

    /// The Kubernetes Service of a workload's port.
    pub fn service_of(&self, port: &Port) -> Option<&Service> {
        self.position(&port.host, port.service_port).map(|index| &self.services[index])
    }

    /// Each port of the Service or ServiceEntry of that host.
    pub fn named<'a>(&'a self, host: &str) -> impl Iterator<Item = &'a Service> {
        let entries = self.entries_for(host);
        self.listed(self.by_name.get(first_label(host)))
            .chain(entries)
            .filter(move |service| *service.host == *host)
    }

    /// Each port of the Kubernetes Services of that name, in any namespace.
    pub fn called(&self, name: &str) -> impl Iterator<Item = &Service> {
        self.listed(self.by_name.get(name))
    }

    /// Whether any service has several workloads behind it.
    pub(super) fn has_shared_service(&self) -> bool {
        self.services.iter().any(|service| service.endpoints.len() > 1)
    }

    /// Kubernetes Services first, then ServiceEntries in their order.
    pub fn on_port(&self, port: u16) -> impl Iterator<Item = &Service> {
        self.listed(self.by_port.get(&port))
    }

    /// The Kubernetes Services that an address belongs to.
    pub fn at_address(&self, address: SocketAddr) -> impl Iterator<Item = &Service> {
        self.listed(self.by_address.get(&address))
    }

    /// The Kubernetes Services on a port whose name is any label of `host`, which is in lower case.
    pub fn mentioned_in(&self, host: &str, port: u16) -> impl Iterator<Item = &Service> {
        let named = host.split(['.', ':']).flat_map(|label| self.listed(self.by_name.get(label)));
        named.filter(move |service| service.port == port)
    }

    /// Each port of each ServiceEntry that has this very host, in the order of [`Self::entries`].
    pub(super) fn entries_for<'a>(
        &'a self,
        host: &str,
    ) -> impl Iterator<Item = &'a Service> + use<'a> {
        self.listed(self.entries_by_host.get(host))
    }

    /// The ServiceEntries on a port. Of two that want the same connections, the first gets them.
    pub fn entries(&self, port: u16) -> impl Iterator<Item = &Service> {
        self.listed(self.entries.get(&port))
    }
}

/// A proxy takes the hosts that are not exported everywhere first, and otherwise goes by age, host
/// and namespace. See `servicesExportedToNamespace` and `SortServicesByCreationTime` in
/// istio/pilot/pkg/model/push_context.go.
fn in_order<'e>(
    entries: &'e [Arc<ServiceEntry>],
    config: &MeshConfig,
) -> Vec<(&'e Arc<ServiceEntry>, &'e String)> {
    let of_entry = |entry: &'e Arc<ServiceEntry>| entry.hosts.iter().map(move |host| (entry, host));
    let mut hosts: Vec<_> = entries.iter().flat_map(of_entry).collect();
    hosts.sort_by_key(|&(entry, host)| {
        (
            is_public(&entry.export_to, config),
            entry.meta.created.unwrap_or(i64::MAX),
            host,
            &entry.meta.namespace,
        )
    });
    hosts
}

fn is_public(export_to: &[String], config: &MeshConfig) -> bool {
    let export_to = config.exports_of_service(export_to);
    export_to.is_empty() || export_to.iter().any(|to| to == "*")
}

fn first_label(host: &str) -> &str {
    host.split_once('.').map_or(host, |(label, _)| label)
}
