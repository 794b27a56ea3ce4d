//! The settings that an install gives istiod, as far as they are not the ones that are modelled.

use serde_json::Value;

use super::istiod_env::is_harmless;
use super::{Object, Typed};
use crate::model::Text;
use crate::model::proxy_config::items;

/// The container of istiod's Deployment or of one of its Pods.
fn istiod_container(object: &Object) -> Option<&Value> {
    let Typed::PodOwner(owner) = &object.typed else { return None };
    let is_revision_of_another = &*object.kind == "ReplicaSet" && !owner.owners.is_empty();
    if is_revision_of_another || !owner.pod.containers.iter().any(|name| name == "discovery") {
        return None;
    }
    let has_label = |key, value| owner.pod.labels.get(key).is_some_and(|own| own == value);
    let spec = &object.json()["spec"];
    let containers = &spec.pointer("/template/spec").unwrap_or(spec)["containers"];
    items(containers).find(|container| container["name"] == "discovery").filter(|container| {
        let image = container["image"].as_str().unwrap_or_default();
        has_label("app", "istiod") || has_label("istio", "pilot") || image.contains("pilot")
    })
}

/// The tag of an istiod's image, if the object is an istiod.
pub(crate) fn istiod_version(object: &Object) -> Option<&str> {
    let image = istiod_container(object)?["image"].as_str()?;
    let tag = image.split('@').next()?.rsplit_once(':')?.1;
    (!tag.contains('/')).then_some(tag)
}

/// The first variable or argument of an istiod that can change a verdict.
pub(crate) fn istiod_setting(object: &Object) -> Option<Text> {
    let container = istiod_container(object)?;
    let arguments = items(&container["args"]).filter_map(Value::as_str);
    let mut words = arguments.flat_map(|argument| argument.splitn(2, '='));
    let domain = words.find(|word| *word == "--domain").and_then(|_| words.next());
    let name = harmful_variable(&container["env"])
        .or((items(&container["envFrom"]).len() > 0).then_some("envFrom"))
        .or(domain.filter(|domain| *domain != "cluster.local").map(|_| "--domain"));
    name.map(Text::from)
}

/// Of a list of Kubernetes `EnvVar`s.
fn harmful_variable(variables: &Value) -> Option<&str> {
    items(variables).find_map(|variable| {
        let name = variable["name"].as_str()?;
        let value = variable.get("valueFrom").is_none().then(|| as_text(&variable["value"]));
        (!is_harmless(name, value.as_deref())).then_some(name)
    })
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The values of Istio's charts that can change a verdict, with their defaults.
const CHART_VALUES: [(&str, &str); 11] = [
    ("/global/istioNamespace", "istio-system"),
    ("/global/trustDomain", "cluster.local"),
    ("/global/proxy/clusterDomain", "cluster.local"),
    ("/global/proxy/autoInject", "enabled"),
    ("/global/proxy/includeInboundPorts", "*"),
    ("/global/proxy/excludeInboundPorts", ""),
    ("/global/proxy/excludeOutboundPorts", ""),
    ("/global/proxy/includeIPRanges", "*"),
    ("/global/proxy/excludeIPRanges", ""),
    ("/sidecarInjectorWebhook/enableNamespacesByDefault", "false"),
    ("/sidecarInjectorWebhook/neverInjectSelector", "[]"),
];

/// The first setting that can change a verdict in an IstioOperator, or in the Sail operator's
/// `Istio`. `has_mesh_config` says that the mesh config which results from it was read already.
pub(crate) fn install_setting(object: &Object, has_mesh_config: bool) -> Option<Text> {
    if !matches!(
        (object.group(), &*object.kind),
        ("install.istio.io", "IstioOperator") | ("sailoperator.io", "Istio" | "IstioRevision")
    ) {
        return None;
    }
    let (spec, values) = (&object.json()["spec"], &object.json()["spec"]["values"]);
    let meshes =
        [&spec["meshConfig"], &values["meshConfig"]].into_iter().filter(|_| !has_mesh_config);
    let mut mesh_keys = meshes.filter_map(Value::as_object).flatten();
    let variables = values["pilot"]["env"].as_object().into_iter().flatten();
    let mut variables = variables.map(|(name, value)| (name.as_str(), as_text(value)));
    let is_changed = |(path, default): &&(&str, &str)| {
        values.pointer(path).is_some_and(|value| !value.is_null() && as_text(value) != *default)
    };
    let name = mesh_keys
        .find(|(key, value)| !super::is_harmless_mesh_setting(key, value))
        .map(|(key, _)| key.as_str())
        .or_else(|| {
            variables.find(|(name, value)| !is_harmless(name, Some(value))).map(|(name, _)| name)
        })
        .or_else(|| harmful_variable(&spec["components"]["pilot"]["k8s"]["env"]))
        .or_else(|| CHART_VALUES.iter().find(is_changed)?.0.rsplit('/').next());
    name.map(Text::from)
}
