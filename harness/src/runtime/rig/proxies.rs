//! The listeners of real proxies: a sidecar's inbound port, a gateway's server, a caller's sidecar.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::access_log::{self, MetadataKeys};
use super::clusters::{BLACK_HOLE, validation};
use super::entry_listener::{DESTINATION_STATE, SOURCE_PORT, SOURCE_STATE};
use super::json::{
    chain, forward_to, http_inspector, http_manager, listener, set_state, slot_name, state,
    tcp_proxy, tls_inspector, virtual_host,
};
use super::stand_ins::application_route;
use super::{Builder, Onward};
use crate::input::objects::ServerTls;
use crate::mesh::{Endpoint, InboundListener, Outbound, Server, UpstreamTls};
use crate::model::{AuthorizerReply, Fault, Protocol};
use crate::xds::builtin::{
    ListenerClass, ListenerProtocol, SERVER_ALPN_HTTP, SERVER_ALPN_TCP, connection_manager,
    inbound_chains,
};

/// The network filters of one kind of chain, and where their evidence is found.
#[derive(Clone)]
struct Body {
    filters: Vec<Value>,
    keys: MetadataKeys,
}

impl Builder<'_> {
    pub(super) fn guard_listener(
        &mut self,
        slot: usize,
        stop: &Endpoint,
        authorizer: Option<AuthorizerReply>,
        onward: &Onward,
    ) -> Result<Value, Fault> {
        let port = stop.address.port();
        let (mut inspectors, mut plans) = (Vec::new(), Vec::new());
        match &stop.front {
            InboundListener::Sidecar { mode, protocol, .. } => {
                let specs = inbound_chains(*mode, *protocol);
                if specs.iter().any(|spec| spec.transport == "tls") {
                    inspectors.push(tls_inspector());
                }
                if specs.iter().any(|spec| spec.transport != "tls" && !spec.alpns.is_empty()) {
                    inspectors.push(http_inspector());
                }
                for spec in specs {
                    let matches = json!({
                        "destination_port": port,
                        "transport_protocol": spec.transport,
                        "application_protocols": spec.alpns,
                    });
                    let tls = spec.terminates_mtls.then(|| self.sidecar_socket(stop, spec.layer));
                    plans.push((matches, tls.transpose()?, spec.layer));
                }
            }
            InboundListener::Gateway(server) => {
                inspectors.extend(server.tls.map(|_| tls_inspector()));
                let layer =
                    if server.reads_http { ListenerProtocol::Http } else { ListenerProtocol::Tcp };
                let any_name = server.tls.is_none() || server.hosts.iter().any(|host| host == "*");
                let names: BTreeSet<_> =
                    server.hosts.iter().map(|it| it.to_ascii_lowercase()).collect();
                let matches = if any_name { json!({}) } else { json!({"server_names": names}) };
                plans.push((matches, self.gateway_socket(stop, server)?, layer));
            }
            InboundListener::Bare { .. } => {}
        }

        let (mut chains, mut closing_keys) = (Vec::new(), MetadataKeys::default());
        for layer in [ListenerProtocol::Http, ListenerProtocol::Tcp] {
            let mut plans = plans.iter().filter(|plan| plan.2 == layer).peekable();
            if plans.peek().is_none() {
                continue;
            }
            let body = self.body(slot, stop, layer, authorizer, onward)?;
            chains.extend(plans.map(|it| chain(it.0.clone(), it.1.clone(), body.filters.clone())));
            if layer == ListenerProtocol::Tcp {
                closing_keys = body.keys;
            }
        }
        let mut listener = listener(slot, inspectors, chains);
        listener["access_log"] = json!([access_log::closing_log(self.case, slot, &closing_keys)]);
        Ok(listener)
    }

    fn body(
        &mut self,
        slot: usize,
        stop: &Endpoint,
        layer: ListenerProtocol,
        authorizer: Option<AuthorizerReply>,
        onward: &Onward,
    ) -> Result<Body, Fault> {
        let workload = &self.mesh[stop.workload];
        let (guards, keys) = self.filters(stop, layer, authorizer)?;
        let mut filters = Vec::new();
        let cluster = match onward {
            Onward::Application(listener) => listener.map(slot_name),
            Onward::Hop { dial, protocol, next, address } => {
                let source = SocketAddr::new(stop.address.ip(), SOURCE_PORT).to_string();
                let destination = state(DESTINATION_STATE, &address.to_string());
                filters.push(set_state(&[state(SOURCE_STATE, &source), destination]));
                Some(self.link(
                    *next,
                    dial,
                    (layer == ListenerProtocol::Http).then_some(*protocol),
                )?)
            }
        };
        let cluster = cluster.as_deref().unwrap_or(BLACK_HOLE);
        if layer == ListenerProtocol::Tcp {
            filters.extend(guards.into_iter().chain([tcp_proxy(cluster)]));
            return Ok(Body { filters, keys });
        }

        let forwards = matches!(onward, Onward::Hop { .. });
        let action =
            if forwards { forward_to(cluster) } else { application_route(workload.status) };
        let role = match stop.front {
            InboundListener::Gateway(_) => {
                ListenerClass::Gateway { trusted_proxies: workload.trusted_proxies }
            }
            _ => ListenerClass::Inbound,
        };
        let mut settings = connection_manager(self.mesh, role);
        settings["stat_prefix"] = self.case.stat_prefix(stop.workload, &http_prefix(stop)).into();
        settings["access_log"] = json!([access_log::request_log(self.case, slot, &keys, forwards)]);
        filters.push(http_manager(settings, guards, json!([virtual_host("*", action)])));
        Ok(Body { filters, keys })
    }

    fn sidecar_socket(&self, stop: &Endpoint, layer: ListenerProtocol) -> Result<Value, Fault> {
        let workload = &self.mesh[stop.workload];
        let domains: Vec<_> =
            self.mesh.trusted_domains().map(|domain| format!("spiffe://{domain}/")).collect();
        let clients = validation(self.keys.certificates.mesh_root(), "prefix", &domains);
        let alpn = if layer == ListenerProtocol::Http { SERVER_ALPN_HTTP } else { SERVER_ALPN_TCP };
        let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
        self.server_socket(Some(own), alpn, Some((clients, true)))
    }

    fn gateway_socket(&self, stop: &Endpoint, server: &Server) -> Result<Option<Value>, Fault> {
        let workload = &self.mesh[stop.workload];
        let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
        let clients = |required| {
            let root = self.keys.certificates.mesh_root();
            Some((validation(root, "exact", &server.subject_alt_names), required))
        };
        let (identity, clients) = match server.tls {
            None | Some(ServerTls::Passthrough) => return Ok(None),
            Some(ServerTls::Simple) => (None, None),
            Some(ServerTls::Mutual) => (None, clients(true)),
            Some(ServerTls::OptionalMutual) => (None, clients(false)),
            Some(ServerTls::IstioMutual) => (Some(own), clients(true)),
        };
        self.server_socket(identity, SERVER_ALPN_HTTP, clients).map(Some)
    }

    /// Sends what its registry knows by that service's cluster, and the rest to the fallback.
    pub(super) fn outbound_listener(
        &mut self,
        slot: usize,
        sidecar: &Outbound,
        protocol: Protocol,
        next: usize,
    ) -> Result<Value, Fault> {
        let http = sidecar.reads_http.then_some(protocol);
        // Each is the name to match, and the cluster, or none for the black hole.
        let mut targets = Vec::new();
        if let Some(known) = &sidecar.known {
            let name = known.name.as_deref().unwrap_or("*");
            targets.push((name, Some(self.link(next, &known.dial, http)?)));
        }
        if targets.iter().all(|(name, _)| *name != "*") {
            let passthrough =
                (!sidecar.registry_only).then(|| self.link(next, &UpstreamTls::Plain, http));
            targets.push(("*", passthrough.transpose()?));
        }

        let keys = MetadataKeys::default();
        let mut listener = if sidecar.reads_http {
            let host = |(name, cluster): &(&str, Option<String>)| {
                let block = json!({"direct_response": {"status": 502}});
                virtual_host(name, cluster.as_deref().map_or(block, forward_to))
            };
            let mut settings = connection_manager(self.mesh, ListenerClass::Outbound);
            settings["stat_prefix"] = "outbound".into();
            settings["access_log"] = json!([access_log::request_log(self.case, slot, &keys, true)]);
            let manager = http_manager(settings, Vec::new(), targets.iter().map(host).collect());
            listener(slot, Vec::new(), vec![chain(json!({}), None, vec![manager])])
        } else {
            let to_chain = |(name, cluster): &(&str, Option<String>)| {
                let matches =
                    if *name == "*" { json!({}) } else { json!({"server_names": [name]}) };
                chain(matches, None, vec![tcp_proxy(cluster.as_deref().unwrap_or(BLACK_HOLE))])
            };
            let inspectors = (targets.len() > 1).then(tls_inspector).into_iter().collect();
            listener(slot, inspectors, targets.iter().map(to_chain).collect())
        };
        listener["access_log"] = json!([access_log::closing_log(self.case, slot, &keys)]);
        Ok(listener)
    }
}

/// The connection manager's stat prefix in production. The semicolon is part of it.
fn http_prefix(stop: &Endpoint) -> String {
    let port = stop.address.port();
    match &stop.front {
        InboundListener::Gateway(Server { name: Some(name), tls: Some(_), .. }) => name.clone(),
        InboundListener::Gateway(_) => format!("outbound_0.0.0.0_{port};"),
        InboundListener::Sidecar { catch_all: true, .. } => "InboundPassthroughCluster;".into(),
        _ => format!("inbound_0.0.0.0_{port};"),
    }
}
