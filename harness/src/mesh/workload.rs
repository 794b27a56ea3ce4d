//! One workload, with everything that selects it already worked out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::interception::InboundInterception;
use super::{covers, specificity, without_port};
pub(crate) use crate::input::case::WorkloadKind;
pub(crate) use crate::input::load::FilterOverride;
use crate::input::objects::{
    Action, AuthorizationPolicy, ClientCertHeader, JwtRule, Labels, MtlsMode, PortProtocol,
    ServerTls, Service, selects,
};
use crate::model::source::Span;
use crate::model::{Identity, Text, WorkloadId};

/// A pod template, or a host outside the cluster.
#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub id: WorkloadId,
    pub name: String,
    pub namespace: String,
    /// The shortest spelling that resolves to it: `NAME`, or else `NAME.NAMESPACE`.
    pub short_name: Text,
    pub kind: WorkloadKind,
    /// Why it is of that kind, in a few words.
    pub kind_reason: &'static str,
    /// As the running pod has them, with those that its controller and the injector add.
    pub labels: Labels,
    pub annotations: Labels,
    pub identity: Identity,
    /// Only when the case states one.
    pub ip: Option<IpAddr>,
    /// By Service port, ascending.
    pub ports: Vec<Port>,
    /// The Service ports that were left out of `ports` because other Services use both their number
    /// and that of their container port.
    pub hidden_ports: Vec<Port>,
    /// The TCP ports that its containers declare, less the proxy's.
    pub container_ports: Vec<u16>,
    /// On a gateway, the Gateways that give it an `AUTO_PASSTHROUGH` server.
    pub auto_passthrough: Vec<Text>,
    /// What a sidecar's inbound listener takes each target port to carry. Any other is sniffed.
    pub inbound: BTreeMap<u16, PortProtocol>,
    pub interception: InboundInterception,
    /// What the application answers.
    pub status: u16,
    pub trusted_proxies: u32,
    pub client_cert_header: ClientCertHeader,
    pub impostor: Option<Identity>,
    /// The actions whose filters to keep, in order, when the case edits Istio's chain.
    pub chain: Option<Vec<Action>>,
    /// Loaded instead of the translation.
    pub filters: Option<Arc<FilterOverride>>,
    /// Those that select it: the root namespace's first, then by age and name.
    pub policies: Vec<Arc<AuthorizationPolicy>>,
    /// Pooled from every RequestAuthentication that selects it, and sorted by issuer.
    pub jwt_rules: Vec<JwtRule>,
    /// `DISABLE` throughout on anything but a sidecar or an ambient pod.
    pub mtls: Mtls,
    /// Its position in [`super::Ambient::views`], if it is one of those.
    pub view: Option<usize>,
    /// Why no request can go to it or come from it.
    pub unsupported: Option<String>,
    pub span: Span,
}

impl Workload {
    /// Whether the Service's selector picks its pods.
    pub fn is_behind(&self, Service { meta, selector, .. }: &Service) -> bool {
        !selector.is_empty() && self.namespace == meta.namespace && selects(selector, &self.labels)
    }

    pub fn port(&self, number: u16) -> Option<&Port> {
        self.ports.iter().find(|port| port.number == number)
    }

    /// The ports of all its Services, those that lost their number to another included.
    pub fn service_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().flat_map(Port::services)
    }

    /// Whether a host, which may be a wildcard, covers one of its Services.
    pub fn serves(&self, host: &str) -> bool {
        self.service_ports().any(|port| covers(host, &port.host))
    }

    /// The first Service port that leads to a container port.
    pub fn port_leading_to(&self, target_port: u16) -> Option<&Port> {
        self.ports.iter().find(|port| port.target_port == target_port)
    }

    /// The container ports that no Service port leads to, less the proxy's own. A `Sidecar`
    /// resource or an interception annotation can name one that no container declares.
    pub fn unlisted_ports(&self) -> BTreeSet<u16> {
        let ingress = self.inbound.keys().filter(|_| self.kind == WorkloadKind::Sidecar);
        let known = self.container_ports.iter().chain(ingress).chain(self.interception.ports());
        let unlisted = known.copied().filter(|port| self.port_leading_to(*port).is_none());
        unlisted.filter(|port| !self.is_proxy_port(*port)).collect()
    }

    /// Whether the injector labels its pods as taking Istio's mTLS.
    pub fn has_istio_tls_mode(&self) -> bool {
        let stated = self.labels.get("security.istio.io/tlsMode");
        self.kind == WorkloadKind::Sidecar && stated.is_none_or(|mode| mode == "istio")
    }
}

/// A Service port.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Port {
    /// What a case calls it: `service_port`, or `target_port` if another Service has that number too.
    pub number: u16,
    /// The Service's own number.
    pub service_port: u16,
    /// Whether the Service has no cluster address.
    pub headless: bool,
    /// What a Service of the input says, which on a gateway need not be what the server speaks.
    pub service_protocol: Option<PortProtocol>,
    /// The container port, which is what policies see.
    pub target_port: u16,
    /// As the Service declares it, which is what a caller's sidecar goes by. On a gateway, that of
    /// the first server.
    pub protocol: PortProtocol,
    /// The Service's full name, or an external host's.
    pub host: Text,
    /// The ports of other Services that lead to the same container port and lost their number.
    pub other_services: Vec<Port>,
    /// The Service's `networking.istio.io/exportTo`; empty means everywhere.
    pub export_to: Vec<String>,
    /// Only on a gateway. With none, the port is unsupported or else known to be closed.
    pub servers: Vec<Server>,
    /// Why no request can go to it, such as `AUTO_PASSTHROUGH`.
    pub unsupported: Option<String>,
}

impl Port {
    /// Itself, then its other Services.
    pub fn services(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.other_services)
    }

    /// The gateway's server whose hosts fit the SNI best or, when none does, its first.
    pub fn server_for(&self, sni: &str) -> Option<&Server> {
        let fit = |server: &&Server| {
            let fits =
                server.hosts.iter().filter(|host| covers(host, sni)).map(|host| specificity(host));
            // The filter chain of a server that has `*` names none of its other hosts.
            if server.hosts.iter().any(|host| host == "*") { fits.min() } else { fits.max() }
        };
        self.servers.iter().rev().max_by_key(fit)
    }

    /// Itself or one of its other Services, whichever `host` is a name of.
    pub fn named_by(&self, host: &str) -> Option<&Self> {
        let host = without_port(host);
        self.services().find(|port| {
            port.host
                .strip_prefix(host)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }
}

/// What a gateway serves on a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Server {
    /// The server's `name`, which on an HTTPS server names its counters.
    pub name: Option<String>,
    /// Without their namespaces. `*` when any name will do.
    pub hosts: Vec<String>,
    /// Whether it gets the HTTP filters; if not, it gets the network ones.
    pub reads_http: bool,
    pub tls: Option<ServerTls>,
    /// When not empty, a client certificate must carry one of them.
    pub subject_alt_names: Vec<String>,
    /// Whether it asks for `AllowInsecureFallback`, which not every release of Istio reads.
    pub has_insecure_fallback: bool,
    /// Likewise for `insecureSkipVerify`.
    pub skips_verification: bool,
    /// Whether it is a listener of the Gateway API for TCPRoutes, which not every release of Istio serves.
    pub is_alpha: bool,
    /// Whether a TLS route gives the port a second chain for one of its names.
    pub has_twin: bool,
    pub binding: ServerBinding,
    /// For [`super::Routes::of_server`]. Absent on a TCP chain whose route is assumed.
    pub routes: Option<usize>,
}

/// What decides which routes a server gets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServerBinding {
    /// `NAMESPACE/NAME` of its Gateway, or the name of a Gateway-API listener.
    pub(super) gateway: String,
    /// As the Gateway has it, which is a port of the gateway's Service.
    pub(super) port: u16,
    /// Each with the one namespace whose routes may use it, if it is not open to all.
    pub(super) hosts: Vec<(Option<String>, String)>,
    /// `httpsRedirect`.
    pub(super) redirects: bool,
}

impl ServerBinding {
    /// Whether the server is of the Gateway with this `NAMESPACE/NAME`.
    pub fn is_of(&self, gateway: &str) -> bool {
        self.gateway.split('~').next() == Some(gateway)
    }
}

impl Server {
    /// Whether a handshake with that SNI finds this server's filter chain.
    pub fn serves(&self, sni: &str) -> bool {
        self.hosts.iter().any(|host| covers(host, sni))
    }
}

/// The outcome of every PeerAuthentication that reaches a workload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mtls {
    pub workload: MtlsMode,
    /// By target port.
    pub ports: BTreeMap<u16, MtlsMode>,
    /// The name under which ztunnel denies plaintext, if it does on any port.
    pub ztunnel_policy: Option<Text>,
}

impl Mtls {
    pub fn on(&self, target_port: u16) -> MtlsMode {
        self.ports.get(&target_port).copied().unwrap_or(self.workload)
    }
}
