//! One finding for one cause.

use std::collections::HashMap;
use std::fmt::Display;

use super::finding::{Candidate, Finding, Id, Place};

/// What several findings may have in common.
pub(super) struct Cause {
    key: (Id, String),
    /// The finding at the cause itself, which stands for two or more of its effects.
    origin: Option<Box<Finding>>,
    /// Whether this finding is at the cause itself, and so stands for any of its effects.
    is_origin: bool,
}

impl Cause {
    pub fn new(id: Id, key: impl Display) -> Self {
        Self { key: (id, key.to_string()), origin: None, is_origin: false }
    }

    pub fn at(self, origin: Finding) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    pub fn itself(self) -> Self {
        Self { is_origin: true, ..self }
    }
}

/// Lets one of the candidates of each cause stand for the rest.
pub(super) fn merge(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let (mut groups, mut places) = (Vec::<Vec<Candidate>>::new(), HashMap::new());
    for candidate in candidates {
        let key = candidate.cause.as_ref().map(|cause| cause.key.clone());
        let place = key.map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(candidate),
            None => groups.push(vec![candidate]),
        }
    }
    let mut merged: Vec<_> = groups.into_iter().map(lead).collect();
    merged.sort_by(|left, right| left.finding.order().cmp(&right.finding.order()));
    merged
}

fn lead(mut group: Vec<Candidate>) -> Candidate {
    let is_origin = |member: &Candidate| member.cause.as_ref().is_some_and(|cause| cause.is_origin);
    group.sort_by_key(|member| (!is_origin(member), std::cmp::Reverse(member.finding.severity)));
    let mut lead = match group[0].cause.take().and_then(|cause| cause.origin) {
        Some(origin) if group.len() > 1 => Candidate { finding: *origin, evidence: None, cause: None },
        _ => group.remove(0),
    };
    let place = |Candidate { finding: Finding { object, rule, span, .. }, .. }| Place { object, rule, span };
    lead.finding.also.extend(group.into_iter().map(place));
    lead
}
