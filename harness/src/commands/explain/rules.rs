//! Compares one rule with a request, and finds the closest of several rules that miss.

use serde::Serialize;

use super::Location;
use super::fields::{FieldResult, FieldTrace, Section};
use crate::model::{Credentials, RuleRef, Text};
use crate::predict::rbac::{Clause, Rule};
use crate::predict::{self, Attributes};

crate::model::keywords! {
    /// Whether a rule matches the request.
    RuleResult {
        Matches = "matches",
        Misses = "misses",
        /// Istio leaves the whole rule out of this filter chain.
        Dropped = "dropped",
    }
}

/// A rule, with the fields of its nearest `from` and `to` entries and of every `when`.
#[derive(Clone, Serialize)]
pub(crate) struct RuleTrace {
    pub(super) policy: Text,
    pub(super) rule: usize,
    pub(super) result: RuleResult,
    #[serde(flatten)]
    pub(super) location: Location,
    pub(super) fields: Vec<FieldTrace>,
}

impl RuleTrace {
    pub(super) fn of(rule: &Rule, attributes: &Attributes, credentials: &Credentials) -> Self {
        let read = |section, clause: &Clause| -> Vec<_> {
            clause
                .iter()
                .flat_map(|matcher| FieldTrace::of(matcher, section, attributes, credentials))
                .collect()
        };
        let nearest = |section, clauses: &[Clause]| {
            let clauses = clauses.iter().map(|clause| read(section, clause));
            clauses.min_by_key(|fields| distance(fields)).unwrap_or_default()
        };
        let mut fields = nearest(Section::From, &rule.from);
        fields.extend(nearest(Section::To, &rule.to));
        fields.extend(read(Section::When, &rule.when));

        let result = match rule.evaluate(attributes) {
            predict::RuleResult::Matches => RuleResult::Matches,
            predict::RuleResult::Misses(_) => RuleResult::Misses,
            predict::RuleResult::Dropped(_) => RuleResult::Dropped,
        };
        // The field that makes istiod drop the rule may be in a clause other than the nearest.
        let is_unreadable = |field: &FieldTrace| field.result == FieldResult::Unreadable;
        if result == RuleResult::Dropped && !fields.iter().any(is_unreadable) {
            let from = rule.from.iter().flat_map(|clause| read(Section::From, clause));
            let to = rule.to.iter().flat_map(|clause| read(Section::To, clause));
            fields.extend(from.chain(to).find(is_unreadable));
        }
        let (policy, location) = (rule.id.policy.clone(), Location::from(&rule.written.span));
        Self { policy, rule: rule.id.index, result, location, fields }
    }

    pub(super) fn is(&self, id: &RuleRef) -> bool {
        self.policy == id.policy && self.rule == id.index
    }
}

/// The rule with the fewest failing fields. Ties go to the one with the most matching fields, then
/// to the one whose values are most similar to what was sent.
pub(super) fn closest<'r>(rules: impl Iterator<Item = &'r RuleTrace>) -> Option<&'r RuleTrace> {
    rules.min_by_key(|rule| {
        let (failing, matching, unlikeness) = distance(&rule.fields);
        (failing + usize::from(rule.result == RuleResult::Dropped), matching, unlikeness)
    })
}

/// A sort key that is smaller for fields that are closer to matching.
fn distance(fields: &[FieldTrace]) -> (usize, std::cmp::Reverse<usize>, u64) {
    let with = |result| fields.iter().filter(move |field| field.result == result);
    let unlikeness: f64 = with(FieldResult::Fails).map(|field| 1.0 - field.likeness()).sum();
    let matching = std::cmp::Reverse(with(FieldResult::Matches).count());
    (with(FieldResult::Fails).count(), matching, (unlikeness * 1000.0) as u64)
}
