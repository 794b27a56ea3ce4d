//! Where the Gateway API's routes attach. istiod makes a VirtualService for each parent and
//! hostname. See istio/pilot/pkg/config/kube/gateway/route_collections.go.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::RouteSet;
use crate::input::load::Input;
use crate::input::objects::{
    Destination, HttpMatch, KubernetesGateway, KubernetesListener, MESH_GATEWAY, ParentKind,
    ParentRef, PortProtocol, ReferenceGrant, Route, RouteAction, RouteKind, RouteNamespaces,
    ServerTls,
};
use crate::mesh::Registry;
use crate::mesh::builder::service_host;
use crate::mesh::hosts::{common_hosts, covers, overlap};
use crate::model::source::Spanned;
use crate::model::{Keyword, Text};

/// The name by which routes are bound to one listener.
pub(in crate::mesh) fn listener_name(
    gateway: &KubernetesGateway,
    listener: &KubernetesListener,
) -> String {
    format!("{}~{}", gateway.meta.id, listener.name)
}

/// `routes` come oldest first.
pub(super) fn convert(routes: &[Arc<Route>], input: &Input, registry: &Registry) -> Vec<RouteSet> {
    let gateways = input.api_gateways.iter().map(|gateway| (&*gateway.meta.id, &**gateway));
    let mut converter = Converter {
        input,
        gateways: gateways.collect(),
        grants: HashMap::new(),
        merged: BTreeMap::new(),
        streams: Vec::new(),
    };
    for grant in &input.reference_grants {
        converter.grants.entry(&grant.meta.namespace).or_default().push(grant);
    }
    // Of two that are equally old, the namespace decides before the name, to which istiod adds a `~`.
    let mut routes: Vec<_> =
        routes.iter().filter(|route| route.object.is_of_gateway_api()).collect();
    routes.sort_by_cached_key(|route| {
        let meta = &route.object.meta;
        (meta.created.unwrap_or(i64::MAX), &meta.namespace, format!("{}~", meta.name))
    });
    let of_http = routes.iter().filter(|route| route.object.kind == RouteKind::Http);
    let http_routes: HashSet<_> = of_http.map(|route| &route.object.meta.id).collect();
    for route in routes {
        let route = &with_what_drops_it(route, &http_routes, registry);
        for parent in &route.parents {
            match parent.kind {
                ParentKind::Gateway => converter.attach_to_gateway(route, parent),
                ParentKind::Service | ParentKind::ServiceEntry => {
                    converter.attach_to_service(route, parent, registry)
                }
            }
        }
    }
    converter.merged.into_values().chain(converter.streams).collect()
}

/// Marks the rules of a GRPCRoute that istiod may lose. See `convertGRPCRoute` in
/// istio/pilot/pkg/config/kube/gateway/conversion.go.
fn with_what_drops_it<'r>(
    route: &'r Route,
    http_routes: &HashSet<&Text>,
    registry: &Registry,
) -> Cow<'r, Route> {
    let (meta, mut route) = (&route.object.meta, Cow::Borrowed(route));
    let mut mirrors = route.http.iter().flat_map(|rule| &rule.mirrors);
    let why = match route.object.kind {
        RouteKind::Grpc if http_routes.contains(&meta.id) => {
            "has the name of an HTTPRoute, which may hide it"
        }
        RouteKind::Grpc if mirrors.any(|name| registry.called(name).next().is_none()) => {
            "has a mirror that is not in the input"
        }
        _ => return route,
    };
    for rule in &mut route.to_mut().http {
        rule.origin.unmodelled = Some(Spanned { value: why.into(), span: meta.span.clone() });
    }
    route
}

struct Converter<'a> {
    input: &'a Input,
    gateways: HashMap<&'a str, &'a KubernetesGateway>,
    grants: HashMap<&'a str, Vec<&'a ReferenceGrant>>,
    /// HTTPRoutes and GRPCRoutes, by parent and hostname.
    merged: BTreeMap<String, RouteSet>,
    streams: Vec<RouteSet>,
}

impl Converter<'_> {
    /// See `referenceAllowed` in istio/pilot/pkg/config/kube/gateway/conversion.go.
    fn attach_to_gateway(&mut self, route: &Route, parent: &ParentRef) {
        let id = format!("{}/{}", parent.namespace, parent.name);
        let Some(gateway) = self.gateways.get(id.as_str()).copied() else { return };
        let (meta, mut route) = (&route.object.meta, route.clone());
        self.refuse_ungranted(&mut route);
        for listener in &gateway.listeners {
            let is_admitted = match &listener.route_namespaces {
                RouteNamespaces::Same => Some(meta.namespace == gateway.meta.namespace),
                RouteNamespaces::All => Some(true),
                RouteNamespaces::Selected(selector) => {
                    self.input.discovery.selects(std::slice::from_ref(selector), &meta.namespace)
                }
            };
            if is_admitted == Some(false)
                || parent.port.is_some_and(|port| port != listener.port)
                || parent.section.as_ref().is_some_and(|section| *section != listener.name)
                || !takes(gateway, listener, route.object.kind)
            {
                continue;
            }
            let (name, own) =
                (listener_name(gateway, listener), listener.hostname.as_deref().unwrap_or("*"));
            let mut attached = route.clone();
            if is_admitted.is_none() {
                let origins = attached.http.iter_mut().map(|rule| &mut rule.origin);
                for origin in origins.chain(
                    attached.tls.iter_mut().chain(&mut attached.tcp).map(|rule| &mut rule.origin),
                ) {
                    let value = format!(
                        "attaches to {id} only if its Namespace, which is not in the input, has the right labels"
                    );
                    origin.unmodelled = Some(Spanned { value, span: meta.span.clone() });
                }
            }
            if matches!(route.object.kind, RouteKind::Http | RouteKind::Grpc) {
                for host in route
                    .hosts
                    .iter()
                    .filter(|host| overlap(host, own) && !is_claimed(host, listener, gateway))
                {
                    self.merge(
                        format!("{name}/{host}"),
                        self.set(&attached, &name, vec![host.clone()]),
                    );
                }
                continue;
            }
            let hosts = common_hosts(&route.hosts, &[own]);
            for entry in attached.tls.iter_mut().flat_map(|rule| &mut rule.matches) {
                entry.sni_hosts.clone_from(&hosts);
            }
            self.streams.push(self.set(&attached, &name, hosts));
        }
    }

    /// Such a route needs no ReferenceGrant.
    fn attach_to_service(&mut self, route: &Route, parent: &ParentRef, registry: &Registry) {
        let hosts = if parent.kind == ParentKind::Service {
            let host = service_host(&parent.name, &parent.namespace);
            Vec::from_iter(registry.named(&host).next().map(|_| host.to_string()))
        } else {
            let mut entries = self.input.service_entries.iter();
            let entry = entries.find(|entry| {
                entry.meta.namespace == parent.namespace && entry.meta.name == parent.name
            });
            entry.map(|entry| entry.hosts.clone()).unwrap_or_default()
        };
        for host in hosts {
            let mut set = self.set(route, MESH_GATEWAY, vec![host.clone()]);
            for rule in &mut set.http {
                rule.matches.extend(rule.matches.is_empty().then(HttpMatch::default));
                rule.matches.iter_mut().for_each(|entry| entry.source.port = parent.port);
            }
            for entry in set.tls.iter_mut().chain(&mut set.tcp).flat_map(|rule| &mut rule.matches) {
                entry.source.port = parent.port;
                if entry.sni_hosts == ["*"] {
                    entry.sni_hosts = vec![host.clone()];
                }
            }
            let port = parent.port.map(|port| format!("{port}/")).unwrap_or_default();
            match route.object.kind {
                RouteKind::Tls | RouteKind::Tcp => self.streams.push(set),
                _ => self.merge(format!("{}/{port}{host}", route.object.meta.namespace), set),
            }
        }
    }

    fn set(&self, route: &Route, gateway: &str, hosts: Vec<String>) -> RouteSet {
        RouteSet {
            object: route.object.clone(),
            name: format!("{}~", route.object.meta.name),
            hosts,
            gateways: vec![gateway.into()],
            export_to: self.input.config.route_export_to.clone(),
            http: route.http.clone(),
            tls: route.tls.clone(),
            tcp: route.tcp.clone(),
        }
    }

    fn merge(&mut self, key: String, set: RouteSet) {
        match self.merged.get_mut(&key) {
            Some(older) => older.http.extend(set.http),
            None => {
                _ = self.merged.insert(key.clone(), RouteSet { name: key.replace('/', "~"), ..set })
            }
        }
    }

    /// A backend in another namespace needs a ReferenceGrant there. Its rule still matches.
    fn refuse_ungranted(&self, route: &mut Route) {
        let from = (route.object.kind, route.object.meta.namespace.clone());
        let of_http = route.http.iter_mut().flat_map(|rule| match &mut rule.action {
            RouteAction::Forward(destinations) => destinations.as_mut_slice(),
            _ => &mut [],
        });
        let of_streams =
            route.tls.iter_mut().chain(&mut route.tcp).flat_map(|rule| &mut rule.destinations);
        for Destination { host, foreign, .. } in of_http.chain(of_streams) {
            let Some((namespace, name)) = foreign else { continue };
            let mut grants = self.grants.get(namespace.as_str()).into_iter().flatten();
            let is_for = |to: &Option<String>| to.as_ref().is_none_or(|to| to == name);
            if !grants.any(|grant| grant.from.contains(&from) && grant.to.iter().any(is_for)) {
                host.clear();
            }
        }
    }
}

/// See `GenerateSupportedKinds` in istio/pilot/pkg/config/kube/gatewaycommon/conversion.go.
fn takes(gateway: &KubernetesGateway, listener: &KubernetesListener, kind: RouteKind) -> bool {
    let suits = match kind {
        RouteKind::Tls => listener.protocol == Some(PortProtocol::Tls),
        RouteKind::Tcp if listener.protocol == Some(PortProtocol::Tls) => {
            let is_alone =
                gateway.listeners.iter().filter(|other| other.port == listener.port).count() == 1;
            is_alone && listener.tls != Some(ServerTls::Passthrough)
        }
        RouteKind::Tcp => listener.protocol == Some(PortProtocol::Tcp),
        _ => {
            matches!(listener.protocol, Some(PortProtocol::Http | PortProtocol::Https))
                && listener.tls != Some(ServerTls::Passthrough)
        }
    };
    suits
        && (listener.route_kinds.is_empty()
            || listener.route_kinds.iter().any(|listed| listed == kind.keyword()))
}

/// Whether a more specific listener on the port keeps the host for its own routes. See
/// `hostnameAllowedByIsolation` in istio/pilot/pkg/config/kube/gateway/conversion.go.
fn is_claimed(host: &str, listener: &KubernetesListener, gateway: &KubernetesGateway) -> bool {
    let own = listener.hostname.as_deref().unwrap_or_default();
    let peers = gateway
        .listeners
        .iter()
        .filter(|other| (other.port, other.protocol) == (listener.port, listener.protocol));
    let mut others =
        peers.filter_map(|other| other.hostname.as_deref()).filter(|other| *other != own);
    (own.is_empty() || own.starts_with('*'))
        && others.any(|other| other.len() >= own.len() && covers(other, host))
}
