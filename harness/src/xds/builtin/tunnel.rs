//! The two ends of an HBONE tunnel.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};

use super::field;
use super::listener::{address, filter_chain, listener};
use super::tls::{MESH_ROOT, TlsContext, WORKLOAD_CERT};
use crate::model::proxy_config::{
    CONNECT_ORIGINATE, CONNECT_TERMINATE, HBONE_PORT, MAIN_INTERNAL, ORIGINAL_DST, PEER_PRINCIPAL,
    each_message,
};

pub(in crate::xds) fn direct_endpoint(host: impl Display, port: u16) -> Value {
    json!({"endpoint": {"address": address(host, port)}})
}

/// A tunnel for `target`, which ends at the `waypoint` or else at the target's pod.
pub(in crate::xds) fn tunnel_endpoint(target: SocketAddr, waypoint: Option<IpAddr>) -> Value {
    let mut ends = field("local", target.to_string());
    if let Some(waypoint) = waypoint {
        ends["waypoint"] = SocketAddr::new(waypoint, HBONE_PORT).to_string().into();
    }
    json!({
        "endpoint": {"address": {"envoyInternalAddress": {"serverListenerName": CONNECT_ORIGINATE}}},
        "metadata": {"filterMetadata": {ORIGINAL_DST: ends, "envoy.transport_socket_match": {"tunnel": "http"}}},
    })
}

/// Only its TLS, which is all that the rig takes from this listener.
pub(in crate::xds) fn connect_terminate<'a>(
    trust_domains: impl IntoIterator<Item = &'a str>,
) -> Value {
    let clients =
        trust_domains.into_iter().map(|domain| field("prefix", format!("spiffe://{domain}/")));
    let context = TlsContext {
        certificate: Some(WORKLOAD_CERT),
        validation: Some((MESH_ROOT, clients.collect())),
        alpn: &["h2"],
    };
    let mut listener = listener("0.0.0.0", HBONE_PORT, "UNSPECIFIED");
    listener["name"] = CONNECT_TERMINATE.into();
    listener["filterChains"] =
        json!([filter_chain(json!({}), Some(context.downstream(true)), Vec::new())]);
    listener
}

/// The listener for what comes out of tunnels, with no chains yet.
pub(in crate::xds) fn internal_listener() -> Value {
    json!({"name": MAIN_INTERNAL, "internalListener": {}, "trafficDirection": "INBOUND"})
}

/// Behind a tunnel there is no certificate, so rules read the identity that the tunnel's end kept.
pub(super) fn use_kept_identity(filters: &mut Value) {
    each_message(filters, &mut |message| {
        if let Some(name) = message
            .get_mut("authenticated")
            .and_then(|peer| peer.get_mut("principalName"))
            .map(Value::take)
        {
            message.clear();
            message
                .insert("filterState".into(), json!({"key": PEER_PRINCIPAL, "stringMatch": name}));
        }
    });
}
