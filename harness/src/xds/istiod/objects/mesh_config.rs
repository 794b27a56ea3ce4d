//! The mesh's ConfigMap.

use serde_json::{Value, json};

use super::{SYSTEM, make};
use crate::model::proxy_config::camel_case;
use crate::model::proxy_config::items;

/// A later source replaces a field, but adds to the providers and to `defaultConfig`. istiod would
/// dial the `configSources`, and fetch a `spiffeBundleUrl`.
pub(super) fn merged(sources: &[Value]) -> Value {
    let mut config = json!({});
    for source in sources.iter().map(in_camel_case) {
        for (name, value) in
            source.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            match name.as_str() {
                "configSources" => {}
                "extensionProviders" => {
                    config[name] = items(&config[name]).chain(items(value)).cloned().collect()
                }
                "defaultConfig" => merge(&mut config[name], &in_camel_case(value), 1),
                "caCertificates" => {
                    let domains =
                        |root: &Value| json!({"trustDomains": in_camel_case(root)["trustDomains"]});
                    config[name] = items(value).map(domains).collect();
                }
                _ => config[name] = value.clone(),
            }
        }
    }
    config
}

pub(in crate::xds::istiod) fn mesh_config_map(config: &Value) -> Value {
    let mut map = make("v1", "ConfigMap", SYSTEM, "istio");
    map["data"] = json!({"mesh": config.to_string()});
    map
}

/// The message with its own fields, but not those further in, in camel case.
pub(in crate::xds::istiod) fn in_camel_case(message: &Value) -> Value {
    let fields = message.as_object().into_iter().flatten();
    fields.map(|(name, value)| (camel_case(name), value.clone())).collect()
}

/// Sets each field of `from`. Messages are merged in turn, down to `depth` more levels.
pub(in crate::xds::istiod) fn merge(into: &mut Value, from: &Value, depth: usize) {
    if !into.is_object() {
        *into = json!({});
    }
    for (name, value) in from.as_object().into_iter().flatten() {
        match depth > 0 && value.is_object() {
            true => merge(&mut into[name], value, depth - 1),
            false => into[name] = value.clone(),
        }
    }
}
