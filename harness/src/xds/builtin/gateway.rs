//! A gateway's listeners.
//!
//! No VirtualService is read. Each listener has one assumed route, which splits between the
//! gateway's own application and every destination that a probe names with this `via`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cluster::{Cluster, original_dst_cluster};
use super::filters::security_filters;
use super::listener::{
    ListenerClass, connection_manager, filter_chain, forward, listener, rds, route_configuration,
    tcp_proxy, tls_inspector, virtual_host,
};
use super::tls::{CREDENTIAL, CREDENTIAL_ROOT, MESH_ROOT, TlsContext, WORKLOAD_CERT, exact_names};
use super::{ListenerProtocol, field};
use crate::input::objects::ServerTls;
use crate::mesh::{Mesh, Server, Workload};
use crate::model::proxy_config::outbound_cluster_name;
use crate::model::{Fault, ProxyConfig, WorkloadId};
use crate::xds::ServerScope;

pub(super) fn config(
    mesh: &Mesh,
    gateway: &Workload,
    scope: &ServerScope,
) -> Result<ProxyConfig, Fault> {
    let mut config = ProxyConfig::default();
    for (&port, destinations) in scope {
        let known = gateway.port_leading_to(port).filter(|port| port.unsupported.is_none());
        let Some(servers) = known.map(|port| &port.servers) else { continue };
        if servers.is_empty() {
            config.listeners.push(closed_port(port));
            continue;
        }
        // Servers with no TLS share one chain.
        let has_tls = servers.iter().any(|server| server.tls.is_some());
        let servers = servers.iter().take(if has_tls { servers.len() } else { 1 });

        let split = add_destinations(&mut config, mesh, gateway, port, destinations);
        let route_name = format!("http.{port}");
        let host = virtual_host("assumed", &["*"], forward(split.clone()));
        config.routes.push(route_configuration(&route_name, vec![host]));

        let chain = |server: &Server| {
            let protocol =
                if server.reads_http { ListenerProtocol::Http } else { ListenerProtocol::Tcp };
            let mut filters = security_filters(mesh, gateway, protocol);
            if server.reads_http {
                let class = ListenerClass::Gateway {
                    trusted_proxies: gateway.trusted_proxies,
                    client_cert: gateway.client_cert_header.at_gateway,
                };
                let (prefix, routes) = (stat_prefix(server, port), rds(&route_name));
                filters = vec![connection_manager(mesh, class, &prefix, routes, filters)];
            } else {
                filters.push(tcp_proxy("assumed", split.clone()));
            }
            Ok(filter_chain(chain_match(server), socket(server), filters))
        };
        let mut listener = listener("0.0.0.0", port, "OUTBOUND");
        listener["listenerFilters"] = has_tls.then(tls_inspector).into_iter().collect();
        listener["filterChains"] = servers.map(chain).collect::<Result<_, Fault>>()?;
        config.listeners.push(listener);
    }
    Ok(config)
}

/// A port with no listener would lead to the stand-in application. In place of the kernel's reset,
/// this listener finds no chain for any connection.
pub(in crate::xds) fn closed_port(port: u16) -> Value {
    let mut listener = listener("0.0.0.0", port, "OUTBOUND");
    let unreachable = filter_chain(json!({"transportProtocol": "none"}), None, Vec::new());
    listener["filterChains"] = json!([unreachable]);
    listener
}

/// Adds the clusters of a port's assumed route, and returns the route's `weightedClusters`.
fn add_destinations(
    config: &mut ProxyConfig,
    mesh: &Mesh,
    gateway: &Workload,
    port: u16,
    destinations: &BTreeSet<(WorkloadId, u16)>,
) -> Value {
    let own = format!("inbound|{port}||");
    config.clusters.push(original_dst_cluster(&own));
    let scope = mesh.scope_of(gateway);
    let mut names = vec![own];
    for &(workload, number) in destinations {
        let Some(port) = mesh[workload].port(number) else { continue };
        let service = scope.assumed_destination(&mesh[workload], port);
        let name = outbound_cluster_name(&service.host, service.port);
        if config.cluster(&name).is_none() {
            let rule = scope.destination_rule(&service);
            Cluster { mesh, service: &service, rule, at_gateway: true }.add_to(config);
        }
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let weighted = names.iter().map(|name| json!({"name": name, "weight": 1}));
    field("weightedClusters", field("clusters", Value::from_iter(weighted)))
}

/// The stat prefix is an HTTPS server's `name`, or else the listener's direction and name with a
/// semicolon. See `createGatewayHTTPFilterChainOpts` and `MutableGatewayListener.build` in
/// istio/pilot/pkg/networking/core/gateway.go.
fn stat_prefix(server: &Server, port: u16) -> String {
    let name = server.name.clone().filter(|_| server.tls.is_some());
    name.unwrap_or_else(|| format!("outbound_0.0.0.0_{port};"))
}

fn chain_match(server: &Server) -> Value {
    let any_name = server.tls.is_none() || server.hosts.iter().any(|host| host == "*");
    if any_name { json!({}) } else { json!({"serverNames": server.hosts}) }
}

fn socket(server: &Server) -> Option<Value> {
    let (certificate, root, requires_client_cert) = match server.tls? {
        ServerTls::Passthrough => return None,
        ServerTls::Simple => (CREDENTIAL, None, false),
        ServerTls::Mutual => (CREDENTIAL, Some(CREDENTIAL_ROOT), true),
        ServerTls::OptionalMutual => (CREDENTIAL, Some(CREDENTIAL_ROOT), false),
        ServerTls::IstioMutual => (WORKLOAD_CERT, Some(MESH_ROOT), true),
    };
    let context = TlsContext {
        certificate: Some(certificate),
        validation: root.map(|root| (root, exact_names(server.subject_alt_names.clone()))),
        alpn: &["h2", "http/1.1"],
    };
    Some(context.downstream(requires_client_cert))
}
