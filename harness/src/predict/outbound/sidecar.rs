//! Which service a caller's sidecar sends a connection to.
//!
//! A port that is not declared as HTTP has a listener on its service's own address. All other
//! traffic to that port number shares one listener, which chooses by address block, SNI or Host.
//! See `buildSidecarOutboundListener` in istio/pilot/pkg/networking/core/listener.go.

use std::cmp::Reverse;
use std::net::IpAddr;

use super::tls::ClientProxy;
use super::{Endpoint, Upstream, http_version};
use crate::input::objects::PortProtocol;
use crate::mesh::{Service, SidecarScope, covers};
use crate::model::Probe;
use crate::predict::Reason;

/// What a caller's sidecar does with a connection.
pub(in crate::predict) struct Outbound<'m> {
    pub reads_http: bool,
    /// Whether it matches the destination to one of the services in its scope.
    pub knows_service: bool,
    pub upstream: Result<Upstream<'m>, Reason>,
}

/// `looks_like_http` is the result of Envoy's HTTP inspector for the first bytes.
pub(in crate::predict) fn from_sidecar<'m>(
    scope: SidecarScope<'m>,
    probe: &Probe,
    looks_like_http: bool,
) -> Outbound<'m> {
    let (mesh, (service, reads_http)) = (scope.mesh, choose(scope, probe, looks_like_http));
    let upstream = match service.map(|service| scope.cluster_of(service)) {
        None if scope.registry_only => Err(Reason::BlackHole),
        None => Endpoint::dialled(mesh, probe, None)
            .map(|endpoint| Upstream { endpoint, tls: None, version: None })
            .ok_or(Reason::NoEndpoint),
        Some(None) => Err(Reason::NoEndpoint),
        Some(Some(service)) => {
            let rule = scope.destination_rule(service);
            let keeps_address =
                service.keeps_address || rule.is_some_and(|rule| rule.passes_through(service.port));
            let client = ClientProxy {
                scope,
                client_cert: probe.client_cert(),
                host_header: reads_http.then_some(&probe.host),
                keeps_address,
            };
            let endpoint = match keeps_address {
                true => Endpoint::dialled(mesh, probe, service.target_port),
                false => Endpoint::behind(mesh, probe, service),
            };
            endpoint.ok_or(Reason::NoEndpoint).map(|endpoint| Upstream {
                tls: client.tls_towards(service, &endpoint),
                version: http_version(service),
                endpoint,
            })
        }
    };
    Outbound { reads_http, knows_service: service.is_some(), upstream }
}

/// The service, if any, and whether the sidecar reads the connection as HTTP.
fn choose<'m>(
    scope: SidecarScope<'m>,
    probe: &Probe,
    looks_like_http: bool,
) -> (Option<&'m Service>, bool) {
    let (registry, address) = (&scope.mesh.registry, probe.call.address);
    let entries = || registry.entries(address.port()).filter(|entry| scope.sees(entry));
    let protocol = |service: &Service| scope.listener_protocol(service);
    let opaque_entries = || entries().filter(|entry| !protocol(entry).is_http());

    let is_own_address = |entry: &&Service| entry.addresses.contains(&address.ip().into());
    let services = registry.at_address(address).filter(|service| scope.sees(service));
    let mut owners = services.chain(entries().filter(is_own_address));
    if let Some(owner) = owners.find(|service| !protocol(service).is_http()) {
        return (Some(owner), protocol(owner) == PortProtocol::Auto && looks_like_http);
    }

    // Envoy keeps the chains with the longest matching address block, then those with the best
    // server name. If none of those fits in the end, it takes the default chain.
    let sni = probe.call.tls.as_ref().map_or("", |tls| &tls.sni);
    let longest = opaque_entries().filter_map(|entry| block_length(entry, address.ip())).max();
    let in_block = |entry: &&Service| match longest {
        Some(_) => block_length(entry, address.ip()) == longest,
        None => has_no_address(entry),
    };
    let by_sni = opaque_entries().filter(in_block).filter(|entry| protocol(entry).is_tls());
    let by_sni = best(by_sni, |entry| covers(&entry.host, sni).then(|| rank(&entry.host)));
    let any_name = |entry: &&Service| !protocol(entry).is_tls();
    let by_block = || opaque_entries().filter(in_block).find(any_name);
    if let Some(entry) = by_sni.or_else(|| longest.and_then(|_| by_block())) {
        return (Some(entry), false);
    }
    let adds_http_chain = |service: &Service| {
        let is_shared = service.is_external && !service.addresses.iter().any(is_single);
        scope.sees(service)
            && (protocol(service).is_http() || protocol(service) == PortProtocol::Auto && is_shared)
    };
    if looks_like_http && longest.is_none() && registry.on_port(address.port()).any(adds_http_chain)
    {
        return (by_host(scope, probe), true);
    }
    (opaque_entries().filter(|entry| has_no_address(entry)).find(any_name), false)
}

fn is_single(block: &ipnet::IpNet) -> bool {
    block.prefix_len() == block.max_prefix_len()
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

/// The service whose virtual host matches the request's Host. With `via`, a route to that gateway
/// is assumed.
fn by_host<'m>(scope: SidecarScope<'m>, probe: &Probe) -> Option<&'m Service> {
    let (registry, address) = (&scope.mesh.registry, probe.call.address);
    if probe.via.is_some() {
        return registry.at_address(address).find(|gateway| scope.sees(gateway));
    }
    let host = probe.host.to_ascii_lowercase();
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or(&*host, |parts| parts.0);
    let services = registry.mentioned_in(host, address.port());
    let services = services.chain(registry.entries(address.port())).filter(|service| {
        (service.protocol.is_http() || service.protocol == PortProtocol::Auto)
            && scope.sees(service)
    });
    best(services, |service| domain_rank(service, host, scope.namespace))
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
    rank: impl Fn(&Service) -> Option<usize>,
) -> Option<&'m Service> {
    let ranked = services.filter_map(|service| Some((rank(service)?, service)));
    ranked.min_by_key(|(rank, _)| Reverse(*rank)).map(|(_, service)| service)
}
