//! The rules that a request to one workload meets, taken apart for the search.
//!
//! A rule has three parts: `from`, `to` and `when`. A part holds while one of its clauses does, and
//! a clause while all of its constraints do. The state of a search is the set of clauses that still
//! hold. Whether a constraint holds is for [`rbac`] to say.

use std::collections::HashSet;
use std::ops::Range;

use super::axes::Axis;
use super::mesh_version::Unfiltered;
use super::routes::{Reads, RouteTable};
use super::{BitSet, MeshVersion, Query, WorkloadPair};
use crate::input::objects::Action;
use crate::mesh::Workload;
use crate::model::Verdict;
use crate::predict::rbac::{self, Clause, ConstraintMatcher, Standing};
use crate::predict::{Attributes, ValueMatcher};

/// A workload's proxy in one version of the mesh.
pub(super) struct Proxy<'m> {
    /// The version's index.
    pub side: usize,
    pub workload: &'m Workload,
}

/// A rule at one proxy.
pub(super) struct ProxyRule<'m> {
    pub rule: rbac::Rule<'m>,
    /// Absent for a rule of [`Query::sent`].
    proxy: Option<usize>,
    /// The clauses of `from`, `to` and `when`.
    parts: [Range<usize>; 3],
    /// The clauses of the later rules that cannot decide once this one matches.
    outranks: Range<usize>,
}

impl ProxyRule<'_> {
    fn clauses(&self) -> Range<usize> {
        self.parts[0].start..self.parts[2].end
    }

    /// Whether it can change a verdict.
    pub fn is_enforced(&self) -> bool {
        !self.is_sent() && !self.rule.policy.dry_run && self.rule.policy.action != Action::Audit
    }

    pub fn is_sent(&self) -> bool {
        self.proxy.is_none()
    }

    fn holds(&self, clause_holds: impl Fn(usize) -> bool) -> bool {
        self.parts.iter().all(|part| part.clone().any(&clause_holds))
    }
}

/// The clauses of `from`, `to` and `when`. An empty list stands as one clause that asks nothing.
fn parts<'r, 'm>(rule: &'r rbac::Rule<'m>) -> [&'r [Clause<'m>]; 3] {
    const ANY: &[Clause] = &[Vec::new()];
    let or_any = |clauses: &'r [Clause<'m>]| if clauses.is_empty() { ANY } else { clauses };
    [or_any(&rule.from), or_any(&rule.to), std::slice::from_ref(&rule.when)]
}

/// The rules with the same key are in one RBAC filter.
fn filter_key<'m>(rule: &rbac::Rule<'m>) -> (Action, bool, Option<&'m str>) {
    let policy = rule.policy;
    (policy.action, !policy.dry_run, policy.provider.as_ref().map(|name| name.as_str()))
}

pub(super) struct RuleTable<'m> {
    pub proxies: Vec<Proxy<'m>>,
    /// By proxy, in the order in which Envoy tries them.
    pub rules: Vec<ProxyRule<'m>>,
    /// In the order in which the rules first use them, so that early rules are settled early.
    pub axes: Vec<Axis>,
    pub routes: RouteTable<'m>,
    /// For each clause, the axis of each constraint, or `None` where the connection settles it.
    clause_axes: Vec<Vec<Option<usize>>>,
}

impl<'m> RuleTable<'m> {
    pub fn new<'v: 'm>(versions: &[MeshVersion<'v>], query: &Query<'m>) -> Self {
        let in_version = |version: &MeshVersion<'v>| {
            let (mesh, side) = (version.mesh, version.index);
            let pods = query
                .between
                .iter()
                .copied()
                .chain([query.via, query.to])
                .filter_map(|hop| version.workload(hop));
            let mut proxies: Vec<_> =
                pods.flat_map(|pod| mesh.waypoints_in_front_of(pod.id).chain([pod])).collect();
            let mut seen = HashSet::new();
            proxies.retain(|proxy| proxy.view.is_none() || seen.insert(proxy.view));
            proxies.into_iter().map(move |workload| Proxy { side, workload })
        };
        let proxies = versions.iter().flat_map(in_version).collect();
        let (rules, axes, routes, clause_axes) = Default::default();
        let mut table = Self { proxies, rules, axes, routes, clause_axes };
        if let Some(policy) = query.sent {
            rbac::Rule::all(policy, &versions[0].mesh.config)
                .for_each(|rule| table.add(rule, None));
        }
        for proxy in 0..table.proxies.len() {
            let Proxy { side, workload } = table.proxies[proxy];
            let mut rules = Vec::new();
            for policy in
                workload.policies.iter().filter(|policy| rbac::reaches(workload.kind, policy))
            {
                let is_asked_for = |index: &usize| {
                    let is_this = |listed: &&_| std::ptr::eq(*listed, &policy.rules[*index]);
                    query.rules.is_none_or(|listed| listed.iter().any(is_this))
                };
                let indexes = (0..policy.rules.len()).filter(is_asked_for);
                let config = &versions[side].mesh.config;
                rules.extend(
                    indexes.map(|index| rbac::Rule::at(workload.kind, policy, index, config)),
                );
            }
            table.add_proxy(proxy, rules);
        }
        let mut routes = RouteTable::new(versions, query);
        routes.add_clauses(|reads| {
            let axis = match reads {
                Reads::Attribute(attribute) => Axis::of(&attribute, &table.proxies)?,
                Reads::Axis(axis) => axis,
                Reads::Scheme => return None,
            };
            Some(table.axis(axis))
        });
        table.routes = routes;
        table
    }

    fn add_proxy(&mut self, proxy: usize, mut rules: Vec<rbac::Rule<'m>>) {
        rules.sort_by_cached_key(|rule| (filter_key(rule), rule.rbac_policy_name()));
        let first = self.rules.len();
        rules.into_iter().for_each(|rule| self.add(rule, Some(proxy)));

        // A DENY ends the request. A CUSTOM rule may not, and an edited chain has its own order.
        let has_usual_order = self.proxies[proxy].workload.chain.is_none();
        let (mut end, mut previous) = (self.clause_axes.len(), None);
        for added in self.rules[first..].iter_mut().rev().filter(|added| added.is_enforced()) {
            let filter = filter_key(&added.rule);
            if previous.replace(filter) != Some(filter) {
                let ends_all = added.rule.policy.action == Action::Deny && has_usual_order;
                end = if ends_all { self.clause_axes.len() } else { added.clauses().end };
            }
            added.outranks = added.clauses().end..end;
        }
    }

    fn add(&mut self, rule: rbac::Rule<'m>, proxy: Option<usize>) {
        let parts = parts(&rule).map(|clauses| {
            let start = self.clause_axes.len();
            for clause in clauses {
                let axis_of = |matcher: &ConstraintMatcher| {
                    let axis = Axis::of(&matcher.constraint.attribute, &self.proxies)
                        .filter(|_| matcher.standing == Standing::Read)?;
                    Some(self.axis(axis))
                };
                let axes = clause.iter().map(axis_of).collect();
                self.clause_axes.push(axes);
            }
            start..self.clause_axes.len()
        });
        self.rules.push(ProxyRule { rule, proxy, parts, outranks: 0..0 });
    }

    /// The index of an axis, which is added if it is new.
    pub fn axis(&mut self, axis: Axis) -> usize {
        self.axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
            self.axes.push(axis);
            self.axes.len() - 1
        })
    }

    /// Every constraint of every rule.
    pub fn constraints(&self) -> impl Iterator<Item = &ConstraintMatcher<'m>> {
        self.rules.iter().flat_map(|listed| listed.rule.constraints())
    }

    pub fn constraints_on(&self, axis: usize) -> Vec<&ConstraintMatcher<'m>> {
        let with_axes = self.constraints().zip(self.clause_axes.iter().flatten());
        with_axes.filter(|(_, own)| **own == Some(axis)).map(|(matcher, _)| matcher).collect()
    }

    /// Every value of every constraint.
    pub fn values(&self) -> impl Iterator<Item = &ValueMatcher> {
        self.constraints().flat_map(ConstraintMatcher::matchers)
    }

    pub fn is_at(&self, rule: &ProxyRule, workload: WorkloadPair) -> bool {
        let proxy = rule.proxy.map(|index| &self.proxies[index]);
        proxy.is_some_and(|proxy| workload[proxy.side] == Some(proxy.workload.id))
    }

    /// The clauses of some of the rules.
    pub fn clauses(&self, keep: impl Fn(&ProxyRule<'m>) -> bool) -> BitSet {
        let mut clauses = BitSet::empty(self.clause_axes.len());
        self.rules.iter().filter(|rule| keep(rule)).for_each(|rule| clauses.add(rule.clauses()));
        clauses
    }

    /// The request attributes at each proxy, or `None` where the request does not arrive.
    pub fn attributes<'u>(&self, unfiltered: &'u [Unfiltered]) -> Vec<Option<&'u Attributes>> {
        self.proxies.iter().map(|proxy| unfiltered[proxy.side].at(proxy.workload)).collect()
    }

    /// The attributes that a rule is tried on, if the request gets as far as the rule.
    fn tried_on<'u>(&self, rule: &ProxyRule, all: &'u [Unfiltered]) -> Option<&'u Attributes> {
        let Some(proxy) = rule.proxy.map(|index| &self.proxies[index]) else {
            return all[0].sent.as_ref();
        };
        let unfiltered = &all[proxy.side];
        // The token is checked at the last proxy that the request reached, after CUSTOM.
        let is_last = unfiltered.hops.last().is_some_and(|((id, _), _)| *id == proxy.workload.id);
        let is_stopped = is_last
            && unfiltered.verdict == Some(Verdict::BadToken)
            && rule.rule.policy.action != Action::Custom;
        unfiltered.at(proxy.workload).filter(|_| !is_stopped)
    }

    /// The clauses that hold as far as one axis is concerned, or with `None`, the connection.
    pub fn holding(&self, axis: Option<usize>, unfiltered: &[Unfiltered]) -> BitSet {
        let mut holding = BitSet::empty(self.clause_axes.len());
        for listed in &self.rules {
            let Some(attributes) = self.tried_on(listed, unfiltered) else { continue };
            if listed.rule.dropped_by(attributes.http.is_some()).is_some() {
                continue;
            }
            for (index, clause) in listed.clauses().zip(parts(&listed.rule).into_iter().flatten()) {
                let mut constraints = clause.iter().zip(&self.clause_axes[index]);
                if constraints.all(|(matcher, own)| *own != axis || matcher.admits(attributes)) {
                    holding.add(index..index + 1);
                }
            }
        }
        holding
    }

    /// Takes out the rules that can no longer match.
    pub fn drop_missed(&self, holding: &mut BitSet) {
        for rule in &self.rules {
            if !rule.holds(|clause| holding.has(clause)) {
                holding.remove(rule.clauses());
            }
        }
    }

    /// Takes out the rules that can no longer match or no longer decide, once the first `settled`
    /// axes have a value. States that differed only in those rules become equal.
    pub fn reduce(&self, holding: &mut BitSet, settled: usize) {
        let is_settled =
            |clause: usize| self.clause_axes[clause].iter().flatten().all(|axis| *axis < settled);
        for rule in &self.rules {
            if !rule.holds(|clause| holding.has(clause)) {
                holding.remove(rule.clauses());
            } else if rule.holds(|clause| holding.has(clause) && is_settled(clause)) {
                holding.remove(rule.outranks.clone());
            }
        }
    }
}
