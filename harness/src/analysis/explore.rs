//! The requests to one workload whose verdict changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::examples::{self, MAX_EXAMPLES, Witnesses};
use super::gaps::at_workload;
use super::hosts::is_host;
use super::unchanged::{self, RuleKey, enforced_rules};
use super::{
    CallerPair, DestinationPort, Direction, Gap, MeshVersion, Outsiders, ProxyRule, Query, Request,
    RequestClass, RequestSpace, RuleChoice, VerdictChange, WorkloadPair, caller_pairs, search,
};
use crate::input::objects::{Action, Attribute};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{BUILT_IN_REPLIES, Verdict};
use crate::predict::{FilterResult, Prediction};

/// The requests to one port that change in one way.
pub(crate) struct ChangedRequests {
    pub port: DestinationPort,
    pub change: VerdictChange,
    /// All of them.
    pub classes: Vec<RequestClass>,
    /// A few of them.
    pub requests: Vec<Request>,
}

/// Compares two versions of a mesh, one workload at a time.
pub(crate) struct ChangeFinder<'s, 'm> {
    versions: &'s [MeshVersion<'m>; 2],
    callers: Vec<Arc<CallerPair>>,
    changed_callers: Vec<Arc<CallerPair>>,
    is_routing_unchanged: bool,
    gateways: Vec<GatewayPair>,
}

/// A gateway that is in both versions.
struct GatewayPair {
    pair: WorkloadPair,
    /// Whether it has another identity, or connects onward in another way.
    calls_differently: bool,
    /// Whether it no longer hands on the tokens and addresses that it did.
    forwards_differently: bool,
}

/// The rules through which alone an unchanged caller can fare differently. That holds only if
/// routing and the workload's listeners are unchanged; otherwise it is `None`.
type DecisiveRules<'a> = Option<&'a HashSet<RuleKey<'a>>>;

impl<'s, 'm> ChangeFinder<'s, 'm> {
    pub fn new(
        versions: &'s [MeshVersion<'m>; 2],
        workloads: &[WorkloadPair],
        is_routing_unchanged: bool,
    ) -> Self {
        let callers = caller_pairs(versions, workloads);
        let changed_callers: Vec<_> =
            callers.iter().filter(|caller| caller.has_changed).cloned().collect();
        let gateway = |&pair: &WorkloadPair| {
            let [old, new] = [versions[0].workload(pair)?, versions[1].workload(pair)?];
            (new.kind == WorkloadKind::Gateway).then(|| GatewayPair {
                pair,
                calls_differently: changed_callers.iter().any(|caller| caller.workloads() == pair),
                forwards_differently: !unchanged::is_forwarding_unchanged([old, new]),
            })
        };
        let gateways = workloads.iter().filter_map(gateway).collect();
        // A caller that is known only by its account is ambient if its namespace is.
        let [before, after] = versions
            .each_ref()
            .map(|version| (version.mesh.ambient.is_used, &version.mesh.ambient.namespaces));
        let is_routing_unchanged = is_routing_unchanged && before == after;
        Self { versions, callers, changed_callers, is_routing_unchanged, gateways }
    }

    /// The changes in the order of the report, and why some may be missing.
    pub fn at(&self, to: WorkloadPair) -> (Vec<ChangedRequests>, BTreeSet<Gap>) {
        let workloads = self.versions.each_ref().map(|version| version.workload(to));
        let meshes = self.versions.each_ref().map(|version| version.mesh);
        // A waypoint's rules are tried with the workloads behind it.
        if workloads.iter().flatten().all(|workload| workload.kind == WorkloadKind::Waypoint) {
            return Default::default();
        }
        let in_front = |side: usize| {
            to[side].into_iter().flat_map(move |id| meshes[side].waypoints_in_front_of(id))
        };
        let waypoints = || in_front(0).chain(in_front(1));
        let differing = unchanged::differing_rules(workloads);
        let only_rules_differ = self.is_routing_unchanged
            && matches!(workloads, [Some(old), Some(new)] if unchanged::is_inbound_unchanged(meshes, [old, new]));
        let is_unchanged = only_rules_differ && differing.is_empty();
        let decisive = only_rules_differ.then_some(&differing);

        let (mut found, mut gaps) = (Vec::new(), BTreeSet::new());
        if !is_unchanged || !self.changed_callers.is_empty() {
            let (callers, outsiders) = match is_unchanged {
                true => (&self.changed_callers, Outsiders::None),
                false => (&self.callers, Outsiders::All),
            };
            let space = search(self.versions, Query { callers, outsiders, ..Query::to(to) });
            self.find(&space, decisive, &mut found);
            let is_closed = space.ports().is_empty() || to.contains(&None) && found.is_empty();
            gaps.extend((is_closed && !is_unchanged).then_some(Gap::NoRequestReaches));
            let is_in_question = |rule: &ProxyRule| {
                !self.changed_callers.is_empty()
                    || waypoints().next().is_some()
                    || is_among(rule, &differing)
            };
            let gateways: Vec<_> = self.gateways_to(to).map(|gateway| gateway.pair).collect();
            gaps.extend(at_workload::gaps(&space, &gateways, is_in_question));
            gaps.extend(space.into_gaps());
        }

        let has_routes = meshes.iter().any(|mesh| !mesh.routes.are_assumed);
        gaps.extend(
            (has_routes && !(is_unchanged && self.changed_callers.is_empty()))
                .then_some(Gap::Routed),
        );

        // A second hop is more than the sum of two calls in two ways. A gateway keeps a foreign Host
        // on an mTLS connection, which no sidecar does, and it hands on tokens and addresses.
        let reads = |test: fn(&Attribute) -> bool| {
            let rules = workloads.into_iter().flatten().chain(waypoints()).flat_map(enforced_rules);
            rules
                .flat_map(|(_, rule)| rule.constraints())
                .any(|constraint| test(&constraint.attribute))
        };
        let has_jwt_rules = |workload: &Workload| !workload.jwt_rules.is_empty();
        for gateway in self.gateways_to(to) {
            let is_forwarding_seen = gateway.forwards_differently
                && (workloads.into_iter().flatten().chain(waypoints()).any(has_jwt_rules)
                    || reads(|attribute| matches!(attribute, Attribute::Header(_))));
            let is_host_seen = (!is_unchanged || gateway.calls_differently) && reads(is_host);
            if is_forwarding_seen || is_host_seen {
                let space = search(self.versions, Query { via: gateway.pair, ..Query::to(to) });
                let is_as_before = !gateway.calls_differently && !gateway.forwards_differently;
                self.find(&space, decisive.filter(|_| is_as_before), &mut found);
                gaps.extend(is_forwarding_seen.then_some(Gap::ForwardingChanged));
                gaps.extend(space.into_gaps());
            }
        }
        found.sort_by_key(|ChangedRequests { port, change, .. }| {
            (port.via, port.direct, port.stands_for_the_rest, port.number, change.direction())
        });
        (found, gaps)
    }

    fn gateways_to(&self, to: WorkloadPair) -> impl Iterator<Item = &GatewayPair> {
        self.gateways.iter().filter(move |gateway| gateway.pair != to)
    }

    /// Adds the changes in one space that `found` does not tell of yet.
    fn find(
        &self,
        space: &RequestSpace,
        decisive: DecisiveRules,
        found: &mut Vec<ChangedRequests>,
    ) {
        let ports_matter = space.table.rules.iter().any(|listed| listed.rule.written.reads_port());
        for port in space.ports() {
            for (change, witnesses) in self.witnesses(space, port, decisive) {
                let is_apart = port.stands_for_the_rest && ports_matter;
                if is_apart || !found.iter().any(|earlier| self.tells(earlier, port, &change)) {
                    let is_minor = change.direction() == Direction::StillBlocked;
                    let limit = if is_minor { 3 } else { MAX_EXAMPLES };
                    let changes_alike =
                        |request: &Request| self.change_of(request).as_ref() == Some(&change);
                    let requests = examples::choose(space, &witnesses, limit, changes_alike);
                    let classes = examples::classes(space, &witnesses, changes_alike);
                    found.push(ChangedRequests { port, change, classes, requests });
                }
            }
        }
    }

    /// For each way in which requests to the port change, some that do.
    fn witnesses(
        &self,
        space: &RequestSpace,
        port: DestinationPort,
        decisive: DecisiveRules,
    ) -> BTreeMap<VerdictChange, Witnesses> {
        let among = &space.rules(ProxyRule::is_enforced);
        let decisive =
            decisive.map(|keys| space.rules(|rule| rule.is_enforced() && is_among(rule, keys)));
        let asks =
            space.table.rules.iter().any(|listed| listed.rule.policy.action == Action::Custom);
        let replies = if asks { &BUILT_IN_REPLIES[..] } else { &BUILT_IN_REPLIES[..1] };
        let mut groups = BTreeMap::<_, Witnesses>::new();
        for connection in space.connections(port) {
            let needs = decisive.as_ref().filter(|_| !connection.request.from.has_changed);
            for request in space.witnesses_on(&connection, &RuleChoice { among, needs }) {
                let mut seen = Vec::new();
                for authorizer in replies.iter().cloned() {
                    let request = Request { authorizer, ..request.clone() };
                    let Some(change) = self.change_of(&request) else { continue };
                    if seen.contains(&change)
                        || connection.loses_identity && groups.contains_key(&change)
                    {
                        continue;
                    }
                    seen.push(change.clone());
                    groups
                        .entry(change)
                        .or_default()
                        .entry(connection.caller_class)
                        .or_default()
                        .push(request);
                }
            }
        }
        groups
    }

    /// Whether an earlier group already tells of this change: the same port by way of its Service,
    /// or any port for the ones that nothing names.
    fn tells(
        &self,
        earlier: &ChangedRequests,
        port: DestinationPort,
        change: &VerdictChange,
    ) -> bool {
        let leads_here = |version: &MeshVersion| {
            let workload =
                earlier.requests.first().and_then(|request| version.workload(request.to));
            let served = workload.and_then(|workload| workload.port(earlier.port.number));
            served.is_some_and(|served| served.target_port == port.number)
        };
        let is_same_port =
            port.direct && !earlier.port.direct && self.versions.iter().any(leads_here);
        let is_second_hop = port.via.is_some() && earlier.port.number == port.number;
        earlier.change == *change && (port.stands_for_the_rest || is_same_port || is_second_hop)
    }

    /// How the request's verdict changes, if it does and that is worth telling.
    fn change_of(&self, request: &Request) -> Option<VerdictChange> {
        let predictions =
            self.versions.each_ref().map(|version| Some(version.predict(&version.probe(request)?)));
        let change =
            VerdictChange::of(predictions.each_ref().map(|side| Some(&side.as_ref()?.answer)))?;
        // With the Host of another Service, it is a call to that Service's workload.
        let goes_elsewhere = |(prediction, to): (&Option<Prediction>, _)| {
            let last = prediction.as_ref().and_then(|prediction| prediction.connections.last());
            last.is_some_and(|connection| {
                Some(connection.workload) != to && !connection.is_to_waypoint
            })
        };
        if request.host.is_some()
            && request.port.via.is_none()
            && predictions.iter().zip(request.to).any(goes_elsewhere)
        {
            return None;
        }
        let is_worth_telling = match &predictions {
            // What the gateway stops in either version is a change at the gateway.
            [Some(old), Some(new)] => {
                let passes = |side: &&Prediction| side.connections.len() > 1;
                request.port.via.is_none() || [old, new].iter().all(passes)
            }
            // Of a caller that comes or goes, what its identity opens. The rest is open to anyone.
            [only, None] | [None, only] if request.from.callers.contains(&None) => {
                only.as_ref().is_some_and(|only| {
                    only.answer.verdict == Verdict::Allow
                        && only.hops.iter().flat_map(|hop| &hop.steps).any(allows_by_identity)
                })
            }
            // Of a port that comes or goes, all but the wrong protocol and the failed handshake.
            [only, None] | [None, only] => only.as_ref().is_some_and(|only| {
                !matches!(only.answer.verdict, Verdict::BadRequest | Verdict::Refused)
                    && (request.port.via.is_none() || only.connections.len() > 1)
            }),
        };
        is_worth_telling.then_some(change)
    }
}

fn is_among(ProxyRule { rule, .. }: &ProxyRule, keys: &HashSet<RuleKey>) -> bool {
    keys.contains(&RuleKey::of(rule.policy, rule.written))
}

fn allows_by_identity(step: &FilterResult) -> bool {
    let FilterResult::Rules { set, matched: Some(rule), .. } = step else { return false };
    set.action == Action::Allow && !set.dry_run && rule.written.reads_identity()
}
