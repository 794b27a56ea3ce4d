//! Which rules the probes of a run matched.

use std::collections::{BTreeMap, HashSet};

use crate::check::RunOutcome;
use crate::mesh::{Routes, Sidecars};
use crate::model::RuleRef;
use crate::predict::{FilterResult, Predictor};
use crate::report::Coverage;

/// Envoy names only the first rule that matches, so the others are taken from the prediction,
/// which the run has checked against Envoy. A rule that several cases include counts once.
pub(crate) fn coverage(run: &RunOutcome) -> Coverage {
    let mut rules = BTreeMap::new();
    for case in &run.cases {
        let mesh = &case.case.mesh;
        let probes: Vec<_> = case.case.plan.probes.iter().map(|it| &it.probe).collect();
        let routes = Routes::new(mesh, &probes, Sidecars::default());
        let predictor = Predictor::new(mesh, &case.version);
        let mut matched = HashSet::new();
        for (index, probe) in probes.iter().enumerate() {
            for visit in predictor.predict(probe, routes.of(index)).visits {
                for step in visit.steps {
                    if let FilterResult::Rules { set, matched: Some(_), .. } = step {
                        let hits = set.rules.iter().filter(|rule| rule.matches(&visit.attributes));
                        matched.extend(hits.map(|rule| &rule.id));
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
