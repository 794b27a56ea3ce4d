//! The policies of network plugins. Their rules are not read, only which pods they select and in
//! which direction. A selector that cannot be read selects every pod.

use serde_json::Value;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::label_selector::{
    admits, admits_labels, admits_namespace, reads_only_name,
};
use crate::input::objects::{Labels, Object};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::proxy_config::items;

/// A pod, as far as a selector can tell.
#[derive(Clone, Copy)]
struct Pod<'a> {
    namespace: &'a str,
    /// Absent when the Namespace is not in the input.
    namespace_labels: Option<&'a Labels>,
    labels: &'a Labels,
}

type Selects = fn(&Value, Pod) -> bool;

impl Finder<'_> {
    pub(super) fn network_policy(&mut self, object: &Object) {
        let selects: Selects = match (object.group(), &*object.kind) {
            ("cilium.io", "CiliumNetworkPolicy" | "CiliumClusterwideNetworkPolicy") => cilium,
            (
                "projectcalico.org" | "crd.projectcalico.org",
                "NetworkPolicy" | "GlobalNetworkPolicy",
            ) => calico,
            ("policy.networking.k8s.io", kind) if kind.ends_with("NetworkPolicy") => admin,
            ("crd.antrea.io", "NetworkPolicy" | "ClusterNetworkPolicy") => antrea,
            ("networking.k8s.aws", "ClusterNetworkPolicy") => admin,
            ("networking.k8s.aws", "ApplicationNetworkPolicy")
            | ("networking.gke.io", "FQDNNetworkPolicy") => by_pod_selector,
            _ => return,
        };
        let found = Unsupported::of(object, Cause::OtherNetworkPolicy);
        let home = found.name.namespace.clone();
        let json = object.json();
        for spec in json.get("spec").into_iter().chain(items(&json["specs"])) {
            let has = |key: &str| spec.get(key).is_some_and(|rules| !rules.is_null());
            let types = || items(&spec["types"]).chain(items(&spec["policyTypes"]));
            let has_type = |name: &str| types().any(|listed| listed == name);
            let outbound = has("egress") || has("egressDeny") || has_type("Egress");
            // Calico's policy with no rules and no types is one for ingress that allows nothing.
            let inbound = has("ingress") || has("ingressDeny") || has_type("Ingress") || !outbound;
            let traffic = Traffic { inbound, outbound, ..Traffic::default() };

            let reached: Vec<_> = (self.mesh.workloads.iter())
                .filter(|pod| home.as_ref().is_none_or(|home| *home == pod.namespace))
                .filter(|pod| pod.kind != WorkloadKind::External && selects(spec, self.pod(pod)))
                .map(|pod| pod.id)
                .collect();
            let namespace = home.as_deref().unwrap_or_default();
            let unlabelled = Pod { namespace, namespace_labels: None, labels: &Labels::new() };
            let others = match (selects(spec, unlabelled), &home) {
                (false, _) => OtherCallers::None,
                (true, Some(home)) => OtherCallers::In(home),
                (true, None) => OtherCallers::All,
            };
            let found = Unsupported { traffic, condition: Condition::Allowed, ..found.clone() };
            self.add_for(found, others, reached);
        }
    }

    fn pod<'p>(&'p self, workload: &'p Workload) -> Pod<'p> {
        let namespace = workload.namespace.as_str();
        Pod {
            namespace,
            namespace_labels: self.namespaces.get(namespace).copied(),
            labels: &workload.labels,
        }
    }
}

impl Pod<'_> {
    fn is_in(self, namespace_selector: &Value) -> bool {
        let is_known = !self.namespace.is_empty()
            && (self.namespace_labels.is_some() || reads_only_name(namespace_selector));
        !is_known || admits_namespace(namespace_selector, self.namespace, self.namespace_labels)
    }
}

/// Cilium's keys may name their source, and it adds keys of its own to each pod.
fn cilium(spec: &Value, pod: Pod) -> bool {
    let selector = &spec["endpointSelector"];
    let text = selector.to_string();
    let label = |key: &str| match key.split_once(':').map_or(key, |(_, key)| key) {
        "io.kubernetes.pod.namespace" => Some(pod.namespace),
        key => pod.labels.get(key).map(String::as_str),
    };
    let is_unreadable =
        text.contains("io.cilium.") || pod.namespace.is_empty() && text.contains("io.kubernetes.");
    !selector.is_null() && (is_unreadable || admits(selector, label))
}

/// Of Calico's selector language, only `KEY == 'VALUE'` terms joined by `&&` are read.
fn calico(spec: &Value, pod: Pod) -> bool {
    let selector = spec["selector"].as_str().unwrap_or_default();
    let fails = |term: &str| {
        term.split_once("==").is_some_and(|(key, value)| {
            let (key, value) = (key.trim(), value.trim().trim_matches(['\'', '"']));
            !key.starts_with("projectcalico.org/")
                && pod.labels.get(key).is_none_or(|own| own != value)
        })
    };
    selector.contains(['|', '(', '!']) || !selector.split("&&").any(fails)
}

fn by_pod_selector(spec: &Value, pod: Pod) -> bool {
    admits_labels(&spec["podSelector"], pod.labels)
}

fn admin(spec: &Value, pod: Pod) -> bool {
    let (subject, pods) = (&spec["subject"], &spec["subject"]["pods"]);
    pod.is_in(&subject["namespaces"])
        && pod.is_in(&pods["namespaceSelector"])
        && admits_labels(&pods["podSelector"], pod.labels)
}

/// Its rules may each have their own `appliedTo` instead.
fn antrea(spec: &Value, pod: Pod) -> bool {
    let mut targets = items(&spec["appliedTo"]);
    let applies = |target: &Value| {
        pod.is_in(&target["namespaceSelector"]) && admits_labels(&target["podSelector"], pod.labels)
    };
    targets.len() == 0 || targets.any(applies)
}
