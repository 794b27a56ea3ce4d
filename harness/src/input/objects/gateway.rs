//! Istio's Gateway, and that of the Gateway API.

use super::{Labels, ObjectMeta, PortProtocol, ServerTls};

/// A `networking.istio.io` Gateway.
#[derive(Clone, Debug)]
pub(crate) struct Gateway {
    pub meta: ObjectMeta,
    /// Reaches into every namespace. An empty one selects every gateway.
    pub selector: Labels,
    pub servers: Vec<GatewayServer>,
}

/// One of a Gateway's `servers`.
#[derive(Clone, Debug)]
pub(crate) struct GatewayServer {
    /// The server's own `name`, not its port's.
    pub name: Option<String>,
    pub port: u16,
    pub protocol: PortProtocol,
    /// As written: `HOST` or `NAMESPACE/HOST`.
    pub hosts: Vec<String>,
    /// `PASSTHROUGH` when `tls` names no mode, as on an HTTP server that only redirects. Absent
    /// without `tls`, and for `AUTO_PASSTHROUGH`.
    pub tls: Option<ServerTls>,
    pub auto_passthrough: bool,
    /// Only a listener of the Gateway API can have it.
    pub has_insecure_fallback: bool,
    /// `insecureSkipVerify`, which not every release of Istio reads.
    pub skips_verification: bool,
    pub https_redirect: bool,
    pub subject_alt_names: Vec<String>,
}

/// A `gateway.networking.k8s.io` Gateway.
#[derive(Clone, Debug)]
pub(crate) struct KubernetesGateway {
    pub meta: ObjectMeta,
    /// `gatewayClassName`.
    pub class: String,
    /// `infrastructure.labels`, if it is written, even with nothing in it.
    pub infrastructure_labels: Option<Labels>,
    /// `infrastructure.annotations`, likewise.
    pub infrastructure_annotations: Option<Labels>,
    pub listeners: Vec<KubernetesListener>,
    /// The full hosts that its `addresses` name. Their pods serve it, and istiod deploys nothing.
    pub services: Vec<String>,
}

/// One of a Gateway-API Gateway's `listeners`.
#[derive(Clone, Debug)]
pub(crate) struct KubernetesListener {
    pub name: String,
    pub hostname: Option<String>,
    pub route_namespaces: RouteNamespaces,
    /// `allowedRoutes.kinds`. Empty for all that suit the protocol.
    pub route_kinds: Vec<String>,
    pub port: u16,
    /// Absent for one that Istio's gateways do not serve as TCP, such as `UDP` or `HBONE`.
    pub protocol: Option<PortProtocol>,
    /// From `tls.mode`, the option `gateway.istio.io/tls-terminate-mode` and client validation.
    pub tls: Option<ServerTls>,
    /// Whether its client validation has the mode `AllowInsecureFallback`.
    pub has_insecure_fallback: bool,
}

/// A listener's `allowedRoutes.namespaces`.
#[derive(Clone, Debug)]
pub(crate) enum RouteNamespaces {
    Same,
    All,
    /// By a Kubernetes label selector.
    Selected(serde_json::Value),
}
