//! Plain requests between the workloads of a mesh, which try how calls find their way.

use serde_json::{Value, json};

use super::callable::{Callable, Target, name, served_host};
use super::raw_case::object;
use super::rng::Rng;
use crate::mesh::{Mesh, WorkloadKind};

/// A policy that decides nothing, and makes each answer say whether the caller came with mTLS.
pub(super) fn identity_audit(mesh: &Mesh) -> Value {
    let spec = json!({"action": "AUDIT", "rules": [{"from": [{"source": {"principals": ["*"]}}]}]});
    object("AuthorizationPolicy", &mesh.config.root_namespace, "has-identity", spec)
}

/// Every workload calls every port, and then some ports in an unusual way.
pub(super) fn matrices(callable: &Callable, rng: &mut Rng) -> Vec<Value> {
    let callers = callable.callers.iter().map(|caller| &*caller.short_name);
    let callers: Vec<_> = callers.chain(["unmeshed"]).collect();
    let targets = Vec::from_iter(callable.targets.iter().copied().map(name));
    let mut matrices = vec![json!({"from": callers, "to": targets})];
    matrices.extend(rng.several((3, 5), |rng| {
        let mut matrix = unusual(callable, rng.pick(&callable.targets), rng);
        matrix["from"] = json!(callers);
        matrix
    }));
    matrices
}

fn unusual(callable: &Callable, target @ (workload, port): Target, rng: &mut Rng) -> Value {
    let mut matrix = json!({"to": name(target)});
    let via = callable.via(target, rng);
    let is_pod = matches!(
        workload.kind,
        WorkloadKind::Sidecar | WorkloadKind::Ambient | WorkloadKind::Unmeshed
    );
    if let Some(via) = via {
        matrix["via"] = name(via).into();
    } else if is_pod && rng.chance(30) {
        matrix["to"] = format!("{}:{}", workload.short_name, port.target_port).into();
        matrix["direct"] = true.into();
    }
    let host = match served_host(via.unwrap_or(target), rng) {
        Some(host) => Some(host),
        None if rng.chance(50) => {
            let named = if rng.chance(50) { target } else { rng.pick(&callable.targets) };
            Some(service_name(named, rng))
        }
        None => None,
    };
    let protocol = rng.chance(45).then(|| rng.pick(&["http1", "http2", "tcp", "tls"]));
    let is_stream = protocol.map_or(port.protocol.is_tls(), |name| !name.starts_with("http"));
    matrix[if is_stream { "sni" } else { "host" }] = json!(host);
    matrix["protocol"] = json!(protocol);
    matrix
}

/// A name under which DNS may know one of the Services of a port.
fn service_name((_, port): Target, rng: &mut Rng) -> String {
    let host = &rng.pick(&Vec::from_iter(port.services())).host;
    let labels: Vec<_> = host.split('.').collect();
    match rng.between(0, 9) {
        0 => format!("pod-0.{host}"),
        1..=4 => labels[..rng.between(1, labels.len())].join("."),
        _ => host.to_string(),
    }
}
