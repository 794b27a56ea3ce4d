//! Each predicted change, sent through Envoy before and after.

use super::Diff;
use crate::analysis::Gap;
use crate::check;
use crate::runtime::observe::Progress;
use crate::runtime::{EnvoyPool, SkipSidecars};

pub(crate) fn confirm(diff: &mut Diff, pool: &EnvoyPool, progress: Progress) {
    diff.envoy = pool.info().cloned();
    for (side, mesh) in diff.meshes.into_iter().enumerate() {
        let changes = diff.groups.iter_mut().flat_map(|group| &mut group.changes);
        let runs: Vec<_> = changes.filter_map(|change| change.sides[side].as_mut()).collect();
        if runs.is_empty() {
            continue;
        }
        let probes: Vec<_> = runs.iter().map(|run| &run.probe).collect();
        let observations = check::observe(pool, mesh, &probes, SkipSidecars::default(), progress);
        for (run, observed) in runs.into_iter().zip(observations.probes) {
            run.observed = Some(observed);
        }
    }
    if diff.changes().any(|change| change.is_confirmed() == Some(false)) {
        diff.gaps.add(Gap::Unconfirmed);
    }
}
