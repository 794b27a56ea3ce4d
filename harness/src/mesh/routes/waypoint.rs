//! The routes that a waypoint has for one of its services. See `getVirtualServiceForWaypoint` in
//! istio/pilot/pkg/networking/core/listener_waypoint.go.

use super::{BoundHttp, BoundStream, Listener, Tier};
use crate::input::objects::{Labels, MESH_GATEWAY, RouteObject};
use crate::mesh::hosts::overlap;
use crate::mesh::{Mesh, Service, SidecarScope, Workload};

/// A waypoint does not know its callers' labels.
static NO_LABELS: Labels = Labels::new();

impl Mesh {
    /// Whether a waypoint may have routes for one of the workload's services, or routes to one.
    pub fn is_routed_by_a_waypoint(&self, workload: &Workload) -> bool {
        let mut sets = self.routes.sets.iter().enumerate();
        !self.ambient.views.is_empty()
            && sets.any(|(index, set)| {
                let is_at_waypoint = |host: &String| {
                    self.registry.named(host).any(|service| self.waypoint_of(service).is_some())
                        && self.routes.for_mesh_host(host).contains(&index)
                };
                (set.hosts.iter().any(|host| workload.serves(host))
                    || set.destinations().any(|to| workload.serves(&to.host)))
                    && set.hosts.iter().any(is_at_waypoint)
            })
    }
}

impl<'m> SidecarScope<'m> {
    /// The rules that take the place of the service's default route. The sets are tried in turn.
    pub fn waypoint_http_routes(&self, service: &Service) -> Vec<BoundHttp> {
        let routes = &self.mesh.routes;
        let bind = |set: (Tier, usize)| {
            let (bound, rules) =
                (routes.bind_http(set, self.waypoint_listener(service))?, &routes.sets[set.1].http);
            let is_for_all = |(rule, at): &(usize, usize)| {
                rules[*rule].matches.get(*at).is_none_or(|entry| entry.source.labels.is_empty())
            };
            let entries: Vec<_> = bound.entries.iter().copied().filter(is_for_all).collect();
            (!entries.is_empty()).then(|| BoundHttp { entries: entries.into(), ..bound })
        };
        self.waypoint_sets(service).into_iter().filter_map(bind).collect()
    }

    /// The first counts, whatever the connection's server name. TLS rules for the service's own name
    /// come before all TCP rules.
    pub fn waypoint_stream_routes(&self, service: &Service) -> Vec<BoundStream> {
        let (routes, sets) = (&self.mesh.routes, self.waypoint_sets(service));
        let rules = |is_tls| {
            // No `sourceNamespace` matches here.
            let listener = Listener { namespace: "", ..self.waypoint_listener(service) };
            let read = sets.iter().filter(|(_, set)| self.reads_streams_of(*set));
            read.flat_map(move |set| routes.bind_streams(*set, is_tls, listener))
        };
        let by_name: Vec<_> = rules(true)
            .filter(|rule| routes.stream(rule).1.sni_hosts == [&*service.host])
            .collect();
        if by_name.is_empty() { rules(false).collect() } else { by_name }
    }

    /// An object that has rules for the service through a wildcard. A waypoint lacks the clusters
    /// for some of its destinations.
    pub fn wildcard_route_at_waypoint(&self, service: &Service) -> Option<&'m RouteObject> {
        let mut sets =
            self.waypoint_sets(service).into_iter().map(|(_, set)| &self.mesh.routes.sets[set]);
        sets.find(|set| set.hosts.iter().all(|host| **host != *service.host))
            .map(|set| &*set.object)
    }

    fn waypoint_sets(&self, service: &Service) -> Vec<(Tier, usize)> {
        let routes = &self.mesh.routes;
        let applies = |set: &usize| {
            let set = &routes.sets[*set];
            [self.namespace, &service.namespace].contains(&&*set.object.meta.namespace)
                && set.hosts.iter().any(|host| overlap(host, &service.host))
        };
        routes.visible(
            routes.for_mesh_host(&service.host).into_iter().filter(applies),
            self.namespace,
            0,
        )
    }

    fn waypoint_listener(&self, service: &Service) -> Listener<'m> {
        Listener {
            gateway: MESH_GATEWAY,
            port: service.port,
            namespace: self.namespace,
            labels: &NO_LABELS,
        }
    }
}
