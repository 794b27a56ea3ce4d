//! Which service a caller's sidecar sends a connection to.
//!
//! A port that is not declared as HTTP has a listener on its service's own address. All other
//! traffic to that port number shares one listener, which chooses by address block, SNI or Host.
//! See `buildSidecarOutboundListener` in istio/pilot/pkg/networking/core/listener.go.

use std::cmp::Reverse;
use std::net::IpAddr;

use crate::input::objects::PortProtocol;
use crate::mesh::{BoundHttp, BoundStream, Service, SidecarScope, covers, is_single};
use crate::model::Probe;
use crate::predict::route::domain;

/// What a caller's sidecar does with a connection.
pub(in crate::predict) struct Outbound<'m> {
    pub reads_http: bool,
    pub route: SidecarRoute<'m>,
}

/// Where a sidecar looks for a request's destination. Of several rules or sets, the first counts.
pub(in crate::predict) enum SidecarRoute<'m> {
    /// The destination is none of the services in its scope.
    Unknown,
    Service(&'m Service),
    Http(Vec<BoundHttp>),
    Stream(Vec<BoundStream>),
}

/// `looks_like_http` is the result of Envoy's HTTP inspector for the first bytes.
pub(in crate::predict) fn from_sidecar<'m>(
    scope: SidecarScope<'m>,
    probe: &Probe,
    looks_like_http: bool,
) -> Outbound<'m> {
    let (route, reads_http) = match choose(scope, probe, looks_like_http) {
        Listener::ByHost => (by_host(scope, probe), true),
        Listener::Sniffed(service) => (http_route(scope, service), true),
        Listener::Stream(service) => {
            let route =
                service.and_then(|service| stream_route(scope, service, server_name(probe)));
            (route.map_or(SidecarRoute::Unknown, |(_, route)| route), false)
        }
    };
    Outbound { reads_http, route }
}

/// The kind of filter chain that takes a connection.
enum Listener<'m> {
    ByHost,
    /// HTTP on a service's own address.
    Sniffed(&'m Service),
    Stream(Option<&'m Service>),
}

fn server_name(probe: &Probe) -> &str {
    probe.call.tls.as_ref().map_or("", |tls| &tls.sni)
}

fn http_route<'m>(scope: SidecarScope<'m>, service: &'m Service) -> SidecarRoute<'m> {
    let sets = scope.http_routes(service);
    if sets.is_empty() { SidecarRoute::Service(service) } else { SidecarRoute::Http(sets) }
}

/// The service's chain for a server name, and how well a chain that has rules fits it.
fn stream_route<'m>(
    scope: SidecarScope<'m>,
    service: &'m Service,
    sni: &str,
) -> Option<(Option<usize>, SidecarRoute<'m>)> {
    let chains = scope.stream_routes(service);
    if chains.is_empty() {
        return Some((None, SidecarRoute::Service(service)));
    }
    let fit = |chain: &[BoundStream]| match &scope.mesh.routes.stream(&chain[0]).1.sni_hosts[..] {
        [] => Some(0),
        names => names.iter().filter(|name| covers(name, sni)).map(|name| rank(name)).max(),
    };
    let fitting = chains.into_iter().filter_map(|chain| Some((fit(&chain)?, chain)));
    fitting
        .min_by_key(|(rank, _)| Reverse(*rank))
        .map(|(rank, chain)| (Some(rank), SidecarRoute::Stream(chain)))
}

fn choose<'m>(scope: SidecarScope<'m>, probe: &Probe, looks_like_http: bool) -> Listener<'m> {
    let (registry, address) = (&scope.mesh.registry, probe.call.address);
    let entries = || registry.entries(address.port()).filter(|entry| scope.sees(entry));
    let protocol = |service: &Service| scope.listener_protocol(service);
    let opaque_entries = || entries().filter(|entry| !protocol(entry).is_http());

    let is_own_address = |entry: &&Service| entry.addresses.contains(&address.ip().into());
    let services = registry.at_address(address).filter(|service| scope.sees(service));
    let owners = services.chain(entries().filter(is_own_address));
    let owners = Vec::from_iter(owners.filter(|service| !protocol(service).is_http()));
    let sni = server_name(probe);
    if !owners.is_empty() {
        // The services of one address share its listener, where the first to want a chain gets it.
        let sniffed = owners.iter().find(|service| protocol(service) == PortProtocol::Auto);
        return match sniffed.filter(|_| looks_like_http) {
            Some(service) => Listener::Sniffed(service),
            None => Listener::Stream(best(owners.into_iter(), |service| {
                Some(stream_route(scope, service, sni)?.0.unwrap_or(0))
            })),
        };
    }

    // Envoy keeps the chains with the longest matching address block, then those with the best
    // server name. If none of those fits in the end, it takes the default chain.
    let longest = opaque_entries().filter_map(|entry| block_length(entry, address.ip())).max();
    let in_block = |entry: &&Service| match longest {
        Some(_) => block_length(entry, address.ip()) == longest,
        None => has_no_address(entry),
    };
    let by_sni = opaque_entries().filter(in_block).filter(|entry| protocol(entry).is_tls());
    let by_sni = best(by_sni, |entry| {
        stream_route(scope, entry, sni)?
            .0
            .or_else(|| covers(&entry.host, sni).then(|| rank(&entry.host)))
    });
    let any_name = |entry: &&Service| !protocol(entry).is_tls();
    let by_block = || opaque_entries().filter(in_block).find(any_name);
    if let Some(entry) = by_sni.or_else(|| longest.and_then(|_| by_block())) {
        return Listener::Stream(Some(entry));
    }
    let adds_http_chain = |service: &Service| {
        let is_shared = service.is_external && !service.addresses.iter().any(is_single);
        scope.sees(service)
            && (protocol(service).is_http() || protocol(service) == PortProtocol::Auto && is_shared)
    };
    if looks_like_http && longest.is_none() && registry.on_port(address.port()).any(adds_http_chain)
    {
        return Listener::ByHost;
    }
    Listener::Stream(opaque_entries().filter(|entry| has_no_address(entry)).find(any_name))
}

/// A `/0` block matches every address, and so counts as having none.
fn has_no_address(entry: &Service) -> bool {
    entry.addresses.is_empty() || entry.addresses.iter().any(|block| block.prefix_len() == 0)
}

/// The length of the entry's narrowest block that contains `address`.
fn block_length(entry: &Service, address: IpAddr) -> Option<u8> {
    let blocks = entry.addresses.iter().filter(|block| block.contains(&address));
    blocks.map(|block| block.prefix_len()).filter(|length| *length > 0).max()
}

/// The routes of the virtual host that matches the request's Host. Where routes are assumed, one
/// to the gateway of `via` is too.
fn by_host<'m>(scope: SidecarScope<'m>, probe: &Probe) -> SidecarRoute<'m> {
    let (registry, address) = (&scope.mesh.registry, probe.call.address);
    let has_routes = |service: &Service| {
        (service.protocol.is_http() || service.protocol == PortProtocol::Auto)
            && scope.sees(service)
    };
    if probe.via.is_some() && scope.mesh.routes.are_assumed {
        let gateway = registry.at_address(address).find(|gateway| has_routes(gateway));
        return gateway.map_or(SidecarRoute::Unknown, SidecarRoute::Service);
    }
    let host = &domain(&probe.host);
    let services = registry.mentioned_in(host, address.port());
    let services =
        services.chain(registry.entries(address.port())).filter(|service| has_routes(service));
    let rank_of = |service: &Service| domain_rank(service, host, scope.namespace);
    let service = best(services, rank_of);
    // A route's own host takes a domain before any service does.
    let aliases = scope.http_aliases(host, address.port()).into_iter();
    let alias = aliases
        .filter(|(alias, _)| !alias.starts_with('*') || alias.len() <= host.len())
        .max_by_key(|(alias, _)| rank(alias));
    match alias.filter(|(alias, _)| Some(rank(alias)) >= service.and_then(rank_of)) {
        Some((_, sets)) => SidecarRoute::Http(sets),
        None => service.map_or(SidecarRoute::Unknown, |service| http_route(scope, service)),
    }
}

/// How well `host` matches one of a service's domains; higher is better. The domains are its name
/// and its addresses. A Kubernetes Service also has its shorter DNS names, and a headless one any
/// name below those. See `generateVirtualHostDomains` in
/// istio/pilot/pkg/networking/core/httproute.go.
fn domain_rank(service: &Service, host: &str, caller_namespace: &str) -> Option<usize> {
    let is_name = |name: &str| {
        let rest = service.host.strip_prefix(name).filter(|_| !service.is_external);
        name.strip_suffix('.').unwrap_or(name) == &*service.host
            || rest.is_some_and(|rest| {
                let in_namespace = rest.strip_suffix(".svc.cluster.local");
                rest == ".cluster.local"
                    || in_namespace == Some("")
                    || in_namespace.and_then(|rest| rest.strip_prefix('.'))
                        == Some(caller_namespace)
            })
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    if is_name(host) || address.is_ok_and(|address| service.addresses.contains(&address.into())) {
        return Some(usize::MAX);
    }
    if let Some(suffix) = service.host.strip_prefix('*') {
        let name = host.strip_suffix('.').unwrap_or(host);
        return (name.len() > suffix.len() && name.ends_with(suffix)).then_some(suffix.len());
    }
    let is_headless = service.keeps_address && !service.is_external;
    let dots = host.match_indices('.').filter(|(at, _)| is_headless && *at > 0);
    dots.map(|(at, _)| &host[at..]).find(|suffix| is_name(&suffix[1..])).map(str::len)
}

/// A name wins over a wildcard, and a longer wildcard over a shorter one.
fn rank(pattern: &str) -> usize {
    pattern.strip_prefix('*').map_or(usize::MAX, str::len)
}

/// The first of the services that rank highest.
fn best<'m>(
    services: impl Iterator<Item = &'m Service>,
    rank: impl Fn(&'m Service) -> Option<usize>,
) -> Option<&'m Service> {
    let ranked = services.filter_map(|service| Some((rank(service)?, service)));
    ranked.min_by_key(|(rank, _)| Reverse(*rank)).map(|(_, service)| service)
}
