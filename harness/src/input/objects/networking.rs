//! The networking objects that decide how a caller connects and what a gateway listens for.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Labels, ObjectMeta, OutboundTrafficPolicy};
use crate::model::keywords;

keywords! {
    /// What a port is declared to carry, as far as Istio treats the names differently.
    PortProtocol {
        Http = "http",
        Http2 = "http2",
        Grpc = "grpc",
        /// Also `mysql`, `mongo` and `redis`.
        Tcp = "tcp",
        Tls = "tls",
        Https = "https",
        /// A TCP port with a name like `udp-x`. Inbound it is TCP, and no caller's proxy knows it.
        Udp = "udp",
        /// Sniffed.
        Auto = "auto",
    }
}

impl PortProtocol {
    /// One of Istio's protocol names, in any letter case. `auto` and `udp` are not among them.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "http" | "http_proxy" => Self::Http,
            "http2" => Self::Http2,
            "grpc" | "grpc-web" => Self::Grpc,
            "tcp" | "mongo" | "mysql" | "redis" => Self::Tcp,
            "tls" => Self::Tls,
            "https" => Self::Https,
            _ => return None,
        })
    }

    /// What Istio takes a Service port to carry. An `appProtocol` hides the name even when it is
    /// not recognised.
    pub fn of_service_port(number: u16, name: Option<&str>, app_protocol: Option<&str>) -> Self {
        let declared = match app_protocol {
            Some("kubernetes.io/h2c") => Some(Self::Http2),
            Some("kubernetes.io/ws") => Some(Self::Http),
            Some("kubernetes.io/wss") => Some(Self::Https),
            _ => app_protocol.or(name).and_then(|text| match text.split('-').next()? {
                prefix if prefix.eq_ignore_ascii_case("udp") => Some(Self::Udp),
                prefix => Self::from_name(prefix),
            }),
        };
        declared.unwrap_or(Self::undeclared(number))
    }

    /// That of a port which names none. On some the server speaks first, which would stall sniffing.
    pub fn undeclared(number: u16) -> Self {
        if matches!(number, 25 | 53 | 3306 | 27017) { Self::Tcp } else { Self::Auto }
    }

    /// Whether a sidecar always reads this port as HTTP.
    pub fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Http2 | Self::Grpc)
    }

    /// Whether the application's own TLS is expected.
    pub fn is_tls(self) -> bool {
        matches!(self, Self::Tls | Self::Https)
    }
}

keywords! {
    /// A gateway server's `tls.mode`.
    ServerTls {
        Passthrough = "PASSTHROUGH",
        Simple = "SIMPLE",
        Mutual = "MUTUAL",
        OptionalMutual = "OPTIONAL_MUTUAL",
        IstioMutual = "ISTIO_MUTUAL",
    }
}

keywords! {
    /// A DestinationRule's `tls.mode`.
    ClientTlsMode {
        Disable = "DISABLE",
        Simple = "SIMPLE",
        Mutual = "MUTUAL",
        IstioMutual = "ISTIO_MUTUAL",
    }
}

/// A DestinationRule's `tls`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClientTls {
    pub mode: ClientTlsMode,
    pub sni: Option<String>,
    pub subject_alt_names: Vec<String>,
    /// Whether its `credentialName` names a Secret.
    pub names_secret: bool,
}

/// A DestinationRule's TLS settings and subsets.
#[derive(Clone, Debug)]
pub(crate) struct DestinationRule {
    pub meta: ObjectMeta,
    /// As written: a short name, a full one, or a wildcard.
    pub host: String,
    pub export_to: Vec<String>,
    pub workload_selector: Option<Labels>,
    /// Whether it has a `trafficPolicy` at all.
    pub has_policy: bool,
    pub subsets: Vec<Subset>,
    pub tls: Option<ClientTls>,
    /// `portLevelSettings`. A port's entry replaces `tls`, even when it has none of its own.
    pub ports: BTreeMap<u16, Option<ClientTls>>,
    /// Where `loadBalancer.simple` is PASSTHROUGH: at these ports, and with `None` at the top level.
    pub passthrough: Vec<Option<u16>>,
}

/// One of a DestinationRule's `subsets`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subset {
    pub name: String,
    pub labels: Labels,
    pub tls: Option<ClientTls>,
    /// `portLevelSettings`. A port's entry replaces every other `tls`, the rule's too.
    pub ports: BTreeMap<u16, Option<ClientTls>>,
    /// Whether it has the PASSTHROUGH balancer, a `tunnel` or a `proxyProtocol`.
    pub changes_the_way: bool,
}

/// A ServiceEntry.
#[derive(Clone, Debug)]
pub(crate) struct ServiceEntry {
    pub meta: ObjectMeta,
    pub hosts: Vec<String>,
    pub export_to: Vec<String>,
    pub ports: Vec<EntryPort>,
    pub subject_alt_names: Vec<String>,
    pub addresses: Vec<IpNet>,
    /// As written. Under `NONE`, the default, a proxy dials whatever address the caller did.
    pub resolution: String,
    /// `workloadSelector.labels`.
    pub selector: Option<Labels>,
    /// Whether its `location` is `MESH_INTERNAL`.
    pub is_internal: bool,
    pub endpoints: Vec<EntryEndpoint>,
}

/// One of a ServiceEntry's `endpoints`.
#[derive(Clone, Debug)]
pub(crate) struct EntryEndpoint {
    /// An IP address, or a DNS name.
    pub address: String,
    /// By the name of the entry's port.
    pub ports: BTreeMap<String, u16>,
    pub labels: Labels,
    /// Whether a `serviceAccount` or a label says that it takes Istio's mTLS.
    pub has_proxy: bool,
}

/// A block in CIDR form, or one address.
pub(crate) fn network(value: &str) -> Option<IpNet> {
    value.parse().ok().or_else(|| value.parse::<IpAddr>().ok().map(IpNet::from))
}

/// A port of a ServiceEntry, or an `ingress` entry of a Sidecar.
#[derive(Clone, Debug)]
pub(crate) struct EntryPort {
    pub name: String,
    pub number: u16,
    pub protocol: PortProtocol,
    /// Whether it is MySQL or MongoDB, whose listener no other protocol may share.
    pub is_database: bool,
    pub target: Option<u16>,
}

/// A `Sidecar` resource.
#[derive(Clone, Debug)]
pub(crate) struct Sidecar {
    pub meta: ObjectMeta,
    pub selector: Option<Labels>,
    /// Replaces the ports that come from Services, when it is not empty.
    pub ingress: Vec<EntryPort>,
    /// When empty, every host is in scope.
    pub egress: Vec<EgressListener>,
    pub outbound: Option<OutboundTrafficPolicy>,
}

/// One of a Sidecar's `egress` listeners.
#[derive(Clone, Debug)]
pub(crate) struct EgressListener {
    pub port: Option<u16>,
    /// What the listener takes its `port` to carry.
    pub protocol: PortProtocol,
    /// Each `NAMESPACE/HOST`.
    pub hosts: Vec<String>,
}
