//! Where a real mesh would draw one of several ways, each way that matters is a probe of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::Diagnostic;
use crate::model::{
    Assumption, Branch, Note, Pick, Probe, TargetKind, Versions, WHOLE_SHARE, WorkloadId,
};
use crate::plan::{MAX_PROBES, Plan};
use crate::predict::{Draw, Predictor, Way};

/// One way from the caller to wherever the request ends.
#[derive(Clone)]
struct Path {
    picks: Vec<Pick>,
    /// Of each destination that was drawn.
    names: Vec<String>,
    /// Out of [`WHOLE_SHARE`].
    share: u64,
    meets_target: bool,
}

pub(crate) fn split(mesh: &Mesh, plan: &mut Plan) -> Result<(), Diagnostic> {
    if !mesh.has_splits() {
        return Ok(());
    }
    let (predictor, mut shares) = (Predictor::new(mesh, &Versions::DEFAULT), BTreeSet::new());
    plan.split(|probe| {
        let mut paths = Vec::new();
        let start = Path {
            picks: Vec::new(),
            names: Vec::new(),
            share: WHOLE_SHARE.into(),
            meets_target: false,
        };
        follow(mesh, &predictor, probe, start, &mut paths);
        if probe.to.kind != TargetKind::Anywhere && paths.iter().any(|path| path.meets_target) {
            paths.retain(|path| path.meets_target);
            let partial = paths.iter().filter(|path| path.share < WHOLE_SHARE.into());
            shares.extend(partial.map(|path| {
                format!(
                    "{} gets {}%",
                    path.names.join(" then "),
                    path.share as f64 * 100.0 / f64::from(WHOLE_SHARE)
                )
            }));
        }
        let branch = |path: Path| (path.names.join(","), Arc::<Branch>::from(path.picks));
        paths.into_iter().filter(|path| !path.picks.is_empty()).map(branch).collect()
    })?;
    plan.notes
        .extend((!shares.is_empty()).then(|| Note::about(Assumption::BranchTowardsTarget, shares)));
    Ok(())
}

/// Adds each way that starts as `path` does.
fn follow(
    mesh: &Mesh,
    predictor: &Predictor,
    probe: &Probe,
    mut path: Path,
    paths: &mut Vec<Path>,
) {
    let pinned = Probe { branch: Some(path.picks.as_slice().into()), ..probe.clone() };
    let prediction = predictor.predict(&pinned);
    let is_open = |draw: &&Draw| path.picks.last().is_none_or(|last| last.depth < draw.taken.depth);
    for draw in prediction.draws.iter().filter(is_open) {
        let ways = candidates(mesh, probe, draw);
        // A probe goes to its own `to` among the pods of one destination without being told.
        if matches!(ways[..], [only] if only.pick == draw.taken && only.share == WHOLE_SHARE) {
            continue;
        }
        for way in ways {
            let mut longer = path.clone();
            let pod = way
                .pick
                .endpoint
                .filter(|_| way.has_peers)
                .map(|id| format!("@{}", mesh[id].short_name));
            longer.picks.push(way.pick);
            longer.names.push(way.destination.clone() + &pod.unwrap_or_default());
            longer.share = longer.share * u64::from(way.share) / u64::from(WHOLE_SHARE);
            if paths.len() <= MAX_PROBES {
                follow(mesh, predictor, probe, longer, paths);
            }
        }
        return;
    }
    let mut met = prediction.connections.iter().map(|connection| connection.workload);
    path.meets_target = met.any(|id| probe.to.workloads().contains(&id));
    paths.push(path);
}

/// The ways to the gateway of `via` or to `to`, with those to any gateway that may lead on there.
/// Where none goes there, all count.
fn candidates<'d>(mesh: &Mesh, probe: &Probe, draw: &'d Draw) -> Vec<&'d Way> {
    let those = |is_wanted: &dyn Fn(WorkloadId) -> bool| {
        Vec::from_iter(draw.ways.iter().filter(|way| way.pick.endpoint.is_some_and(is_wanted)))
    };
    let to_via = those(&|id| {
        draw.taken.depth == 0 && probe.via.as_ref().is_some_and(|via| via.workload == id)
    });
    let is_target =
        |id| probe.to.kind != TargetKind::Anywhere && probe.to.workloads().contains(&id);
    let leads_on = |id: WorkloadId| {
        mesh[id].kind == WorkloadKind::Waypoint
            || !mesh.routes.are_assumed && mesh[id].kind == WorkloadKind::Gateway
    };
    match (to_via.is_empty(), those(&is_target).is_empty()) {
        (false, _) => to_via,
        (_, false) => those(&|id| {
            is_target(id) || leads_on(id) && mesh[probe.to.workload].kind != WorkloadKind::Gateway
        }),
        _ => draw.ways.iter().collect(),
    }
}
