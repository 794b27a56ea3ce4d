//! One rule held against a request, and the nearest of several that miss.

use serde::Serialize;

use super::Location;
use super::fields::{FieldResult, FieldTrace, Scene, Section};
use crate::input::objects::{Clause, Constraint};
use crate::model::{RuleRef, Text};
use crate::predict::{self, RuleModel};

crate::model::keywords! {
    /// What a rule makes of a request.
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
    pub(super) place: Location,
    pub(super) fields: Vec<FieldTrace>,
}

impl RuleTrace {
    pub(super) fn of(model: &RuleModel, scene: Scene) -> Self {
        let read = |section, constraints: &[Constraint]| -> Vec<_> {
            constraints.iter().flat_map(|it| scene.read(model.policy, section, it)).collect()
        };
        let nearest = |section, entries: &[Clause]| {
            let entries = entries.iter().map(|entry| read(section, &entry.constraints));
            entries.min_by_key(|fields| distance(fields)).unwrap_or_default()
        };
        let rule = model.rule;
        let mut fields = nearest(Section::From, &rule.from);
        fields.extend(nearest(Section::To, &rule.to));
        fields.extend(read(Section::When, &rule.when));
        let result = match model.fate(scene.view) {
            predict::RuleResult::Matches => RuleResult::Matches,
            predict::RuleResult::Misses(_) => RuleResult::Misses,
            predict::RuleResult::Dropped(cause) => {
                // The cause may stand in an entry other than the nearest.
                if !fields.iter().any(|field| field.result == FieldResult::Unreadable) {
                    let has = |it: &Clause| it.constraints.iter().any(|it| std::ptr::eq(it, cause));
                    let section =
                        if rule.from.iter().any(has) { Section::From } else { Section::To };
                    let cause = scene.read(model.policy, section, cause).into_iter();
                    fields.extend(cause.filter(|field| field.result == FieldResult::Unreadable));
                }
                RuleResult::Dropped
            }
        };
        let (policy, place) = (model.id.policy.clone(), Location::from(&rule.span));
        Self { policy, rule: model.id.index, result, place, fields }
    }

    pub(super) fn is(&self, id: &RuleRef) -> bool {
        self.policy == id.policy && self.rule == id.index
    }
}

/// The rule with the fewest fields against it; of several, the one with the most for it, and then
/// the one whose values look most like what was sent.
pub(super) fn closest<'r>(rules: impl Iterator<Item = &'r RuleTrace>) -> Option<&'r RuleTrace> {
    rules.min_by_key(|rule| {
        let (failing, holding, unlikeness) = distance(&rule.fields);
        (failing + usize::from(rule.result == RuleResult::Dropped), holding, unlikeness)
    })
}

/// Less is nearer.
fn distance(fields: &[FieldTrace]) -> (usize, std::cmp::Reverse<usize>, u64) {
    let with = |result| fields.iter().filter(move |field| field.result == result);
    let unlikeness: f64 = with(FieldResult::Fails).map(|field| 1.0 - field.likeness()).sum();
    let holding = std::cmp::Reverse(with(FieldResult::Holds).count());
    (with(FieldResult::Fails).count(), holding, (unlikeness * 1000.0) as u64)
}
