//! Which pods are behind ztunnel, and which take tunnels.

use std::collections::HashSet;

use crate::input::load::Input;
use crate::input::objects::{Labels, Pod, PodOwner, Typed};
use crate::input::yaml;
use crate::mesh::builder::{DEFAULT_KIND, WorkloadBuilder};
use crate::mesh::injection::value;
use crate::mesh::proxy_settings::field;
use crate::mesh::{Workload, WorkloadKind};

const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";
/// The CNI agent's mark on a pod that it has enrolled.
pub(in crate::mesh) const REDIRECTION: &str = "ambient.istio.io/redirection";
/// The injector's mark on a sidecar that listens for tunnels.
const TUNNEL: &str = "networking.istio.io/tunnel";
const ENABLE_HBONE: &str = "ISTIO_META_ENABLE_HBONE";

/// Why the CNI agent enrols a pod that has no proxy of its own, if it does. It skips `kube-system`.
/// See `enablementSelectors` in istio/manifests/charts/istio-cni/values.yaml.
pub(in crate::mesh) fn reason(
    pod: &Pod,
    namespace: &str,
    namespace_labels: Option<&Labels>,
) -> Option<&'static str> {
    if pod.host_network || namespace == "kube-system" {
        return None;
    }
    match (value(&pod.labels, DATAPLANE_MODE), namespace_labels) {
        (Some("ambient"), _) => Some("its labels enrol it"),
        (Some("none"), _) => None,
        (_, Some(labels)) => is_ambient(labels).then_some("its Namespace is ambient"),
        (_, None) => (value(&pod.annotations, REDIRECTION) == Some("enabled"))
            .then_some("the CNI agent has enrolled it"),
    }
}

fn is_ambient(namespace: &Labels) -> bool {
    value(namespace, DATAPLANE_MODE) == Some("ambient")
}

/// The namespaces in which a pod with no labels is ambient. Injection comes first.
pub(super) fn namespaces(input: &Input) -> HashSet<String> {
    let injects = |labels: &Labels| {
        value(labels, "istio-injection")
            .map_or(labels.contains_key("istio.io/rev"), |setting| setting == "enabled")
    };
    let all = input.namespaces.iter().map(|namespace| &namespace.meta);
    all.filter(|meta| is_ambient(&meta.labels) && !injects(&meta.labels))
        .map(|meta| meta.name.clone())
        .collect()
}

/// A running pod has the label or lacks it for good, whatever the mesh's settings have become.
pub(in crate::mesh) fn keep_tunnel_label(
    builder: &mut WorkloadBuilder,
    owner: &PodOwner,
    running: &[&PodOwner],
) {
    builder.is_injected = !running.is_empty()
        || owner.phase.is_some()
        || owner.pod.annotations.contains_key("sidecar.istio.io/status");
    if !running.is_empty()
        && running.iter().all(|pod| value(&pod.pod.labels, TUNNEL) == Some("http"))
    {
        builder.workload.labels.insert(TUNNEL.into(), "http".into());
    }
}

/// Gives the declared workloads with no `kind` that of their labels and Namespace. Returns whether
/// anything in the mesh is ambient.
pub(in crate::mesh) fn apply(builders: &mut [WorkloadBuilder], input: &Input) -> bool {
    let namespaces = namespaces(input);
    for workload in builders
        .iter_mut()
        .map(|builder| &mut builder.workload)
        .filter(|workload| workload.kind_reason == DEFAULT_KIND)
    {
        // These keys are for a sidecar.
        if workload.impostor.is_some() || workload.chain.is_some() || workload.filters.is_some() {
            continue;
        }
        workload.kind = match (
            value(&workload.labels, DATAPLANE_MODE),
            namespaces.contains(&workload.namespace),
        ) {
            _ if value(&workload.labels, "sidecar.istio.io/inject") == Some("true") => continue,
            (Some("none"), true) => WorkloadKind::Unmeshed,
            (Some("ambient"), _) | (_, true) => WorkloadKind::Ambient,
            _ => continue,
        };
    }
    let has_part = |builder: &WorkloadBuilder| {
        matches!(builder.workload.kind, WorkloadKind::Ambient | WorkloadKind::Waypoint)
    };
    let is_used = !namespaces.is_empty() || builders.iter().any(has_part);
    if is_used {
        let by_default = sidecars_listen(input);
        for builder in builders.iter_mut().filter(|builder| {
            builder.workload.kind == WorkloadKind::Sidecar && !builder.is_injected
        }) {
            let own = value(&builder.workload.annotations, "proxy.istio.io/config")
                .and_then(yaml::to_json);
            if own.as_ref().and_then(enables_hbone).unwrap_or(by_default) {
                builder.workload.labels.entry(TUNNEL.into()).or_insert_with(|| "http".into());
            }
        }
    }
    is_used
}

/// The ambient profile turns it on, so only a cluster's own ConfigMap can show that it is off.
fn sidecars_listen(input: &Input) -> bool {
    let mut stated = input
        .mesh_settings
        .iter()
        .filter_map(|source| enables_hbone(field(source, "defaultConfig")?));
    stated.next_back().unwrap_or_else(|| {
        !input.objects.iter().any(|object| matches!(object.typed, Typed::MeshConfigMap(_)))
    })
}

fn enables_hbone(proxy_config: &serde_json::Value) -> Option<bool> {
    let setting = field(proxy_config, "proxyMetadata")?.get(ENABLE_HBONE)?;
    Some(setting == "true" || setting == true)
}

impl Workload {
    /// Whether something at its address ends HBONE tunnels. A gateway does not.
    pub fn takes_tunnels(&self) -> bool {
        match self.kind {
            WorkloadKind::Ambient | WorkloadKind::Waypoint => true,
            WorkloadKind::Sidecar => value(&self.labels, TUNNEL) == Some("http"),
            WorkloadKind::Gateway | WorkloadKind::Unmeshed | WorkloadKind::External => false,
        }
    }

    /// Whether it is a pod that can call and be called.
    pub fn runs_an_application(&self) -> bool {
        !matches!(self.kind, WorkloadKind::Waypoint | WorkloadKind::External)
    }

    /// Whether its calls carry an identity.
    pub fn is_meshed(&self) -> bool {
        !matches!(self.kind, WorkloadKind::Unmeshed | WorkloadKind::External)
    }
}
