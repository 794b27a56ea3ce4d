//! The requests whose verdict differs between two sets of manifests.

pub(super) mod command;
mod confirm;
mod inputs;
pub(crate) mod json;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use confirm::confirm;
pub(crate) use inputs::{Pair, promoted};

use crate::analysis::{
    self, DestinationPort, Direction, MeshVersion, NamedTokens, VerdictChange, WorkloadPair,
    explore,
};
use crate::check::{Status, disagreements};
use crate::mesh::Mesh;
use crate::model::{Answer, EnvoyInfo, EnvoyVersion, Fault, Note, Probe, Text, Token, some_of};
use crate::plan;
use crate::runtime::observe::Observed;

/// All that a comparison found.
pub(crate) struct Diff<'m> {
    /// The old one, then the new one.
    pub meshes: [&'m Mesh; 2],
    pub groups: Vec<Group>,
    pub tokens: Vec<Arc<Token>>,
    /// Why a change may have been missed.
    pub doubts: Vec<String>,
    pub notes: Vec<Note>,
    /// The Envoy that the changes were sent through.
    pub envoy: Option<EnvoyInfo>,
}

/// The requests to one port that change in one way, for one reason.
pub(crate) struct Group {
    pub workload: WorkloadPair,
    pub door: DestinationPort,
    pub shift: VerdictChange,
    /// A few of them; never empty.
    pub changes: Vec<Change>,
}

/// One request, before and after.
pub(crate) struct Change {
    pub id: String,
    pub sides: [Option<ProbeRun>; 2],
}

/// One request in one mesh.
pub(crate) struct ProbeRun {
    pub probe: Probe,
    pub predicted: Answer,
    /// Absent until it has been sent.
    pub observed: Option<Observed>,
}

impl Change {
    /// The side in whose terms the request is written: the new one, if it is there.
    pub fn spelling(&self) -> Option<(usize, &Probe)> {
        [1, 0].into_iter().find_map(|side| Some((side, &self.sides[side].as_ref()?.probe)))
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.sides.iter().flatten().find_map(|it| Some(&**it.observed.as_ref()?.as_ref().err()?))
    }

    /// Whether Envoy did as predicted on both sides. `None` when it was not asked.
    pub fn is_confirmed(&self) -> Option<bool> {
        let agrees = |trial: &ProbeRun| {
            let observed = trial.observed.as_ref()?.as_ref();
            Some(observed.is_ok_and(|it| disagreements(&trial.predicted, it).is_empty()))
        };
        self.sides.iter().flatten().try_fold(true, |all, trial| Some(agrees(trial)? && all))
    }
}

impl Diff<'_> {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.groups.iter().flat_map(|group| &group.changes)
    }

    /// Whether the groups are proven to stand for every request that changes.
    pub fn is_exhaustive(&self) -> bool {
        self.doubts.is_empty()
    }

    pub fn status(&self) -> Status {
        let faults = self.changes().filter_map(Change::fault).map(Status::of_fault);
        faults.fold(Status::unless(!self.groups.is_empty()), Ord::max)
    }

    /// As a case file would write it, on the newest side that has it.
    pub fn label(&self, workload: WorkloadPair) -> Text {
        let on = |side: usize| workload[side].map(|id| self.meshes[side][id].short_name.clone());
        on(1).or_else(|| on(0)).unwrap_or_default()
    }
}

/// Predicts what changes on that version of Envoy.
pub(crate) fn compare<'m>(pair: &'m Pair, envoy: &EnvoyVersion) -> Diff<'m> {
    let sides = [0, 1].map(|index| MeshVersion::new(&pair.clusters[index], index, envoy));
    let meshes = sides.each_ref().map(|side| side.mesh);
    let twins = analysis::workload_pairs(&meshes);
    let explorer = explore::Explorer::new(&sides, &twins);
    let mut diff = Diff {
        meshes,
        groups: Vec::new(),
        tokens: Vec::new(),
        doubts: pair.doubts.clone(),
        notes: pair.notes.clone(),
        envoy: None,
    };

    let (mut book, mut doubted) = (NamedTokens::default(), BTreeMap::<_, BTreeSet<_>>::new());
    for &workload in &twins {
        let (found, doubts) = explorer.workload(workload);
        for doubt in doubts {
            doubted.entry(doubt).or_default().insert(diff.label(workload));
        }
        for explore::Found { door, shift, requests } in found {
            let mut changes = Vec::<Change>::new();
            for request in requests {
                let request = book.named(request);
                let trial = |side: &MeshVersion| {
                    let probe = side.probe(&request)?;
                    Some(ProbeRun { predicted: side.predict(&probe).answer, probe, observed: None })
                };
                let mut change = Change { id: String::new(), sides: sides.each_ref().map(trial) };
                let id = change.spelling().map(|(side, probe)| plan::id(meshes[side], probe));
                change.id = id.unwrap_or_default();
                if changes.iter().all(|other| other.id != change.id) {
                    changes.push(change);
                }
            }
            diff.groups.push(Group { workload, door, shift, changes });
        }
    }
    diff.doubts.extend(doubted.into_iter().map(|(doubt, at)| format!("{doubt}: {}", some_of(at))));
    diff.tokens = book.tokens;
    diff
}
