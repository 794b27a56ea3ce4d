//! The settings that an install gives istiod, as far as they are not the ones that are modelled.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Object, Typed, chart_values};
use crate::input::yaml;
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
    let settings = chart_values::in_container(istiod_container(object)?);
    settings.first().map(|setting| setting.name.as_str().into())
}

/// The feature flags of the istiod among the objects, as far as they can change a verdict. `None`
/// if it has another such setting, or if several istiods differ.
pub(crate) fn istiod_flags(objects: &[Arc<Object>]) -> Option<BTreeMap<String, String>> {
    let flags_of = |container: &Value| {
        let flag = |setting: chart_values::UnmodelledSetting| {
            let variable = container.pointer(setting.pointer.strip_suffix("/name")?)?;
            let value = chart_values::as_text(&variable["value"]).to_lowercase();
            let is_switch = matches!(&*value, "true" | "false" | "t" | "f" | "1" | "0");
            (is_switch && super::is_feature_flag(&setting.name)).then_some((setting.name, value))
        };
        chart_values::in_container(container)
            .into_iter()
            .map(flag)
            .collect::<Option<BTreeMap<_, _>>>()
    };
    let mut all = objects.iter().filter_map(|object| istiod_container(object)).map(flags_of);
    let first = all.next().unwrap_or(Some(BTreeMap::new()));
    first.clone().filter(|_| all.all(|other| other == first))
}

/// The settings in the injector's ConfigMap that change what a sidecar sees, each with its value.
pub(crate) fn injector_settings(object: &Object) -> Vec<(Text, String)> {
    let [config, values] = ["config", "values"]
        .map(|key| object.json()["data"][key].as_str().and_then(yaml::to_json).unwrap_or_default());
    let values = json!({
        "global": {"proxy": values["global"]["proxy"]},
        "sidecarInjectorWebhook": {
            "defaultTemplates": config["defaultTemplates"],
            "injectedAnnotations": config["injectedAnnotations"],
        },
    });
    // The chart makes `autoInject` the config's `policy`, and the injector reads only that.
    let settings = chart_values::in_values(&values).into_iter();
    let with_value = |setting: chart_values::UnmodelledSetting| {
        let value = values.pointer(&setting.pointer).map(chart_values::as_text);
        (setting.name.as_str().into(), value.unwrap_or_default())
    };
    settings.filter(|setting| setting.name != "autoInject").map(with_value).collect()
}

/// The chart values that stand for fields of MeshConfig, with their defaults.
const MESH_VALUES: [(&str, &str); 2] =
    [("istioNamespace", "istio-system"), ("trustDomain", "cluster.local")];

/// The first setting that can change a verdict in an object from which an operator installs istiod.
/// `has_mesh_config` says that the mesh config which results from it was read already.
pub(crate) fn install_setting(object: &Object, has_mesh_config: bool) -> Option<Text> {
    let spec = || &object.json()["spec"];
    let installs_istiod = || {
        [&spec()["chart"]["spec"]["chart"], &spec()["chartRef"]["name"]]
            .iter()
            .any(|chart| chart.as_str().is_some_and(|name| name.ends_with("istiod")))
    };
    match (object.group(), &*object.kind) {
        ("install.istio.io", "IstioOperator") | ("sailoperator.io", "Istio" | "IstioRevision") => {}
        ("helm.toolkit.fluxcd.io", "HelmRelease") if installs_istiod() => {
            if !has_mesh_config && items(&spec()["valuesFrom"]).len() > 0 {
                return Some("valuesFrom".into());
            }
        }
        ("maistra.io", "ServiceMeshControlPlane") => return Some("spec".into()),
        _ => return None,
    }
    let (spec, values) = (spec(), &spec()["values"]);
    let meshes = [&spec["meshConfig"], &values["meshConfig"], &values["pilot"]["meshConfig"]];
    let mut mesh_keys = meshes.into_iter().filter_map(Value::as_object).flatten();
    let is_changed = |(key, default): &&(&str, &str)| {
        values["global"][key].as_str().is_some_and(|value| value != *default)
    };
    let of_mesh = mesh_keys
        .find(|(key, value)| !super::is_harmless_mesh_setting(key, value))
        .map(|(key, _)| key.as_str())
        .filter(|_| !has_mesh_config)
        .or_else(|| MESH_VALUES.iter().find(is_changed).map(|(key, _)| *key));
    let others = chart_values::in_operator(spec);
    of_mesh.or(others.first().map(|setting| setting.name.as_str())).map(Text::from)
}
