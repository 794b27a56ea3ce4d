//! Changes that reach what no request is sent to.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::Scope;
use crate::analysis::unchanged;
use crate::input::load::Input;
use crate::input::objects::{Service, selects};
use crate::mesh::{AUTO_PASSTHROUGH, Mesh, Workload};
use crate::model::some_of;

/// The kinds that run pods and are not read as workloads.
const POD_OWNERS: [&str; 4] =
    ["Rollout", "WorkloadEntry", "DeploymentConfig", "ReplicationController"];

/// `changed` has the scopes of each security object that differs.
pub(crate) fn doubts(
    inputs: &[Input; 2],
    meshes: &[Mesh; 2],
    changed: &BTreeMap<String, Vec<Scope>>,
    routes_alike: bool,
) -> Vec<String> {
    let workloads = || meshes.iter().flat_map(|mesh| &mesh.workloads);
    let mut doubts = Vec::new();

    let reaches = |scope: &Scope| workloads().any(|it| scope.covers(it));
    let idle =
        changed.iter().filter(|(_, scopes)| scopes.is_empty() || !scopes.iter().all(reaches));
    let idle = some_of(idle.map(|(name, _)| name));
    if !idle.is_empty() {
        doubts.push(format!("what changed selects no workload in the input: {idle}"));
    }
    if !unchanged::leaves_alike(meshes.each_ref()) {
        doubts.push("egress changes, and calls to hosts outside the input are not tried".into());
    }

    let scopes: Vec<_> = changed.values().flatten().collect();
    let unseen = inputs.iter().zip(meshes).flat_map(|(input, mesh)| unseen(input, mesh, &scopes));
    let unseen = some_of(unseen.collect::<BTreeSet<_>>());
    if !unseen.is_empty() {
        doubts.push(format!("what changed may select workloads that are not modelled: {unseen}"));
    }

    let twins = workloads().flat_map(|it| &it.ports).flat_map(|it| &it.other_services);
    let twins = some_of(twins.map(|it| &it.host).collect::<BTreeSet<_>>());
    if !routes_alike && !twins.is_empty() {
        doubts.push(format!(
            "callers dial anew, and a second Service on one port is not tried: {twins}"
        ));
    }
    doubts
}

/// The pods and ports in `scopes` that no request is sent to.
fn unseen(input: &Input, mesh: &Mesh, scopes: &[&Scope]) -> Vec<String> {
    let is_closed = |it: &&Workload| {
        it.unsupported.is_some()
            || it.hides_a_port
            || it.ports.iter().any(|port| port.unsupported.as_deref() == Some(AUTO_PASSTHROUGH))
    };
    let closed = mesh.workloads.iter().filter(is_closed);
    let closed = closed.filter(|it| scopes.iter().any(|scope| scope.covers(it)));
    let owners = input.unmodelled.iter().filter(|it| {
        POD_OWNERS.contains(&&*it.kind)
            && scopes.iter().any(|scope| scope.reaches(&it.meta.namespace))
    });
    let empty = input.services.iter().filter(|service| {
        let Service { meta, selector, .. } = &***service;
        let is_its_pod =
            |it: &Workload| it.namespace == meta.namespace && selects(selector, &it.labels);
        !selector.is_empty()
            && scopes.iter().any(|scope| scope.holds(&meta.namespace, selector))
            && !mesh.workloads.iter().any(is_its_pod)
    });
    (closed.map(|it| it.short_name.to_string()))
        .chain(owners.map(|it| format!("{} {}", it.kind, it.meta.id)))
        .chain(empty.map(|it| format!("the pods of Service {}", it.meta.id)))
        .collect()
}
