//! Runs cases: predicts each probe, observes it on Envoy, and compares the answers.

mod blocked;
pub(crate) mod branches;
pub(crate) mod compare;
mod coverage;
#[cfg(test)]
mod field_coverage;
mod fields;
mod network_policy;
mod outcome;
mod prepare;
mod testbed;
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
pub(crate) use prepare::{listed, prepare, prepare_all, select};
pub(crate) use testbed::{Testbed, TestbedSpec};

use self::unsupported::{Support, UnsupportedProbes};
use crate::model::{FaultKind, Probe, at_once, intern};
use crate::predict::{
    BehaviourChange, CounterTotals, EnvoyBehaviour, IstioBehaviour, IstioChange, Predictor,
};
use crate::runtime::SkipSidecars;
use crate::runtime::observe::{Observations, Progress};
use crate::xds::istiod::Istiod;

/// How many disagreements are searched for a row of the version table that would explain them.
const HINT_SAMPLE: usize = 100;

/// Runs one case on the testbed. Without one, only predicts it for the default versions.
pub(crate) fn check(
    case: &Arc<PreparedCase>,
    testbed: Option<&Testbed>,
    skipping: SkipSidecars,
    progress: Progress,
) -> CaseOutcome {
    let probes: Vec<&Probe> = case.plan.probes.iter().map(|planned| &planned.probe).collect();
    let versions = testbed.map(Testbed::programs).unwrap_or_default().versions();
    let istiod = testbed.and_then(Testbed::istiod);
    let predict = || predict_all(case, &Predictor::new(&case.mesh, &versions), istiod);
    let observe = |probes: &[&Probe]| {
        testbed.map(|testbed| testbed.observe(&case.mesh, probes, skipping, progress))
    };
    let (observed, predicted) = if istiod.is_some() {
        // What istiod makes of something unsupported may be config that Envoy rejects as a whole.
        let predicted = predict();
        (observe_supported(&probes, &predicted, observe), predicted)
    } else {
        // Envoy is the slower side, so the prediction is made while it works.
        let (observed, predicted) = at_once(|| observe(&probes), predict);
        if observed.as_ref().is_some_and(has_timed_out) && !predicted.unsupported.is_empty() {
            // A probe that goes round in a circle may never end, and the others end with it.
            let predicted = Predictions { counters: None, ..predicted };
            (observe_supported(&probes, &predicted, observe), predicted)
        } else {
            (observed, predicted)
        }
    };
    let observations = observed.map(|Observations { probes, counters }| (probes, counters));
    let mut outcome = CaseOutcome::judge(case.clone(), versions, predicted, observations);
    if !outcome.passed() {
        outcome.hints = version_hints(&outcome);
    }
    outcome
}

fn has_timed_out(observed: &Observations) -> bool {
    observed.counters.as_ref().is_err_and(|fault| fault.kind == FaultKind::Timeout)
}

/// Leaves the unsupported probes out of what `observe` gets.
fn observe_supported(
    probes: &[&Probe],
    Predictions { unsupported, .. }: &Predictions,
    observe: impl FnOnce(&[&Probe]) -> Option<Observations>,
) -> Option<Observations> {
    let supported = (0..probes.len()).filter(|position| !unsupported.contains_key(position));
    let mut observed = observe(&Vec::from_iter(supported.map(|position| probes[position])))?;
    let mut sent = std::mem::take(&mut observed.probes).into_iter();
    let result = |position| unsupported.get(&position).cloned().map(Err).or_else(|| sent.next());
    Some(Observations { probes: (0..probes.len()).filter_map(result).collect(), ..observed })
}

/// Runs the cases on up to `jobs` Envoys, and shows each outcome to `each` in the cases' order.
pub(crate) fn check_all(
    cases: &[Arc<PreparedCase>],
    testbed: Option<&Testbed>,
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
                    let _ =
                        finished.send((index, check(&cases[index], testbed, skipping, progress)));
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
    RunOutcome { programs: testbed.map(Testbed::programs).unwrap_or_default(), cases: in_order }
}

fn predict_all<'m>(
    case: &'m PreparedCase,
    predictor: &'m Predictor<'m>,
    istiod: Option<&Istiod>,
) -> Predictions {
    let (mut totals, mut distinct) = (CounterTotals::default(), HashSet::new());
    let (mut predictions, mut errors) = (Predictions::default(), HashSet::new());
    let mut unsupported = UnsupportedProbes::new(&case.mesh, predictor, istiod.is_some());
    let has_unusual_flags = istiod.is_some_and(Istiod::has_unusual_flags);
    for (index, planned) in case.plan.probes.iter().enumerate() {
        let prediction = predictor.predict(&planned.probe);
        totals.add(&prediction);
        let support = unsupported.support(&planned.probe, &prediction);
        let is_predicted = support != Support::ByIstiodAlone && !has_unusual_flags;
        if let Support::None(error) = support {
            predictions.unsupported.insert(index, intern(&mut errors, error));
        }
        predictions.answers.push(is_predicted.then(|| intern(&mut distinct, prediction.answer)));
    }
    // Only on the built-in translation is an unsupported probe sent, and so counted.
    let is_whole = predictions.answers.iter().all(Option::is_some)
        && (istiod.is_none() || predictions.unsupported.is_empty());
    Predictions { counters: is_whole.then(|| totals.totals()), ..predictions }
}

/// A hint for each row of the version tables that would explain a disagreement if it were wrong
/// about this Envoy or this Istio.
fn version_hints(outcome: &CaseOutcome) -> Vec<String> {
    let versions = &outcome.versions;
    let (envoy, istio) = (EnvoyBehaviour::of(&versions.envoy), IstioBehaviour::of(&versions.istio));
    let differing = outcome.probes().filter(|probe| !probe.disagreements().is_empty());
    let differing: Vec<_> = differing.take(HINT_SAMPLE).collect();
    let counters_differ = (outcome.stats.iter()).any(|stat| {
        stat.observed.zip(stat.predicted).is_some_and(|(seen, predicted)| seen != predicted)
    });
    let explains = |envoy, istio| {
        let predictor = Predictor::with_behaviour(&outcome.case.mesh, envoy, istio);
        let explains_a_probe = differing.iter().any(|probe| {
            let answer = predictor.predict(&probe.planned.probe).answer;
            probe.observed.is_some_and(|observed| disagreements(&answer, observed).is_empty())
        });
        let explains_counters = || {
            let totals = predict_all(&outcome.case, &predictor, None).counters.unwrap_or_default();
            let total =
                |stat: &StatOutcome| totals.get(&(stat.workload, stat.name.clone())).copied();
            outcome.stats.iter().all(|stat| stat.observed == Some(total(stat).unwrap_or(0)))
        };
        explains_a_probe || counters_differ && explains_counters()
    };
    let hint = |program: String, has: bool, [name, summary, case]: [&str; 3]| {
        let acts = if has { "lacks" } else { "has" };
        format!(
            "{program} acts as if it {acts} the change `{name}`, unlike what the version table \
             says: {summary} (see the case {case})"
        )
    };
    let mut hints = BTreeSet::new();
    for row in
        BehaviourChange::table().iter().filter(|row| explains(envoy.flipped(row.change), istio))
    {
        let program = format!("Envoy {}", versions.envoy);
        hints.insert(hint(program, envoy.has(row.change), [row.name, row.summary, row.case]));
    }
    for row in IstioChange::table().iter().filter(|row| explains(envoy, istio.flipped(row.change)))
    {
        let program = format!("Istio {}", versions.istio);
        hints.insert(hint(program, istio.has(row.change), [row.name, row.summary, row.case]));
    }
    hints.into_iter().collect()
}
