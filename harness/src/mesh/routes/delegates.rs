//! VirtualServices, with each delegate's rules in the place of the rule that names it. See
//! `mergeVirtualServices` in istio/pilot/pkg/model/virtualservice_controller.go.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::RouteSet;
use crate::input::objects::{
    HttpMatch, HttpRule, MeshConfig, Route, RouteAction, SourceMatch, TextMatch,
};
use crate::mesh::scope::is_exported;

pub(super) fn virtual_services(routes: &[Arc<Route>], config: &MeshConfig) -> Vec<RouteSet> {
    let classic = routes.iter().filter(|route| !route.object.is_of_gateway_api());
    let (delegates, roots): (Vec<_>, Vec<_>) = classic.partition(|route| route.hosts.is_empty());
    let delegates: HashMap<_, _> =
        delegates.into_iter().map(|route| (&*route.object.meta.id, route)).collect();
    let export_to = |route: &Route| match &route.export_to[..] {
        [] => config.route_export_to.clone(),
        own => own.to_vec(),
    };
    let set = |root: &Arc<Route>| {
        let meta = &root.object.meta;
        let expand = |rule: &HttpRule| {
            let RouteAction::Delegate(id) = &rule.action else { return vec![rule.clone()] };
            let delegate = delegates.get(id.as_str());
            let visible = delegate.filter(|delegate| {
                is_exported(&export_to(delegate), &delegate.object.meta.namespace, &meta.namespace)
            });
            visible
                .into_iter()
                .flat_map(|delegate| &delegate.http)
                .filter_map(|leaf| merge(rule, leaf))
                .collect()
        };
        RouteSet {
            object: root.object.clone(),
            name: meta.name.clone(),
            hosts: root.hosts.clone(),
            gateways: root.gateways.clone(),
            export_to: export_to(root),
            http: root.http.iter().flat_map(expand).collect(),
            tls: root.tls.clone(),
            tcp: root.tcp.clone(),
        }
    };
    roots.into_iter().map(set).collect()
}

/// A delegate's rule is dropped if one of its matches is inside none of the root's. See
/// `mergeHTTPRoute` in istio/pilot/pkg/model/virtualservice.go.
fn merge(root: &HttpRule, leaf: &HttpRule) -> Option<HttpRule> {
    let mut rule = leaf.clone();
    if leaf.matches.is_empty() {
        rule.matches.clone_from(&root.matches);
    } else if !root.matches.is_empty() {
        rule.matches.clear();
        for inner in &leaf.matches {
            let mut around = root.matches.iter().filter(|outer| holds(outer, inner)).peekable();
            around.peek()?;
            rule.matches.extend(around.map(|outer| narrowed(outer, inner)));
        }
    }
    rule.rewrite = rule.rewrite.or_else(|| root.rewrite.clone());
    rule.headers = rule.headers.or_else(|| root.headers.clone());
    rule.cors = rule.cors.or_else(|| root.cors.clone());
    rule.fault = rule.fault.or(root.fault);
    rule.origin.unmodelled = rule.origin.unmodelled.or_else(|| root.origin.unmodelled.clone());
    Some(rule)
}

/// See `hasConflict` in istio/pilot/pkg/model/virtualservice.go.
fn holds(outer: &HttpMatch, inner: &HttpMatch) -> bool {
    fn each<K: Ord>(outer: &BTreeMap<K, TextMatch>, inner: &BTreeMap<K, TextMatch>) -> bool {
        inner.iter().all(|(key, inner)| covers(outer.get(key), Some(inner)))
    }
    let (wide, narrow) = (&outer.source, &inner.source);
    covers(outer.uri.as_ref(), inner.uri.as_ref())
        && outer.ignore_uri_case == inner.ignore_uri_case
        && each(&outer.headers, &inner.headers)
        && each(&outer.without_headers, &inner.without_headers)
        && each(&outer.query, &inner.query)
        && wide.port.zip(narrow.port).is_none_or(|(wide, narrow)| wide == narrow)
        && (wide.namespace.is_none() || wide.namespace == narrow.namespace)
        && narrow
            .labels
            .iter()
            .all(|(key, value)| wide.labels.get(key).is_none_or(|own| own == value))
        && (wide.gateways.is_empty()
            || narrow.gateways.iter().all(|name| wide.gateways.contains(name)))
}

/// Where both state a field, a regex or a test of presence is never taken to be inside the other.
fn covers(outer: Option<&TextMatch>, inner: Option<&TextMatch>) -> bool {
    match outer.zip(inner) {
        None => true,
        Some((TextMatch::Exact(outer), TextMatch::Exact(inner))) => {
            !outer.is_empty() && outer == inner
        }
        Some((TextMatch::Prefix(outer), TextMatch::Prefix(inner) | TextMatch::Exact(inner))) => {
            !outer.is_empty() && inner.starts_with(outer)
        }
        Some(_) => false,
    }
}

/// The inner match, with the outer one's conditions on the fields that it leaves out.
fn narrowed(outer: &HttpMatch, inner: &HttpMatch) -> HttpMatch {
    fn both<K: Ord + Clone, V: Clone>(
        outer: &BTreeMap<K, V>,
        inner: &BTreeMap<K, V>,
    ) -> BTreeMap<K, V> {
        outer.clone().into_iter().chain(inner.clone()).collect()
    }
    let (wide, narrow) = (&outer.source, &inner.source);
    HttpMatch {
        uri: inner.uri.as_ref().or(outer.uri.as_ref()).cloned(),
        ignore_uri_case: inner.ignore_uri_case,
        headers: both(&outer.headers, &inner.headers),
        without_headers: both(&outer.without_headers, &inner.without_headers),
        query: both(&outer.query, &inner.query),
        source: SourceMatch {
            port: narrow.port.or(wide.port),
            gateways: if narrow.gateways.is_empty() { wide } else { narrow }.gateways.clone(),
            labels: both(&wide.labels, &narrow.labels),
            namespace: narrow.namespace.as_ref().or(wide.namespace.as_ref()).cloned(),
        },
    }
}
