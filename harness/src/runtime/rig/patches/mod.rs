//! Everything that the rig changes in a proxy's config, whatever its source. Each patch has a
//! file, and `docs/how-it-works.md` repeats the list:
//!
//! 1. [`inline`]: routes and endpoints are put where RDS and EDS would deliver them.
//! 2. [`addresses`]: every address becomes an internal listener, and `direct_remote_ip` becomes
//!    `source_ip`.
//! 3. [`pin`]: where Envoy would pick a cluster or an endpoint at random, it gets the one of
//!    the probe's branch.
//! 4. [`stand_ins`] and [`authorizers`]: both are stand-ins, and an authorizer has no time limit.
//! 5. [`keys`]: certificates and JWT keys are the run's own.
//! 6. [`stats`]: stat prefixes get the case's and the workload's number in front. Sidecars
//!    with equal configs may take turns on one listener.
//! 7. [`logs`]: access logs are added, helped by a shadow-only copy of the ALLOW rules.
//! 8. [`connections`]: proxies connect with TLS 1.2, and anew for each request unless all that
//!    they can meet reads HTTP.
//! 9. [`istio_filters`]: Istio's ALPN filter, which only its own build has, is emulated.
//! 10. [`screen`]: logs, tracing and Istio's telemetry are taken out, and an unknown extension is refused.
//! 11. [`routes`]: retries, mirrors, timeouts and partial faults are taken out of routes.
//! 12. [`tunnels`]: the listeners that open and end HBONE tunnels are the rig's own.

mod addresses;
mod authorizers;
mod connections;
mod inline;
mod istio_filters;
mod keys;
mod logs;
mod pin;
mod routes;
mod screen;
mod stand_ins;
mod stats;
mod tunnels;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub(super) use addresses::socket_for;
pub(super) use authorizers::may_ask;
pub(crate) use connections::stayed_open;
pub(super) use connections::{close_after_one_request, close_at_once};
pub(super) use istio_filters::{istio_alpn, speaks_http2};
pub(super) use keys::inline_certificate;
pub(super) use pin::{contested, pinned_endpoint};
pub(crate) use screen::strip;

use super::access_log::MetadataKeys;
use super::builder::Pins;
use super::json::connection_manager;
use super::{Listener, ListenerFacts, ListenerId, ListenerRole, RigBuilder};
use crate::model::proxy_config::{MAIN_INTERNAL, items};
use crate::model::{AmbientProxy, ClientCert, Fault, ProxyConfig, WorkloadId};

/// One copy of a proxy.
pub(super) struct Proxy<'a, 'p> {
    pub config: &'a ProxyConfig,
    /// Absent for a caller's sidecar, which many callers can share.
    pub workload: Option<WorkloadId>,
    pub client_cert: Option<ClientCert>,
    pub pins: &'p Pins,
    /// Only for the copy of an authorizer's sidecar that takes checks: the stand-in's cluster. This
    /// copy logs nothing, and its counters are not read.
    pub authorizer: Option<&'p str>,
    /// Whether it stands for the twins of `workload` too.
    pub is_shared: bool,
}

impl<'a, 'p> Proxy<'a, 'p> {
    pub fn new(config: &'a ProxyConfig, workload: Option<WorkloadId>, pins: &'p Pins) -> Self {
        Self { config, workload, client_cert: None, pins, authorizer: None, is_shared: false }
    }
}

/// One listener while it is patched.
struct Patch<'a, 'p> {
    rig: &'p mut RigBuilder<'a>,
    proxy: &'p Proxy<'a, 'p>,
    id: ListenerId,
    facts: ListenerFacts,
    /// Where the TCP chains record their results, which the listener's connection log reports.
    tcp_keys: MetadataKeys,
    /// What the clusters that it has come to so far offer in a handshake.
    alpn_lists: BTreeSet<&'static str>,
}

/// Patches a listener, and loads every cluster and listener that it leads to.
pub(super) fn listener<'a>(
    rig: &mut RigBuilder<'a>,
    proxy: &Proxy<'a, '_>,
    original: &Value,
    id: ListenerId,
) -> Result<(Listener, ListenerFacts), Fault> {
    let role =
        if proxy.workload.is_some() { ListenerRole::Server } else { ListenerRole::CallerSidecar };
    let is_ztunnel =
        proxy.workload.is_some_and(|id| rig.network[id].ambient == Some(AmbientProxy::Ztunnel));
    let facts = ListenerFacts {
        role,
        is_ztunnel,
        is_tunnelled: original["name"] == MAIN_INTERNAL,
        ..ListenerFacts::default()
    };
    let mut patch = Patch::new(rig, proxy, id, facts);

    screen::admit(&json!({"listenerFilters": original["listenerFilters"]}))?;
    let mut listener = Listener::new(id, items(&original["listenerFilters"]).cloned());
    if let Some(matcher) = original.get("filterChainMatcher") {
        screen::admit(matcher)?;
        listener.set("filterChainMatcher", matcher.clone());
    }
    for chain in items(&original["filterChains"]) {
        listener.add_chain(&patch.chain(chain.clone())?)?;
    }
    if let Some(chain) = original.get("defaultFilterChain") {
        listener.set("defaultFilterChain", patch.chain(chain.clone())?);
    }
    if proxy.authorizer.is_none() {
        patch.log_connections(&mut listener);
    }
    Ok((listener, patch.facts))
}

impl<'a, 'p> Patch<'a, 'p> {
    fn new(
        rig: &'p mut RigBuilder<'a>,
        proxy: &'p Proxy<'a, 'p>,
        id: ListenerId,
        facts: ListenerFacts,
    ) -> Self {
        let (tcp_keys, alpn_lists) = (MetadataKeys::of_network_filters(), BTreeSet::new());
        Self { rig, proxy, id, facts, tcp_keys, alpn_lists }
    }

    fn chain(&mut self, mut chain: Value) -> Result<Value, Fault> {
        screen::admit(&chain)?;
        if let Some(socket) = chain.get_mut("transportSocket") {
            self.swap_server_keys(socket)?;
        }
        let reads_http = connection_manager(&chain).is_some();
        if let Some(filters) = chain["filters"].as_array_mut() {
            match filters.split_last_mut() {
                Some((last, ahead)) if reads_http => {
                    self.security_filters(ahead)?;
                    self.connection_manager(&mut last["typedConfig"])?;
                }
                _ => self.network_filters(filters)?,
            }
            self.send_from_own_address(filters);
        }
        Ok(chain)
    }

    fn connection_manager(&mut self, manager: &mut Value) -> Result<(), Fault> {
        self.inline_routes(manager)?;
        addresses::replace_direct_remote_ip(&mut manager["routeConfig"])?;
        let rewrites = self.routes(&mut manager["routeConfig"])?;
        let mut keys = MetadataKeys::of_http_filters();
        if let Some(filters) = manager["httpFilters"].as_array_mut() {
            self.security_filters(filters)?;
            istio_filters::emulate(filters, &self.alpn_lists);
            logs::record_rbac_results(filters, &mut keys);
        }
        self.prefix_stats(manager);
        if self.proxy.authorizer.is_none() {
            self.log_requests(manager, &keys, rewrites);
        }
        close_at_once(manager);
        Ok(())
    }

    fn network_filters(&mut self, filters: &mut Vec<Value>) -> Result<(), Fault> {
        self.facts.has_tcp_proxy = true;
        if let Some(tcp_proxy) = filters.last_mut().map(|last| &mut last["typedConfig"]) {
            let cluster = self.pin_cluster(tcp_proxy);
            let name = cluster.as_str().unwrap_or_default();
            *cluster = match self.application_cluster(name)? {
                Some(application) => application.into(),
                None => self.cluster(name, false)?.into(),
            };
        }
        self.security_filters(filters)?;
        logs::record_rbac_results(filters, &mut self.tcp_keys);
        Ok(())
    }

    fn security_filters(&mut self, filters: &mut [Value]) -> Result<(), Fault> {
        for filter in filters {
            self.swap_jwt_keys(filter);
            self.point_at_authorizer(filter)?;
            // Behind a tunnel, a real proxy has an internal listener too.
            if !self.facts.is_tunnelled {
                addresses::use_source_ip(filter)?;
            }
            if let Some(config) = filter.get_mut("typedConfig") {
                self.prefix_stats(config);
            }
        }
        Ok(())
    }
}
