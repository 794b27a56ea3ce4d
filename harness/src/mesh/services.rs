//! The ports that Services give a workload.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::builder::{WorkloadBuilder, service_host};
use super::notes::Notes;
use super::selectors::{SelectorIndex, oldest_first};
use super::{Port, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{Pod, Service, ServiceType, TargetPort, Transport};
use crate::model::{Assumption, Omission};

fn index(input: &Input) -> SelectorIndex<Arc<Service>> {
    let services = oldest_first(&input.services, |service| &service.meta);
    let selecting = services.iter().filter(|service| {
        !service.selector.is_empty() && service.kind != ServiceType::ExternalName
    });
    SelectorIndex::new(selecting.map(|service| {
        (service.meta.namespace.as_str(), service.selector.clone(), service.clone())
    }))
}

pub(super) fn add_ports(builders: &mut [WorkloadBuilder], input: &Input, notes: &mut Notes) {
    let services = index(input);
    for WorkloadBuilder { workload, pod, .. } in builders {
        let Some(owner) = pod else { continue };
        let (mut ports, mut shadowed) = (BTreeMap::new(), Vec::new());
        for service in services.matching(&workload.namespace, &workload.labels) {
            let host = service_host(&service.meta.name, &service.meta.namespace);
            for declared in service.ports.iter().filter(|port| port.transport == Transport::Tcp) {
                let (number, protocol) = (declared.number, declared.protocol());
                let subject = || format!("{}:{number} on {}", service.meta.id, workload.name);
                let Some(target) = container_port(&owner.pod, &declared.target) else {
                    notes.add_for(workload, Omission::UnknownTargetPort, subject());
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
                workload.hides_a_port = true;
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
}

fn container_port(pod: &Pod, target: &TargetPort) -> Option<u16> {
    match target {
        TargetPort::Number(number) => Some(*number),
        TargetPort::Name(name) => (pod.ports.iter())
            .find(|port| port.name.as_ref() == Some(name) && port.transport == Transport::Tcp)
            .map(|port| port.number),
    }
}

/// A workload that only a case declares takes its ports from the case, whatever selects it.
pub(super) fn note_unused(builders: &[WorkloadBuilder], input: &Input, notes: &mut Notes) {
    let declared = builders
        .iter()
        .filter(|builder| builder.is_declared && builder.workload.kind != WorkloadKind::External);
    let mut services = None;
    for WorkloadBuilder { workload, .. } in declared {
        let services = services.get_or_insert_with(|| index(input));
        for service in services.matching(&workload.namespace, &workload.labels) {
            notes.add_for(
                workload,
                Omission::PortsFromCase,
                format!("Service {}", service.meta.id),
            );
        }
    }
}
