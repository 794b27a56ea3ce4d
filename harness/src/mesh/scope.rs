//! What istiod tells one proxy about the rest of the mesh: which services it sees.

use std::net::SocketAddr;

use super::selectors::age;
use super::{Mesh, Port, Service, Workload, WorkloadKind, covers};
use crate::input::objects::{EgressListener, Labels, OutboundTrafficPolicy, PortProtocol, Sidecar};
use crate::model::{Caller, Identity, WorkloadId, WorkloadPort};

static NO_LABELS: Labels = Labels::new();

/// One proxy's view of the mesh.
#[derive(Clone, Copy)]
pub(crate) struct SidecarScope<'m> {
    pub mesh: &'m Mesh,
    pub namespace: &'m str,
    pub(super) labels: &'m Labels,
    /// A waypoint counts as one.
    pub(super) is_gateway: bool,
    pub kind: ProxyKind,
    sidecar: Option<&'m Sidecar>,
    /// Whether unknown destinations go to `BlackHoleCluster`. If not, they pass as they are.
    pub registry_only: bool,
    pub changes: ScopeChanges,
}

/// What only newer releases of Istio do. The prediction's table of versions says which.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ScopeChanges {
    pub reads_tcp_routes: bool,
    pub subset_inherits_mode: bool,
    pub has_one_entry_for_exact_host: bool,
    pub excludes_hosts: bool,
}

/// The proxies that have clusters. They differ in where they tunnel to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProxyKind {
    Sidecar,
    Gateway,
    Waypoint(WorkloadId),
}

impl Mesh {
    /// The scope of the sidecar that a caller's connection to `dialled` meets, if it meets one.
    pub fn scope_of_caller<'m>(
        &'m self,
        caller: &'m Caller,
        dialled: SocketAddr,
    ) -> Option<SidecarScope<'m>> {
        let namespace = &*caller.identity.as_ref().filter(|_| !self.is_ambient(caller))?.namespace;
        match caller.workload.map(|id| &self[id]) {
            Some(pod) if self.intercepts_call(pod, dialled) == Some(false) => None,
            Some(pod) => Some(self.scope_of(pod)),
            None if self.config.interception_is_off => None,
            None => Some(self.scope_of_sidecar(namespace, &NO_LABELS)),
        }
    }

    /// Neither a `Sidecar` resource nor `outboundTrafficPolicy` applies to a gateway. See
    /// `doGetSidecarScope` in istio/pilot/pkg/model/push_context.go.
    pub fn scope_of<'m>(&'m self, proxy: &'m Workload) -> SidecarScope<'m> {
        let scope = self.scope_of_sidecar(&proxy.namespace, &proxy.labels);
        let kind = match proxy.kind {
            WorkloadKind::Gateway => ProxyKind::Gateway,
            WorkloadKind::Waypoint => ProxyKind::Waypoint(proxy.id),
            _ => return scope,
        };
        SidecarScope { is_gateway: true, kind, sidecar: None, registry_only: false, ..scope }
    }

    fn scope_of_sidecar<'m>(&'m self, namespace: &'m str, labels: &'m Labels) -> SidecarScope<'m> {
        let sidecar = self.sidecar_of(namespace, labels);
        let policy = sidecar.and_then(|sidecar| sidecar.outbound).unwrap_or(self.config.outbound);
        let registry_only = policy == OutboundTrafficPolicy::RegistryOnly;
        SidecarScope {
            mesh: self,
            namespace,
            labels,
            is_gateway: false,
            kind: ProxyKind::Sidecar,
            sidecar,
            registry_only,
            changes: ScopeChanges::default(),
        }
    }

    /// The trust domains whose certificates a sidecar accepts.
    pub fn trusted_domains(&self) -> impl Iterator<Item = &String> {
        let config = &self.config;
        let own = std::iter::once(&config.trust_domain).chain(&config.trust_domain_aliases);
        own.chain(&config.ca_trust_domains)
    }

    pub fn trusts(&self, identity: &Identity) -> bool {
        self.trusted_domains().any(|domain| **domain == *identity.trust_domain)
    }
}

impl<'m> SidecarScope<'m> {
    /// Whether the proxy has listeners or routes for the service.
    pub fn sees(&self, service: &Service) -> bool {
        self.is_offered(service) && !self.is_shadowed(service)
    }

    /// Whether the service is exported to the proxy's namespace, and its `Sidecar` imports it.
    pub(super) fn is_offered(&self, service: &Service) -> bool {
        self.is_exported(service)
            && self.imports(&service.namespace, &service.host, service.port)
            && !self.misses_younger_entry(service)
    }

    /// See `servicesForExactHosts` in istio/pilot/pkg/model/push_context.go.
    fn misses_younger_entry(&self, service: &Service) -> bool {
        let Some(entry) =
            service.entry.as_ref().filter(|_| self.changes.has_one_entry_for_exact_host)
        else {
            return false;
        };
        let is_exact =
            |listener: &EgressListener| listener.hosts.iter().all(|host| !host.contains('*'));
        let mut namesakes = (self.mesh.registry.entries_for(&service.host))
            .filter_map(|other| other.entry.as_ref());
        self.listeners_for(service.port).next().is_some_and(is_exact)
            && namesakes.any(|other| {
                other.meta.namespace == service.namespace && age(&other.meta) < age(&entry.meta)
            })
    }

    /// Whether the proxy has the service's cluster, as a filter needs it. Any listener may import it.
    pub(super) fn has_cluster(&self, service: &Service) -> bool {
        let mut listeners = self.sidecar.into_iter().flat_map(|sidecar| &sidecar.egress);
        let imports = |listener: &EgressListener| {
            listener.port.is_none()
                && self.lists(listener, Some(&service.namespace), |pattern| {
                    covers(pattern, &service.host)
                })
        };
        self.sees(service)
            || self.is_exported(service) && !self.is_shadowed(service) && listeners.any(imports)
    }

    /// A waypoint resolves the names of its own ServiceEntries, even if they are not exported to it.
    pub fn has_endpoints(&self, service: &Service) -> bool {
        let is_resolved =
            service.entry.as_ref().is_some_and(|entry| entry.resolution.starts_with("DNS"));
        self.sees(service) || is_resolved && self.mesh.is_served_by(self.kind, service)
    }

    /// What tells the proxies apart that see different things.
    pub fn viewpoint(&self) -> (&'m str, &'m Labels, bool) {
        (self.namespace, self.labels, self.is_gateway)
    }

    pub(super) fn is_exported(&self, service: &Service) -> bool {
        let export_to = self.mesh.config.exports_of_service(&service.export_to);
        service.protocol != PortProtocol::Udp
            && is_exported(export_to, &service.namespace, self.namespace)
    }

    /// An egress host imports the services that it covers, and never a wider one. See
    /// `hostClassification.Matches` in istio/pilot/pkg/model/sidecar.go.
    pub(super) fn imports(&self, namespace: &str, host: &str, port: u16) -> bool {
        self.has_egress_host(Some(namespace), port, |pattern| covers(pattern, host))
    }

    /// Whether the proxy imports everything, or has a host for that namespace and port that `fits`.
    /// With no namespace, any will do.
    pub(super) fn has_egress_host(
        &self,
        namespace: Option<&str>,
        port: u16,
        fits: impl Fn(&str) -> bool,
    ) -> bool {
        self.sidecar.is_none_or(|sidecar| sidecar.egress.is_empty())
            || self.listeners_for(port).any(|listener| self.lists(listener, namespace, &fits))
    }

    /// If an egress listener names the port, the listeners that name no port do not apply.
    fn listeners_for(&self, port: u16) -> impl Iterator<Item = &'m EgressListener> + use<'m> {
        let port = self.listener_on(port).map(|_| port);
        let all = self.sidecar.into_iter().flat_map(|sidecar| &sidecar.egress);
        all.filter(move |listener| listener.port == port)
    }

    fn lists(
        &self,
        listener: &EgressListener,
        namespace: Option<&str>,
        fits: impl Fn(&str) -> bool,
    ) -> bool {
        let hosts = || listener.hosts.iter().filter_map(|host| host.split_once('/'));
        let is_from = |from: &str| {
            let from = if from == "." { self.namespace } else { from };
            from == "*" || namespace.is_none_or(|namespace| from == namespace)
        };
        let excludes = |(from, pattern): (&str, &str)| {
            from.strip_prefix('~').is_some_and(|from| from.is_empty() || is_from(from))
                && fits(pattern)
        };
        hosts().any(|(from, pattern)| is_from(from) && fits(pattern))
            && !(self.changes.excludes_hosts && hosts().any(excludes))
    }

    /// Whether a port that has an egress listener gets other listeners than [`Self::imports`] takes
    /// it to. The egress listener without a port still adds each that the other has not made, and
    /// a headless Service has no address for a TCP one to bind. See `buildSidecarOutboundListeners`
    /// in istio/pilot/pkg/networking/core/listener.go.
    pub fn has_mixed_listeners(&self, port: u16) -> bool {
        let Some((sidecar, own)) = self.sidecar.zip(self.listener_on(port)) else { return false };
        let imported_by = |listener: &EgressListener| -> Vec<_> {
            let services =
                self.mesh.registry.on_port(port).filter(|service| self.is_exported(service));
            services
                .filter(|service| {
                    self.lists(listener, Some(&service.namespace), |pattern| {
                        covers(pattern, &service.host)
                    })
                })
                .collect()
        };
        let general = sidecar.egress.iter().filter(|listener| listener.port.is_none());
        let (own_services, others) =
            (imported_by(own), Vec::from_iter(general.flat_map(imported_by)));
        if own.protocol.is_http() && !own_services.is_empty() {
            return others.iter().any(|service| !service.protocol.is_http());
        }
        !others.is_empty()
            || own_services.iter().any(|service| service.keeps_address && !service.is_external)
    }

    pub(super) fn listener_on(&self, port: u16) -> Option<&'m EgressListener> {
        self.sidecar?.egress.iter().find(|listener| listener.port == Some(port))
    }

    /// What the proxy's listener takes a service's port to carry. An egress listener for that port
    /// overrules the service. See `buildSidecarOutboundListeners` in
    /// istio/pilot/pkg/networking/core/listener.go.
    pub fn listener_protocol(&self, service: &Service) -> PortProtocol {
        self.listener_on(service.port).map_or(service.protocol, |listener| listener.protocol)
    }

    /// The service that a gateway's assumed route to a workload's port names. It has no endpoints
    /// if the gateway cannot see it. An external host that no ServiceEntry names is taken to have one.
    pub fn assumed_destination(&self, workload: &Workload, port: &Port) -> Service {
        let registry = &self.mesh.registry;
        if let Some(service) = registry.service_of(port) {
            let unseen =
                || Service { endpoints: Vec::new(), addresses: Vec::new(), ..service.clone() };
            return if self.sees(service) { service.clone() } else { unseen() };
        }
        let mut entries =
            registry.entries_for(&port.host).filter(|entry| self.sees(entry)).peekable();
        // A gateway has no original destination to keep, so `resolution: NONE` leads nowhere.
        let cluster = entries.peek().is_some().then(|| {
            let entry = entries.find(|entry| entry.port == port.number)?;
            self.cluster_of(entry).filter(|entry| !entry.keeps_address)
        });
        let entry = cluster.flatten();
        let target_port = entry.and_then(|entry| entry.target_port).unwrap_or(port.target_port);
        Service {
            host: port.host.clone(),
            namespace: entry.map_or(self.namespace, |entry| &entry.namespace).into(),
            port: port.service_port,
            protocol: entry.map_or(port.protocol, |entry| entry.protocol),
            export_to: Vec::new(),
            addresses: Vec::new(),
            endpoints: match cluster {
                Some(None) => Vec::new(),
                _ => vec![WorkloadPort { workload: workload.id, port: target_port }],
            },
            keeps_address: false,
            is_external: true,
            subject_alt_names: entry
                .map(|entry| entry.subject_alt_names.clone())
                .unwrap_or_default(),
            target_port: None,
            entry: None,
            has_unmodelled_pods: false,
        }
    }
}

/// Whether something in the namespace `owner` with that `exportTo` can be seen from `viewer`.
pub(super) fn is_exported(export_to: &[String], owner: &str, viewer: &str) -> bool {
    let admits = |to: &String| to == "*" || to == viewer || (to == "." && owner == viewer);
    export_to.is_empty() || export_to.iter().any(admits)
}
