//! Which of a case's external hosts are behind a ServiceEntry.

use super::{Workload, covers};
use crate::input::objects::{EntryEndpoint, EntryPort, ServiceEntry};
use crate::model::WorkloadPort;

impl EntryEndpoint {
    pub(in crate::mesh) fn is(&self, external: &Workload) -> bool {
        self.address.eq_ignore_ascii_case(&external.name)
            || self.address.parse().ok().is_some_and(|ip| Some(ip) == external.ip)
    }
}

/// Those that its `endpoints` name. Where they name none of the `hosts`, they are taken to stand for
/// the hosts that the entry covers by name or by address.
pub(super) fn entry_endpoints(
    entry: &ServiceEntry,
    host: &str,
    port: &EntryPort,
    hosts: &[&Workload],
) -> Vec<WorkloadPort> {
    let at = |external: &Workload, endpoint: Option<&EntryEndpoint>| {
        let own = external.port(port.number).map_or(port.number, |own| own.target_port);
        let stated = endpoint.and_then(|endpoint| endpoint.ports.get(&port.name).copied());
        WorkloadPort { workload: external.id, port: stated.or(port.target).unwrap_or(own) }
    };
    let named = Vec::from_iter(hosts.iter().filter_map(|external| {
        Some(at(external, Some(entry.endpoints.iter().find(|endpoint| endpoint.is(external))?)))
    }));
    let is_open =
        entry.resolution == "NONE" || !entry.endpoints.is_empty() || entry.selector.is_some();
    if !named.is_empty() || entry.resolution == "STATIC" && !is_open {
        return named;
    }
    // With no endpoints, a proxy resolves the host itself.
    let has_address = |external: &Workload| {
        is_open
            && external.ip.is_some_and(|ip| entry.addresses.iter().any(|block| block.contains(&ip)))
    };
    let covered =
        hosts.iter().filter(|external| covers(host, &external.name) || has_address(external));
    covered.map(|external| at(external, entry.endpoints.first())).collect()
}
