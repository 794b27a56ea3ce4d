//! How a proxy connects to a service that it knows: its DestinationRule, or else auto mTLS.

use super::registry::{SidecarScope, covers, exported, specificity};
use super::{Endpoint, InboundListener, UpstreamTls};
use crate::input::objects::{ClientTls, ClientTlsMode, DestinationRule, Labels, MtlsMode, selects};
use crate::mesh::builder::service_host;
use crate::mesh::{Mesh, Port, Workload, WorkloadKind};
use crate::model::{CertState, ClientCert, Identity, Probe, Text};

/// The proxy that dials.
pub(super) struct ClientProxy<'a> {
    pub namespace: &'a str,
    pub labels: &'a Labels,
    pub client_cert: Option<ClientCert>,
    /// The request's Host, when the proxy reads HTTP.
    pub host_header: Option<&'a str>,
}

/// The service that is dialled.
pub(super) struct Service<'a> {
    pub host: &'a str,
    pub namespace: &'a str,
    pub port: u16,
    /// A ServiceEntry's own.
    pub subject_alt_names: &'a [String],
}

impl Mesh {
    /// How the gateway at `stop` dials the probe's destination.
    pub(super) fn onward(
        &self,
        probe: &Probe,
        stop: &Endpoint,
        destination: &Endpoint,
    ) -> UpstreamTls {
        let (gateway, target) = (&self[stop.workload], &self[destination.workload]);
        let Some(port) = target.port(probe.to.port) else { return UpstreamTls::Plain };
        let reads_http =
            matches!(&stop.front, InboundListener::Gateway(server) if server.reads_http);
        let dialer = ClientProxy {
            namespace: &gateway.namespace,
            labels: &gateway.labels,
            client_cert: ClientCert::new(&gateway.identity, CertState::Valid),
            host_header: reads_http.then_some(&probe.host),
        };
        let registry = SidecarScope { mesh: self, namespace: &gateway.namespace, scope: None };
        let entry = registry.entry(&port.host, port.number);
        let entry = entry.filter(|_| target.kind == WorkloadKind::External).map(|entry| entry.of);
        let service = Service {
            host: &port.host,
            namespace: entry.map_or(&target.namespace, |entry| &entry.meta.namespace),
            port: port.service_port,
            subject_alt_names: entry.map_or(&[], |entry| &entry.subject_alt_names),
        };
        self.dial(&dialer, &service, destination)
    }

    pub(super) fn dial(
        &self,
        dialer: &ClientProxy,
        service: &Service,
        stop: &Endpoint,
    ) -> UpstreamTls {
        let rule = self.destination_rule(dialer, service);
        let tls = rule.and_then(|rule| rule.ports.get(&service.port).unwrap_or(&rule.tls).as_ref());
        let Some(tls) = tls else { return self.auto_dial(dialer, service, stop) };
        let sni = (tls.sni.as_deref()).or(dialer.host_header.map(without_port)).map(Text::from);
        match tls.mode {
            ClientTlsMode::Disable => UpstreamTls::Plain,
            ClientTlsMode::IstioMutual => self.mesh_dial(dialer, service, stop, Some(tls)),
            ClientTlsMode::Simple => UpstreamTls::Tls { client_cert: None, sni },
            ClientTlsMode::Mutual => {
                UpstreamTls::Tls { client_cert: dialer.client_cert.clone(), sni }
            }
        }
    }

    /// Auto mTLS goes by the endpoint's sidecar, so it never reaches a gateway.
    pub(super) fn auto_dial(
        &self,
        dialer: &ClientProxy,
        service: &Service,
        stop: &Endpoint,
    ) -> UpstreamTls {
        let wanted = matches!(stop.front, InboundListener::Sidecar { mode, .. } if mode != MtlsMode::Disable);
        let Workload { mtls, labels, .. } = &self[stop.workload];
        let offered = labels.get("security.istio.io/tlsMode").is_none_or(|mode| mode == "istio");
        if self.config.auto_mtls && wanted && offered && mtls.namespace != MtlsMode::Disable {
            self.mesh_dial(dialer, service, stop, None)
        } else {
            UpstreamTls::Plain
        }
    }

    fn mesh_dial(
        &self,
        dialer: &ClientProxy,
        service: &Service,
        stop: &Endpoint,
        tls: Option<&ClientTls>,
    ) -> UpstreamTls {
        let sni = tls.and_then(|tls| tls.sni.clone());
        let sni = sni.unwrap_or_else(|| format!("outbound_.{}_._.{}", service.port, service.host));
        let accepts = match tls.map(|tls| &tls.subject_alt_names) {
            Some(names) if !names.is_empty() => names.clone(),
            _ if self[stop.workload].kind == WorkloadKind::External => {
                service.subject_alt_names.to_vec()
            }
            _ => self.endpoint_names(service.host),
        };
        UpstreamTls::Mesh { client_cert: dialer.client_cert.clone(), sni: sni.into(), accepts }
    }

    /// Secure naming: the identities of a Service's endpoints, under every alias.
    fn endpoint_names(&self, host: &str) -> Vec<String> {
        let serves = |workload: &&Workload| {
            workload.ports.iter().flat_map(Port::services).any(|port| &*port.host == host)
        };
        let mut names = Vec::new();
        for workload in self.workloads.iter().filter(serves) {
            names.push(format!("spiffe://{}", workload.identity));
            for alias in &self.config.trust_domain_aliases {
                let trust_domain = alias.as_str().into();
                let identity = Identity { trust_domain, ..workload.identity.clone() };
                names.push(format!("spiffe://{identity}"));
            }
        }
        names
    }

    /// The first namespace with a rule wins: the caller's, the service's, the root. For a caller in
    /// the root namespace, only the rules that are private to it come first.
    fn destination_rule(
        &self,
        dialer: &ClientProxy,
        service: &Service,
    ) -> Option<&DestinationRule> {
        let applies = |rule: &DestinationRule| {
            let own = rule.meta.namespace == dialer.namespace;
            let selected = rule
                .workload_selector
                .as_ref()
                .is_none_or(|selector| own && selects(selector, dialer.labels));
            selected
                && exported(&rule.export_to, &rule.meta.namespace, dialer.namespace)
                && covers(&full_host(rule), service.host)
        };
        let root = self.config.root_namespace.as_str();
        let is_private = |rule: &DestinationRule| {
            rule.workload_selector.is_some()
                || matches!(&rule.export_to[..], [only] if only == "." || only == root)
        };
        let places = [
            (dialer.namespace, dialer.namespace == root),
            (service.namespace, false),
            (root, false),
        ];
        places.into_iter().find_map(|(namespace, private_only)| {
            let rules = self.destination_rules.iter().map(|rule| &**rule);
            let rules = rules.filter(|rule| rule.meta.namespace == namespace && applies(rule));
            // Rules for one host are merged, and the oldest traffic policy among them counts.
            rules.filter(|rule| !private_only || is_private(rule)).min_by_key(|rule| {
                let is_selective = rule.workload_selector.is_some();
                std::cmp::Reverse((specificity(&full_host(rule)), is_selective, rule.has_policy))
            })
        })
    }
}

/// A name without a dot is a Service of the rule's own namespace.
fn full_host(rule: &DestinationRule) -> String {
    if rule.host.contains('.') || rule.host == "*" {
        rule.host.clone()
    } else {
        service_host(&rule.host, &rule.meta.namespace).to_string()
    }
}

pub(crate) fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}
