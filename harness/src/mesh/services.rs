//! The ports that Services give a workload.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::builder::{WorkloadBuilder, service_host};
use super::notes::Notes;
use super::selectors::{SelectorIndex, oldest_first};
use super::{Port, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{Pod, Service, ServiceType, TargetPort, Transport};
use crate::model::source::{Diagnostic, Diagnostics, quoted};
use crate::model::{Assumption, Omission, Text};

fn index(input: &Input) -> SelectorIndex<Arc<Service>> {
    let services = oldest_first(&input.services, |service| &service.meta);
    let selecting = services.iter().filter(|service| selects_pods(service));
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
    for WorkloadBuilder { workload, pod, is_declared, stated_ports } in builders {
        if pod.is_none() && !*is_declared || workload.kind == WorkloadKind::External {
            continue;
        }
        let (mut ports, mut shadowed) = (BTreeMap::new(), Vec::new());
        for service in services.matching(&workload.namespace, &workload.labels) {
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
                // The oldest Service that leads to a container port sets its protocol. See
                // `getFilterChainsByServicePort` in
                // istio/pilot/pkg/networking/core/listener_inbound.go.
                workload.inbound.entry(target).or_insert(protocol);
                let port = Port {
                    target_port: target,
                    headless: service.headless,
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
                held.headless |= port.headless;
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
