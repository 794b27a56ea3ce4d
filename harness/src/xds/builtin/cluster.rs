//! A proxy's clusters and their endpoints.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::listener::address;
use super::tls::{CREDENTIAL, MESH_ROOT, PUBLIC_ROOTS, TlsContext, WORKLOAD_CERT, exact_names};
use super::tunnel::tunnel_endpoint;
use super::{extension, field};
use crate::input::objects::{ClientTls, ClientTlsMode, MtlsMode, PortProtocol};
use crate::mesh::{AppliedRule, Mesh, ProxyKind, Service};
use crate::model::proxy_config::{HTTP_OPTIONS, items, subset_cluster_name, tunnel_target};
use crate::model::{Identity, ProxyConfig, WorkloadPort};

pub(super) const PASSTHROUGH: &str = "PassthroughCluster";

/// A cluster that connects to the connection's original destination. For an inbound cluster that is
/// the proxy's own application.
pub(in crate::xds) fn original_dst_cluster(name: &str) -> Value {
    json!({"name": name, "type": "ORIGINAL_DST", "lbPolicy": "CLUSTER_PROVIDED"})
}

/// Leads to whatever the application dialled, in plaintext.
pub(super) fn passthrough_cluster() -> Value {
    let mut cluster = original_dst_cluster(PASSTHROUGH);
    keep_http_version(&mut cluster);
    cluster
}

pub(super) fn keep_http_version(cluster: &mut Value) {
    set_http_options(cluster, downstream_version());
}

fn plaintext() -> Value {
    extension(
        "envoy.transport_sockets.raw_buffer",
        "transport_sockets.raw_buffer.v3.RawBuffer",
        json!({}),
    )
}

fn downstream_version() -> Value {
    json!({"useDownstreamProtocolConfig": {"httpProtocolOptions": {}, "http2ProtocolOptions": {}}})
}

fn set_http_options(cluster: &mut Value, mut options: Value) {
    options["@type"] = format!("type.googleapis.com/{HTTP_OPTIONS}").into();
    cluster["typedExtensionProtocolOptions"] = field(HTTP_OPTIONS, options);
}

/// The outbound cluster of one service's port.
pub(super) struct Cluster<'a> {
    pub mesh: &'a Mesh,
    pub service: &'a Service,
    pub rule: Option<AppliedRule<'a>>,
    /// Also at a waypoint, and not where a gateway is the caller.
    pub at_gateway: bool,
    pub proxy: ProxyKind,
}

impl Cluster<'_> {
    pub fn name(&self) -> String {
        let (Service { host, port, protocol, .. }, subset) =
            (self.service, AppliedRule::subset_name(self.rule));
        if !self.is_served() {
            return subset_cluster_name(host, *port, subset);
        }
        let kind =
            if protocol.is_http() || *protocol == PortProtocol::Auto { "http" } else { "tcp" };
        format!("inbound-vip|{port}|{}|{host}", [kind, subset].join("/").trim_end_matches('/'))
    }

    /// Whether the proxy is the service's own waypoint.
    fn is_served(&self) -> bool {
        self.mesh.is_served_by(self.proxy, self.service)
    }

    pub fn add_to(&self, config: &mut ProxyConfig) {
        let (service, name) = (self.service, self.name());
        let mut cluster = json!({"name": name});
        let endpoints = match self
            .mesh
            .waypoint_for(self.proxy, service)
            .zip(self.mesh.virtual_address(service))
        {
            Some((waypoint, target)) => vec![tunnel_endpoint(target, Some(waypoint.address()))],
            None => self
                .mesh
                .endpoints(service, self.rule)
                .map(|endpoint| self.endpoint(&endpoint))
                .collect(),
        };
        let has_tunnels = !self.is_original_dst()
            && endpoints
                .iter()
                .any(|endpoint| tunnel_target(&endpoint["metadata"]["filterMetadata"]).is_some());
        let assignment = json!({"clusterName": name, "endpoints": [{"lbEndpoints": endpoints}]});
        if self.is_original_dst() {
            cluster = original_dst_cluster(&name);
            if let Some(port) = service.target_port.filter(|_| service.keeps_address) {
                cluster["originalDstLbConfig"] = field("upstreamPortOverride", port);
            }
        } else if service.is_external {
            cluster["type"] = "STRICT_DNS".into();
            cluster["loadAssignment"] = assignment;
        } else {
            cluster["type"] = "EDS".into();
            cluster["edsClusterConfig"] = json!({"edsConfig": {"ads": {}}, "serviceName": name});
            config.endpoints.push(assignment);
        }
        let mut options = self.http_version();
        self.apply_tls(&mut cluster, &mut options);
        if has_tunnels {
            self.add_tunnel_socket(&mut cluster);
        }
        set_http_options(&mut cluster, options);
        config.clusters.push(cluster);
    }

    /// Inside a tunnel there is the TLS that a DestinationRule originates, but never Istio's. See
    /// `applyHBONETransportSocketMatches` in istio/pilot/pkg/networking/core/cluster_tls.go.
    fn add_tunnel_socket(&self, cluster: &mut Value) {
        let tls = self.rule.and_then(|rule| rule.tls_on(self.service.port));
        let originates = tls
            .is_some_and(|tls| matches!(tls.mode, ClientTlsMode::Simple | ClientTlsMode::Mutual));
        let socket = if originates { cluster["transportSocket"].clone() } else { plaintext() };
        let tunnel =
            json!({"name": "hbone", "match": {"tunnel": "http"}, "transportSocket": socket});
        cluster["transportSocketMatches"] = [tunnel]
            .into_iter()
            .chain(items(&cluster["transportSocketMatches"]).cloned())
            .collect();
    }

    /// A gateway has no original destination to keep, so istiod gives it EDS endpoints instead. See
    /// `convertResolution` in istio/pilot/pkg/networking/core/cluster.go.
    fn is_original_dst(&self) -> bool {
        let passes_through = self.rule.is_some_and(|rule| rule.passes_through(self.service.port));
        (self.service.keeps_address || passes_through) && !self.at_gateway
    }

    /// HTTP/2 for a port that is declared as HTTP/2 or gRPC. For a port of unknown protocol a
    /// sidecar keeps the downstream version. Everything else gets HTTP/1.1. See
    /// `setUpstreamProtocol` in istio/pilot/pkg/networking/core/cluster_builder.go.
    fn http_version(&self) -> Value {
        let version = match self.service.protocol {
            PortProtocol::Auto if !self.at_gateway || self.proxy != ProxyKind::Gateway => {
                return downstream_version();
            }
            _ if self.speaks_http2() => "http2ProtocolOptions",
            _ => "httpProtocolOptions",
        };
        json!({"explicitHttpConfig": {version: {}}})
    }

    fn speaks_http2(&self) -> bool {
        matches!(self.service.protocol, PortProtocol::Http2 | PortProtocol::Grpc)
    }

    fn endpoint(&self, &WorkloadPort { workload, port }: &WorkloadPort) -> Value {
        let (host, pod) = (&self.mesh.network[workload], &self.mesh[workload]);
        if self.mesh.proxies_tunnel_to(pod) || self.is_served() && pod.takes_tunnels() {
            return tunnel_endpoint((host.address, port).into(), None);
        }
        let location = match &host.dns_name {
            Some(name) => address(name, port),
            None => address(host.address, port),
        };
        let mut endpoint = json!({"endpoint": {"address": location}});
        // An endpoint with a sidecar is marked for mTLS if the DestinationRule says ISTIO_MUTUAL, where its
        // top-level `tls` counts even for a port whose settings leave `tls` out. Without any, it is
        // marked if the port is not DISABLE. See `checkMtlsEnabled` in
        // istio/pilot/pkg/xds/endpoints/mtls_checker.go.
        let settings =
            self.rule.and_then(|rule| rule.tls_on(self.service.port).or(rule.top_level_tls()));
        let takes_mtls = match settings {
            Some(tls) => tls.mode == ClientTlsMode::IstioMutual,
            None => pod.mtls.on(port) != MtlsMode::Disable,
        };
        if pod.has_istio_tls_mode() && takes_mtls {
            let marks = json!({"envoy.transport_socket_match": {"tlsMode": "istio"}});
            endpoint["metadata"] = field("filterMetadata", marks);
        }
        endpoint
    }

    /// A DestinationRule's TLS settings apply to all endpoints. Without them, auto mTLS decides.
    /// See `applyUpstreamTLSSettings` and `buildUpstreamTLSSettings` in
    /// istio/pilot/pkg/networking/core/cluster_tls.go.
    fn apply_tls(&self, cluster: &mut Value, http_options: &mut Value) {
        let Some(tls) = self.rule.and_then(|rule| rule.tls_on(self.service.port)) else {
            return self.apply_auto_mtls(cluster);
        };
        let certificate = match tls.mode {
            ClientTlsMode::Disable => return,
            ClientTlsMode::IstioMutual if self.is_served() => return,
            ClientTlsMode::IstioMutual => {
                cluster["transportSocket"] = self.istio_mutual(Some(tls));
                return;
            }
            ClientTlsMode::Simple => None,
            ClientTlsMode::Mutual => Some(CREDENTIAL),
        };
        let validation = Some((PUBLIC_ROOTS, exact_names(tls.subject_alt_names.clone())));
        let context = TlsContext {
            certificate,
            validation,
            alpn: if self.speaks_http2() { &["h2"] } else { &[] },
        };
        cluster["transportSocket"] = context.upstream(tls.sni.as_deref().unwrap_or_default());
        cluster["metadata"] = json!({"filterMetadata": {"istio": {"alpn_override": "false"}}});
        if tls.sni.is_none() {
            http_options["upstreamHttpProtocolOptions"] = field("autoSni", true);
        }
    }

    /// Uses mTLS towards the marked endpoints, or towards all of an `ORIGINAL_DST` cluster. Auto
    /// mTLS is off for a service that is external, is in a namespace of mode DISABLE, or is
    /// headless and has a pod without a sidecar. See `BestEffortInferServiceMTLSMode` in
    /// istio/pilot/pkg/model/push_context.go.
    fn apply_auto_mtls(&self, cluster: &mut Value) {
        let (mesh, service) = (self.mesh, self.service);
        let lacks_sidecar = |pod: &WorkloadPort| !mesh[pod.workload].has_istio_tls_mode();
        if service.is_external
            || self.is_served()
            || !mesh.config.auto_mtls
            || mesh.namespace_mtls(&service.namespace) == MtlsMode::Disable
            || (service.keeps_address
                || self.rule.is_some_and(AppliedRule::passes_through_at_top_level))
                && service.endpoints.iter().any(lacks_sidecar)
        {
            return;
        }
        let mtls = self.istio_mutual(None);
        if self.is_original_dst() {
            cluster["transportSocket"] = mtls;
            return;
        }
        cluster["transportSocketMatches"] = json!([
            {"name": "tlsMode-istio", "match": {"tlsMode": "istio"}, "transportSocket": mtls},
            {"name": "tlsMode-disabled", "match": {}, "transportSocket": plaintext()},
        ]);
    }

    fn istio_mutual(&self, tls: Option<&ClientTls>) -> Value {
        let service = self.service;
        let stated = tls.map(|tls| &tls.subject_alt_names).filter(|names| !names.is_empty());
        let names = match stated {
            Some(names) => exact_names(names.clone()),
            None if service.is_external => exact_names(service.subject_alt_names.clone()),
            None => exact_names(self.service_accounts()),
        };
        let context = TlsContext {
            certificate: Some(WORKLOAD_CERT),
            validation: Some((MESH_ROOT, names)),
            alpn: match self.speaks_http2() {
                true => &["istio-peer-exchange", "istio", "h2"],
                false => &["istio-peer-exchange", "istio"],
            },
        };
        let usual_sni = || {
            format!(
                "outbound_.{}_.{}_.{}",
                service.port,
                AppliedRule::subset_name(self.rule),
                service.host
            )
        };
        context.upstream(&tls.and_then(|tls| tls.sni.clone()).unwrap_or_else(usual_sni))
    }

    /// Secure naming: the identities of the Service's pods, under the trust domain and each alias.
    /// See `addServiceAccounts` in istio/pilot/pkg/model/push_context.go.
    fn service_accounts(&self) -> BTreeSet<String> {
        let config = &self.mesh.config;
        let mut names = BTreeSet::new();
        for pod in &self.service.endpoints {
            for domain in std::iter::once(&config.trust_domain).chain(&config.trust_domain_aliases)
            {
                let own = self.mesh[pod.workload].identity.clone();
                let identity = Identity { trust_domain: domain.as_str().into(), ..own };
                names.insert(format!("spiffe://{identity}"));
            }
        }
        names
    }
}
