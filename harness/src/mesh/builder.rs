//! A workload while it is being put together.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::interception::InboundInterception;
use super::services::Seniority;
use super::{Mtls, Port, Workload, WorkloadKind};
use crate::input::case::PortSpec;
use crate::input::objects::{Labels, MeshConfig, MtlsMode, PodOwner, PortProtocol};
use crate::model::source::Span;
use crate::model::{Identity, Text, WorkloadId};

/// The `kind_reason` of a declared workload with no `kind`.
pub(super) const DEFAULT_KIND: &str = "the default for a workload of a case";

pub(super) struct WorkloadBuilder<'a> {
    pub workload: Workload,
    /// The manifest that it comes from, unless a Gateway implies it or a case declares it.
    pub pod: Option<&'a PodOwner>,
    /// Whether it is known from a case alone.
    pub is_declared: bool,
    /// Whether its pods have been through the injector already.
    pub is_injected: bool,
    /// A case's `ports`, held back until a gateway's servers are known.
    pub stated_ports: Option<Vec<PortSpec>>,
    pub stated_trusted_proxies: Option<u32>,
    /// Whether it is a declared gateway that no Gateway selects.
    pub serves_any_host: bool,
    /// Whether it is a gateway whose servers are those of the input's Gateways.
    pub has_written_servers: bool,
    /// The addresses of its pods, where the input comes from a cluster.
    pub pod_ips: Vec<IpAddr>,
    /// For each container port, the Service that sets its protocol.
    pub protocol_sources: BTreeMap<u16, Seniority>,
}

impl WorkloadBuilder<'_> {
    /// A sidecar with no labels and no ports, whose account has its name.
    pub fn new(config: &MeshConfig, namespace: &str, name: &str, span: &Span) -> Self {
        let workload = Workload {
            id: WorkloadId(0),
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            short_name: name.into(),
            kind: WorkloadKind::Sidecar,
            kind_reason: DEFAULT_KIND,
            labels: Labels::new(),
            annotations: Labels::new(),
            identity: Identity {
                trust_domain: config.trust_domain.as_str().into(),
                namespace: namespace.into(),
                account: name.into(),
            },
            ip: None,
            ports: Vec::new(),
            hidden_ports: Vec::new(),
            container_ports: Vec::new(),
            auto_passthrough: Vec::new(),
            inbound: BTreeMap::new(),
            interception: InboundInterception {
                is_off: config.interception_is_off,
                ..InboundInterception::default()
            },
            status: 200,
            trusted_proxies: config.trusted_proxies,
            client_cert_header: config.client_cert_header,
            impostor: None,
            chain: None,
            filters: None,
            policies: Vec::new(),
            jwt_rules: Vec::new(),
            mtls: Mtls {
                workload: MtlsMode::Disable,
                ports: BTreeMap::new(),
                ztunnel_policy: None,
            },
            view: None,
            unsupported: None,
            span: span.clone(),
        };
        Self {
            workload,
            pod: None,
            is_declared: false,
            is_injected: false,
            stated_ports: None,
            stated_trusted_proxies: None,
            serves_any_host: false,
            has_written_servers: false,
            pod_ips: Vec::new(),
            protocol_sources: BTreeMap::new(),
        }
    }
}

impl Workload {
    /// A port that no Service declares, as if one of the workload's own name did.
    pub(super) fn own_port(&self, number: u16, protocol: PortProtocol) -> Port {
        Port::new(self.own_host(), number, protocol)
    }

    /// The host of a Service of its own name, or an external host's DNS name.
    pub fn own_host(&self) -> Text {
        match self.kind {
            WorkloadKind::External => self.name.as_str().into(),
            _ => service_host(&self.name, &self.namespace),
        }
    }

    /// `NAME.NAMESPACE`.
    pub(super) fn full_name(&self) -> String {
        format!("{}.{}", self.name, self.namespace)
    }
}

impl Port {
    pub(super) fn new(host: Text, number: u16, protocol: PortProtocol) -> Self {
        Self {
            number,
            service_port: number,
            headless: false,
            service_protocol: None,
            other_services: Vec::new(),
            target_port: number,
            protocol,
            host,
            export_to: Vec::new(),
            servers: Vec::new(),
            unsupported: None,
        }
    }
}

pub(super) fn service_host(name: &str, namespace: &str) -> Text {
    format!("{name}.{namespace}.svc.cluster.local").into()
}
