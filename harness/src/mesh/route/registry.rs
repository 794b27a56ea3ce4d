//! Which services a proxy knows: `exportTo`, the `Sidecar` resource's egress, and ServiceEntries.

use crate::input::objects::{EntryPort, PortProtocol, ServiceEntry, Sidecar};
use crate::mesh::{Mesh, Port, Workload, WorkloadKind};

/// Whether `pattern`, a name or `*` and a suffix, covers `host`.
pub(crate) fn covers(pattern: &str, host: &str) -> bool {
    let (pattern, host) = (pattern.to_ascii_lowercase(), host.to_ascii_lowercase());
    pattern.strip_prefix('*').map_or(pattern == host, |suffix| host.ends_with(suffix))
}

/// Higher for the pattern that wins: a name over a wildcard, then the longer suffix.
pub(super) fn specificity(pattern: &str) -> (bool, usize) {
    (!pattern.starts_with('*'), pattern.len())
}

/// Whether something in `owner` with that `exportTo` can be seen from `viewer`.
pub(crate) fn exported(export_to: &[String], owner: &str, viewer: &str) -> bool {
    let admits = |to: &String| to == "*" || to == viewer || (to == "." && owner == viewer);
    export_to.is_empty() || export_to.iter().any(admits)
}

/// The services that one proxy is told about.
pub(super) struct SidecarScope<'a> {
    pub mesh: &'a Mesh,
    pub namespace: &'a str,
    pub scope: Option<&'a Sidecar>,
}

/// The part of a ServiceEntry that a destination falls under.
pub(super) struct Entry<'a> {
    pub of: &'a ServiceEntry,
    pub host: &'a str,
    pub port: &'a EntryPort,
}

impl<'a> SidecarScope<'a> {
    pub fn has_service(&self, workload: &Workload, port: &Port) -> bool {
        workload.kind != WorkloadKind::External
            && exported(&port.export_to, &workload.namespace, self.namespace)
            && self.in_scope(&workload.namespace, &port.host, port.service_port)
    }

    /// The most specific ServiceEntry host that covers `name` on that port.
    pub fn entry(&self, name: &str, port: u16) -> Option<Entry<'a>> {
        let covering = self.entries(port).filter(|entry| covers(entry.host, name));
        covering.min_by_key(|entry| std::cmp::Reverse(specificity(entry.host)))
    }

    /// The ServiceEntry that takes a connection whose name the sidecar cannot read. It goes by the
    /// address, and an entry that has none and keeps the caller's takes the whole port.
    pub fn unnamed_entry(&self, host: &Workload, port: u16) -> Option<Entry<'a>> {
        let holds =
            |entry: &Entry| host.ip.map(|ip| entry.of.addresses.iter().any(|it| it.contains(&ip)));
        let named = self.entry(&host.name, port);
        let named = named.filter(|it| it.of.addresses.is_empty() || holds(it) != Some(false));
        let opaque = || self.entries(port).filter(|it| it.port.protocol == PortProtocol::Tcp);
        named
            .or_else(|| opaque().find(|it| holds(it) == Some(true)))
            .or_else(|| opaque().find(|it| it.of.addresses.is_empty() && it.of.keeps_address))
    }

    /// Whether any known service makes the sidecar read HTTP on that port.
    pub fn reads_http_on(&self, number: u16) -> bool {
        let reads = |protocol: PortProtocol| protocol.is_http() || protocol == PortProtocol::Auto;
        self.entries(number).any(|entry| reads(entry.port.protocol))
            || self.mesh.workloads.iter().any(|workload| {
                let port = workload.port(number);
                port.is_some_and(|port| reads(port.protocol) && self.has_service(workload, port))
            })
    }

    fn entries(&self, number: u16) -> impl Iterator<Item = Entry<'a>> {
        let entries = self.mesh.service_entries.iter();
        entries
            .filter(|of| exported(&of.export_to, &of.meta.namespace, self.namespace))
            .filter_map(move |of| Some((of, of.ports.iter().find(|it| it.number == number)?)))
            .flat_map(|(of, port)| of.hosts.iter().map(move |host| Entry { of, host, port }))
            .filter(move |entry| self.in_scope(&entry.of.meta.namespace, entry.host, number))
    }

    fn in_scope(&self, namespace: &str, host: &str, port: u16) -> bool {
        let Some(scope) = self.scope.filter(|scope| !scope.egress.is_empty()) else { return true };
        // A listener for the very port hides those for any port.
        let own = Some(port).filter(|_| scope.egress.iter().any(|it| it.port == Some(port)));
        let listeners = scope.egress.iter().filter(|it| it.port == own);
        let mut imports = listeners.flat_map(|it| &it.hosts).filter_map(|it| it.split_once('/'));
        imports.any(|(from, pattern)| {
            let from = if from == "." { self.namespace } else { from };
            (from == "*" || from == namespace) && (covers(pattern, host) || covers(host, pattern))
        })
    }
}
