//! What Istio's rules say should become of a probe, worked out without any Envoy config. Pure.

mod attributes;
mod codec;
mod counters;
mod filters;
mod hops;
mod http;
mod jwt;
mod path;
mod rules;
pub(crate) mod trace;
mod transport;
mod values;
mod versions;

use std::sync::OnceLock;

pub(crate) use attributes::Attributes;
pub(crate) use counters::CounterTotals;
pub(crate) use filters::{FilterResult, RbacResult};
pub(crate) use rules::{RuleModel, RuleResult, is_http_only};
pub(crate) use values::{StringMatch, ValueMatcher};
pub(crate) use versions::{BehaviourChange, EnvoyBehaviour};

use crate::mesh::{Mesh, Route};
use crate::model::{Answer, EnvoyVersion, Probe, WorkloadId};
use filters::FilterChain;

/// Predicts for one mesh on one Envoy version.
pub(crate) struct Predictor<'m> {
    mesh: &'m Mesh,
    behaviour: EnvoyBehaviour,
    /// By workload, prepared when a probe first reaches it.
    guards: Vec<OnceLock<FilterChain<'m>>>,
}

/// An answer and the reasons for it.
pub(crate) struct Prediction<'p> {
    pub answer: Answer,
    /// Each proxy whose filters the request reached, in order.
    pub visits: Vec<HopTrace<'p>>,
    /// A proxy that judged the connection which a gateway opened before it denied the request.
    early_connections: Vec<HopTrace<'p>>,
}

/// A request's way through one proxy's filters.
pub(crate) struct HopTrace<'p> {
    pub workload: WorkloadId,
    /// What the last filter that ran could see.
    pub attributes: Attributes,
    pub steps: Vec<FilterResult<'p>>,
    scope: counters::StatPrefix,
}

impl<'m> Predictor<'m> {
    pub fn new(mesh: &'m Mesh, envoy: &EnvoyVersion) -> Self {
        Self::with_behaviour(mesh, EnvoyBehaviour::of(envoy))
    }

    pub fn with_behaviour(mesh: &'m Mesh, behaviour: EnvoyBehaviour) -> Self {
        Self { mesh, behaviour, guards: mesh.workloads.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn predict(&self, probe: &Probe, route: &Route) -> Prediction<'_> {
        hops::follow(self, probe, route)
    }

    fn guard(&self, workload: WorkloadId) -> &FilterChain<'m> {
        self.guards[workload.0].get_or_init(|| FilterChain::new(self.mesh, &self.mesh[workload]))
    }
}
