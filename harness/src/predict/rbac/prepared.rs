//! Rules that are made ready once, for all the workloads that their policies select.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Rule, Shortlist};
use crate::input::objects::{Attribute, AuthorizationPolicy, MeshConfig};
use crate::mesh::WorkloadKind;
use crate::predict::Attributes;

/// The rules of one filter.
pub(crate) struct RuleSet<'m> {
    /// In the order in which Envoy tries them.
    pub rules: Vec<Arc<Rule<'m>>>,
    /// Of their positions.
    shortlist: Shortlist,
}

impl<'m> RuleSet<'m> {
    fn new(mut rules: Vec<Arc<Rule<'m>>>) -> Self {
        rules.sort_by_cached_key(|rule| rule.rbac_policy_name());
        let mut shortlist = Shortlist::default();
        for (at, rule) in rules.iter().enumerate() {
            // There are too few methods to tell rules apart.
            shortlist.add_rule(at, rule, |own| own.constraint.attribute != Attribute::Method);
        }
        Self { rules, shortlist }
    }

    /// Those that match a request, in order.
    pub fn matching<'s, 'a>(
        &'s self,
        attributes: &'a Attributes,
    ) -> impl Iterator<Item = &'s Rule<'m>> + use<'s, 'a, 'm> {
        let listed = self.shortlist.of(attributes).into_iter().map(|at| &*self.rules[at]);
        listed.filter(|rule| rule.matches(attributes))
    }
}

/// For the policies of one mesh, each of which is known by its address.
pub(crate) struct PreparedRules<'m> {
    config: &'m MeshConfig,
    of_policies: ByKind<usize, Vec<Arc<Rule<'m>>>>,
    sets: ByKind<Vec<usize>, Arc<RuleSet<'m>>>,
}

type ByKind<K, V> = Mutex<HashMap<(WorkloadKind, K), V>>;

impl<'m> PreparedRules<'m> {
    pub fn new(config: &'m MeshConfig) -> Self {
        Self { config, of_policies: Mutex::default(), sets: Mutex::default() }
    }

    /// The rules of the policies in order, as the proxy of a workload of that kind has them.
    pub fn at(
        &self,
        kind: WorkloadKind,
        policies: impl IntoIterator<Item = &'m AuthorizationPolicy>,
    ) -> Vec<Arc<Rule<'m>>> {
        let (mut known, mut rules) = (lock(&self.of_policies), Vec::new());
        for policy in policies {
            let prepare = || {
                let rule = |index| Rule::at(kind, policy, index, self.config).into();
                (0..policy.rules.len()).map(rule).collect()
            };
            rules.extend_from_slice(known.entry((kind, address(policy))).or_insert_with(prepare));
        }
        rules
    }

    /// The same rules as one filter.
    pub fn set(
        &self,
        kind: WorkloadKind,
        policies: &[&'m AuthorizationPolicy],
    ) -> Arc<RuleSet<'m>> {
        let key = (kind, policies.iter().copied().map(address).collect());
        let prepare = || RuleSet::new(self.at(kind, policies.iter().copied())).into();
        lock(&self.sets).entry(key).or_insert_with(prepare).clone()
    }
}

fn address(policy: &AuthorizationPolicy) -> usize {
    std::ptr::from_ref(policy).addr()
}

fn lock<T>(known: &Mutex<T>) -> MutexGuard<'_, T> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}
