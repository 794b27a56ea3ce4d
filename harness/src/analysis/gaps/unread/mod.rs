//! What is left of an object without the fields that are modelled, and without those that cannot
//! change a verdict. Both are listed, so a kind or a field that is not known stays.

mod mesh_config;
mod pods;

use serde_json::{Map, Value, json};

pub(super) use self::mesh_config::of_mesh_config;
use crate::analysis::ambient;
use crate::input::load::Input;
use crate::input::objects::{Object, Typed};
use crate::input::yaml;

/// API groups with no kind that bears on a request between pods.
const IRRELEVANT_GROUPS: &[&str] = &[
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "autoscaling",
    "autoscaling.k8s.io",
    "coordination.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "grafana.integreatly.org",
    "keda.sh",
    "monitoring.coreos.com",
    "monitoring.googleapis.com",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "scheduling.k8s.io",
    "snapshot.storage.k8s.io",
    "storage.k8s.io",
    "telemetry.istio.io",
];

/// The same for the kinds of the core group and of `apps`.
const IRRELEVANT_KINDS: &[&str] = &[
    "ControllerRevision",
    "Event",
    "LimitRange",
    "Node",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodTemplate",
    "ResourceQuota",
    "ServiceAccount",
];

/// Labels and annotations that are modelled or that only describe. `*` ends a prefix.
const KNOWN_METADATA: &[&str] = &[
    "install.operator.istio.io/*",
    "istio-injection",
    "istio.io/dry-run",
    "networking.istio.io/exportTo",
    "operator.istio.io/*",
    "service.istio.io/canonical-*",
];

const SERVICE_FIELDS: &[&str] = &[
    "allocateLoadBalancerNodePorts",
    "clusterIP",
    "clusterIPs",
    "healthCheckNodePort",
    "internalTrafficPolicy",
    "ipFamilies",
    "ipFamilyPolicy",
    "loadBalancerIP",
    "ports",
    "publishNotReadyAddresses",
    "selector",
    "sessionAffinity",
    "sessionAffinityConfig",
    "trafficDistribution",
];

const MODELLED_CLIENT_TLS: &[&str] = &["mode", "sni", "subjectAltNames"];

/// Of a DestinationRule's `trafficPolicy`, and of each of its `portLevelSettings`.
const IRRELEVANT_TRAFFIC_POLICY: &[&str] = &["connectionPool", "outlierDetection", "retryBudget"];

/// The part of an object that is not read, or null. The data of a ConfigMap or Secret is in it only
/// if Istio reads it by its name; see [`data_name`] for the others.
pub(super) fn of_object(object: &Object, input: &Input) -> Value {
    let is_built_in = matches!(object.group(), "" | "apps");
    if IRRELEVANT_GROUPS.contains(&object.group())
        || is_built_in && IRRELEVANT_KINDS.contains(&&*object.kind)
        || is_kept_by_kubernetes(object)
        || data_name(object).is_some() && !is_istios_data(object)
    {
        return Value::Null;
    }
    let mut rest = content(object);
    rest["metadata"] = istio_metadata(&object.json()["metadata"], KNOWN_METADATA);
    let is_waypoint = matches!(object.typed, Typed::KubernetesGateway(_))
        && rest["spec"]["gatewayClassName"] == "istio-waypoint";
    if is_waypoint || matches!(object.typed, Typed::Namespace(_) | Typed::Service(_)) {
        remove(&mut rest["metadata"]["labels"], ambient::LABELS);
    }
    match &object.typed {
        _ if is_waypoint => remove(&mut rest["spec"], &["gatewayClassName", "listeners"]),
        Typed::Policy(_)
        | Typed::PeerAuthentication(_)
        | Typed::RequestAuthentication(_)
        | Typed::Namespace(_) => rest["spec"] = Value::Null,
        // Any edit to these is reported as a change of egress.
        Typed::ServiceEntry(_) | Typed::Sidecar(_) => rest["spec"] = Value::Null,
        Typed::Route(_) => rest["spec"] = copies(&rest["spec"]),
        Typed::ReferenceGrant(_)
            if items(&mut rest["spec"].clone(), "to").all(|to| to["kind"] == "Service") =>
        {
            rest["spec"] = Value::Null
        }
        Typed::Service(_) => service(&mut rest, object),
        Typed::DestinationRule(_) => destination_rule(&mut rest["spec"], input),
        Typed::MeshConfigMap(_) => config_map(&mut rest, input),
        _ if (object.group(), &*object.kind) == ("", "ConfigMap") => {
            config_map(&mut rest, input);
            return whole(rest);
        }
        _ if pods::has_pods(object) => pods::remove_known(&mut rest, object),
        _ => return whole(rest),
    }
    without_empties(rest)
}

/// Keeps what is empty, since that can have a meaning: `ingress: [{}]` allows everything.
fn whole(mut rest: Value) -> Value {
    rest["metadata"] = without_empties(rest["metadata"].take());
    rest
}

/// The object without what only names it or reports on it.
pub(super) fn content(object: &Object) -> Value {
    let mut content = object.json().clone();
    remove(&mut content, &["apiVersion", "kind", "metadata", "status"]);
    content
}

/// For a ConfigMap, a Secret or an object that makes a Secret, the name by which others refer to it.
/// It matters only if something that is not modelled does.
pub(super) fn data_name(object: &Object) -> Option<&str> {
    let (own, spec) = (object.meta().name.as_str(), || &object.json()["spec"]);
    match (object.group(), &*object.kind) {
        ("", "ConfigMap" | "Secret") | ("bitnami.com", "SealedSecret") => Some(own),
        ("cert-manager.io", "Certificate") => spec()["secretName"].as_str(),
        ("external-secrets.io", "ExternalSecret") => {
            spec()["target"]["name"].as_str().or(Some(own))
        }
        _ => None,
    }
}

fn is_istios_data(object: &Object) -> bool {
    let name = data_name(object).unwrap_or_default();
    let mut labels = object.meta().labels.keys();
    matches!(name, "istio" | "cacerts")
        || name.starts_with("istio-") && !name.contains("dashboard")
        || labels.any(|key| key.contains("istio.io/") || key.starts_with("istio/"))
}

/// Whether it only lists the pods that a Service selects.
fn is_kept_by_kubernetes(object: &Object) -> bool {
    let meta = object.meta();
    let manager = meta.labels.get("endpointslice.kubernetes.io/managed-by");
    match (object.group(), &*object.kind) {
        ("discovery.k8s.io", "EndpointSlice") => {
            manager.is_some_and(|name| name == "endpointslice-controller.k8s.io")
        }
        ("", "Endpoints") => {
            meta.annotations.contains_key("endpoints.kubernetes.io/last-change-trigger-time")
        }
        _ => false,
    }
}

/// The labels and annotations that Istio or a network plugin reads, less the `known` ones.
fn istio_metadata(metadata: &Value, known: &[&str]) -> Value {
    let is_read =
        |key: &str| ["istio.io/", "cni.cncf.io/"].iter().any(|domain| key.contains(domain));
    let of = |part: &str| -> Map<_, _> {
        let entries = metadata[part].as_object().into_iter().flatten();
        let unread = entries.filter(|(key, _)| is_read(key) && !is_listed(key, known));
        unread.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    json!({"labels": of("labels"), "annotations": of("annotations")})
}

fn service(rest: &mut Value, object: &Object) {
    remove(&mut rest["spec"], SERVICE_FIELDS);
    remove_default(&mut rest["spec"], "type", "ClusterIP");
    remove_default(&mut rest["spec"], "externalTrafficPolicy", "Cluster");
    // A cloud's annotations decide whether its load balancer hides the client, or ends its TLS.
    if rest["spec"]["type"] == "LoadBalancer" {
        let of_tools = [
            "argocd.argoproj.io/*",
            "external-dns.*",
            "helm.sh/*",
            "kubectl.kubernetes.io/*",
            "meta.helm.sh/*",
            "prometheus.io/*",
        ];
        let annotations = &mut rest["metadata"]["annotations"];
        *annotations = json!(object.meta().annotations);
        remove(annotations, &[&of_tools[..], KNOWN_METADATA].concat());
    }
}

fn destination_rule(spec: &mut Value, input: &Input) {
    remove(spec, &["host", "exportTo", "workloadSelector"]);
    traffic_policy(spec, MODELLED_CLIENT_TLS);
    // With no route in the input, what is sent to a subset is not known.
    let modelled: &[_] = if input.has_routes() { MODELLED_CLIENT_TLS } else { &[] };
    for subset in items(spec, "subsets") {
        traffic_policy(subset, modelled);
        remove(subset, &["name", "labels"]);
    }
}

/// The fields of a route that send copies of a request, which get no verdict.
fn copies(route: &Value) -> Value {
    let kept = |(key, value): (&String, &Value)| match key.as_str() {
        "mirror" | "mirrors" | "requestMirror" => (key.clone(), value.clone()),
        _ => (key.clone(), copies(value)),
    };
    match route {
        Value::Object(fields) => fields.iter().map(kept).collect::<Map<_, _>>().into(),
        Value::Array(items) => items.iter().map(copies).collect(),
        _ => Value::Null,
    }
}

/// `owner` has the `trafficPolicy`.
fn traffic_policy(owner: &mut Value, modelled_tls: &[&str]) {
    let Some(policy) = owner.get_mut("trafficPolicy") else { return };
    let settings = |settings: &mut Value| {
        remove(settings, IRRELEVANT_TRAFFIC_POLICY);
        if let Some(tls) = settings.get_mut("tls") {
            remove(tls, modelled_tls);
        }
        // PASSTHROUGH connects to the address that was dialled, which changes auto mTLS.
        if settings["loadBalancer"]["simple"] != "PASSTHROUGH" {
            remove(settings, &["loadBalancer"]);
        }
    };
    settings(policy);
    for level in items(policy, "portLevelSettings") {
        settings(level);
        if level.get("tls").is_none() || !modelled_tls.is_empty() {
            remove(level, &["port"]);
        }
    }
}

/// Istio's ConfigMaps hold YAML, in which the layout and the comments do not count.
fn config_map(rest: &mut Value, input: &Input) {
    let meshes =
        input.objects.iter().filter(|object| matches!(object.typed, Typed::MeshConfigMap(_)));
    let is_the_only_mesh = meshes.count() == 1;
    for (key, value) in rest.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let parsed = value.as_str().and_then(yaml::to_json).filter(Value::is_object);
        match (key.as_str(), parsed) {
            // It is compared as one of the sources of the mesh config.
            ("mesh", _) if is_the_only_mesh => *value = Value::Null,
            ("mesh", Some(parsed)) => *value = mesh_config::without_known(parsed, false),
            (_, Some(parsed)) => *value = parsed,
            (_, None) => {}
        }
    }
}

/// Whether the list has the key, or a prefix of it that ends in `*`.
fn is_listed(key: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| {
        entry.strip_suffix('*').map_or(key == *entry, |prefix| key.starts_with(prefix))
    })
}

fn remove(map: &mut Value, keys: &[&str]) {
    if let Some(fields) = map.as_object_mut() {
        fields.retain(|key, _| !is_listed(key, keys));
    }
}

fn remove_default(map: &mut Value, key: &str, default: &str) {
    if map[key] == default {
        remove(map, &[key]);
    }
}

fn items<'v>(map: &'v mut Value, key: &str) -> impl Iterator<Item = &'v mut Value> {
    map.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Null, if nothing is left.
fn without_empties(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, without_empties(value)));
            let fields: Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
            if fields.is_empty() { Value::Null } else { fields.into() }
        }
        Value::Array(items) => {
            let items: Vec<_> =
                items.into_iter().map(without_empties).filter(|item| !item.is_null()).collect();
            if items.is_empty() { Value::Null } else { items.into() }
        }
        scalar => scalar,
    }
}
