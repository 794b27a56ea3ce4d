//! Pods that one stand-in cannot speak for.

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::{Labels, Object, ObjectName, Typed, selects};
use crate::input::objects::{NetworkPeer, PolicyType};
use crate::mesh::injection::is_proxyless;
use crate::mesh::{Workload, pod_labels};
use crate::model::Keyword;
use crate::model::proxy_config::items;

impl Finder<'_> {
    /// A selector that tells the pods of one workload apart.
    pub(super) fn varying_labels(&mut self, object: &Object) {
        let selector = match &object.typed {
            Typed::Policy(policy) => Some(&policy.attachment.selector),
            Typed::RequestAuthentication(policy) => Some(&policy.attachment.selector),
            Typed::PeerAuthentication(policy) => Some(&policy.selector),
            Typed::Sidecar(sidecar) => sidecar.selector.as_ref(),
            Typed::DestinationRule(rule) => rule.workload_selector.as_ref(),
            _ => None,
        };
        let is_controllers =
            |selector: &&Labels| selector.keys().any(|key| pod_labels::is_controllers(key));
        let Some(selector) = selector.filter(is_controllers) else { return };
        let (meta, pods) = (object.meta(), self.pods);
        let is_mesh_wide = meta.namespace == self.mesh.config.root_namespace;
        let selects_some = |workload: &Workload| {
            let Some(owner) = pods[workload.id.0] else { return false };
            let mut fixed = selector.clone();
            fixed.retain(|key, wanted| !pod_labels::may_vary(owner, key, wanted));
            workload.is_meshed()
                && (is_mesh_wide || workload.namespace == meta.namespace)
                && fixed.len() < selector.len()
                && selects(&fixed, &workload.labels)
        };
        let is_outbound = matches!(object.typed, Typed::DestinationRule(_));
        let outbound = is_outbound || matches!(object.typed, Typed::Sidecar(_));
        let name = ObjectName::of_setting("PodLabels", Some((&meta.namespace, &meta.name)));
        let found = Unsupported {
            traffic: Traffic { inbound: !is_outbound, outbound, ..Traffic::default() },
            ..Unsupported::new(name, &meta.span, Cause::VaryingLabel)
        };
        self.add(found, OtherCallers::None, selects_some);
    }

    /// The same for the selectors of a NetworkPolicy.
    pub(super) fn varying_network_labels(&mut self, object: &Object) {
        let Typed::NetworkPolicy(policy) = &object.typed else { return };
        let peers =
            PolicyType::ALL.iter().flat_map(|of| policy.peers(*of)).filter_map(|peer| match peer {
                NetworkPeer::Pods { pods, .. } => Some(pods),
                NetworkPeer::Block(_) => None,
            });
        let mut labels = Vec::new();
        for selector in peers.chain([&policy.pod_selector]) {
            let pairs = selector["matchLabels"].as_object().into_iter().flatten();
            labels.extend(pairs.map(|(key, value)| (key.as_str(), value)));
            for expression in items(&selector["matchExpressions"]) {
                let key = expression["key"].as_str().unwrap_or_default();
                labels.extend(items(&expression["values"]).map(|value| (key, value)));
            }
        }
        labels.retain(|(key, _)| pod_labels::is_controllers(key));
        if labels.is_empty() {
            return;
        }
        let (meta, pods) = (&policy.meta, self.pods);
        let name = ObjectName::of_setting("PodLabels", Some((&meta.namespace, &meta.name)));
        self.add(
            Unsupported::new(name, &meta.span, Cause::VaryingLabel),
            OtherCallers::None,
            |pod| {
                let varies = |owner| {
                    labels.iter().any(|(key, value)| {
                        pod_labels::may_vary(owner, key, value.as_str().unwrap_or_default())
                    })
                };
                pods[pod.id.0].is_some_and(varies)
            },
        );
    }

    /// gRPC enforces policies and starts mTLS itself in such a pod.
    pub(super) fn proxyless_pods(&mut self) {
        for pod in self.mesh.workloads.iter().filter(|pod| is_proxyless(pod)) {
            let name = ObjectName::of_setting("Proxyless", Some((&pod.namespace, &pod.name)));
            let found = Unsupported {
                condition: Condition::MayBeGrpc,
                ..Unsupported::new(name, &pod.span, Cause::Proxyless)
            };
            self.add_for(found, OtherCallers::None, [pod.id]);
        }
    }
}
