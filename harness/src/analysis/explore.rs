//! The changes at one workload.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::unchanged::{self, RuleKey};
use super::{Direction, VerdictChange};
use crate::analysis::{
    self, CallerPair, DestinationPort, Dimension, MeshVersion, ProxyRule, Query, Request,
    RequestSpace, WorkloadPair,
};
use crate::input::objects::{Action, Attribute};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{AuthorizerReply, Keyword, Verdict};
use crate::predict::FilterResult;

/// How many requests of a group are kept, each of which is then sent twice.
pub(crate) const MAX_EXAMPLES: usize = 24;

/// A group before its requests are named.
pub(crate) struct Found {
    pub door: DestinationPort,
    pub shift: VerdictChange,
    pub requests: Vec<Request>,
}

pub(crate) struct Explorer<'s, 'm> {
    sides: &'s [MeshVersion<'m>; 2],
    everyone: Vec<Arc<CallerPair>>,
    changed_callers: Vec<Arc<CallerPair>>,
    routes_alike: bool,
    /// The gateways that no longer hand on what they did.
    changed_gateways: Vec<WorkloadPair>,
}

/// For each class of callers, the requests that were found.
type Witnesses = BTreeMap<usize, Vec<Request>>;

impl<'s, 'm> Explorer<'s, 'm> {
    pub fn new(sides: &'s [MeshVersion<'m>; 2], twins: &[WorkloadPair]) -> Self {
        let everyone = analysis::caller_pairs(sides, twins);
        let forwards_anew =
            |twin: &WorkloadPair| match sides.each_ref().map(|side| side.workload(*twin)) {
                [Some(old), Some(new)] if new.kind == WorkloadKind::Gateway => {
                    !unchanged::forwards_alike([old, new])
                }
                _ => false,
            };
        Self {
            sides,
            changed_callers: everyone.iter().filter(|it| it.has_changed).cloned().collect(),
            everyone,
            routes_alike: unchanged::routes_alike(sides.each_ref().map(|side| side.mesh)),
            changed_gateways: twins.iter().copied().filter(forwards_anew).collect(),
        }
    }

    /// The groups in the order of the report, and why some may be missing.
    pub fn workload(&self, twin: WorkloadPair) -> (Vec<Found>, BTreeSet<String>) {
        let workloads = self.sides.each_ref().map(|side| side.workload(twin));
        let differing = unchanged::differing_rules(workloads);
        let is_level = self.routes_alike
            && matches!(workloads, [Some(old), Some(new)] if unchanged::fronts_alike([old, new]));
        let is_same = is_level && differing.is_empty();

        let (mut found, mut doubts) = (Vec::new(), BTreeSet::new());
        if !is_same || !self.changed_callers.is_empty() {
            let callers = if is_same { &self.changed_callers } else { &self.everyone };
            let space = RequestSpace::new(self.sides, [[None; 2], twin], (callers, !is_same));
            let focus = is_level.then_some(&differing);
            self.search(
                &space,
                &mut found,
                |rule| focus.is_none_or(|it| it.contains(rule)),
                is_level,
            );
            let is_closed = space.doors().is_empty() || twin.contains(&None) && found.is_empty();
            let is_new = |it: &&ProxyRule| {
                !self.changed_callers.is_empty()
                    || differing.contains(&RuleKey::of(it.policy, it.rule))
            };
            let lacks_callers = |entry: &ProxyRule| {
                workloads.into_iter().flatten().any(|it| self.is_in_no_service(it, entry))
            };
            let is_blind = space
                .entries()
                .iter()
                .filter(|it| it.is_enforced())
                .filter(is_new)
                .any(lacks_callers);
            doubts = space.into_doubts();
            doubts.extend(workloads.into_iter().flatten().filter_map(out_of_reach));
            if is_blind {
                doubts.insert(
                    "a rule on identity guards a port in no Service, where only plaintext is tried"
                        .into(),
                );
            }
            doubts
                .extend((is_closed && !is_same).then(|| "no request reaches what changed".into()));
        }

        // Only tokens and forwarded addresses make a second hop more than the sum of two calls.
        let reads_forwarded = |workload: &Workload| {
            let rules = workload.policies.iter().flat_map(|policy| &policy.rules);
            let mut read = rules.flat_map(|rule| rule.constraints()).map(|it| &it.attribute);
            !workload.jwt_rules.is_empty() || read.any(|it| matches!(it, Attribute::Header(_)))
        };
        if workloads.into_iter().flatten().any(reads_forwarded) {
            for &gateway in self.changed_gateways.iter().filter(|gateway| **gateway != twin) {
                let space = RequestSpace::new(self.sides, [gateway, twin], (&[], true));
                self.search(&space, &mut found, |_| true, false);
                doubts.insert("a gateway changes what it hands on, and routes are not read".into());
            }
        }
        found.sort_by_key(|it| {
            (
                it.door.via,
                it.door.direct,
                it.door.stands_for_the_rest,
                it.door.port,
                it.shift.direction(),
            )
        });
        (found, doubts)
    }

    /// Whether the rule asks for an identity where no caller in the input would show one. A rule
    /// for a whole namespace is not meant for its mere clients, unless no Service is there to tell.
    fn is_in_no_service(
        &self,
        workload: &Workload,
        ProxyRule { policy, rule, .. }: &ProxyRule,
    ) -> bool {
        let is_served = |port| workload.ports.iter().any(|it| it.target_port == port);
        let is_meant = || {
            let mut all = self.sides.iter().flat_map(|side| &side.mesh.workloads);
            !policy.attachment.selector.is_empty() || all.all(|it| it.ports.is_empty())
        };
        let is_unserved =
            if workload.ports.is_empty() { is_meant() } else { !rule.ports().all(is_served) };
        workload.kind == WorkloadKind::Sidecar && rule.reads_identity() && is_unserved
    }

    /// Where all else is level, a caller that is unchanged can only fare differently through a rule
    /// that differs.
    fn search(
        &self,
        space: &RequestSpace,
        found: &mut Vec<Found>,
        differs: impl Fn(&RuleKey) -> bool,
        is_level: bool,
    ) {
        let among = &space.rules(|entry| entry.is_enforced());
        let focus = space.rules(|it| it.is_enforced() && differs(&RuleKey::of(it.policy, it.rule)));
        let asks = space.entries().iter().any(|entry| entry.policy.action == Action::Custom);
        let authorizers = if asks { AuthorizerReply::ALL } else { &[AuthorizerReply::Allow] };
        let ports_matter = space.entries().iter().any(|entry| entry.rule.reads_port());
        for door in space.doors() {
            let mut groups = BTreeMap::<VerdictChange, Witnesses>::new();
            for entrance in space.entrances(door) {
                let needs = (is_level && !entrance.request.from.has_changed).then_some(&focus);
                for request in space.explore(&entrance, &Query { among, needs }) {
                    let mut shifts = Vec::new();
                    for &authorizer in authorizers {
                        let request = Request { authorizer, ..request.clone() };
                        let Some(shift) = self.shift(&request).filter(|it| !shifts.contains(it))
                        else {
                            continue;
                        };
                        shifts.push(shift.clone());
                        groups
                            .entry(shift)
                            .or_default()
                            .entry(entrance.class)
                            .or_default()
                            .push(request);
                    }
                }
            }
            for (shift, witnesses) in groups {
                let is_apart = door.stands_for_the_rest && ports_matter;
                if is_apart || !found.iter().any(|earlier| self.tells(earlier, door, &shift)) {
                    found.push(Found {
                        door,
                        requests: self.examples(space, &shift, &witnesses),
                        shift,
                    });
                }
            }
        }
    }

    /// Whether an earlier group already tells of this change: the same port by way of its Service,
    /// or any port for the ones that nothing names.
    fn tells(&self, earlier: &Found, door: DestinationPort, shift: &VerdictChange) -> bool {
        let leads_here = |side: &MeshVersion| {
            let port = earlier
                .requests
                .first()
                .and_then(|it| side.workload(it.to)?.port(earlier.door.port));
            port.is_some_and(|port| port.target_port == door.port)
        };
        let is_same_port = door.direct && !earlier.door.direct && self.sides.iter().any(leads_here);
        let is_second_hop = door.via.is_some() && earlier.door.port == door.port;
        earlier.shift == *shift && (door.stands_for_the_rest || is_same_port || is_second_hop)
    }

    /// How the request's verdict changes, if it does and that is worth telling.
    fn shift(&self, request: &Request) -> Option<VerdictChange> {
        let predictions =
            self.sides.each_ref().map(|side| Some(side.predict(&side.probe(request)?)));
        let shift =
            VerdictChange::of(predictions.each_ref().map(|it| it.as_ref().map(|it| &it.answer)))?;
        let is_worth_telling = match &predictions {
            // What the gateway stops on either side is a change at the gateway.
            [Some(old), Some(new)] => {
                request.door.via.is_none()
                    || [old, new]
                        .iter()
                        .all(|it| it.answer.verdict == Verdict::Allow || it.hops.len() > 1)
            }
            // Of a caller that comes or goes, what its identity opens. The rest is open to anyone.
            [only, None] | [None, only] if request.from.callers.contains(&None) => {
                only.as_ref().is_some_and(|only| {
                    only.answer.verdict == Verdict::Allow
                        && only.hops.iter().flat_map(|it| &it.steps).any(allows_by_identity)
                })
            }
            // Of a port that comes or goes, all but the wrong protocol and the failed handshake.
            [only, None] | [None, only] => only.as_ref().is_some_and(|only| {
                !matches!(only.answer.verdict, Verdict::BadRequest | Verdict::Refused)
            }),
        };
        is_worth_telling.then_some(shift)
    }

    /// One request for each class of callers, then the other values that do the same, then more
    /// callers, taking turns so that each kind is among the first few.
    fn examples(
        &self,
        space: &RequestSpace,
        shift: &VerdictChange,
        witnesses: &Witnesses,
    ) -> Vec<Request> {
        let Some((_, leading)) = witnesses.first_key_value() else { return Vec::new() };
        let same = |request: &Request| self.shift(request).as_ref() == Some(shift);
        let is_alike =
            |it: &&Request| (it.protocol, &it.token) == (leading[0].protocol, &leading[0].token);
        let mut by_value = Vec::new();
        for (at, request) in leading.iter().filter(|it| is_alike(it)).take(MAX_EXAMPLES).enumerate()
        {
            by_value.extend((at > 0).then(|| request.clone()));
            for aspect in space.aspects().filter(|it| matches!(it, Dimension::Axis(_))) {
                let mut variations = space.variations(request, aspect).into_iter();
                // Where the default does it too, the other values add nothing.
                if variations.next().is_some_and(|plain| !same(&plain)) {
                    by_value.extend(
                        variations.filter(|it| it != request && same(it)).take(MAX_EXAMPLES),
                    );
                }
            }
        }
        by_value.extend(leading.iter().filter(|it| !is_alike(it) && it.token.is_none()).cloned());

        let leaders = leaders(witnesses).into_iter();
        let peers = witnesses.iter().flat_map(|(class, requests)| {
            let from =
                |peer: &Arc<CallerPair>| Request { from: peer.clone(), ..requests[0].clone() };
            space.peers(*class).iter().skip(1).map(from)
        });
        let (mut by_caller, mut by_value) =
            (leaders.chain(peers.filter(same)), by_value.into_iter());
        let limit = if shift.direction() == Direction::StillBlocked { 3 } else { MAX_EXAMPLES };
        let mut examples = Vec::new();
        while examples.len() < limit {
            let turn = [by_caller.next(), by_value.next()];
            if turn.iter().all(Option::is_none) {
                break;
            }
            examples.extend(turn.into_iter().flatten());
        }
        examples
    }
}

/// The first request of each class. That a stranger is among them says the most, so those come
/// early; an account that a workload in the list runs as says nothing new.
fn leaders(witnesses: &Witnesses) -> Vec<Request> {
    let mut identities = HashSet::new();
    let is_news = |request: &&Request| {
        let callers = &request.from.callers;
        let identity = callers.each_ref().map(|it| it.as_ref()?.identity.clone());
        identities.insert(identity) || callers.iter().flatten().any(|it| it.workload.is_some())
    };
    let mut leaders: Vec<_> =
        witnesses.values().map(|it| &it[0]).filter(is_news).cloned().collect();
    if let [_, rest @ ..] = &mut leaders[..] {
        rest.sort_by_key(|request| !request.from.is_outsider());
    }
    leaders
}

fn allows_by_identity(step: &FilterResult) -> bool {
    let FilterResult::Rules { set, matched: Some(rule), .. } = step else { return false };
    set.action == Action::Allow && !set.dry_run && rule.written.reads_identity()
}

/// Why the prediction does not speak for the workload.
fn out_of_reach(workload: &Workload) -> Option<String> {
    let own_filters = || "the filters come from a file, and only the policies are compared".into();
    workload.unsupported.clone().or_else(|| workload.filters.as_ref().map(|_| own_filters()))
}
