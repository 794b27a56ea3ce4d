//! What a comparison must know of waypoints.

use std::collections::BTreeSet;

use super::Edits;
use super::differing::DifferingRules;
use super::unchanged::{has_same_jwt_rules, providers};
use crate::input::objects::{Action, ExtensionProvider, Object, Typed};
use crate::mesh::{Mesh, Port, ProxyKind, Workload, WorkloadKind};

/// The waypoint of one address, and whether gateways use it too.
type Way<'m> = (Option<&'m Workload>, bool);

/// The labels that enrol a pod, or that bind it or a Service to a waypoint.
pub(super) const LABELS: &[&str] = &[
    "istio.io/dataplane-mode",
    "istio.io/ingress-use-waypoint",
    "istio.io/use-waypoint",
    "istio.io/use-waypoint-namespace",
    "istio.io/waypoint-for",
];

/// Whether Services that share one of the workload's ports differ in their waypoint or its
/// policies. Only the first of them is called.
pub(super) fn has_uncalled_waypoint(mesh: &Mesh, workload: &Workload) -> bool {
    let way = |port: &Port| {
        let service = mesh.registry.service_of(port)?;
        let is_for_gateways = mesh.waypoint_for(ProxyKind::Gateway, service).is_some();
        Some((std::ptr::from_ref(mesh.waypoint_of(service)?), is_for_gateways))
    };
    workload
        .ports
        .iter()
        .any(|port| port.other_services.iter().any(|other| way(other) != way(port)))
}

/// Whether the same calls to a workload cross a waypoint, and fare the same there.
pub(super) fn are_waypoints_unchanged(meshes: [&Mesh; 2], workloads: [&Workload; 2]) -> bool {
    let [before, after] = [0, 1].map(|side| {
        let (mesh, pod) = (meshes[side], workloads[side]);
        let services = pod.service_ports().flat_map(|port| mesh.registry.named(&port.host));
        let of_services = services.map(|service| {
            (mesh.waypoint_of(service), mesh.waypoint_for(ProxyKind::Gateway, service).is_some())
        });
        Vec::from_iter(of_services.chain([(mesh.waypoint_of_pod(pod.id), false)]))
    });
    let has_none = |ways: &[Way]| ways.iter().all(|(waypoint, _)| waypoint.is_none());
    let is_same = |(old, new): (&Way, &Way)| match (old.0, new.0) {
        (Some(was), Some(is)) => {
            let reads_sni = |side: usize, waypoint: &Workload| {
                let reads = |port: &Port| meshes[side].inspects_tls(waypoint.id, port.service_port);
                Vec::from_iter(workloads[side].service_ports().map(reads))
            };
            old.1 == new.1
                && decides_alike(meshes, [was, is])
                && reads_sni(0, was) == reads_sni(1, is)
        }
        (was, is) => was.is_none() && is.is_none(),
    };
    has_none(&before) && has_none(&after)
        || before.len() == after.len() && before.iter().zip(&after).all(is_same)
}

/// The Services and ServiceEntries that no request is sent to, as they have no workload in the input,
/// and whose calls may fare differently at a waypoint.
pub(super) fn changed_without_workloads<'m>(
    edits: &Edits,
    meshes: &'m [Mesh; 2],
) -> Vec<&'m String> {
    let [before, after] = meshes.each_ref().map(|mesh| {
        let pods = mesh.workloads.iter().filter(|pod| pod.kind == WorkloadKind::Ambient);
        (&mesh.ambient.namespaces, BTreeSet::from_iter(pods.map(|pod| (&pod.namespace, &pod.name))))
    });
    let has_same_callers = before == after;
    let has_changed = |name: &&String| {
        let guards = meshes.each_ref().map(|mesh| {
            let view = mesh.ambient.without_workloads.get(*name)?.map(|at| &mesh.ambient.views[at]);
            let is_idle = |view: &Workload| view.policies.is_empty() && view.jwt_rules.is_empty();
            (!view.is_some_and(is_idle)).then_some(view)
        });
        match guards {
            [None, None] => false,
            [Some(Some(old)), Some(Some(new))] => {
                !(has_same_callers && decides_alike(meshes.each_ref(), [old, new]))
            }
            [Some(None), Some(None)] => !(has_same_callers && edits.security_objects().is_empty()),
            _ => true,
        }
    };
    meshes
        .iter()
        .flat_map(|mesh| mesh.ambient.without_workloads.keys())
        .filter(has_changed)
        .collect()
}

fn decides_alike(meshes: [&Mesh; 2], waypoints: [&Workload; 2]) -> bool {
    let [before, after] = [0, 1].map(|side| {
        let (mesh, waypoint) = (meshes[side], waypoints[side]);
        let has_allow = waypoint
            .policies
            .iter()
            .any(|policy| policy.action == Action::Allow && !policy.dry_run);
        let asked = providers(mesh, waypoint).into_iter().map(|provider| {
            Some((
                ExtensionProvider { span: waypoints[0].span.clone(), ..provider?.clone() },
                mesh.reaches_provider(waypoint, provider?),
            ))
        });
        (&waypoint.identity, waypoint.ip, has_allow, Vec::from_iter(asked))
    });
    before == after
        && has_same_jwt_rules(waypoints)
        && DifferingRules::of(waypoints.map(Some)).is_empty()
}

/// Whether an object has `targetRefs` that only a waypoint serves and, if so, whether each of those
/// leads to a workload in one of the meshes.
pub(super) fn is_served(object: &Object, meshes: &[Mesh; 2]) -> Option<bool> {
    let attachment = match &object.typed {
        Typed::Policy(policy) => &policy.attachment,
        Typed::RequestAuthentication(authentication) => &authentication.attachment,
        _ => return None,
    };
    let mut targets =
        attachment.targets.iter().filter(|target| target.kind != "Gateway").peekable();
    targets.peek()?;
    Some(targets.all(|target| {
        meshes.iter().any(|mesh| {
            let host = format!("{}.{}.svc.cluster.local", target.name, object.meta().namespace);
            match &*target.kind {
                "Service" => mesh.registry.named(&host).any(|service| {
                    !service.endpoints.is_empty() && mesh.waypoint_of(service).is_some()
                }),
                "GatewayClass" => mesh
                    .workloads
                    .iter()
                    .any(|pod| mesh.waypoints_in_front_of(pod.id).next().is_some()),
                _ => false,
            }
        })
    }))
}

/// The Namespaces and Services whose [`LABELS`] change, and that have no pod in the input.
pub(super) fn relabelled_without_pods<'i>(
    edits: &Edits<'i>,
    meshes: &[Mesh; 2],
) -> Vec<&'i Object> {
    let labels = |object: Option<&'i Object>| {
        Vec::from_iter(LABELS.iter().map(|key| object?.meta().labels.get(*key)))
    };
    let pods =
        || meshes.iter().flat_map(|mesh| &mesh.workloads).filter(|pod| pod.runs_an_application());
    let lacks_pods = |object: &&Object| match &object.typed {
        Typed::Namespace(namespace) => pods().all(|pod| pod.namespace != namespace.meta.name),
        Typed::Service(service) => !pods().any(|pod| pod.is_behind(service)),
        _ => false,
    };
    edits
        .objects
        .iter()
        .filter(|[old, new]| labels(*old) != labels(*new))
        .flatten()
        .flatten()
        .copied()
        .filter(lacks_pods)
        .collect()
}
