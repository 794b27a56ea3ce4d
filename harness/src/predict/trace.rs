//! The finer reasons behind a prediction, for those who show it rather than compare it.

pub(crate) use super::jwt::TokenResult;

use super::filters::FilterChain;
use super::jwt::TOKEN_TEXT;
use super::values::ValueMatcher;
use super::{Attributes, Predictor};
use crate::input::objects::{Attribute, AuthorizationPolicy, MeshConfig};
use crate::mesh::{Route, Workload};
use crate::model::{Probe, WorkloadId};

/// Whether one value of a field of `policy` matches what a proxy sees.
pub(crate) fn hits(
    (attribute, value): (&Attribute, &str),
    policy: &AuthorizationPolicy,
    mesh: &MeshConfig,
    attributes: &Attributes,
) -> bool {
    ValueMatcher::new(attribute, value, &policy.meta.namespace, mesh)
        .is_some_and(|test| test.matches(attributes))
}

/// `text` with a placeholder where the request carries its token.
pub(crate) fn without_token(text: &str) -> String {
    text.replace(TOKEN_TEXT, "<token>")
}

impl Predictor<'_> {
    /// What the first filter of `workload` sees, before a verified token edits the request.
    pub fn view_on_arrival(
        &self,
        probe: &Probe,
        route: &Route,
        at: WorkloadId,
    ) -> Option<Attributes> {
        let unguarded =
            Workload { policies: Vec::new(), jwt_rules: Vec::new(), ..self.mesh[at].clone() };
        let predictor = Predictor::with_behaviour(self.mesh, self.behaviour);
        predictor.guards[at.0].get_or_init(|| FilterChain::new(self.mesh, &unguarded));
        let visits = predictor.predict(probe, route).visits;
        visits.into_iter().find(|visit| visit.workload == at).map(|visit| visit.attributes)
    }
}
