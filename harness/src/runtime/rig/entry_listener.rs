//! The one real listener, which hands each connection to an internal one under any address.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ppp::v2::{Builder, Command, Protocol, Version};
use serde_json::{Value, json};

use super::ListenerId;
use super::json::{set_state, state, tcp_proxy};
use crate::model::proxy_config::extension;

/// The filter state from which an internal listener takes its two addresses.
pub(super) const SOURCE_STATE: &str = "envoy.filters.listener.original_dst.remote_ip";
pub(super) const DESTINATION_STATE: &str = "envoy.filters.listener.original_dst.local_ip";
pub(super) const CONNECTION_STATE: &str = "meshverdict.connection";

/// The fields of a connection's header: PROXY protocol TLVs from the range left to applications.
const FIELDS: [(u8, &str); 4] =
    [(0xE0, "connection"), (0xE1, "listener"), (0xE2, "source"), (0xE3, "destination")];

/// No rule can read a source port.
pub(super) const SOURCE_PORT: u16 = 40_000;

/// The bytes that open a connection: its number, its first listener, and its two addresses.
pub(super) fn proxy_header(
    connection: u32,
    listener: ListenerId,
    source: IpAddr,
    destination: SocketAddr,
) -> io::Result<Vec<u8>> {
    let values = [
        // Envoy pools upstream connections by the addresses in their filter state and not by its
        // strings. Written as an address, the number keeps each probe out of the others' pools.
        SocketAddr::from((Ipv4Addr::from(connection), 1)).to_string(),
        listener.to_string(),
        SocketAddr::new(source, SOURCE_PORT).to_string(),
        destination.to_string(),
    ];
    let unused = SocketAddr::from((Ipv4Addr::LOCALHOST, SOURCE_PORT));
    let header =
        Builder::with_addresses(Version::Two | Command::Proxy, Protocol::Stream, (unused, unused));
    let mut fields = FIELDS.iter().zip(&values);
    fields
        .try_fold(header, |header, (field, value)| header.write_tlv(field.0, value.as_bytes()))?
        .build()
}

/// The listener, without its address.
pub(crate) fn entry_listener() -> Value {
    let rules = FIELDS.map(|(kind, key)| {
        json!({"tlv_type": kind, "on_tlv_present": {"metadata_namespace": "entry", "key": key}})
    });
    let field = |key: &str| format!("%DYNAMIC_METADATA(entry:{key})%");
    let mut connection = state(CONNECTION_STATE, &field("connection"));
    connection["factoryKey"] = SOURCE_STATE.into();
    let mut cluster = state("envoy.tcp_proxy.cluster", &field("listener"));
    cluster["sharedWithUpstream"] = "NONE".into();
    let source = state(SOURCE_STATE, &field("source"));
    let destination = state(DESTINATION_STATE, &field("destination"));
    json!({
        "listener_filters": [extension(
            "envoy.filters.listener.proxy_protocol",
            "filters.listener.proxy_protocol.v3.ProxyProtocol",
            json!({"rules": rules}),
        )],
        "filter_chains": [{
            "filters": [set_state(&[connection, cluster, source, destination]), tcp_proxy("unset")],
        }],
    })
}

/// The bootstrap around the entry listener. Stats are costly to create, so it enables only RBAC's
/// and those with the prefixes `kept`.
pub(crate) fn bootstrap(kept: &[&str]) -> Value {
    let prefixes = kept.iter().map(|prefix| json!({"prefix": prefix}));
    let rbac = [json!({"suffix": "allowed"}), json!({"suffix": "denied"})];
    let patterns: Vec<_> = prefixes.chain(rbac).collect();
    let flags = json!({
        // The first two are in Istio's own bootstrap. A fragment is cut from the path, where plain
        // Envoy answers 400.
        "envoy.reloadable_features.http_reject_path_with_fragment": false,
        // Envoy's own limit of 100 rejects the regex of a long name.
        "re2.max_program_size.error_level": 32768,
        // Newer Envoys pass a reset on between internal listeners, ahead of a reply that is yet to
        // be read.
        "envoy.reloadable_features.enable_send_rst_on_user_space_socket": false,
        // The same, for the reset that ends a tunnel.
        "envoy.reloadable_features.propagate_upstream_rst_through_tunneled_tcp_proxy": false,
    });
    json!({
        "bootstrap_extensions": [extension(
            "envoy.bootstrap.internal_listener",
            "bootstrap.internal_listener.v3.InternalListener",
            json!({}),
        )],
        "layered_runtime": {"layers": [{"name": "istio", "static_layer": flags}]},
        "stats_config": {
            "use_all_default_tags": false,
            "stats_matcher": {"inclusion_list": {"patterns": patterns}},
        },
    })
}
