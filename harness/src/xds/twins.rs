//! Sidecars that get the same long list of policies, as under policies for a whole namespace. Their
//! config is made once.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;

use super::{ServerScope, builtin, weight};
use crate::input::objects::{Action, Attribute, AuthorizationPolicy, Constraint};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::{Fault, ProxyConfig, WorkloadId};

/// Less than this costs no more to load again than to share.
const MIN_WEIGHT: usize = 200;

/// The first sidecar with each list of policies and each config apart from those.
#[derive(Default)]
pub(super) struct Twins(HashMap<(Vec<*const AuthorizationPolicy>, ProxyConfig), WorkloadId>);

impl Twins {
    /// An earlier sidecar with the config that this workload would get.
    pub fn earlier(
        &mut self,
        mesh: &Mesh,
        workload: &Workload,
        (scope, tunnels): (&ServerScope, &BTreeSet<SocketAddr>),
    ) -> Result<Option<WorkloadId>, Fault> {
        if !may_have_twins(mesh, workload) {
            return Ok(None);
        }
        let bare = Workload { policies: Vec::new(), ..workload.clone() };
        let rest = builtin::server_config(mesh, &bare, scope, tunnels)?.unwrap_or_default();
        let policies = workload.policies.iter().map(Arc::as_ptr).collect();
        let first = *self.0.entry((policies, rest)).or_insert(workload.id);
        Ok((first != workload.id).then_some(first))
    }
}

/// The cluster of an authorizer depends on the pod, and so does the header that names both ends of
/// a connection.
pub(super) fn may_have_twins(mesh: &Mesh, workload: &Workload) -> bool {
    let names_the_server = |constraint: &Constraint| matches!(&constraint.attribute, Attribute::Header(name) if name.eq_ignore_ascii_case("x-forwarded-client-cert"));
    let depends_on_the_pod = |policy: &Arc<AuthorizationPolicy>| {
        policy.action == Action::Custom
            || policy.rules.iter().flat_map(|rule| rule.constraints()).any(names_the_server)
    };
    workload.kind == WorkloadKind::Sidecar
        && workload.chain.is_none()
        && workload.filters.is_none()
        && weight::of_policies(mesh, workload) >= MIN_WEIGHT
        && !workload.policies.iter().any(depends_on_the_pod)
}
