//! Which route objects bind to which proxy, and in what order.
//!
//! Nothing here matches a request, ranks rules or rewrites anything. The prediction and the
//! translation each do that for themselves.

mod computed_headers;
mod delegates;
mod destination;
mod gateway;
mod gateway_api;
mod reach;
mod sidecar;
mod waypoint;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

pub(crate) use destination::RouteTarget;
pub(super) use gateway_api::listener_name;

use super::selectors::oldest_first;
use super::{Registry, Workload};
use crate::input::load::Input;
use crate::input::objects::{
    HttpMatch, HttpRule, Labels, MESH_GATEWAY, RouteObject, RuleOrigin, ServiceType, SourceMatch,
    StreamMatch, StreamRule, selects,
};
use crate::model::WorkloadId;

/// The match of a rule that has none.
static ANY_REQUEST: LazyLock<HttpMatch> = LazyLock::new(HttpMatch::default);

/// All the routes of a mesh.
#[derive(Clone, Debug, Default)]
pub(crate) struct Routes {
    /// Whether the input has no route object, so that each `via` is taken to lead to `to`.
    pub are_assumed: bool,
    /// Oldest first.
    sets: Vec<RouteSet>,
    by_gateway: HashMap<String, Vec<usize>>,
    /// The sets for sidecars by each of their hosts, with all wildcards under `*`.
    by_mesh_host: HashMap<String, Vec<usize>>,
    /// The conditions of those sets that tell callers apart by their labels.
    source_labels: Vec<Labels>,
    /// Indexed by [`super::Server::routes`].
    servers: Vec<ServerRoutes>,
    /// The hosts that istiod knows, and whose endpoints are not modelled.
    opaque_hosts: HashSet<String>,
    /// By workload, worked out when first needed.
    onward: Vec<OnceLock<Vec<WorkloadId>>>,
}

/// What istiod holds as one VirtualService: one with its delegates' rules in place, or all the
/// Gateway-API routes for one parent and hostname, oldest first.
#[derive(Clone, Debug)]
pub(crate) struct RouteSet {
    /// The root VirtualService, or the oldest route.
    pub object: Arc<RouteObject>,
    /// Decides between sets of one age.
    name: String,
    pub hosts: Vec<String>,
    gateways: Vec<String>,
    pub export_to: Vec<String>,
    pub http: Vec<HttpRule>,
    pub tls: Vec<StreamRule>,
    pub tcp: Vec<StreamRule>,
}

/// One match of an HTTP rule: the positions of its set, of the rule and of the match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MatchId(usize, usize, usize);

/// What puts one set before another whatever their ages. Lower comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tier {
    /// The position of a gateway's server among those that share a port.
    server: usize,
    /// Private to the proxy's namespace, exported to it by name, or public.
    visibility: u8,
    /// A Gateway-API route of the proxy's own namespace comes before the others.
    is_ordinary: bool,
}

/// The HTTP rules of a set that apply at one proxy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BoundHttp {
    set: usize,
    pub tier: Tier,
    /// The port of the gateway's server, or the one that the caller dials.
    pub port: u16,
    /// The positions of a rule and of one of its matches. Never empty.
    entries: Arc<[(usize, usize)]>,
}

/// One match of a TCP or TLS rule that applies at one proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BoundStream {
    set: usize,
    is_tls: bool,
    entry: (usize, usize),
    pub tier: Tier,
    pub port: u16,
}

/// What is behind one of a gateway's filter chains.
#[derive(Clone, Debug)]
pub(crate) enum ServerRoutes {
    /// By host, which may be a wildcard.
    Http(BTreeMap<String, VirtualHost>),
    /// The first counts. The others would if they were older.
    Stream(Vec<BoundStream>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct VirtualHost {
    /// `httpsRedirect`.
    pub requires_tls: bool,
    pub sets: Vec<BoundHttp>,
}

/// A proxy's listener, as far as a match can ask about it.
#[derive(Clone, Copy)]
struct Listener<'a> {
    /// A Gateway's name, or `mesh`.
    gateway: &'a str,
    port: u16,
    namespace: &'a str,
    labels: &'a Labels,
}

impl Routes {
    /// Also gives each gateway's servers their routes, and drops those that get no filter chain.
    pub(super) fn new(input: &Input, registry: &Registry, workloads: &mut [Workload]) -> Self {
        let objects = oldest_first(&input.routes, |route| &route.object.meta);
        let mut sets = delegates::virtual_services(&objects, &input.config);
        sets.extend(gateway_api::convert(&objects, input, registry));
        sets.sort_by_cached_key(|set| {
            let meta = &set.object.meta;
            (meta.created.unwrap_or(i64::MAX), set.name.clone(), meta.namespace.clone())
        });
        computed_headers::mark(&mut sets, input);

        let aliases =
            input.services.iter().filter(|service| service.kind == ServiceType::ExternalName);
        let aliases = aliases.map(|service| {
            super::builder::service_host(&service.meta.name, &service.meta.namespace).to_string()
        });
        let selecting = input.service_entries.iter().filter(|entry| entry.selector.is_some());
        let mut routes = Self {
            are_assumed: !input.has_routes(),
            opaque_hosts: aliases.chain(selecting.flat_map(|entry| entry.hosts.clone())).collect(),
            onward: vec![OnceLock::new(); workloads.len()],
            ..Self::default()
        };
        sets.into_iter().for_each(|set| routes.add(set));
        for workload in workloads {
            routes.bind_servers(workload);
        }
        routes
    }

    fn add(&mut self, set: RouteSet) {
        let position = self.sets.len();
        let list = |list: &mut Vec<usize>| {
            list.extend((list.last() != Some(&position)).then_some(position))
        };
        for gateway in &set.gateways {
            list(self.by_gateway.entry(gateway.clone()).or_default());
        }
        if set.gateways.iter().any(|gateway| gateway == MESH_GATEWAY) {
            for host in &set.hosts {
                let key = if host.starts_with('*') { "*" } else { host };
                list(self.by_mesh_host.entry(key.into()).or_default());
            }
            let of_http = set.http.iter().flat_map(|rule| &rule.matches).map(|entry| &entry.source);
            let of_streams = set.tls.iter().chain(&set.tcp).flat_map(|rule| &rule.matches);
            let labels =
                of_http.chain(of_streams.map(|entry| &entry.source)).map(|source| &source.labels);
            self.source_labels.extend(labels.filter(|labels| !labels.is_empty()).cloned());
        }
        self.sets.push(set);
    }

    pub fn of_server(&self, routes: usize) -> &ServerRoutes {
        &self.servers[routes]
    }

    /// The object whose age and namespace the rules have.
    pub fn object_of(&self, bound: &BoundHttp) -> &Arc<RouteObject> {
        &self.sets[bound.set].object
    }

    /// Each rule with each of its matches, in the order written.
    pub fn entries<'m>(
        &'m self,
        bound: &BoundHttp,
    ) -> impl Iterator<Item = (&'m HttpRule, &'m HttpMatch)> + use<'m> {
        bound.ids().map(|id| self.entry(id))
    }

    pub fn entry(&self, MatchId(set, rule, matched): MatchId) -> (&HttpRule, &HttpMatch) {
        let rule = &self.sets[set].http[rule];
        (rule, rule.matches.get(matched).unwrap_or(&ANY_REQUEST))
    }

    pub fn sets(&self) -> &[RouteSet] {
        &self.sets
    }

    /// The sets that are bound to `mesh`, each with its position.
    pub fn for_sidecars(&self) -> impl Iterator<Item = (usize, &RouteSet)> {
        let positions = self.by_gateway.get(MESH_GATEWAY).into_iter().flatten();
        positions.map(|position| (*position, &self.sets[*position]))
    }

    pub fn stream(&self, bound: &BoundStream) -> (&StreamRule, &StreamMatch) {
        let set = &self.sets[bound.set];
        let rule = &if bound.is_tls { &set.tls } else { &set.tcp }[bound.entry.0];
        (rule, &rule.matches[bound.entry.1])
    }

    /// The `sourceLabels` that a caller has.
    pub(super) fn source_labels_of(&self, labels: &Labels) -> Vec<Labels> {
        self.source_labels.iter().filter(|wanted| selects(wanted, labels)).cloned().collect()
    }

    /// Those of the sets that are exported to `namespace`, in istiod's order. See
    /// `VirtualServicesForGateway` in istio/pilot/pkg/model/push_context.go.
    fn visible(
        &self,
        sets: impl Iterator<Item = usize>,
        namespace: &str,
        server: usize,
    ) -> Vec<(Tier, usize)> {
        let tier = |position: usize| {
            let RouteSet { object, export_to, .. } = &self.sets[position];
            let (is_own, has) = (object.meta.namespace == namespace, |to: &str| {
                export_to.iter().any(|listed| listed == to)
            });
            let visibility = match () {
                () if export_to.is_empty() || has("*") => 2,
                () if has("~") => return None,
                () if is_own && (has(".") || has(namespace)) => 0,
                () => has(namespace).then_some(1)?,
            };
            Some((
                Tier { server, visibility, is_ordinary: !(is_own && object.is_of_gateway_api()) },
                position,
            ))
        };
        let mut visible: Vec<_> = sets.filter_map(tier).collect();
        visible.sort_unstable();
        visible.dedup();
        visible
    }

    /// `gateways` in a match switches the two source fields off. See `sourceMatchHTTP` in
    /// istio/pilot/pkg/networking/core/route/route.go.
    fn bind_http(&self, (tier, set): (Tier, usize), listener: Listener) -> Option<BoundHttp> {
        let applies = |entry: &HttpMatch| {
            listener.is_named_by(&entry.source)
                && (!entry.source.gateways.is_empty() || listener.is_source(&entry.source))
        };
        let entries = self.sets[set].http.iter().enumerate().flat_map(|(index, rule)| {
            let positions = 0..rule.matches.len().max(1);
            positions
                .filter(move |at| rule.matches.get(*at).is_none_or(applies))
                .map(move |at| (index, at))
        });
        let entries: Arc<[_]> = entries.collect();
        (!entries.is_empty()).then_some(BoundHttp { set, tier, port: listener.port, entries })
    }

    /// A gateway reads no source field of a TCP or TLS match.
    fn bind_streams(
        &self,
        (tier, set): (Tier, usize),
        is_tls: bool,
        listener: Listener,
    ) -> Vec<BoundStream> {
        let rules = if is_tls { &self.sets[set].tls } else { &self.sets[set].tcp };
        let mut bound = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            for (at, StreamMatch { source, .. }) in rule.matches.iter().enumerate() {
                if listener.is_named_by(source)
                    && (listener.gateway != MESH_GATEWAY || listener.is_source(source))
                {
                    bound.push(BoundStream {
                        set,
                        is_tls,
                        entry: (index, at),
                        tier,
                        port: listener.port,
                    });
                }
            }
        }
        bound
    }
}

impl RouteSet {
    /// Every match of its HTTP rules. `position` is its own.
    pub fn ids(&self, position: usize) -> impl Iterator<Item = MatchId> {
        self.http.iter().enumerate().flat_map(move |(index, rule)| {
            (0..rule.matches.len().max(1)).map(move |at| MatchId(position, index, at))
        })
    }

    pub fn origins(&self) -> impl Iterator<Item = &RuleOrigin> {
        let of_streams = self.tls.iter().chain(&self.tcp).map(|rule| &rule.origin);
        self.http.iter().map(|rule| &rule.origin).chain(of_streams)
    }
}

impl BoundHttp {
    /// In the order written.
    pub fn ids(&self) -> impl Iterator<Item = MatchId> + use<> {
        let (set, entries) = (self.set, self.entries.clone());
        (0..entries.len()).map(move |at| MatchId(set, entries[at].0, entries[at].1))
    }
}

impl Listener<'_> {
    fn is_named_by(self, source: &SourceMatch) -> bool {
        source.port.is_none_or(|port| port == self.port)
            && (source.gateways.is_empty()
                || source.gateways.iter().any(|name| name == self.gateway))
    }

    fn is_source(self, source: &SourceMatch) -> bool {
        selects(&source.labels, self.labels)
            && source.namespace.as_ref().is_none_or(|own| own == self.namespace)
    }
}
