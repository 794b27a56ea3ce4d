//! A whole config, cut down to what some requests can reach. Envoy still picks among what is left.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::model::ProxyConfig;
use crate::model::proxy_config::{
    OUT_OF_SCOPE, VIRTUAL_INBOUND, authorizer_cluster, chains, items, named_clusters,
    socket_address,
};

/// The `listeners`, with the routes, clusters and endpoints that they name. `edit` changes each
/// route table first.
pub(super) fn to_listeners(
    whole: &ProxyConfig,
    mut listeners: Vec<Value>,
    edit: impl Fn(&Value) -> Value,
) -> ProxyConfig {
    listeners.iter_mut().for_each(drop_black_hole_port);
    let filters = listeners.iter().flat_map(chains).flat_map(|chain| items(&chain["filters"]));
    let tables: Vec<_> =
        filters.filter_map(|filter| filter["typedConfig"]["rds"].get("routeConfigName")).collect();
    let routes: Vec<_> =
        whole.routes.iter().filter(|table| tables.contains(&&table["name"])).map(edit).collect();
    let named = named_clusters(listeners.iter().chain(&routes));
    let keep = |all: &[Value], key: &str| {
        all.iter()
            .filter(|resource| resource[key].as_str().is_some_and(|name| named.contains(name)))
            .cloned()
            .collect()
    };
    let (clusters, endpoints) =
        (keep(&whole.clusters, "name"), keep(&whole.endpoints, "clusterName"));
    ProxyConfig { listeners, routes, clusters, endpoints, left_out: [OUT_OF_SCOPE.into()].into() }
}

/// `virtualInbound` has a chain for its own port, which no probe may call.
pub(super) fn drop_black_hole_port(listener: &mut Value) {
    let own = socket_address(listener)
        .filter(|_| listener["name"] == VIRTUAL_INBOUND)
        .map(|(_, port)| port);
    if let Some((own, chains)) = own.zip(listener["filterChains"].as_array_mut()) {
        chains.retain(|chain| chain["filterChainMatch"]["destinationPort"] != own);
    }
}

/// Keeps each virtual host that has a domain which could match the Host. The other domains stay too,
/// so that a request which does reach one ends in a fault.
pub(super) fn to_host(table: &Value, host: &str) -> Value {
    let host = host.to_ascii_lowercase();
    let may_match = |domain| may_match_host(domain, &host);
    let (kept, others): (Vec<_>, Vec<_>) = items(&table["virtualHosts"])
        .partition(|virtual_host| items(&virtual_host["domains"]).any(may_match));
    let domains =
        Vec::from_iter(others.iter().flat_map(|virtual_host| items(&virtual_host["domains"])));
    let route = json!({"match": {"prefix": "/"}, "route": {"cluster": OUT_OF_SCOPE}});
    let rest = (!domains.is_empty())
        .then(|| json!({"name": OUT_OF_SCOPE, "domains": domains, "routes": [route]}));
    with_hosts(table, kept.into_iter().cloned().chain(rest).collect())
}

/// `host` is in lower case.
pub(super) fn may_match_host(domain: &Value, host: &str) -> bool {
    let domain = domain.as_str().unwrap_or_default().to_ascii_lowercase();
    let spellings = [host, host.rsplit_once(':').map_or(host, |parts| parts.0)];
    spellings.iter().any(|host| match domain.split_once('*') {
        Some((start, end)) => host.starts_with(start) && host.ends_with(end),
        None => *host == domain,
    })
}

/// Sends every Host along the routes of the Service at `dialled`, if the table has those.
pub(super) fn to_address(table: &Value, dialled: SocketAddr) -> Value {
    let with_domain = |wanted: &str| {
        items(&table["virtualHosts"])
            .find(|virtual_host| items(&virtual_host["domains"]).any(|domain| domain == wanted))
    };
    let mut only = with_domain(&dialled.ip().to_string()).or_else(|| with_domain("*")).cloned();
    only.iter_mut().for_each(|virtual_host| virtual_host["domains"] = json!(["*"]));
    with_hosts(table, only.into_iter().collect())
}

fn with_hosts(table: &Value, virtual_hosts: Value) -> Value {
    let others =
        table.as_object().into_iter().flatten().filter(|(name, _)| *name != "virtualHosts");
    others
        .map(|(name, value)| (name.as_str(), value.clone()))
        .chain([("virtualHosts", virtual_hosts)])
        .collect()
}

/// The clusters that the proxy's ext_authz filters ask.
pub(super) fn authorizer_clusters(config: &ProxyConfig) -> impl Iterator<Item = &str> {
    let filters =
        config.listeners.iter().flat_map(chains).flat_map(|chain| items(&chain["filters"]));
    filters
        .flat_map(|filter| items(&filter["typedConfig"]["httpFilters"]).chain([filter]))
        .filter_map(authorizer_cluster)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::exact("a.test", &["a.test", "*.test", "*"])]
    #[case::any_case_and_port("A.test:80", &["a.test", "*.test", "*"])]
    #[case::by_its_start("b.example", &["b.*", "*"])]
    #[case::address("[::1]", &["[::1]", "*"])]
    #[case::longer_name("aa.test.", &["*"])]
    fn every_virtual_host_that_could_match_is_kept(#[case] host: &str, #[case] kept: &[&str]) {
        let domains = ["a.test", "*.test", "b.*", "[::1]", "*"];
        let table = json!({"virtualHosts": domains.map(|domain| json!({"name": domain, "domains": [domain]}))});
        let cut = to_host(&table, host);
        let names: Vec<_> =
            items(&cut["virtualHosts"]).map(|virtual_host| &virtual_host["name"]).collect();
        assert_eq!(names, [kept, &[OUT_OF_SCOPE]].concat());
        assert_eq!(
            items(&cut["virtualHosts"]).flat_map(|all| items(&all["domains"])).count(),
            domains.len()
        );
    }
}
