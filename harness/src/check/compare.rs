//! What the same cases did differently on several Envoys.

use std::collections::BTreeMap;

use super::{CaseOutcome, Field, ProbeOutcome, RunOutcome, StatOutcome, Status, unmet};
use crate::model::{Observation, WorkloadId};

/// Every probe and counter on which some of the Envoys disagree.
pub(crate) struct Differences {
    /// Only those with a difference, in the runs' order.
    pub cases: Vec<CaseDifferences>,
    /// How many probes some Envoy left without an observation.
    pub unobserved: usize,
}

/// The differences within one case.
pub(crate) struct CaseDifferences {
    /// The case's position in each run.
    pub case: usize,
    /// By position in the case, whether the case's expectations spell the difference out.
    pub probes: BTreeMap<usize, bool>,
    pub stats: Vec<StatDifference>,
}

/// A counter whose total depends on the Envoy.
pub(crate) struct StatDifference {
    pub workload: WorkloadId,
    pub name: String,
    /// By run; absent where a fault spoilt the total.
    pub totals: Vec<Option<u64>>,
    pub foreseen: bool,
}

impl Differences {
    /// The runs must be of the same cases. There is nothing to compare in fewer than two.
    pub fn of(runs: &[RunOutcome]) -> Option<Self> {
        let [first, _, ..] = runs else { return None };
        let mut found = Self { cases: Vec::new(), unobserved: 0 };
        for case in 0..first.cases.len() {
            found.add(case, &runs.iter().map(|run| &run.cases[case]).collect::<Vec<_>>());
        }
        Some(found)
    }

    /// A fault is no difference, and shows in the standing of its own run.
    pub fn status(&self) -> Status {
        Status::unless(!self.cases.iter().all(CaseDifferences::holds))
    }

    pub fn of_case(&self, case: usize) -> Option<&CaseDifferences> {
        self.cases.binary_search_by_key(&case, |it| it.case).ok().map(|place| &self.cases[place])
    }

    fn add(&mut self, case: usize, outcomes: &[&CaseOutcome]) {
        let mut probes = BTreeMap::new();
        for index in 0..outcomes[0].probes().len() {
            let each: Vec<_> = outcomes.iter().map(|outcome| outcome.probe(index)).collect();
            self.unobserved += usize::from(each.iter().any(|probe| probe.observed.is_none()));
            probes.extend(foreseen(&each).map(|foreseen| (index, foreseen)));
        }
        let explained = !probes.is_empty() && probes.values().all(|foreseen| *foreseen);
        let stats = stats(outcomes, explained);
        if !probes.is_empty() || !stats.is_empty() {
            self.cases.push(CaseDifferences { case, probes, stats });
        }
    }
}

impl CaseDifferences {
    pub fn holds(&self) -> bool {
        self.probes.values().all(|it| *it) && self.stats.iter().all(|it| it.foreseen)
    }
}

/// Whether every two Envoys that disagree on a probe were expected to. Absent if none disagree.
fn foreseen(probe: &[ProbeOutcome]) -> Option<bool> {
    let pairs = probe.iter().enumerate().flat_map(|(n, a)| probe[..n].iter().map(move |b| (a, b)));
    let differing = pairs.filter_map(|(a, b)| {
        let (seen_a, seen_b) = a.observed.zip(b.observed)?;
        (!alike(seen_a, seen_b)).then(|| spelt_out(a, b))
    });
    differing.reduce(|all, this| all && this)
}

/// `body` and `detail` are Envoy's wording, which changes between releases and decides nothing.
fn alike(a: &Observation, b: &Observation) -> bool {
    a.answer == b.answer && a.entry == b.entry
}

/// Whether each Envoy meets an expectation of its own, and those tell the two answers apart.
fn spelt_out(a: &ProbeOutcome, b: &ProbeOutcome) -> bool {
    let rules_out = |own: &ProbeOutcome, other: &ProbeOutcome| {
        own.unmet().is_empty().then_some(unmet(own.expected?, other.actual()?))
    };
    let Some(fields) = rules_out(a, b).zip(rules_out(b, a)).map(<[_; 2]>::from) else {
        return false;
    };
    if a.actual().map(|it| it.verdict) == b.actual().map(|it| it.verdict) {
        // One side is enough: `expect` has no way to ask that a status be absent.
        fields.iter().any(|fields| !fields.is_empty())
    } else {
        fields.iter().all(|fields| fields.contains(&Field::Verdict))
    }
}

/// `stats` cannot name a version. A total may differ if it is the predicted one on each Envoy and
/// the case's probes differ only as they were expected to.
fn stats(outcomes: &[&CaseOutcome], explained: bool) -> Vec<StatDifference> {
    let sound: Vec<_> = outcomes.iter().map(|outcome| outcome.is_observed()).collect();
    let mut counters = BTreeMap::<_, (Vec<Option<u64>>, bool)>::new();
    for (run, outcome) in outcomes.iter().enumerate().filter(|(run, _)| sound[*run]) {
        for stat @ StatOutcome { workload, name, .. } in &outcome.stats {
            let zeros = || (sound.iter().map(|sound| sound.then_some(0)).collect(), explained);
            let (totals, foreseen) = counters.entry((*workload, name)).or_insert_with(zeros);
            totals[run] = stat.observed;
            *foreseen &= stat.holds();
        }
    }
    let differing = counters.into_iter().filter_map(|((workload, name), (totals, foreseen))| {
        let differs = totals.iter().flatten().min() != totals.iter().flatten().max();
        differs.then(|| StatDifference { workload, name: name.clone(), totals, foreseen })
    });
    differing.collect()
}
