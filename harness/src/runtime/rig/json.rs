//! Small pieces of Envoy config that the patches and the stand-ins share.

use serde_json::{Value, json};

use super::{Listener, ListenerId};
use crate::model::proxy_config::{extension, is_of_type, items};
use crate::model::{Fault, FaultKind};

/// The items of a repeated field, to edit.
pub(super) fn items_mut<'a>(
    message: &'a mut Value,
    name: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    message.get_mut(name).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The chains that a connection to a port can take: those that name it, or else those that name none.
pub(super) fn chains_on_port(listener: &Value, port: u16) -> impl Iterator<Item = &Value> {
    let chains = items(&listener["filterChains"]);
    let port_of = |chain: &Value| chain["filterChainMatch"]["destinationPort"].as_u64();
    let named = chains.clone().filter_map(port_of).find(|own| *own == u64::from(port));
    chains.filter(move |chain| port_of(chain) == named)
}

/// The settings of a chain's connection manager, if it reads HTTP.
pub(super) fn connection_manager(chain: &Value) -> Option<&Value> {
    let last = items(&chain["filters"]).next_back()?;
    is_of_type(last, "HttpConnectionManager").then(|| &last["typedConfig"])
}

impl Listener {
    /// An internal listener with no chains yet. It takes its two addresses from the filter state
    /// or the endpoint of whoever connects.
    pub(super) fn new(id: ListenerId, inspectors: impl IntoIterator<Item = Value>) -> Self {
        let message = "filters.listener.original_dst.v3.OriginalDst";
        let original_dst = extension("envoy.filters.listener.original_dst", message, json!({}));
        let mut listener = Self::default();
        listener.set("name", id.to_string().into());
        listener.set("internalListener", json!({}));
        listener.set("listenerFilters", [original_dst].into_iter().chain(inspectors).collect());
        listener
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
        self.settings.insert(name.into(), value);
    }

    pub(super) fn add_chain(&mut self, chain: &Value) -> Result<(), Fault> {
        let text = serde_json::value::to_raw_value(chain).map_err(|error| {
            Fault::new(FaultKind::Io, format!("cannot write Envoy's configuration: {error}"))
        })?;
        self.filter_chains.push(text);
        Ok(())
    }
}

/// A cluster that passes plain bytes, and the filter state, to an internal listener.
pub(super) fn internal_cluster(name: &str, listener: ListenerId) -> Value {
    let address = json!({"envoyInternalAddress": {"serverListenerName": listener.to_string()}});
    json!({
        "name": name,
        "connectTimeout": "60s",
        "loadAssignment": {
            "clusterName": name,
            "endpoints": [{"lbEndpoints": [{"endpoint": {"address": address}}]}],
        },
        "transportSocket": internal_socket(None),
    })
}

/// `socket`, or else plaintext, on a connection to an internal listener.
pub(super) fn internal_socket(socket: Option<Value>) -> Value {
    let message = "transport_sockets.raw_buffer.v3.RawBuffer";
    let plaintext = || extension("envoy.transport_sockets.raw_buffer", message, json!({}));
    extension(
        "envoy.transport_sockets.internal_upstream",
        "transport_sockets.internal_upstream.v3.InternalUpstreamTransport",
        json!({"transportSocket": socket.unwrap_or_else(plaintext)}),
    )
}

pub(super) fn tcp_proxy(cluster: &str) -> Value {
    let config = json!({"statPrefix": "proxy", "cluster": cluster});
    extension("envoy.filters.network.tcp_proxy", "filters.network.tcp_proxy.v3.TcpProxy", config)
}

/// A network filter that sets filter state, given as entries of [`state`].
pub(super) fn set_state(entries: &[Value]) -> Value {
    let message = "filters.network.set_filter_state.v3.Config";
    let config = json!({"onNewConnection": entries});
    extension("envoy.filters.network.set_filter_state", message, config)
}

/// State that every later listener of the probe inherits.
pub(super) fn state(key: &str, format: &str) -> Value {
    json!({
        "objectKey": key,
        "formatString": {"textFormatSource": {"inlineString": format}},
        "sharedWithUpstream": "TRANSITIVE",
    })
}
