//! The probes of a large mesh in batches, so that the configs of all its proxies are never held at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::twins::may_have_twins;
use super::weight;
use crate::mesh::{Mesh, Workload};
use crate::model::Probe;

/// About 200 MB, in the units of [`weight`] and with two filter chains to a proxy.
const MAX_WEIGHT: usize = 40_000;
/// What a proxy weighs without any policy.
const PROXY_WEIGHT: usize = 40;

/// The positions of the probes in each batch, of which there is one at least. Only the built-in
/// translation makes twins, and loads no more of what is behind a gateway than the probes need.
pub(crate) fn batches(mesh: &Mesh, probes: &[&Probe], is_built_in: bool) -> Vec<Vec<usize>> {
    let mut by_workload = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (position, probe) in probes.iter().enumerate() {
        let first = probe.first_workload();
        let behind = Some(probe.to.workload).filter(|to| is_built_in && *to != first);
        by_workload.entry(first).or_default().entry(behind).or_default().push(position);
    }
    let (mut batches, mut batch) = (Vec::new(), Vec::new());
    let (mut weight, mut firsts) = (0, Vec::<&Workload>::new());
    for (id, by_behind) in by_workload {
        if weight > MAX_WEIGHT {
            batches.push(std::mem::take(&mut batch));
            (weight, firsts) = Default::default();
        }
        let (workload, mut own) = (&mesh[id], PROXY_WEIGHT);
        if !firsts.iter().any(|first| look_like_twins(first, workload)) {
            own += weight::of_policies(mesh, workload);
            firsts.extend((is_built_in && may_have_twins(mesh, workload)).then_some(workload));
        }
        weight += own;
        for (behind, positions) in by_behind {
            // A gateway is loaded again only once as much has been loaded behind it.
            if weight > MAX_WEIGHT + 2 * own {
                batches.push(std::mem::take(&mut batch));
                (weight, firsts) = (own, Vec::new());
            }
            batch.extend(positions);
            weight += behind.map_or(0, |id| PROXY_WEIGHT + weight::of_policies(mesh, &mesh[id]));
        }
    }
    batches.push(batch);
    batches
}

/// A guess, which only decides the size of a batch.
fn look_like_twins(first: &Workload, other: &Workload) -> bool {
    first.policies.iter().map(Arc::as_ptr).eq(other.policies.iter().map(Arc::as_ptr))
        && (first.kind, &first.inbound, &first.mtls, &first.jwt_rules)
            == (other.kind, &other.inbound, &other.mtls, &other.jwt_rules)
}
