//! A sidecar's outbound listeners and routes for one address and Host.
//!
//! istiod binds a port that is not declared as HTTP to its service's own address. HTTP ports, and
//! ServiceEntries with no address or only address blocks, share one `0.0.0.0` listener for each
//! port number. See `buildSidecarOutboundListener` in istio/pilot/pkg/networking/core/listener.go.

mod listeners;

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::ptr;

use ipnet::IpNet;

use crate::input::objects::PortProtocol;
use crate::mesh::{
    AppliedRule, BoundHttp, ProxyKind, Service, SidecarScope, is_single, without_port,
};
use crate::model::Probe;
use crate::xds::Hosts;

/// All that the config depends on, so that callers with equal scopes can share it.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::xds) struct OutboundScope<'m> {
    port: u16,
    registry_only: bool,
    listener: OutboundListener<'m>,
    /// Only if a route object takes part, since that can depend on anything about the caller.
    routed: Option<Viewpoint<'m>>,
}

struct Viewpoint<'m>(SidecarScope<'m>);

impl PartialEq for Viewpoint<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.viewpoint() == other.0.viewpoint()
    }
}

impl Eq for Viewpoint<'_> {}

impl Hash for Viewpoint<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.viewpoint().hash(state);
    }
}

/// The one listener that a connection to the dialled address can reach.
#[derive(PartialEq, Eq, Hash)]
enum OutboundListener<'m> {
    /// A port that is not declared as HTTP is bound to its service's own address. Headless Services
    /// may share one.
    Own(IpAddr, Vec<Imported<'m>>),
    /// All other services on a port number share `0.0.0.0`.
    Wildcard { entries: Vec<Imported<'m>>, routes: Option<Routes<'m>> },
}

/// The virtual hosts of a wildcard listener.
#[derive(PartialEq, Eq, Hash)]
enum Routes<'m> {
    ByHost {
        /// The hosts of route objects that are no service, each with its rules.
        aliases: Vec<(&'m str, Vec<BoundHttp>)>,
        in_scope: Vec<Imported<'m>>,
        others: Vec<Imported<'m>>,
    },
    /// A route to the gateway of `via` is assumed, if the sidecar knows that gateway.
    ToGateway(Option<Imported<'m>>),
}

/// A service as one sidecar sees it.
#[derive(Clone, Copy)]
struct Imported<'m> {
    service: &'m Service,
    /// The service that its cluster is made from, if it has one.
    cluster: Option<&'m Service>,
    rule: Option<AppliedRule<'m>>,
    /// What its listener takes the port to carry.
    protocol: PortProtocol,
    is_in_own_namespace: bool,
    proxy: ProxyKind,
}

impl Imported<'_> {
    fn key(&self) -> impl Eq + Hash {
        let rule = self.rule.map(|applied| (ptr::from_ref(applied.rule), applied.gets_secrets));
        (
            ptr::from_ref(self.service),
            self.cluster.map(ptr::from_ref),
            rule,
            self.protocol,
            self.is_in_own_namespace,
            self.proxy,
        )
    }
}

impl PartialEq for Imported<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key().eq(&other.key())
    }
}

impl Eq for Imported<'_> {}

impl Hash for Imported<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl<'m> OutboundScope<'m> {
    pub fn new(scope: SidecarScope<'m>, probe: &Probe, hosts: Hosts) -> Self {
        let (registry, address) = (&scope.mesh.registry, probe.call.address);
        let port = address.port();
        let is_routed = Cell::new(false);
        let import = |service: &'m Service| {
            is_routed.set(is_routed.get() || scope.has_routes_for(service));
            scope.sees(service).then(|| Imported {
                service,
                cluster: scope.cluster_of(service),
                rule: scope.destination_rule(service),
                protocol: scope.listener_protocol(service),
                is_in_own_namespace: service.namespace == scope.namespace,
                proxy: scope.kind,
            })
        };
        let is_opaque = |service: &&Service| !scope.listener_protocol(service).is_http();
        let has_routes = |service: &&Service| {
            service.protocol.is_http() || service.protocol == PortProtocol::Auto
        };
        let routes = || {
            if probe.via.is_some() && scope.mesh.routes.are_assumed {
                return Routes::ToGateway(
                    registry.at_address(address).filter(has_routes).find_map(import),
                );
            }
            let host = probe.host.to_ascii_lowercase();
            let dialled = registry.at_address(address).take_while(|_| hosts == Hosts::Any);
            let named =
                registry.mentioned_in(&host, port).chain(dialled).chain(registry.entries(port));
            let in_scope: Vec<_> = named.filter(has_routes).filter_map(import).collect();
            let all = registry.on_port(port).take_while(|_| hosts == Hosts::Any);
            let others = all.filter(has_routes).filter_map(import);
            let aliases = scope.http_aliases(without_port(&host), port);
            is_routed.set(is_routed.get() || !aliases.is_empty());
            Routes::ByHost {
                aliases,
                others: others.filter(|other| !in_scope.contains(other)).collect(),
                in_scope,
            }
        };

        let single = IpNet::from(address.ip());
        let addressed = registry.entries(port).filter(|entry| entry.addresses.contains(&single));
        let own =
            registry.at_address(address).chain(addressed).filter(is_opaque).filter_map(import);
        let own = Some(Vec::from_iter(own)).filter(|own| !own.is_empty());
        let listener =
            own.map(|own| OutboundListener::Own(address.ip(), own)).unwrap_or_else(|| {
                let reads_http = |service: &Service| {
                    let is_unbound =
                        service.is_external && !service.addresses.iter().any(is_single);
                    let protocol = scope.listener_protocol(service);
                    protocol.is_http() || protocol == PortProtocol::Auto && is_unbound
                };
                let has_http_chain = registry
                    .on_port(port)
                    .any(|service| reads_http(service) && scope.sees(service));
                OutboundListener::Wildcard {
                    entries: registry.entries(port).filter(is_opaque).filter_map(import).collect(),
                    routes: has_http_chain.then(routes),
                }
            });
        Self {
            port,
            registry_only: scope.registry_only,
            listener,
            routed: is_routed.get().then_some(Viewpoint(scope)),
        }
    }
}
