//! Whether two pods with one service account make the same calls.

use std::net::IpAddr;

use super::{Mesh, Unsupported, Workload, WorkloadKind};
use crate::input::objects::selects;
use crate::model::Text;

/// All that decides how a pod's calls leave it, apart from its identity.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct OutboundSettings<'m> {
    kind: WorkloadKind,
    ip: Option<IpAddr>,
    interception: &'m [String],
    is_redirected: bool,
    sidecar: Option<&'m Text>,
    destination_rules: Vec<&'m Text>,
    unsupported: Vec<*const Unsupported>,
}

impl Mesh {
    pub fn outbound_settings<'m>(&'m self, pod: &'m Workload) -> OutboundSettings<'m> {
        let has_proxy = pod.kind != WorkloadKind::Unmeshed;
        let sidecar = self.sidecar_of(&pod.namespace, &pod.labels).filter(|_| has_proxy);
        let selecting = self.destination_rules.iter().filter(|rule| {
            let selector = rule.workload_selector.as_ref();
            has_proxy
                && rule.meta.namespace == pod.namespace
                && selector.is_some_and(|selector| selects(selector, &pod.labels))
        });
        OutboundSettings {
            kind: pod.kind,
            ip: pod.ip,
            interception: &pod.interception.outbound,
            is_redirected: !pod.interception.is_off,
            sidecar: sidecar.map(|sidecar| &sidecar.meta.id),
            destination_rules: selecting.map(|rule| &rule.meta.id).collect(),
            unsupported: (self.unsupported.of_workload(pod.id))
                .filter(|found| found.traffic.outbound)
                .map(std::ptr::from_ref)
                .collect(),
        }
    }
}
