//! One rule of a policy, as it stands on an HTTP chain and on a TCP chain.

use super::attributes::Attributes;
use super::values::ValueMatcher;
use crate::input::objects::{Action, Attribute, AuthorizationPolicy, Constraint, MeshConfig, Rule};
use crate::model::RuleRef;

/// Whether a TCP chain has nothing to match the attribute against.
pub(crate) fn is_http_only(attribute: &Attribute) -> bool {
    use Attribute::*;
    matches!(
        attribute,
        Host | Method | Path | RequestPrincipal | Header(_) | Audiences | Presenter | Claim(_)
    )
}

/// A rule with its values ready to be tried.
pub(crate) struct RuleModel<'m> {
    pub id: RuleRef,
    pub policy: &'m AuthorizationPolicy,
    pub rule: &'m Rule,
    from: Vec<Vec<ConstraintMatcher<'m>>>,
    to: Vec<Vec<ConstraintMatcher<'m>>>,
    when: Vec<ConstraintMatcher<'m>>,
    /// The constraint for which istiod drops the whole rule from an HTTP chain.
    dropped_on_http: Option<&'m Constraint>,
    dropped_on_tcp: Option<&'m Constraint>,
}

/// What a rule makes of a request.
#[derive(Debug)]
pub(crate) enum RuleResult<'m> {
    Matches,
    /// The constraints that fail: those of the nearest `from` and `to` entries, and of `when`.
    Misses(Vec<&'m Constraint>),
    /// The rule is not on this chain at all, because of this constraint.
    Dropped(&'m Constraint),
}

struct ConstraintMatcher<'m> {
    constraint: &'m Constraint,
    values: Vec<ValueMatcher>,
    not_values: Vec<ValueMatcher>,
}

impl ConstraintMatcher<'_> {
    fn admits(&self, attributes: &Attributes) -> bool {
        // Istio drops HTTP-only fields from a rule that is not an ALLOW on a TCP chain, so what
        // remains can match more connections than the author meant.
        if attributes.http.is_none() && is_http_only(&self.constraint.attribute) {
            return true;
        }
        let listed =
            self.values.is_empty() || self.values.iter().any(|test| test.matches(attributes));
        listed && !self.not_values.iter().any(|test| test.matches(attributes))
    }

    fn lost_a_value(&self) -> bool {
        self.values.len() < self.constraint.values.len()
            || self.not_values.len() < self.constraint.not_values.len()
    }
}

impl<'m> RuleModel<'m> {
    /// Every rule of `policy`, in order.
    pub fn all(policy: &'m AuthorizationPolicy, mesh: &MeshConfig) -> impl Iterator<Item = Self> {
        (0..policy.rules.len()).map(move |index| Self::new(policy, index, mesh))
    }

    fn new(policy: &'m AuthorizationPolicy, index: usize, mesh: &MeshConfig) -> Self {
        let rule = &policy.rules[index];
        let check = |constraint: &'m Constraint| {
            let tests = |values: &[crate::model::source::Spanned<String>]| {
                let namespace = &policy.meta.namespace;
                let test =
                    |value: &str| ValueMatcher::new(&constraint.attribute, value, namespace, mesh);
                values.iter().filter_map(|value| test(value)).collect()
            };
            let (values, not_values) = (tests(&constraint.values), tests(&constraint.not_values));
            ConstraintMatcher { constraint, values, not_values }
        };
        let clauses =
            |clauses: &'m [crate::input::objects::Clause]| -> Vec<Vec<ConstraintMatcher>> {
                clauses
                    .iter()
                    .map(|clause| clause.constraints.iter().map(check).collect())
                    .collect()
            };
        let (from, to) = (clauses(&rule.from), clauses(&rule.to));
        let when: Vec<_> = rule.when.iter().map(check).collect();

        // What an ALLOW cannot say in full it does not say at all.
        let allows = policy.action == Action::Allow;
        let dropped_on_http = (from.iter().chain(&to).flatten().chain(&when))
            .find(|it| it.constraint.attribute == Attribute::Unknown || allows && it.lost_a_value())
            .map(|check| check.constraint);
        let dropped_on_tcp = dropped_on_http
            .or_else(|| rule.constraints().find(|it| allows && is_http_only(&it.attribute)));
        let id = RuleRef { policy: policy.meta.id.clone(), index };
        Self { id, policy, rule, from, to, when, dropped_on_http, dropped_on_tcp }
    }

    fn dropped_by(&self, attributes: &Attributes) -> Option<&'m Constraint> {
        if attributes.http.is_some() { self.dropped_on_http } else { self.dropped_on_tcp }
    }

    pub fn matches(&self, attributes: &Attributes) -> bool {
        let all =
            |checks: &Vec<ConstraintMatcher>| checks.iter().all(|check| check.admits(attributes));
        let any =
            |entries: &[Vec<ConstraintMatcher>]| entries.is_empty() || entries.iter().any(all);
        self.dropped_by(attributes).is_none() && any(&self.to) && any(&self.from) && all(&self.when)
    }

    /// As [`Self::matches`], with the reason.
    pub fn fate(&self, attributes: &Attributes) -> RuleResult<'m> {
        if let Some(constraint) = self.dropped_by(attributes) {
            return RuleResult::Dropped(constraint);
        }
        let failing = |checks: &Vec<ConstraintMatcher<'m>>| -> Vec<&'m Constraint> {
            checks.iter().filter(|it| !it.admits(attributes)).map(|it| it.constraint).collect()
        };
        let nearest = |entries: &[Vec<ConstraintMatcher<'m>>]| {
            entries.iter().map(failing).min_by_key(Vec::len).unwrap_or_default()
        };
        let failed = [nearest(&self.from), nearest(&self.to), failing(&self.when)].concat();
        if failed.is_empty() { RuleResult::Matches } else { RuleResult::Misses(failed) }
    }

    /// Of several rules that match, Envoy names the one for which this is first in byte order.
    pub(crate) fn entry_name(&self) -> String {
        let meta = &self.policy.meta;
        format!("ns[{}]-policy[{}]-rule[{}]", meta.namespace, meta.name, self.id.index)
    }
}
