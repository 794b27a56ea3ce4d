//! Each request and each connection gets a line in the access log, with what its filters decided.

use serde_json::{Value, json};

use super::Patch;
use crate::model::proxy_config::{extension, is_of_type};
use crate::runtime::rig::Listener;
use crate::runtime::rig::access_log::{self, MetadataKeys, SHADOW_ALLOW_PREFIX};

impl Patch<'_, '_> {
    pub(super) fn log_requests(&self, manager: &mut Value, keys: &MetadataKeys, rewrites: bool) {
        let watched = self.rig.watched.as_ref().filter(|_| self.proxy.workload.is_some());
        let last = access_log::last_state(rewrites, watched);
        let log =
            access_log::request_log(self.rig.options, self.id, keys, self.facts.forwards, &last);
        manager["accessLog"] = json!([log]);
    }

    pub(super) fn log_connections(&self, listener: &mut Listener) {
        let log = access_log::closing_log(self.rig.options, self.id, &self.tcp_keys);
        listener.set("accessLog", json!([log]));
    }
}

/// Notes in `keys` where the RBAC filters record their results.
///
/// Envoy does not record the rule that allowed a TCP connection, and on HTTP a later filter's match
/// overwrites it. In those cases this adds a shadow copy of the ALLOW rules before the last filter,
/// which records the rule and decides nothing.
pub(super) fn record_rbac_results(filters: &mut Vec<Value>, keys: &mut MetadataKeys) {
    let (mut last_allow, mut is_recorded) = (None, false);
    let rbac = filters.iter().filter(|filter| is_of_type(filter, "RBAC"));
    for config in rbac.filter_map(|filter| filter.get("typedConfig")) {
        if config.get("shadowRules").or(config.get("shadowMatcher")).is_some() {
            let prefix = config.get("shadowRulesStatPrefix").and_then(Value::as_str);
            keys.add_shadow(prefix.unwrap_or_default());
        }
        let action = config.get("rules").map(|rules| rules["action"].as_str().unwrap_or("ALLOW"));
        keys.audit |= action == Some("LOG");
        if action == Some("ALLOW") {
            last_allow = config.get("rules");
            is_recorded = keys.is_http() && config.get("rulesStatPrefix").is_none();
        } else if action == Some("LOG") || config.get("matcher").is_some() {
            is_recorded = false;
        }
    }
    let Some(rules) = last_allow else { return };
    keys.allowed_by = Some(if is_recorded { "" } else { SHADOW_ALLOW_PREFIX });
    if !is_recorded {
        let mut config =
            json!({"shadowRules": rules, "shadowRulesStatPrefix": SHADOW_ALLOW_PREFIX});
        if !keys.is_http() {
            config["statPrefix"] = "shadow_allow".into();
        }
        let family = if keys.is_http() { "http" } else { "network" };
        let message = format!("filters.{family}.rbac.v3.RBAC");
        filters.insert(filters.len() - 1, extension("meshverdict.shadow_allow", &message, config));
    }
}
