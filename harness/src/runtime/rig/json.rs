//! Small pieces of Envoy config that the listeners share.

use serde_json::{Value, json};

pub(super) const HTTP_MANAGER: &str = "envoy.filters.network.http_connection_manager";

/// An extension of that name, configured by the message at `envoy.extensions.{message}`.
pub(super) fn extension(name: &str, message: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{message}").into();
    object([("name", name.into()), ("typed_config", config)])
}

/// Unlike `json!`, moves the values: a filter may hold thousands of rules.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// The name of an internal listener, and of the cluster that reaches it in plain TCP.
pub(super) fn slot_name(slot: usize) -> String {
    format!("slot-{slot}")
}

pub(super) fn listener(slot: usize, inspectors: Vec<Value>, chains: Vec<Value>) -> Value {
    let original = extension(
        "envoy.filters.listener.original_dst",
        "filters.listener.original_dst.v3.OriginalDst",
        json!({}),
    );
    object([
        ("name", slot_name(slot).into()),
        ("internal_listener", json!({})),
        ("listener_filters", [original].into_iter().chain(inspectors).collect()),
        ("filter_chains", chains.into()),
    ])
}

/// A listener that only passes bytes to another.
pub(super) fn relay(slot: usize, next: usize) -> Value {
    listener(slot, Vec::new(), vec![chain(json!({}), None, vec![tcp_proxy(&slot_name(next))])])
}

pub(super) fn tls_inspector() -> Value {
    let message = "filters.listener.tls_inspector.v3.TlsInspector";
    extension("envoy.filters.listener.tls_inspector", message, json!({}))
}

pub(super) fn http_inspector() -> Value {
    let message = "filters.listener.http_inspector.v3.HttpInspector";
    extension("envoy.filters.listener.http_inspector", message, json!({}))
}

pub(super) fn chain(matches: Value, tls: Option<Value>, filters: Vec<Value>) -> Value {
    let mut chain = object([("filter_chain_match", matches), ("filters", filters.into())]);
    if let Some(tls) = tls {
        chain["transport_socket"] = tls;
    }
    chain
}

pub(super) fn tcp_proxy(cluster: &str) -> Value {
    let config = json!({"stat_prefix": "proxy", "cluster": cluster});
    extension("envoy.filters.network.tcp_proxy", "filters.network.tcp_proxy.v3.TcpProxy", config)
}

/// A connection manager with `settings`, whose `filters` end in the router.
pub(super) fn http_manager(mut settings: Value, mut filters: Vec<Value>, hosts: Value) -> Value {
    filters.push(extension(
        "envoy.filters.http.router",
        "filters.http.router.v3.Router",
        json!({}),
    ));
    settings["http_filters"] = filters.into();
    settings["route_config"] =
        json!({"ignore_port_in_host_matching": true, "virtual_hosts": hosts});
    // Envoy otherwise holds a connection open for a second after saying that it closes.
    settings["delayed_close_timeout"] = "0s".into();
    let message = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    extension(HTTP_MANAGER, message, settings)
}

/// A virtual host whose one route does `action`.
pub(super) fn virtual_host(domain: &str, mut action: Value) -> Value {
    action["match"] = json!({"prefix": "/"});
    json!({"name": domain, "domains": [domain], "routes": [action]})
}

pub(super) fn forward_to(cluster: &str) -> Value {
    json!({"route": {"cluster": cluster, "timeout": "0s"}})
}

pub(super) fn set_header(name: &str, value: &str) -> Value {
    json!({"header": {"key": name, "value": value}, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"})
}

/// A network filter that sets filter state, given as entries of [`state`].
pub(super) fn set_state(entries: &[Value]) -> Value {
    let message = "filters.network.set_filter_state.v3.Config";
    let config = json!({"on_new_connection": entries});
    extension("envoy.filters.network.set_filter_state", message, config)
}

/// State that every later listener of the probe inherits.
pub(super) fn state(key: &str, format: &str) -> Value {
    json!({
        "object_key": key,
        "format_string": {"text_format_source": {"inline_string": format}},
        "shared_with_upstream": "TRANSITIVE",
    })
}
