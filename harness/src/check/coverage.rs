//! Which rules the probes of a run matched.

use std::collections::{BTreeMap, HashSet};

use crate::check::RunOutcome;
use crate::model::RuleRef;
use crate::model::source::Span;
use crate::predict::{FilterResult, Predictor};

/// Which rules the probes matched.
pub(crate) struct Coverage {
    pub rules: usize,
    pub unmatched: Vec<(RuleRef, Span)>,
}

/// Envoy names only the first rule that matches, so the others are taken from the prediction,
/// which the run has checked against Envoy. A rule that several cases include counts once.
pub(crate) fn coverage(run: &RunOutcome) -> Coverage {
    let mut rules = BTreeMap::new();
    for outcome in &run.cases {
        let mesh = &outcome.case.mesh;
        let predictor = Predictor::new(mesh, &outcome.versions);
        let mut matched = HashSet::new();
        for planned in &outcome.case.plan.probes {
            for hop in predictor.predict(&planned.probe).hops {
                for step in hop.steps {
                    if let FilterResult::Rules { set, matched: Some(_), .. } = step {
                        let matching =
                            set.rules.iter().filter(|rule| rule.matches(&hop.attributes));
                        matched.extend(matching.map(|rule| &rule.id));
                    }
                }
            }
        }
        for policy in &mesh.policies {
            for (index, rule) in policy.rules.iter().enumerate() {
                let id = RuleRef { policy: policy.meta.id.clone(), index };
                let hit = matched.contains(&id);
                let file = &rule.span.file.name;
                let file = std::fs::canonicalize(file).unwrap_or_else(|_| file.into());
                rules.entry((file, rule.span.line, id)).or_insert((&rule.span, false)).1 |= hit;
            }
        }
    }
    let missed = rules.iter().filter(|(_, (_, hit))| !hit);
    let unmatched = missed.map(|((.., id), (span, _))| (id.clone(), (*span).clone())).collect();
    Coverage { rules: rules.len(), unmatched }
}
