//! A waypoint's listeners, for the addresses that tunnels are opened for. See
//! `buildWaypointInternal` in istio/pilot/pkg/networking/core/listener_waypoint.go.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use serde_json::{Map, Value, json};

use super::cluster::Cluster;
use super::filters::security_filters;
use super::listener::{
    ListenerClass, connection_manager, forward, http_inspector, route_configuration, tcp_proxy,
    tls_inspector, virtual_host, virtual_host_with,
};
use super::routes::RouteWriter;
use super::tunnel::{connect_terminate, internal_listener};
use super::{ListenerProtocol, extension, field};
use crate::input::objects::PortProtocol;
use crate::mesh::{Mesh, Service, SidecarScope, Workload};
use crate::model::ProxyConfig;
use crate::model::proxy_config::{CONNECT_ORIGINATE, ENCAP};

struct Builder<'m> {
    scope: SidecarScope<'m>,
    config: ProxyConfig,
    /// By name.
    chains: BTreeMap<String, Value>,
}

/// The waypoint with the policies that apply to tunnels for that address.
pub(super) fn view_for(mesh: &Mesh, target: SocketAddr) -> Option<&Workload> {
    let of_pod = || mesh.waypoint_of_pod(mesh.network.behind(target).next()?.workload);
    mesh.service_at(target).map_or_else(of_pod, |service| mesh.waypoint_of(service))
}

pub(super) fn config(
    mesh: &Mesh,
    waypoint: &Workload,
    targets: &BTreeSet<SocketAddr>,
) -> ProxyConfig {
    let mut builder = Builder {
        scope: mesh.scope_of(waypoint),
        config: ProxyConfig::default(),
        chains: BTreeMap::new(),
    };
    let (mut by_address, mut sniffed) = (BTreeMap::<IpAddr, Map<_, _>>::new(), BTreeSet::new());
    for &target in targets {
        let service = mesh.service_at(target);
        let Some(view) = view_for(mesh, target) else { continue };
        let mut chain = |protocol| builder.chain(view, service, protocol);
        let choice = match service.map_or(PortProtocol::Auto, |service| service.protocol) {
            PortProtocol::Auto => {
                sniffed.insert(target.port());
                let (http, tcp) = (chain(ListenerProtocol::Http), chain(ListenerProtocol::Tcp));
                let mut choice = by_input(
                    "ApplicationProtocolInput",
                    "exactMatchMap",
                    json!({"map": {"'h2c'": http, "'http/1.1'": http}}),
                );
                choice["onNoMatch"] = tcp;
                field("matcher", choice)
            }
            declared => chain(if declared.is_http() {
                ListenerProtocol::Http
            } else {
                ListenerProtocol::Tcp
            }),
        };
        by_address.entry(target.ip()).or_default().insert(target.port().to_string(), choice);
    }
    let ports = BTreeSet::from_iter(targets.iter().map(SocketAddr::port));
    let with_tls =
        ports.iter().copied().filter(|port| mesh.inspects_tls(waypoint.id, *port)).collect();
    let mut listener = internal_listener();
    listener["listenerFilters"] =
        [only_on(&sniffed, http_inspector()), only_on(&with_tls, tls_inspector())]
            .into_iter()
            .flatten()
            .collect();
    listener["filterChainMatcher"] = address_matcher(by_address);
    listener["filterChains"] = builder.chains.into_values().collect();
    ProxyConfig {
        listeners: vec![connect_terminate(mesh.trusted_domains().map(String::as_str)), listener],
        ..builder.config
    }
}

impl<'m> Builder<'m> {
    /// Adds the chain of a service's port, or the one that all pods share. Returns the matcher's
    /// action that picks it.
    fn chain(
        &mut self,
        view: &Workload,
        service: Option<&'m Service>,
        protocol: ListenerProtocol,
    ) -> Value {
        let (scope, mesh) = (self.scope, self.scope.mesh);
        let kind = if protocol == ListenerProtocol::Http { "http" } else { "tcp" };
        let name = service.map_or_else(
            || format!("direct-{kind}"),
            |service| format!("inbound-vip|{}|{kind}|{}", service.port, service.host),
        );
        let mut filters = security_filters(mesh, view, protocol);
        if protocol == ListenerProtocol::Http {
            let sets =
                service.map(|service| scope.waypoint_http_routes(service)).unwrap_or_default();
            let mut writer = RouteWriter::new(scope, true, &mut self.config);
            let host = match Vec::from_iter(sets.chunks(1).flat_map(|set| writer.http(set))) {
                routes if routes.is_empty() => {
                    virtual_host(&name, &["*"], forward(self.default_cluster(service)))
                }
                routes => virtual_host_with(&name, &["*"], routes),
            };
            let stat_prefix =
                format!("inbound_0.0.0.0_{};", service.map_or(0, |service| service.port));
            let routes = ("routeConfig", route_configuration(&name, vec![host]));
            filters = vec![connection_manager(
                mesh,
                ListenerClass::Waypoint,
                &stat_prefix,
                routes,
                filters,
            )];
        } else {
            let destination = match service
                .and_then(|service| scope.waypoint_stream_routes(service).into_iter().next())
            {
                Some(rule) => RouteWriter::new(scope, true, &mut self.config).stream(&rule),
                None => self.default_cluster(service),
            };
            filters.push(tcp_proxy(&name, destination));
        }
        self.chains.insert(name.clone(), json!({"name": name, "filters": filters}));
        json!({"action": {"name": name, "typedConfig": {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": name}}})
    }

    fn default_cluster(&mut self, service: Option<&'m Service>) -> Value {
        let (scope, config) = (self.scope, &mut self.config);
        let Some(service) = service else {
            let endpoint = json!({"endpoint": {"address": {"envoyInternalAddress": {"serverListenerName": CONNECT_ORIGINATE}}}});
            let mut cluster = json!({"name": ENCAP, "loadAssignment": {"clusterName": ENCAP, "endpoints": [{"lbEndpoints": [endpoint]}]}});
            super::cluster::keep_http_version(&mut cluster);
            config.clusters.extend(config.cluster(ENCAP).is_none().then_some(cluster));
            return field("cluster", ENCAP);
        };
        let cluster = Cluster {
            mesh: scope.mesh,
            service,
            rule: scope.destination_rule(service),
            at_gateway: true,
            proxy: scope.kind,
        };
        match config.cluster(&cluster.name()) {
            Some(_) => {}
            None if scope.has_endpoints(service) => cluster.add_to(config),
            None => config.clusters.push(json!({"name": cluster.name(), "type": "EDS"})),
        }
        field("cluster", cluster.name())
    }
}

/// A matcher on one of Envoy's network inputs. `tree` is the kind of `branches`.
fn by_input(input: &str, tree: &str, branches: Value) -> Value {
    let input = extension(input, &format!("matching.common_inputs.network.v3.{input}"), json!({}));
    json!({"matcherTree": {"input": input, tree: branches}})
}

fn address_matcher(by_address: BTreeMap<IpAddr, Map<String, Value>>) -> Value {
    let entry = |(address, ports): (IpAddr, Map<_, _>)| {
        let range = json!({"addressPrefix": address, "prefixLen": ipnet::IpNet::from(address).prefix_len()});
        json!({"ranges": [range], "onMatch": {"matcher": by_input("DestinationPortInput", "exactMatchMap", field("map", ports))}})
    };
    let ranges = json!({"@type": "type.googleapis.com/xds.type.matcher.v3.IPMatcher", "rangeMatchers": Value::from_iter(by_address.into_iter().map(entry))});
    by_input("DestinationIPInput", "customMatch", json!({"name": "ip", "typedConfig": ranges}))
}

fn only_on(ports: &BTreeSet<u16>, mut inspector: Value) -> Option<Value> {
    let range =
        |port: &u16| json!({"destinationPortRange": {"start": port, "end": u32::from(*port) + 1}});
    // `orMatch` needs two rules.
    let rules = Value::from_iter(ports.iter().chain([ports.first()?]).map(range));
    inspector["filterDisabled"] = json!({"notMatch": {"orMatch": {"rules": rules}}});
    Some(inspector)
}
