//! Which patches of an EnvoyFilter a real istiod may apply.

use serde_json::{Value, json};

use crate::model::{config_dump, extensions};

/// Whether the rig can run what the patch adds: nothing that runs code, or opens a file or a socket.
pub(crate) fn is_runnable_patch(patch: &Value) -> bool {
    let mut patch = patch.clone();
    config_dump::normalize(&mut patch);
    let (target, edit) = (patch["applyTo"].as_str().unwrap_or_default(), &patch["patch"]);
    let is_merge =
        edit["operation"].as_str().is_some_and(|operation| operation.starts_with("MERGE"));
    let added = match target {
        // No proxy is started from istiod's bootstrap, and nothing serves extension configs.
        "BOOTSTRAP" | "EXTENSION_CONFIG" => return false,
        // A stand-in takes the place of an inbound cluster, so its removal would not show.
        "CLUSTER"
            if edit["operation"] == "REMOVE"
                && !matches!(
                    patch["match"]["context"].as_str(),
                    Some("SIDECAR_OUTBOUND" | "GATEWAY")
                ) =>
        {
            return false;
        }
        _ if target.ends_with("_FILTER") && !is_merge => json!({"filters": [edit["value"]]}),
        _ => edit["value"].clone(),
    };
    extensions::refusal(&added).is_none()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const LUA: &str = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua";

    #[rstest]
    #[case::removal("HTTP_FILTER", "REMOVE", Value::Null, true)]
    #[case::header("VIRTUAL_HOST", "MERGE", json!({"request_headers_to_add": []}), true)]
    #[case::lua("HTTP_FILTER", "INSERT_FIRST", json!({"typed_config": {"@type": LUA}}), false)]
    #[case::lua_by_name("HTTP_FILTER", "INSERT_FIRST", json!({"name": "envoy.filters.http.lua"}), false)]
    #[case::lua_in_a_typed_struct(
        "HTTP_FILTER", "ADD", json!({"typedConfig": {"@type": "x/udpa.type.v1.TypedStruct", "type_url": LUA}}), false
    )]
    #[case::socket("CLUSTER", "ADD", json!({"load_assignment": {"socket_address": {}}}), false)]
    #[case::log_file("LISTENER", "MERGE", json!({"access_log": []}), false)]
    #[case::bootstrap("BOOTSTRAP", "MERGE", json!({}), false)]
    fn runnable(
        #[case] target: &str,
        #[case] operation: &str,
        #[case] value: Value,
        #[case] runs: bool,
    ) {
        let patch = json!({"applyTo": target, "patch": {"operation": operation, "value": value}});
        assert_eq!(is_runnable_patch(&patch), runs);
    }
}
