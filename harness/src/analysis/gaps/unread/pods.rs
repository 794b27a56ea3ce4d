//! The part of a pod, and of what makes pods, that is not read.

use serde_json::{Value, json};

use super::mesh_config::remove_known_of_proxy;
use super::{KNOWN_METADATA, istio_metadata, items, remove};
use crate::input::objects::{Object, Typed, is_harmless_variable};
use crate::input::yaml;

const PROXY_CONFIG: &str = "proxy.istio.io/config";

/// Traffic of this user or group is taken for the sidecar's own, and is not redirected to it.
const PROXY_USER: u64 = 1337;

/// How many pods there are and how they are replaced.
const IRRELEVANT_OWNER_FIELDS: &[&str] = &[
    "activeDeadlineSeconds",
    "backoffLimit*",
    "completion*",
    "concurrencyPolicy",
    "failedJobsHistoryLimit",
    "minReadySeconds",
    "ordinals",
    "parallelism",
    "paused",
    "persistentVolumeClaimRetentionPolicy",
    "podFailurePolicy",
    "podManagementPolicy",
    "podReplacementPolicy",
    "progressDeadline*",
    "replicas",
    "revisionHistoryLimit",
    "schedule",
    "selector",
    "serviceName",
    "startingDeadlineSeconds",
    "successPolicy",
    "successfulJobsHistoryLimit",
    "suspend",
    "timeZone",
    "ttlSecondsAfterFinished",
    "updateStrategy",
    "volumeClaimTemplates",
];

const MODELLED_POD_FIELDS: &[&str] = &["hostNetwork", "serviceAccount", "serviceAccountName"];

/// Where and how a pod runs. Name lookups do not count, since every destination is tried.
const IRRELEVANT_POD_FIELDS: &[&str] = &[
    "activeDeadlineSeconds",
    "affinity",
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "enableServiceLinks",
    "hostAliases",
    "hostIPC",
    "hostPID",
    "hostname",
    "imagePullSecrets",
    "nodeName",
    "nodeSelector",
    "os",
    "overhead",
    "preemptionPolicy",
    "priority*",
    "readinessGates",
    "resource*",
    "restartPolicy",
    "schedul*",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "subdomain",
    "terminationGracePeriodSeconds",
    "tolerations",
    "topologySpreadConstraints",
];

const MODELLED_POD_METADATA: &[&str] = &[
    "istio.io/dataplane-mode",
    "istio.io/use-waypoint",
    "istio.io/use-waypoint-namespace",
    "security.istio.io/tlsMode",
    "sidecar.istio.io/inject",
    "traffic.sidecar.istio.io/excludeInboundPorts",
    "traffic.sidecar.istio.io/includeInboundPorts",
];

const IRRELEVANT_POD_METADATA: &[&str] = &[
    "prometheus.istio.io/*",
    "readiness.status.sidecar.istio.io/*",
    "sidecar.istio.io/agentLogLevel",
    "sidecar.istio.io/componentLogLevel",
    "sidecar.istio.io/extraStatTags",
    "sidecar.istio.io/logLevel",
    "sidecar.istio.io/nativeSidecar",
    "sidecar.istio.io/proxyCPU*",
    "sidecar.istio.io/proxyMemory*",
    "sidecar.istio.io/stats*",
];

/// Of any container, Istio's included.
const IRRELEVANT_CONTAINER_FIELDS: &[&str] = &[
    "imagePullPolicy",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "resizePolicy",
    "resources",
    "restartPolicy",
    "startupProbe",
    "stdin*",
    "terminationMessage*",
    "tty",
];

/// What an application runs, which no verdict depends on.
const APPLICATION_FIELDS: &[&str] = &[
    "args",
    "command",
    "env",
    "envFrom",
    "image",
    "name",
    "volumeDevices",
    "volumeMounts",
    "workingDir",
];

pub(super) fn has_pods(object: &Object) -> bool {
    matches!(object.typed, Typed::PodOwner(_))
        || matches!(
            (object.group(), &*object.kind),
            ("", "ReplicationController")
                | ("apps.openshift.io", "DeploymentConfig")
                | ("argoproj.io", "Rollout")
        )
}

/// `rest` is the object's content.
pub(super) fn remove_known(rest: &mut Value, object: &Object) {
    // The workload of a pod or a ReplicaSet that has an owner is read from that owner.
    let is_modelled = matches!(&object.typed, Typed::PodOwner(owner)
        if owner.owners.is_empty() || !matches!(&*object.kind, "Pod" | "ReplicaSet" | "Job"));
    if &*object.kind == "Pod" {
        rest["metadata"] = object.json()["metadata"].clone();
        pod(rest, is_modelled);
    } else {
        owner(rest, is_modelled);
    }
}

fn owner(owner_object: &mut Value, is_modelled: bool) {
    remove(owner_object, &["metadata"]);
    let Some(spec) = owner_object.get_mut("spec") else { return };
    remove(spec, IRRELEVANT_OWNER_FIELDS);
    // A Rollout's canary and blue-green strategies also relabel pods and edit routes.
    if let Some(strategy) = spec.get_mut("strategy") {
        remove(strategy, &["type", "rollingUpdate"]);
    }
    if let Some(job) = spec.get_mut("jobTemplate") {
        owner(job, is_modelled);
    }
    if let Some(template) = spec.get_mut("template").filter(|template| template.is_object()) {
        pod(template, is_modelled);
    }
}

fn pod(pod: &mut Value, is_modelled: bool) {
    let modelled_metadata = if is_modelled { MODELLED_POD_METADATA } else { &[] };
    let known = [KNOWN_METADATA, IRRELEVANT_POD_METADATA, modelled_metadata].concat();
    let mut metadata = istio_metadata(&pod["metadata"], &known);
    if !is_modelled {
        metadata["labels"] = pod["metadata"]["labels"].clone();
        remove(&mut metadata["labels"], &["app.kubernetes.io/version", "helm.sh/chart"]);
    }
    if let Some(mut config) = metadata["annotations"][PROXY_CONFIG].as_str().and_then(yaml::to_json)
    {
        remove_known_of_proxy(&mut config, is_modelled);
        metadata["annotations"][PROXY_CONFIG] = config;
    }
    pod["metadata"] = metadata;

    let Some(spec) = pod.get_mut("spec") else { return };
    remove(spec, IRRELEVANT_POD_FIELDS);
    remove(spec, if is_modelled { MODELLED_POD_FIELDS } else { &[] });
    keep_privileges(spec);
    let mut runs_istio = false;
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in items(spec, list) {
            runs_istio |= is_istios(container);
            remove_known_of_container(container, is_modelled);
        }
    }
    if !runs_istio {
        remove(spec, &["volumes"]);
    }
}

/// Whether it is a proxy, sets up the redirection to one, or is istiod.
fn is_istios(container: &Value) -> bool {
    let [name, image] = ["name", "image"].map(|key| container[key].as_str().unwrap_or_default());
    matches!(name, "istio-proxy" | "istio-init" | "istio-validation" | "install-cni" | "discovery")
        || image.contains("/proxyv2")
}

fn remove_known_of_container(container: &mut Value, is_modelled: bool) {
    remove(container, IRRELEVANT_CONTAINER_FIELDS);
    if is_modelled {
        // A `hostPort` opens the port to callers outside the cluster.
        items(container, "ports")
            .for_each(|port| remove(port, &["containerPort", "name", "protocol"]));
    }
    if !is_istios(container) {
        remove(container, APPLICATION_FIELDS);
        keep_privileges(container);
    } else if container["name"] == "discovery" {
        for variable in items(container, "env") {
            let name = variable["name"].as_str().unwrap_or_default();
            if is_harmless_variable(name, variable["value"].as_str()) {
                *variable = Value::Null;
            }
        }
    }
}

/// Keeps of a `securityContext` what lets an application step around its sidecar.
fn keep_privileges(owner: &mut Value) {
    let Some(context) = owner.get_mut("securityContext") else { return };
    let as_proxy = |key: &str| (context[key] == PROXY_USER).then_some(PROXY_USER);
    let added = context["capabilities"]["add"].as_array().into_iter().flatten();
    let on_network =
        added.filter(|name| matches!(name.as_str(), Some("ALL" | "NET_ADMIN" | "NET_RAW")));
    *context = json!({
        "runAsUser": as_proxy("runAsUser"),
        "runAsGroup": as_proxy("runAsGroup"),
        "privileged": context["privileged"].as_bool().filter(|privileged| *privileged),
        "capabilities": on_network.collect::<Vec<_>>(),
    });
}
