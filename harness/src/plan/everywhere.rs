//! What `to: everywhere` stands for. A port that may be open and cannot be called is an error.

use std::collections::{BTreeMap, BTreeSet};

use super::Messages;
use super::targets::target_of;
use crate::input::objects::Object;
use crate::mesh::{AUTO_PASSTHROUGH, Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Span};
use crate::model::{Assumption, Note, Target, some_of};

/// What cannot be called, and the way out.
type Gap = (String, String);

/// Each Service port, or with `direct` the container port behind it, less the proxy's own.
pub(super) fn listed_ports(mesh: &Mesh, direct: bool) -> Vec<Target> {
    targets(mesh, |workload| {
        let ports = workload
            .ports
            .iter()
            .filter(|port| port.unsupported.is_none() && !workload.is_proxy_port(port.target_port));
        ports.map(|port| if direct { port.target_port } else { port.number }).collect()
    })
}

/// Each container port that no Service leads to. Only `direct` reaches one.
pub(super) fn unlisted_ports(mesh: &Mesh) -> Vec<Target> {
    targets(mesh, Workload::unlisted_ports)
}

fn targets(mesh: &Mesh, ports: impl Fn(&Workload) -> BTreeSet<u16>) -> Vec<Target> {
    let callable = pods(mesh).filter(|workload| workload.unsupported.is_none());
    callable
        .flat_map(|workload| ports(workload).into_iter().map(|port| target_of(workload, port)))
        .collect()
}

fn pods(mesh: &Mesh) -> impl Iterator<Item = &Workload> {
    mesh.workloads.iter().filter(|workload| workload.runs_an_application())
}

/// Reports whatever the lists above lack. `through_services` is false if all calls are `direct`.
pub(super) fn report_gaps(
    mesh: &Mesh,
    through_services: bool,
    span: &Span,
    messages: &mut Messages,
) {
    let mut refuse = |(what, help): Gap| {
        let message = format!("`everywhere` cannot call {what}");
        messages.errors.push(Diagnostic::at(span, message).help(help));
    };
    unread_kinds(mesh).for_each(&mut refuse);
    let (mut left_out, mut portless) = (Vec::new(), Vec::new());
    for workload in pods(mesh) {
        let name = &workload.short_name;
        match &workload.unsupported {
            Some(reason) if workload.has_mixed_pods() => {
                refuse((format!("`{name}`: {reason}"), "or list the targets under `to`".into()));
            }
            Some(_) => left_out.push(name.clone()),
            None => {
                auto_passthrough(workload).into_iter().for_each(&mut refuse);
                hidden_ports(workload).filter(|_| through_services).for_each(&mut refuse);
                let unserved = workload.ports.iter().filter(|port| {
                    port.unsupported.is_some() && !workload.is_proxy_port(port.target_port)
                });
                left_out.extend(unserved.map(|port| target_of(workload, port.number).name));
                if workload.ports.is_empty() && workload.unlisted_ports().is_empty() {
                    portless.push(name.clone());
                }
            }
        }
    }
    let lists = [
        (Assumption::EverywhereLeavesOut, &left_out),
        (Assumption::EverywhereLacksPorts, &portless),
        (Assumption::EverywhereLacksPods, &mesh.services_without_pods),
    ];
    for (kind, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
        messages.assume(Note::about(kind, names));
    }
}

fn unread_kinds(mesh: &Mesh) -> impl Iterator<Item = Gap> {
    let mut by_kind = BTreeMap::<_, Vec<&Object>>::new();
    for object in mesh.unread_workloads() {
        by_kind.entry(&object.kind).or_default().push(object);
    }
    by_kind.into_iter().map(|(kind, objects)| {
        let names = some_of(objects.iter().map(|object| &object.meta().id));
        let ignored = match objects[..] {
            [only] => format!("{kind}/{}", only.meta().id),
            _ => kind.to_string(),
        };
        let help = format!(
            "declare a workload of the same name under `workloads`, with its labels and its \
             account, or add `ignore: [{ignored}]`"
        );
        (format!("the {kind} {names}, because that kind is not read as a workload"), help)
    })
}

fn auto_passthrough(gateway: &Workload) -> Option<Gap> {
    let mut ports = gateway.ports.iter();
    let port = ports.find(|port| port.unsupported.as_deref() == Some(AUTO_PASSTHROUGH))?;
    let what = format!("`{}`: {AUTO_PASSTHROUGH}", target_of(gateway, port.number).name);
    let ids: Vec<_> = gateway.auto_passthrough.iter().map(|id| format!("Gateway/{id}")).collect();
    Some((what, format!("list the targets under `to`, or add `ignore: [{}]`", ids.join(", "))))
}

/// A gateway listens only where it has a server, and each such port is among its `ports`.
fn hidden_ports(workload: &Workload) -> impl Iterator<Item = Gap> {
    let is_hidden = |target_port| {
        workload.kind != WorkloadKind::Gateway && workload.port_leading_to(target_port).is_none()
    };
    workload.hidden_ports.iter().filter(move |port| is_hidden(port.target_port)).map(|port| {
        let (name, protocol, target) = (&workload.short_name, port.protocol, port.target_port);
        let what = format!(
            "`{}:{}`, because both its number and its container port {target} are taken by other \
             Service ports of `{name}`",
            port.host, port.service_port
        );
        let help = format!(
            "give it a free number under `workloads`: \
             `{name}: {{ports: {{NUMBER: {{protocol: {protocol}, targetPort: {target}}}}}}}`"
        );
        (what, help)
    })
}
