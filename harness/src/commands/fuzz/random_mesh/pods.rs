//! Random Namespaces, Deployments and StatefulSets, with what decides injection and interception.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::services::container_port_name;
use super::{Origin, RandomMesh, RandomWorkload};
use crate::commands::fuzz::names::NAMESPACES;
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

/// The label that `discoverySelectors` ask for.
pub(super) const DISCOVERED: &str = "discovered";
const INJECT: &str = "sidecar.istio.io/inject";

impl RandomMesh {
    pub(super) fn namespace_objects(&self, rng: &mut Rng) -> Vec<Value> {
        let has_pods = |name| {
            self.workloads.iter().any(|pod| pod.namespace == name && pod.origin == Origin::Manifest)
        };
        let mut objects = Vec::new();
        for &name in BTreeSet::from_iter(NAMESPACES) {
            if !(self.selects_namespaces || has_pods(name) && rng.chance(50)) {
                continue;
            }
            let mut labels = match rng.between(0, 19) {
                0 => json!({"istio-injection": "disabled"}),
                1 | 2 => json!({}),
                3 | 4 => json!({"istio.io/rev": "default"}),
                _ => json!({"istio-injection": "enabled"}),
            };
            let is_istios = name == self.root_namespace || name == "istio-system";
            if self.selects_namespaces && (is_istios || rng.chance(65)) {
                labels[DISCOVERED] = "true".into();
            }
            let metadata = json!({"name": name, "labels": labels});
            objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        }
        objects
    }

    pub(super) fn pod_owners(&self, rng: &mut Rng) -> Vec<Value> {
        let pods = self.workloads.iter().filter(|pod| pod.origin == Origin::Manifest);
        pods.map(|pod| self.pod_owner(pod, rng)).collect()
    }

    fn pod_owner(&self, pod: &RandomWorkload, rng: &mut Rng) -> Value {
        let selector = json!({"app": pod.app, "version": pod.version()});
        let (mut labels, mut annotations) = (selector.clone(), json!({}));
        let mut container = json!({"name": "app", "image": "app"});
        match pod.kind {
            WorkloadKind::Gateway => {
                container = json!({"name": "istio-proxy", "image": "auto"});
                labels[INJECT] = "true".into();
                annotations["inject.istio.io/templates"] = "gateway".into();
                let topology = json!({"gatewayTopology": {"numTrustedProxies": rng.between(0, 2)}});
                let config = (30, "proxy.istio.io/config", topology.to_string().into());
                annotations = rng.with_some(annotations, [config]);
            }
            WorkloadKind::Unmeshed if rng.chance(50) => labels[INJECT] = "false".into(),
            WorkloadKind::Unmeshed => annotations[INJECT] = "false".into(),
            _ => {
                let options = [
                    (30, INJECT, json!("true")),
                    (4, INJECT, json!("false")),
                    (3, "security.istio.io/tlsMode", json!("disabled")),
                ];
                labels = rng.with_some(labels, options);
                annotations = self.interception(pod, rng);
            }
        }
        let services = self.services.iter().filter(|service| service.app == pod.app);
        let targets = services.flat_map(|service| &service.ports).map(|port| port.target);
        container["ports"] = (BTreeSet::from_iter(targets).into_iter())
            .map(|number| json!({"name": container_port_name(number), "containerPort": number}))
            .collect();
        let template = json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {"serviceAccountName": pod.account, "containers": [container]},
        });
        let spec = json!({"selector": {"matchLabels": selector}, "template": template});
        let is_stateful = pod.kind != WorkloadKind::Gateway && rng.chance(20);
        let kind = if is_stateful { "StatefulSet" } else { "Deployment" };
        object(kind, pod.namespace, pod.name, spec)
    }

    /// The annotations that keep some of a pod's traffic from its sidecar.
    fn interception(&self, pod: &RandomWorkload, rng: &mut Rng) -> Value {
        let own = json!(rng.one(&pod.ports).target.to_string());
        let service = rng.one(&self.services);
        let dialled = json!(rng.one(&service.ports).number.to_string());
        let options = [
            (4, "traffic.sidecar.istio.io/excludeInboundPorts", own.clone()),
            (3, "traffic.sidecar.istio.io/includeInboundPorts", own),
            (4, "traffic.sidecar.istio.io/excludeOutboundPorts", dialled),
            (2, "traffic.sidecar.istio.io/excludeOutboundIPRanges", json!("198.18.0.0/24")),
            (2, "sidecar.istio.io/interceptionMode", json!(rng.pick(&["NONE", "TPROXY"]))),
            (3, INJECT, json!(rng.pick(&["true", "false"]))),
        ];
        rng.with_some(json!({}), options)
    }
}

impl RandomWorkload {
    fn version(&self) -> &'static str {
        if self.name == self.app { "v1" } else { "v2" }
    }

    /// The labels by which an object selects it, and perhaps its other versions.
    pub(super) fn selector(&self, rng: &mut Rng) -> Value {
        let mut labels = json!({"app": self.app});
        if self.origin == Origin::Manifest && rng.chance(30) {
            labels["version"] = self.version().into();
        }
        labels
    }
}
