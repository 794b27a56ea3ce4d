//! The workloads that a case declares under `workloads`.

use serde_json::{Map, Value, json};

use super::{Origin, RandomMesh, RandomPort, RandomWorkload};
use crate::commands::fuzz::names::V4;
use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

const CHAINS: [&[&str]; 4] =
    [&["ALLOW", "DENY"], &["DENY"], &["ALLOW", "AUDIT", "DENY"], &["DENY", "CUSTOM", "ALLOW"]];

/// A workload's `ip`. Those of external hosts route, so no two are the same.
pub(super) fn address(name: &str, kind: WorkloadKind, rng: &mut Rng) -> Option<&'static str> {
    match kind {
        WorkloadKind::External if name.starts_with("api") => rng.chance(60).then_some("198.18.0.1"),
        WorkloadKind::External => rng.chance(60).then_some("198.18.1.1"),
        _ => rng.chance(40).then(|| rng.pick(V4)),
    }
}

impl RandomMesh {
    pub(super) fn declared_workloads(&self, rng: &mut Rng) -> Map<String, Value> {
        let declared = self.workloads.iter().filter(|pod| pod.origin == Origin::Declared);
        declared.map(|pod| (pod.name.into(), entry(pod, rng))).collect()
    }
}

fn entry(workload: &RandomWorkload, rng: &mut Rng) -> Value {
    let port = |&RandomPort { number, target, protocol, tls }| {
        (number.to_string(), json!({"protocol": protocol, "targetPort": target, "tls": tls}))
    };
    let ports: Map<_, _> = workload.ports.iter().map(port).collect();
    let mut entry = json!({"kind": workload.kind.to_string(), "ip": workload.ip, "ports": ports});
    if rng.chance(8) {
        entry["status"] = rng.pick(&[403, 404, 503, 204]).into();
    }
    if workload.kind == WorkloadKind::External {
        return entry;
    }
    entry["namespace"] = workload.namespace.into();
    entry["serviceAccount"] = workload.account.into();
    if workload.kind == WorkloadKind::Unmeshed {
        return entry;
    }
    if workload.kind == WorkloadKind::Gateway {
        entry["numTrustedProxies"] = rng.pick(&[0, 0, 1, 2]).into();
    }
    entry["chain"] = json!(rng.chance(10).then(|| rng.pick(&CHAINS)));
    rng.with_some(entry, [(3, "impostor", json!("shop/intruder"))])
}
