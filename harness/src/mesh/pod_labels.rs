//! The labels that a pod has beyond those of its template. Selectors match on them too.

use super::injection::{is_proxyless, value};
use super::{Workload, WorkloadKind};
use crate::input::objects::{Labels, OwnerKind, PodOwner};

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const JOB_NAME: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
const CANONICAL_NAME: &str = "service.istio.io/canonical-name";
const CANONICAL_REVISION: &str = "service.istio.io/canonical-revision";

/// What a controller adds to its template's labels. A StatefulSet is known by its first pod.
pub(super) fn of_pod(owner: &PodOwner) -> Labels {
    let (mut labels, name) = (owner.pod.labels.clone(), &owner.meta.name);
    match owner.kind {
        OwnerKind::StatefulSet => {
            labels.insert(POD_NAME.into(), format!("{name}-{}", owner.ordinals.start));
            labels.insert(POD_INDEX.into(), owner.ordinals.start.to_string());
        }
        OwnerKind::Job if !owner.manual_selector => {
            labels.extend(JOB_NAME.map(|key| (key.into(), name.clone())));
        }
        _ => {}
    }
    labels
}

/// Whether [`may_vary`] can hold for a label with this key.
pub(super) fn is_controllers(key: &str) -> bool {
    [POD_NAME, POD_INDEX].contains(&key)
        || ["-hash", "job-name", "controller-uid", "job-completion-index"]
            .iter()
            .any(|end| key.ends_with(end))
}

/// Whether a controller may give this label to some of an owner's pods and not to others, or to
/// pods that it has yet to make.
pub(super) fn may_vary(owner: &PodOwner, key: &str, wanted: &str) -> bool {
    let ordinal = || wanted.strip_prefix(&owner.meta.name)?.strip_prefix('-');
    let is_one_of_many = |ordinal: &str| {
        owner.ordinals.len() > 1
            && ordinal.parse().is_ok_and(|ordinal| owner.ordinals.contains(&ordinal))
    };
    let is_job = matches!(owner.kind, OwnerKind::Job | OwnerKind::CronJob);
    let varies = match (owner.kind, key.trim_start_matches("batch.kubernetes.io/")) {
        (OwnerKind::StatefulSet, POD_NAME) => ordinal().is_some_and(is_one_of_many),
        (OwnerKind::StatefulSet, POD_INDEX) => is_one_of_many(wanted),
        (OwnerKind::StatefulSet | OwnerKind::DaemonSet, "controller-revision-hash")
        | (OwnerKind::Deployment, "pod-template-hash")
        | (OwnerKind::Rollout, "rollouts-pod-template-hash") => true,
        (OwnerKind::CronJob, "job-name") => ordinal().is_some(),
        (_, "controller-uid" | "job-completion-index") => is_job,
        _ => false,
    };
    varies && !owner.pod.labels.contains_key(key)
}

/// Adds what Istio's injection templates add. A label that the pod has already is kept.
pub(super) fn add_injected(workload: &mut Workload) {
    let is_sidecar = workload.kind == WorkloadKind::Sidecar;
    if !(is_sidecar || workload.kind == WorkloadKind::Gateway || is_proxyless(workload)) {
        return;
    }
    let labels = &mut workload.labels;
    let first_of = |keys: [&str; 3], fallback: &str| {
        let mut values = keys.into_iter().filter_map(|key| value(labels, key));
        values.find(|value| !value.is_empty()).unwrap_or(fallback).to_owned()
    };
    let name = first_of([CANONICAL_NAME, "app.kubernetes.io/name", "app"], &workload.name);
    let revision = first_of([CANONICAL_REVISION, "app.kubernetes.io/version", "version"], "latest");
    labels.extend([(CANONICAL_NAME.into(), name), (CANONICAL_REVISION.into(), revision)]);
    if is_sidecar {
        labels.entry("security.istio.io/tlsMode".into()).or_insert_with(|| "istio".into());
    }
}

/// The labels of the pods that istiod deploys for a Gateway-API Gateway, from its `kube-gateway`
/// template. `inherited` come from the Gateway.
pub(super) fn of_deployed_gateway(
    deployment: &str,
    gateway: &str,
    class: &str,
    inherited: &Labels,
) -> Labels {
    let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    let defaults = [
        ("sidecar.istio.io/inject", "false"),
        (CANONICAL_NAME, deployment),
        (CANONICAL_REVISION, "latest"),
    ];
    let fixed = [
        (super::GATEWAY_NAME_LABEL, gateway),
        ("gateway.networking.k8s.io/gateway-class-name", class),
        ("gateway.istio.io/managed", "istio.io-gateway-controller"),
    ];
    defaults.map(owned).into_iter().chain(inherited.clone()).chain(fixed.map(owned)).collect()
}
