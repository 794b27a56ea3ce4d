//! The requests to one workload whose verdict changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::differing::DifferingRules;
use super::examples::{self, MAX_EXAMPLES, Witnesses};
use super::gaps::at_workload;
use super::hosts::is_host;
use super::routes::{RouteTable, is_between};
use super::unchanged::{self, enforced_rules};
use super::{
    CallerPair, ConnectionClass, DestinationPort, Direction, EditedRoutes, FollowedRoutes, Gap,
    MeshVersion, Outsiders, ProxyRule, Query, Request, RequestClass, RequestSpace, RuleChoice,
    VerdictChange, WorkloadPair, caller_pairs, search,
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
    edited_routes: &'s EditedRoutes,
    /// If not, routes are assumed.
    has_routes: bool,
    gateways: Vec<GatewayPair>,
}

/// A gateway that is in both versions.
struct GatewayPair {
    pair: WorkloadPair,
    /// Whether it has another identity, or connects onward in another way.
    calls_differently: bool,
    /// Whether it no longer hands on the tokens and addresses that it did.
    forwards_differently: bool,
    /// Its rules that differ, if nothing else about it does.
    differing: Option<DifferingRules>,
}

impl GatewayPair {
    fn is_unchanged(&self) -> bool {
        self.differing.as_ref().is_some_and(DifferingRules::is_empty)
    }
}

/// The rules through which alone an unchanged caller can fare differently. That holds only if
/// routing and the workload's listeners are unchanged; otherwise it is `None`.
type DecisiveRules<'a> = Option<&'a DifferingRules>;

impl<'s, 'm> ChangeFinder<'s, 'm> {
    pub fn new(
        versions: &'s [MeshVersion<'m>; 2],
        workloads: &[WorkloadPair],
        is_routing_unchanged: bool,
        edited_routes: &'s EditedRoutes,
    ) -> Self {
        let meshes = versions.each_ref().map(|version| version.mesh);
        // A caller that is known only by its account is ambient if its namespace is.
        let [before, after] = meshes.map(|mesh| (mesh.ambient.is_used, &mesh.ambient.namespaces));
        let is_routing_unchanged = is_routing_unchanged && before == after;
        let callers = caller_pairs(versions, workloads);
        let changed_callers: Vec<_> =
            callers.iter().filter(|caller| caller.has_changed).cloned().collect();
        let gateway = |&pair: &WorkloadPair| {
            let [old, new] = [versions[0].workload(pair)?, versions[1].workload(pair)?];
            (new.kind == WorkloadKind::Gateway).then(|| {
                let calls_differently =
                    changed_callers.iter().any(|caller| caller.workloads() == pair);
                let is_alike = is_routing_unchanged
                    && !calls_differently
                    && unchanged::is_inbound_unchanged(meshes, [old, new]);
                GatewayPair {
                    pair,
                    calls_differently,
                    forwards_differently: !unchanged::is_forwarding_unchanged([old, new]),
                    differing: is_alike.then(|| DifferingRules::of([Some(old), Some(new)])),
                }
            })
        };
        let gateways = workloads.iter().filter_map(gateway).collect();
        let has_routes = meshes.iter().any(|mesh| !mesh.routes.are_assumed);
        Self {
            versions,
            callers,
            changed_callers,
            is_routing_unchanged,
            edited_routes,
            has_routes,
            gateways,
        }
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
        let differing = DifferingRules::of(workloads);
        let is_inbound_unchanged = self.is_routing_unchanged
            && matches!(workloads, [Some(old), Some(new)] if unchanged::is_inbound_unchanged(meshes, [old, new]));
        let own_routes = RouteTable::new(
            self.versions,
            &Query { routes: FollowedRoutes::DeadEnds, ..Query::to(to) },
        );
        let between = self.changed_gateways_between(to);
        let only_rules_differ = is_inbound_unchanged
            && own_routes.is_unchanged(self.edited_routes)
            && between.is_empty();
        let is_unchanged = only_rules_differ && differing.is_empty();
        let decisive = only_rules_differ.then_some(&differing);

        let (mut found, mut gaps) = (Vec::new(), BTreeSet::new());
        if !is_unchanged || !self.changed_callers.is_empty() {
            let (callers, outsiders) = match is_unchanged {
                true => (&self.changed_callers, Outsiders::None),
                false => (&self.callers, Outsiders::All),
            };
            let only_routes_differ =
                is_inbound_unchanged && differing.is_empty() && self.changed_callers.is_empty();
            let routes =
                if only_routes_differ { FollowedRoutes::DeadEnds } else { FollowedRoutes::All };
            let around = decisive.filter(|_| self.changed_callers.is_empty());
            let space = search(
                self.versions,
                Query { callers, outsiders, routes, between: &between, around, ..Query::to(to) },
            );
            gaps.extend((!between.is_empty()).then_some(Gap::SecondGateway));
            self.find(&space, decisive, &mut found);
            let is_closed = space.ports().is_empty() || to.contains(&None) && found.is_empty();
            gaps.extend((is_closed && !is_unchanged).then_some(Gap::NoRequestReaches));
            let is_in_question = |rule: &ProxyRule| {
                !self.changed_callers.is_empty()
                    || waypoints().next().is_some()
                    || differing.has(&rule.rule)
            };
            let gateways: Vec<_> = self.gateways_to(to).map(|gateway| gateway.pair).collect();
            gaps.extend(at_workload::gaps(&space, &gateways, is_in_question));
            let has_other_pods = !is_unchanged
                && super::network_policy::admits_other_pods(self.versions, &space.table.proxies);
            gaps.extend(has_other_pods.then_some(Gap::AdmitsOtherPods));
            gaps.extend(space.into_gaps());
        }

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
            if self.has_routes {
                // Where callers' routes bound what reaches the workload, a direct call shows less.
                let is_seen = is_host_seen
                    || !is_unchanged && !own_routes.is_empty() && !own_routes.at_gateway;
                let rules = is_inbound_unchanged.then_some(&differing);
                gaps.extend(self.by_routes(gateway, to, is_seen, rules, &mut found));
            } else if is_forwarding_seen || is_host_seen {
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

    /// Adds the changes on the routes from a gateway. With `is_seen`, a change at the workload may
    /// show only there.
    fn by_routes(
        &self,
        gateway: &GatewayPair,
        to: WorkloadPair,
        is_seen: bool,
        at_workload: DecisiveRules,
        found: &mut Vec<ChangedRequests>,
    ) -> Vec<Gap> {
        let query = Query { via: gateway.pair, callers: &self.changed_callers, ..Query::to(to) };
        let routes = RouteTable::new(self.versions, &query);
        let are_routes_unchanged = routes.is_unchanged(self.edited_routes);
        let mut rules =
            self.versions[1].workload(gateway.pair).into_iter().flat_map(enforced_rules);
        let reads_identity = rules.any(|(_, rule)| rule.reads_identity());
        let is_affected = |caller: &Arc<CallerPair>| {
            caller.workloads() != gateway.pair
                && (reads_identity || !caller.callers.contains(&None))
        };
        let is_unchanged = are_routes_unchanged
            && gateway.is_unchanged()
            && !self.changed_callers.iter().any(is_affected);
        if routes.is_empty() || is_unchanged && !is_seen {
            return Vec::new();
        }
        let decisive = at_workload.zip(gateway.differing.as_ref()).filter(|_| are_routes_unchanged);
        let decisive = decisive.map(|(own, before)| own.and(before));
        let around = decisive.as_ref().filter(|_| self.changed_callers.is_empty());
        let space = search(self.versions, Query { around, ..query });
        self.find(&space, decisive.as_ref(), found);

        let mut gaps = at_workload::of_both_hops(&space);
        let is_gateway = space.targets().any(|workload| workload.kind == WorkloadKind::Gateway);
        gaps.extend(is_gateway.then_some(Gap::SecondGateway));
        gaps.extend(space.into_gaps());
        gaps
    }

    /// Of the gateways that callers' own routes put before the workload, those that change.
    fn changed_gateways_between(&self, to: WorkloadPair) -> Vec<WorkloadPair> {
        let is_before = |gateway: &&GatewayPair| {
            self.versions.iter().any(|version| {
                let both = version.workload(to).zip(version.workload(gateway.pair));
                both.is_some_and(|(workload, gateway)| is_between(version.mesh, workload, gateway))
            })
        };
        let changes = |gateway: &&GatewayPair| {
            let routes =
                RouteTable::new(self.versions, &Query { via: gateway.pair, ..Query::to(to) });
            !gateway.is_unchanged() || !routes.is_unchanged(self.edited_routes)
        };
        self.gateways_to(to).filter(is_before).filter(changes).map(|gateway| gateway.pair).collect()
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
        let ports_matter = space.table.all_rules().any(|rule| rule.written.reads_port());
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
        let decisive = decisive
            .map(|rules| space.rules(|listed| listed.is_enforced() && rules.has(&listed.rule)));
        let asks =
            space.table.rules.iter().any(|listed| listed.rule.policy.action == Action::Custom);
        let replies = if asks { &BUILT_IN_REPLIES[..] } else { &BUILT_IN_REPLIES[..1] };
        let mut groups = BTreeMap::<_, Witnesses>::new();
        // What a gateway sends on is told of at the workload that gets it.
        let is_told_there = |one: &ConnectionClass| one.is_sent_on && !space.to.contains(&None);
        for connection in space.connections(port).into_iter().filter(|one| !is_told_there(one)) {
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
        let is_own_way =
            self.has_routes && (earlier.port.via.is_some() || change.1 != [None, None]);
        let is_second_hop = port.via.is_some() && earlier.port.number == port.number && !is_own_way;
        earlier.change == *change && (port.stands_for_the_rest || is_same_port || is_second_hop)
    }

    /// How the request's verdict changes, if it does and that is worth telling.
    fn change_of(&self, request: &Request) -> Option<VerdictChange> {
        let predictions =
            self.versions.each_ref().map(|version| Some(version.predict(&version.probe(request)?)));
        let mut change =
            VerdictChange::of(predictions.each_ref().map(|side| Some(&side.as_ref()?.answer)))?;
        let goes_elsewhere = [0, 1].map(|side| {
            let last =
                predictions[side].as_ref().and_then(|prediction| prediction.connections.last());
            last.is_some_and(|connection| {
                Some(connection.workload) != request.to[side] && !connection.is_to_waypoint
            })
        });
        let taken = predictions
            .each_ref()
            .map(|side| side.as_ref()?.routes.iter().find_map(|step| step.taken.as_ref()));
        let is_routed = predictions.iter().flatten().any(|side| !side.routes.is_empty());
        // With the Host of another Service, it is a call to that Service's workload.
        let is_for_another = match is_routed {
            true => !goes_elsewhere.contains(&false),
            false => goes_elsewhere.contains(&true),
        };
        // If it is let in elsewhere and never arrives here, it is a change for that workload.
        let strays = change.direction() == Direction::StillBlocked
            && predictions.iter().flatten().any(|side| side.answer.reaches.is_some())
            && goes_elsewhere.iter().zip(&predictions).all(|(elsewhere, side)| {
                *elsewhere
                    || side.as_ref().is_none_or(|side| side.answer.verdict == Verdict::NoRoute)
            });
        if is_for_another && request.host.is_some() && request.port.via.is_none()
            || is_routed && strays
        {
            return None;
        }
        let names = taken.map(|origin| origin.map(ToString::to_string));
        if names[0] != names[1]
            || taken.iter().flatten().any(|origin| self.edited_routes.has(&origin.object))
        {
            change.1 = taken
                .map(|origin| origin.map(|origin| format!("{origin} ({})", origin.span).into()));
        }
        let is_worth_telling = match &predictions {
            // Where routes are assumed, what the gateway stops is a change at the gateway.
            [Some(old), Some(new)] => {
                let passes = |side: &&Prediction| side.connections.len() > 1;
                request.port.via.is_none() || self.has_routes || [old, new].iter().all(passes)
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

fn allows_by_identity(step: &FilterResult) -> bool {
    let FilterResult::Rules { set, matched: Some(rule), .. } = step else { return false };
    set.action == Action::Allow && !set.dry_run && rule.written.reads_identity()
}
