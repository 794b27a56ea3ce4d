//! The rules in which two versions of a workload differ.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use super::unchanged::enforced_rules;
use crate::input::objects::{Action, AuthorizationPolicy, Clause, Constraint, Rule};
use crate::mesh::Workload;
use crate::model::source::Spanned;
use crate::predict::rbac;

/// What a rule means, wherever it is written and whatever its policy is called.
struct RuleKey<'m> {
    policy: &'m AuthorizationPolicy,
    rule: &'m Rule,
}

impl<'m> RuleKey<'m> {
    /// With the namespace, which is that of a service account that names none.
    fn effect(&self) -> (Action, bool, Option<&'m str>, &'m str) {
        let AuthorizationPolicy { action, dry_run, provider, meta, .. } = self.policy;
        (*action, *dry_run, provider.as_ref().map(|name| name.as_str()), &meta.namespace)
    }
}

fn texts(values: &[Spanned<String>]) -> impl Iterator<Item = &str> {
    values.iter().map(|value| value.as_str())
}

fn is_each<T>(own: &[T], other: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    own.len() == other.len() && own.iter().zip(other).all(|(own, other)| is_same(own, other))
}

impl PartialEq for RuleKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        let constraint = |own: &Constraint, other: &Constraint| {
            own.attribute == other.attribute
                && texts(&own.values).eq(texts(&other.values))
                && texts(&own.not_values).eq(texts(&other.not_values))
        };
        let clause = |own: &Clause, other: &Clause| {
            is_each(&own.constraints, &other.constraints, constraint)
        };
        self.effect() == other.effect()
            && is_each(&self.rule.from, &other.rule.from, clause)
            && is_each(&self.rule.to, &other.rule.to, clause)
            && is_each(&self.rule.when, &other.rule.when, constraint)
    }
}

impl Eq for RuleKey<'_> {}

impl Hash for RuleKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let lists = self.rule.constraints().flat_map(|own| [&own.values, &own.not_values]);
        lists.flat_map(|list| texts(list)).for_each(|text| text.hash(state));
    }
}

/// Rules that can change a verdict, and that only one version of a workload has.
pub(crate) struct DifferingRules(HashSet<*const Rule>);

impl DifferingRules {
    pub(super) fn of(workloads: [Option<&Workload>; 2]) -> Self {
        let [old, new] = workloads.map(|workload| -> Vec<_> {
            let rules = workload.into_iter().flat_map(enforced_rules);
            rules.map(|(policy, rule)| RuleKey { policy, rule }).collect()
        });
        let mut differing = HashSet::new();
        for (own, others) in [(&old, &new), (&new, &old)] {
            // Most rules are where they were, and need no looking up.
            let moved = own.iter().enumerate().filter(|(at, rule)| others.get(*at) != Some(rule));
            let all = LazyCell::new(|| HashSet::<_>::from_iter(others));
            let alone = moved.filter(|(_, rule)| !all.contains(rule));
            differing.extend(alone.map(|(_, key)| std::ptr::from_ref(key.rule)));
        }
        Self(differing)
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, rule: &rbac::Rule) -> bool {
        self.0.contains(&std::ptr::from_ref(rule.written))
    }
}
