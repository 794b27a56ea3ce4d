//! The security filters of one filter chain.

use serde_json::Value;

use super::jwt::jwt_authn;
use super::{ListenerProtocol, authorization};
use crate::input::objects::Action;
use crate::mesh::{Mesh, Workload};

/// The filters in order. On an HTTP chain the JWT filter comes after those of CUSTOM policies.
pub(super) fn security_filters(
    mesh: &Mesh,
    workload: &Workload,
    protocol: ListenerProtocol,
) -> Vec<Value> {
    let mut filters = authorization(mesh, workload, protocol);
    if protocol == ListenerProtocol::Http {
        let custom =
            filters.iter().take_while(|filter| filter.action == Some(Action::Custom)).count();
        filters.splice(custom..custom, jwt_authn(workload));
    }
    filters.into_iter().map(|filter| filter.json).collect()
}
