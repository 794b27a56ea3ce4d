//! What Istio's rules say should become of a probe, worked out without any Envoy config. Pure.

mod codec;
mod counters;
mod filters;
mod http;
mod journey;
mod jwt;
mod path;
mod rules;
pub(crate) mod trace;
mod transport;
mod values;
mod versions;
mod view;

use std::sync::OnceLock;

pub(crate) use counters::Tally;
pub(crate) use filters::{Step, StepResult};
pub(crate) use rules::{Fate, RuleModel, is_http_only};
pub(crate) use values::{Pattern, Test};
pub(crate) use versions::{Change, Quirks};
pub(crate) use view::View;

use crate::mesh::{Mesh, Route};
use crate::model::{Answer, EnvoyVersion, Probe, WorkloadId};
use filters::Guard;

/// Predicts for one mesh on one Envoy version.
pub(crate) struct Predictor<'m> {
    mesh: &'m Mesh,
    quirks: Quirks,
    /// By workload, prepared when a probe first reaches it.
    guards: Vec<OnceLock<Guard<'m>>>,
}

/// An answer and the reasons for it.
pub(crate) struct Prediction<'p> {
    pub answer: Answer,
    /// Each proxy whose filters the request reached, in order.
    pub visits: Vec<Visit<'p>>,
    /// A proxy that judged the connection which a gateway opened before it denied the request.
    bystanders: Vec<Visit<'p>>,
}

/// A request's way through one proxy's filters.
pub(crate) struct Visit<'p> {
    pub workload: WorkloadId,
    /// What the last filter that ran could see.
    pub view: View,
    pub steps: Vec<Step<'p>>,
    scope: counters::Scope,
}

impl<'m> Predictor<'m> {
    pub fn new(mesh: &'m Mesh, envoy: &EnvoyVersion) -> Self {
        Self::with_quirks(mesh, Quirks::of(envoy))
    }

    pub fn with_quirks(mesh: &'m Mesh, quirks: Quirks) -> Self {
        Self { mesh, quirks, guards: mesh.workloads.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn predict(&self, probe: &Probe, route: &Route) -> Prediction<'_> {
        journey::follow(self, probe, route)
    }

    fn guard(&self, workload: WorkloadId) -> &Guard<'m> {
        self.guards[workload.0].get_or_init(|| Guard::new(self.mesh, &self.mesh[workload]))
    }
}
