//! The probes of a large mesh in batches, so that the configs of all its proxies are never held at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ServerScope;
use super::twins::{RULE_WEIGHT, may_have_twins, weight_of_policies};
use crate::mesh::{Mesh, Workload};
use crate::model::{Fault, FaultKind, Probe};

/// About 200 MB, in the units of [`weight_of_policies`].
const MAX_WEIGHT: usize = 40_000;
/// What a proxy weighs without any policy.
const PROXY_WEIGHT: usize = 40;
/// Of one proxy's policies on all the ports that are called. They cannot be split among batches.
const MAX_WEIGHT_OF_ONE: usize = 300_000;

/// Refuses a proxy whose filters would not fit in memory.
pub(super) fn admit(proxy: &Workload, scope: &ServerScope) -> Result<(), Fault> {
    if weight_of_policies(proxy).saturating_mul(scope.len()) <= MAX_WEIGHT_OF_ONE {
        return Ok(());
    }
    let message = format!(
        "the policies of `{}` have more than {MAX_WEIGHT_OF_ONE} values, if each rule counts as \
         {RULE_WEIGHT} more and each port that is called counts anew",
        proxy.short_name
    );
    Err(Fault::new(FaultKind::Rejected, message))
}

/// The positions of the probes in each batch, of which there is one at least. All that are sent to
/// one workload first are in the same. Only the built-in translation `makes_twins`.
pub(crate) fn batches(mesh: &Mesh, probes: &[&Probe], makes_twins: bool) -> Vec<Vec<usize>> {
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    for (position, probe) in probes.iter().enumerate() {
        by_workload.entry(probe.first_workload()).or_default().push(position);
    }
    let (mut batches, mut batch) = (Vec::new(), Vec::new());
    let (mut weight, mut firsts) = (0, Vec::<&Workload>::new());
    for (id, positions) in by_workload {
        if weight > MAX_WEIGHT {
            batches.push(std::mem::take(&mut batch));
            (weight, firsts) = Default::default();
        }
        batch.extend(positions);
        weight += PROXY_WEIGHT;
        let workload = &mesh[id];
        if !firsts.iter().any(|first| look_like_twins(first, workload)) {
            weight += weight_of_policies(workload);
            firsts.extend((makes_twins && may_have_twins(workload)).then_some(workload));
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
