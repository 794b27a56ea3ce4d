//! A VirtualService, with the admission checks that decide what its rules mean. See
//! `ValidateVirtualService` in istio/pkg/config/validation/validation.go.

mod matches;

use std::net::IpAddr;
use std::sync::Arc;

use self::matches::{http_match, stream_match, text_match};
use super::meta::owned;
use super::route_parts::{Edit, optional_port, origin, pattern};
use crate::input::objects::{
    Cors, Destination, FaultInjection, HeaderEdits, HttpRule, MESH_GATEWAY, PathRewrite, Pattern,
    Rewrite, Route, RouteAction, RouteObject, RuleOrigin, StreamMatch, StreamRule, TextMatch,
};
use crate::input::yaml::Cursor;

#[rustfmt::skip]
const HTTP_RULE: &[&str] = &[
    "name", "match", "route", "redirect", "directResponse", "delegate", "rewrite", "headers",
    "corsPolicy", "fault", "timeout", "retries", "mirror", "mirrors", "mirrorPercent",
    "mirror_percent", "mirrorPercentage",
];

#[rustfmt::skip]
const CORS: &[&str] = &[
    "allowOrigins", "allowOrigin", "allowMethods", "allowHeaders", "exposeHeaders", "maxAge",
    "allowCredentials", "unmatchedPreflights",
];

/// In the order of their codes.
#[rustfmt::skip]
const GRPC_STATUSES: &[&str] = &[
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
    "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
];

pub(super) fn read(object: Arc<RouteObject>, spec: Cursor) -> Route {
    spec.only(&["hosts", "gateways", "exportTo", "http", "tls", "tcp"]);
    let namespace = &object.meta.namespace;
    let hosts: Vec<_> =
        spec.get("hosts").texts().iter().map(|host| full_host(host, namespace)).collect();
    let mut gateways = gateway_names(spec.get("gateways"), namespace);
    if hosts.is_empty() && !gateways.is_empty() {
        spec.get("gateways")
            .reject("a VirtualService with no `hosts` is a delegate, and takes no `gateways`");
    }
    gateways.extend(gateways.is_empty().then(|| MESH_GATEWAY.into()));
    if hosts.iter().any(|host| host == "*") && gateways.iter().any(|name| name == MESH_GATEWAY) {
        spec.get("hosts").reject(
            "the host `*` is not allowed for sidecars; list only Gateways under `gateways`",
        );
    }
    let rules = |key| {
        spec.get(key)
            .list()
            .enumerate()
            .map(|(index, rule)| (origin(&object, index, rule), rule.required()))
    };
    Route {
        http: rules("http")
            .map(|(origin, rule)| http_rule(origin, rule, hosts.is_empty()))
            .collect(),
        tls: rules("tls").map(|(origin, rule)| stream_rule(origin, rule, true)).collect(),
        tcp: rules("tcp").map(|(origin, rule)| stream_rule(origin, rule, false)).collect(),
        export_to: spec.get("exportTo").texts(),
        parents: Vec::new(),
        hosts,
        gateways,
        object,
    }
}

/// Only a name with no dot is completed. See `ResolveShortnameToFQDN` in
/// istio/pilot/pkg/model/config.go.
fn full_host(host: &str, namespace: &str) -> String {
    let host = host.to_ascii_lowercase();
    let is_full = host == "*" || host.contains('.') || host.parse::<IpAddr>().is_ok();
    if is_full { host } else { format!("{host}.{namespace}.svc.cluster.local") }
}

/// Each as `NAMESPACE/NAME`, or `mesh`. The older `NAME.NAMESPACE` still works.
fn gateway_names(list: Cursor, namespace: &str) -> Vec<String> {
    let resolve = |name: String| match (name.split_once('/'), name.split_once('.')) {
        (Some((".", name)), _) => format!("{namespace}/{name}"),
        (None, Some((name, rest))) => format!("{}/{name}", rest.split('.').next().unwrap_or(rest)),
        (None, None) if name != MESH_GATEWAY => format!("{namespace}/{name}"),
        _ => name,
    };
    list.texts().into_iter().map(resolve).collect()
}

fn http_rule(mut origin: RuleOrigin, rule: Cursor, is_delegate: bool) -> HttpRule {
    rule.only(HTTP_RULE);
    let object = origin.object.clone();
    let namespace = &object.meta.namespace;
    let (rewrite, headers) =
        (rule.get("rewrite").present().map(rewrite), rule.get("headers").present().map(headers));
    if rewrite
        .as_ref()
        .and_then(|rewrite| rewrite.authority.as_ref())
        .and(headers.as_ref())
        .is_some_and(|edits| edits.authority.is_some())
    {
        rule.get("rewrite")
            .reject("the Host is set twice: by `rewrite.authority`, and under `headers`");
    }
    let mirrors = rule.get("mirrors").list().map(|mirror| mirror.get("destination"));
    let mirrors =
        mirrors.chain(rule.get("mirror").present()).filter_map(|mirror| owned(mirror.get("host")));
    HttpRule {
        weightless: weightless_hosts(rule.get("route"), namespace),
        matches: rule.get("match").list().map(|item| http_match(item, &mut origin)).collect(),
        action: action(rule, &mut origin, is_delegate),
        cors: rule.get("corsPolicy").present().map(cors),
        fault: rule.get("fault").present().map(fault),
        mirrors: mirrors.map(|host| full_host(&host, namespace)).collect(),
        rewrite,
        headers,
        origin,
    }
}

/// See `validateHTTPRouteConflict` in istio/pkg/config/validation/virtualservice.go.
fn action(rule: Cursor, origin: &mut RuleOrigin, is_delegate: bool) -> RouteAction {
    let keys = ["delegate", "redirect", "directResponse", "route"].map(|key| rule.get(key));
    let mut stated = keys
        .into_iter()
        .filter(|item| item.is_present() && !(item.is_list() && item.list().len() == 0));
    let Some(item) = stated.next() else {
        rule.reject("a rule needs a `route`, a `redirect`, a `directResponse` or a `delegate`");
        return RouteAction::Forward(vec![Destination::default()]);
    };
    let answers = matches!(item.name, "redirect" | "directResponse");
    let of_forwarding = ["rewrite", "fault"]
        .into_iter()
        .filter_map(|key| rule.get(key).present().filter(|_| answers));
    for other in stated.chain(of_forwarding) {
        if (item.name, other.name) == ("delegate", "directResponse") {
            origin.unmodelled =
                Some(other.spanned("has a `directResponse` beside a `delegate`".into()));
        } else {
            other.reject(format!("a rule cannot have both `{}` and `{}`", item.name, other.name));
        }
    }
    let namespace = &origin.object.meta.namespace;
    match item.name {
        "delegate" => {
            if is_delegate {
                item.reject("a delegate cannot delegate again");
            }
            let name = owned(item.only(&["name", "namespace"]).get("name")).unwrap_or_default();
            let namespace = owned(item.get("namespace")).unwrap_or_else(|| namespace.clone());
            RouteAction::Delegate(format!("{namespace}/{name}"))
        }
        "redirect" => {
            item.only(&["uri", "authority", "port", "derivePort", "scheme", "redirectCode"]);
            let code = item.get("redirectCode");
            match code.unquoted().number(0..=399).unwrap_or(0) {
                status @ (302 | 303 | 307 | 308) => return RouteAction::Redirect(status),
                0 | 301 => {}
                status => {
                    let what = format!(
                        "redirects with {status}, for which istiod makes a route with no action"
                    );
                    origin.unmodelled = Some(code.spanned(what));
                }
            }
            RouteAction::Redirect(301)
        }
        "directResponse" => RouteAction::Respond {
            status: item
                .only(&["status", "body"])
                .get("status")
                .required()
                .unquoted()
                .number(200..=599)
                .unwrap_or(200),
            body: item
                .get("body")
                .only(&["string", "bytes"])
                .get("string")
                .text()
                .map(String::from),
        },
        _ => RouteAction::Forward(destinations(
            item,
            namespace,
            &["destination", "weight", "headers"],
        )),
    }
}

/// One alone gets everything. Among several, one with no weight gets nothing. See
/// `applyHTTPRouteDestination` in istio/pilot/pkg/networking/core/route/route.go.
fn destinations(list: Cursor, namespace: &str, keys: &[&str]) -> Vec<Destination> {
    let read = |item: Cursor| {
        let to = item.only(keys).get("destination").required().only(&["host", "subset", "port"]);
        Destination {
            host: to
                .present()
                .and_then(|to| owned(to.get("host").required()))
                .map(|host| full_host(&host, namespace))
                .unwrap_or_default(),
            port: optional_port(to.get("port").only(&["number"]).get("number")),
            subset: owned(to.get("subset")),
            weight: item.get("weight").unquoted().number(0..=i32::MAX.unsigned_abs()).unwrap_or(0),
            headers: headers(item.get("headers")),
            is_weighted: list.list().len() > 1,
            foreign: None,
        }
    };
    let mut all: Vec<_> = list.list().map(read).collect();
    if all.len() > 1 {
        all.retain(|destination| destination.weight > 0);
    }
    if all.is_empty() {
        list.reject("no destination of the route has a weight");
        all.push(Destination::default());
    }
    all
}

fn weightless_hosts(list: Cursor, namespace: &str) -> Vec<String> {
    let is_weightless =
        |item: &Cursor| item.get("weight").rendered().is_none_or(|weight| weight == "0");
    let items = list.list().filter(|_| list.list().len() > 1).filter(is_weightless);
    let hosts = items.filter_map(|item| item.get("destination").get("host").rendered());
    hosts.map(|host| full_host(host, namespace)).collect()
}

fn stream_rule(origin: RuleOrigin, rule: Cursor, is_tls: bool) -> StreamRule {
    let namespace = &origin.object.meta.namespace;
    let listed = rule.only(&["match", "route"]).get("match");
    let mut matches: Vec<_> =
        listed.list().map(|item| stream_match(item, namespace, is_tls)).collect();
    if matches.is_empty() {
        if is_tls {
            listed.reject("a `tls` rule needs a `match` with `sniHosts`");
        }
        matches.push(StreamMatch::default());
    }
    let destinations = destinations(rule.get("route"), namespace, &["destination", "weight"]);
    let weightless = weightless_hosts(rule.get("route"), namespace);
    StreamRule { origin, matches, destinations, weightless }
}

fn rewrite(item: Cursor) -> Rewrite {
    let by_regex = item.only(&["uri", "authority", "uriRegexRewrite"]).get("uriRegexRewrite");
    let regex = by_regex.only(&["match", "rewrite"]).present().and_then(|by_regex| {
        let (regex, substitution) =
            (by_regex.get("match").required(), by_regex.get("rewrite").required());
        let pattern = pattern(regex, regex.string()?, Pattern::anywhere)?;
        Some(PathRewrite::Regex(pattern, substitution.string()?.into()))
    });
    let uri = owned(item.get("uri")).map(PathRewrite::Matched);
    if uri.is_some() && by_regex.is_present() {
        by_regex.reject("a rewrite cannot have both `uri` and `uriRegexRewrite`");
    }
    Rewrite { path: regex.or(uri), authority: owned(item.get("authority")) }
}

fn headers(item: Cursor) -> HeaderEdits {
    let request =
        item.only(&["request", "response"]).get("request").only(&["set", "add", "remove"]);
    let mut edits = HeaderEdits::default();
    for (key, edit) in [("set", Edit::Set), ("add", Edit::Add)] {
        for header in request.get(key).unique().entries() {
            edits.read_edit(edit, header.name, header);
        }
    }
    edits.read_removals(request.get("remove"));
    edits
}

fn cors(item: Cursor) -> Cors {
    let origins = match item.only(CORS).get("allowOrigins").present() {
        Some(list) => list
            .list()
            .filter_map(text_match)
            .filter(|origin| !matches!(origin, TextMatch::Present))
            .collect(),
        None => item.get("allowOrigin").texts().into_iter().map(TextMatch::Exact).collect(),
    };
    let (unmatched, choices) =
        (item.get("unmatchedPreflights"), ["UNSPECIFIED", "FORWARD", "IGNORE"]);
    if unmatched.rendered().is_some_and(|word| !choices.contains(&word)) {
        unmatched.not_one_of(&choices);
    }
    Cors { origins, answers_other_origins: unmatched.as_text() == Some("IGNORE") }
}

/// An abort with no `percentage` hits no request.
fn fault(item: Cursor) -> FaultInjection {
    let abort = item.only(&["abort", "delay"]).get("abort");
    let value = abort
        .only(&["httpStatus", "grpcStatus", "http2Error", "percentage"])
        .get("percentage")
        .only(&["value"])
        .get("value");
    let percent = value.rendered().map_or(Some(0.0), |text| text.parse::<f64>().ok());
    let Some(percent) = percent.filter(|percent| (0.0..=100.0).contains(percent)) else {
        value.report("a percentage must be a number from 0 to 100");
        return FaultInjection::NoAbort;
    };
    let grpc = abort.get("grpcStatus");
    let code = grpc
        .rendered()
        .and_then(|name| (0..).zip(GRPC_STATUSES).find(|(_, known)| **known == name));
    if grpc.is_present() && code.is_none() {
        grpc.not_one_of(GRPC_STATUSES);
    }
    let status =
        abort.get("httpStatus").unquoted().number(200..=599).map(FaultInjection::AbortsWithStatus);
    match status.or(code.map(|(code, _)| FaultInjection::AbortsWithGrpcStatus(code))) {
        Some(abort) if percent >= 100.0 => abort,
        Some(_) if percent > 0.0 => FaultInjection::AbortsSome,
        _ => FaultInjection::NoAbort,
    }
}
