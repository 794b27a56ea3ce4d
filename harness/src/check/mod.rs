//! Runs cases: predicts each probe, observes it on Envoy, and compares the answers.

mod blocked;
pub(crate) mod compare;
mod coverage;
#[cfg(test)]
mod field_coverage;
mod fields;
mod outcome;
mod prepare;
#[cfg(test)]
mod tests;
mod unsupported;
#[cfg(test)]
mod version_table;

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

pub(crate) use compare::{CaseDifferences, Differences};
pub(crate) use coverage::{Coverage, coverage};
pub(crate) use fields::{Field, disagreements};
pub(crate) use outcome::*;
pub(crate) use prepare::{prepare, prepare_all, select};

use self::unsupported::UnsupportedProbes;
use crate::mesh::Mesh;
use crate::model::{DEFAULT_ENVOY, Probe, intern};
use crate::predict::{BehaviourChange, CounterTotals, EnvoyBehaviour, Predictor};
use crate::runtime::observe::{Observations, Progress};
use crate::runtime::{EnvoyPool, SkipSidecars};
use crate::xds::{self, Hosts};

/// How many disagreements are searched for a row of the version table that would explain them.
const HINT_SAMPLE: usize = 100;

/// Runs one case on an Envoy of `pool`. Without a pool, only predicts it for the default Envoy.
pub(crate) fn check(
    case: &Arc<PreparedCase>,
    pool: Option<&EnvoyPool>,
    skipping: SkipSidecars,
    progress: Progress,
) -> CaseOutcome {
    let probes: Vec<&Probe> = case.plan.probes.iter().map(|planned| &planned.probe).collect();
    let version = pool.and_then(EnvoyPool::info).map_or(DEFAULT_ENVOY, |info| info.version.clone());
    // Envoy is the slower side, so the prediction is made while it works.
    let (observed, predicted) = std::thread::scope(|scope| {
        let predicting = scope.spawn(|| predict_all(case, &Predictor::new(&case.mesh, &version)));
        let observed = pool.map(|pool| observe(pool, &case.mesh, &probes, skipping, progress));
        (observed, predicting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let observations = observed.map(|Observations { probes, counters }| (probes, counters));
    let mut outcome = CaseOutcome::judge(case.clone(), version, predicted, observations);
    if !outcome.passed() {
        outcome.hints = version_hints(&outcome);
    }
    outcome
}

/// What Envoy does with the probes, when it runs the configs of the proxies that they can cross.
pub(crate) fn observe(
    pool: &EnvoyPool,
    mesh: &Mesh,
    probes: &[&Probe],
    skipping: SkipSidecars,
    progress: Progress,
) -> Observations {
    match xds::proxy_configs(mesh, probes, Hosts::OfTheProbes) {
        Ok(configs) => pool.observe((configs, &mesh.network), probes, skipping, progress),
        Err(fault) => Observations::none(probes.len(), fault),
    }
}

/// Runs the cases on up to `jobs` Envoys, and shows each outcome to `each` in the cases' order.
pub(crate) fn check_all(
    cases: &[Arc<PreparedCase>],
    pool: Option<&EnvoyPool>,
    (jobs, skipping): (usize, SkipSidecars),
    progress: Progress,
    mut each: impl FnMut(&CaseOutcome),
) -> RunOutcome {
    let next = AtomicUsize::new(0);
    let (finished, outcomes) = mpsc::channel();
    let mut in_order = Vec::with_capacity(cases.len());
    std::thread::scope(|scope| {
        for finished in vec![finished; jobs.clamp(1, cases.len().max(1))] {
            let next = &next;
            scope.spawn(move || {
                let indexes = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for index in indexes.take_while(|index| *index < cases.len()) {
                    let _ = finished.send((index, check(&cases[index], pool, skipping, progress)));
                }
            });
        }
        let mut early = std::collections::HashMap::new();
        for (index, outcome) in outcomes {
            early.insert(index, outcome);
            while let Some(outcome) = early.remove(&in_order.len()) {
                each(&outcome);
                in_order.push(outcome);
            }
        }
    });
    let spec = pool.map(|pool| pool.spec().to_string());
    RunOutcome { spec, envoy: pool.and_then(EnvoyPool::info).cloned(), cases: in_order }
}

fn predict_all<'m>(case: &'m PreparedCase, predictor: &'m Predictor<'m>) -> Predictions {
    let (mut totals, mut distinct) = (CounterTotals::default(), HashSet::new());
    let (mut predictions, mut errors) = (Predictions::default(), HashSet::new());
    let mut unsupported = UnsupportedProbes::new(&case.mesh, predictor);
    for (index, planned) in case.plan.probes.iter().enumerate() {
        let prediction = predictor.predict(&planned.probe);
        totals.add(&prediction);
        let error = unsupported.error(&planned.probe, &prediction);
        predictions.unsupported.extend(error.map(|error| (index, intern(&mut errors, error))));
        predictions.answers.push(intern(&mut distinct, prediction.answer));
    }
    Predictions { counters: totals.totals(), ..predictions }
}

/// A hint for each row of the version table that would explain a disagreement if it were wrong
/// about this Envoy.
fn version_hints(outcome: &CaseOutcome) -> Vec<String> {
    let (behaviour, version) = (EnvoyBehaviour::of(&outcome.version), &outcome.version);
    let differing = outcome.probes().filter(|probe| !probe.disagreements().is_empty());
    let differing: Vec<_> = differing.take(HINT_SAMPLE).collect();
    let counters_differ =
        outcome.stats.iter().any(|stat| stat.observed.is_some_and(|seen| seen != stat.predicted));
    let mut hints = BTreeSet::new();
    for row in BehaviourChange::table() {
        let predictor =
            Predictor::with_behaviour(&outcome.case.mesh, behaviour.flipped(row.change));
        let explains = differing.iter().any(|probe| {
            let answer = predictor.predict(&probe.planned.probe).answer;
            probe.observed.is_some_and(|observed| disagreements(&answer, observed).is_empty())
        });
        let explains_counters = || {
            let totals = predict_all(&outcome.case, &predictor).counters;
            let total =
                |stat: &StatOutcome| totals.get(&(stat.workload, stat.name.clone())).copied();
            outcome.stats.iter().all(|stat| stat.observed == Some(total(stat).unwrap_or(0)))
        };
        if explains || counters_differ && explains_counters() {
            let (name, summary, case) = (row.name, row.summary, row.case);
            let acts = if behaviour.has(row.change) { "lacks" } else { "has" };
            hints.insert(format!(
                "Envoy {version} acts as if it {acts} the change `{name}`, unlike what the \
                 version table says: {summary} (see the case {case})"
            ));
        }
    }
    hints.into_iter().collect()
}
