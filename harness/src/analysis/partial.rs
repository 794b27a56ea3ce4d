//! A request of which only a part is known, as from an access log. What is not known stays free, and
//! the verdict is certain only if every class agrees.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use super::gaps::Patterns;
use super::mesh_version::ProxyKey;
use super::request::FORWARDED_FOR;
use super::routes::RouteTable;
use super::{
    CallerPair, DestinationPort, Fixed, FollowedRoutes, Gap, MeshVersion, Outsiders, ProxyRule,
    Query, Request, RuleChoice, caller_pairs, search, workload_pairs,
};
use crate::input::objects::Action;
use crate::mesh::WorkloadKind;
use crate::model::{AuthorizerReply, Probe, Protocol, Text, TokenState, Verdict, WorkloadId};
use crate::predict::{HopTrace, Prediction, conditions, rbac};

/// How many requests with one verdict are compared with those that have the other.
const MAX_COMPARED: usize = 64;

/// What is `None` is not known.
#[derive(Clone)]
pub(crate) struct PartialRequest {
    /// If not known, it has some identity.
    pub from: Option<Arc<CallerPair>>,
    pub to: WorkloadId,
    pub gateway: Option<WorkloadId>,
    pub port: DestinationPort,
    pub protocol: Option<Protocol>,
    pub fixed: Fixed,
    pub query: Option<Text>,
    /// The headers that are known, with `None` for one that is known to be absent.
    pub headers: Vec<(Text, Option<Text>)>,
    pub ip: Option<IpAddr>,
    pub sni: Option<Text>,
    pub token: KnownToken,
    pub authorizer: Option<AuthorizerReply>,
    /// Whether only the gateway's own decision counts.
    pub ends_at_gateway: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KnownToken {
    /// The request ended before any filter looked for one.
    Nothing,
    ValidOrNone,
    Expired,
    /// It was turned away for a reason that other settings may not have.
    Rejected,
}

/// The plainest request that fits what is known, and what keeps its verdict from being certain.
pub(crate) struct Judgement {
    pub probe: Probe,
    pub unknown: BTreeSet<String>,
}

/// Equal for two requests that no rule on their way tells apart.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Signature(Option<Verdict>, Vec<ProxyKey>, Vec<bool>);

pub(crate) struct Judge<'s, 'm> {
    versions: &'s [MeshVersion<'m>; 1],
    workloads: OnceCell<Vec<Arc<CallerPair>>>,
    /// By workload.
    rules: Vec<OnceCell<Vec<Arc<rbac::Rule<'m>>>>>,
}

impl PartialRequest {
    /// `request` with all that is known in place of what it has.
    fn laid_over(&self, mut request: Request) -> Request {
        request.protocol = self.protocol.unwrap_or(request.protocol);
        request.ip = self.ip.or(request.ip);
        request.sni = self.sni.clone().or(request.sni);
        if request.protocol.is_http() {
            request.method = self.fixed.method.clone().or(request.method);
            request.path = self.fixed.path.clone().or(request.path);
            request.host = self.fixed.host.clone().or(request.host);
            request.query = self.query.clone().or(request.query);
            for (name, value) in &self.headers {
                request.set_header(name, value.as_slice());
            }
        }
        request
    }

    /// With nothing for what is not known.
    fn plainest(&self, from: Arc<CallerPair>) -> Request {
        let (to, gateway) = ([Some(self.to), None], [self.gateway, None]);
        self.laid_over(Request::plain(from, (to, gateway), self.port, Protocol::Tcp))
    }

    fn may_hide_a_class(&self, gap: &Gap) -> bool {
        match gap {
            Gap::TooManyPatterns(Patterns::Identities) => self.from.is_none(),
            Gap::TooManyPatterns(_) | Gap::ConstrainedClaim(_) | Gap::RouteRegex => {
                self.protocol.is_none_or(Protocol::is_http)
            }
            other => matches!(other, Gap::TooManyCombinations | Gap::UnknownDestinationIp),
        }
    }

    /// What counts of the verdict that a request got `at` some workload.
    pub fn verdict(&self, verdict: Verdict, is_at_gateway: bool) -> Verdict {
        if self.ends_at_gateway && !is_at_gateway { Verdict::Allow } else { verdict }
    }
}

impl<'s, 'm> Judge<'s, 'm> {
    pub fn new(versions: &'s [MeshVersion<'m>; 1]) -> Self {
        let rules = versions[0].mesh.workloads.iter().map(|_| OnceCell::new()).collect();
        Self { versions, workloads: OnceCell::new(), rules }
    }

    /// This costs one prediction, where a judgement costs a search.
    pub fn signature(&self, partial: &PartialRequest, from: Arc<CallerPair>) -> Signature {
        let (version, mut admitted) = (&self.versions[0], Vec::new());
        let Some(probe) = version.probe(&partial.plainest(from)) else {
            return Signature(None, Vec::new(), admitted);
        };
        let Prediction { answer, hops, routes, .. } = version.predict_unfiltered(&probe);
        for (sets, seen) in routes.iter().filter_map(|step| step.tried.as_deref()) {
            let entries = sets.iter().flat_map(|set| version.mesh.routes.entries(set));
            admitted.extend(
                entries
                    .flat_map(|(rule, matched)| conditions(rule, matched))
                    .map(|condition| condition.holds(seen)),
            );
        }
        for HopTrace { workload: id, attributes, .. } in &hops {
            let rules = self.rules[id.0].get_or_init(|| version.rules_at(&version.mesh[*id]));
            admitted.extend(
                rules
                    .iter()
                    .flat_map(|rule| rule.constraints())
                    .map(|matcher| matcher.admits(attributes)),
            );
        }
        Signature(
            Some(answer.verdict),
            hops.iter().map(|hop| (hop.workload, hop.proxy.view)).collect(),
            admitted,
        )
    }

    /// `readings` are the requests that one line of a log may be. `None` if the mesh has none of them.
    pub fn judge(&self, readings: &[PartialRequest]) -> Option<Judgement> {
        let (mut found, mut unknown) = (Vec::new(), BTreeSet::new());
        let onward: Vec<_> = readings.iter().map(|partial| self.routed_on(partial)).collect();
        for partial in
            readings.iter().zip(&onward).map(|(partial, onward)| onward.as_ref().unwrap_or(partial))
        {
            found.extend(self.completions(partial, &mut unknown));
        }
        let (allowed, blocked): (Vec<_>, Vec<_>) =
            found.iter().partition(|(_, verdict)| *verdict == Verdict::Allow);
        let mut nearest = BTreeSet::new();
        for (these, those) in [(&allowed, &blocked), (&blocked, &allowed)] {
            for (probe, _) in these.iter().take(MAX_COMPARED) {
                let differences = those.iter().map(|(other, _)| differences(probe, other));
                nearest.extend(differences.min_by_key(BTreeSet::len));
            }
        }
        // Where a part of a difference turns the verdict, the rest of it only came along.
        let is_least = |names: &&BTreeSet<String>| {
            !nearest.iter().any(|fewer| {
                !fewer.is_empty() && fewer.len() < names.len() && fewer.is_subset(names)
            })
        };
        unknown.extend(nearest.iter().filter(is_least).flatten().cloned());
        Some(Judgement { probe: found.into_iter().next()?.0, unknown })
    }

    /// A request to a gateway that had no route for it, as one to where the routes lead it now.
    fn routed_on(&self, partial: &PartialRequest) -> Option<PartialRequest> {
        let (version, mesh) = (&self.versions[0], self.versions[0].mesh);
        let from = partial.from.clone().filter(|_| {
            mesh[partial.to].kind == WorkloadKind::Gateway && partial.gateway.is_none()
        })?;
        let connections =
            version.predict_unfiltered(&version.probe(&partial.plainest(from))?).connections;
        let last = connections.last().filter(|last| last.workload != partial.to)?;
        let port = DestinationPort {
            number: mesh[last.workload].port_leading_to(last.port)?.number,
            via: Some(partial.port.number),
            ..partial.port
        };
        Some(PartialRequest {
            to: last.workload,
            gateway: Some(partial.to),
            port,
            ..partial.clone()
        })
    }

    /// A request of each class that the rules and routes on the way tell apart.
    fn witnesses(&self, partial: &PartialRequest, unknown: &mut BTreeSet<String>) -> Vec<Request> {
        let mesh = self.versions[0].mesh;
        let all =
            || self.workloads.get_or_init(|| caller_pairs(self.versions, &workload_pairs(&[mesh])));
        let (callers, outsiders) = match &partial.from {
            Some(caller) => (std::slice::from_ref(caller), Outsiders::None),
            None => (&all()[..], Outsiders::All),
        };
        // A caller that is not known has got through a handshake.
        let may_be_the_caller = |request: &Request| {
            partial.from.is_some()
                || request.from.identities()[0].is_some_and(|identity| mesh.trusts(identity))
        };
        let (to, via) = ([Some(partial.to), None], [partial.gateway, None]);
        let mut found = Vec::new();
        let mut add = |query: Query, port| {
            let space = search(
                self.versions,
                Query { callers, outsiders, fixed: partial.fixed.clone(), ..query },
            );
            let choice = RuleChoice { among: &space.rules(ProxyRule::is_enforced), needs: None };
            for connection in space
                .connections(port)
                .iter()
                .filter(|connection| may_be_the_caller(&connection.request))
            {
                let witnesses = space.witnesses_on(connection, &choice).into_iter();
                found.extend(witnesses.map(|witness| {
                    partial.laid_over(Request { to, gateway: via, port: partial.port, ..witness })
                }));
            }
            let gaps = space.into_gaps().into_iter().filter(|gap| partial.may_hide_a_class(gap));
            unknown.extend(gaps.map(|gap| gap.to_string()));
        };
        // The plainest request comes first, wherever it goes. Then come those that routes lead to
        // the server, and those that a gateway's routes lead nowhere.
        add(Query { via, routes: FollowedRoutes::None, ..Query::to(to) }, partial.port);
        let routed = || Query { via, ..Query::to(to) };
        if !RouteTable::new(self.versions, &routed()).is_empty() {
            add(routed(), partial.port);
        }
        if let Some(number) = partial.port.via.filter(|_| !mesh.routes.are_assumed) {
            add(
                Query { routes: FollowedRoutes::DeadEnds, ..Query::to(via) },
                DestinationPort { number, via: None, ..partial.port },
            );
        }
        found
    }

    /// Those that fit, each with its verdict.
    fn completions(
        &self,
        partial: &PartialRequest,
        unknown: &mut BTreeSet<String>,
    ) -> Vec<(Probe, Verdict)> {
        let (version, mesh) = (&self.versions[0], self.versions[0].mesh);
        let ends = partial.gateway.into_iter().chain([partial.to]).map(|id| &mesh[id]);
        let proxies = ends.chain(mesh.waypoints_in_front_of(partial.to));
        let mut policies = proxies.flat_map(|proxy| &proxy.policies);
        let replies = match &partial.authorizer {
            Some(reply) => vec![reply.clone()],
            None if policies.any(|policy| policy.action == Action::Custom) => {
                vec![AuthorizerReply::Allow, AuthorizerReply::Deny]
            }
            None => vec![AuthorizerReply::Allow],
        };
        let witnesses = self.witnesses(partial, unknown);
        let has_tokens = witnesses.iter().any(|witness| witness.token.is_some());
        let fits = |witness: &&Request| match (partial.token, &witness.token) {
            (KnownToken::Expired, Some(token)) => token.state == TokenState::Expired,
            (KnownToken::Expired | KnownToken::Rejected, None) => !has_tokens,
            _ => true,
        };
        let mut found = Vec::new();
        for (witness, authorizer) in witnesses
            .iter()
            .filter(fits)
            .flat_map(|witness| replies.iter().map(move |reply| (witness, reply.clone())))
        {
            let Some(probe) = version.probe(&Request { authorizer, ..witness.clone() }) else {
                continue;
            };
            let answer = version.predict(&probe).answer;
            if partial.token != KnownToken::ValidOrNone || answer.verdict != Verdict::BadToken {
                let is_at_gateway = partial
                    .gateway
                    .is_some_and(|id| answer.at.as_ref() == Some(&mesh[id].short_name));
                found.push((probe, partial.verdict(answer.verdict, is_at_gateway)));
            }
        }
        found
    }
}

/// What two requests differ in, as `replay` names it.
fn differences(one: &Probe, other: &Probe) -> BTreeSet<String> {
    if one.protocol != other.protocol {
        return BTreeSet::from(["request".into()]);
    }
    let parts = [
        ("identity", one.from != other.from),
        ("server", one.to.workload != other.to.workload),
        ("dialled address", one.direct != other.direct),
        ("gateway port", one.via != other.via),
        ("method", one.method != other.method),
        ("path", one.path != other.path),
        ("host", one.host != other.host && one.to == other.to),
        ("token", one.token != other.token),
        ("client address", one.ip != other.ip && one.from == other.from),
        ("server name", one.sni != other.sni && one.host == other.host),
        ("authorizer", one.authorizer != other.authorizer),
    ];
    let lines = one.headers.iter().chain(other.headers.iter());
    let lines = lines.filter(|line| !one.headers.contains(line) || !other.headers.contains(line));
    let headers = lines.map(|(name, _)| {
        if &**name == FORWARDED_FOR { "client address".into() } else { format!("header {name}") }
    });
    let names = parts.iter().filter(|(_, differs)| *differs).map(|(name, _)| (*name).to_owned());
    names.chain(headers).collect()
}
