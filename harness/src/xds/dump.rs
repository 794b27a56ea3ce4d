//! A real pod's config dump, fitted into the case's mesh.

use serde_json::{Value, json};

use super::cut;
use crate::model::ProxyConfig;
use crate::model::proxy_config::{
    chains, chains_mut, is_inbound, items, named_clusters, socket_address, terminal_filter,
};

pub(super) fn is_of_sidecar(dump: &ProxyConfig) -> bool {
    dump.listeners.iter().any(is_inbound)
}

/// The dump's listeners, routes and clusters. The endpoints are those of `own`, which is the same
/// proxy's config in the case, because a real cluster's addresses lead nowhere here. A dump of
/// nothing but listeners sends its traffic where `own` does.
pub(super) fn complete(dump: &ProxyConfig, own: ProxyConfig) -> ProxyConfig {
    let mut config = ProxyConfig {
        listeners: dump.listeners.clone(),
        routes: dump.routes.clone(),
        ..ProxyConfig::default()
    };
    config.listeners.iter_mut().for_each(cut::drop_black_hole_port);
    if dump.routes.is_empty() && !is_of_sidecar(dump) {
        config.listeners.iter_mut().for_each(|listener| take_destinations(listener, &own));
        config.routes = own.routes.clone();
    }
    let named = named_clusters(config.listeners.iter().chain(&config.routes));
    let named = Vec::from_iter(named.into_iter().map(String::from));
    for name in &named {
        match (dump.cluster(name), own.cluster(name)) {
            (Some(real), Some(cluster))
                if real["type"] == cluster["type"] && real["type"] == "EDS" =>
            {
                config.clusters.push(real.clone());
            }
            // The pod has no such cluster, if the dump lists any.
            (None, _) if !dump.clusters.is_empty() => {}
            (_, Some(cluster)) => config.clusters.push(cluster.clone()),
            (_, None) => _ = config.left_out.insert(name.clone()),
        }
    }
    let authorizers = Vec::from_iter(cut::authorizer_clusters(&config).map(String::from));
    let known =
        authorizers.iter().filter(|name| dump.clusters.is_empty() || dump.cluster(name).is_some());
    assume_clusters(&mut config, known.map(String::as_str));
    ProxyConfig { endpoints: own.endpoints, ..config }
}

/// Takes it that the proxy has these clusters, which only stand-ins are behind.
pub(super) fn assume_clusters<'a>(config: &mut ProxyConfig, names: impl Iterator<Item = &'a str>) {
    for name in names {
        if config.cluster(name).is_none() {
            config.left_out.remove(name);
            config.clusters.push(json!({"name": name, "type": "EDS"}));
        }
    }
}

/// Gives each chain the routes or the clusters of the first such chain that `own` has on the port.
fn take_destinations(listener: &mut Value, own: &ProxyConfig) {
    let counterpart = socket_address(listener).and_then(|(_, port)| own.listener_on(port));
    let last_filters = counterpart
        .into_iter()
        .flat_map(chains)
        .filter_map(|chain| items(&chain["filters"]).last());
    let settings: Vec<_> = last_filters.map(|filter| &filter["typedConfig"]).collect();
    for filter in chains_mut(listener).filter_map(terminal_filter) {
        let Some(from) = settings.iter().find(|own| own["@type"] == filter["@type"]) else {
            continue;
        };
        let Some(fields) =
            filter.as_object_mut().filter(|fields| !fields.contains_key("routeConfig"))
        else {
            continue;
        };
        for name in ["rds", "cluster", "weightedClusters"] {
            fields.remove(name);
            fields.extend(from.get(name).map(|value| (name.to_owned(), value.clone())));
        }
    }
}
