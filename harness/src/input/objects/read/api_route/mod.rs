//! HTTPRoute, GRPCRoute, TLSRoute, TCPRoute and ReferenceGrant, with the defaults of their schemas.
//! Rules are put into a VirtualService's terms as in istio/pilot/pkg/config/kube/gateway/conversion.go.

mod filters;
mod matches;

use std::sync::Arc;

use self::filters::apply_filters;
use self::matches::{grpc_match, http_match};
use super::meta::owned;
use super::route_parts::origin;
use crate::input::objects::{
    Destination, HttpMatch, HttpRule, ObjectMeta, ParentKind, ParentRef, ReferenceGrant, Route,
    RouteAction, RouteKind, RouteObject, RuleOrigin, StreamMatch, StreamRule, TextMatch,
};
use crate::input::yaml::Cursor;
use crate::model::Keyword;
use crate::model::source::{Spanned, quoted};

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const ISTIO: &str = "networking.istio.io";

const HTTP_RULE: &[&str] =
    &["name", "matches", "filters", "backendRefs", "timeouts", "retry", "sessionPersistence"];
const BACKEND: &[&str] = &["group", "kind", "name", "namespace", "port", "weight", "filters"];

/// What is not modelled in one rule, or makes istiod drop the whole object.
type Unmodelled = Option<Spanned<String>>;

pub(super) fn route(object: Arc<RouteObject>, spec: Cursor) -> Route {
    spec.only(&["parentRefs", "hostnames", "rules", "useDefaultGateways"]);
    let mut hosts = spec.get("hostnames").texts();
    hosts.iter_mut().for_each(|host| host.make_ascii_lowercase());
    hosts.extend(hosts.is_empty().then(|| "*".into()));
    let parent = |item| parent(item, &object.meta.namespace);
    let mut route = Route {
        parents: spec.get("parentRefs").list().filter_map(parent).collect(),
        object: object.clone(),
        hosts,
        gateways: Vec::new(),
        export_to: Vec::new(),
        http: Vec::new(),
        tls: Vec::new(),
        tcp: Vec::new(),
    };
    // With no `rules`, an HTTPRoute has one that is all defaults.
    let rules = spec.get("rules");
    let default = (object.kind == RouteKind::Http && !rules.is_present()).then_some(rules);
    let mut of_object = None;
    for (index, rule) in rules.list().chain(default).enumerate() {
        let origin = origin(&object, index, rule);
        match object.kind {
            // istiod gives a rule with no weight no match, so it claims no server name.
            RouteKind::Tls
                if rule.get("backendRefs").list().all(|backend| {
                    backend.get("weight").unquoted().number(0..=1_000_000u32) == Some(0)
                }) => {}
            RouteKind::Tls => route.tls.push(stream_rule(origin, rule, route.hosts.clone())),
            RouteKind::Tcp => route.tcp.push(stream_rule(origin, rule, Vec::new())),
            _ => route.http.push(http_rule(origin, rule, &mut of_object)),
        }
    }
    for rule in route.http.iter_mut().filter(|_| of_object.is_some()) {
        rule.origin.unmodelled.clone_from(&of_object);
    }
    route
}

fn parent(item: Cursor, namespace: &str) -> Option<ParentRef> {
    item.only(&["group", "kind", "name", "namespace", "sectionName", "port"]);
    let (group, kind) = (item.get("group").rendered(), item.get("kind").rendered());
    let kind = match (group.unwrap_or(GATEWAY_API), kind.unwrap_or("Gateway")) {
        (GATEWAY_API, "Gateway") => ParentKind::Gateway,
        ("", "Service") => ParentKind::Service,
        (ISTIO, "ServiceEntry") => ParentKind::ServiceEntry,
        _ => return None,
    };
    Some(ParentRef {
        kind,
        namespace: owned(item.get("namespace")).unwrap_or_else(|| namespace.into()),
        name: owned(item.get("name").required())?,
        section: owned(item.get("sectionName")),
        port: item.get("port").unquoted().port(),
    })
}

fn http_rule(mut origin: RuleOrigin, item: Cursor, of_object: &mut Unmodelled) -> HttpRule {
    let is_grpc = origin.object.kind == RouteKind::Grpc;
    let listed = item.only(HTTP_RULE).get("matches").list();
    let mut matches: Vec<_> = listed.map(if is_grpc { grpc_match } else { http_match }).collect();
    if matches.is_empty() && !is_grpc {
        matches
            .push(HttpMatch { uri: Some(TextMatch::Prefix("/".into())), ..HttpMatch::default() });
    }
    let backends = item.get("backendRefs");
    let destinations = destinations(backends, &mut origin, of_object);
    let action = match backends.list().len() {
        _ if !destinations.is_empty() => RouteAction::Forward(destinations),
        0 if !is_grpc => RouteAction::NoBackends,
        _ => RouteAction::Respond { status: 500, body: None },
    };
    let (rewrite, headers, cors, fault, mirrors, weightless) = Default::default();
    let mut rule =
        HttpRule { origin, matches, action, rewrite, headers, cors, fault, mirrors, weightless };
    apply_filters(item.get("filters"), &mut rule, of_object);
    rule
}

fn stream_rule(mut origin: RuleOrigin, item: Cursor, sni_hosts: Vec<String>) -> StreamRule {
    let (backends, mut of_object) = (item.only(&["name", "backendRefs"]).get("backendRefs"), None);
    let mut destinations = destinations(backends, &mut origin, &mut of_object);
    destinations.extend(destinations.is_empty().then(Destination::default));
    origin.unmodelled = origin.unmodelled.or(of_object);
    StreamRule {
        origin,
        matches: vec![StreamMatch { sni_hosts, ..StreamMatch::default() }],
        destinations,
        weightless: Vec::new(),
    }
}

/// The backends that have a weight.
fn destinations(
    list: Cursor,
    origin: &mut RuleOrigin,
    of_object: &mut Unmodelled,
) -> Vec<Destination> {
    let own = &origin.object.meta.namespace;
    let mut all = Vec::new();
    for item in list.list() {
        let weight = item.only(BACKEND).get("weight").unquoted().number(0..=1_000_000).unwrap_or(1);
        let name = owned(item.get("name").required()).unwrap_or_default();
        let namespace = owned(item.get("namespace")).unwrap_or_else(|| own.clone());
        let (group, kind) = (item.get("group").rendered(), item.get("kind").rendered());
        let host = match (group.unwrap_or_default(), kind.unwrap_or("Service")) {
            ("", "Service") if !name.contains('.') => {
                format!("{name}.{namespace}.svc.cluster.local")
            }
            (ISTIO, "Hostname") if !item.get("namespace").is_present() => name.to_ascii_lowercase(),
            (_, "Service" | "Hostname") => {
                *of_object = Some(
                    item.spanned("has a backend for which istiod may drop the whole object".into()),
                );
                String::new()
            }
            (_, kind) => {
                origin.unmodelled =
                    Some(item.spanned(format!("has a backend of the kind {}", quoted(kind))));
                String::new()
            }
        };
        let port = if host.is_empty() { item.get("port") } else { item.get("port").required() };
        all.push(Destination {
            host,
            port: port.unquoted().port(),
            subset: None,
            weight,
            is_weighted: false,
            headers: filters::of_backend(item.get("filters"), of_object),
            foreign: (namespace != *own).then_some((namespace, name)),
        });
    }
    all.retain(|destination| destination.weight > 0);
    let is_split = all.len() > 1;
    all.iter_mut().for_each(|destination| destination.is_weighted = is_split);
    all
}

pub(super) fn reference_grant(meta: ObjectMeta, spec: Cursor) -> ReferenceGrant {
    spec.only(&["from", "to"]);
    let from = |item: Cursor| {
        item.only(&["group", "kind", "namespace"]);
        let kind = RouteKind::from_keyword(item.get("kind").required().rendered()?)?;
        let namespace = owned(item.get("namespace").required())?;
        (item.get("group").rendered() == Some(GATEWAY_API)).then_some((kind, namespace))
    };
    let to = |item: Cursor| {
        let kind = item.only(&["group", "kind", "name"]).get("kind").required().rendered()?;
        let is_core = matches!(item.get("group").rendered(), None | Some(""));
        (is_core && kind == "Service").then(|| owned(item.get("name")))
    };
    ReferenceGrant {
        meta,
        from: spec.get("from").required().list().filter_map(from).collect(),
        to: spec.get("to").required().list().filter_map(to).collect(),
    }
}

/// An entry's `type`, which is the first of the `choices` if it is left out.
fn type_of(item: Cursor, choices: &[&'static str]) -> &'static str {
    let written = item.get("type");
    let known = written.rendered().and_then(|word| choices.iter().find(|choice| **choice == word));
    if written.is_present() && known.is_none() {
        written.not_one_of(choices);
    }
    known.unwrap_or(&choices[0])
}
