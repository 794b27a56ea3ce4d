//! The listener, routes and clusters of one [`OutboundScope`].

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Imported, OutboundListener, OutboundScope, Routes};
use crate::input::objects::PortProtocol;
use crate::mesh::{BoundStream, Mesh, Service, is_single};
use crate::model::ProxyConfig;
use crate::model::proxy_config::{
    BLACK_HOLE, OUT_OF_SCOPE, VIRTUAL_OUTBOUND, outbound_cluster_name,
};
use crate::xds::builtin::cluster::{Cluster, PASSTHROUGH, passthrough_cluster};
use crate::xds::builtin::listener::{
    ListenerClass, PLAINTEXT_HTTP, connection_manager, filter_chain, forward, http_inspector,
    listener, rds, route_configuration, tcp_proxy, tls_inspector, virtual_host, virtual_host_with,
};
use crate::xds::builtin::routes::RouteWriter;
use crate::xds::builtin::{field, without_defaults};

impl OutboundScope<'_> {
    pub fn config(&self, mesh: &Mesh) -> ProxyConfig {
        let mut builder = Builder { mesh, scope: self, config: ProxyConfig::default() };
        let listener = match &self.listener {
            OutboundListener::Own(address, owners) => builder.own_listener(*address, owners),
            OutboundListener::Wildcard { entries, routes: None } if entries.is_empty() => {
                builder.virtual_outbound()
            }
            OutboundListener::Wildcard { entries, routes } => {
                builder.wildcard_listener(entries, routes.as_ref())
            }
        };
        builder.config.listeners.push(listener);
        builder.config
    }
}

struct Builder<'a> {
    mesh: &'a Mesh,
    scope: &'a OutboundScope<'a>,
    config: ProxyConfig,
}

impl Builder<'_> {
    /// Of several `owners`, the first to want a chain gets it.
    fn own_listener(&mut self, address: IpAddr, owners: &[Imported]) -> Value {
        let port = self.scope.port;
        let (mut chains, mut default, mut taken) = (Vec::new(), None, HashSet::new());
        for owner in owners {
            let rules = self.stream_rules(owner);
            for rule in rules.iter().copied().map(Some).chain(rules.is_empty().then_some(None)) {
                let names =
                    rule.map_or(&[][..], |rule| &self.mesh.routes.stream(&rule).1.sni_hosts);
                if names.is_empty() || names.iter().any(|name| name == "*") {
                    default.get_or_insert_with(|| self.stream_chain(json!({}), owner, rule));
                    continue;
                }
                let new = Vec::from_iter(names.iter().filter(|name| taken.insert(*name)));
                if !new.is_empty() {
                    chains.push(self.stream_chain(json!({"serverNames": new}), owner, rule));
                }
            }
        }
        let sniffed = owners.iter().find(|owner| owner.protocol == PortProtocol::Auto);
        let inspectors =
            [(!taken.is_empty()).then(tls_inspector), sniffed.map(|_| http_inspector())];
        if let Some(owner) = sniffed {
            let name = format!("{}:{port}", owner.service.host);
            let host = self.service_host(&name, &["*"], owner);
            chains.push(self.http_chain(address, &name, vec![host]));
        }
        let mut listener = listener(address, port, "OUTBOUND");
        listener["bindToPort"] = false.into();
        let default = default.unwrap_or_else(|| self.fall_through());
        if chains.is_empty() {
            chains.push(default);
        } else {
            listener["listenerFilters"] = inspectors.into_iter().flatten().collect();
            listener["defaultFilterChain"] = default;
        }
        listener["filterChains"] = chains.into();
        listener
    }

    fn wildcard_listener(&mut self, entries: &[Imported], routes: Option<&Routes>) -> Value {
        let port = self.scope.port;
        let (mut chains, mut default, mut taken) = (Vec::new(), None, HashSet::new());
        // If two ServiceEntries would match the same connections, the older one gets them.
        for entry in entries {
            let rules = self.stream_rules(entry);
            for (block, server_name, rule) in entry_matches(self.mesh, entry, &rules) {
                if !taken.insert((block, server_name)) {
                    continue;
                }
                let range = block.map(|block| {
                    json!({"addressPrefix": block.addr().to_string(), "prefixLen": block.prefix_len()})
                });
                let matches = without_defaults(json!({
                    "prefixRanges": Vec::from_iter(range),
                    "serverNames": Vec::from_iter(server_name),
                }));
                let chain = self.stream_chain(matches, entry, rule);
                if (block, server_name) == (None, None) {
                    default = Some(chain);
                } else {
                    chains.push(chain);
                }
            }
        }
        let reads_sni = taken.iter().any(|(_, server_name)| server_name.is_some());
        let inspectors = [reads_sni.then(tls_inspector), routes.map(|_| http_inspector())];
        if let Some(routes) = routes {
            let hosts = self.virtual_hosts(routes);
            chains.push(self.http_chain("0.0.0.0", &port.to_string(), hosts));
        }
        let mut listener = listener("0.0.0.0", port, "OUTBOUND");
        listener["bindToPort"] = false.into();
        listener["listenerFilters"] = inspectors.into_iter().flatten().collect();
        listener["filterChains"] = chains.into();
        listener["defaultFilterChain"] = default.unwrap_or_else(|| self.fall_through());
        listener
    }

    fn virtual_outbound(&mut self) -> Value {
        let mut listener = listener("0.0.0.0", 15001, "OUTBOUND");
        listener["name"] = VIRTUAL_OUTBOUND.into();
        listener["filterChains"] = json!([self.fall_through()]);
        listener
    }

    fn fall_through(&mut self) -> Value {
        let cluster = if self.scope.registry_only { BLACK_HOLE } else { self.passthrough() };
        tcp_chain(json!({}), cluster)
    }

    fn http_chain(&mut self, bind: impl ToString, routes: &str, hosts: Vec<Value>) -> Value {
        self.config.routes.push(route_configuration(routes, hosts));
        let stat_prefix = format!("outbound_{}_{};", bind.to_string(), self.scope.port);
        let class = ListenerClass::Outbound;
        let manager = connection_manager(self.mesh, class, &stat_prefix, rds(routes), Vec::new());
        let matches =
            json!({"transportProtocol": "raw_buffer", "applicationProtocols": PLAINTEXT_HTTP});
        filter_chain(matches, None, vec![manager])
    }

    fn virtual_hosts(&mut self, routes: &Routes) -> Vec<Value> {
        let to = |cluster: &str| forward(field("cluster", cluster));
        let (aliases, in_scope, others) = match routes {
            Routes::ToGateway(Some(gateway)) => {
                return vec![virtual_host("assumed", &["*"], to(&self.cluster(gateway)))];
            }
            Routes::ToGateway(None) => (&[][..], &[][..], &[][..]),
            Routes::ByHost { aliases, in_scope, others } => {
                (&aliases[..], &in_scope[..], &others[..])
            }
        };
        let (mut hosts, mut taken) = (Vec::new(), HashSet::new());
        for (alias, sets) in aliases {
            taken.insert((*alias).to_owned());
            let routes = self.writer().map(|mut writer| writer.http(&sets[..1]));
            hosts.push(virtual_host_with(alias, &[alias], routes.unwrap_or_default()));
        }
        for (position, imported) in in_scope.iter().chain(others).enumerate() {
            let Service { host, port, .. } = imported.service;
            let mut domains = domains(imported);
            domains.retain(|domain| taken.insert(domain.clone()));
            let name = format!("{host}:{port}");
            if domains.is_empty() {
                continue;
            } else if position < in_scope.len() {
                hosts.push(self.service_host(&name, &domains, imported));
            } else {
                hosts.push(virtual_host(&name, &domains, to(OUT_OF_SCOPE)));
                self.config.left_out.insert(OUT_OF_SCOPE.into());
            }
        }
        // Any other Host gets a 502 under REGISTRY_ONLY, and is passed through otherwise. See
        // `buildCatchAllVirtualHost` in istio/pilot/pkg/networking/core/httproute.go.
        hosts.push(match self.scope.registry_only {
            true => virtual_host("block_all", &["*"], json!({"directResponse": {"status": 502}})),
            false => virtual_host("allow_any", &["*"], to(self.passthrough())),
        });
        hosts
    }

    fn writer(&mut self) -> Option<RouteWriter<'_>> {
        self.scope.routed.as_ref().map(|caller| RouteWriter::new(caller.0, false, &mut self.config))
    }

    /// A service's virtual host, with the first set of rules for it or else its default route.
    fn service_host(
        &mut self,
        name: &str,
        domains: &[impl AsRef<str>],
        imported: &Imported,
    ) -> Value {
        let sets = self.scope.routed.as_ref().map(|caller| caller.0.http_routes(imported.service));
        match sets.filter(|sets| !sets.is_empty()).zip(self.writer()) {
            Some((sets, mut writer)) => virtual_host_with(name, domains, writer.http(&sets[..1])),
            None => virtual_host(name, domains, forward(field("cluster", self.cluster(imported)))),
        }
    }

    /// The rule of each chain that route objects give a service.
    fn stream_rules(&self, imported: &Imported) -> Vec<BoundStream> {
        let chains =
            self.scope.routed.iter().flat_map(|caller| caller.0.stream_routes(imported.service));
        chains.map(|rivals| rivals[0]).collect()
    }

    /// A TCP chain that follows the rule, or without one leads to the service.
    fn stream_chain(
        &mut self,
        matches: Value,
        imported: &Imported,
        rule: Option<BoundStream>,
    ) -> Value {
        match rule.zip(self.writer()) {
            Some((rule, mut writer)) => {
                filter_chain(matches, None, vec![tcp_proxy("routed", writer.stream(&rule))])
            }
            None => tcp_chain(matches, &self.cluster(imported)),
        }
    }

    /// The name of the service's cluster, which is added on first use.
    fn cluster(&mut self, &Imported { service, cluster, rule, proxy, .. }: &Imported) -> String {
        let name = outbound_cluster_name(&service.host, service.port);
        if self.config.cluster(&name).is_none() {
            match cluster {
                Some(service) => {
                    Cluster { mesh: self.mesh, service, rule, at_gateway: false, proxy }
                        .add_to(&mut self.config)
                }
                // istiod sends no cluster, which fails a request as an empty one does.
                None => self.config.clusters.push(json!({"name": name, "type": "STATIC"})),
            }
        }
        name
    }

    fn passthrough(&mut self) -> &'static str {
        if self.config.cluster(PASSTHROUGH).is_none() {
            self.config.clusters.push(passthrough_cluster());
        }
        PASSTHROUGH
    }
}

fn tcp_chain(matches: Value, cluster: &str) -> Value {
    filter_chain(matches, None, vec![tcp_proxy(cluster, field("cluster", cluster))])
}

/// The address block, the server name and any rule of each chain that a ServiceEntry has on the
/// wildcard listener. A TLS port there matches its rules' names, or else its host. A single address has a
/// listener of its own instead. See `buildSidecarOutboundTLSFilterChainOpts` in
/// istio/pilot/pkg/networking/core/tls.go.
fn entry_matches<'m>(
    mesh: &'m Mesh,
    imported: &Imported<'m>,
    rules: &[BoundStream],
) -> Vec<(Option<IpNet>, Option<&'m str>, Option<BoundStream>)> {
    let entry = imported.service;
    let names: Vec<_> = match rules {
        _ if !imported.protocol.is_tls() => vec![(None, rules.first().copied())],
        [] => vec![(Some(&*entry.host), None)],
        _ => {
            let of_rule = |rule: &BoundStream| {
                let (rule, names) = (*rule, mesh.routes.stream(rule).1.sni_hosts.iter());
                names.map(move |name| (Some(name.as_str()).filter(|name| *name != "*"), Some(rule)))
            };
            rules.iter().flat_map(of_rule).collect()
        }
    };
    let blocks = entry.addresses.iter().filter(|block| !is_single(block));
    let blocks = blocks.map(|block| (block.prefix_len() > 0).then(|| block.trunc()));
    let blocks = blocks.chain(entry.addresses.is_empty().then_some(None));
    blocks.flat_map(|block| names.iter().map(move |(name, rule)| (block, *name, *rule))).collect()
}

/// A virtual host's domains: the service's name and its addresses. A Kubernetes Service also has
/// its shorter DNS names, and a headless one any name below those. See `generateVirtualHostDomains`
/// in istio/pilot/pkg/networking/core/httproute.go.
fn domains(&Imported { service, is_in_own_namespace, .. }: &Imported) -> Vec<String> {
    let host = &*service.host;
    let mut domains = vec![host.to_owned(), format!("{host}.")];
    if let Some(short) = host.strip_suffix(".svc.cluster.local").filter(|_| !service.is_external) {
        let bare = short.split_once('.').filter(|_| is_in_own_namespace);
        domains.extend(bare.map(|(name, _)| name.to_owned()));
        domains.extend([format!("{short}.svc"), short.to_owned()]);
        if service.keeps_address {
            domains.extend(domains.clone().iter().map(|domain| format!("*.{domain}")));
        }
    }
    let addresses = service.addresses.iter().filter(|block| is_single(block));
    domains.extend(addresses.map(|block| match block.addr() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    }));
    domains
}
