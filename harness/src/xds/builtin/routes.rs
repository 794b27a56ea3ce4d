//! Route objects as Envoy's routes. See istio/pilot/pkg/networking/core/route/route.go.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::matcher::{self, PAYLOAD};
use super::{ListenerProtocol, field, without_defaults};
use crate::input::objects::{
    Cors, Destination, FaultInjection, HeaderEdits, HeaderKey, HttpMatch, HttpRule, PathRewrite,
    RouteAction, TextMatch,
};
use crate::mesh::{BoundHttp, BoundStream, SidecarScope};
use crate::model::ProxyConfig;
use crate::model::proxy_config::subset_cluster_name;

/// Writes one proxy's routes, and adds the clusters that they name to its config.
pub(super) struct RouteWriter<'a> {
    scope: SidecarScope<'a>,
    at_gateway: bool,
    config: &'a mut ProxyConfig,
    clusters: HashSet<String>,
}

impl<'a> RouteWriter<'a> {
    pub fn new(scope: SidecarScope<'a>, at_gateway: bool, config: &'a mut ProxyConfig) -> Self {
        let names = config.clusters.iter().filter_map(|cluster| cluster["name"].as_str());
        Self { scope, at_gateway, clusters: names.map(String::from).collect(), config }
    }

    /// The routes of a virtual host. Each set ends at its first catch-all, and those come last.
    pub fn http(&mut self, sets: &[BoundHttp]) -> Vec<Value> {
        let (routes, mut all, mut catch_alls) = (&self.scope.mesh.routes, Vec::new(), Vec::new());
        for set in sets {
            let mut entries: Vec<_> = routes.entries(set).collect();
            if routes.object_of(set).is_of_gateway_api() {
                entries.sort_by_key(|(_, matched)| Reverse(rank(matched)));
            }
            for (rule, matched) in entries {
                let route = self.route(rule, matched, set.port);
                if takes_everything(&route["match"]) {
                    catch_alls.push(route);
                    break;
                }
                all.push(route);
            }
        }
        all.extend(catch_alls);
        all
    }

    /// The `cluster` or `weightedClusters` of a TCP proxy.
    pub fn stream(&mut self, bound: &BoundStream) -> Value {
        self.destinations(&self.scope.mesh.routes.stream(bound).0.destinations, bound.port, false)
    }

    fn route(&mut self, rule: &'a HttpRule, matched: &HttpMatch, port: u16) -> Value {
        let is_of_gateway_api = rule.origin.object.is_of_gateway_api();
        let mut route = json!({"match": route_match(matched, is_of_gateway_api)});
        let lone = rule.destinations().iter().filter(|to| !to.is_weighted).map(|to| &to.headers);
        let edits: Vec<_> = rule.headers.iter().chain(lone).collect();
        add_header_edits(&mut route, &edits);
        match &rule.action {
            RouteAction::Redirect(status) => {
                route["redirect"] = field("responseCode", redirect_code(*status))
            }
            RouteAction::Respond { status, body } => {
                let body = body.as_deref().map(|body| field("inlineString", body));
                route["directResponse"] = without_defaults(json!({"status": status, "body": body}));
            }
            RouteAction::NoBackends | RouteAction::Delegate(_) => {
                route["directResponse"] = field("status", 404)
            }
            RouteAction::Forward(destinations) => {
                let mut action = self.destinations(destinations, port, true);
                action["timeout"] = "0s".into();
                if is_of_gateway_api {
                    action["clusterNotFoundResponseCode"] = "INTERNAL_SERVER_ERROR".into();
                }
                let stated = rule.rewrite.iter().map(|rewrite| &rewrite.authority);
                if let Some(host) =
                    stated.chain(edits.iter().map(|edits| &edits.authority)).flatten().next()
                {
                    action["hostRewriteLiteral"] = host.as_str().into();
                }
                match rule.rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref()) {
                    None => {}
                    Some(PathRewrite::Regex(pattern, substitution)) => {
                        action["regexRewrite"] = regex_rewrite(&pattern.text, substitution)
                    }
                    Some(PathRewrite::Matched(path)) if is_of_gateway_api && path == "/" => {
                        let prefix = matcher::quote(
                            route["match"]["pathSeparatedPrefix"].as_str().unwrap_or_default(),
                        );
                        action["regexRewrite"] =
                            regex_rewrite(&format!("^{prefix}(/?)(.*)"), r"/\2");
                    }
                    Some(PathRewrite::Matched(path)) => {
                        action["prefixRewrite"] = path.as_str().into()
                    }
                }
                route["route"] = action;
            }
        }
        for mut filter in rule.fault.and_then(fault).into_iter().chain(rule.cors.as_ref().map(cors))
        {
            let name = filter["name"].as_str().unwrap_or_default().to_owned();
            route["typedPerFilterConfig"][name] = filter["typedConfig"].take();
        }
        route
    }

    fn destinations(&mut self, destinations: &'a [Destination], port: u16, is_http: bool) -> Value {
        if let [only] = destinations
            && !only.is_weighted
        {
            return field("cluster", self.cluster(only, port, is_http));
        }
        let weighted = |to: &'a Destination| {
            let mut cluster = json!({"name": self.cluster(to, port, is_http), "weight": to.weight});
            add_header_edits(&mut cluster, &[&to.headers]);
            if let Some(host) = &to.headers.authority {
                cluster["hostRewriteLiteral"] = host.as_str().into();
            }
            cluster
        };
        field(
            "weightedClusters",
            field("clusters", Value::from_iter(destinations.iter().map(weighted))),
        )
    }

    /// The name of a destination's cluster, whether or not the proxy has one of that name.
    fn cluster(&mut self, destination: &'a Destination, port: u16, is_http: bool) -> String {
        let target = self.scope.resolve(destination, port, is_http);
        let subset = destination.subset.as_deref().unwrap_or_default();
        let Some(service) = target.service else {
            return subset_cluster_name(&destination.host, target.port, subset);
        };
        let SidecarScope { mesh, kind: proxy, .. } = self.scope;
        let cluster =
            Cluster { mesh, service, rule: target.rule, at_gateway: self.at_gateway, proxy };
        let name = cluster.name();
        if self.clusters.insert(name.clone()) {
            cluster.add_to(self.config);
        }
        name
    }
}

/// The Gateway API's order, highest first. See `sortHTTPRoutes` in
/// istio/pilot/pkg/config/kube/gateway/conversion.go.
fn rank(matched: &HttpMatch) -> [usize; 5] {
    let (kind, text) = match &matched.uri {
        None | Some(TextMatch::Present) => (0, ""),
        Some(TextMatch::Regex(pattern)) => (1, &*pattern.text),
        Some(TextMatch::Prefix(path)) => (2, &**path),
        Some(TextMatch::Exact(path)) => (3, &**path),
    };
    let methods = usize::from(matched.headers.contains_key(&HeaderKey::Header(":method".into())));
    [kind, text.len(), methods, matched.headers.len() - methods, matched.query.len()]
}

fn takes_everything(matched: &Value) -> bool {
    (matched["prefix"] == "/" || matched["safeRegex"]["regex"] == ".*")
        && ["headers", "queryParameters", "dynamicMetadata"]
            .iter()
            .all(|name| matched.get(name).is_none())
}

fn route_match(matched: &HttpMatch, is_of_gateway_api: bool) -> Value {
    let (mut headers, mut claims) = (Vec::new(), Vec::new());
    for (list, invert) in [(&matched.headers, false), (&matched.without_headers, true)] {
        for (key, wanted) in list {
            match key {
                HeaderKey::Header(name) => {
                    let mut header = named(name, wanted);
                    if invert {
                        header["invertMatch"] = true.into();
                        header["treatMissingHeaderAsEmpty"] =
                            header.get("presentMatch").is_none().into();
                    }
                    headers.push(header);
                }
                HeaderKey::Claim(keys) => {
                    let text = field("stringMatch", string(wanted));
                    let value = matcher::any_value(vec![matcher::in_list(text.clone()), text]);
                    let path = [PAYLOAD].into_iter().chain(keys.iter().map(String::as_str));
                    let mut claim = matcher::metadata(
                        &ListenerProtocol::Http.filter_name("jwt_authn"),
                        path,
                        value,
                    );
                    claim["invert"] = invert.into();
                    claims.push(claim);
                }
            }
        }
    }
    let parameters = Vec::from_iter(matched.query.iter().map(|(name, wanted)| named(name, wanted)));
    let mut json = without_defaults(
        json!({"headers": headers, "dynamicMetadata": claims, "queryParameters": parameters}),
    );
    let (kind, path) = match &matched.uri {
        None | Some(TextMatch::Present) => ("prefix", json!("/")),
        Some(TextMatch::Exact(path)) => ("path", json!(path)),
        Some(TextMatch::Prefix(path)) if is_of_gateway_api && path != "/" => {
            ("pathSeparatedPrefix", json!(path.trim_end_matches('/')))
        }
        Some(TextMatch::Prefix(path)) => ("prefix", json!(path)),
        Some(TextMatch::Regex(pattern)) => ("safeRegex", field("regex", &*pattern.text)),
    };
    (json[kind], json["caseSensitive"]) = (path, json!(!matched.ignore_uri_case));
    json
}

/// The matcher of a header or of a query parameter.
fn named(name: &str, wanted: &TextMatch) -> Value {
    match wanted {
        TextMatch::Present => json!({"name": name, "presentMatch": true}),
        _ => json!({"name": name, "stringMatch": string(wanted)}),
    }
}

fn string(wanted: &TextMatch) -> Value {
    match wanted {
        TextMatch::Exact(text) => field("exact", &**text),
        TextMatch::Prefix(text) => field("prefix", &**text),
        TextMatch::Regex(pattern) => matcher::regex(&*pattern.text),
        TextMatch::Present => matcher::regex(".*"),
    }
}

fn regex_rewrite(regex: &str, substitution: &str) -> Value {
    json!({"pattern": {"regex": regex}, "substitution": substitution})
}

/// `owner` is a route or a weighted cluster.
fn add_header_edits(owner: &mut Value, edits: &[&HeaderEdits]) {
    let mut added = Vec::new();
    for edits in edits {
        for (list, action) in
            [(&edits.set, "OVERWRITE_IF_EXISTS_OR_ADD"), (&edits.add, "APPEND_IF_EXISTS_OR_ADD")]
        {
            added.extend(list.iter().map(|(key, value)| json!({"header": {"key": key, "value": value.value}, "appendAction": action})));
        }
    }
    let removed = edits.iter().flat_map(|edits| &edits.remove).map(|name| json!(name)).collect();
    for (name, list) in [("requestHeadersToAdd", added), ("requestHeadersToRemove", removed)] {
        if !list.is_empty() {
            owner[name] = list.into();
        }
    }
}

fn redirect_code(status: u16) -> &'static str {
    match status {
        302 => "FOUND",
        303 => "SEE_OTHER",
        307 => "TEMPORARY_REDIRECT",
        308 => "PERMANENT_REDIRECT",
        _ => "MOVED_PERMANENTLY",
    }
}

fn fault(fault: FaultInjection) -> Option<Value> {
    let mut abort = match fault {
        FaultInjection::NoAbort | FaultInjection::AbortsSome => return None,
        FaultInjection::AbortsWithStatus(status) => field("httpStatus", status),
        FaultInjection::AbortsWithGrpcStatus(code) => field("grpcStatus", code),
    };
    abort["percentage"] = json!({"numerator": 1_000_000, "denominator": "MILLION"});
    Some(ListenerProtocol::Http.filter("fault", "HTTPFault", field("abort", abort)))
}

fn cors(cors: &Cors) -> Value {
    let policy = json!({
        "allowOriginStringMatch": Value::from_iter(cors.origins.iter().map(string)),
        "forwardNotMatchingPreflights": !cors.answers_other_origins,
    });
    ListenerProtocol::Http.filter("cors", "CorsPolicy", policy)
}
