//! The ways into a workload: each port, with each caller, protocol, server name and token.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use super::axes::{Axis, questions};
use super::mesh_version::Unfiltered;
use super::rule_table::RuleTable;
use super::strings::{Chars, Glob, Strings};
use super::tokens::TokenClass;
use super::{BitSet, DestinationPort, Request, RequestSpace};
use crate::input::objects::Attribute;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{AuthorizerReply, Protocol, Text, Verdict};
use crate::plan::{defaults, target_of};
use crate::predict::{StringMatch, ValueMatcher};

/// The search for a port that nothing names starts here.
const UNNAMED_PORT: u16 = 9999;

/// A request whose axes are all at their defaults.
pub(crate) struct ConnectionClass {
    pub request: Request,
    /// Its caller's class.
    pub class: usize,
    pub(super) frame: ConnectionKey,
    pub(super) holding: BitSet,
}

/// All of an entrance that bears on what a value of an axis does.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ConnectionKey {
    /// By side, the verdict if no rule stops the request.
    pub verdicts: Vec<Option<Verdict>>,
    /// By post that is reached: whether it reads HTTP, and where the connection comes from.
    posts: Vec<Option<(bool, IpAddr)>>,
    /// The token and the default method, when HTTP is read.
    http: Option<(usize, bool)>,
}

impl ConnectionKey {
    pub fn reads_http(&self) -> bool {
        self.http.is_some()
    }
}

/// The server names worth sending. With none, the name simply follows the host.
pub(super) fn server_names(
    table: &RuleTable,
    host: &str,
    doubts: &mut BTreeSet<String>,
) -> Vec<Text> {
    let atoms: Vec<_> =
        table.atoms.iter().filter(|it| it.constraint.attribute == Attribute::Sni).collect();
    let ports = || table.posts.iter().flat_map(|post| &post.workload.ports);
    let servers = || ports().flat_map(|port| &port.servers).filter(|it| it.tls.is_some());
    if atoms.is_empty() && servers().next().is_none() {
        return Vec::new();
    }
    let hosts = servers().flat_map(|server| &server.hosts).filter(|host| *host != "*");
    let mut asked: Vec<_> = hosts.map(|host| vec![Glob::of(&StringMatch::new(host))]).collect();
    // A gateway is called by a name that it serves.
    let usual = asked.is_empty().then(|| host.to_owned());
    asked.extend(questions(&atoms));
    let samples = Strings::new(&[Glob::default().many(Chars::Dns)], &asked).samples(usual);
    let is_valid = |name: &&str| {
        let is_label = |it: &str| (1..64).contains(&it.len()) && it.trim_matches('-') == it;
        let is_number = |it: &str| it.bytes().all(|byte| byte.is_ascii_digit());
        let is_address = name.rsplit('.').next().is_some_and(is_number);
        name.is_empty() || name.split('.').all(is_label) && !is_address
    };
    let names: Vec<Text> =
        samples.distinct.iter().map(String::as_str).filter(is_valid).map(Text::from).collect();
    if !samples.complete || names.len() < samples.distinct.len() {
        doubts.insert("some server names that rules tell apart could not be sent".into());
    }
    // No name at all is the least likely of the names that nothing mentions.
    let (empty, named): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.is_empty());
    let unmentioned = (!empty.is_empty()).then(|| host.into());
    named.into_iter().chain(unmentioned).chain(empty).collect()
}

impl<'m> RequestSpace<'_, 'm> {
    /// The workload, the newest side's first.
    pub(super) fn targets(&self) -> impl Iterator<Item = &'m Workload> {
        self.sides.iter().rev().filter_map(|side| side.workload(self.to))
    }

    /// The Service ports, then the container ports that something names, then one for the rest.
    pub fn doors(&self) -> Vec<DestinationPort> {
        let door =
            |port, direct, via| DestinationPort { port, direct, stands_for_the_rest: false, via };
        let numbers = |workloads: &mut dyn Iterator<Item = &'m Workload>| -> BTreeSet<_> {
            let ports = workloads.flat_map(|it| &it.ports).filter(|it| it.unsupported.is_none());
            ports.map(|port| port.number).collect()
        };
        let served = numbers(&mut self.targets());
        if self.gateway != [None; 2] {
            let outer = numbers(&mut self.sides.iter().filter_map(|it| it.workload(self.gateway)));
            let through = |via| served.iter().map(move |port| door(*port, false, Some(via)));
            return outer.into_iter().flat_map(through).collect();
        }
        let mut doors: Vec<_> = served.iter().map(|port| door(*port, false, None)).collect();
        if self
            .targets()
            .any(|it| matches!(it.kind, WorkloadKind::Sidecar | WorkloadKind::Unmeshed))
        {
            let in_rules = self.table.atoms.iter().flat_map(|atom| atom.tests());
            let in_rules = in_rules
                .filter_map(|it| if let ValueMatcher::Port(it) = it { Some(*it) } else { None });
            let mut named: BTreeSet<_> = in_rules.filter(|port| *port != 0).collect();
            for workload in self.targets() {
                named.extend(workload.ports.iter().map(|port| port.target_port));
                named.extend(workload.inbound.keys().chain(workload.mtls.ports.keys()));
                named.extend(workload.capture.ports());
            }
            doors.extend(named.iter().map(|port| door(*port, true, None)));
            let is_free = |port: &u16| !named.contains(port) && !served.contains(port);
            let rest = (1..=UNNAMED_PORT).rev().find(is_free);
            doors.extend(
                rest.map(|it| DestinationPort {
                    stands_for_the_rest: true,
                    ..door(it, true, None)
                }),
            );
        }
        doors
    }

    /// The port's own protocol first. The three kinds of HTTP meet the same filters.
    fn protocols(&self, door: DestinationPort) -> Vec<Protocol> {
        let usual = |has_http_keys| {
            let on_side = |side: &super::MeshVersion| {
                let workload = side.workload(self.to)?;
                let target = target_of(workload, door.port);
                let usual = defaults::protocol(side.mesh, &target, door.direct, has_http_keys);
                (door.direct || workload.port(door.port).is_some()).then_some(usual)
            };
            self.sides.iter().rev().find_map(on_side).unwrap_or(Protocol::Http1)
        };
        let mut http = usual(true);
        // gRPC always has a content type.
        if http == Protocol::Grpc && self.table.axes.contains(&Axis::Header("content-type".into()))
        {
            http = Protocol::Http2;
        }
        let mut protocols = vec![http, Protocol::Tcp, Protocol::Tls];
        let ends_tls = self.targets().any(|it| {
            it.port(door.port).is_some_and(|it| it.servers.iter().any(|server| server.reads_http))
        });
        let own = usual(false);
        if door.via.is_none() && !ends_tls && !own.is_http() {
            protocols.sort_by_key(|protocol| *protocol != own);
        }
        protocols
    }

    /// Of the entrances of one class of callers, only those that differ in what they leave open.
    pub fn entrances(&self, door: DestinationPort) -> Vec<ConnectionClass> {
        let (mut entrances, mut seen) = (Vec::new(), HashSet::new());
        let protocols = self.protocols(door);
        let names: Vec<_> = match &self.server_names[..] {
            [] => vec![None],
            names => names.iter().cloned().map(Some).collect(),
        };
        for (class, members) in self.callers.iter().enumerate() {
            for (&protocol, sni) in
                protocols.iter().flat_map(|it| names.iter().map(move |sni| (it, sni)))
            {
                let plain = Request {
                    from: members[0].clone(),
                    to: self.to,
                    gateway: self.gateway,
                    door,
                    protocol,
                    method: None,
                    path: None,
                    query: None,
                    host: None,
                    headers: Vec::new(),
                    token: None,
                    ip: None,
                    sni: sni.clone(),
                    authorizer: AuthorizerReply::Allow,
                };
                for (index, bearer) in self.bearers.iter().enumerate() {
                    let request = plain.bearing(bearer);
                    let sights = self.see(&request);
                    let frame = self.frame(&sights, (index, protocol == Protocol::Grpc));
                    let mut holding = self.table.holding(None, &sights);
                    self.table.drop_missed(&mut holding);
                    let reads_http = frame.reads_http();
                    if seen.insert((class, frame.clone(), holding.clone())) {
                        entrances.push(ConnectionClass { request, class, frame, holding });
                    }
                    if !reads_http {
                        break;
                    }
                }
            }
        }
        entrances
    }

    pub(super) fn see(&self, request: &Request) -> Vec<Unfiltered> {
        self.sides.iter().map(|side| side.see(request)).collect()
    }

    fn frame(&self, sights: &[Unfiltered], http: (usize, bool)) -> ConnectionKey {
        let attribute_sets = self.table.attribute_sets(sights).into_iter();
        let posts: Vec<_> =
            attribute_sets.map(|it| it.map(|it| (it.http.is_some(), it.source))).collect();
        let http = posts.iter().flatten().any(|(reads_http, _)| *reads_http).then_some(http);
        ConnectionKey { verdicts: sights.iter().map(|sight| sight.verdict).collect(), posts, http }
    }
}

impl Request {
    pub(super) fn bearing(&self, bearer: &TokenClass) -> Self {
        let (token, query) = (bearer.token.clone(), bearer.query.clone());
        let mut request = Self { token, query, ..self.clone() };
        request.headers.extend(bearer.header.clone());
        request
    }
}
