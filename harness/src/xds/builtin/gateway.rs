//! A gateway's listeners.
//!
//! Where routes are assumed, each listener has one, which splits between the gateway's own
//! application and every destination that a probe names with this `via`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cluster::{Cluster, original_dst_cluster};
use super::filters::security_filters;
use super::listener::{
    ListenerClass, connection_manager, filter_chain, forward, listener, rds, route_configuration,
    tcp_proxy, tls_inspector, virtual_host, virtual_host_with,
};
use super::routes::RouteWriter;
use super::tls::{CREDENTIAL, CREDENTIAL_ROOT, MESH_ROOT, TlsContext, WORKLOAD_CERT, exact_names};
use super::{ListenerProtocol, field};
use crate::input::objects::ServerTls;
use crate::mesh::{Mesh, Server, ServerRoutes, Workload};
use crate::model::proxy_config::{BLACK_HOLE, outbound_cluster_name};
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
        if servers.iter().all(|server| server.is_alpha) {
            config.listeners.push(closed_port(port));
            continue;
        }
        let has_tls = servers.iter().any(|server| server.tls.is_some());
        let servers = with_own_chains(servers).iter();

        let assumed = mesh
            .routes
            .are_assumed
            .then(|| add_destinations(&mut config, mesh, gateway, port, destinations));
        let chain = |(position, server): (usize, &Server)| {
            let mut writer = RouteWriter::new(mesh.scope_of(gateway), true, &mut config);
            let routes = server.routes.map(|routes| mesh.routes.of_server(routes));
            let protocol =
                if server.reads_http { ListenerProtocol::Http } else { ListenerProtocol::Tcp };
            let mut filters = security_filters(mesh, gateway, protocol);
            if let Some(ServerRoutes::Http(hosts)) = routes {
                let route_name = if has_tls {
                    format!("https.{port}.{position}")
                } else {
                    format!("http.{port}")
                };
                let hosts = hosts.iter().map(|(name, host)| {
                    let mut written = match &assumed {
                        Some(split) => virtual_host(name, &[name], forward(split.clone())),
                        None => virtual_host_with(name, &[name], writer.http(&host.sets)),
                    };
                    if host.requires_tls {
                        written["requireTls"] = "ALL".into();
                    }
                    written
                });
                let table = route_configuration(&route_name, hosts.collect());
                config.routes.push(table);
                let class = ListenerClass::Gateway {
                    trusted_proxies: gateway.trusted_proxies,
                    client_cert: gateway.client_cert_header.at_gateway,
                };
                let (prefix, routes) = (stat_prefix(server, port), rds(&route_name));
                filters = vec![connection_manager(mesh, class, &prefix, routes, filters)];
            } else {
                let destination = match routes {
                    Some(ServerRoutes::Stream(rules)) => {
                        rules.first().map(|rule| writer.stream(rule))
                    }
                    _ => assumed.clone(),
                };
                filters.push(tcp_proxy(
                    "gateway",
                    destination.unwrap_or_else(|| field("cluster", BLACK_HOLE)),
                ));
            }
            Ok(filter_chain(chain_match(server), socket(server), filters))
        };
        let mut listener = listener("0.0.0.0", port, "OUTBOUND");
        listener["listenerFilters"] = has_tls.then(tls_inspector).into_iter().collect();
        listener["filterChains"] = servers.enumerate().map(chain).collect::<Result<_, Fault>>()?;
        config.listeners.push(listener);
    }
    Ok(config)
}

/// Servers with no TLS share one chain.
pub(super) fn with_own_chains(servers: &[Server]) -> &[Server] {
    let has_tls = servers.iter().any(|server| server.tls.is_some());
    if has_tls { servers } else { &servers[..servers.len().min(1)] }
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
        if config.cluster(&name).is_none() && !service.endpoints.is_empty() {
            let rule = scope.destination_rule(&service);
            Cluster { mesh, service: &service, rule, at_gateway: true, proxy: scope.kind }
                .add_to(config);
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
