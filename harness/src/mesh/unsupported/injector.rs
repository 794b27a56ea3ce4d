//! The injector's ConfigMap and webhooks, where they differ from the stock ones.

use serde_json::Value;

use super::control_plane::revision_label;
use super::{Cause, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::label_selector::{admits, admits_labels};
use crate::input::objects::{Object, injector_settings};
use crate::input::yaml;
use crate::mesh::injection::is_up_to_the_webhooks;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::proxy_config::items;

const INJECT: &str = "sidecar.istio.io/inject";

impl<'a> Finder<'a> {
    pub(super) fn injector(&mut self, object: &Object) {
        self.policy(object);
        for (name, value) in injector_settings(object) {
            // A pod's own annotation outranks the value.
            let (annotation, inbound, outbound) = match &*name {
                "includeInboundPorts" | "excludeInboundPorts" => (Some(&*name), true, false),
                "excludeOutboundPorts" => (Some(&*name), false, true),
                "includeIPRanges" => (Some("includeOutboundIPRanges"), false, true),
                "excludeIPRanges" => (Some("excludeOutboundIPRanges"), false, true),
                _ => (None, true, true),
            };
            let annotation = annotation.map(|name| format!("traffic.sidecar.istio.io/{name}"));
            let lists_ports = matches!(&*name, "excludeInboundPorts" | "excludeOutboundPorts");
            let ports = value.split(',').filter(|_| lists_ports);
            let ports = ports.filter_map(|port| port.trim().parse().ok()).collect();
            let found = Unsupported {
                traffic: Traffic { inbound, outbound, http_only: false, ports },
                ..Unsupported::of(object, Cause::ProxySetting(name))
            };
            self.add_for_revision(object, found, |pod| {
                pod.kind == WorkloadKind::Sidecar
                    && annotation.as_ref().is_none_or(|key| !pod.annotations.contains_key(key))
            });
        }
    }

    /// A pod's own label outranks the injector's selectors, and those outrank its `policy`. See
    /// `injectRequired` in istio/pkg/kube/inject/inject.go.
    fn policy(&mut self, object: &Object) {
        let config = object.json()["data"]["config"].as_str().and_then(yaml::to_json);
        let Some(config) = config else { return };
        let lists = |key: &str, pod: &Workload| {
            let is_empty =
                |selector: &Value| selector.as_object().is_none_or(|fields| fields.is_empty());
            items(&config[key])
                .any(|selector| !is_empty(selector) && admits_labels(selector, &pod.labels))
        };
        let pods = self.pods;
        let is_overruled = |workload: &Workload| {
            let Some(pod) = pods[workload.id.0].map(|owner| &owner.pod) else { return false };
            let mut containers = pod.containers.iter().chain(&pod.init_containers);
            let choice = pod.labels.get(INJECT).or(pod.annotations.get(INJECT));
            let decides_itself = choice.is_some_and(|choice| choice == "true" || choice == "false")
                || containers.any(|name| name == "istio-proxy");
            workload.kind == WorkloadKind::Sidecar
                && !decides_itself
                && (lists("neverInjectSelector", workload)
                    || config["policy"].as_str().is_some_and(|policy| policy != "enabled")
                        && !lists("alwaysInjectSelector", workload))
        };
        self.add_for_revision(object, Unsupported::of(object, Cause::Injector), is_overruled);
    }

    /// Stops the probes of each pod that the default revision's webhooks treat otherwise than the
    /// stock ones do.
    pub(super) fn webhooks(&mut self) {
        let is_default = |revision: Option<&str>| revision.is_none_or(|name| name == "default");
        let configurations: Vec<_> = (self.input.objects.iter())
            .filter(|object| &*object.kind == "MutatingWebhookConfiguration")
            .filter(|object| injection_webhooks(object).next().is_some())
            .collect();
        let Some(default) =
            configurations.iter().find(|object| is_default(revision_label(&object.meta().labels)))
        else {
            return;
        };
        let differs = |workload: &&'a Workload| {
            let Some(owner) = self.pods[workload.id.0] else { return false };
            let Some(namespace) = self.namespaces.get(&*workload.namespace) else { return false };
            let of_namespace = |key: &str| match key {
                "kubernetes.io/metadata.name" => Some(workload.namespace.as_str()),
                _ => namespace.get(key).map(String::as_str),
            };
            let mut webhooks = configurations.iter().flat_map(|object| injection_webhooks(object));
            is_up_to_the_webhooks(workload)
                && is_default(self.revision_of(workload))
                && (workload.kind == WorkloadKind::Sidecar)
                    != webhooks.any(|webhook| {
                        admits(&webhook["namespaceSelector"], of_namespace)
                            && admits_labels(&webhook["objectSelector"], &owner.pod.labels)
                    })
        };
        let pods: Vec<_> = self.mesh.workloads.iter().filter(differs).map(|pod| pod.id).collect();
        self.add_for(Unsupported::of(default, Cause::Injector), OtherCallers::None, pods);
    }
}

/// istioctl turns off a revision's webhooks by a label that nothing has, once a tag stands for it.
fn injection_webhooks(configuration: &Object) -> impl Iterator<Item = &Value> {
    items(&configuration.json()["webhooks"]).filter(|webhook| {
        webhook["name"].as_str().is_some_and(|name| name.ends_with("sidecar-injector.istio.io"))
            && webhook["objectSelector"]["matchLabels"]["istio.io/deactivated"].is_null()
    })
}
