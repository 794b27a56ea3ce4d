//! Edits that reach what no request is sent to.

use super::{Gap, Gaps};
use crate::analysis::{Edits, PolicyScope, ambient, workload_pairs};
use crate::input::load::Input;
use crate::input::objects::{Object, ObjectName, Typed};
use crate::mesh::{AUTO_PASSTHROUGH, Mesh, Port, Workload, WorkloadKind, covers};

/// The kinds that run pods and are not read as workloads. A Rollout is read if it has a template.
const POD_OWNERS: [&str; 5] =
    ["Rollout", "WorkloadEntry", "WorkloadGroup", "DeploymentConfig", "ReplicationController"];

pub(super) fn add(gaps: &mut Gaps, edits: &Edits, meshes: &[Mesh; 2]) {
    let workloads = || meshes.iter().flat_map(|mesh| &mesh.workloads);
    let changed = edits.security_objects();
    let has_pod = |scope: &PolicyScope| workloads().any(|workload| scope.covers(workload));
    let of_waypoints = edits.objects.iter().flatten().flatten().filter_map(|object| {
        Some((format!("{} {}", object.kind, object.meta().id), ambient::is_served(object, meshes)?))
    });
    let of_waypoints: Vec<_> = of_waypoints.collect();
    let unattached = changed.iter().filter(|(name, scopes)| {
        let is = |is_served: bool| of_waypoints.contains(&((*name).clone(), is_served));
        is(false) || scopes.is_empty() && !is(true) || !scopes.iter().all(has_pod)
    });
    gaps.add_about(Gap::SelectsNoWorkload, unattached.map(|(name, _)| name));

    let is_routing_unchanged = edits.is_routing_unchanged();
    let ports = || workloads().flat_map(|workload| &workload.ports);
    let reaches_no_pod = |object: &&Object| match &object.typed {
        Typed::Service(service) => !workloads().any(|workload| workload.is_behind(service)),
        Typed::DestinationRule(rule) if !is_routing_unchanged => {
            let short = format!("{}.{}.svc.cluster.local", rule.host, rule.meta.namespace);
            let is_named = |port: &Port| covers(&rule.host, &port.host) || *port.host == short;
            !ports().flat_map(Port::services).any(is_named)
        }
        _ => false,
    };
    // A Namespace's label decides on the sidecars of its pods, whether or not they are in the input.
    let injection = |object: Option<&Object>| match &object?.typed {
        Typed::Namespace(namespace) => namespace.meta.labels.get("istio-injection").cloned(),
        _ => None,
    };
    let relabelled = edits.objects.iter().filter(|[old, new]| injection(*old) != injection(*new));
    let without_pods = relabelled.flatten().flatten().copied().filter(|namespace| {
        let mut owners = edits.inputs.iter().flat_map(|input| &input.pod_owners);
        !owners.any(|owner| owner.meta.namespace == namespace.meta().name)
    });
    let unattached = edits
        .with_new_spec()
        .filter(reaches_no_pod)
        .chain(without_pods)
        .chain(ambient::relabelled_without_pods(edits, meshes));
    gaps.add_about(
        Gap::SelectsNoWorkload,
        unattached.map(|object| ObjectName::of(object).in_words()),
    );

    gaps.add_about(
        Gap::WaypointWithoutWorkloads,
        ambient::changed_without_workloads(edits, meshes),
    );

    if !edits.is_egress_unchanged() || any_pod_changes_its_sidecar_resource(meshes) {
        gaps.add(Gap::EgressChanged);
    }
    let scopes: Vec<_> = changed.values().flatten().collect();
    for (input, mesh) in edits.inputs.iter().zip(meshes) {
        gaps.add_about(Gap::UnmodelledPods, unmodelled_pods(input, mesh, &scopes));
    }
    if !is_routing_unchanged {
        let second = ports().flat_map(|port| &port.other_services);
        gaps.add_about(Gap::SecondService, second.map(|port| &port.host));
    }
}

fn any_pod_changes_its_sidecar_resource(meshes: &[Mesh; 2]) -> bool {
    workload_pairs(&meshes.each_ref()).into_iter().any(|pair| {
        let [old, new] = [0, 1].map(|side| {
            let pod = &meshes[side][pair[side]?];
            // ztunnel lets every address through.
            let escapes =
                pod.kind == WorkloadKind::Ambient && meshes[side].scope_of(pod).registry_only;
            Some((
                meshes[side]
                    .sidecar_of(&pod.namespace, &pod.labels)
                    .map(|sidecar| &sidecar.meta.id),
                escapes,
            ))
        });
        old.zip(new).is_some_and(|(old, new)| old != new)
    })
}

/// The pods and ports in `scopes` that no request is sent to.
fn unmodelled_pods(input: &Input, mesh: &Mesh, scopes: &[&PolicyScope]) -> Vec<String> {
    let is_closed = |workload: &&Workload| {
        workload.unsupported.is_some()
            || !workload.hidden_ports.is_empty()
            || workload
                .ports
                .iter()
                .any(|port| port.unsupported.as_deref() == Some(AUTO_PASSTHROUGH))
    };
    let closed = mesh.workloads.iter().filter(is_closed);
    let closed = closed.filter(|workload| scopes.iter().any(|scope| scope.covers(workload)));
    let owners = input.objects.iter().filter(|object| {
        POD_OWNERS.contains(&&*object.kind)
            && !matches!(object.typed, Typed::PodOwner(_))
            && scopes.iter().any(|scope| scope.reaches(&object.meta().namespace))
    });
    let without_pods = input.services.iter().filter(|service| {
        !service.selector.is_empty()
            && scopes.iter().any(|scope| scope.holds(&service.meta.namespace, &service.selector))
            && !mesh.workloads.iter().any(|workload| workload.is_behind(service))
    });
    (closed.map(|workload| workload.short_name.to_string()))
        .chain(owners.map(|owner| format!("{} {}", owner.kind, owner.meta().id)))
        .chain(without_pods.map(|service| format!("the pods of Service {}", service.meta.id)))
        .collect()
}
