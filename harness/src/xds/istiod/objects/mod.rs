//! The objects that istiod is served: the input's own, and those that it leaves implied or that
//! Kubernetes would add. No Secret, ConfigMap or container of the input is among them.

mod ambient;
mod assumed;
mod credentials;
mod gateway_api;
mod mesh_config;
mod pods;
mod services;

use std::collections::BTreeSet;

pub(crate) use assumed::ASSUMED_SERVICE;
pub(super) use mesh_config::{in_camel_case, merge, mesh_config_map};
pub(super) use pods::{annotations, own_label, pod_name};
use serde_json::{Value, json};

use super::kube_api::plural;
use crate::input::kubernetes_state::KubernetesState;
use crate::input::objects::{Object, is_runnable_patch};
use crate::model::Fault;

const SYSTEM: &str = "istio-system";
const NETWORKING: &str = "networking.istio.io";
const GATEWAY_API: &str = "gateway.networking.k8s.io";
/// For an object that states no age: it is yet to be applied, and so is the newest.
const NEWEST: &str = "2100-01-01T00:00:00Z";
/// For an object that a case implies, which outranks those of the manifests.
const OLDEST: &str = "1970-01-02T00:00:00Z";

/// The custom kinds that are passed on, by API group. Plugins run code, and the other kinds either
/// decide nothing or are unsupported.
#[rustfmt::skip]
const CUSTOM_KINDS: [(&str, &[&str]); 3] = [
    ("security.istio.io", &["AuthorizationPolicy", "PeerAuthentication", "RequestAuthentication"]),
    (NETWORKING, &[
        "DestinationRule", "EnvoyFilter", "Gateway", "ServiceEntry", "Sidecar", "VirtualService", "WorkloadEntry",
    ]),
    (GATEWAY_API, &[
        "Gateway", "GatewayClass", "GRPCRoute", "HTTPRoute", "ListenerSet", "ReferenceGrant", "TCPRoute", "TLSRoute",
    ]),
];

pub(super) struct Objects {
    /// All but the mesh's ConfigMap.
    pub all: Vec<Value>,
    pub mesh_config: Value,
}

impl Objects {
    pub fn of(state: &KubernetesState) -> Result<Self, Fault> {
        let is_namespace =
            |object: &Object| object.group().is_empty() && &*object.kind == "Namespace";
        let passed_on =
            state.objects.iter().filter(|object| is_custom(object) || is_namespace(object));
        let serve = |object: &Object| {
            let mut served = offline(as_applied(object));
            let annotations = served["metadata"]["annotations"].as_object_mut();
            if let Some(annotations) =
                annotations.filter(|_| state.enforced.contains(&object.meta().id))
            {
                annotations.remove("istio.io/dry-run");
            }
            served
        };
        let mut all: Vec<_> = passed_on.map(|object| serve(object)).collect();
        all.iter_mut().for_each(|object| ambient::add_status(state, object));
        all.extend(pods::objects(state));
        all.extend(services::objects(state));
        all.extend(assumed::objects(state, &all));
        all.iter_mut().filter(|_| state.assumes_routes).for_each(assumed::admit_assumed_routes);
        all.iter_mut().for_each(gateway_api::fill_defaults);
        all.extend(credentials::objects(&all)?);
        all.extend(definitions(&all));
        add_namespaces(&mut all);
        Ok(Self { all, mesh_config: mesh_config::merged(&state.mesh_settings) })
    }

    pub fn of_empty_cluster() -> Vec<Value> {
        let mut all = vec![mesh_config_map(&json!({}))];
        add_namespaces(&mut all);
        all
    }
}

fn is_custom(object: &Object) -> bool {
    CUSTOM_KINDS
        .iter()
        .any(|(group, kinds)| object.group() == *group && kinds.contains(&&*object.kind))
}

/// Whether istiod's webhook is asked about it.
pub(super) fn is_validated(object: &Object) -> bool {
    is_custom(object) && object.group() != GATEWAY_API
}

/// The object as an API server would store it. Every object is for the one istiod, whatever its
/// revision.
pub(super) fn as_applied(object: &Object) -> Value {
    let (meta, json) = (object.meta(), object.json());
    let mut applied = make(&object.api_version, &object.kind, &meta.namespace, &meta.name);
    let mut labels = meta.labels.clone();
    labels.retain(|key, _| key != "istio.io/rev" || &*object.kind == "Namespace");
    applied["metadata"]["labels"] = json!(labels);
    applied["metadata"]["annotations"] = json!(annotations(&meta.annotations));
    if meta.created.is_some() {
        applied["metadata"]["creationTimestamp"] = json["metadata"]["creationTimestamp"].clone();
    }
    if matches!(&*object.kind, "Namespace" | "GatewayClass") {
        applied["metadata"]["namespace"] = Value::Null;
    }
    applied["spec"] = json.get("spec").filter(|spec| !spec.is_null()).cloned().unwrap_or(json!({}));
    applied
}

/// istiod would fetch the keys of a JWT rule that has none. A patch that the rig cannot run has made
/// its own probes unsupported, and must not stop the others.
fn offline(mut object: Value) -> Value {
    for (name, field) in object["spec"].as_object_mut().into_iter().flatten() {
        match (name.as_str(), field) {
            ("jwtRules" | "jwt_rules", Value::Array(rules)) => {
                for rule in rules.iter_mut().filter_map(Value::as_object_mut) {
                    rule.retain(|name, _| !name.starts_with("jwks"));
                    rule.insert("jwks".into(), r#"{"keys": []}"#.into());
                }
            }
            ("configPatches" | "config_patches", Value::Array(patches)) => {
                patches.retain(is_runnable_patch)
            }
            _ => {}
        }
    }
    object
}

fn make(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": namespace, "creationTimestamp": NEWEST, "resourceVersion": "1"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// One of Istio's networking objects that a case implies.
fn implied(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let mut object = make(&format!("{NETWORKING}/v1"), kind, namespace, name);
    (object["metadata"]["creationTimestamp"], object["spec"]) = (OLDEST.into(), spec);
    object
}

fn is_a(object: &Value, group: &str, kind: &str) -> bool {
    object["kind"] == kind
        && text(&object["apiVersion"]).rsplit_once('/').map_or("", |parts| parts.0) == group
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// istiod watches only the kinds that have a CRD, and each watch costs time.
fn definitions(all: &[Value]) -> Vec<Value> {
    let kinds = CUSTOM_KINDS
        .iter()
        .flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)));
    let used = kinds.filter(|(group, kind)| all.iter().any(|object| is_a(object, group, kind)));
    used.map(|(group, kind)| {
        let name = format!("{}.{group}", plural(kind));
        let mut definition = make("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &name);
        definition["metadata"]["annotations"] =
            json!({"gateway.networking.k8s.io/bundle-version": "v1.6.0"});
        definition
    })
    .collect()
}

fn add_namespaces(all: &mut Vec<Value>) {
    let used = all.iter().map(|object| text(&object["metadata"]["namespace"])).chain([SYSTEM]);
    let mut missing: BTreeSet<_> = used.filter(|name| !name.is_empty()).map(String::from).collect();
    for namespace in all.iter().filter(|object| is_a(object, "", "Namespace")) {
        missing.remove(text(&namespace["metadata"]["name"]));
    }
    all.extend(missing.iter().map(|name| make("v1", "Namespace", "", name)));
    for namespace in all.iter_mut().filter(|object| is_a(object, "", "Namespace")) {
        let metadata = &mut namespace["metadata"];
        metadata["labels"]["kubernetes.io/metadata.name"] = metadata["name"].clone();
    }
}
