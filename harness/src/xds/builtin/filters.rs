//! The security filters of one filter chain, with a case's `chain` or `filters` applied.

use serde_json::Value;

use super::jwt::jwt_authn;
use super::{Filter, ListenerProtocol, authorization};
use crate::input::objects::Action;
use crate::mesh::{FilterOverride, Mesh, Workload};
use crate::model::{Fault, FaultKind};

/// The filters in order. On an HTTP chain the JWT filter comes after those of CUSTOM policies.
pub(super) fn security_filters(
    mesh: &Mesh,
    workload: &Workload,
    port: u16,
    protocol: ListenerProtocol,
) -> Result<Vec<Value>, Fault> {
    let (mut filters, leading) = match &workload.filters {
        Some(file) => from_file(file, port, protocol)?,
        None => translated(mesh, workload, protocol),
    };
    if protocol == ListenerProtocol::Http {
        filters.splice(leading..leading, jwt_authn(workload).map(|filter| filter.json));
    }
    Ok(filters)
}

/// The filters, and how many of them come before the JWT filter.
fn translated(mesh: &Mesh, workload: &Workload, protocol: ListenerProtocol) -> (Vec<Value>, usize) {
    let mut filters = authorization(mesh, workload, protocol);
    if let Some(chain) = &workload.chain {
        let place =
            |filter: &Filter| chain.iter().position(|action| Some(*action) == filter.action);
        filters.retain(|filter| place(filter).is_some());
        filters.sort_by_key(place);
    }
    let custom_leads =
        workload.chain.as_ref().is_none_or(|chain| chain.first() == Some(&Action::Custom));
    let is_custom = |filter: &&Filter| custom_leads && filter.action == Some(Action::Custom);
    let leading = filters.iter().take_while(is_custom).count();
    (filters.into_iter().map(|filter| filter.json).collect(), leading)
}

/// The filters, and how many of them come before the JWT filter.
fn from_file(
    file: &FilterOverride,
    port: u16,
    protocol: ListenerProtocol,
) -> Result<(Vec<Value>, usize), Fault> {
    let lists = file.ports.get(&port).unwrap_or(&file.others);
    let (filters, kind) = match protocol {
        ListenerProtocol::Http => (&lists.http, "HTTP"),
        ListenerProtocol::Tcp => (&lists.tcp, "TCP"),
    };
    let filters = filters.clone().ok_or_else(|| {
        let message = format!("the config dump has no {kind} chain for port {port}");
        Fault::new(FaultKind::Rejected, message)
    })?;
    let is_ext_authz = |filter: &Value| {
        filter["typed_config"]["@type"].as_str().is_some_and(|url| url.ends_with(".ExtAuthz"))
    };
    let leading = filters.iter().rposition(is_ext_authz).map_or(0, |last| last + 1);
    Ok((filters, leading))
}
