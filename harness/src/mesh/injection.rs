//! What proxy a pod gets.

use super::{Workload, WorkloadKind};
use crate::input::objects::{Labels, Pod};
use crate::input::yaml;

const PROXY: &str = "istio-proxy";
const INJECT: &str = "sidecar.istio.io/inject";
const REVISION: &str = "istio.io/rev";
const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";

pub(super) const ASSUMED: &str = "assumed: its Namespace is not in the input";
pub(super) const WAYPOINT: &str = "waypoints belong to ambient mode, which is not modelled";

pub(super) fn value<'a>(labels: &'a Labels, key: &str) -> Option<&'a str> {
    labels.get(key).map(String::as_str)
}

pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

/// Sets `kind`, `kind_reason` and `unsupported`. `namespace` is the labels of the pod's Namespace.
pub(super) fn classify(workload: &mut Workload, pod: &Pod, namespace: Option<&Labels>) {
    (workload.kind, workload.kind_reason) = kind(pod, namespace);

    let mode = value(&pod.labels, DATAPLANE_MODE).or_else(|| value(namespace?, DATAPLANE_MODE));
    let is_enrolled = mode == Some("ambient")
        || value(&pod.annotations, "ambient.istio.io/redirection") == Some("enabled");
    // A pod that has a proxy of its own keeps it in an ambient namespace.
    let has_no_proxy = workload.kind == WorkloadKind::Unmeshed || workload.kind_reason == ASSUMED;
    if is_enrolled && has_no_proxy && !pod.host_network {
        (workload.kind, workload.kind_reason) = (WorkloadKind::Unmeshed, "it is in ambient mode");
        workload.unsupported = Some("ambient mode is not modelled".into());
    } else if value(&pod.labels, "gateway.istio.io/managed") == Some("istio.io-mesh-controller") {
        workload.kind_reason = "it is a waypoint";
        workload.unsupported = Some(WAYPOINT.into());
    }
}

fn kind(pod: &Pod, namespace: Option<&Labels>) -> (WorkloadKind, &'static str) {
    let templates = value(&pod.annotations, "inject.istio.io/templates").unwrap_or_default();
    // The label wins over the annotation of the same name. The annotation can only opt out, because
    // the webhook is called only for pods that labels select. A pod on the host network is never
    // injected. See `injectRequired` in istio/pkg/kube/inject/inject.go.
    let setting =
        value(&pod.labels, INJECT).or(value(&pod.annotations, INJECT)).unwrap_or_default();
    let opts_out = !matches!(setting.to_lowercase().as_str(), "" | "y" | "yes" | "true" | "on");
    let of_namespace = |key| value(namespace?, key);

    if pod.containers == [PROXY] {
        (WorkloadKind::Gateway, "its only container is istio-proxy")
    } else if items(templates).any(|template| template == "gateway") {
        (WorkloadKind::Gateway, "it uses the gateway injection template")
    } else if pod.containers.iter().chain(&pod.init_containers).any(|name| name == PROXY) {
        (WorkloadKind::Sidecar, "it has an istio-proxy container")
    } else if opts_out {
        (WorkloadKind::Unmeshed, "it opts out of injection")
    } else if pod.host_network {
        (WorkloadKind::Unmeshed, "it uses the host network")
    } else if of_namespace("istio-injection").is_some_and(|setting| setting != "enabled") {
        (WorkloadKind::Unmeshed, "its Namespace disables injection")
    } else if of_namespace("istio-injection").or(of_namespace(REVISION)).is_some() {
        (WorkloadKind::Sidecar, "its Namespace enables injection")
    } else if value(&pod.labels, INJECT) == Some("true") || pod.labels.contains_key(REVISION) {
        (WorkloadKind::Sidecar, "its labels enable injection")
    } else if namespace.is_some() {
        (WorkloadKind::Unmeshed, "neither it nor its Namespace enables injection")
    } else {
        (WorkloadKind::Sidecar, ASSUMED)
    }
}

/// Keeps a pod's annotations, and reads `gatewayTopology` from the one that overrides the mesh's ProxyConfig.
pub(super) fn annotate(workload: &mut Workload, annotations: &Labels) {
    workload.annotations = annotations.clone();
    let config = value(annotations, "proxy.istio.io/config").and_then(yaml::to_json);
    let paths = [
        "/gatewayTopology/numTrustedProxies",
        "/gateway_topology/num_trusted_proxies",
        "/gatewayTopology/num_trusted_proxies",
        "/gateway_topology/numTrustedProxies",
    ];
    let count = paths.iter().find_map(|path| config.as_ref()?.pointer(path));
    let count = count.and_then(|count| count.to_string().trim_matches('"').parse().ok());
    workload.trusted_proxies = count.unwrap_or(workload.trusted_proxies);
}
