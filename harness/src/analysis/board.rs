//! The rules that a request to one workload meets, taken apart for the search.
//!
//! A rule has three parts: `from`, `to` and `when`. A part holds while one of its *terms* does, and
//! a term while all of its *atoms* do. The state of a search is the set of terms that still hold.

use std::ops::Range;

use super::axes::Key;
use super::side::Sight;
use super::{Bits, Side, Twin};
use crate::input::objects::{Action, AuthorizationPolicy, Clause, Constraint, Rule};
use crate::mesh::Workload;
use crate::model::source::Spanned;
use crate::model::{RuleRef, Verdict};
use crate::predict::{RuleModel, Test, View, is_http_only};

/// A proxy on one side.
pub(super) struct Post<'m> {
    pub side: usize,
    pub workload: &'m Workload,
}

/// A rule at one post.
pub(crate) struct Entry<'m> {
    pub id: RuleRef,
    pub policy: &'m AuthorizationPolicy,
    pub rule: &'m Rule,
    post: usize,
    parts: [Range<usize>; 3],
    /// The terms of the later rules that cannot decide once this one matches.
    outranks: Range<usize>,
}

impl Entry<'_> {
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
pub(super) struct Atom<'m> {
    pub constraint: &'m Constraint,
    pub values: Vec<Test>,
    pub not_values: Vec<Test>,
    /// Absent when the entrance settles it.
    pub axis: Option<usize>,
    post: usize,
    term: usize,
}

impl Atom<'_> {
    fn admits(&self, view: &View) -> bool {
        let hit = |tests: &[Test]| tests.iter().any(|test| test.hits(view));
        let is_dropped = view.http.is_none() && is_http_only(&self.constraint.attribute);
        is_dropped || (self.values.is_empty() || hit(&self.values)) && !hit(&self.not_values)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.values.iter().chain(&self.not_values)
    }
}

pub(super) struct Board<'m> {
    pub posts: Vec<Post<'m>>,
    /// By post, in the order in which Envoy tries them.
    pub entries: Vec<Entry<'m>>,
    pub atoms: Vec<Atom<'m>>,
    /// In the order in which the rules first use them, so that early rules are settled early.
    pub axes: Vec<Key>,
    /// For each term, how many axes must have a value before it is settled.
    depths: Vec<usize>,
}

impl<'m> Board<'m> {
    pub fn new(sides: &[Side<'m>], hops: [Twin; 2]) -> Self {
        let on_side = |side: &Side<'m>| {
            hops.map(|hop| Some(Post { side: side.index, workload: side.workload(hop)? }))
        };
        let posts: Vec<_> = sides.iter().flat_map(on_side).flatten().collect();
        let (entries, atoms, axes, depths) = Default::default();
        let mut board = Self { posts, entries, atoms, axes, depths };
        for post in 0..board.posts.len() {
            board.add_post(post, &sides[board.posts[post].side]);
        }
        board
    }

    fn add_post(&mut self, post: usize, side: &Side<'m>) {
        let (workload, config) = (self.posts[post].workload, &side.mesh.config);
        let set = |policy: &'m AuthorizationPolicy| {
            (policy.action, !policy.dry_run, policy.provider.as_ref().map(|it| &it.value))
        };
        let mut rules: Vec<_> =
            workload.policies.iter().flat_map(|policy| RuleModel::all(policy, config)).collect();
        rules.sort_by_cached_key(|rule| (set(rule.policy), rule.entry_name()));

        let first = self.entries.len();
        for RuleModel { id, policy, rule, .. } in rules {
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
            self.entries.push(Entry { id, policy, rule, post, parts, outranks: 0..0 });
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
        side: &Side,
    ) {
        let (term, mut depth) = (self.depths.len(), 0);
        for constraint in constraints {
            let tests = |values: &[Spanned<String>]| {
                let (on, home) = (&constraint.attribute, &policy.meta.namespace);
                values.iter().filter_map(|it| Test::new(on, it, home, &side.mesh.config)).collect()
            };
            let (values, not_values) = (tests(&constraint.values), tests(&constraint.not_values));
            let axis = Key::of(&constraint.attribute, &self.posts).map(|key| self.axis(key));
            depth = depth.max(axis.map_or(0, |axis| axis + 1));
            self.atoms.push(Atom { constraint, values, not_values, axis, post, term });
        }
        self.depths.push(depth);
    }

    /// The place of an axis, which is added if it is new.
    pub fn axis(&mut self, key: Key) -> usize {
        self.axes.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.axes.push(key);
            self.axes.len() - 1
        })
    }

    /// The terms of some of the rules.
    pub fn terms(&self, keep: impl Fn(&Entry<'m>) -> bool) -> Bits {
        let mut bits = Bits::empty(self.depths.len());
        self.entries.iter().filter(|it| keep(it)).for_each(|entry| bits.add(entry.terms()));
        bits
    }

    /// By post, what its filters see, given each side's sight.
    pub fn views<'s>(&self, sights: &'s [Sight]) -> Vec<Option<&'s View>> {
        let view = |post: &Post| {
            let mut views = sights[post.side].views.iter();
            views.find(|(id, _)| *id == post.workload.id).map(|(_, view)| view)
        };
        self.posts.iter().map(view).collect()
    }

    /// The terms that hold as far as one axis is concerned, or with none, the entrance.
    pub fn holding(&self, axis: Option<usize>, sights: &[Sight]) -> Bits {
        let views = self.views(sights);
        let mut bits = self.terms(|entry| {
            let Some(view) = views[entry.post] else { return false };
            let (action, at) = (entry.policy.action, &self.posts[entry.post]);
            // The token is checked at the last proxy that the request reached, after CUSTOM.
            let sight = &sights[at.side];
            let is_last = sight.views.last().is_some_and(|(id, _)| *id == at.workload.id);
            let is_unreached = is_last && sight.verdict == Some(Verdict::BadToken);
            let needs_http = || entry.rule.constraints().any(|it| is_http_only(&it.attribute));
            let is_dropped = action == Action::Allow && view.http.is_none() && needs_http();
            !is_dropped && (action == Action::Custom || !is_unreached)
        });
        for atom in self.atoms.iter().filter(|atom| atom.axis == axis) {
            if bits.has(atom.term) && !views[atom.post].is_some_and(|view| atom.admits(view)) {
                bits.remove(atom.term..atom.term + 1);
            }
        }
        bits
    }

    /// Takes out the rules that can no longer match.
    pub fn drop_missed(&self, bits: &mut Bits) {
        for entry in &self.entries {
            if !entry.holds(|term| bits.has(term)) {
                bits.remove(entry.terms());
            }
        }
    }

    /// Takes out the rules that can no longer match or no longer decide, once `depth` axes have a
    /// value. States that differed only in those become equal.
    pub fn reduce(&self, bits: &mut Bits, depth: usize) {
        for entry in &self.entries {
            if !entry.holds(|term| bits.has(term)) {
                bits.remove(entry.terms());
            } else if entry.holds(|term| bits.has(term) && self.depths[term] <= depth) {
                bits.remove(entry.outranks.clone());
            }
        }
    }
}
