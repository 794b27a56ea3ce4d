//! Loads listeners as connections come to need them. This plays the part of iptables, kube-proxy
//! and the kernel: it decides which listener gets a connection to an address, and nothing more.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::Value;

use super::json::internal_cluster;
use super::patches::{self, Proxy};
use super::{CaseId, Listener, ListenerFacts, ListenerId, Rig, Upstream, stand_ins};
use crate::model::proxy_config::VIRTUAL_INBOUND;
use crate::model::{
    AuthorizerReply, Branch, ClientCert, Fault, Network, Pick, Probe, ProxyConfig, ProxyConfigs,
    Target, Text, WorkloadId, WorkloadPort, preferred,
};
use crate::runtime::identity::Keys;

#[derive(Clone, Copy)]
pub(crate) struct RigOptions {
    /// Must be new to the Envoy.
    pub case: CaseId,
    /// Clusters are made for this many listeners at least, so that they seldom change between cases.
    pub min_listeners: usize,
    /// Whether somebody else sends the requests. Each line of the log then also says what the request
    /// was, and proxies share neither listeners nor connections.
    pub is_by_hand: bool,
}

pub(crate) struct RigBuilder<'a> {
    pub(super) configs: &'a ProxyConfigs,
    pub(super) network: &'a Network,
    pub(super) keys: &'a Keys,
    pub(super) options: RigOptions,
    pub(super) rig: Rig,
    /// Of the filter chains so far, as text.
    pub bytes: usize,
    /// The clusters that keep their connections open between requests.
    pub(super) kept_open: HashSet<String>,
    /// Whether any connection can arrive at an application with TLS.
    pub(super) brings_tls: bool,
    /// If any probe asks what its application received, the headers that any asks for.
    pub(super) watched: Option<BTreeSet<Text>>,
    /// The workloads that some gateway reaches only by a choice.
    contested: HashSet<WorkloadId>,
    ids: HashMap<ListenerKey<'a>, ListenerId>,
}

/// The choices that a real mesh leaves to chance or to the network, and that a probe fixes. A
/// listener that forwards requests is loaded once for each value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Pins {
    pub dialled: SocketAddr,
    /// The gateway of `via`, or else `to`.
    pub first: WorkloadId,
    /// With the host and port of the Service in front of it. Absent where no choice can lead there.
    pub to: Option<(Target, (Text, u16))>,
    pub branch: Option<Arc<Branch>>,
    /// How many gateways have had the connection, the proxy at hand included.
    pub depth: usize,
    /// How many of those are waypoints.
    pub waypoints: usize,
    pub authorizer: AuthorizerReply,
    pub ipv6: bool,
}

impl Pins {
    pub fn of(probe: &Probe) -> Self {
        Self {
            dialled: probe.call.address,
            first: probe.first_workload(),
            to: Some((probe.to.clone(), probe.call.service.clone())),
            branch: probe.branch.clone(),
            depth: 0,
            waypoints: 0,
            authorizer: probe.authorizer.clone(),
            ipv6: probe.ip.is_ipv6(),
        }
    }

    pub fn pick(&self) -> Option<&Pick> {
        self.branch.as_ref()?.iter().find(|pick| pick.depth == self.depth)
    }

    /// The workloads that the proxy should send the probe to if it has the choice, best first.
    pub fn preferred(&self) -> Vec<WorkloadId> {
        preferred(
            self.pick(),
            (self.depth == 0).then_some(self.first),
            self.to.as_ref().map(|to| &to.0),
        )
    }
}

/// All that a loaded listener depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum ListenerKey<'a> {
    Caller {
        config: u32,
        client_cert: Option<ClientCert>,
        pins: Pins,
    },
    Server {
        workload: WorkloadId,
        name: &'a str,
        authorizer: Option<AuthorizerReply>,
        pins: Option<Pins>,
    },
    /// For all the twins of `first` whose applications answer with `status`.
    Shared {
        first: WorkloadId,
        status: u16,
    },
    Application {
        status: u16,
        tls_only: bool,
    },
    Authorizer {
        reply: AuthorizerReply,
        grpc: bool,
    },
    AuthorizerSidecar {
        port: WorkloadPort,
        reply: AuthorizerReply,
        grpc: bool,
    },
    GrpcBridge(ListenerId),
    Relay(ListenerId),
    /// What is behind a tunnel. A waypoint is loaded once for each address that tunnels are for.
    Tunnelled {
        workload: WorkloadId,
        authorizer: Option<AuthorizerReply>,
        onward: Option<(SocketAddr, Pins)>,
    },
    TunnelEnd(ListenerId),
    TunnelStart(ListenerId, Option<ClientCert>),
    NetworkRules,
}

impl<'a> RigBuilder<'a> {
    pub fn new(
        configs: &'a ProxyConfigs,
        network: &'a Network,
        keys: &'a Keys,
        options: RigOptions,
    ) -> Self {
        let (rig, ids) = Default::default();
        Self {
            configs,
            network,
            keys,
            options,
            rig,
            bytes: 0,
            kept_open: HashSet::new(),
            brings_tls: false,
            watched: None,
            contested: patches::contested(configs, network),
            ids,
        }
    }

    /// Has the applications log what these probes watch for. It must come before any entry.
    pub fn watch(&mut self, probes: &[&Probe]) {
        for names in probes.iter().filter_map(|probe| probe.watched.as_deref()) {
            self.watched.get_or_insert_default().extend(names.iter().cloned());
        }
    }

    pub fn finish(mut self) -> Result<Rig, Fault> {
        // Only now is it known whether the applications need a chain for TLS, which is costly.
        for (key, &id) in &self.ids {
            if let &ListenerKey::Application { status, tls_only } = key {
                self.rig.listeners[id.0] = stand_ins::application(&self, id, status, tls_only)?;
            }
        }
        let count = self.rig.listeners.len().max(self.options.min_listeners).next_power_of_two();
        let plain = (0..count).map(ListenerId).map(|id| internal_cluster(&id.to_string(), id));
        self.rig.clusters.splice(0..0, plain);
        Ok(self.rig)
    }

    /// The listener for `key`, which is built on first use.
    pub(super) fn listener(
        &mut self,
        key: ListenerKey<'a>,
        build: impl FnOnce(&mut Self, ListenerId) -> Result<(Listener, ListenerFacts), Fault>,
    ) -> Result<ListenerId, Fault> {
        if let Some(id) = self.ids.get(&key) {
            return Ok(*id);
        }
        let id = ListenerId(self.rig.listeners.len());
        self.ids.insert(key, id);
        self.rig.listeners.push(Listener::default());
        self.rig.facts.push(ListenerFacts::default());
        (self.rig.listeners[id.0], self.rig.facts[id.0]) = build(self, id)?;
        let chains = &self.rig.listeners[id.0].filter_chains;
        self.bytes += chains.iter().map(|chain| chain.get().len()).sum::<usize>();
        Ok(id)
    }

    /// The listener of a caller's sidecar that takes its application's connection.
    pub(super) fn outbound(
        &mut self,
        config: u32,
        listener: &'a Value,
        client_cert: Option<ClientCert>,
        pins: &Pins,
    ) -> Result<ListenerId, Fault> {
        let key =
            ListenerKey::Caller { config, client_cert: client_cert.clone(), pins: pins.clone() };
        let config = &self.configs.callers[config as usize];
        let proxy = Proxy { client_cert, ..Proxy::new(config, None, pins) };
        self.listener(key, |builder, id| patches::listener(builder, &proxy, listener, id))
    }

    /// The listener that takes a connection from outside to a workload's port.
    pub(super) fn inbound(&mut self, at: WorkloadPort, pins: &Pins) -> Result<ListenerId, Fault> {
        let Some((config, listener)) = self.proxy_at(at) else {
            let tls_only = self.network[at.workload].tls_ports.contains(&at.port);
            return self.application(at.workload, tls_only);
        };
        let name = listener["name"].as_str().unwrap_or_default();
        let pins = &self.pins_at_server(pins);
        let key = ListenerKey::Server {
            workload: at.workload,
            name,
            authorizer: patches::may_ask(listener).then(|| pins.authorizer.clone()),
            pins: (name != VIRTUAL_INBOUND).then(|| pins.clone()),
        };
        let client_cert = Some(ClientCert::valid(&self.network[at.workload].identity));
        let proxy = Proxy { client_cert, ..Proxy::new(config, Some(at.workload), pins) };
        self.listener(key, |builder, id| patches::listener(builder, &proxy, listener, id))
    }

    /// One listener for a sidecar and its twins, if it has any. It has the certificate of one of them,
    /// so it is only for the client itself, which checks none.
    pub(super) fn shared_inbound(
        &mut self,
        at: WorkloadPort,
        pins: &Pins,
    ) -> Result<Option<ListenerId>, Fault> {
        // A header that an application is asked about may name the server.
        let may_share = !self.options.is_by_hand && self.watched.is_none();
        let first = self.configs.twins.get(&at.workload).filter(|_| may_share);
        let Some((&first, (config, listener))) = first.zip(self.proxy_at(at)) else {
            return Ok(None);
        };
        let key = ListenerKey::Shared { first, status: self.network[at.workload].status };
        let proxy = Proxy { is_shared: true, ..Proxy::new(config, Some(at.workload), pins) };
        self.listener(key, |builder, id| patches::listener(builder, &proxy, listener, id)).map(Some)
    }

    /// All the probes for whose `to` a gateway has no choice share one copy of it.
    pub(super) fn pins_at_server(&self, pins: &Pins) -> Pins {
        let is_contested =
            |(to, _): &(Target, _)| to.workloads().iter().any(|id| self.contested.contains(id));
        Pins { depth: pins.depth + 1, to: pins.to.clone().filter(is_contested), ..pins.clone() }
    }

    /// The proxy that gets a connection to a workload's port, and its listener. A sidecar takes all
    /// intercepted ports on one listener, and a gateway has one for each port.
    pub(super) fn proxy_at(&self, at: WorkloadPort) -> Option<(&'a ProxyConfig, &'a Value)> {
        let is_intercepted = self.network[at.workload].intercepted.contains(at.port);
        let config = self.configs.server(at.workload).filter(|_| is_intercepted)?;
        Some((config, config.listener(VIRTUAL_INBOUND).or_else(|| config.listener_on(at.port))?))
    }

    /// The stand-in for a workload's application. Those that behave alike share one.
    pub(super) fn application(
        &mut self,
        of: WorkloadId,
        tls_only: bool,
    ) -> Result<ListenerId, Fault> {
        let key = ListenerKey::Application { status: self.network[of].status, tls_only };
        self.listener(key, |builder, listener| {
            let upstream = Upstream::Listener { listener, workload: None };
            builder.rig.upstreams.insert(listener.to_string(), upstream);
            Ok(Default::default())
        })
    }

    /// Adds a cluster under a name that is never reused, so that no pooled connection outlives its
    /// case.
    pub(super) fn add_cluster(&mut self, build: impl FnOnce(&str) -> Value) -> String {
        let name = format!("{}-cluster-{}", self.options.case, self.rig.clusters.len());
        self.rig.clusters.push(build(&name));
        name
    }
}
