//! A case's `chain` and `filters`, applied to a proxy's config from any source.

use serde_json::Value;

use super::builtin::closed_port;
use super::dump;
use crate::input::load::FiltersContent;
use crate::input::objects::Action;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::proxy_config::{
    CONNECT_TERMINATE, authorizer_cluster, chains_mut, is_of_type, socket_address,
};
use crate::model::{Fault, FaultKind, ProxyConfig};

pub(super) fn apply(workload: &Workload, config: &mut ProxyConfig) -> Result<(), Fault> {
    match (workload.filters.as_ref().map(|file| &file.content), &workload.chain) {
        (Some(FiltersContent::Dump(dumped)), _) => replace(workload, dumped, config)?,
        (Some(FiltersContent::List { http, tcp }), _) => {
            edit_chains(config, |_, reads_http| {
                let filters = if reads_http { http } else { tcp };
                let last_check = filters.iter().rposition(|filter| is_of_type(filter, "ExtAuthz"));
                (filters.clone(), last_check.map_or(0, |last| last + 1))
            });
            dump::assume_clusters(config, http.iter().chain(tcp).filter_map(authorizer_cluster));
        }
        (None, Some(order)) => edit_chains(config, |mut filters, _| {
            let place =
                |filter: &Value| order.iter().position(|action| *action == action_of(filter));
            filters.retain(|filter| place(filter).is_some());
            filters.sort_by_key(place);
            let leads = |filter: &&Value| order[0] == Action::Custom && place(filter) == Some(0);
            let leading = filters.iter().take_while(leads).count();
            (filters, leading)
        }),
        (None, None) => {}
    }
    Ok(())
}

fn replace(
    workload: &Workload,
    dumped: &ProxyConfig,
    config: &mut ProxyConfig,
) -> Result<(), Fault> {
    let is_gateway = workload.kind == WorkloadKind::Gateway;
    if dump::is_of_sidecar(dumped) == is_gateway {
        let other = if is_gateway { "a sidecar" } else { "a gateway" };
        let message = format!("the config dump of `{}` is that of {other}", workload.short_name);
        return Err(Fault::new(FaultKind::Rejected, message));
    }
    let ports: Vec<_> =
        config.listeners.iter().filter_map(|listener| Some(socket_address(listener)?.1)).collect();
    *config = dump::complete(dumped, std::mem::take(config));
    for port in ports.into_iter().filter(|_| is_gateway) {
        if config.listener_on(port).is_none() {
            config.listeners.push(closed_port(port));
        }
    }
    Ok(())
}

/// `edit` gets a chain's authorization filters and whether it reads HTTP. It gives the new ones, and
/// how many of them come before the JWT filter.
fn edit_chains(config: &mut ProxyConfig, edit: impl Fn(Vec<Value>, bool) -> (Vec<Value>, usize)) {
    for chain in config
        .listeners
        .iter_mut()
        .filter(|listener| listener["name"] != CONNECT_TERMINATE)
        .flat_map(chains_mut)
    {
        let Some(network) = chain["filters"].as_array_mut() else { continue };
        let Some(reads_http) = network.last().map(|last| is_of_type(last, "HttpConnectionManager"))
        else {
            continue;
        };
        let filters = match reads_http {
            true => network
                .last_mut()
                .and_then(|last| last["typedConfig"]["httpFilters"].as_array_mut()),
            false => Some(network),
        };
        let Some(filters) = filters else { continue };
        let mut take = |messages: &[&str]| -> Vec<_> {
            filters
                .extract_if(.., |filter| messages.iter().any(|message| is_of_type(filter, message)))
                .collect()
        };
        let (token, authorization) = (take(&["JwtAuthentication"]), take(&["RBAC", "ExtAuthz"]));
        let (mut edited, leading) = edit(authorization, reads_http);
        edited.splice(leading..leading, token);
        filters.splice(0..0, edited);
    }
}

/// The action whose policies istiod made an RBAC or ext_authz filter from.
fn action_of(filter: &Value) -> Action {
    let config = &filter["typedConfig"];
    let rules = config.get("rules").unwrap_or(&config["shadowRules"]);
    let mut names = rules["policies"].as_object().into_iter().flat_map(|policies| policies.keys());
    let is_custom = is_of_type(filter, "ExtAuthz")
        || config["shadowRulesStatPrefix"] == "istio_ext_authz_"
        || names.any(|name| name.starts_with("istio-ext-authz"));
    match rules["action"].as_str() {
        _ if is_custom => Action::Custom,
        Some("LOG") => Action::Audit,
        Some("DENY") => Action::Deny,
        _ => Action::Allow,
    }
}
