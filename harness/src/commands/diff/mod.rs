//! The requests whose verdict differs between two sets of manifests.

pub(super) mod command;
mod confirm;
mod inputs;
pub(crate) mod json;
mod markdown;
#[cfg(test)]
pub(super) mod tests;
pub(crate) mod text;
mod versions;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use confirm::confirm;
pub(crate) use inputs::{Pair, promoted};

use crate::analysis::{
    self, ChangeFinder, ChangedRequests, DestinationPort, Direction, Gaps, MeshVersion,
    NamedTokens, Request, RequestClass, VerdictChange, WorkloadPair,
};
use crate::check::{Status, disagreements};
use crate::commands::output::Progress;
use crate::mesh::Mesh;
use crate::model::{Answer, Fault, Note, Probe, Programs, Text, Token, Versions};
use crate::plan;
use crate::runtime::observe::Observed;

/// All that a comparison found.
pub(crate) struct Diff<'m> {
    /// The old one, then the new one.
    pub meshes: [&'m Mesh; 2],
    pub groups: Vec<Group>,
    pub tokens: Vec<Arc<Token>>,
    /// Why a change may have been missed.
    pub gaps: Gaps,
    pub notes: Vec<Note>,
    /// The Envoy that the changes were sent through.
    pub programs: Programs,
    /// Where two versions are compared: the old one, and how many requests were sent to both.
    pub across: Option<(Programs, usize)>,
}

/// The requests to one port that change in one way, for one reason.
pub(crate) struct Group {
    pub workload: WorkloadPair,
    pub port: DestinationPort,
    pub verdicts: VerdictChange,
    /// A witness of each class, and then a few more examples; never empty.
    pub changes: Vec<Change>,
}

/// One request, before and after.
pub(crate) struct Change {
    pub id: String,
    /// Who the callers of its class are, and what their requests have in common.
    pub from: Text,
    pub when: String,
    /// Whether no earlier change of the group tells of its class.
    pub is_witness: bool,
    /// Between two versions, the known change that explains it.
    pub cause: Option<&'static str>,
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
    fn new(
        versions: &[MeshVersion; 2],
        class: &RequestClass,
        request: &Request,
        is_witness: bool,
    ) -> Self {
        let sides = versions.each_ref().map(|version| {
            let probe = version.probe(request)?;
            Some(ProbeRun { predicted: version.predict(&probe).answer, probe, observed: None })
        });
        let change = Self {
            id: String::new(),
            from: class.from.clone(),
            when: class.conditions.to_string(),
            is_witness,
            cause: None,
            sides,
        };
        let id = change.newest_probe().map(|(side, probe)| plan::id(versions[side].mesh, probe));
        Self { id: id.unwrap_or_default(), ..change }
    }

    /// The side in whose terms the request is written: the new one, if it is there.
    pub fn newest_probe(&self) -> Option<(usize, &Probe)> {
        [1, 0].into_iter().find_map(|side| Some((side, &self.sides[side].as_ref()?.probe)))
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.sides.iter().flatten().find_map(|run| Some(&**run.observed.as_ref()?.as_ref().err()?))
    }

    /// Whether Envoy did as predicted on both sides. `None` when it was not asked.
    pub fn is_confirmed(&self) -> Option<bool> {
        let agrees = |run: &ProbeRun| {
            let observed = run.observed.as_ref()?.as_ref();
            Some(
                observed
                    .is_ok_and(|observation| disagreements(&run.predicted, observation).is_empty()),
            )
        };
        self.sides.iter().flatten().try_fold(true, |all, run| Some(agrees(run)? && all))
    }
}

impl Group {
    /// The witnesses, with those together that differ only in their callers.
    pub fn classes(&self) -> Vec<Vec<&Change>> {
        let witnesses = self.changes.iter().filter(|change| change.is_witness);
        crate::report::gathered(witnesses, |change| (&change.when, change.cause))
    }
}

impl Diff<'_> {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.groups.iter().flat_map(|group| &group.changes)
    }

    /// Whether the groups are proven to stand for every request that changes.
    pub fn is_exhaustive(&self) -> bool {
        self.gaps.is_empty()
    }

    /// With `allow_sampled`, finding no change passes although the search was not complete.
    pub fn status(&self, allow_sampled: bool) -> Status {
        let found = match self.groups[..] {
            [] if self.is_exhaustive() || allow_sampled => Status::Passed,
            [] => Status::Unproven,
            _ => Status::Differs,
        };
        let faults = self.changes().filter_map(Change::fault).map(Status::of_fault);
        faults.fold(found, Ord::max)
    }

    /// Its name as a case file would write it, on the newest side that has it.
    pub fn name_of(&self, workload: WorkloadPair) -> Text {
        let on = |side: usize| workload[side].map(|id| self.meshes[side][id].short_name.clone());
        on(1).or_else(|| on(0)).unwrap_or_default()
    }
}

/// Predicts what changes on that version of Envoy.
pub(crate) fn compare<'m>(pair: &'m Pair, versions: &Versions) -> Diff<'m> {
    let versions = [0, 1].map(|index| MeshVersion::new(&pair.meshes[index], index, versions));
    let meshes = versions.each_ref().map(|version| version.mesh);
    let workloads = analysis::workload_pairs(&meshes);
    let finder =
        ChangeFinder::new(&versions, &workloads, pair.is_routing_unchanged, &pair.edited_routes);
    let mut diff = Diff {
        meshes,
        groups: Vec::new(),
        tokens: Vec::new(),
        gaps: pair.gaps.clone(),
        notes: pair.notes.clone(),
        programs: Programs::default(),
        across: None,
    };

    let (mut tokens, searched) =
        (NamedTokens::default(), Progress::new(workloads.len(), "workloads"));
    for &workload in &workloads {
        let (found, gaps) = finder.at(workload);
        searched.advance(1);
        let name = diff.name_of(workload);
        gaps.into_iter().for_each(|gap| diff.gaps.add_about(gap, [&name]));
        for ChangedRequests { port, change, classes, requests } in found {
            let (mut changes, mut ids) = (Vec::new(), HashSet::new());
            let examples =
                requests.into_iter().filter_map(|request| RequestClass::of(&versions, request));
            let witnesses = classes.into_iter().map(|class| (class, true));
            for (class, is_witness) in witnesses.chain(examples.map(|class| (class, false))) {
                let example = Change::new(
                    &versions,
                    &class,
                    &tokens.named(class.witness.clone()),
                    is_witness,
                );
                changes.extend((ids.insert(example.id.clone()) || is_witness).then_some(example));
            }
            diff.groups.push(Group { workload, port, verdicts: change, changes });
        }
    }
    diff.tokens = tokens.tokens;
    diff
}
