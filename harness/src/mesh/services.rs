//! The ports that Services give a workload.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::builder::{WorkloadBuilder, service_host};
use super::endpoints::ListedEndpoints;
use super::notes::Notes;
use super::selectors::SelectorIndex;
use super::{Port, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{ObjectMeta, Pod, Service, ServiceType, TargetPort, Transport};
use crate::model::source::{Diagnostic, Diagnostics, quoted};
use crate::model::{Assumption, Omission, Text};

/// Of the services that lead to a container port, the oldest sets its protocol, and of two that are
/// equally old the one whose full host sorts first. See `SetServiceTargets` in
/// istio/pilot/pkg/model/context.go, and `getFilterChainsByServicePort` in
/// istio/pilot/pkg/networking/core/listener_inbound.go.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seniority(i64, Text);

impl Seniority {
    fn new(meta: &ObjectMeta, host: Text) -> Self {
        Self(meta.created.unwrap_or(i64::MAX), host)
    }

    fn of(service: &Service) -> Self {
        Self::new(&service.meta, service_host(&service.meta.name, &service.meta.namespace))
    }
}

fn index(input: &Input) -> SelectorIndex<Arc<Service>> {
    let selecting = input.services.iter().filter(|service| selects_pods(service));
    SelectorIndex::new(selecting.map(|service| {
        (service.meta.namespace.as_str(), service.selector.clone(), service.clone())
    }))
}

pub(super) fn add_ports(
    builders: &mut [WorkloadBuilder],
    input: &Input,
    notes: &mut Notes,
) -> Result<(), Diagnostics> {
    let (services, mut errors) = (index(input), Diagnostics::new());
    let endpoints = ListedEndpoints::new(input);
    for builder in builders {
        let listing = endpoints.of(builder);
        let WorkloadBuilder { workload, pod, is_declared, stated_ports, protocol_sources, .. } =
            builder;
        if pod.is_none() && !*is_declared
            || matches!(workload.kind, WorkloadKind::External | WorkloadKind::Waypoint)
        {
            continue;
        }
        let (mut ports, mut shadowed) = (BTreeMap::new(), Vec::new());
        let mut leading_here: Vec<_> =
            services.matching(&workload.namespace, &workload.labels).collect();
        let is_selected = !leading_here.is_empty();
        leading_here.extend(&listing);
        leading_here.sort_by_cached_key(|service| Seniority::of(service));
        for service in leading_here {
            let host = service_host(&service.meta.name, &service.meta.namespace);
            for declared in service.ports.iter().filter(|port| port.transport == Transport::Tcp) {
                let (number, protocol) = (declared.number, declared.protocol());
                let target = match (&declared.target, *pod) {
                    (TargetPort::Number(target), _) => Some(*target),
                    (TargetPort::Name(name), Some(owner)) => named_port(&owner.pod, name),
                    (TargetPort::Name(name), None) => {
                        let stated =
                            stated_ports.iter().flatten().find(|port| port.number == number);
                        let target = stated.and_then(|port| port.target);
                        if target.is_none() {
                            errors.push(unknown_port_name(workload, service, number, name));
                        }
                        target
                    }
                };
                let Some(target) = target else {
                    let subject = format!("{}:{number} on {}", service.meta.id, workload.name);
                    notes.add_for(workload, Omission::UnknownTargetPort, subject);
                    continue;
                };
                // istiod looks at listed endpoints only for a pod that no Service selects. See
                // `GetProxyServiceTargets` in
                // istio/pilot/pkg/serviceregistry/kube/controller/controller.go.
                if selects_pods(service) || !is_selected {
                    workload.inbound.entry(target).or_insert(protocol);
                    protocol_sources.entry(target).or_insert_with(|| Seniority::of(service));
                }
                let port = Port {
                    target_port: target,
                    headless: service.headless,
                    service_protocol: Some(protocol),
                    host: host.clone(),
                    export_to: service.export_to.clone(),
                    ..workload.own_port(number, protocol)
                };
                // If Services share a port number, the one with the workload's name keeps it, and
                // otherwise the oldest.
                let loser = match ports.entry(number) {
                    Entry::Vacant(free) => {
                        free.insert(port);
                        continue;
                    }
                    Entry::Occupied(mut held) if service.meta.name == workload.name => {
                        held.insert(port)
                    }
                    Entry::Occupied(_) => port,
                };
                shadowed.push(loser);
            }
        }
        for port in shadowed {
            if let Some(held) = ports.values_mut().find(|held| held.target_port == port.target_port)
            {
                held.other_services.push(port);
                continue;
            }
            let service = format!(
                "{}:{}",
                port.host.split('.').next().unwrap_or_default(),
                port.service_port
            );
            if workload.kind == WorkloadKind::Gateway || ports.contains_key(&port.target_port) {
                workload.hidden_ports.push(port);
                notes.add_for(
                    workload,
                    Omission::HiddenServicePort,
                    format!("{service} on {}", workload.full_name()),
                );
            } else {
                let name = format!("{}:{}", workload.full_name(), port.target_port);
                notes.add_for(
                    workload,
                    Assumption::SharedServicePort,
                    format!("{name} is {service}"),
                );
                ports.insert(port.target_port, Port { number: port.target_port, ..port });
            }
        }
        workload.ports = ports.into_values().collect();
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// A ServiceEntry with a `workloadSelector` sets the protocols of its pods' ports as a Service does.
pub(super) fn add_entry_protocols(builders: &mut [WorkloadBuilder], input: &Input) {
    let entries =
        SelectorIndex::new(input.service_entries.iter().filter_map(|entry| {
            Some((entry.meta.namespace.as_str(), entry.selector.clone()?, entry))
        }));
    for WorkloadBuilder { workload, protocol_sources, .. } in builders {
        if workload.kind != WorkloadKind::Sidecar {
            continue;
        }
        for entry in entries.matching(&workload.namespace, &workload.labels) {
            let Some(host) = entry.hosts.iter().min() else { continue };
            let seniority = Seniority::new(&entry.meta, host.as_str().into());
            for port in &entry.ports {
                let target = port.target.unwrap_or(port.number);
                let takes_over = match protocol_sources.get(&target) {
                    Some(holder) => seniority < *holder,
                    None => !workload.inbound.contains_key(&target),
                };
                if takes_over {
                    workload.inbound.insert(target, port.protocol);
                    protocol_sources.insert(target, seniority.clone());
                }
            }
        }
    }
}

/// Its Services still lead to the pod, but no proxy knows them, its own sidecar included.
pub(super) fn hide_from_istiod(workload: &mut Workload) {
    let nowhere = || vec!["~".to_owned()];
    workload.inbound.clear();
    if matches!(workload.kind, WorkloadKind::Ambient | WorkloadKind::Waypoint) {
        workload.unsupported = Some(
            "ztunnel does not know it, as `discoverySelectors` leave out its namespace".into(),
        );
    }
    for port in &mut workload.ports {
        port.export_to = nowhere();
        port.other_services.iter_mut().for_each(|other| other.export_to = nowhere());
    }
}

/// The Services whose selectors match none of the workloads.
pub(super) fn without_pods(input: &Input, workloads: &[Workload]) -> Vec<Text> {
    let services = index(input);
    let used: HashSet<_> = (workloads.iter())
        .flat_map(|workload| services.matching(&workload.namespace, &workload.labels))
        .map(|service| &service.meta.id)
        .collect();
    let selecting = input.services.iter().filter(|service| selects_pods(service));
    selecting.map(|service| &service.meta.id).filter(|id| !used.contains(id)).cloned().collect()
}

fn selects_pods(service: &Service) -> bool {
    !service.selector.is_empty() && service.kind != ServiceType::ExternalName
}

fn named_port(pod: &Pod, name: &str) -> Option<u16> {
    let mut ports = pod.ports.iter().filter(|port| port.transport == Transport::Tcp);
    ports.find(|port| port.name.as_deref() == Some(name)).map(|port| port.number)
}

/// A workload that only a case declares has no containers to look the name up in.
fn unknown_port_name(workload: &Workload, service: &Service, port: u16, name: &str) -> Diagnostic {
    let message = format!(
        "the Service {} sends port {port} to a container port named {}, but `{}` is in no manifest \
         that says which that is",
        service.meta.id,
        quoted(name),
        workload.name
    );
    Diagnostic::at(&workload.span, message)
        .help(format!("give it `ports: {{{port}: {{protocol: PROTOCOL, targetPort: NUMBER}}}}`"))
}
