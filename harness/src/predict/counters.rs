//! The RBAC counters that predicted requests increment.

use std::collections::HashMap;

use super::filters::{FilterResult, RbacResult};
use super::outbound::{Endpoint, InboundListener};
use super::transport::ChainMatch;
use super::{HopTrace, Prediction};
use crate::input::objects::Action;
use crate::mesh::Server;
use crate::model::{Counters, Text, WorkloadId};

/// The stat prefix of a filter chain, which decides whose counters it increments. See `StatPrefix`
/// in istio/pilot/pkg/networking/core/listener_inbound.go for a sidecar, and
/// `createGatewayHTTPFilterChainOpts` in gateway.go there for a gateway.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum StatPrefix {
    /// Shared by all of a proxy's ports.
    Tcp,
    Inbound(u16),
    CatchAll,
    Gateway(u16),
    NamedServer(Text),
    /// It has none of Envoy's counters.
    Ztunnel,
}

impl StatPrefix {
    pub fn of(endpoint: &Endpoint, chain: &ChainMatch) -> Self {
        let port = endpoint.address.port();
        match (endpoint.listener, chain.server) {
            (InboundListener::Ztunnel, _) => Self::Ztunnel,
            _ if !chain.reads_http => Self::Tcp,
            (InboundListener::Waypoint { service: None, .. }, _) => Self::Inbound(0),
            (_, Some(Server { name: Some(name), tls: Some(_), .. })) => {
                Self::NamedServer(name.as_str().into())
            }
            (_, Some(_)) => Self::Gateway(port),
            (InboundListener::Sidecar { catch_all: true, .. }, _) => Self::CatchAll,
            _ => Self::Inbound(port),
        }
    }

    fn prefix(&self) -> String {
        match self {
            Self::Tcp | Self::Ztunnel => "tcp".into(),
            Self::Inbound(port) => format!("http.inbound_0.0.0.0_{port};"),
            Self::CatchAll => "http.InboundPassthroughCluster;".into(),
            Self::Gateway(port) => format!("http.outbound_0.0.0.0_{port};"),
            Self::NamedServer(name) => format!("http.{name}"),
        }
    }
}

/// Counter totals over many predictions.
#[derive(Default)]
pub(crate) struct CounterTotals(HashMap<(WorkloadId, StatPrefix, &'static str), u64>);

impl CounterTotals {
    pub fn add(&mut self, prediction: &Prediction) {
        for HopTrace { workload, stat_prefix, steps, .. } in
            prediction.hops.iter().chain(&prediction.early_connections)
        {
            for name in
                steps.iter().filter_map(counter).filter(|_| *stat_prefix != StatPrefix::Ztunnel)
            {
                *self.0.entry((*workload, stat_prefix.clone(), name)).or_default() += 1;
            }
        }
    }

    pub fn totals(self) -> Counters {
        let named = |((workload, stat_prefix, name), total): ((_, StatPrefix, _), _)| {
            ((workload, format!("{}.rbac.{name}", stat_prefix.prefix())), total)
        };
        self.0.into_iter().map(named).collect()
    }
}

/// Each set of rules that evaluates a request increments one counter.
fn counter(step: &FilterResult) -> Option<&'static str> {
    let FilterResult::Rules { set, result, .. } = step else { return None };
    let (passed, stopped) = match (set.action, set.dry_run) {
        // istiod installs CUSTOM rules as shadow DENY rules, so a request that is sent to the
        // authorizer counts as `shadow_denied`. See `buildHTTP` in
        // istio/pilot/pkg/security/authz/builder/builder.go.
        _ if set.provider.is_some() => {
            ("istio_ext_authz_.shadow_allowed", "istio_ext_authz_.shadow_denied")
        }
        (Action::Deny, true) => {
            ("istio_dry_run_deny_.shadow_allowed", "istio_dry_run_deny_.shadow_denied")
        }
        (_, true) => ("istio_dry_run_allow_.shadow_allowed", "istio_dry_run_allow_.shadow_denied"),
        (_, false) => ("allowed", "denied"),
    };
    Some(if *result == RbacResult::Passed { passed } else { stopped })
}
