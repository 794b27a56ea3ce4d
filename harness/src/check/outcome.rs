//! The results of a run: what was expected, predicted and observed, and whether they agree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::blocked::{NotBlocked, not_blocked};
use super::fields::unmet;
use super::{Field, disagreements};
use crate::input::case::{Expectation, ExpectedVerdict};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, Spanned, quoted};
use crate::model::{
    Answer, Counters, Fault, FaultKind, Note, Observation, Programs, Versions, WorkloadId,
};
use crate::plan::{Plan, PlannedProbe};

/// A case, ready to run on any Envoy.
pub(crate) struct PreparedCase {
    pub name: String,
    pub description: Option<String>,
    pub path: PathBuf,
    pub mesh: Mesh,
    pub plan: Plan,
}

impl PreparedCase {
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.mesh.notes.iter().chain(&self.plan.notes)
    }

    /// Those of the notes that bear on its probes.
    pub fn relevant_notes(&self) -> Vec<Note> {
        let (mut workloads, mut identities) = (BTreeSet::new(), HashSet::new());
        for PlannedProbe { probe, .. } in &self.plan.probes {
            let targets = self.mesh.on_the_way(probe.via.as_ref(), &probe.to).map(|hop| hop.id);
            workloads.extend(targets.chain(probe.from.workload));
            identities.extend(&probe.from.identity);
        }
        [self.mesh.notes_on(&workloads, &identities), self.plan.notes.clone()].concat()
    }
}

/// The result of a probe, case or run. Worse results compare greater, and the worst one decides the
/// exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Passed,
    /// Nothing was found, but the search was not complete.
    Unproven,
    Differs,
    RigFailed,
    Unusable,
}

impl Status {
    pub fn of_fault(fault: &Fault) -> Self {
        match fault.kind {
            FaultKind::Rejected | FaultKind::Unsupported => Self::Unusable,
            _ => Self::RigFailed,
        }
    }

    pub fn unless(differs: bool) -> Self {
        if differs { Self::Differs } else { Self::Passed }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Unproven => "not proven",
            Self::Differs => "failed",
            Self::RigFailed => "could not run",
            Self::Unusable => "unusable input",
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Differs => 1,
            Self::Unusable => 2,
            Self::RigFailed => 3,
            Self::Unproven => 4,
        }
    }
}

/// Every case on one testbed.
pub(crate) struct RunOutcome {
    pub programs: Programs,
    pub cases: Vec<CaseOutcome>,
}

impl RunOutcome {
    pub fn status(&self) -> Status {
        self.cases.iter().map(|case| case.status).max().unwrap_or_default()
    }
}

/// What was predicted for a case.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Predictions {
    /// Absent where only a real istiod can tell.
    pub answers: Vec<Option<Arc<Answer>>>,
    pub counters: Option<Counters>,
    /// By position, the probes that something which is not modelled could change.
    pub unsupported: BTreeMap<usize, Arc<Fault>>,
}

/// One case on one Envoy.
pub(crate) struct CaseOutcome {
    pub case: Arc<PreparedCase>,
    /// What predictions and expectations were taken for.
    pub versions: Versions,
    pub stats: Vec<StatOutcome>,
    /// What kept the whole case from being observed.
    pub error: Option<Fault>,
    /// What might explain a disagreement between the prediction and Envoy.
    pub hints: Vec<String>,
    pub status: Status,
    predicted: Vec<Option<Arc<Answer>>>,
    unsupported: BTreeMap<usize, Arc<Fault>>,
    /// Empty when only predicting.
    observed: Vec<Result<Arc<Observation>, Arc<Fault>>>,
}

/// What was expected, predicted and observed for one probe.
#[derive(Clone, Copy)]
pub(crate) struct ProbeOutcome<'a> {
    mesh: &'a Mesh,
    pub planned: &'a PlannedProbe,
    pub expected: Option<&'a Spanned<Expectation>>,
    pub predicted: Option<&'a Answer>,
    pub observed: Option<&'a Observation>,
    pub error: Option<&'a Fault>,
}

/// The expected, predicted and observed totals of one counter.
pub(crate) struct StatOutcome {
    pub workload: WorkloadId,
    pub name: String,
    pub expected: Option<u64>,
    pub predicted: Option<u64>,
    pub observed: Option<u64>,
}

impl StatOutcome {
    pub fn passed(&self) -> bool {
        let mut totals = [self.expected, self.predicted, self.observed].into_iter().flatten();
        totals.next().is_none_or(|first| totals.all(|total| total == first))
    }
}

impl<'a> ProbeOutcome<'a> {
    /// What Envoy did or, when only predicting, what it would do. Absent after a fault.
    pub fn actual(&self) -> Option<&'a Answer> {
        let predicted = self.predicted.filter(|_| self.error.is_none());
        self.observed.map(|observed| &observed.answer).or(predicted)
    }

    /// Why it has no verdict, if something that is not modelled could change it.
    pub fn unsupported(&self) -> Option<&'a Fault> {
        self.error.filter(|fault| fault.kind == FaultKind::Unsupported)
    }

    /// The fields in which the answer differs from the case's `expect`.
    pub fn unmet(&self) -> Vec<Field> {
        self.expected.and_then(|expected| self.unmet_of(expected)).unwrap_or_default()
    }

    /// As [`Self::unmet`], for any expectation. Absent after a fault.
    pub fn unmet_of(&self, expected: &Expectation) -> Option<Vec<Field>> {
        let actual = self.actual()?;
        Some(unmet(expected, actual, || {
            not_blocked(self.mesh, &self.planned.probe, actual).is_none()
        }))
    }

    /// Why a request that failed does not meet its `expect: blocked`.
    pub fn not_blocked(&self) -> Option<NotBlocked<'a>> {
        self.expected.filter(|expected| expected.verdict == Some(ExpectedVerdict::Blocked))?;
        let reason = not_blocked(self.mesh, &self.planned.probe, self.actual()?);
        reason.filter(|reason| *reason != NotBlocked::Allowed)
    }

    /// Where Envoy did not do what was predicted.
    pub fn disagreements(&self) -> Vec<Field> {
        let both = self.predicted.zip(self.observed);
        both.map(|(predicted, observed)| disagreements(predicted, observed)).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        match self.error {
            Some(fault) => Status::of_fault(fault),
            None => Status::unless(!self.unmet().is_empty() || !self.disagreements().is_empty()),
        }
    }

    pub fn passed(&self) -> bool {
        self.status() == Status::Passed
    }
}

/// What Envoy did with each probe, and its counters or the fault that stopped the case.
pub(crate) type Observations = (Vec<Result<Arc<Observation>, Arc<Fault>>>, Result<Counters, Fault>);

impl CaseOutcome {
    pub fn judge(
        case: Arc<PreparedCase>,
        versions: Versions,
        Predictions { answers: predicted, counters: predicted_counters, unsupported }: Predictions,
        observations: Option<Observations>,
    ) -> Self {
        let (observed, counters) = observations.unzip();
        let error = counters.as_ref().and_then(|result| result.as_ref().err().cloned());
        let counters = counters.and_then(Result::ok);
        let expected = &case.plan.counters;
        let names: BTreeSet<_> = [Some(expected), predicted_counters.as_ref(), counters.as_ref()]
            .into_iter()
            .flatten()
            .flat_map(|counters| counters.keys())
            .collect();
        let stat = |key: &(WorkloadId, String)| StatOutcome {
            workload: key.0,
            name: key.1.clone(),
            expected: expected.get(key).copied(),
            predicted: predicted_counters
                .as_ref()
                .map(|totals| totals.get(key).copied().unwrap_or(0)),
            observed: counters.as_ref().map(|totals| totals.get(key).copied().unwrap_or(0)),
        };
        let moved = |stat: &StatOutcome| {
            stat.expected.is_some() || stat.predicted > Some(0) || stat.observed > Some(0)
        };
        let stats = names.into_iter().map(stat).filter(moved).collect();
        let (observed, hints) = (observed.unwrap_or_default(), Vec::new());
        let status = error.as_ref().map(Status::of_fault).unwrap_or_default();
        let mut outcome =
            Self { case, versions, stats, error, hints, status, predicted, unsupported, observed };
        let of_stats = Status::unless(!outcome.stats.iter().all(StatOutcome::passed));
        outcome.status =
            outcome.probes().map(|probe| probe.status()).fold(status.max(of_stats), Ord::max);
        outcome
    }

    pub fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// Whether no probe and no counter has two answers to hold against each other.
    pub fn compares_nothing(&self) -> bool {
        let has_two = |probe: ProbeOutcome| {
            probe.expected.is_some() || probe.predicted.is_some() && !self.observed.is_empty()
        };
        self.case.plan.counters.is_empty() && !self.probes().any(has_two)
    }

    /// An error for the first probe that was observed, and has neither a prediction nor an `expect`.
    pub fn unchecked_probe(&self) -> Option<Diagnostic> {
        let is_alone = |probe: &ProbeOutcome| {
            probe.observed.is_some() && probe.predicted.is_none() && probe.expected.is_none()
        };
        let id = self.probes().find(is_alone)?.planned.id.to_string();
        let message = format!(
            "nothing was compared for {} in {}: it has no prediction and no `expect`",
            quoted(&id),
            self.case.name
        );
        Some(
            Diagnostic::new(message)
                .help("istiod applies something that is not modelled, so write an `expect`"),
        )
    }

    /// Whether Envoy answered every probe and gave its counters.
    pub fn is_observed(&self) -> bool {
        self.error.is_none() && self.probes().all(|probe| probe.observed.is_some())
    }

    pub fn probe(&self, index: usize) -> ProbeOutcome<'_> {
        let planned = &self.case.plan.probes[index];
        // What Envoy did with an unsupported probe is not what the mesh would do.
        let unsupported = self.unsupported.get(&index);
        let observed = self.observed.get(index).filter(|_| unsupported.is_none());
        ProbeOutcome {
            mesh: &self.case.mesh,
            planned,
            expected: planned.expectation(&self.versions),
            predicted: self.predicted[index].as_deref(),
            observed: observed.and_then(|result| result.as_deref().ok()),
            error: unsupported
                .or(observed.and_then(|result| result.as_ref().err()))
                .map(|fault| &**fault),
        }
    }

    pub fn probes(&self) -> impl ExactSizeIterator<Item = ProbeOutcome<'_>> + Clone {
        (0..self.predicted.len()).map(|index| self.probe(index))
    }
}
