//! The listeners of real proxies: a sidecar's inbound port, a gateway's server, a caller's sidecar.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::door::{DESTINATION_STATE, SOURCE_PORT, SOURCE_STATE};
use super::evidence::{self, Keys};
use super::links::{BLACK_HOLE, validation};
use super::parts::{
    chain, forward_to, http_inspector, http_manager, listener, set_state, slot_name, state,
    tcp_proxy, tls_inspector, virtual_host,
};
use super::stand_ins::application_route;
use super::{Builder, Onward};
use crate::input::objects::ServerTls;
use crate::mesh::{Dial, Front, Outbound, Server, Stop};
use crate::model::{Authorizer, Fault, Protocol};
use crate::xds::builtin::{
    Layer, Role, SERVER_ALPN_HTTP, SERVER_ALPN_TCP, connection_manager, inbound_chains,
};

/// The network filters of one kind of chain, and where their evidence is found.
#[derive(Clone)]
struct Body {
    filters: Vec<Value>,
    keys: Keys,
}

impl Builder<'_> {
    pub(super) fn guard_listener(
        &mut self,
        slot: usize,
        stop: &Stop,
        authorizer: Option<Authorizer>,
        onward: &Onward,
    ) -> Result<Value, Fault> {
        let port = stop.address.port();
        let (mut inspectors, mut plans) = (Vec::new(), Vec::new());
        match &stop.front {
            Front::Sidecar { mode, protocol, .. } => {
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
            Front::Gateway(server) => {
                inspectors.extend(server.tls.map(|_| tls_inspector()));
                let layer = if server.reads_http { Layer::Http } else { Layer::Tcp };
                let any_name = server.tls.is_none() || server.hosts.iter().any(|host| host == "*");
                let names: BTreeSet<_> =
                    server.hosts.iter().map(|it| it.to_ascii_lowercase()).collect();
                let matches = if any_name { json!({}) } else { json!({"server_names": names}) };
                plans.push((matches, self.gateway_socket(stop, server)?, layer));
            }
            Front::Bare { .. } => {}
        }

        let (mut chains, mut closing_keys) = (Vec::new(), Keys::default());
        for layer in [Layer::Http, Layer::Tcp] {
            let mut plans = plans.iter().filter(|plan| plan.2 == layer).peekable();
            if plans.peek().is_none() {
                continue;
            }
            let body = self.body(slot, stop, layer, authorizer, onward)?;
            chains.extend(plans.map(|it| chain(it.0.clone(), it.1.clone(), body.filters.clone())));
            if layer == Layer::Tcp {
                closing_keys = body.keys;
            }
        }
        let mut listener = listener(slot, inspectors, chains);
        listener["access_log"] = json!([evidence::closing_log(self.case, slot, &closing_keys)]);
        Ok(listener)
    }

    fn body(
        &mut self,
        slot: usize,
        stop: &Stop,
        layer: Layer,
        authorizer: Option<Authorizer>,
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
                Some(self.link(*next, dial, (layer == Layer::Http).then_some(*protocol))?)
            }
        };
        let cluster = cluster.as_deref().unwrap_or(BLACK_HOLE);
        if layer == Layer::Tcp {
            filters.extend(guards.into_iter().chain([tcp_proxy(cluster)]));
            return Ok(Body { filters, keys });
        }

        let forwards = matches!(onward, Onward::Hop { .. });
        let action =
            if forwards { forward_to(cluster) } else { application_route(workload.status) };
        let role = match stop.front {
            Front::Gateway(_) => Role::Gateway { trusted_proxies: workload.trusted_proxies },
            _ => Role::Inbound,
        };
        let mut settings = connection_manager(self.mesh, role);
        settings["stat_prefix"] = self.case.stat_prefix(stop.workload, &http_prefix(stop)).into();
        settings["access_log"] = json!([evidence::request_log(self.case, slot, &keys, forwards)]);
        filters.push(http_manager(settings, guards, json!([virtual_host("*", action)])));
        Ok(Body { filters, keys })
    }

    fn sidecar_socket(&self, stop: &Stop, layer: Layer) -> Result<Value, Fault> {
        let workload = &self.mesh[stop.workload];
        let domains: Vec<_> =
            self.mesh.trusted_domains().map(|domain| format!("spiffe://{domain}/")).collect();
        let clients = validation(self.keys.certificates.mesh_root(), "prefix", &domains);
        let alpn = if layer == Layer::Http { SERVER_ALPN_HTTP } else { SERVER_ALPN_TCP };
        let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
        self.server_socket(Some(own), alpn, Some((clients, true)))
    }

    fn gateway_socket(&self, stop: &Stop, server: &Server) -> Result<Option<Value>, Fault> {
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
            let passthrough = (!sidecar.registry_only).then(|| self.link(next, &Dial::Plain, http));
            targets.push(("*", passthrough.transpose()?));
        }

        let keys = Keys::default();
        let mut listener = if sidecar.reads_http {
            let host = |(name, cluster): &(&str, Option<String>)| {
                let block = json!({"direct_response": {"status": 502}});
                virtual_host(name, cluster.as_deref().map_or(block, forward_to))
            };
            let mut settings = connection_manager(self.mesh, Role::Outbound);
            settings["stat_prefix"] = "outbound".into();
            settings["access_log"] = json!([evidence::request_log(self.case, slot, &keys, true)]);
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
        listener["access_log"] = json!([evidence::closing_log(self.case, slot, &keys)]);
        Ok(listener)
    }
}

/// The connection manager's stat prefix in production. The semicolon is part of it.
fn http_prefix(stop: &Stop) -> String {
    let port = stop.address.port();
    match &stop.front {
        Front::Gateway(Server { name: Some(name), tls: Some(_), .. }) => name.clone(),
        Front::Gateway(_) => format!("outbound_0.0.0.0_{port};"),
        Front::Sidecar { catch_all: true, .. } => "InboundPassthroughCluster;".into(),
        _ => format!("inbound_0.0.0.0_{port};"),
    }
}
