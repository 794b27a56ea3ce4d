//! The RBAC counters that predicted requests raise.

use std::collections::HashMap;

use super::filters::{Step, StepResult};
use super::{Prediction, Visit};
use crate::input::objects::Action;
use crate::mesh::{Front, Stop};
use crate::model::{Counters, Text, WorkloadId};

/// Whose counters a filter chain raises.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    /// Shared by all of a proxy's ports.
    Tcp,
    Inbound(u16),
    CatchAll,
    Gateway(u16),
    NamedServer(Text),
}

impl Scope {
    pub fn of(stop: &Stop, reads_http: bool) -> Self {
        let port = stop.address.port();
        match &stop.front {
            _ if !reads_http => Self::Tcp,
            Front::Gateway(server) => match (&server.name, server.tls) {
                (Some(name), Some(_)) => Self::NamedServer(name.as_str().into()),
                _ => Self::Gateway(port),
            },
            Front::Sidecar { catch_all: true, .. } => Self::CatchAll,
            _ => Self::Inbound(port),
        }
    }

    fn prefix(&self) -> String {
        match self {
            Self::Tcp => "tcp".into(),
            Self::Inbound(port) => format!("http.inbound_0.0.0.0_{port};"),
            Self::CatchAll => "http.InboundPassthroughCluster;".into(),
            Self::Gateway(port) => format!("http.outbound_0.0.0.0_{port};"),
            Self::NamedServer(name) => format!("http.{name}"),
        }
    }
}

/// Counter totals over many predictions.
#[derive(Default)]
pub(crate) struct Tally(HashMap<(WorkloadId, Scope, &'static str), u64>);

impl Tally {
    pub fn add(&mut self, prediction: &Prediction) {
        for Visit { workload, scope, steps, .. } in
            prediction.visits.iter().chain(&prediction.bystanders)
        {
            for name in steps.iter().filter_map(counter) {
                *self.0.entry((*workload, scope.clone(), name)).or_default() += 1;
            }
        }
    }

    pub fn totals(self) -> Counters {
        let named = |((workload, scope, name), total): ((_, Scope, _), _)| {
            ((workload, format!("{}.rbac.{name}", scope.prefix())), total)
        };
        self.0.into_iter().map(named).collect()
    }
}

/// Each rule set that a request reaches raises one counter.
fn counter(step: &Step) -> Option<&'static str> {
    let Step::Rules { set, result, .. } = step else { return None };
    let (passed, stopped) = match (set.action, set.dry_run) {
        // The rules that pick requests for the authorizer are shadow rules that deny.
        _ if set.provider.is_some() => {
            ("istio_ext_authz_.shadow_allowed", "istio_ext_authz_.shadow_denied")
        }
        (Action::Deny, true) => {
            ("istio_dry_run_deny_.shadow_allowed", "istio_dry_run_deny_.shadow_denied")
        }
        (_, true) => ("istio_dry_run_allow_.shadow_allowed", "istio_dry_run_allow_.shadow_denied"),
        (_, false) => ("allowed", "denied"),
    };
    Some(if *result == StepResult::Passed { passed } else { stopped })
}
