//! The ways into a workload: each port, with each caller, protocol, server name, Host and token.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use super::axes::Axis;
use super::holding::Holding;
use super::mesh_version::Unfiltered;
use super::request::AxisValue;
use super::routes::Turn;
use super::{BitSet, DestinationPort, MeshVersion, Request, RequestSpace};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{AuthorizerReply, Protocol, Verdict};
use crate::plan::{defaults, target_of};
use crate::predict::ValueMatcher;

/// The search for a port that nothing names starts here.
const UNNAMED_PORT: u16 = 9999;

/// Connections that leave the same rules in play.
pub(super) struct ConnectionClass {
    /// A request on one of them, with every axis at its default.
    pub request: Request,
    /// The index of its caller's class.
    pub caller_class: usize,
    /// Whether its Host makes the caller's sidecar send it in plaintext. A caller with no sidecar
    /// nearly always shows the same, and more plainly.
    pub loses_identity: bool,
    pub key: ConnectionKey,
    pub holding: Holding,
    /// The clauses of the routes that hold.
    pub routes: BitSet,
    /// Whether the gateway that is called sends it on to a workload.
    pub is_sent_on: bool,
}

/// All of a connection that bears on what a value of an axis does.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ConnectionKey {
    /// By version, the verdict if no rule stops the request.
    pub verdicts: Vec<Option<Verdict>>,
    /// By version, whether the caller has a sidecar, which may edit the request.
    has_sidecar: [bool; 2],
    /// By proxy that is reached: whether it reads HTTP, and where the connection comes from.
    proxies: Vec<Option<(bool, (IpAddr, bool))>>,
    /// When HTTP is read, the token's class and whether the request is gRPC.
    http: Option<(usize, bool)>,
    /// By version, whether it meets the route rules of the search.
    meets_routes: Vec<bool>,
    /// The rules that its requests are taken to choose.
    pub turn: Option<Turn>,
}

impl ConnectionKey {
    pub fn reads_http(&self) -> bool {
        self.http.is_some()
    }

    pub fn is_routed(&self) -> bool {
        self.meets_routes.contains(&true)
    }
}

impl<'m> RequestSpace<'_, 'm> {
    /// The workload that is called, the newest version's first.
    pub(super) fn targets(&self) -> impl Iterator<Item = &'m Workload> {
        self.versions.iter().rev().filter_map(|version| version.workload(self.to))
    }

    /// The Service ports, then the container ports that something names, then one for the rest.
    pub fn ports(&self) -> Vec<DestinationPort> {
        let port = |number, direct, via| DestinationPort {
            number,
            direct,
            stands_for_the_rest: false,
            via,
        };
        let served = service_ports(self.targets());
        if let Some(routed) = &self.table.routes.ports {
            return routed.iter().map(|&(via, number)| port(number, false, Some(via))).collect();
        }
        if self.gateway != [None; 2] {
            let gateways =
                self.versions.iter().filter_map(|version| version.workload(self.gateway));
            let through = |via| served.iter().map(move |number| port(*number, false, Some(via)));
            return service_ports(gateways).into_iter().flat_map(through).collect();
        }
        let mut ports: Vec<_> = served.iter().map(|number| port(*number, false, None)).collect();
        let is_pod = |target: &Workload| {
            matches!(
                target.kind,
                WorkloadKind::Sidecar | WorkloadKind::Ambient | WorkloadKind::Unmeshed
            )
        };
        if self.targets().any(is_pod) {
            let named = self.named_container_ports();
            ports.extend(named.iter().map(|number| port(*number, true, None)));
            let is_free = |number: &u16| !named.contains(number) && !served.contains(number);
            let free =
                (1..=UNNAMED_PORT).rev().find(is_free).map(|number| port(number, true, None));
            ports.extend(free.map(|free| DestinationPort { stands_for_the_rest: true, ..free }));
        }
        ports
    }

    fn named_container_ports(&self) -> BTreeSet<u16> {
        let constraints = self.table.all_rules().flat_map(|rule| rule.constraints());
        let in_rules =
            constraints.flat_map(|matcher| matcher.matchers()).filter_map(|value| match value {
                ValueMatcher::Port(number @ 1..) => Some(*number),
                _ => None,
            });
        let mut named: BTreeSet<_> = in_rules.collect();
        named.extend(super::network_policy::ports(self.versions, &self.table.proxies));
        let is_ambient = self.targets().any(|workload| workload.kind == WorkloadKind::Ambient);
        for workload in self.targets() {
            named.extend(workload.ports.iter().map(|port| port.target_port));
            named.extend(workload.inbound.keys().chain(workload.mtls.ports.keys()));
            // A sidecar's own ports come and go with it, and are like any other to ztunnel.
            let is_of_the_pod = |port: &&u16| !(is_ambient && workload.is_proxy_port(**port));
            named.extend(workload.interception.ports().filter(is_of_the_pod));
        }
        named
    }

    /// The port's own protocol first. The three kinds of HTTP meet the same filters.
    fn protocols(&self, port: DestinationPort) -> Vec<Protocol> {
        let usual = |has_http_keys| {
            let in_version = |version: &MeshVersion| {
                let workload = version.workload(self.to)?;
                let target = target_of(workload, port.number);
                let usual = defaults::protocol(version.mesh, &target, port.direct, has_http_keys);
                (port.direct || workload.port(port.number).is_some()).then_some(usual)
            };
            self.versions.iter().rev().find_map(in_version).unwrap_or(Protocol::Http1)
        };
        let mut http = usual(true);
        // gRPC always has a content type.
        if http == Protocol::Grpc && self.table.axes.contains(&Axis::Header("content-type".into()))
        {
            http = Protocol::Http2;
        }
        let mut protocols = vec![http, Protocol::Tcp, Protocol::Tls];
        let served = self.targets().filter_map(|target| target.port(port.number));
        let ends_tls = served.flat_map(|served| &served.servers).any(|server| server.reads_http);
        let own = usual(false);
        if port.via.is_none() && !ends_tls && !own.is_http() {
            protocols.sort_by_key(|protocol| *protocol != own);
        }
        protocols.retain(|protocol| !(self.fixed.is_tcp && protocol.is_http()));
        protocols
    }

    /// Each protocol, server name and Host with which a caller can connect, before any token.
    fn openings(&self, caller_class: usize, port: DestinationPort) -> Vec<Request> {
        let server_names: Vec<_> = match &self.server_names[..] {
            [] => vec![None],
            names => {
                let follows_host = (!self.table.routes.hosts.is_empty()).then_some(None);
                follows_host.into_iter().chain(names.iter().cloned().map(Some)).collect()
            }
        };
        let mut requests = Vec::new();
        for protocol in self.protocols(port) {
            let hosts = if protocol.is_http() { &self.hosts.classes[..] } else { &[None] };
            for (sni, host) in
                server_names.iter().flat_map(|sni| hosts.iter().map(move |host| (sni, host)))
            {
                let request = Request {
                    from: self.callers[caller_class][0].clone(),
                    to: self.to,
                    gateway: self.gateway,
                    port,
                    protocol,
                    method: None,
                    path: self.fixed.path.clone(),
                    query: None,
                    host: host.clone(),
                    headers: Vec::new(),
                    token: None,
                    ip: None,
                    sni: sni.clone(),
                    authorizer: AuthorizerReply::Allow,
                };
                requests.push(request.with(&AxisValue::Method(self.fixed.method.clone())));
            }
        }
        requests
    }

    /// For each class of callers, the connections that differ in the rules that they leave in play.
    pub(super) fn connections(&self, port: DestinationPort) -> Vec<ConnectionClass> {
        let (mut connections, mut seen) = (Vec::new(), HashSet::new());
        for caller_class in 0..self.callers.len() {
            for opening in self.openings(caller_class, port) {
                for (index, token) in self.tokens.iter().enumerate() {
                    let request = opening.with_token(token);
                    let unfiltered = self.unfiltered(&request, None);
                    let key = self.key(&request, index, &unfiltered, None);
                    let mut add = |key: ConnectionKey, unfiltered: &[Unfiltered]| {
                        let connection = self.connection(&request, caller_class, key, unfiltered);
                        let ConnectionClass { key, holding, routes, .. } = &connection;
                        if seen.insert((caller_class, key.clone(), holding.clone(), routes.clone()))
                        {
                            connections.push(connection);
                        }
                    };
                    let (routes, reads_http) = (&self.table.routes, key.reads_http());
                    if key.is_routed() {
                        let turns = self.turns(&request, &key, &unfiltered);
                        for &turn in
                            turns.iter().filter(|turn| routes.is_wanted(**turn, port.number))
                        {
                            let forced = self.unfiltered(&request, Some(turn));
                            add(self.key(&request, index, &forced, Some(turn)), &forced);
                        }
                    } else if (routes.ports.is_none() || self.arrives(&unfiltered))
                        && self.is_modelled(&unfiltered)
                    {
                        add(key, &unfiltered);
                    }
                    if !reads_http {
                        break;
                    }
                }
            }
        }
        let is_of_gateway = self.table.routes.is_of_target && !self.table.routes.is_empty();
        connections.sort_by_key(|one| (one.loses_identity, is_of_gateway && !one.is_sent_on));
        connections
    }

    fn arrives(&self, unfiltered: &[Unfiltered]) -> bool {
        let mut sides = unfiltered.iter().zip(self.to);
        sides.any(|(version, to)| to.is_some_and(|to| version.crossed.contains(&to)))
    }

    fn connection(
        &self,
        request: &Request,
        caller_class: usize,
        key: ConnectionKey,
        unfiltered: &[Unfiltered],
    ) -> ConnectionClass {
        let table = &self.table.routes;
        let holding = self.table.holding_on_connection(&self.shortlists, unfiltered);
        let mut routes = table.holding(None, unfiltered);
        table.keep_preflights_of(key.turn.unwrap_or_default(), &mut routes);
        let is_sent_on = table.is_of_target
            && (key.turn.is_some_and(|turn| table.sends_on(turn))
                || unfiltered.iter().any(|version| version.crossed.len() > 1));
        let loses_identity =
            request.host.is_some() && unfiltered.iter().any(|version| version.is_passed_through);
        let request = request.clone();
        ConnectionClass { request, caller_class, loses_identity, key, holding, routes, is_sent_on }
    }

    fn key(
        &self,
        request: &Request,
        token: usize,
        unfiltered: &[Unfiltered],
        turn: Option<Turn>,
    ) -> ConnectionKey {
        let attributes = self.table.attributes(unfiltered).into_iter();
        let proxies: Vec<_> = attributes
            .map(|reached| {
                reached.map(|seen| (seen.http.is_some(), (seen.source, seen.hides_source)))
            })
            .collect();
        let meets_routes: Vec<_> =
            unfiltered.iter().map(|version| version.route.is_some()).collect();
        let reads_http = meets_routes.contains(&true)
            || proxies.iter().flatten().any(|(reads_http, _)| *reads_http);
        ConnectionKey {
            verdicts: unfiltered.iter().map(|version| version.verdict).collect(),
            has_sidecar: request.from.identities().map(|identity| identity.is_some()),
            proxies,
            http: reads_http.then_some((token, request.protocol == Protocol::Grpc)),
            meets_routes,
            turn,
        }
    }
}

fn service_ports<'m>(workloads: impl Iterator<Item = &'m Workload>) -> BTreeSet<u16> {
    let ports = workloads.flat_map(|workload| &workload.ports);
    ports.filter(|port| port.unsupported.is_none()).map(|port| port.number).collect()
}
