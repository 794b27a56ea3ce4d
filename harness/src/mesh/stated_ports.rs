//! A case's `ports`, applied to those that Services and Gateways give a workload.

use std::collections::BTreeMap;

use super::builder::WorkloadBuilder;
use super::{Server, Workload, WorkloadKind};
use crate::input::case::PortSpec;
use crate::input::objects::PortProtocol;
use crate::model::source::{Diagnostic, Diagnostics};

/// Of a declared workload that states no port and gets none from the input.
const DEFAULT_PORT: u16 = 8080;

/// Each stated port replaces the discovered one of its number, and the others stay.
pub(super) fn apply(builders: &mut [WorkloadBuilder], has_routes: bool) -> Result<(), Diagnostics> {
    let mut errors = Diagnostics::new();
    for WorkloadBuilder { workload, is_declared, stated_ports, has_written_servers, .. } in builders
    {
        let default = (*is_declared && workload.ports.is_empty()).then(|| PortSpec {
            number: DEFAULT_PORT,
            protocol: PortProtocol::Http,
            target: None,
            tls: None,
            span: workload.span.clone(),
        });
        let stated = stated_ports.as_deref().unwrap_or(default.as_slice());
        // Routes bind to a Gateway's servers, so with routes a stated port adds no server beside them.
        errors.extend(merge(workload, stated, *has_written_servers && has_routes).err());
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn merge(
    workload: &mut Workload,
    stated: &[PortSpec],
    keeps_servers: bool,
) -> Result<(), Diagnostic> {
    let mut ports: BTreeMap<_, _> =
        workload.ports.drain(..).map(|port| (port.number, port)).collect();
    let mut listeners = BTreeMap::new();
    for spec in stated {
        let port = ports
            .entry(spec.number)
            .or_insert_with(|| workload.own_port(spec.number, spec.protocol));
        (port.protocol, port.service_protocol, port.unsupported) = (spec.protocol, None, None);
        port.target_port = spec.target.unwrap_or(port.target_port);
        if workload.kind == WorkloadKind::Gateway {
            port.servers = servers(spec, &workload.gateway_name(), &port.servers, keeps_servers)?;
        }
        // When two ports lead to one container port, the first sets its protocol, as the older
        // of two Services does.
        let (_, servers) =
            listeners.entry(port.target_port).or_insert((spec.protocol, port.servers.clone()));
        if *servers != port.servers {
            let message =
                format!("container port {} already has another kind of server", port.target_port);
            return Err(
                Diagnostic::at(&spec.span, message).help("give this port its own `targetPort`")
            );
        }
    }
    for port in ports.values_mut().filter(|_| workload.kind == WorkloadKind::Gateway) {
        if let Some((_, servers)) = listeners.get(&port.target_port) {
            (port.servers, port.unsupported) = (servers.clone(), None);
        }
    }
    workload
        .inbound
        .extend(listeners.into_iter().map(|(target, (protocol, _))| (target, protocol)));
    workload.inbound.retain(|target, _| {
        stated.is_empty() || ports.values().any(|port| port.target_port == *target)
    });
    workload.ports = ports.into_values().collect();
    Ok(())
}

/// The servers of a stated port. Those of the input's Gateways stay if they are of the stated kind.
fn servers(
    spec: &PortSpec,
    gateway: &str,
    known: &[Server],
    keeps_servers: bool,
) -> Result<Vec<Server>, Diagnostic> {
    if spec.protocol == PortProtocol::Auto {
        let error = Diagnostic::at(&spec.span, "a gateway does not sniff protocols");
        return Err(error.help("write `http`, `https`, `tls` or `tcp`"));
    }
    let stated = Server::for_any_host(gateway, spec.number, spec.protocol, spec.tls);
    if !keeps_servers {
        return Ok(vec![stated]);
    }
    let served = |server: &Server| Server { is_alpha: false, ..server.clone() };
    let mut servers: Vec<_> = known.iter().map(served).collect();
    let is_of_kind = |server: &Server| {
        server.tls.is_some() == stated.tls.is_some()
            && (spec.tls.is_none() || server.tls == spec.tls)
    };
    if !servers.iter().any(|server| {
        is_of_kind(server) && (server.tls.is_some() || server.reads_http == stated.reads_http)
    }) {
        servers.truncate(1);
        servers.iter_mut().for_each(|server| {
            *server = Server { binding: server.binding.clone(), ..stated.clone() }
        });
    }
    Ok(servers)
}
