//! What the same cases did differently on several Envoys.

use std::collections::{BTreeMap, BTreeSet};

use super::{InRun, Observed, differing_counters, pairs};
use crate::check::{CaseOutcome, Field, ProbeOutcome, RunOutcome, Status};
use crate::model::WorkloadId;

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

    /// A fault is no difference, and shows in the status of its own run.
    pub fn status(&self) -> Status {
        Status::unless(!self.cases.iter().all(CaseDifferences::passed))
    }

    pub fn of_case(&self, case: usize) -> Option<&CaseDifferences> {
        self.cases
            .binary_search_by_key(&case, |found| found.case)
            .ok()
            .map(|place| &self.cases[place])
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
    pub fn passed(&self) -> bool {
        self.probes.values().all(|foreseen| *foreseen)
            && self.stats.iter().all(|stat| stat.foreseen)
    }
}

/// Whether every two Envoys that disagree on a probe were expected to. Absent if none disagree.
fn foreseen<'a>(probe: &[ProbeOutcome<'a>]) -> Option<bool> {
    let observed = |probe: &ProbeOutcome<'a>| {
        probe.observed.map(Observed::Live).map_or(InRun::Unknown, InRun::Present)
    };
    let differing =
        pairs(probe).filter(|(left, right)| observed(left).differs_from(&observed(right)));
    differing.map(|(left, right)| spelt_out(left, right)).reduce(|all, this| all && this)
}

/// Whether each Envoy meets an expectation of its own, and those tell the two answers apart.
fn spelt_out(a: &ProbeOutcome, b: &ProbeOutcome) -> bool {
    let rules_out = |own: &ProbeOutcome, other: &ProbeOutcome| {
        own.unmet().is_empty().then_some(other.unmet_of(own.expected?)?)
    };
    let Some(fields) = rules_out(a, b).zip(rules_out(b, a)).map(<[_; 2]>::from) else {
        return false;
    };
    if a.actual().map(|answer| answer.verdict) == b.actual().map(|answer| answer.verdict) {
        // One side is enough: `expect` has no way to ask that a status be absent.
        fields.iter().any(|fields| !fields.is_empty())
    } else {
        fields.iter().all(|fields| fields.contains(&Field::Verdict))
    }
}

/// `stats` cannot name a version. A total may differ if it is the predicted one on each Envoy and
/// the case's probes differ only as they were expected to.
fn stats(outcomes: &[&CaseOutcome], explained: bool) -> Vec<StatDifference> {
    let (mut runs, mut mispredicted) = (Vec::new(), BTreeSet::new());
    for outcome in outcomes {
        if !outcome.is_observed() {
            runs.push(InRun::Unknown);
            continue;
        }
        let stats = outcome.stats.iter().map(|stat| ((stat.workload, &stat.name), stat));
        mispredicted.extend(stats.clone().filter(|(_, stat)| !stat.passed()).map(|(key, _)| key));
        runs.push(InRun::Present(stats.filter_map(|(key, stat)| Some((key, stat.observed?)))));
    }
    let difference = |(key @ (workload, name), totals): ((_, &String), _)| StatDifference {
        workload,
        name: name.clone(),
        totals,
        foreseen: explained && !mispredicted.contains(&key),
    };
    differing_counters(runs).map(difference).collect()
}
