//! ztunnel is no Envoy, so Envoy is given its part: its choice of a path as a cluster, and its
//! policies as RBAC filters.
//!
//! The policies have the form in which istiod sends them to ztunnel. They come from a real istiod,
//! or from [`convert`].

mod convert;
mod from_istiod;
mod rbac;

use std::net::SocketAddr;

pub(super) use from_istiod::AmbientIndex;
use serde_json::{Value, json};

use super::builtin::parts::{
    connect_terminate, direct_endpoint, filter_chain, internal_listener, listener,
    original_dst_cluster, tcp_proxy, tunnel_endpoint,
};
use crate::mesh::{Mesh, Workload};
use crate::model::proxy_config::{VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, outbound_cluster_name};
use crate::model::{ProxyConfig, WorkloadPort};

const APPLICATION: &str = "InboundPassthroughCluster";
const PASSTHROUGH: &str = "PassthroughCluster";
/// The cluster for a call to a pod's own address.
const POD: &str = "pod";
const CLOSED: &str = "closed";

/// The way from an ambient caller to `dialled`.
pub(super) fn caller_config(mesh: &Mesh, dialled: SocketAddr) -> ProxyConfig {
    let by_waypoint =
        |waypoint: &Workload| vec![tunnel_endpoint(dialled, Some(waypoint.address()))];
    let straight = |&WorkloadPort { workload, port }: &WorkloadPort| {
        let address = SocketAddr::new(mesh[workload].address(), port);
        if mesh[workload].takes_tunnels() {
            tunnel_endpoint(address, None)
        } else {
            direct_endpoint(address.ip(), port)
        }
    };
    let to_service = mesh.service_at(dialled).map(|service| {
        let endpoints = mesh
            .waypoint_of(service)
            .map_or_else(|| service.endpoints.iter().map(straight).collect(), by_waypoint);
        (outbound_cluster_name(&service.host, service.port), endpoints)
    });
    let to_pod = || {
        let pod = mesh
            .network
            .behind(dialled)
            .find(|pod| mesh[pod.workload].address() == dialled.ip())?;
        Some((
            POD.into(),
            mesh.waypoint_of_pod(pod.workload).map_or_else(|| vec![straight(&pod)], by_waypoint),
        ))
    };
    let closed = mesh.is_closed_entry_port(dialled).then(|| (CLOSED.into(), Vec::new()));
    leading_to(to_service.or(closed).or_else(to_pod))
}

/// `known` has a cluster's name and endpoints. Without it the connection passes as it is.
fn leading_to(known: Option<(String, Vec<Value>)>) -> ProxyConfig {
    let cluster = known.map_or_else(
        || original_dst_cluster(PASSTHROUGH),
        |(name, endpoints)| json!({"name": name, "loadAssignment": {"clusterName": name, "endpoints": [{"lbEndpoints": endpoints}]}}),
    );
    let mut outbound = listener("0.0.0.0", 15001, "OUTBOUND");
    outbound["name"] = VIRTUAL_OUTBOUND.into();
    let proxy = tcp_proxy("ztunnel", json!({"cluster": cluster["name"]}));
    outbound["filterChains"] = json!([filter_chain(json!({}), None, vec![proxy])]);
    ProxyConfig { listeners: vec![outbound], clusters: vec![cluster], ..ProxyConfig::default() }
}

pub(super) fn server_config(pod: &Workload) -> ProxyConfig {
    enforcing(pod, &convert::policies(pod))
}

/// The same filters take plaintext, and what comes out of a tunnel.
fn enforcing(pod: &Workload, policies: &[Value]) -> ProxyConfig {
    let mut filters = rbac::filters(policies);
    filters.push(tcp_proxy("ztunnel", json!({"cluster": APPLICATION})));
    let chains = json!([filter_chain(json!({}), None, filters)]);
    let (mut plaintext, mut tunnelled) =
        (listener("0.0.0.0", 15006, "INBOUND"), internal_listener());
    plaintext["name"] = VIRTUAL_INBOUND.into();
    (plaintext["filterChains"], tunnelled["filterChains"]) = (chains.clone(), chains);
    let listeners = vec![plaintext, connect_terminate([&*pod.identity.trust_domain]), tunnelled];
    ProxyConfig {
        listeners,
        clusters: vec![original_dst_cluster(APPLICATION)],
        ..ProxyConfig::default()
    }
}
