//! Every endpoint becomes an internal listener, so that nothing named in the input is ever dialled
//! or resolved. The addresses that filters see are passed in filter state and endpoint metadata.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::stand_ins::MISSING_CLUSTER;
use super::{
    Patch, close_after_one_request, connections, istio_filters, keys, pinned_endpoint, screen,
};
use crate::model::proxy_config::{
    BLACK_HOLE, ENCAP, ORIGINAL_DST, is_of_type, items, tunnel_target,
};
use crate::model::{AmbientProxy, Fault, FaultKind, MAX_GATEWAYS, WorkloadPort};
use crate::runtime::rig::builder::ListenerKey;
use crate::runtime::rig::entry_listener::{DESTINATION_STATE, SOURCE_PORT, SOURCE_STATE};
use crate::runtime::rig::json::{
    internal_cluster, internal_socket, items_mut, set_state, state, tcp_proxy,
};
use crate::runtime::rig::{Listener, ListenerFacts, ListenerId, Upstream};

const SOCKET_MATCH: &str = "envoy.transport_socket_match";
/// The fields of a cluster that only say how to find, pick and connect to an endpoint.
const FINDS_ENDPOINTS: [&str; 5] = [
    "loadAssignment",
    "edsClusterConfig",
    "typedDnsResolverConfig",
    "loadBalancingPolicy",
    "upstreamBindConfig",
];
pub(super) const OWN_ADDRESS: &str = "%DOWNSTREAM_LOCAL_ADDRESS%";

impl Patch<'_, '_> {
    /// Loads one of the proxy's clusters and the listener behind it. Returns its name in the rig.
    pub(super) fn cluster(&mut self, name: &str, is_http: bool) -> Result<String, Fault> {
        self.facts.forwards = true;
        if name == BLACK_HOLE {
            return Ok(self.dead_end(BLACK_HOLE, Upstream::BlackHole));
        }
        let (config, pins, network) = (self.proxy.config, self.proxy.pins, self.rig.network);
        if config.left_out.contains(name) {
            return Ok(self.dead_end("OutOfScope", Upstream::OutOfScope));
        }
        // A route chooses the status for a cluster that Envoy lacks. A TCP proxy would log nothing.
        let Some(original) = config.cluster(name) else {
            return Ok(if is_http {
                MISSING_CLUSTER.into()
            } else {
                self.dead_end("NoEndpoint", Upstream::NoEndpoint)
            });
        };
        let endpoint =
            pinned_endpoint(config, original, network, pins).filter(|_| pins.depth < MAX_GATEWAYS);
        let Some((server, metadata)) = endpoint else {
            return Ok(self.dead_end("NoEndpoint", Upstream::NoEndpoint));
        };

        let target = tunnel_target(metadata).or((name == ENCAP).then_some(pins.dialled));
        let (tunnel, listener) =
            match target.map(|target| self.tunnel(server.workload, target)).transpose()? {
                None => (None, self.rig.inbound(server, pins)?),
                Some(Some((start, behind))) => (Some(start), behind),
                Some(None) => return Ok(self.dead_end("NoEndpoint", Upstream::NoEndpoint)),
            };
        let behind = self.rig.rig.facts(listener);
        let starts_tls = socket_for(original, metadata)
            .is_some_and(|socket| is_of_type(socket, "UpstreamTlsContext"));
        self.facts.asks |= behind.asks;
        self.rig.brings_tls |= starts_tls;
        let next = match tunnel {
            None if starts_tls && behind.has_tcp_proxy => self.relay(listener)?,
            _ => tunnel.unwrap_or(listener),
        };
        self.alpn_lists.extend(istio_filters::alpn_lists(original).map(|(_, list)| list));
        let stays_open = is_http
            && tunnel.is_none()
            && !self.rig.options.is_by_hand
            && self.reads_only_http(server);
        let patched = self.patch_cluster(original, server, metadata, stays_open)?;
        let name = self.rig.add_cluster(|name| patched.finish(name, next));
        self.rig.kept_open.extend(stays_open.then(|| name.clone()));
        let workload = Some(network[server.workload].name.clone());
        self.rig.rig.upstreams.insert(name.clone(), Upstream::Listener { listener, workload });
        Ok(name)
    }

    /// Only the fields named here are kept, so no other can make Envoy reach outside.
    pub(super) fn patch_cluster(
        &self,
        original: &Value,
        server: WorkloadPort,
        metadata: &Value,
        stays_open: bool,
    ) -> Result<PatchedCluster, Fault> {
        let fields = original.as_object().into_iter().flatten();
        let settings = fields.filter(|(name, _)| !FINDS_ENDPOINTS.contains(&name.as_str()));
        screen::admit(&settings.map(|(name, value)| (name, value.clone())).collect())?;
        let socket = |holder: &Value| {
            let mut socket = holder.get("transportSocket").cloned();
            if let Some(socket) = &mut socket {
                let tls = if is_of_type(socket, "ProxyProtocolUpstreamTransport") {
                    &mut socket["typedConfig"]["transportSocket"]
                } else {
                    socket
                };
                self.swap_client_keys(tls)?;
                connections::use_tls_1_2(tls);
            }
            let mut wrapped = internal_socket(socket);
            wrapped["typedConfig"]["passthroughMetadata"] =
                json!([{"kind": {"host": {}}, "name": ORIGINAL_DST}]);
            Ok::<_, Fault>(wrapped)
        };
        let mut fields = json!({"transportSocket": socket(original)?});
        for kept in ["transportSocketMatches", "typedExtensionProtocolOptions"] {
            if let Some(value) = original.get(kept) {
                fields[kept] = value.clone();
            }
        }
        for socket_match in items_mut(&mut fields, "transportSocketMatches") {
            socket_match["transportSocket"] = socket(socket_match)?;
        }
        fields["metadata"] = istio_filters::alpn_metadata(original);
        match stays_open {
            true => connections::close_when_idle(&mut fields),
            false => close_after_one_request(&mut fields),
        }
        keys::accept_any_public_name(&mut fields);

        let host = &self.rig.network[server.workload];
        // A waypoint sees the address that was dialled.
        let dialled =
            tunnel_target(metadata).filter(|_| host.ambient == Some(AmbientProxy::Waypoint));
        let address = dialled
            .unwrap_or(SocketAddr::new(host.visible_address(self.proxy.pins.ipv6), server.port));
        let mut namespaces = json!({ORIGINAL_DST: {"local": address.to_string()}});
        if let Some(marks) = metadata.get(SOCKET_MATCH) {
            namespaces[SOCKET_MATCH] = marks.clone();
        }
        Ok(PatchedCluster { fields, endpoint_metadata: json!({"filterMetadata": namespaces}) })
    }

    /// A cluster with no endpoints.
    fn dead_end(&mut self, name: &str, upstream: Upstream) -> String {
        if self.rig.rig.upstreams.insert(name.into(), upstream).is_none() {
            self.rig.rig.clusters.push(json!({"name": name}));
        }
        name.into()
    }

    /// Before Envoy 1.38, a TCP proxy that cannot pass on a server's last TLS alert, because its
    /// client is gone, never closes and so never logs. A relay in front stays to take the alert.
    fn relay(&mut self, next: ListenerId) -> Result<ListenerId, Fault> {
        self.rig.listener(ListenerKey::Relay(next), |_, id| {
            let filters =
                [set_state(&[state(DESTINATION_STATE, OWN_ADDRESS)]), tcp_proxy(&next.to_string())];
            let mut listener = Listener::new(id, None);
            listener.add_chain(&json!({"filters": filters}))?;
            Ok((listener, ListenerFacts::default()))
        })
    }

    /// The next hop sees a gateway's or a waypoint's own address as the source. Behind a caller's sidecar it still
    /// sees the caller's.
    pub(super) fn send_from_own_address(&self, filters: &mut Vec<Value>) {
        let forwards = self.facts.forwards && !filters.is_empty();
        let Some(own) = self.proxy.workload.filter(|_| forwards) else { return };
        let stated = SocketAddr::new(
            self.rig.network[own].visible_address(self.proxy.pins.ipv6),
            SOURCE_PORT,
        )
        .to_string();
        let address = if self.facts.is_tunnelled { &stated } else { OWN_ADDRESS };
        filters.insert(0, set_state(&[state(SOURCE_STATE, address)]));
    }
}

/// A cluster that lacks only its name and its endpoint's listener.
pub(super) struct PatchedCluster {
    fields: Value,
    endpoint_metadata: Value,
}

impl PatchedCluster {
    pub(super) fn finish(self, name: &str, listener: ListenerId) -> Value {
        let mut cluster = internal_cluster(name, listener);
        cluster["loadAssignment"]["endpoints"][0]["lbEndpoints"][0]["metadata"] =
            self.endpoint_metadata;
        if let (Value::Object(cluster), Value::Object(fields)) = (&mut cluster, self.fields) {
            cluster.extend(fields);
        }
        cluster
    }
}

/// The transport socket that Envoy uses towards an endpoint with that metadata.
pub(in crate::runtime::rig) fn socket_for<'c>(
    cluster: &'c Value,
    metadata: &Value,
) -> Option<&'c Value> {
    let fits = |socket_match: &&Value| {
        let mut wanted = socket_match["match"].as_object().into_iter().flatten();
        wanted.all(|(key, value)| metadata[SOCKET_MATCH][key] == *value)
    };
    items(&cluster["transportSocketMatches"]).find(fits).unwrap_or(cluster).get("transportSocket")
}

/// Replaces `direct_remote_ip` with `source_ip`. On an internal listener the socket's peer is not
/// an IP address. `source_ip` reads the address that is passed with the connection, and otherwise
/// means the same.
pub(super) fn use_source_ip(filter: &mut Value) -> Result<(), Fault> {
    if is_of_type(filter, "RBAC") { replace_direct_remote_ip(filter) } else { Ok(()) }
}

pub(super) fn replace_direct_remote_ip(value: &mut Value) -> Result<(), Fault> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(replace_direct_remote_ip),
        Value::Object(fields) => {
            if let Some(range) = fields.remove("directRemoteIp") {
                fields.insert("sourceIp".into(), range);
            }
            fields.values_mut().try_for_each(replace_direct_remote_ip)
        }
        Value::String(text) if text.ends_with(".DirectSourceIPInput") => Err(Fault::new(
            FaultKind::Rejected,
            "DirectSourceIPInput is not supported; use a `direct_remote_ip` principal",
        )),
        _ => Ok(()),
    }
}
