//! The listeners that stand in for applications and for external authorizers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::access_log::{self, MetadataKeys};
use super::builder::ListenerKey;
use super::check_response;
use super::json::internal_cluster;
use super::patches::{close_after_one_request, close_at_once, inline_certificate};
use super::{Listener, ListenerFacts, ListenerId, RigBuilder};
use crate::model::proxy_config::{HTTP_OPTIONS, extension};
use crate::model::{AuthorizerReply, Fault, Text};

/// On the application's replies and on no others.
pub(crate) const APPLICATION_HEADER: &str = "x-meshverdict-application";
/// The `server` of a reply that no proxy's HTTP chain has handled.
pub(crate) const STAND_IN_SERVER: &str = "stand-in";

const PROTOBUF: &str = "application/x-protobuf";

/// The route by which an HTTP chain answers for its application.
pub(super) fn application_route(status: u16) -> Value {
    let mut headers = vec![set_header(APPLICATION_HEADER, "answered")];
    if status == 200 {
        headers.push(set_header("grpc-status", "0"));
    }
    json!({"directResponse": {"status": status}, "responseHeadersToAdd": headers})
}

/// Never speaks first, and answers anything, HTTP or not, with `status`.
pub(super) fn application(
    rig: &RigBuilder,
    id: ListenerId,
    status: u16,
    tls_only: bool,
) -> Result<Listener, Fault> {
    let last = access_log::last_state(false, rig.watched.as_ref());
    let settings = json!({
        "statPrefix": "application",
        "useRemoteAddress": true,
        "serverName": STAND_IN_SERVER,
        "accessLog": [access_log::request_log(rig.options, id, &MetadataKeys::default(), false, &last)],
        // What is logged is then what arrived.
        "skipXffAppend": true,
        "xffNumTrustedHops": u8::from(rig.watched.is_some()),
        "generateRequestId": false,
        "forwardClientCertDetails": "ALWAYS_FORWARD_ONLY",
        "localReplyConfig": always(status, &[set_header(APPLICATION_HEADER, "answered")]),
    });
    let answer = http_chain(settings, None, application_route(status));
    let on = |transport: &str| {
        let mut chain = answer.clone();
        chain["filterChainMatch"] = json!({"transportProtocol": transport});
        chain
    };
    let takes_tls = rig.brings_tls || tls_only;
    let message = "filters.listener.tls_inspector.v3.TlsInspector";
    let inspector = extension("envoy.filters.listener.tls_inspector", message, json!({}));
    let mut listener = Listener::new(id, takes_tls.then_some(inspector));
    if takes_tls {
        let certificates = &rig.keys.certificates;
        let context = json!({"commonTlsContext": {
            "tlsCertificates": [inline_certificate(certificates, certificates.public_server())],
        }});
        let (mut chain, message) = (on("tls"), "transport_sockets.tls.v3.DownstreamTlsContext");
        chain["transportSocket"] = extension("envoy.transport_sockets.tls", message, context);
        listener.add_chain(&chain)?;
    }
    if !tls_only {
        listener.add_chain(&on("raw_buffer"))?;
    }
    let log = access_log::closing_log(rig.options, id, &MetadataKeys::default());
    listener.set("accessLog", json!([log]));
    Ok(listener)
}

/// The cluster of an authorizer that always gives the same reply.
pub(super) fn authorizer_cluster(
    rig: &mut RigBuilder,
    reply: &AuthorizerReply,
    grpc: bool,
) -> Result<String, Fault> {
    let facts = ListenerFacts::default();
    let key = ListenerKey::Authorizer { reply: reply.clone(), grpc };
    let mut listener = rig.listener(key, |rig, id| {
        let token = reply.token().map(|token| rig.keys.tokens.sign(token)).transpose()?;
        let headers = reply.headers(&token.unwrap_or_default());
        Ok((authorizer(id, reply.status(), &headers, grpc)?, facts))
    })?;
    if grpc && reply.status().is_some() {
        let behind = listener;
        listener = rig.listener(ListenerKey::GrpcBridge(behind), |rig, id| {
            Ok((grpc_bridge(id, &http_cluster(rig, behind, false))?, facts))
        })?;
    }
    Ok(http_cluster(rig, listener, grpc))
}

fn http_cluster(rig: &mut RigBuilder, listener: ListenerId, http2: bool) -> String {
    rig.add_cluster(|name| {
        let version = if http2 { "http2ProtocolOptions" } else { "httpProtocolOptions" };
        let mut cluster = internal_cluster(name, listener);
        cluster["typedExtensionProtocolOptions"] = json!({HTTP_OPTIONS: {
            "@type": format!("type.googleapis.com/{HTTP_OPTIONS}"),
            "explicitHttpConfig": {version: {}},
        }});
        close_after_one_request(&mut cluster);
        cluster
    })
}

/// With no `status` it hangs up.
fn authorizer(
    id: ListenerId,
    status: Option<u16>,
    headers: &[(Text, Text)],
    grpc: bool,
) -> Result<Listener, Fault> {
    let mut listener = Listener::new(id, None);
    let log = json!([access_log::authorizer_log()]);
    let mut settings = json!({"statPrefix": "authorizer", "accessLog": log});
    let chain = match status {
        None => {
            listener.set("accessLog", log);
            let message = "filters.network.direct_response.v3.Config";
            json!({"filters": [extension("envoy.filters.network.direct_response", message, json!({}))]})
        }
        Some(status) if grpc => {
            let body = BASE64_STANDARD.encode(check_response::encode(status, headers));
            let route = json!({
                "directResponse": {"status": 200, "body": {"inlineBytes": body}},
                "responseHeadersToAdd": [set_header("content-type", PROTOBUF)],
            });
            http_chain(settings, None, route)
        }
        Some(status) => {
            let headers =
                headers.iter().map(|(name, value)| set_header(name, &value.replace('%', "%%")));
            settings["localReplyConfig"] = always(status, &Vec::from_iter(headers));
            http_chain(settings, None, json!({"directResponse": {"status": status}}))
        }
    };
    listener.add_chain(&chain)?;
    Ok(listener)
}

/// Envoy's own replies cannot have both a body and trailers, so this frames one as gRPC.
fn grpc_bridge(id: ListenerId, cluster: &str) -> Result<Listener, Fault> {
    let bridge = extension(
        "envoy.filters.http.grpc_http1_reverse_bridge",
        "filters.http.grpc_http1_reverse_bridge.v3.FilterConfig",
        json!({"contentType": PROTOBUF, "withholdGrpcFrames": true}),
    );
    let route = json!({"route": {"cluster": cluster, "timeout": "0s"}});
    let mut listener = Listener::new(id, None);
    listener.add_chain(&http_chain(json!({"statPrefix": "bridge"}), Some(bridge), route))?;
    Ok(listener)
}

/// A chain whose connection manager has `settings`, and sends every request along `route`.
fn http_chain(mut settings: Value, filter: Option<Value>, mut route: Value) -> Value {
    let router = extension("envoy.filters.http.router", "filters.http.router.v3.Router", json!({}));
    settings["httpFilters"] = filter.into_iter().chain([router]).collect();
    route["match"] = json!({"prefix": "/"});
    let host = json!({"name": "any", "domains": ["*"], "routes": [route]});
    settings["routeConfig"] =
        json!({"virtualHosts": [host], "maxDirectResponseBodySizeBytes": 1 << 20});
    close_at_once(&mut settings);
    let message = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    json!({"filters": [extension("envoy.filters.network.http_connection_manager", message, settings)]})
}

/// Makes a stand-in give `status` even to a request that Envoy would reject.
fn always(status: u16, headers: &[Value]) -> Value {
    let any_status = json!({"op": "GE", "value": {"defaultValue": 0, "runtimeKey": "unused"}});
    json!({"mappers": [{
        "filter": {"statusCodeFilter": {"comparison": any_status}},
        "statusCode": status,
        "body": {"inlineString": ""},
        "headersToAdd": headers,
    }]})
}

fn set_header(name: &str, value: &str) -> Value {
    json!({"header": {"key": name, "value": value}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD", "keepEmptyValue": true})
}
