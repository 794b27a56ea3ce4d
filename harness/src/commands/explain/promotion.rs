//! What happens to a request once dry-run policies are enforced.
//!
//! The shadow result does not show that: dry-run ALLOW policies are evaluated on their own, but
//! once enforced they are combined with the other ALLOW policies. So the request is sent again, to
//! a mesh in which they are enforced.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Explanation, RequestFlags};
use crate::check::Testbed;
use crate::check::{self, CaseOutcome, PreparedCase};
use crate::input::objects::AuthorizationPolicy;
use crate::mesh::Mesh;
use crate::model::source::Diagnostics;
use crate::model::{Probe, Text};
use crate::report::json;
use crate::runtime::SkipSidecars;

/// If more dry-run policies than this apply, they are only promoted all together.
const MAX_ONE_BY_ONE: usize = 8;

/// The request again, with some dry-run policies enforced.
pub(crate) struct Promotion {
    pub policies: Vec<Text>,
    pub outcome: CaseOutcome,
    pub explanation: Explanation,
}

/// Promotes all dry-run policies that apply to the request together and, if there are several, each
/// one alone.
pub(crate) fn promotions(
    flags: &RequestFlags,
    case: &PreparedCase,
    testbed: Option<&Testbed>,
) -> Result<Vec<Promotion>, Diagnostics> {
    let probe = &case.plan.probes[0].probe;
    let hops = || case.mesh.on_the_way(probe.via.as_ref(), &probe.to);
    let dry_run_ids = hops().flat_map(|hop| &hop.policies).filter(|policy| policy.dry_run);
    let dry_run_ids: BTreeSet<_> = dry_run_ids.map(|policy| policy.meta.id.clone()).collect();
    let mut sets =
        Vec::from_iter((!dry_run_ids.is_empty()).then(|| Vec::from_iter(dry_run_ids.clone())));
    if (2..=MAX_ONE_BY_ONE).contains(&dry_run_ids.len()) {
        sets.extend(dry_run_ids.into_iter().map(|policy| vec![policy]));
    }
    // A `filters` file does not change with the policies, so Envoy cannot confirm a promotion.
    let testbed = testbed.filter(|_| hops().all(|hop| hop.filters.is_none()));
    let promote = |policies: Vec<Text>| {
        let case = flags.prepare(promoted(&case.mesh, probe, &policies))?;
        let outcome = check::check(&case, testbed, SkipSidecars::default(), &|_| ());
        let explanation = Explanation::of(&case.mesh, probe, &outcome.versions);
        Ok(Promotion { policies, outcome, explanation })
    };
    sets.into_iter().map(promote).collect()
}

/// A copy of `mesh` in which the policies `ids`, which must be sorted, are enforced.
fn promoted(mesh: &Mesh, probe: &Probe, ids: &[Text]) -> Mesh {
    let hops = Vec::from_iter(mesh.on_the_way(probe.via.as_ref(), &probe.to).map(|hop| hop.id));
    let mut mesh = mesh.clone();
    mesh.enforce_in_objects(ids);
    for proxy in mesh
        .workloads
        .iter_mut()
        .chain(&mut mesh.ambient.views)
        .filter(|proxy| hops.contains(&proxy.id))
    {
        let policies = proxy.policies.iter_mut();
        for policy in policies.filter(|policy| ids.binary_search(&policy.meta.id).is_ok()) {
            *policy = Arc::new(AuthorizationPolicy { dry_run: false, ..(**policy).clone() });
        }
    }
    mesh
}

impl Promotion {
    pub fn json(&self) -> Value {
        let probe = self.outcome.probe(0);
        json!({
            "policies": self.policies,
            "ok": self.outcome.passed(),
            "reason": self.explanation.reason,
            "predicted": probe.predicted.map(json::answer),
            "observed": probe.observed.map(json::observation),
            "error": self.outcome.error.as_ref().or(probe.error),
        })
    }
}
