//! The settings of MeshConfig and ProxyConfig that are not read.

use serde_json::Value;

use super::{items, remove, without_empties};
use crate::input::objects::is_harmless_mesh_setting;

const MODELLED: &[&str] = &[
    "enableAutoMtls",
    "outboundTrafficPolicy",
    "pathNormalization",
    "rootNamespace",
    "trustDomain",
    "trustDomainAliases",
];

const IRRELEVANT_PROXY_CONFIG: &[&str] = &[
    "concurrency",
    "drainDuration",
    "envoyAccessLogService",
    "envoyMetricsService",
    "extraStatTags",
    "holdApplicationUntilProxyStarts",
    "proxyStatsMatcher",
    "readinessProbe",
    "statNameLength",
    "statsdUdpAddress",
    "terminationDrainDuration",
    "tracing",
    "tracingServiceName",
];

/// The settings of the applied mesh config that are not modelled, or null if there are none.
pub(in crate::analysis::gaps) fn of_mesh_config(mesh: &Value) -> Value {
    without_known(mesh.clone(), true)
}

/// The modelled settings count as known only if the mesh config `is_applied`.
pub(super) fn without_known(mut mesh: Value, is_applied: bool) -> Value {
    if is_applied {
        remove(&mut mesh, MODELLED);
        for provider in items(&mut mesh, "extensionProviders") {
            let kinds = ["envoyExtAuthzHttp", "envoyExtAuthzGrpc"].into_iter();
            *provider = kinds.map(|kind| provider[kind]["clearRouteCache"].clone()).collect();
        }
    }
    if let Some(settings) = mesh.as_object_mut() {
        settings.retain(|name, value| match name.as_str() {
            "defaultConfig" => {
                remove_known_of_proxy(value, is_applied);
                true
            }
            "extensionProviders" if is_applied => true,
            _ => !is_harmless_mesh_setting(name, value),
        });
    }
    without_empties(mesh)
}

pub(super) fn remove_known_of_proxy(config: &mut Value, is_applied: bool) {
    remove(config, IRRELEVANT_PROXY_CONFIG);
    if let Some(topology) = config.get_mut("gatewayTopology").filter(|_| is_applied) {
        remove(topology, &["numTrustedProxies"]);
    }
}
