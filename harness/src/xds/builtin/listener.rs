//! The parts that inbound, outbound and gateway listeners have in common.

use std::fmt::Display;

use serde_json::{Value, json};

use super::{ListenerProtocol, extension};
use crate::input::objects::{ClientCertDetails, PathNormalization};
use crate::mesh::Mesh;

/// The ALPNs from the HTTP inspector that select an HTTP chain. By default HTTP/1.0 is not one, and
/// so takes the TCP chain. See `plaintextHTTPALPNs` in istio/pilot/pkg/networking/core/listener.go.
pub(super) const PLAINTEXT_HTTP: &[&str] = &["http/1.1", "h2c"];

/// The kind of listener that a connection manager belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListenerClass {
    Inbound { client_cert: ClientCertDetails },
    Outbound,
    Waypoint,
    Gateway { trusted_proxies: u32, client_cert: ClientCertDetails },
}

pub(super) fn address(host: impl Display, port: u16) -> Value {
    json!({"socketAddress": {"address": host.to_string(), "portValue": port}})
}

/// A listener under the name that istiod derives from its address.
pub(in crate::xds) fn listener(host: impl Display, port: u16, direction: &str) -> Value {
    json!({
        "name": format!("{host}_{port}"),
        "address": address(host, port),
        "trafficDirection": direction,
    })
}

pub(super) fn tls_inspector() -> Value {
    let message = "filters.listener.tls_inspector.v3.TlsInspector";
    extension("envoy.filters.listener.tls_inspector", message, json!({}))
}

pub(super) fn http_inspector() -> Value {
    let message = "filters.listener.http_inspector.v3.HttpInspector";
    extension("envoy.filters.listener.http_inspector", message, json!({}))
}

pub(in crate::xds) fn filter_chain(
    matches: Value,
    socket: Option<Value>,
    filters: Vec<Value>,
) -> Value {
    let mut chain = json!({"filterChainMatch": matches});
    chain["filters"] = filters.into();
    if let Some(socket) = socket {
        chain["transportSocket"] = socket;
    }
    chain
}

/// `destination` has a `cluster` or `weightedClusters`.
pub(in crate::xds) fn tcp_proxy(stat_prefix: &str, mut destination: Value) -> Value {
    destination["statPrefix"] = stat_prefix.into();
    let message = "filters.network.tcp_proxy.v3.TcpProxy";
    extension("envoy.filters.network.tcp_proxy", message, destination)
}

/// A virtual host with one route for every path. `action` is that route without its `match`.
pub(super) fn virtual_host(name: &str, domains: &[impl AsRef<str>], mut action: Value) -> Value {
    action["match"] = json!({"prefix": "/"});
    virtual_host_with(name, domains, vec![action])
}

pub(super) fn virtual_host_with(
    name: &str,
    domains: &[impl AsRef<str>],
    routes: Vec<Value>,
) -> Value {
    let domains: Vec<_> = domains.iter().map(AsRef::as_ref).collect();
    let mut host = json!({"name": name, "domains": domains});
    host["routes"] = routes.into();
    host
}

/// `destination` has a `cluster` or `weightedClusters`.
pub(super) fn forward(mut destination: Value) -> Value {
    destination["timeout"] = "0s".into();
    json!({"route": destination})
}

pub(super) fn route_configuration(name: &str, virtual_hosts: Vec<Value>) -> Value {
    json!({"name": name, "virtualHosts": virtual_hosts, "ignorePortInHostMatching": true, "maxDirectResponseBodySizeBytes": 1 << 20})
}

/// The field by which a connection manager gets its routes from RDS.
pub(super) fn rds(name: &str) -> (&'static str, Value) {
    ("rds", json!({"configSource": {"ads": {}}, "routeConfigName": name}))
}

/// A connection manager with only the settings that can affect a verdict, or a header that a policy
/// can read. See `buildHTTPConnectionManager` in
/// istio/pilot/pkg/networking/core/listener_builder.go.
pub(super) fn connection_manager(
    mesh: &Mesh,
    class: ListenerClass,
    stat_prefix: &str,
    (routes_field, routes): (&str, Value),
    mut filters: Vec<Value>,
) -> Value {
    let normalization = mesh.config.normalization;
    let decodes = normalization == PathNormalization::DecodeAndMergeSlashes;
    let mut manager = json!({
        "statPrefix": stat_prefix,
        "normalizePath": normalization != PathNormalization::None,
        "pathWithEscapedSlashesAction": if decodes { "UNESCAPE_AND_FORWARD" } else { "KEEP_UNCHANGED" },
        // Without it, the remote address is the last entry of the caller's own X-Forwarded-For.
        "useRemoteAddress": matches!(class, ListenerClass::Gateway { .. }),
        "upgradeConfigs": [{"upgradeType": "websocket"}],
        "streamIdleTimeout": "0s",
        "proxy100Continue": true,
    });
    if decodes || normalization == PathNormalization::MergeSlashes {
        manager["mergeSlashes"] = true.into();
    }
    if let ListenerClass::Inbound { client_cert } | ListenerClass::Gateway { client_cert, .. } =
        class
    {
        manager["serverName"] = "istio-envoy".into();
        manager["forwardClientCertDetails"] = json!(client_cert);
        if matches!(client_cert, ClientCertDetails::AppendForward | ClientCertDetails::SanitizeSet)
        {
            manager["setCurrentClientCertDetails"] =
                json!({"subject": true, "uri": true, "dns": true});
            if matches!(class, ListenerClass::Gateway { .. }) {
                manager["setCurrentClientCertDetails"]["cert"] = true.into();
            }
        }
    }
    if let ListenerClass::Gateway { trusted_proxies: count @ 1.., .. } = class {
        manager["xffNumTrustedHops"] = count.into();
    }
    filters.extend(
        matches!(class, ListenerClass::Outbound | ListenerClass::Gateway { .. }).then(alpn_filter),
    );
    if !matches!(class, ListenerClass::Inbound { .. }) && !mesh.routes.are_assumed {
        let by_route = [("fault", "HTTPFault"), ("cors", "Cors")];
        filters.extend(
            by_route.map(|(kind, message)| ListenerProtocol::Http.filter(kind, message, json!({}))),
        );
    }
    let router = "filters.http.router.v3.Router";
    filters.push(extension("envoy.filters.http.router", router, json!({})));
    manager["httpFilters"] = filters.into();
    manager[routes_field] = routes;
    let message = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    extension("envoy.filters.network.http_connection_manager", message, manager)
}

/// The `istio.alpn` filter, which sets the upstream ALPN so that the next sidecar knows that HTTP
/// follows.
fn alpn_filter() -> Value {
    let offer = |version: &str| json!([format!("istio-{version}"), "istio", version]);
    json!({"name": "istio.alpn", "typedConfig": {
        "@type": "type.googleapis.com/istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig",
        "alpnOverride": [
            {"alpnOverride": offer("http/1.0")},
            {"upstreamProtocol": "HTTP11", "alpnOverride": offer("http/1.1")},
            {"upstreamProtocol": "HTTP2", "alpnOverride": offer("h2")},
        ],
    }})
}
