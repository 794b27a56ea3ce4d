//! The config that istiod generates with its default flags, without telemetry.
//!
//! Everything is proto-JSON as istiod prints it: camel-case names, defaults left out.

mod authorization;
mod cluster;
mod ext_authz;
mod filters;
mod gateway;
mod inbound;
mod jwt;
mod listener;
mod matcher;
mod outbound;
mod rbac_policy;
mod routes;
mod rule;
mod tls;
mod trust_domain;
mod tunnel;
mod waypoint;

/// What ztunnel's config is made of too.
pub(super) mod parts {
    pub(in crate::xds) use super::cluster::original_dst_cluster;
    pub(in crate::xds) use super::listener::{filter_chain, listener, tcp_proxy};
    pub(in crate::xds) use super::matcher::quote;
    pub(in crate::xds) use super::tunnel::{
        connect_terminate, direct_endpoint, internal_listener, tunnel_endpoint,
    };
}

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde_json::Value;

pub(crate) use authorization::authorization;
pub(super) use ext_authz::provider_cluster;
pub(super) use gateway::closed_port;
pub(super) use outbound::OutboundScope;
pub(super) use rule::is_permission;

use super::{ServerScope, weight};
use crate::input::objects::Action;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::proxy_config::extension;
use crate::model::{Fault, ProxyConfig};

/// The config of the proxy that takes a workload's connections, if it has one. `tunnels` are the
/// addresses for which tunnels end there.
pub(super) fn server_config(
    mesh: &Mesh,
    workload: &Workload,
    scope: &ServerScope,
    tunnels: &BTreeSet<SocketAddr>,
) -> Result<Option<ProxyConfig>, Fault> {
    weight::check(workload, weight_of_chains(mesh, workload, scope, tunnels))?;
    let mut config = match workload.kind {
        WorkloadKind::Sidecar => inbound::config(mesh, workload, scope, tunnels)?,
        WorkloadKind::Waypoint => waypoint::config(mesh, workload, tunnels),
        WorkloadKind::Ambient => return Ok(Some(super::ztunnel::server_config(workload))),
        WorkloadKind::Gateway => gateway::config(mesh, workload, scope)?,
        WorkloadKind::Unmeshed | WorkloadKind::External => return Ok(None),
    };
    ext_authz::add_clusters(mesh, workload, &mut config);
    Ok(Some(config))
}

/// Each filter chain has its own copy of the policies.
fn weight_of_chains(
    mesh: &Mesh,
    workload: &Workload,
    scope: &ServerScope,
    tunnels: &BTreeSet<SocketAddr>,
) -> usize {
    let chains = match workload.kind {
        WorkloadKind::Sidecar => inbound::count_chains(workload, scope, tunnels),
        WorkloadKind::Gateway => {
            let ports = scope.keys().filter_map(|port| workload.port_leading_to(*port));
            ports.map(|port| gateway::with_own_chains(&port.servers).len()).sum()
        }
        WorkloadKind::Waypoint => {
            let views = tunnels.iter().filter_map(|target| waypoint::view_for(mesh, *target));
            return views.map(|view| 2 * weight::of_policies(mesh, view)).sum();
        }
        WorkloadKind::Ambient | WorkloadKind::Unmeshed | WorkloadKind::External => 0,
    };
    // The policies themselves take about as much as a chain.
    weight::of_policies(mesh, workload).saturating_mul(chains.max(2))
}

/// Whether a filter chain is HTTP or TCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ListenerProtocol {
    Http,
    Tcp,
}

impl ListenerProtocol {
    /// The name of the filter `kind`, which is also the namespace of its metadata.
    fn filter_name(self, kind: &str) -> String {
        format!("envoy.filters.{}.{kind}", self.family())
    }

    fn family(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Tcp => "network",
        }
    }

    /// The filter `kind`. `config` is the JSON of the protobuf type `message`.
    fn filter(self, kind: &str, message: &str, mut config: Value) -> Value {
        if self == Self::Tcp {
            config["statPrefix"] = "tcp.".into();
        }
        let message = format!("filters.{}.{kind}.v3.{message}", self.family());
        extension(&self.filter_name(kind), &message, config)
    }
}

/// One HTTP or network filter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Filter {
    /// The action whose policies it carries; absent for the JWT filter.
    pub action: Option<Action>,
    pub json: Value,
}

/// A message with one field. Unlike `json!`, it moves the value instead of copying it.
fn field(name: &str, value: impl Into<Value>) -> Value {
    Value::Object([(name.to_owned(), value.into())].into_iter().collect())
}

/// Leaves out the fields that proto-JSON omits: unset messages, and scalars and lists at their
/// defaults. Not for members of a `oneof` or for wrapper types, which are printed whenever set.
fn without_defaults(mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.retain(|_, value| match value {
            Value::Null => false,
            Value::Bool(set) => *set,
            Value::Number(number) => number.as_u64() != Some(0),
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(_) => true,
        });
    }
    message
}
