//! What istiod tells one proxy about the rest of the mesh: which services it sees, and which
//! DestinationRule applies to each.

use std::cmp::Reverse;

use super::builder::service_host;
use super::{Mesh, Port, Service, Workload, WorkloadKind, covers, specificity};
use crate::input::objects::{DestinationRule, Labels, OutboundTrafficPolicy, Sidecar, selects};
use crate::model::{Caller, Identity, WorkloadPort};

static NO_LABELS: Labels = Labels::new();

/// One proxy's view of the mesh.
#[derive(Clone, Copy)]
pub(crate) struct SidecarScope<'m> {
    pub mesh: &'m Mesh,
    pub namespace: &'m str,
    labels: &'m Labels,
    sidecar: Option<&'m Sidecar>,
    /// Whether unknown destinations go to `BlackHoleCluster`. If not, they pass as they are.
    pub registry_only: bool,
}

impl Mesh {
    /// The scope of a caller's sidecar, if it has one.
    pub fn scope_of_caller<'m>(&'m self, caller: &'m Caller) -> Option<SidecarScope<'m>> {
        let namespace = &*caller.identity.as_ref()?.namespace;
        let workload = caller.workload.map(|id| &self[id]);
        if let Some(gateway) = workload.filter(|caller| caller.kind == WorkloadKind::Gateway) {
            return Some(self.scope_of_gateway(gateway));
        }
        if workload.map_or(self.config.interception_is_off, |caller| caller.interception.is_off) {
            return None;
        }
        let labels = workload.map_or(&NO_LABELS, |caller| &caller.labels);
        let sidecar = self.sidecar_of(namespace, labels);
        let policy = sidecar.and_then(|sidecar| sidecar.outbound).unwrap_or(self.config.outbound);
        let registry_only = policy == OutboundTrafficPolicy::RegistryOnly;
        Some(SidecarScope { mesh: self, namespace, labels, sidecar, registry_only })
    }

    /// Neither a `Sidecar` resource nor `outboundTrafficPolicy` applies to a gateway. See
    /// `doGetSidecarScope` in istio/pilot/pkg/model/push_context.go.
    pub fn scope_of_gateway<'m>(&'m self, gateway: &'m Workload) -> SidecarScope<'m> {
        let (namespace, labels) = (gateway.namespace.as_str(), &gateway.labels);
        SidecarScope { mesh: self, namespace, labels, sidecar: None, registry_only: false }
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
    /// Whether the service is exported to the proxy's namespace, and its `Sidecar` imports it.
    pub fn sees(&self, service: &Service) -> bool {
        is_exported(&service.export_to, &service.namespace, self.namespace) && self.imports(service)
    }

    fn imports(&self, service: &Service) -> bool {
        let Some(sidecar) = self.sidecar.filter(|sidecar| !sidecar.egress.is_empty()) else {
            return true;
        };
        // If an egress listener names this port, the listeners that name no port do not apply.
        let has_own = sidecar.egress.iter().any(|listener| listener.port == Some(service.port));
        let port = has_own.then_some(service.port);
        let listeners = sidecar.egress.iter().filter(|listener| listener.port == port);
        let hosts = listeners.flat_map(|listener| &listener.hosts);
        hosts.filter_map(|host| host.split_once('/')).any(|(from, pattern)| {
            let from = if from == "." { self.namespace } else { from };
            (from == "*" || from == service.namespace)
                && (covers(pattern, &service.host) || covers(&service.host, pattern))
        })
    }

    /// The service that a gateway's assumed route to a workload's port names. It has no endpoints
    /// if the gateway cannot see it. An external host that no ServiceEntry covers is taken to have one.
    pub fn assumed_destination(&self, workload: &Workload, port: &Port) -> Service {
        let registry = &self.mesh.registry;
        if let Some(service) = registry.service_of(port) {
            let endpoints = if self.sees(service) { service.endpoints.clone() } else { Vec::new() };
            return Service { endpoints, ..service.clone() };
        }
        let entries = registry.entries(port.number).filter(|entry| self.sees(entry));
        let covering = entries.filter(|entry| covers(&entry.host, &port.host));
        let entry = covering.min_by_key(|entry| Reverse(specificity(&entry.host)));
        let target_port = entry.and_then(|entry| entry.target_port).unwrap_or(port.target_port);
        Service {
            host: port.host.clone(),
            namespace: entry.map_or(&workload.namespace, |entry| &entry.namespace).clone(),
            port: port.service_port,
            protocol: entry.map_or(port.protocol, |entry| entry.protocol),
            export_to: Vec::new(),
            addresses: Vec::new(),
            endpoints: vec![WorkloadPort { workload: workload.id, port: target_port }],
            keeps_address: false,
            is_external: true,
            subject_alt_names: entry
                .map(|entry| entry.subject_alt_names.clone())
                .unwrap_or_default(),
            target_port: None,
        }
    }

    /// istiod looks for a DestinationRule in the proxy's namespace, then the service's, then the
    /// root namespace, and stops at the first match. For a proxy in the root namespace, only the
    /// rules that are private to it come first. See `destinationRule` in
    /// istio/pilot/pkg/model/push_context.go.
    pub fn destination_rule(&self, service: &Service) -> Option<&'m DestinationRule> {
        let applies = |rule: &DestinationRule| {
            let is_own = rule.meta.namespace == self.namespace;
            let selector = rule.workload_selector.as_ref();
            selector.is_none_or(|selector| is_own && selects(selector, self.labels))
                && is_exported(&rule.export_to, &rule.meta.namespace, self.namespace)
                && covers(&full_host(rule), &service.host)
        };
        let root = self.mesh.config.root_namespace.as_str();
        let is_private = |rule: &DestinationRule| {
            rule.workload_selector.is_some()
                || matches!(&rule.export_to[..], [only] if only == "." || only == root)
        };
        let namespaces =
            [(self.namespace, self.namespace == root), (&service.namespace, false), (root, false)];
        namespaces.into_iter().find_map(|(namespace, private_only)| {
            let rules = self.mesh.destination_rules.iter().map(|rule| &**rule);
            let rules = rules.filter(|rule| rule.meta.namespace == namespace && applies(rule));
            // Rules for one host are merged, and the oldest traffic policy among them counts.
            rules.filter(|rule| !private_only || is_private(rule)).min_by_key(|rule| {
                let is_selective = rule.workload_selector.is_some();
                Reverse((specificity(&full_host(rule)), is_selective, rule.has_policy))
            })
        })
    }
}

/// Whether something in the namespace `owner` with that `exportTo` can be seen from `viewer`.
fn is_exported(export_to: &[String], owner: &str, viewer: &str) -> bool {
    let admits = |to: &String| to == "*" || to == viewer || (to == "." && owner == viewer);
    export_to.is_empty() || export_to.iter().any(admits)
}

/// A name without a dot is a Service of the rule's own namespace.
pub(super) fn full_host(rule: &DestinationRule) -> String {
    if rule.host.contains('.') || rule.host == "*" {
        rule.host.clone()
    } else {
        service_host(&rule.host, &rule.meta.namespace).to_string()
    }
}
