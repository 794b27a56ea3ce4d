//! The proxies' configs made to run in one Envoy, with no cluster around it.
//!
//! Every listener of every proxy becomes an internal listener, and so does every stand-in for an
//! application or an authorizer. Probes come in through one real socket, the entry listener, so
//! Envoy dials nothing at all. [`patches`] lists all that is changed in a proxy's config.

mod access_log;
mod builder;
mod check_response;
mod entry;
mod entry_listener;
mod json;
mod network_rules;
mod patches;
mod request_columns;
mod skip_sidecar;
mod stand_ins;

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use access_log::{
    AccessLogEntry, CaseId, CounterOwner, Line, PROTOCOL_ERROR, RouteMark,
};
pub(crate) use builder::{RigBuilder, RigOptions};
pub(crate) use entry::{ConnectionEntry, Goal, SkipSidecars};
pub(crate) use entry_listener::{bootstrap, entry_listener};
pub(crate) use patches::{stayed_open, strip};
pub(crate) use request_columns::RequestColumns;
pub(crate) use skip_sidecar::SidecarTls;
pub(crate) use stand_ins::{APPLICATION_HEADER, STAND_IN_SERVER};

use crate::model::Text;

/// One case's listeners and clusters, and what their names in Envoy's log stand for.
#[derive(Default)]
pub(crate) struct Rig {
    pub listeners: Vec<Listener>,
    pub clusters: Vec<Value>,
    /// In the order of `listeners`.
    facts: Vec<ListenerFacts>,
    /// By cluster name.
    upstreams: HashMap<String, Upstream>,
}

/// A listener's position in its rig. As text it is the listener's name, and that of the cluster
/// which passes plain bytes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ListenerId(usize);

/// An internal listener. Its chains are kept as text, which takes a tenth of the memory.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listener {
    #[serde(flatten)]
    settings: serde_json::Map<String, Value>,
    filter_chains: Vec<Box<RawValue>>,
}

/// What the harness needs to know of a listener.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ListenerFacts {
    pub role: ListenerRole,
    /// Whether it, or a listener that it leads to, can call an authorizer.
    pub asks: bool,
    /// Whether it can send a request on to another workload.
    pub forwards: bool,
    pub has_tcp_proxy: bool,
    /// Whether its connections come out of a tunnel.
    pub is_tunnelled: bool,
    /// Whether it takes the part of a server's ztunnel.
    pub is_ztunnel: bool,
}

/// What a listener stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ListenerRole {
    CallerSidecar,
    /// A gateway, or the inbound side of a sidecar.
    Server,
    #[default]
    StandIn,
}

/// Where a cluster leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Upstream {
    /// `workload` is absent for a proxy's own application.
    Listener {
        listener: ListenerId,
        workload: Option<Text>,
    },
    BlackHole,
    NoEndpoint,
    /// The proxy's config was cut down to what the probes need, and this was left out.
    OutOfScope,
}

impl Rig {
    pub fn facts(&self, listener: ListenerId) -> ListenerFacts {
        self.facts.get(listener.0).copied().unwrap_or_default()
    }

    pub fn upstream(&self, cluster: &str) -> Option<&Upstream> {
        self.upstreams.get(cluster)
    }
}

impl fmt::Display for ListenerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "listener-{}", self.0)
    }
}

#[cfg(test)]
impl Rig {
    /// A rig of one sidecar, for tests that read its lines.
    pub fn of_one_server() -> Self {
        let facts = ListenerFacts { role: ListenerRole::Server, ..ListenerFacts::default() };
        Self { facts: vec![facts], ..Self::default() }
    }
}
