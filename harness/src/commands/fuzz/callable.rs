//! What a random mesh lets a probe name.

use super::rng::Rng;
use crate::mesh::{Mesh, Port, Workload, WorkloadKind};

/// A port of a workload.
pub(super) type Target<'m> = (&'m Workload, &'m Port);

/// `WORKLOAD:PORT`.
pub(super) fn name((workload, port): Target) -> String {
    format!("{}:{}", workload.short_name, port.number)
}

/// The callers and targets of a mesh. They are read from the built mesh, because its objects decide
/// which pods have a sidecar, what a port is called, and whether a gateway serves it.
pub(super) struct Callable<'m> {
    pub mesh: &'m Mesh,
    /// Never empty.
    pub callers: Vec<&'m Workload>,
    /// Never empty.
    pub targets: Vec<Target<'m>>,
    /// Those of the targets that can be a `via`.
    pub gateways: Vec<Target<'m>>,
}

impl<'m> Callable<'m> {
    pub fn new(mesh: &'m Mesh) -> Self {
        let workloads = || mesh.workloads.iter().filter(|pod| pod.unsupported.is_none());
        let calls =
            |pod: &&Workload| pod.runs_an_application() && pod.kind != WorkloadKind::Gateway;
        let ports = workloads().flat_map(|pod| pod.ports.iter().map(move |port| (pod, port)));
        let targets: Vec<_> = ports.filter(|(_, port)| port.unsupported.is_none()).collect();
        let gateways = targets.iter().filter(|(pod, _)| pod.kind == WorkloadKind::Gateway);
        let gateways = gateways.copied().collect();
        Self { mesh, callers: workloads().filter(calls).collect(), targets, gateways }
    }

    /// Perhaps a gateway for a request to `target`.
    pub fn via(&self, (target, _): Target, rng: &mut Rng) -> Option<Target<'m>> {
        let can_cross = target.kind != WorkloadKind::Gateway && !self.gateways.is_empty();
        (can_cross && rng.chance(50)).then(|| rng.pick(&self.gateways))
    }
}

/// A host that one of the servers of a gateway's port is for, unless that server takes any.
pub(super) fn served_host((_, port): Target, rng: &mut Rng) -> Option<String> {
    let hosts: Vec<_> = port.servers.iter().flat_map(|server| &server.hosts).collect();
    let host = (!hosts.is_empty()).then(|| rng.pick(&hosts)).filter(|host| *host != "*")?;
    Some(host.replace('*', "www"))
}
