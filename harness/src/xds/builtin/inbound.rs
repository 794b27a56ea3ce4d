//! A sidecar's inbound listeners: `virtualInbound`, and those for tunnels.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::cluster::original_dst_cluster;
use super::filters::security_filters;
use super::listener::{
    ListenerClass, PLAINTEXT_HTTP, connection_manager, filter_chain, forward, http_inspector,
    listener, route_configuration, tcp_proxy, tls_inspector, virtual_host,
};
use super::tls::{MESH_ROOT, TlsContext, WORKLOAD_CERT};
use super::tunnel::{connect_terminate, internal_listener, use_kept_identity};
use super::{ListenerProtocol, field, without_defaults};
use crate::input::objects::{MtlsMode, PortProtocol};
use crate::mesh::{Mesh, Workload};
use crate::model::proxy_config::VIRTUAL_INBOUND;
use crate::model::{Fault, ProxyConfig};
use crate::xds::ServerScope;

const PASSTHROUGH: &str = "InboundPassthroughCluster";

type Alpns = &'static [&'static str];

const ANY: Alpns = &[];
const ISTIO_HTTP: Alpns = &["istio-http/1.0", "istio-http/1.1", "istio-h2"];
const ISTIO_TCP: Alpns = &["istio-peer-exchange", "istio"];
const ISTIO: Alpns =
    &["istio", "istio-peer-exchange", "istio-http/1.0", "istio-http/1.1", "istio-h2"];

/// One filter chain of an inbound port.
#[derive(Clone, Copy)]
struct FilterChainMatch {
    /// `tls` or `raw_buffer`.
    transport: &'static str,
    alpns: Alpns,
    terminates_mtls: bool,
    protocol: ListenerProtocol,
}

/// A port's filter chains, which depend on its mTLS mode and its protocol. A connection that
/// matches none of them is closed. See `getFilterChainMatchOptions` in
/// istio/pilot/pkg/networking/core/filterchain_options.go.
fn matches_of(workload: &Workload, port: u16, is_tunnelled: bool) -> Vec<FilterChainMatch> {
    use ListenerProtocol::{Http, Tcp};
    let mtls = |alpns, protocol| FilterChainMatch {
        transport: "tls",
        alpns,
        terminates_mtls: true,
        protocol,
    };
    let own_tls = FilterChainMatch { terminates_mtls: false, ..mtls(ANY, Tcp) };
    let raw =
        |alpns, protocol| FilterChainMatch { transport: "raw_buffer", alpns, protocol, ..own_tls };
    let declared = match workload.inbound.get(&port) {
        None | Some(PortProtocol::Auto) => None,
        Some(protocol) if protocol.is_http() => Some(Http),
        Some(_) => Some(Tcp),
    };
    match (if is_tunnelled { MtlsMode::Disable } else { workload.mtls.on(port) }, declared) {
        (MtlsMode::Strict, Some(protocol)) => vec![mtls(ANY, protocol)],
        (MtlsMode::Strict, None) => vec![mtls(ISTIO_HTTP, Http), mtls(ANY, Tcp)],
        (MtlsMode::Permissive, Some(Http)) => vec![mtls(ISTIO, Http), raw(ANY, Http)],
        (MtlsMode::Permissive, Some(Tcp)) => vec![mtls(ISTIO, Tcp), own_tls, raw(ANY, Tcp)],
        (MtlsMode::Permissive, None) => vec![
            mtls(ISTIO_HTTP, Http),
            raw(PLAINTEXT_HTTP, Http),
            mtls(ISTIO_TCP, Tcp),
            raw(ANY, Tcp),
            own_tls,
        ],
        (MtlsMode::Disable, Some(protocol)) => vec![raw(ANY, protocol)],
        (MtlsMode::Disable, None) => vec![raw(PLAINTEXT_HTTP, Http), raw(ANY, Tcp)],
    }
}

/// At most this many are in the [`config`].
pub(super) fn count_chains(
    workload: &Workload,
    scope: &ServerScope,
    tunnels: &BTreeSet<SocketAddr>,
) -> usize {
    let ports = scope.keys().map(|port| (*port, false));
    let ports = ports.chain(tunnels.iter().map(|target| (target.port(), true)));
    ports.map(|(port, is_tunnelled)| matches_of(workload, port, is_tunnelled).len()).sum()
}

pub(super) fn config(
    mesh: &Mesh,
    workload: &Workload,
    scope: &ServerScope,
    tunnels: &BTreeSet<SocketAddr>,
) -> Result<ProxyConfig, Fault> {
    let mut config = ProxyConfig::default();
    let mut plain = listener("0.0.0.0", 15006, "INBOUND");
    plain["name"] = VIRTUAL_INBOUND.into();
    add_listener(&mut config, plain, (mesh, workload), &scope.keys().copied().collect(), false)?;
    if !tunnels.is_empty() {
        add_listener(
            &mut config,
            internal_listener(),
            (mesh, workload),
            &tunnels.iter().map(SocketAddr::port).collect(),
            true,
        )?;
        config.listeners.last_mut().into_iter().for_each(use_kept_identity);
        config.listeners.push(connect_terminate(mesh.trusted_domains().map(String::as_str)));
    }
    Ok(config)
}

/// A port's mTLS mode does not apply behind a tunnel.
fn add_listener(
    config: &mut ProxyConfig,
    mut listener: Value,
    (mesh, workload): (&Mesh, &Workload),
    ports: &BTreeSet<u16>,
    is_tunnelled: bool,
) -> Result<(), Fault> {
    let (mut chains, mut built) = (Vec::new(), BTreeSet::new());
    for &port in ports {
        let is_declared = workload.inbound.contains_key(&port);
        let cluster = if is_declared { format!("inbound|{port}||") } else { PASSTHROUGH.into() };
        let has_own_mode = !is_tunnelled && workload.mtls.ports.contains_key(&port);
        let own_port = (is_declared || has_own_mode).then_some(port);
        if built.insert(own_port) {
            chains.extend(
                InboundPort { mesh, workload, port, own_port, is_tunnelled, cluster: &cluster }
                    .chains()?,
            );
        }
        config
            .clusters
            .extend(config.cluster(&cluster).is_none().then(|| original_dst_cluster(&cluster)));
    }
    let needs = |is_needed: fn(&FilterChainMatch) -> bool| {
        move |port| matches_of(workload, port, is_tunnelled).iter().any(is_needed)
    };
    let inspectors = [
        inspector(tls_inspector(), ports, needs(|chain| chain.transport == "tls")),
        inspector(
            http_inspector(),
            ports,
            needs(|chain| chain.transport != "tls" && !chain.alpns.is_empty()),
        ),
    ];
    listener["listenerFilters"] = inspectors.into_iter().flatten().collect();
    listener["filterChains"] = chains.into();
    config.listeners.push(listener);
    Ok(())
}

/// An inspector waits for the client's first bytes, so istiod disables it on the ports where no
/// chain needs it. See `populateListenerFilters` in
/// istio/pilot/pkg/networking/core/listener_inbound.go.
fn inspector(
    mut filter: Value,
    ports: &BTreeSet<u16>,
    is_needed: impl Fn(u16) -> bool,
) -> Option<Value> {
    let unneeded = ports.iter().filter(|port| !is_needed(**port));
    let range =
        |port: &u16| json!({"destinationPortRange": {"start": port, "end": u32::from(*port) + 1}});
    let mut ranges: Vec<_> = unneeded.map(range).collect();
    match ranges.len() {
        all if all == ports.len() => return None,
        0 => {}
        1 => filter["filterDisabled"] = ranges.remove(0),
        _ => filter["filterDisabled"] = field("orMatch", field("rules", ranges)),
    }
    Some(filter)
}

struct InboundPort<'a> {
    mesh: &'a Mesh,
    workload: &'a Workload,
    port: u16,
    /// Absent for the catch-all chains, which take every port that has no chains of its own.
    own_port: Option<u16>,
    is_tunnelled: bool,
    cluster: &'a str,
}

impl InboundPort<'_> {
    fn chains(&self) -> Result<Vec<Value>, Fault> {
        let mut chains = Vec::new();
        for protocol in [ListenerProtocol::Http, ListenerProtocol::Tcp] {
            let mut matches = matches_of(self.workload, self.port, self.is_tunnelled);
            matches.retain(|chain| chain.protocol == protocol);
            if matches.is_empty() {
                continue;
            }
            let copies = std::iter::repeat_n(self.filters(protocol)?, matches.len());
            chains.extend(matches.iter().zip(copies).map(|(chain, filters)| {
                let matches = without_defaults(json!({
                    "destinationPort": self.own_port,
                    "transportProtocol": chain.transport,
                    "applicationProtocols": chain.alpns,
                }));
                filter_chain(matches, chain.terminates_mtls.then(|| self.socket(protocol)), filters)
            }));
        }
        Ok(chains)
    }

    fn filters(&self, protocol: ListenerProtocol) -> Result<Vec<Value>, Fault> {
        let mut filters = security_filters(self.mesh, self.workload, protocol);
        let destination = field("cluster", self.cluster);
        if protocol == ListenerProtocol::Tcp {
            filters.push(tcp_proxy(self.cluster, destination));
            return Ok(filters);
        }
        // istiod ends the prefix with a semicolon, which becomes part of the counters' names. See
        // `StatPrefix` in istio/pilot/pkg/networking/core/listener_inbound.go.
        let stat_prefix = match self.cluster {
            PASSTHROUGH => format!("{PASSTHROUGH};"),
            _ => format!("inbound_0.0.0.0_{};", self.port),
        };
        let host = virtual_host(self.cluster, &["*"], forward(destination));
        let routes = ("routeConfig", route_configuration(self.cluster, vec![host]));
        let class =
            ListenerClass::Inbound { client_cert: self.workload.client_cert_header.at_sidecar };
        Ok(vec![connection_manager(self.mesh, class, &stat_prefix, routes, filters)])
    }

    fn socket(&self, protocol: ListenerProtocol) -> Value {
        let domains = self.mesh.trusted_domains();
        let clients = domains.map(|domain| field("prefix", format!("spiffe://{domain}/")));
        let context = TlsContext {
            certificate: Some(WORKLOAD_CERT),
            validation: Some((MESH_ROOT, clients.collect())),
            alpn: match protocol {
                ListenerProtocol::Http => &["h2", "http/1.1"],
                ListenerProtocol::Tcp => &["istio-peer-exchange", "h2", "http/1.1"],
            },
        };
        context.downstream(true)
    }
}
