//! The route rules that a search's requests meet, at one proxy: the gateway, or else the caller's
//! own sidecar.
//!
//! Which rule a request takes depends on all its attributes at once, and decides what the next
//! proxy sees. So a search first finds each [`Turn`] that requests can take. It then goes through
//! the axes once for each turn, as if every request took it, and keeps the requests that do.

mod examples;
mod gather;
mod patterns;
mod turns;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

pub(super) use examples::RouteExamples;
pub(super) use gather::{gateway_rules, is_between};
pub(super) use turns::{Turn, TurnKey, turn_of};

use super::axes::Axis;
use super::mesh_version::Unfiltered;
use super::{BitSet, Edits};
use crate::input::objects::{Attribute, HeaderKey, HttpMatch, HttpRule, RouteObject, TextMatch};
use crate::mesh::MatchId;
use crate::predict::{RouteCondition, conditions};

/// One match of a rule, in one version of the mesh.
pub(super) struct RouteMatch<'m> {
    side: usize,
    id: MatchId,
    rule: &'m HttpRule,
    matched: &'m HttpMatch,
    /// Whether the search is about its requests. If not, it only takes requests from such a match.
    is_wanted: bool,
    /// The ports that it leads to: of the workload that is called or, if that is the gateway, of any.
    ports: BTreeSet<u16>,
    /// Its own clause, and then those of the preflights that it answers.
    clauses: Range<usize>,
}

/// Conditions that must all hold, each with its axis, or `None` where the connection settles it.
struct RouteClause<'m> {
    side: usize,
    is_preflight: bool,
    conditions: Vec<(RouteCondition<'m>, Option<usize>)>,
}

#[derive(Default)]
pub(super) struct RouteTable<'m> {
    pub at_gateway: bool,
    /// Whether the gateway is itself the workload that is called.
    pub is_of_target: bool,
    /// Whether the search is about every request, even one that takes no rule.
    wants_all: bool,
    /// Through a gateway, its port and that of the workload. Absent where routes are assumed.
    pub ports: Option<BTreeSet<(u16, u16)>>,
    /// The hosts that choose among the rules, which may be wildcards.
    pub hosts: Vec<&'m str>,
    /// In lower case, if only HTTP requests for these names lead from the gateway to the workload.
    pub only_hosts: Option<Vec<String>>,
    /// The server names that choose among a sidecar's rules.
    pub server_names: Vec<&'m str>,
    /// The namespaces whose sidecars may have other rules than the rest.
    pub namespaces: BTreeSet<&'m String>,
    /// Whether a rule leads to the workload by several of its destinations.
    pub has_parallel_branches: bool,
    matches: Vec<RouteMatch<'m>>,
    places: HashMap<(usize, MatchId), usize>,
    clauses: Vec<RouteClause<'m>>,
    objects: Vec<&'m RouteObject>,
    /// By version, where each rule is bound and what it leads to.
    layout: [Vec<String>; 2],
}

impl<'m> RouteTable<'m> {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Whether each request takes the same rule in both versions, to the same effect.
    pub fn is_unchanged(&self, edited: &EditedRoutes) -> bool {
        self.layout[0] == self.layout[1] && !self.objects.iter().any(|object| edited.has(object))
    }

    /// Takes the matches apart. `axis_of` gives an axis its index.
    pub fn add_clauses(&mut self, mut axis_of: impl FnMut(Reads) -> Option<usize>) {
        for RouteMatch { side, rule, matched, is_wanted, clauses, .. } in &mut self.matches {
            let start = self.clauses.len();
            let preflights = preflights(rule).into_iter().filter(|_| *is_wanted);
            let all = [conditions(rule, matched).collect()].into_iter().chain(preflights);
            for (position, conditions) in all.enumerate() {
                let with_axis = |condition| (condition, axis_of(Reads::of(condition)));
                let conditions = conditions.into_iter().map(with_axis).collect();
                self.clauses.push(RouteClause {
                    side: *side,
                    is_preflight: position > 0,
                    conditions,
                });
            }
            *clauses = start..self.clauses.len();
        }
    }

    /// The conditions of the matches themselves, which leaves out those of preflights.
    pub fn written_conditions(&self) -> impl Iterator<Item = RouteCondition<'m>> {
        let written = self.clauses.iter().filter(|clause| !clause.is_preflight);
        written.flat_map(|clause| &clause.conditions).map(|(condition, _)| *condition)
    }

    fn conditions_on(&self, axis: Option<usize>) -> impl Iterator<Item = RouteCondition<'m>> {
        let all = self.clauses.iter().flat_map(|clause| &clause.conditions);
        all.filter(move |(_, own)| *own == axis).map(|(condition, _)| *condition)
    }

    fn find(&self, side: usize, id: MatchId) -> Option<&RouteMatch<'m>> {
        self.places.get(&(side, id)).map(|place| &self.matches[*place])
    }

    /// The clauses that hold as far as one axis is concerned, or with `None`, the connection.
    pub fn holding(&self, axis: Option<usize>, unfiltered: &[Unfiltered]) -> BitSet {
        let mut holding = BitSet::empty(self.clauses.len());
        let mut try_clause = |index: usize| {
            let RouteClause { side, conditions, .. } = &self.clauses[index];
            let Some(route) = &unfiltered[*side].route else { return };
            if conditions
                .iter()
                .all(|(condition, own)| *own != axis || condition.holds(&route.seen))
            {
                holding.add(index..index + 1);
            }
        };
        if axis.is_some() {
            (0..self.clauses.len()).for_each(try_clause);
        } else {
            for (side, version) in unfiltered.iter().enumerate() {
                let sets = version.route.iter().flat_map(|route| &route.sets);
                let bound = sets.flat_map(|set| set.ids()).filter_map(|id| self.find(side, id));
                bound.flat_map(|found| found.clauses.clone()).for_each(&mut try_clause);
            }
        }
        holding
    }
}

/// What a condition reads of a request.
pub(super) enum Reads {
    Attribute(Attribute),
    Axis(Axis),
    Scheme,
}

impl Reads {
    pub fn of(condition: RouteCondition) -> Self {
        match condition {
            RouteCondition::Path { .. } => Self::Attribute(Attribute::Path),
            RouteCondition::Header { key: HeaderKey::Header(name), .. } => match &**name {
                ":scheme" => Self::Scheme,
                _ => Self::Attribute(Attribute::Header(name.clone())),
            },
            RouteCondition::Header { key: HeaderKey::Claim(keys), .. } => {
                Self::Attribute(Attribute::Claim(keys.clone()))
            }
            RouteCondition::Parameter { name, .. } => Self::Axis(Axis::Parameter(name.into())),
        }
    }
}

/// What a request must have for the rule's CORS policy to answer it, in each way.
fn preflights(rule: &HttpRule) -> Vec<Vec<RouteCondition<'_>>> {
    static KEYS: LazyLock<[HeaderKey; 3]> = LazyLock::new(|| {
        [":method", "access-control-request-method", "origin"]
            .map(|name| HeaderKey::Header(name.into()))
    });
    static OPTIONS: LazyLock<TextMatch> = LazyLock::new(|| TextMatch::Exact("OPTIONS".into()));
    static PRESENT: TextMatch = TextMatch::Present;

    let origins = rule.cors.iter().flat_map(|cors| cors.origins.iter().chain([&PRESENT]));
    let clause = |origin| {
        let wanted = KEYS.iter().zip([&*OPTIONS, &PRESENT, origin]);
        wanted.map(|(key, wanted)| RouteCondition::Header { key, wanted, negated: false }).collect()
    };
    origins.map(clause).collect()
}

/// The route objects that are added, removed or edited.
#[derive(Default)]
pub(crate) struct EditedRoutes(BTreeSet<String>);

impl EditedRoutes {
    pub fn of(edits: &Edits) -> Self {
        Self(edits.routes().map(|(_, route)| name_of(&route.object)).collect())
    }

    pub(super) fn has(&self, object: &RouteObject) -> bool {
        !self.0.is_empty() && self.0.contains(&name_of(object))
    }
}

pub(super) fn name_of(object: &RouteObject) -> String {
    format!("{} {}", object.kind, object.meta.id)
}
