//! Each predicted change, sent through Envoy before and after.

use super::Diff;
use crate::check;
use crate::runtime::observe::Progress;
use crate::runtime::{EnvoyPool, SkipSidecars};

pub(crate) fn confirm(diff: &mut Diff, pool: &EnvoyPool, progress: Progress) {
    diff.envoy = pool.info().cloned();
    for (side, mesh) in diff.meshes.into_iter().enumerate() {
        let changes = diff.groups.iter_mut().flat_map(|group| &mut group.changes);
        let trials: Vec<_> = changes.filter_map(|change| change.sides[side].as_mut()).collect();
        if trials.is_empty() {
            continue;
        }
        let probes: Vec<_> = trials.iter().map(|trial| &trial.probe).collect();
        let observations = check::observe(pool, mesh, &probes, SkipSidecars::default(), progress);
        for (trial, observed) in trials.into_iter().zip(observations.probes) {
            trial.observed = Some(observed);
        }
    }
    if diff.changes().any(|change| change.is_confirmed() == Some(false)) {
        diff.doubts.push(
            "Envoy did not confirm every change, and the proof rests on the prediction".into(),
        );
    }
}
