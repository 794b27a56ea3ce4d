//! The rules that a request to one workload meets, taken apart for the search.
//!
//! A rule has three parts: `from`, `to` and `when`. A part holds while one of its clauses does, and
//! a clause while all of its constraints do. The clauses of all the rules are numbered in one row.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::axes::Axis;
use super::differing::DifferingRules;
use super::inclusion::{are_apart, is_for_other_hosts};
use super::mesh_version::Unfiltered;
use super::routes::{Reads, RouteTable};
use super::{BitSet, MeshVersion, Query, WorkloadPair};
use crate::input::objects::Action;
use crate::mesh::Workload;
use crate::predict::rbac::{self, Clause, ConstraintMatcher, Standing};
use crate::predict::{Attributes, ValueMatcher};

/// Fewer rules than this are all searched, which gives more examples. The property tests have few.
const MIN_RULES: usize = if cfg!(test) { 1 } else { 100 };
/// Past this many differing rules, it costs more to look for the rules apart from them than it saves.
const MAX_DIFFERING: usize = 256;

/// A workload's proxy in one version of the mesh.
#[derive(Clone, Copy)]
pub(super) struct Proxy<'m> {
    /// The version's index.
    pub side: usize,
    pub workload: &'m Workload,
}

/// A rule at one proxy.
pub(super) struct ProxyRule<'m> {
    pub rule: Arc<rbac::Rule<'m>>,
    /// Absent for a rule of [`Query::sent`].
    pub proxy: Option<usize>,
    /// The clauses of `from`, `to` and `when`.
    parts: [Range<usize>; 3],
    /// Once it matches, the later rules cannot decide, up to this clause.
    pub outranks_until: usize,
}

impl<'m> ProxyRule<'m> {
    pub fn clauses(&self) -> Range<usize> {
        self.parts[0].start..self.parts[2].end
    }

    /// Whether it can change a verdict.
    pub fn is_enforced(&self) -> bool {
        !self.is_sent() && !self.rule.policy.dry_run && self.rule.policy.action != Action::Audit
    }

    pub fn is_sent(&self) -> bool {
        self.proxy.is_none()
    }

    /// Whether it matches where these of its clauses hold.
    pub fn holds_by<'c>(&self, clauses: impl Iterator<Item = &'c usize> + Clone) -> bool {
        self.parts.iter().all(|part| clauses.clone().any(|clause| part.contains(clause)))
    }

    /// The constraints of one of its [`Self::clauses`].
    pub fn constraints_of(&self, clause: usize) -> &Clause<'m> {
        let part = self.parts.partition_point(|part| part.end <= clause);
        &parts(&self.rule)[part][clause - self.parts[part].start]
    }
}

pub(super) struct NumberedClause {
    /// Its rule's position.
    pub rule: usize,
    /// The axis of each constraint, or `None` where the connection settles it.
    pub axes: Vec<Option<usize>>,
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
    pub clauses: Vec<NumberedClause>,
    /// Those that match no request of interest.
    apart: Vec<Arc<rbac::Rule<'m>>>,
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
        let proxies: Vec<Proxy<'v>> = versions.iter().flat_map(in_version).collect();
        let (rules, axes, routes, clauses, apart) = Default::default();
        let mut table = Self { proxies: proxies.clone(), rules, axes, routes, clauses, apart };
        if let Some(policy) = query.sent {
            rbac::Rule::all(policy, &versions[0].mesh.config)
                .for_each(|rule| table.add(rule.into(), None));
        }
        let rules_at = |&Proxy { side, workload }: &Proxy<'v>| {
            let mut rules: Vec<Arc<rbac::Rule<'m>>> = versions[side].rules_at(workload);
            if let Some(listed) = query.rules {
                rules.retain(|rule| listed.iter().any(|own| std::ptr::eq(*own, rule.written)));
            }
            rules
        };
        let mut by_proxy: Vec<_> = proxies.iter().map(rules_at).collect();
        let mut routes = RouteTable::new(versions, query);
        if let Some(names) = &routes.only_hosts {
            for rules in rules_of(query.via, &mut by_proxy, &proxies) {
                table.apart.extend(rules.extract_if(.., |rule| is_for_other_hosts(rule, names)));
            }
        }
        if let Some(differing) = query.around {
            // A request may change on its way, so one hop's rules say nothing of the other's.
            let differs = [query.via, query.to].map(|hop| {
                let versions = rules_of(hop, &mut by_proxy, &proxies);
                versions.iter().any(|rules| rules.iter().any(|rule| differing.has(rule)))
            });
            for (hop, other_differs) in [(query.via, differs[1]), (query.to, differs[0])] {
                if !other_differs {
                    let own = rules_of(hop, &mut by_proxy, &proxies);
                    table.apart.extend(take_apart_from(differing, own));
                }
            }
        }
        by_proxy.into_iter().enumerate().for_each(|(proxy, rules)| table.add_proxy(proxy, rules));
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

    fn add_proxy(&mut self, proxy: usize, mut rules: Vec<Arc<rbac::Rule<'m>>>) {
        rules.sort_by_cached_key(|rule| (filter_key(rule), rule.rbac_policy_name()));
        let first = self.rules.len();
        rules.into_iter().for_each(|rule| self.add(rule, Some(proxy)));

        // A DENY ends the request. A CUSTOM rule may not, and an edited chain has its own order.
        let has_usual_order = self.proxies[proxy].workload.chain.is_none();
        let (mut end, mut previous) = (self.clauses.len(), None);
        for added in self.rules[first..].iter_mut().rev().filter(|added| added.is_enforced()) {
            let filter = filter_key(&added.rule);
            if previous.replace(filter) != Some(filter) {
                let ends_all = added.rule.policy.action == Action::Deny && has_usual_order;
                end = if ends_all { self.clauses.len() } else { added.clauses().end };
            }
            added.outranks_until = end;
        }
    }

    fn add(&mut self, rule: Arc<rbac::Rule<'m>>, proxy: Option<usize>) {
        let parts = parts(&rule).map(|clauses| {
            let start = self.clauses.len();
            for clause in clauses {
                let axis_of = |matcher: &ConstraintMatcher| {
                    let axis = Axis::of(&matcher.constraint.attribute, &self.proxies)
                        .filter(|_| matcher.standing == Standing::Read)?;
                    Some(self.axis(axis))
                };
                let axes = clause.iter().map(axis_of).collect();
                self.clauses.push(NumberedClause { rule: self.rules.len(), axes });
            }
            start..self.clauses.len()
        });
        self.rules.push(ProxyRule { rule, proxy, parts, outranks_until: 0 });
    }

    /// The index of an axis, which is added if it is new.
    pub fn axis(&mut self, axis: Axis) -> usize {
        self.axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
            self.axes.push(axis);
            self.axes.len() - 1
        })
    }

    /// Every rule on the way, whether or not it is searched.
    pub fn all_rules(&self) -> impl Iterator<Item = &rbac::Rule<'m>> {
        self.rules.iter().map(|listed| &listed.rule).chain(&self.apart).map(Arc::as_ref)
    }

    /// Every constraint of every rule.
    pub fn constraints(&self) -> impl Iterator<Item = &ConstraintMatcher<'m>> {
        self.rules.iter().flat_map(|listed| listed.rule.constraints())
    }

    pub fn constraints_on(&self, axis: usize) -> Vec<&ConstraintMatcher<'m>> {
        let with_axes = self.constraints().zip(self.clauses.iter().flat_map(|clause| &clause.axes));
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
    pub fn clauses_of(&self, keep: impl Fn(&ProxyRule<'m>) -> bool) -> BitSet {
        let mut clauses = BitSet::empty(self.clauses.len());
        self.rules.iter().filter(|rule| keep(rule)).for_each(|rule| clauses.add(rule.clauses()));
        clauses
    }

    /// The request attributes at each proxy, or `None` where the request does not arrive.
    pub fn attributes<'u>(&self, unfiltered: &'u [Unfiltered]) -> Vec<Option<&'u Attributes>> {
        self.proxies.iter().map(|proxy| unfiltered[proxy.side].at(proxy.workload)).collect()
    }
}

/// The rules of one workload, in each version.
fn rules_of<'r, T>(
    workload: WorkloadPair,
    by_proxy: &'r mut [T],
    proxies: &[Proxy],
) -> Vec<&'r mut T> {
    let all = by_proxy.iter_mut().zip(proxies);
    let own = all.filter(|(_, proxy)| workload[proxy.side] == Some(proxy.workload.id));
    own.map(|(rules, _)| rules).collect()
}

/// Takes out of one workload's rules, in each version, those that match no request which a
/// differing rule does.
fn take_apart_from<'m>(
    differing: &DifferingRules,
    versions: Vec<&mut Vec<Arc<rbac::Rule<'m>>>>,
) -> Vec<Arc<rbac::Rule<'m>>> {
    let all = versions.iter().flat_map(|rules| rules.iter());
    let wanted: Vec<_> = all.clone().filter(|rule| differing.has(rule)).cloned().collect();
    if all.count() < MIN_RULES || wanted.len() > MAX_DIFFERING {
        return Vec::new();
    }
    let is_apart = |rule: &mut Arc<rbac::Rule>| {
        !differing.has(rule) && wanted.iter().all(|other| are_apart(rule, other))
    };
    versions.into_iter().flat_map(|rules| rules.extract_if(.., is_apart)).collect()
}
