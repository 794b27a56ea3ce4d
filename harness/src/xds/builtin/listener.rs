//! What surrounds the filters: chain matches, ALPN, the connection manager and runtime flags.

use serde_json::{Value, json};

use super::ListenerProtocol;
use crate::input::objects::{MtlsMode, PathNormalization, PortProtocol};
use crate::mesh::Mesh;

/// A list of ALPN protocol names.
pub(crate) type Alpns = &'static [&'static str];

/// What a calling sidecar offers on an mTLS connection that carries TCP.
pub(crate) const CLIENT_ALPN_TCP: Alpns = &["istio-peer-exchange", "istio"];
/// The same for HTTP/1.1.
pub(crate) const CLIENT_ALPN_HTTP1: Alpns = &["istio-http/1.1", "istio", "http/1.1"];
/// The same for HTTP/2 and gRPC.
pub(crate) const CLIENT_ALPN_HTTP2: Alpns = &["istio-h2", "istio", "h2"];
/// What an HTTP chain that terminates TLS accepts.
pub(crate) const SERVER_ALPN_HTTP: Alpns = &["h2", "http/1.1"];
/// What a TCP chain that terminates mTLS accepts.
pub(crate) const SERVER_ALPN_TCP: Alpns = &["istio-peer-exchange", "h2", "http/1.1"];

const ANY: Alpns = &[];
const MESH_HTTP: Alpns = &["istio-http/1.0", "istio-http/1.1", "istio-h2"];
const MESH_TCP: Alpns = CLIENT_ALPN_TCP;
const MESH: Alpns =
    &["istio", "istio-peer-exchange", "istio-http/1.0", "istio-http/1.1", "istio-h2"];
/// What the HTTP inspector reports. HTTP/1.0 is not among them, and so takes the TCP chain.
const PLAIN_HTTP: Alpns = &["http/1.1", "h2c"];

/// One filter chain of a sidecar's inbound port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FilterChainMatch {
    /// The transport protocol that it matches: `tls` or `raw_buffer`.
    pub transport: &'static str,
    /// The application protocols that it matches; empty for any.
    pub alpns: Alpns,
    pub terminates_mtls: bool,
    pub layer: ListenerProtocol,
}

/// The chains of one inbound port. A connection that matches none is closed.
pub(crate) fn inbound_chains(mode: MtlsMode, protocol: PortProtocol) -> Vec<FilterChainMatch> {
    use ListenerProtocol::{Http, Tcp};
    let mtls =
        |alpns, layer| FilterChainMatch { transport: "tls", alpns, terminates_mtls: true, layer };
    let raw = |alpns, layer| FilterChainMatch {
        transport: "raw_buffer",
        alpns,
        terminates_mtls: false,
        layer,
    };
    let own_tls = FilterChainMatch { terminates_mtls: false, ..mtls(ANY, Tcp) };
    let declared = match protocol {
        PortProtocol::Auto => None,
        _ if protocol.is_http() => Some(Http),
        _ => Some(Tcp),
    };
    match (mode, declared) {
        (MtlsMode::Strict, Some(layer)) => vec![mtls(ANY, layer)],
        (MtlsMode::Strict, None) => vec![mtls(MESH_HTTP, Http), mtls(ANY, Tcp)],
        (MtlsMode::Permissive, Some(Http)) => vec![mtls(MESH, Http), raw(ANY, Http)],
        (MtlsMode::Permissive, Some(Tcp)) => vec![mtls(MESH, Tcp), own_tls, raw(ANY, Tcp)],
        (MtlsMode::Permissive, None) => vec![
            mtls(MESH_HTTP, Http),
            raw(PLAIN_HTTP, Http),
            mtls(MESH_TCP, Tcp),
            raw(ANY, Tcp),
            own_tls,
        ],
        (MtlsMode::Disable, Some(layer)) => vec![raw(ANY, layer)],
        (MtlsMode::Disable, None) => vec![raw(PLAIN_HTTP, Http), raw(ANY, Tcp)],
    }
}

/// Where a connection manager stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ListenerClass {
    Inbound,
    Outbound,
    Gateway { trusted_proxies: u32 },
}

/// The connection manager's settings that can touch a verdict, or a header that a policy can
/// read. Its stat prefix, routes, filters and logs are the caller's to add.
pub(crate) fn connection_manager(mesh: &Mesh, role: ListenerClass) -> Value {
    let normalization = mesh.config.normalization;
    let decodes = normalization == PathNormalization::DecodeAndMergeSlashes;
    let mut manager = json!({
        "@type": "type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager",
        "normalizePath": normalization != PathNormalization::None,
        "pathWithEscapedSlashesAction": if decodes { "UNESCAPE_AND_FORWARD" } else { "KEEP_UNCHANGED" },
        // Without it, the remote address is the last entry of the caller's own X-Forwarded-For.
        "useRemoteAddress": matches!(role, ListenerClass::Gateway { .. }),
        "upgradeConfigs": [{"upgradeType": "websocket"}],
        "streamIdleTimeout": "0s",
        "proxy100Continue": true,
    });
    if decodes || normalization == PathNormalization::MergeSlashes {
        manager["mergeSlashes"] = true.into();
    }
    if role != ListenerClass::Outbound {
        manager["serverName"] = "istio-envoy".into();
        manager["setCurrentClientCertDetails"] = json!({"subject": true, "uri": true, "dns": true});
    }
    match role {
        ListenerClass::Outbound => {}
        ListenerClass::Inbound => manager["forwardClientCertDetails"] = "APPEND_FORWARD".into(),
        ListenerClass::Gateway { trusted_proxies } => {
            manager["forwardClientCertDetails"] = "SANITIZE_SET".into();
            manager["setCurrentClientCertDetails"]["cert"] = true.into();
            if trusted_proxies > 0 {
                manager["xffNumTrustedHops"] = trusted_proxies.into();
            }
        }
    }
    manager
}

/// The part of the static runtime layer in Istio's bootstrap that can change a verdict.
pub(crate) fn runtime_flags() -> Value {
    json!({
        // A fragment is cut from the path, where plain Envoy answers 400.
        "envoy.reloadable_features.http_reject_path_with_fragment": false,
        // Envoy's own limit of 100 rejects the regex of a long name.
        "re2.max_program_size.error_level": 32768,
    })
}
