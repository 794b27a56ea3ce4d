//! Whether two pods, or two versions of one, make the same calls.

use std::net::IpAddr;

use super::{Mesh, NetworkStanding, Workload, WorkloadKind};
use crate::input::objects::{Labels, PolicyType, selects};
use crate::model::Text;

/// All that decides how a pod's calls leave it, apart from its identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct OutboundSettings {
    kind: WorkloadKind,
    ip: Option<IpAddr>,
    interception: Vec<String>,
    is_redirected: bool,
    sidecar: Option<Text>,
    destination_rules: Vec<Text>,
    source_labels: Vec<Labels>,
    unsupported: Vec<String>,
    network: NetworkStanding,
}

impl OutboundSettings {
    /// Without the NetworkPolicies that let the pod in somewhere.
    pub fn for_any_target(self) -> Self {
        Self { network: self.network.own_rules(), ..self }
    }
}

impl Mesh {
    pub fn outbound_settings(&self, pod: &Workload) -> OutboundSettings {
        let has_proxy = !matches!(pod.kind, WorkloadKind::Unmeshed | WorkloadKind::Ambient);
        let sidecar = self.sidecar_of(&pod.namespace, &pod.labels).filter(|_| has_proxy);
        let selecting = self.destination_rules.iter().filter(|rule| {
            let selector = rule.workload_selector.as_ref();
            has_proxy
                && rule.meta.namespace == pod.namespace
                && selector.is_some_and(|selector| selects(selector, &pod.labels))
        });
        OutboundSettings {
            kind: pod.kind,
            network: self.network_standing(pod, PolicyType::Egress),
            ip: pod.ip,
            interception: pod.interception.outbound.clone(),
            is_redirected: !pod.interception.is_off,
            sidecar: sidecar.map(|sidecar| sidecar.meta.id.clone()),
            destination_rules: selecting.map(|rule| rule.meta.id.clone()).collect(),
            source_labels: self.routes.source_labels_of(&pod.labels),
            unsupported: (self.unsupported.of_workload(pod.id))
                .filter(|found| found.traffic.outbound)
                .map(|found| found.name.to_string())
                .collect(),
        }
    }
}
