//! The rules that a request to one workload meets, taken apart for the search.
//!
//! A rule has three parts: `from`, `to` and `when`. A part holds while one of its *terms* does, and
//! a term while all of its *atoms* do. The state of a search is the set of terms that still hold.

use std::ops::Range;

use super::axes::Axis;
use super::mesh_version::Unfiltered;
use super::{BitSet, MeshVersion, WorkloadPair};
use crate::input::objects::{Action, AuthorizationPolicy, Clause, Constraint, Rule};
use crate::mesh::Workload;
use crate::model::source::Spanned;
use crate::model::{RuleRef, Verdict};
use crate::predict::{Attributes, ValueMatcher, is_http_only, rbac};

/// A proxy on one side.
pub(super) struct Proxy<'m> {
    pub side: usize,
    pub workload: &'m Workload,
}

/// A rule at one post.
pub(crate) struct ProxyRule<'m> {
    pub id: RuleRef,
    pub policy: &'m AuthorizationPolicy,
    pub rule: &'m Rule,
    post: usize,
    parts: [Range<usize>; 3],
    /// The terms of the later rules that cannot decide once this one matches.
    outranks: Range<usize>,
}

impl ProxyRule<'_> {
    fn terms(&self) -> Range<usize> {
        self.parts[0].start..self.parts[2].end
    }

    /// Whether it can change a verdict.
    pub fn is_enforced(&self) -> bool {
        !self.policy.dry_run && self.policy.action != Action::Audit
    }

    fn holds(&self, term_holds: impl Fn(usize) -> bool) -> bool {
        self.parts.iter().all(|part| part.clone().any(&term_holds))
    }
}

/// One constraint of one term.
pub(super) struct ConstraintRef<'m> {
    pub constraint: &'m Constraint,
    pub values: Vec<ValueMatcher>,
    pub not_values: Vec<ValueMatcher>,
    /// Absent when the entrance settles it.
    pub axis: Option<usize>,
    post: usize,
    term: usize,
}

impl ConstraintRef<'_> {
    fn admits(&self, attributes: &Attributes) -> bool {
        let hit = |tests: &[ValueMatcher]| tests.iter().any(|test| test.matches(attributes));
        let is_dropped = attributes.http.is_none() && is_http_only(&self.constraint.attribute);
        is_dropped || (self.values.is_empty() || hit(&self.values)) && !hit(&self.not_values)
    }

    pub fn tests(&self) -> impl Iterator<Item = &ValueMatcher> {
        self.values.iter().chain(&self.not_values)
    }
}

pub(super) struct RuleTable<'m> {
    pub posts: Vec<Proxy<'m>>,
    /// By post, in the order in which Envoy tries them.
    pub entries: Vec<ProxyRule<'m>>,
    pub atoms: Vec<ConstraintRef<'m>>,
    /// In the order in which the rules first use them, so that early rules are settled early.
    pub axes: Vec<Axis>,
    /// For each term, how many axes must have a value before it is settled.
    depths: Vec<usize>,
}

impl<'m> RuleTable<'m> {
    pub fn new(sides: &[MeshVersion<'m>], hops: [WorkloadPair; 2]) -> Self {
        let on_side = |side: &MeshVersion<'m>| {
            hops.map(|hop| Some(Proxy { side: side.index, workload: side.workload(hop)? }))
        };
        let posts: Vec<_> = sides.iter().flat_map(on_side).flatten().collect();
        let (entries, atoms, axes, depths) = Default::default();
        let mut table = Self { posts, entries, atoms, axes, depths };
        for post in 0..table.posts.len() {
            table.add_post(post, &sides[table.posts[post].side]);
        }
        table
    }

    fn add_post(&mut self, post: usize, side: &MeshVersion<'m>) {
        let (workload, config) = (self.posts[post].workload, &side.mesh.config);
        let set = |policy: &'m AuthorizationPolicy| {
            (policy.action, !policy.dry_run, policy.provider.as_ref().map(|it| &it.value))
        };
        let mut rules: Vec<_> =
            workload.policies.iter().flat_map(|policy| rbac::Rule::all(policy, config)).collect();
        rules.sort_by_cached_key(|rule| (set(rule.policy), rule.rbac_policy_name()));

        let first = self.entries.len();
        for rbac::Rule { id, policy, written: rule, .. } in rules {
            let clauses = |list: &'m [Clause]| -> Vec<&'m [Constraint]> {
                if list.is_empty() {
                    vec![&[]]
                } else {
                    list.iter().map(|it| &*it.constraints).collect()
                }
            };
            let parts = [clauses(&rule.from), clauses(&rule.to), vec![&*rule.when]].map(|terms| {
                let start = self.depths.len();
                terms.into_iter().for_each(|term| self.add_term(post, term, policy, side));
                start..self.depths.len()
            });
            self.entries.push(ProxyRule { id, policy, rule, post, parts, outranks: 0..0 });
        }

        // A DENY ends the request. A CUSTOM rule may not, and an edited chain has its own order.
        let (mut end, mut previous) = (self.depths.len(), None);
        for entry in self.entries[first..].iter_mut().rev().filter(|it| it.is_enforced()) {
            if previous.replace(set(entry.policy)) != Some(set(entry.policy)) {
                let ends_all = entry.policy.action == Action::Deny && workload.chain.is_none();
                end = if ends_all { self.depths.len() } else { entry.terms().end };
            }
            entry.outranks = entry.terms().end..end;
        }
    }

    fn add_term(
        &mut self,
        post: usize,
        constraints: &'m [Constraint],
        policy: &AuthorizationPolicy,
        side: &MeshVersion,
    ) {
        let (term, mut depth) = (self.depths.len(), 0);
        for constraint in constraints {
            let tests = |values: &[Spanned<String>]| {
                let (on, home) = (&constraint.attribute, &policy.meta.namespace);
                values
                    .iter()
                    .filter_map(|it| ValueMatcher::new(on, it, home, &side.mesh.config))
                    .collect()
            };
            let (values, not_values) = (tests(&constraint.values), tests(&constraint.not_values));
            let axis = Axis::of(&constraint.attribute, &self.posts).map(|key| self.axis(key));
            depth = depth.max(axis.map_or(0, |axis| axis + 1));
            self.atoms.push(ConstraintRef { constraint, values, not_values, axis, post, term });
        }
        self.depths.push(depth);
    }

    /// The place of an axis, which is added if it is new.
    pub fn axis(&mut self, key: Axis) -> usize {
        self.axes.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.axes.push(key);
            self.axes.len() - 1
        })
    }

    /// The terms of some of the rules.
    pub fn terms(&self, keep: impl Fn(&ProxyRule<'m>) -> bool) -> BitSet {
        let mut bits = BitSet::empty(self.depths.len());
        self.entries.iter().filter(|it| keep(it)).for_each(|entry| bits.add(entry.terms()));
        bits
    }

    /// By post, what its filters see, given each side's sight.
    pub fn attribute_sets<'s>(&self, sights: &'s [Unfiltered]) -> Vec<Option<&'s Attributes>> {
        let attributes = |post: &Proxy| {
            let mut attribute_sets = sights[post.side].attribute_sets.iter();
            attribute_sets.find(|(id, _)| *id == post.workload.id).map(|(_, attributes)| attributes)
        };
        self.posts.iter().map(attributes).collect()
    }

    /// The terms that hold as far as one axis is concerned, or with none, the entrance.
    pub fn holding(&self, axis: Option<usize>, sights: &[Unfiltered]) -> BitSet {
        let attribute_sets = self.attribute_sets(sights);
        let mut bits = self.terms(|entry| {
            let Some(attributes) = attribute_sets[entry.post] else { return false };
            let (action, at) = (entry.policy.action, &self.posts[entry.post]);
            // The token is checked at the last proxy that the request reached, after CUSTOM.
            let sight = &sights[at.side];
            let is_last = sight.attribute_sets.last().is_some_and(|(id, _)| *id == at.workload.id);
            let is_unreached = is_last && sight.verdict == Some(Verdict::BadToken);
            let needs_http = || entry.rule.constraints().any(|it| is_http_only(&it.attribute));
            let is_dropped = action == Action::Allow && attributes.http.is_none() && needs_http();
            !is_dropped && (action == Action::Custom || !is_unreached)
        });
        for atom in self.atoms.iter().filter(|atom| atom.axis == axis) {
            if bits.has(atom.term)
                && !attribute_sets[atom.post].is_some_and(|attributes| atom.admits(attributes))
            {
                bits.remove(atom.term..atom.term + 1);
            }
        }
        bits
    }

    /// Takes out the rules that can no longer match.
    pub fn drop_missed(&self, bits: &mut BitSet) {
        for entry in &self.entries {
            if !entry.holds(|term| bits.has(term)) {
                bits.remove(entry.terms());
            }
        }
    }

    /// Takes out the rules that can no longer match or no longer decide, once `depth` axes have a
    /// value. States that differed only in those become equal.
    pub fn reduce(&self, bits: &mut BitSet, depth: usize) {
        for entry in &self.entries {
            if !entry.holds(|term| bits.has(term)) {
                bits.remove(entry.terms());
            } else if entry.holds(|term| bits.has(term) && self.depths[term] <= depth) {
                bits.remove(entry.outranks.clone());
            }
        }
    }
}
