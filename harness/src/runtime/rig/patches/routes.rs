//! A route gives the same result each time, and the log says which kind of route it was.
//!
//! Retries, mirrors and timeouts are taken out, and so are delays and the aborts that hit only some
//! requests.

use serde_json::Value;

use super::Patch;
use crate::model::Fault;
use crate::runtime::rig::access_log::RouteMark;
use crate::runtime::rig::json::items_mut;

/// Of a route's action, and of a virtual host.
const LEFT_TO_CHANCE: [&str; 5] =
    ["retryPolicy", "hedgePolicy", "requestMirrorPolicies", "idleTimeout", "maxStreamDuration"];

/// The virtual host with which a REGISTRY_ONLY sidecar refuses unknown hosts.
const BLOCK_ALL: &str = "block_all";

impl Patch<'_, '_> {
    /// Patches each route, and loads what it leads to. Returns whether any rewrites a request.
    pub(super) fn routes(&mut self, table: &mut Value) -> Result<bool, Fault> {
        let mut rewrites = false;
        table["validateClusters"] = false.into();
        for host in items_mut(table, "virtualHosts") {
            remove(host, &LEFT_TO_CHANCE);
            let refuses = host["name"] == BLOCK_ALL && self.proxy.workload.is_none();
            for route in items_mut(host, "routes") {
                let mark = if refuses { RouteMark::Refuses } else { self.route(route)? };
                rewrites |= mark.rewrites_path() || mark.rewrites_host();
                route["name"] = mark.to_string().into();
            }
        }
        Ok(rewrites)
    }

    fn route(&mut self, route: &mut Value) -> Result<RouteMark, Fault> {
        if let Some(fault) = route.pointer_mut("/typedPerFilterConfig/envoy.filters.http.fault") {
            let is_certain = is_whole(&fault["abort"]["percentage"]);
            remove(fault, if is_certain { &["delay"] } else { &["delay", "abort"] });
        }
        let Some(action) = route.get_mut("route") else { return Ok(RouteMark::Plain) };
        remove(action, &LEFT_TO_CHANCE);
        action["timeout"] = "0s".into();
        let cluster = self.pin_cluster(action);
        let name = cluster.as_str().unwrap_or_default().to_owned();
        if let Some(owner) = self.owner_of(&name) {
            self.answer_for_application(route, owner);
            return Ok(RouteMark::Application);
        }
        let loaded = self.cluster(&name, true)?;
        *cluster = loaded.as_str().into();
        self.mark_replies(route, &loaded);
        let action = &route["route"];
        let owners = [action, &action["weightedClusters"]["clusters"][0]];
        let has = |fields: &[&str]| {
            owners.iter().any(|owner| fields.iter().any(|field| owner.get(field).is_some()))
        };
        Ok(match (has(&["prefixRewrite", "regexRewrite"]), has(&["hostRewriteLiteral"])) {
            (false, false) => RouteMark::Plain,
            (true, false) => RouteMark::RewritesPath,
            (false, true) => RouteMark::RewritesHost,
            (true, true) => RouteMark::RewritesBoth,
        })
    }
}

fn remove(message: &mut Value, names: &[&str]) {
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

fn is_whole(fraction: &Value) -> bool {
    let denominator = match fraction["denominator"].as_str() {
        Some("MILLION") => 1_000_000,
        Some("TEN_THOUSAND") => 10_000,
        _ => 100,
    };
    fraction["numerator"].as_u64() >= Some(denominator)
}
