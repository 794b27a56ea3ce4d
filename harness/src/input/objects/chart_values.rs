//! The settings of an install that can change a verdict, and are neither modelled nor part of
//! MeshConfig. The defaults are those of istio/manifests/charts/istio-control/istio-discovery.

use serde_json::Value as Json;

use super::istiod_env::is_harmless;
use super::network;
use crate::model::proxy_config::items;

/// A setting that is not modelled, and is not at its default.
pub(crate) struct UnmodelledSetting {
    pub name: String,
    /// Where it is, as a JSON pointer.
    pub pointer: String,
}

/// A JSON pointer, and whether the value there is harmless.
type Check = (&'static str, fn(&Json) -> bool);

/// These choose among the bundled sets of values. Each compatibility version changes which Service
/// a sidecar picks for a host.
const PRESETS: &[Check] = &[("/profile", is_stock_profile), ("/compatibilityVersion", is_empty)];

const VALUES: &[Check] = &[
    ("/global/profile", is_stock_profile),
    ("/global/proxy/includeInboundPorts", |ports| ports == "*"),
    ("/global/proxy/includeIPRanges", |ranges| ranges == "*"),
    ("/global/proxy/excludeInboundPorts", |ports| all_listed(ports, is_sidecar_port)),
    ("/global/proxy/excludeIPRanges", |ranges| all_listed(ranges, is_link_local)),
    ("/global/proxy/excludeOutboundPorts", is_empty),
    ("/global/proxy/autoInject", |policy| policy == "enabled"),
    ("/global/proxy/clusterDomain", |domain| domain == "cluster.local"),
    ("/global/proxy/statusPort", |port| as_text(port) == "15020"),
    ("/sidecarInjectorWebhook/neverInjectSelector", is_empty),
    ("/sidecarInjectorWebhook/alwaysInjectSelector", is_empty),
    ("/sidecarInjectorWebhook/enableNamespacesByDefault", |enabled| enabled == false),
    ("/sidecarInjectorWebhook/templates/sidecar", is_empty),
    ("/sidecarInjectorWebhook/templates/gateway", is_empty),
    ("/sidecarInjectorWebhook/defaultTemplates", |names| {
        items(names).all(|name| name == "sidecar")
    }),
    ("/sidecarInjectorWebhook/injectedAnnotations", leave_traffic_alone),
    ("/envVarFrom", is_empty),
    ("/configMap", |enabled| enabled == true),
    ("/extraContainerArgs", |arguments| items(arguments).all(is_harmless_argument)),
];

/// Of chart values. The chart reads `pilot` as if its keys were at the top level.
pub(crate) fn in_values(values: &Json) -> Vec<UnmodelledSetting> {
    in_values_at(values, "")
}

/// Of the `spec` of an IstioOperator, or of the Sail operator's `Istio`.
pub(crate) fn in_operator(spec: &Json) -> Vec<UnmodelledSetting> {
    let istiod = "/components/pilot/k8s";
    let mut found = in_values_at(spec, "/values");
    found.extend(failing(spec, "", PRESETS));
    found.extend(failing(spec, istiod, &[("/overlays", is_empty)]));
    found.extend(in_env_list(spec, istiod));
    found
}

/// Of istiod's container.
pub(crate) fn in_container(container: &Json) -> Vec<UnmodelledSetting> {
    let keeps_domain = |arguments: &Json| {
        let mut words =
            items(arguments).filter_map(Json::as_str).flat_map(|word| word.splitn(2, '='));
        let domain = words.find(|word| *word == "--domain").and_then(|_| words.next());
        domain.is_none_or(|domain| domain == "cluster.local")
    };
    let mut found = in_env_list(container, "");
    found.extend(failing(container, "", &[("/envFrom", is_empty)]));
    if !keeps_domain(&container["args"]) {
        found.push(UnmodelledSetting { name: "--domain".into(), pointer: "/args".into() });
    }
    found
}

fn in_values_at(root: &Json, at: &str) -> Vec<UnmodelledSetting> {
    let mut found = Vec::new();
    for at in [at.to_owned(), format!("{at}/pilot")] {
        found.extend([PRESETS, VALUES].iter().flat_map(|checks| failing(root, &at, checks)));
        let env = root.pointer(&format!("{at}/env")).and_then(Json::as_object);
        for (name, value) in env.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            if !is_harmless(name, Some(&as_text(value))) {
                found.push(UnmodelledSetting {
                    name: name.clone(),
                    pointer: format!("{at}/env/{name}"),
                });
            }
        }
    }
    found
}

/// Of the Kubernetes `EnvVar`s under the `env` of what is `at` in `root`.
fn in_env_list(root: &Json, at: &str) -> Vec<UnmodelledSetting> {
    let variables = root.pointer(&format!("{at}/env")).into_iter().flat_map(items);
    let unmodelled = |(index, variable): (usize, &Json)| {
        let name = variable["name"].as_str()?;
        let value = variable.get("valueFrom").is_none().then(|| as_text(&variable["value"]));
        let pointer = format!("{at}/env/{index}/name");
        (!is_harmless(name, value.as_deref()))
            .then(|| UnmodelledSetting { name: name.into(), pointer })
    };
    variables.enumerate().filter_map(unmodelled).collect()
}

fn failing(root: &Json, at: &str, checks: &[Check]) -> Vec<UnmodelledSetting> {
    let fails = |(path, is_harmless): &Check| {
        let pointer = format!("{at}{path}");
        root.pointer(&pointer).filter(|value| !value.is_null() && !is_harmless(value))?;
        Some(UnmodelledSetting { name: path.rsplit('/').next()?.into(), pointer })
    };
    checks.iter().filter_map(fails).collect()
}

pub(super) fn as_text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn is_empty(value: &Json) -> bool {
    value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// Not `remote`, whose mesh config is in another cluster.
fn is_stock_profile(name: &Json) -> bool {
    let for_sidecars =
        ["", "default", "demo", "minimal", "empty", "preview", "stable", "openshift"];
    for_sidecars.iter().chain(&["ambient", "openshift-ambient"]).any(|stock| name == stock)
}

/// Whether each entry of a comma-separated list passes.
fn all_listed(list: &Json, passes: fn(&str) -> bool) -> bool {
    as_text(list).split(',').map(str::trim).all(|entry| entry.is_empty() || passes(entry))
}

/// No request reaches an application on these.
pub(super) fn is_sidecar_port(port: &str) -> bool {
    matches!(port, "15020" | "15021" | "15090")
}

/// No pod or Service has such an address.
fn is_link_local(range: &str) -> bool {
    network(range).zip(network("169.254.0.0/16")).is_some_and(|(range, all)| all.contains(&range))
}

fn leave_traffic_alone(annotations: &Json) -> bool {
    let steering =
        ["traffic.sidecar.istio.io/", "sidecar.istio.io/interceptionMode", "proxy.istio.io/"];
    let mut names = annotations.as_object().into_iter().flat_map(|map| map.keys());
    !names.any(|name| steering.iter().any(|start| name.starts_with(start)))
}

/// A flag on istiod's logs or its own connections, or the value of the flag before it.
fn is_harmless_argument(argument: &Json) -> bool {
    let text = as_text(argument);
    !text.starts_with('-')
        || ["--log_", "--tls-", "--keepalive"].iter().any(|start| text.starts_with(start))
}
