//! One finding for one cause.

use std::fmt::Display;

use super::finding::{Candidate, Finding, Id, Place};
use crate::report::gathered;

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
    // One with no cause is a group of its own.
    let key = |(index, candidate): &(usize, Candidate)| {
        candidate.cause.as_ref().map(|cause| cause.key.clone()).ok_or(*index)
    };
    let groups = gathered(candidates.into_iter().enumerate(), key).into_iter();
    let groups = groups.map(|group| group.into_iter().map(|(_, candidate)| candidate).collect());
    let mut merged: Vec<_> = groups.map(lead).collect();
    merged.sort_by(|left, right| left.finding.order().cmp(&right.finding.order()));
    merged
}

fn lead(mut group: Vec<Candidate>) -> Candidate {
    let is_origin = |member: &Candidate| member.cause.as_ref().is_some_and(|cause| cause.is_origin);
    group.sort_by_key(|member| (!is_origin(member), std::cmp::Reverse(member.finding.severity)));
    let mut lead = match group[0].cause.take().and_then(|cause| cause.origin) {
        Some(origin) if group.len() > 1 => {
            Candidate { finding: *origin, evidence: None, cause: None }
        }
        _ => group.remove(0),
    };
    let place = |Candidate { finding: Finding { object, rule, span, .. }, .. }| Place {
        object,
        rule,
        span,
    };
    lead.finding.also.extend(group.into_iter().map(place));
    lead
}
