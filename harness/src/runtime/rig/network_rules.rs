//! The listener on which Envoy evaluates NetworkPolicies. It stands for no proxy.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::builder::ListenerKey;
use super::entry_listener::proxy_header;
use super::{Listener, ListenerFacts, RigBuilder};
use crate::model::proxy_config::extension;
use crate::model::{Fault, FaultKind};

impl RigBuilder<'_> {
    /// Each virtual host has RBAC rules and no route. The body of a reply is Envoy's reason for it.
    /// Returns the bytes that open a connection to the listener.
    pub fn network_rules(&mut self, mut virtual_hosts: Vec<Value>) -> Result<Vec<u8>, Fault> {
        for host in &mut virtual_hosts {
            host["routes"] = json!([{"match": {"prefix": "/"}, "directResponse": {"status": 200}}]);
        }
        let manager = json!({
            "statPrefix": "network",
            "routeConfig": {"virtualHosts": virtual_hosts},
            "localReplyConfig": {"bodyFormat": {"textFormatSource": {"inlineString": "%RESPONSE_CODE_DETAILS%"}}},
            "httpFilters": [
                extension("envoy.filters.http.rbac", "filters.http.rbac.v3.RBAC", json!({})),
                extension("envoy.filters.http.router", "filters.http.router.v3.Router", json!({})),
            ],
        });
        let id = self.listener(ListenerKey::NetworkRules, |_, id| {
            let message = "filters.network.http_connection_manager.v3.HttpConnectionManager";
            let mut listener = Listener::new(id, None);
            listener.add_chain(&json!({"filters": [extension("envoy.filters.network.http_connection_manager", message, manager)]}))?;
            Ok((listener, ListenerFacts::default()))
        })?;
        let unused = Ipv4Addr::LOCALHOST;
        proxy_header(0, id, unused.into(), (unused, 1).into())
            .map_err(|error| Fault::new(FaultKind::Io, error.to_string()))
    }
}
