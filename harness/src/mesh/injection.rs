//! What proxy a pod gets.

use super::ambient::enrolment;
use super::{Workload, WorkloadKind};
use crate::input::objects::{Labels, Pod, PodOwner, Transport};

const PROXY: &str = "istio-proxy";
const INJECT: &str = "sidecar.istio.io/inject";
const REVISION: &str = "istio.io/rev";

/// See `IgnoredNamespaces` in istio/pkg/kube/inject/initializer.go.
const NEVER_INJECTED: [&str; 4] =
    ["kube-system", "kube-public", "kube-node-lease", "local-path-storage"];

const MIXED: &str = "only some of its running pods have a sidecar";
const PROXYLESS: &str = "it uses a proxyless gRPC template, which has no Envoy";
const BY_NAMESPACE: &str = "its Namespace enables injection";
const BY_LABELS: &str = "its labels enable injection";
const NOT_ENABLED: &str = "neither it nor its Namespace enables injection";
pub(super) const ASSUMED: &str = "assumed: its Namespace is not in the input";
pub(super) const MANAGED: &str = "gateway.istio.io/managed";
/// The value of that label on a waypoint.
pub(super) const MESH_CONTROLLER: &str = "istio.io-mesh-controller";

pub(super) fn value<'a>(labels: &'a Labels, key: &str) -> Option<&'a str> {
    labels.get(key).map(String::as_str)
}

pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

/// Sets `kind`, `kind_reason` and `unsupported`. `running` are the owner's pods that a cluster is
/// running, and `namespace` is the labels of their Namespace.
///
/// A sidecar is injected only when a pod is created. So a running pod has the proxy that it shows,
/// whatever its template and its Namespace now say.
pub(super) fn classify(
    workload: &mut Workload,
    owner: &PodOwner,
    running: &[&PodOwner],
    namespace: Option<&Labels>,
) {
    classify_pod(workload, owner, namespace);
    let (with_proxy, without): (Vec<&PodOwner>, Vec<_>) =
        running.iter().partition(|running| has_proxy(&running.pod));
    let expects_proxy = !matches!(workload.kind, WorkloadKind::Unmeshed | WorkloadKind::Ambient);
    match (with_proxy.first(), without.first()) {
        (Some(with_proxy), Some(without)) => {
            workload.kind_reason = MIXED;
            workload.unsupported = Some(format!(
                "its pod {} runs with a sidecar and {} without one; restart them, or choose its \
                 `kind` under `workloads`",
                with_proxy.meta.name, without.meta.name
            ));
        }
        (Some(pod), None) if !expects_proxy => classify_pod(workload, pod, namespace),
        (None, Some(pod)) if expects_proxy => classify_pod(workload, pod, namespace),
        // Only a pod shows that it is enrolled, if its Namespace is not in the input.
        (None, Some(pod)) if workload.kind == WorkloadKind::Unmeshed && namespace.is_none() => {
            if let Some(reason) = enrolment::reason(&pod.pod, &owner.meta.namespace, None) {
                (workload.kind, workload.kind_reason) = (WorkloadKind::Ambient, reason);
            }
        }
        _ => {}
    }
}

impl Workload {
    /// Whether some of its running pods have a sidecar and others have none.
    pub fn has_mixed_pods(&self) -> bool {
        self.kind_reason == MIXED
    }
}

/// The TCP ports of a pod's containers, less the proxy's.
pub(super) fn application_ports(pod: &Pod) -> impl Iterator<Item = u16> {
    let ports = pod.ports.iter().filter(|port| port.container.as_deref() != Some(PROXY));
    ports.filter(|port| port.transport == Transport::Tcp).map(|port| port.number)
}

fn has_proxy(pod: &Pod) -> bool {
    pod.runs_router || pod.containers.iter().chain(&pod.init_containers).any(|name| name == PROXY)
}

/// Whether gRPC in the application gets the policies, and nothing stands in front of it.
pub(super) fn is_proxyless(workload: &Workload) -> bool {
    workload.kind_reason == PROXYLESS
}

/// Whether the selectors of the stock webhooks are all that gave it a sidecar, or none.
pub(super) fn is_up_to_the_webhooks(workload: &Workload) -> bool {
    matches!(workload.kind_reason, BY_NAMESPACE | BY_LABELS | NOT_ENABLED)
}

/// Whether the injector's stock templates would add no Envoy.
fn has_proxyless_template(pod: &Pod) -> bool {
    templates(pod).any(|template| matches!(template, "grpc-agent" | "grpc-simple"))
        && !templates(pod).any(|template| matches!(template, "sidecar" | "gateway"))
}

fn templates(pod: &Pod) -> impl Iterator<Item = &str> {
    items(value(&pod.annotations, "inject.istio.io/templates").unwrap_or_default())
}

fn classify_pod(workload: &mut Workload, owner: &PodOwner, namespace: Option<&Labels>) {
    let pod = &owner.pod;
    (workload.kind, workload.kind_reason) = kind(owner, namespace);
    workload.unsupported = None;
    if workload.kind == WorkloadKind::Sidecar && has_proxyless_template(pod) {
        (workload.kind, workload.kind_reason) = (WorkloadKind::Unmeshed, PROXYLESS);
    }

    // A pod that has a proxy of its own keeps it in an ambient namespace.
    let has_no_proxy = workload.kind == WorkloadKind::Unmeshed && !is_proxyless(workload)
        || workload.kind_reason == ASSUMED;
    if value(&pod.labels, MANAGED) == Some(MESH_CONTROLLER) {
        (workload.kind, workload.kind_reason) =
            (WorkloadKind::Waypoint, "istiod deployed it as a waypoint");
    } else if let Some(reason) =
        enrolment::reason(pod, &owner.meta.namespace, namespace).filter(|_| has_no_proxy)
    {
        (workload.kind, workload.kind_reason) = (WorkloadKind::Ambient, reason);
    }
}

fn kind(owner: &PodOwner, namespace: Option<&Labels>) -> (WorkloadKind, &'static str) {
    let pod = &owner.pod;
    // The label wins over the annotation of the same name. The annotation can only opt out, because
    // the webhook is called only for pods that labels select. A pod on the host network is never
    // injected. See `injectRequired` in istio/pkg/kube/inject/inject.go.
    let opts_out = value(&pod.labels, INJECT).or(value(&pod.annotations, INJECT)) == Some("false");
    let of_namespace = |key| value(namespace?, key);

    if pod.containers == [PROXY] {
        (WorkloadKind::Gateway, "its only container is istio-proxy")
    } else if pod.runs_router {
        (WorkloadKind::Gateway, "its proxy is started as a router")
    } else if owner.phase.is_some() && !has_proxy(pod) {
        (WorkloadKind::Unmeshed, "it runs without an istio-proxy container")
    } else if templates(pod).any(|template| template == "gateway") {
        (WorkloadKind::Gateway, "it uses the gateway injection template")
    } else if has_proxy(pod) {
        (WorkloadKind::Sidecar, "it has an istio-proxy container")
    } else if opts_out {
        (WorkloadKind::Unmeshed, "it opts out of injection")
    } else if pod.host_network {
        (WorkloadKind::Unmeshed, "it uses the host network")
    } else if NEVER_INJECTED.contains(&owner.meta.namespace.as_str()) {
        (WorkloadKind::Unmeshed, "the injector skips its namespace")
    } else if of_namespace("istio-injection").is_some_and(|setting| setting != "enabled") {
        (WorkloadKind::Unmeshed, "its Namespace disables injection")
    } else if of_namespace("istio-injection").or(of_namespace(REVISION)).is_some() {
        (WorkloadKind::Sidecar, BY_NAMESPACE)
    } else if value(&pod.labels, INJECT) == Some("true") || pod.labels.contains_key(REVISION) {
        (WorkloadKind::Sidecar, BY_LABELS)
    } else if namespace.is_some() {
        (WorkloadKind::Unmeshed, NOT_ENABLED)
    } else {
        (WorkloadKind::Sidecar, ASSUMED)
    }
}
