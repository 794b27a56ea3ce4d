//! The two listeners that open and end an HBONE tunnel are the rig's own, as Istio's need its own
//! proxy build. They make a real tunnel, with the TLS rules of the proxy's `connect_terminate`, and
//! leave the client's identity in filter state for `main_internal`.
//!
//! A tunnel opens on the first byte, so no proxy behind one sees a connection that is never used.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::addresses::OWN_ADDRESS;
use super::{Patch, Proxy, close_at_once, connections, inline_certificate, may_ask, screen};
use crate::model::proxy_config::{
    CONNECT_TERMINATE, HTTP_OPTIONS, MAIN_INTERNAL, PEER_PRINCIPAL, each_message, extension,
    is_of_type, items,
};
use crate::model::{AmbientProxy, ClientCert, Fault, FaultKind, ProxyConfig, WorkloadId};
use crate::runtime::rig::access_log;
use crate::runtime::rig::builder::{ListenerKey, Pins};
use crate::runtime::rig::entry_listener::DESTINATION_STATE;
use crate::runtime::rig::json::{
    connection_manager, internal_cluster, internal_socket, items_mut, set_state, state, tcp_proxy,
};
use crate::runtime::rig::{Listener, ListenerFacts, ListenerId};

/// Takes the place of [`PEER_PRINCIPAL`] behind a tunnel.
pub(in crate::runtime::rig) const TUNNEL_PEER: &str = "meshverdict.tunnel_peer";
/// Istio's name for the filters that hand on a tunnel's addresses and identity.
const CONNECT_AUTHORITY: &str = "connect_authority";

/// Takes out what the rig supplies itself.
pub(super) fn strip(config: &mut ProxyConfig) {
    let is_of_tunnels = |listener: &&mut Value| {
        [MAIN_INTERNAL, CONNECT_TERMINATE].iter().any(|name| listener["name"] == *name)
    };
    for listener in config.listeners.iter_mut().filter(is_of_tunnels) {
        // A sidecar's chains ask for the pod's address, which the rig shows only if it is stated.
        for chain in items_mut(listener, "filterChains") {
            if let Some(Value::Object(wanted)) = chain.get_mut("filterChainMatch") {
                wanted.remove("prefixRanges");
            }
        }
        each_message(listener, &mut |message| {
            for filters in message.values_mut().filter_map(Value::as_array_mut) {
                filters.retain(|filter| {
                    filter["name"] != CONNECT_AUTHORITY || filter.get("typedConfig").is_none()
                });
            }
            if let Some(state) =
                message.get_mut("filterState").filter(|state| state["key"] == PEER_PRINCIPAL)
            {
                state["key"] = TUNNEL_PEER.into();
            }
        });
    }
    for cluster in &mut config.clusters {
        each_message(cluster, &mut |message| {
            if let Some(socket) = message
                .get_mut("transportSocket")
                .filter(|socket| is_of_type(socket, "InternalUpstreamTransport"))
            {
                *socket = socket["typedConfig"]["transportSocket"].take();
            }
        });
    }
}

impl<'a> Patch<'a, '_> {
    /// Loads a tunnel to the `server`, for `target`. Returns the listener that opens it and the one
    /// behind it, unless the server's config ends no tunnels.
    pub(super) fn tunnel(
        &mut self,
        server: WorkloadId,
        target: SocketAddr,
    ) -> Result<Option<(ListenerId, ListenerId)>, Fault> {
        let Some(config) = self.rig.configs.server(server) else { return Ok(None) };
        let Some((end, inner)) =
            config.listener(CONNECT_TERMINATE).zip(config.listener(MAIN_INTERNAL))
        else {
            return Ok(None);
        };
        let host = &self.rig.network[server];
        let is_waypoint = host.ambient == Some(AmbientProxy::Waypoint);
        let pins = Pins {
            waypoints: self.proxy.pins.waypoints + usize::from(is_waypoint),
            ..self.rig.pins_at_server(self.proxy.pins)
        };
        let client_cert = Some(ClientCert::valid(&host.identity));
        let proxy = Proxy { client_cert, ..Proxy::new(config, Some(server), &pins) };
        let key = ListenerKey::Tunnelled {
            workload: server,
            authorizer: may_ask(inner).then(|| pins.authorizer.clone()),
            onward: is_waypoint.then(|| (target, pins.clone())),
        };
        let behind = self.rig.listener(key, |rig, id| match is_waypoint {
            true => super::listener(rig, &proxy, &only_for(inner, target), id),
            false => super::listener(rig, &proxy, inner, id),
        })?;
        let end = self.rig.listener(ListenerKey::TunnelEnd(behind), |rig, id| {
            let patch = Patch::new(rig, &proxy, id, ListenerFacts::default());
            Ok((patch.tunnel_end(&end["filterChains"][0], behind)?, patch.facts))
        })?;
        let client = self.proxy.client_cert.clone();
        let start =
            self.rig.listener(ListenerKey::TunnelStart(end, client.clone()), |rig, id| {
                let certificates = &rig.keys.certificates;
                let own = client
                    .map(|own| certificates.leaf(&own))
                    .transpose()?
                    .map(|leaf| inline_certificate(certificates, &leaf));
                let cluster = rig.add_cluster(|name| tunnel_cluster(name, end, own));
                Ok((tunnel_start(id, &cluster)?, ListenerFacts::default()))
            })?;
        Ok(Some((start, behind)))
    }

    /// `original` is the chain of the proxy's `connect_terminate`.
    fn tunnel_end(&self, original: &Value, behind: ListenerId) -> Result<Listener, Fault> {
        let manager = connection_manager(original).unwrap_or(&Value::Null);
        let mut filters = items(&original["filters"]).chain(items(&manager["httpFilters"]));
        if let Some(filter) = filters.find(|filter| {
            !is_of_type(filter, "HttpConnectionManager") && !is_of_type(filter, "Router")
        }) {
            let message = format!(
                "a proxy has the filter {} at the end of its tunnels, which the rig does not run",
                filter["name"]
            );
            return Err(Fault::new(FaultKind::Unsupported, message));
        }
        let mut socket = original["transportSocket"].clone();
        screen::admit(&socket)?;
        self.swap_server_keys(&mut socket)?;
        socket["typedConfig"]["commonTlsContext"]["tlsParams"] = json!({});
        let mut peer = state(TUNNEL_PEER, "%DOWNSTREAM_PEER_URI_SAN%");
        (peer["factoryKey"], peer["sharedWithUpstream"]) = ("envoy.string".into(), "ONCE".into());
        let action = json!({"cluster": behind.to_string(), "timeout": "0s", "upgradeConfigs": [{"upgradeType": "CONNECT", "connectConfig": {}}]});
        let host = json!({"name": "any", "domains": ["*"], "routes": [{"match": {"connectMatcher": {}}, "route": action}]});
        let mut manager = json!({
            "statPrefix": "tunnel",
            "codecType": "HTTP2",
            "http2ProtocolOptions": {"allowConnect": true},
            "upgradeConfigs": [{"upgradeType": "CONNECT"}],
            "routeConfig": {"virtualHosts": [host], "validateClusters": false},
            "httpFilters": [
                extension("peer", "filters.http.set_filter_state.v3.Config", json!({"onRequestHeaders": [peer]})),
                extension("router", "filters.http.router.v3.Router", json!({})),
            ],
        });
        close_at_once(&mut manager);
        let manager = extension(
            "manager",
            "filters.network.http_connection_manager.v3.HttpConnectionManager",
            manager,
        );
        let mut listener = Listener::new(self.id, None);
        listener.add_chain(&json!({"transportSocket": socket, "filters": [manager]}))?;
        listener.set("accessLog", json!([access_log::tunnel_log(self.rig.options, behind)]));
        Ok(listener)
    }
}

/// The inspector only makes the listener wait for the first byte.
fn tunnel_start(id: ListenerId, cluster: &str) -> Result<Listener, Fault> {
    let inspector =
        extension("inspector", "filters.listener.tls_inspector.v3.TlsInspector", json!({}));
    let mut proxy = tcp_proxy(cluster);
    proxy["typedConfig"]["tunnelingConfig"] = json!({"hostname": OWN_ADDRESS});
    let mut listener = Listener::new(id, [inspector]);
    listener.add_chain(
        &json!({"filters": [set_state(&[state(DESTINATION_STATE, OWN_ADDRESS)]), proxy]}),
    )?;
    Ok(listener)
}

fn tunnel_cluster(name: &str, end: ListenerId, certificate: Option<Value>) -> Value {
    let context = json!({"commonTlsContext": {"tlsCertificates": Vec::from_iter(certificate), "alpnProtocols": ["h2"]}});
    let mut tls = extension(
        "envoy.transport_sockets.tls",
        "transport_sockets.tls.v3.UpstreamTlsContext",
        context,
    );
    connections::use_tls_1_2(&mut tls);
    let mut cluster = internal_cluster(name, end);
    cluster["transportSocket"] = internal_socket(Some(tls));
    cluster["typedExtensionProtocolOptions"] = json!({HTTP_OPTIONS: {
        "@type": format!("type.googleapis.com/{HTTP_OPTIONS}"),
        "explicitHttpConfig": {"http2ProtocolOptions": {"allowConnect": true}},
    }});
    connections::close_after_one_request(&mut cluster);
    cluster
}

/// A waypoint's listener without the chains of other addresses, which would each load the proxies
/// behind them. Envoy still picks among what is left.
fn only_for(listener: &Value, target: SocketAddr) -> Value {
    let fields =
        listener.as_object().into_iter().flatten().filter(|(name, _)| *name != "filterChains");
    let mut cut: Value = fields.map(|(name, value)| (name, value.clone())).collect();
    let holds = |range: &Value| {
        let block = format!(
            "{}/{}",
            range["addressPrefix"].as_str().unwrap_or_default(),
            range["prefixLen"].as_u64().unwrap_or(0)
        );
        block.parse().is_ok_and(|block: IpNet| block.contains(&target.ip()))
    };
    let mut names = BTreeSet::new();
    each_message(&mut cut["filterChainMatcher"], &mut |message| {
        if let Some(Value::Array(entries)) = message.get_mut("rangeMatchers") {
            entries.retain(|entry| items(&entry["ranges"]).any(holds));
        }
        names.extend(message.get("value").and_then(Value::as_str).map(String::from));
    });
    let kept = items(&listener["filterChains"])
        .filter(|chain| chain["name"].as_str().is_some_and(|name| names.contains(name)));
    // Envoy takes no listener without a chain.
    cut["filterChains"] = kept.cloned().chain([json!({"name": "unused", "filters": []})]).collect();
    cut
}
