//! The parts of MeshConfig that can change a verdict.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::keywords;
use crate::model::source::Span;

keywords! {
    /// `pathNormalization.normalization`; `DEFAULT` is read as `BASE`.
    PathNormalization {
        None = "NONE",
        Base = "BASE",
        MergeSlashes = "MERGE_SLASHES",
        DecodeAndMergeSlashes = "DECODE_AND_MERGE_SLASHES",
    }
}

keywords! {
    /// What a sidecar does with a destination that it does not know.
    OutboundTrafficPolicy {
        AllowAny = "ALLOW_ANY",
        RegistryOnly = "REGISTRY_ONLY",
    }
}

keywords! {
    /// What a proxy does with `X-Forwarded-Client-Cert`.
    ClientCertDetails {
        Sanitize = "SANITIZE",
        ForwardOnly = "FORWARD_ONLY",
        AppendForward = "APPEND_FORWARD",
        SanitizeSet = "SANITIZE_SET",
        AlwaysForwardOnly = "ALWAYS_FORWARD_ONLY",
    }
}

/// The two settings of a ProxyConfig for `X-Forwarded-Client-Cert`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClientCertHeader {
    /// `gatewayTopology.forwardClientCertDetails`.
    pub at_gateway: ClientCertDetails,
    /// `proxyHeaders.forwardedClientCert`, for a sidecar's inbound listener.
    pub at_sidecar: ClientCertDetails,
}

/// MeshConfig with Istio's defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MeshConfig {
    pub trust_domain: String,
    /// Sorted, without repeats.
    pub trust_domain_aliases: Vec<String>,
    /// All of `caCertificates[].trustDomains`.
    pub ca_trust_domains: Vec<String>,
    pub root_namespace: String,
    pub normalization: PathNormalization,
    /// The ext_authz providers by name; of two with one name, the last.
    pub providers: BTreeMap<String, ExtensionProvider>,
    pub outbound: OutboundTrafficPolicy,
    pub auto_mtls: bool,
    /// `defaultServiceExportTo`. Empty means everywhere.
    pub service_export_to: Vec<String>,
    /// `defaultDestinationRuleExportTo`.
    pub rule_export_to: Vec<String>,
    /// `defaultVirtualServiceExportTo`.
    pub route_export_to: Vec<String>,
    /// `discoverySelectors`, as Kubernetes label selectors.
    pub discovery_selectors: Vec<serde_json::Value>,
    /// `defaultConfig.gatewayTopology.numTrustedProxies`.
    pub trusted_proxies: u32,
    pub client_cert_header: ClientCertHeader,
    /// Whether `defaultConfig.interceptionMode` is `NONE`.
    pub interception_is_off: bool,
}

impl MeshConfig {
    /// Where a service whose own `exportTo` is `own` can be seen. Empty means everywhere.
    pub fn exports_of_service<'a>(&'a self, own: &'a [String]) -> &'a [String] {
        if own.is_empty() { &self.service_export_to } else { own }
    }
}

impl Default for MeshConfig {
    fn default() -> Self {
        Self {
            trust_domain: "cluster.local".into(),
            trust_domain_aliases: Vec::new(),
            ca_trust_domains: Vec::new(),
            root_namespace: "istio-system".into(),
            normalization: PathNormalization::Base,
            providers: BTreeMap::new(),
            outbound: OutboundTrafficPolicy::AllowAny,
            auto_mtls: true,
            service_export_to: Vec::new(),
            rule_export_to: Vec::new(),
            route_export_to: Vec::new(),
            discovery_selectors: Vec::new(),
            trusted_proxies: 0,
            client_cert_header: ClientCertHeader {
                at_gateway: ClientCertDetails::SanitizeSet,
                at_sidecar: ClientCertDetails::AppendForward,
            },
            interception_is_off: false,
        }
    }
}

/// An `envoyExtAuthzHttp` or `envoyExtAuthzGrpc` provider as written; istiod may find it invalid.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExtensionProvider {
    pub name: String,
    /// `HOST` or `NAMESPACE/HOST`.
    pub service: String,
    pub port: u32,
    pub timeout: Option<Duration>,
    pub fail_open: bool,
    pub status_on_error: Option<String>,
    pub body: Option<BodyInCheck>,
    /// Absent for a gRPC provider.
    pub http: Option<HttpProvider>,
    pub span: Span,
}

/// `includeRequestBodyInCheck`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BodyInCheck {
    pub max_request_bytes: u32,
    pub allow_partial_message: bool,
    pub pack_as_bytes: bool,
}

/// The fields that only `envoyExtAuthzHttp` has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HttpProvider {
    pub path_prefix: String,
    pub include_request_headers: Vec<String>,
    /// The older `includeHeadersInCheck`.
    pub include_headers: Vec<String>,
    pub additional_headers: BTreeMap<String, String>,
    pub to_upstream_on_allow: Vec<String>,
    pub to_downstream_on_deny: Vec<String>,
    pub to_downstream_on_allow: Vec<String>,
}
