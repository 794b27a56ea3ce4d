//! Which rules the probes of a run matched.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use crate::check::RunOutcome;
use crate::input::objects::RuleOrigin;
use crate::mesh::RouteSet;
use crate::model::RuleRef;
use crate::model::source::Span;
use crate::predict::{FilterResult, Predictor};

/// Which rules the probes matched.
pub(crate) struct Coverage {
    pub rules: usize,
    pub unmatched: Vec<(RuleRef, Span)>,
    pub route_rules: usize,
    /// The rules of routes that no probe took.
    pub untaken: Vec<RuleOrigin>,
}

/// Envoy names only the first rule that matches, so the others are taken from the prediction,
/// which the run has checked against Envoy. A rule that several cases include counts once.
pub(crate) fn coverage(run: &RunOutcome) -> Coverage {
    let (mut rules, mut routes) = (BTreeMap::new(), BTreeMap::new());
    for outcome in &run.cases {
        let mesh = &outcome.case.mesh;
        let predictor = Predictor::new(mesh, &outcome.versions);
        let (mut matched, mut taken) = (HashSet::new(), HashSet::new());
        let place =
            |origin: &RuleOrigin| (origin.span.line, origin.span.column, origin.to_string());
        for planned in &outcome.case.plan.probes {
            let prediction = predictor.predict(&planned.probe);
            taken.extend(prediction.routes.iter().flat_map(|step| &step.taken).map(place));
            for hop in prediction.hops {
                for step in hop.steps {
                    if let FilterResult::Rules { set, matched: Some(_), .. } = step {
                        let matching = set.prepared.matching(&hop.attributes);
                        matched.extend(matching.map(|rule| &rule.id));
                    }
                }
            }
        }
        for origin in mesh.routes.sets().iter().flat_map(RouteSet::origins) {
            let key = (file_of(&origin.span), place(origin));
            routes.entry(key).or_insert((origin, false)).1 |= taken.contains(&place(origin));
        }
        for policy in &mesh.policies {
            for (index, rule) in policy.rules.iter().enumerate() {
                let id = RuleRef { policy: policy.meta.id.clone(), index };
                let hit = matched.contains(&id);
                rules
                    .entry((file_of(&rule.span), rule.span.line, id))
                    .or_insert((&rule.span, false))
                    .1 |= hit;
            }
        }
    }
    let missed = rules.iter().filter(|(_, (_, hit))| !hit);
    let unmatched = missed.map(|((.., id), (span, _))| (id.clone(), (*span).clone())).collect();
    let untaken = routes.values().filter(|(_, hit)| !hit).map(|(origin, _)| (*origin).clone());
    Coverage {
        rules: rules.len(),
        unmatched,
        route_rules: routes.len(),
        untaken: untaken.collect(),
    }
}

fn file_of(span: &Span) -> PathBuf {
    std::fs::canonicalize(&span.file.name).unwrap_or_else(|_| (&span.file.name).into())
}
