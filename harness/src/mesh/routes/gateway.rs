//! The routes behind each of a gateway's servers. See `buildGatewayHTTPRouteConfig` and
//! `createGatewayTCPFilterChainOpts` in istio/pilot/pkg/networking/core/gateway.go.

use std::collections::{BTreeMap, HashMap};

use super::{BoundStream, Listener, Routes, ServerRoutes, Tier, VirtualHost};
use crate::input::objects::{RouteKind, ServerTls};
use crate::mesh::hosts::common_hosts;
use crate::mesh::{Server, Workload};

impl Routes {
    pub(super) fn bind_servers(&mut self, gateway: &mut Workload) {
        let mut by_target = HashMap::new();
        for position in 0..gateway.ports.len() {
            let port = &gateway.ports[position];
            let bound = by_target
                .entry(port.target_port)
                .or_insert_with(|| self.chains(gateway, &port.servers));
            gateway.ports[position].servers = bound.clone();
        }
    }

    /// One server for each filter chain of a port, with its routes. A TCP or TLS server has a chain
    /// only if a rule leads on from it, and one that passes TLS through has one for each match.
    fn chains(&mut self, gateway: &Workload, servers: &[Server]) -> Vec<Server> {
        let (mut chains, mut by_sni) = (Vec::new(), HashMap::new());
        let is_plain_http = |server: &Server| server.reads_http && server.tls.is_none();
        if servers.first().is_some_and(is_plain_http) {
            let routes = self.add_server(ServerRoutes::Http(self.virtual_hosts(gateway, servers)));
            return servers.iter().map(|server| Server { routes, ..server.clone() }).collect();
        }
        for server in servers {
            if server.reads_http {
                let hosts = self.virtual_hosts(gateway, std::slice::from_ref(server));
                chains.push(Server {
                    routes: self.add_server(ServerRoutes::Http(hosts)),
                    ..server.clone()
                });
            } else if self.are_assumed {
                chains.push(server.clone());
            } else if server.tls == Some(ServerTls::Passthrough) {
                for rule in self.streams(gateway, server) {
                    chains.extend(self.passthrough_chain(server, rule, &mut by_sni));
                }
            } else if let mut rules = self.streams(gateway, server)
                && !rules.is_empty()
            {
                // Only the releases that read TCPRoutes at all let a TLS listener take one.
                let is_tcp_route =
                    |rule: &BoundStream| self.sets[rule.set].object.kind == RouteKind::Tcp;
                let is_alpha =
                    server.is_alpha || server.tls.is_some() && rules.iter().all(is_tcp_route);
                rules.sort_by_key(|rule| server.tls.is_some() && is_tcp_route(rule));
                let routes = self.add_server(ServerRoutes::Stream(rules));
                chains.push(Server { routes, is_alpha, ..server.clone() });
            }
        }
        if !self.are_assumed {
            drop_twins(&mut chains);
        }
        chains
    }

    /// A match that repeats a server name of an earlier one is left out.
    fn passthrough_chain(
        &mut self,
        server: &Server,
        rule: BoundStream,
        by_sni: &mut HashMap<String, usize>,
    ) -> Option<Server> {
        let hosts = self.stream(&rule).1.sni_hosts.clone();
        let earlier: Vec<_> = hosts.iter().filter_map(|host| by_sni.get(host).copied()).collect();
        for routes in &earlier {
            if let ServerRoutes::Stream(rules) = &mut self.servers[*routes] {
                rules.push(rule);
            }
        }
        if !earlier.is_empty() || hosts.is_empty() {
            return None;
        }
        by_sni.extend(hosts.iter().map(|host| (host.clone(), self.servers.len())));
        let hosts = if hosts.iter().any(|host| host == "*") { vec!["*".into()] } else { hosts };
        Some(Server {
            hosts,
            routes: self.add_server(ServerRoutes::Stream(vec![rule])),
            ..server.clone()
        })
    }

    fn add_server(&mut self, routes: ServerRoutes) -> Option<usize> {
        self.servers.push(routes);
        Some(self.servers.len() - 1)
    }

    /// Each host that a server and a set have in common gets that set's rules. A set with no rule
    /// for this proxy makes no virtual host.
    fn virtual_hosts(
        &self,
        gateway: &Workload,
        servers: &[Server],
    ) -> BTreeMap<String, VirtualHost> {
        let mut hosts = BTreeMap::<_, VirtualHost>::new();
        let only_redirects = |server: &Server| server.binding.redirects && server.tls.is_none();
        if self.are_assumed && !servers.iter().all(only_redirects) {
            hosts.entry("*".into()).or_default();
        }
        for (position, server) in servers.iter().enumerate() {
            let redirects = server.binding.redirects;
            for (set, shared) in self.sets_for(gateway, server, position) {
                let Some(bound) = self.bind_http(set, listener(gateway, server)) else { continue };
                for host in shared {
                    let host = hosts.entry(host).or_default();
                    host.sets.push(bound.clone());
                    host.requires_tls |= redirects;
                }
            }
            // istiod takes a host as it is written here, so one with a namespace matches no request.
            let own = server
                .binding
                .hosts
                .iter()
                .filter(|(namespace, _)| self.are_assumed || redirects && namespace.is_none());
            for (_, host) in own {
                hosts.entry(host.clone()).or_default().requires_tls |= redirects;
            }
        }
        hosts
    }

    /// A server that terminates TLS takes TCP rules, and those of a TLSRoute.
    fn streams(&self, gateway: &Workload, server: &Server) -> Vec<BoundStream> {
        let rules = |(set, _): ((Tier, usize), _)| {
            let is_tls = server.tls == Some(ServerTls::Passthrough)
                || self.sets[set.1].object.kind == RouteKind::Tls;
            self.bind_streams(set, is_tls, listener(gateway, server))
        };
        self.sets_for(gateway, server, 0).into_iter().flat_map(rules).collect()
    }

    /// The sets that name the server's Gateway and share a host with it, each with those hosts.
    fn sets_for(
        &self,
        gateway: &Workload,
        server: &Server,
        position: usize,
    ) -> Vec<((Tier, usize), Vec<String>)> {
        let named = self.by_gateway.get(&server.binding.gateway).into_iter().flatten().copied();
        let with_hosts = |(tier, index): (Tier, usize)| {
            let set = &self.sets[index];
            let admitted = server.binding.hosts.iter().filter(|(namespace, _)| {
                namespace.as_ref().is_none_or(|only| *only == set.object.meta.namespace)
            });
            let shared =
                common_hosts(&admitted.map(|(_, host)| host).collect::<Vec<_>>(), &set.hosts);
            (!shared.is_empty()).then_some(((tier, index), shared))
        };
        self.visible(named, &gateway.namespace, position)
            .into_iter()
            .filter_map(with_hosts)
            .collect()
    }
}

/// Envoy would reject the listener, so only the chain that terminates TLS stays, and is marked.
fn drop_twins(chains: &mut Vec<Server>) {
    let passes = |server: &Server| server.tls == Some(ServerTls::Passthrough);
    let takes_any = |server: &Server| server.hosts.iter().any(|host| host == "*");
    let are_twins = |one: &Server, other: &Server| {
        takes_any(one) == takes_any(other)
            && one.hosts.iter().any(|host| other.hosts.contains(host))
    };
    let all = chains.clone();
    chains.retain_mut(|one| {
        let mut others = all.iter().filter(|other| passes(other) != passes(one));
        one.has_twin = others.any(|other| are_twins(one, other));
        !(one.has_twin && passes(one))
    });
}

fn listener<'a>(gateway: &'a Workload, server: &'a Server) -> Listener<'a> {
    Listener {
        gateway: &server.binding.gateway,
        port: server.binding.port,
        namespace: &gateway.namespace,
        labels: &gateway.labels,
    }
}
