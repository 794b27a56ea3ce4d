//! Each predicted change, sent through Envoy before and after.

use super::Diff;
use crate::analysis::Gap;
use crate::check::Testbed;
use crate::runtime::SkipSidecars;
use crate::runtime::observe::Progress;

pub(crate) fn confirm(diff: &mut Diff, testbed: &Testbed, progress: Progress) {
    diff.programs = testbed.programs();
    for (side, mesh) in diff.meshes.into_iter().enumerate() {
        let changes = diff.groups.iter_mut().flat_map(|group| &mut group.changes);
        let runs: Vec<_> = changes.filter_map(|change| change.sides[side].as_mut()).collect();
        if runs.is_empty() {
            continue;
        }
        let probes: Vec<_> = runs.iter().map(|run| &run.probe).collect();
        let observations = testbed.observe(mesh, &probes, SkipSidecars::default(), progress);
        for (run, observed) in runs.into_iter().zip(observations.probes) {
            run.observed = Some(observed);
        }
    }
    if diff.changes().any(|change| change.is_confirmed() == Some(false)) {
        diff.gaps.add(Gap::Unconfirmed);
    }
}
