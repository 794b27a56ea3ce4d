//! A gateway's routes that no probe can take lead nowhere, so the proxies behind them are not loaded.
//!
//! Envoy still has every route and picks among them. A request that did take such a route would end
//! in a fault, and never in a verdict.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound::{Included, Unbounded};

use serde_json::Value;

use super::cut::may_match_host;
use crate::model::proxy_config::{OUT_OF_SCOPE, items, named_clusters};
use crate::model::{Probe, ProxyConfig};

/// The paths that are sent with each Host, in lower case and without their queries.
pub(super) struct SentRequests(BTreeMap<String, Paths>);

#[derive(Default)]
struct Paths {
    plain: BTreeSet<String>,
    /// Whether there is one that normalization could change.
    has_odd: bool,
}

impl SentRequests {
    /// `None` if a path is a whole URL, which has a Host of its own.
    pub fn of(probes: &[&Probe]) -> Option<Self> {
        Self::new(probes.iter().map(|probe| (&*probe.host, &*probe.path)).collect())
    }

    fn new(requests: HashSet<(&str, &str)>) -> Option<Self> {
        let mut by_host = BTreeMap::<_, Paths>::new();
        for (host, path) in requests {
            let path = path.split('?').next().filter(|path| path.starts_with('/'))?;
            let paths = by_host.entry(host.to_ascii_lowercase()).or_default();
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
            match path.bytes().all(is_plain) && !path.contains("//") && !path.contains("/.") {
                true => _ = paths.plain.insert(path.to_ascii_lowercase()),
                false => paths.has_odd = true,
            }
        }
        Some(Self(by_host))
    }

    /// The requests must reach the gateway as they were sent.
    pub fn cut(&self, gateway: &mut ProxyConfig) {
        let named = |config: &ProxyConfig| -> HashSet<String> {
            let names = named_clusters(config.listeners.iter().chain(&config.routes));
            names.into_iter().map(String::from).collect()
        };
        let before = named(gateway);
        let tables = gateway.routes.iter_mut();
        tables
            .filter_map(|table| table["virtualHosts"].as_array_mut())
            .flatten()
            .for_each(|host| self.cut_host(host));
        let unused = &before - &named(gateway);
        let is_used = |name: &Value| name.as_str().is_none_or(|name| !unused.contains(name));
        gateway.clusters.retain(|cluster| is_used(&cluster["name"]));
        gateway.endpoints.retain(|endpoints| is_used(&endpoints["clusterName"]));
        gateway.left_out.insert(OUT_OF_SCOPE.into());
    }

    fn cut_host(&self, virtual_host: &mut Value) {
        let is_for_it =
            |host: &str| items(&virtual_host["domains"]).any(|domain| may_match_host(domain, host));
        let sent = Vec::from_iter(self.0.iter().filter(|(host, _)| is_for_it(host)));
        let routes = virtual_host.get_mut("routes").and_then(Value::as_array_mut);
        for route in routes.into_iter().flatten() {
            if !sent.iter().any(|(_, paths)| paths.may_match(&route["match"]))
                && let Some(Value::Object(action)) = route.get_mut("route")
            {
                action.remove("weightedClusters");
                action.insert("cluster".into(), OUT_OF_SCOPE.into());
            }
        }
    }
}

impl Paths {
    fn may_match(&self, matched: &Value) -> bool {
        let mut starts = ["prefix", "path", "pathSeparatedPrefix"].into_iter();
        let Some(start) = starts.find_map(|kind| matched[kind].as_str()) else { return true };
        let start = start.split('?').next().unwrap_or_default().to_ascii_lowercase();
        let next = self.plain.range::<str, _>((Included(&*start), Unbounded)).next();
        self.has_odd || next.is_some_and(|path| path.starts_with(&start))
    }
}

/// Whether a route of the proxy changes a request's path or Host.
pub(super) fn rewrites(config: &ProxyConfig) -> bool {
    let hosts = config.routes.iter().flat_map(|table| items(&table["virtualHosts"]));
    let actions = hosts.flat_map(|host| items(&host["routes"])).map(|route| &route["route"]);
    let mut owners =
        actions.flat_map(|action| items(&action["weightedClusters"]["clusters"]).chain([action]));
    let fields = ["prefixRewrite", "regexRewrite", "hostRewriteLiteral"];
    owners.any(|owner| fields.iter().any(|field| owner.get(field).is_some()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::prefix("a.test", "/cart/1", &["cart", "regex"])]
    #[case::any_case_port_and_query("A.test:80", "/CART?/pay", &["cart", "regex"])]
    #[case::shorter_path("a.test", "/car", &["regex"])]
    #[case::dot_segments("a.test", "/cart/../pay", &["cart", "pay", "regex"])]
    #[case::escapes("a.test", "/%70ay", &["cart", "pay", "regex"])]
    #[case::two_slashes("a.test", "//pay", &["cart", "pay", "regex"])]
    #[case::other_host("b.test", "/cart", &["other"])]
    #[case::unknown_host("c.test", "/cart", &[])]
    fn a_cluster_stays_if_a_request_may_reach_it(
        #[case] host: &str,
        #[case] path: &str,
        #[case] kept: &[&str],
    ) {
        let route = |matched, cluster| json!({"match": matched, "route": {"cluster": cluster}});
        let routes = [
            route(json!({"prefix": "/cart"}), "cart"),
            route(json!({"path": "/pay"}), "pay"),
            route(json!({"safeRegex": {"regex": "/x+"}}), "regex"),
        ];
        let table = json!({"virtualHosts": [
            {"domains": ["a.test"], "routes": routes},
            {"domains": ["b.test"], "routes": [route(json!({"prefix": "/"}), "other")]},
        ]});
        let clusters = ["cart", "pay", "regex", "other"].map(|name| json!({"name": name})).into();
        let mut config = ProxyConfig { routes: vec![table], clusters, ..ProxyConfig::default() };
        SentRequests::new([(host, path)].into()).unwrap().cut(&mut config);
        assert_eq!(Vec::from_iter(config.clusters.iter().map(|cluster| &cluster["name"])), kept);
    }
}
