//! The routes of a caller's sidecar. Nothing is merged there: of each list that is returned the
//! first counts, and the others would if they were older.

use std::collections::HashSet;

use super::{BoundHttp, BoundStream, Listener, RouteSet, Tier};
use crate::input::objects::{MESH_GATEWAY, PortProtocol, RouteKind};
use crate::mesh::hosts::overlap;
use crate::mesh::{Service, SidecarScope, covers, specificity};

impl<'m> SidecarScope<'m> {
    /// The rules that take the place of a service's default route. A wildcard counts only if no set
    /// names the service. See `buildSidecarVirtualHostsForVirtualService` in
    /// istio/pilot/pkg/networking/core/route/route.go.
    pub fn http_routes(&self, service: &Service) -> Vec<BoundHttp> {
        let routes = &self.mesh.routes;
        let mut sets = self.imported(&service.host, service.port);
        let fit = |set: &RouteSet| {
            set.hosts
                .iter()
                .filter(|host| covers(host, &service.host))
                .map(|host| specificity(host))
                .max()
        };
        let Some(best @ (is_named, _)) =
            sets.iter().filter_map(|(_, set)| fit(&routes.sets[*set])).max()
        else {
            return Vec::new();
        };
        sets.retain(|(_, set)| fit(&routes.sets[*set]) == Some(best));
        // A Gateway-API route is for everyone only if it is in the service's own namespace.
        let bind = |&(tier, set): &(Tier, usize)| {
            let object = &routes.sets[set].object;
            let is_for_us =
                [&*service.namespace, self.namespace].contains(&&*object.meta.namespace);
            let applies = !object.is_of_gateway_api() || is_named && is_for_us;
            applies.then(|| routes.bind_http((tier, set), self.listener(service.port)))?
        };
        if !is_named && sets.first().and_then(bind).is_none() {
            return Vec::new();
        }
        sets.iter().filter_map(bind).collect()
    }

    /// The hosts of VirtualServices that cover `host` and are no service on the port, each with
    /// its rules. They exist on port 80, and on the ports of the object's other hosts.
    pub fn http_aliases(&self, host: &str, port: u16) -> Vec<(&'m str, Vec<BoundHttp>)> {
        let (routes, registry) = (&self.mesh.routes, &self.mesh.registry);
        let services = |pattern: &str| -> Vec<_> {
            let all: Vec<_> = match pattern.starts_with('*') {
                true => registry
                    .on_port(port)
                    .filter(|service| overlap(pattern, &service.host))
                    .collect(),
                false => registry.named(pattern).filter(|service| service.port == port).collect(),
            };
            all.into_iter().filter(|service| self.sees(service)).collect()
        };
        let reads_http = |service: &&Service| {
            service.protocol.is_http() || service.protocol == PortProtocol::Auto
        };
        let mut aliases = Vec::<(&str, Vec<_>)>::new();
        for (tier, index) in self.imported(host, port) {
            let set = &routes.sets[index];
            let is_here = || {
                port == 80 || set.hosts.iter().any(|other| services(other).iter().any(reads_http))
            };
            for alias in set
                .hosts
                .iter()
                .filter(|alias| covers(alias, host) && !set.object.is_of_gateway_api())
            {
                let exists = services(alias).is_empty() && is_here();
                let Some(bound) =
                    exists.then(|| routes.bind_http((tier, index), self.listener(port))).flatten()
                else {
                    continue;
                };
                match aliases.iter_mut().find(|(known, _)| known == alias) {
                    Some((_, rivals)) => rivals.push(bound),
                    None => aliases.push((alias, vec![bound])),
                }
            }
        }
        aliases
    }

    /// The filter chains that take the place of a service's TCP proxy. A TLS port has one for each
    /// list of server names, and any other port has at most one. See
    /// istio/pilot/pkg/networking/core/tls.go.
    pub fn stream_routes(&self, service: &Service) -> Vec<Vec<BoundStream>> {
        let (routes, is_tls) = (&self.mesh.routes, self.listener_protocol(service).is_tls());
        let sets = self
            .imported(&service.host, service.port)
            .into_iter()
            .filter(|(_, set)| self.reads_streams_of(*set));
        let mut chains = Vec::<Vec<_>>::new();
        for rule in
            sets.flat_map(|set| routes.bind_streams(set, is_tls, self.listener(service.port)))
        {
            let names = |rule: &BoundStream| &routes.stream(rule).1.sni_hosts;
            match chains.iter_mut().find(|chain| names(&chain[0]) == names(&rule)) {
                Some(chain) => chain.push(rule),
                None => chains.push(vec![rule]),
            }
        }
        chains
    }

    pub(super) fn reads_streams_of(&self, set: usize) -> bool {
        self.changes.reads_tcp_routes || self.mesh.routes.sets[set].object.kind != RouteKind::Tcp
    }

    pub fn has_routes_for(&self, service: &Service) -> bool {
        !self.imported(&service.host, service.port).is_empty()
    }

    /// The sets for sidecars that have a host which overlaps `host`, and that this one imports. See
    /// `SelectVirtualServices` in istio/pilot/pkg/model/virtualservice.go.
    fn imported(&self, host: &str, port: u16) -> Vec<(Tier, usize)> {
        let routes = &self.mesh.routes;
        if routes.by_mesh_host.is_empty() || self.is_gateway {
            return Vec::new();
        }
        let is_imported = |index: &usize| {
            let RouteSet { object, hosts, .. } = &routes.sets[*index];
            let fits = if object.is_of_gateway_api() { covers } else { overlap };
            hosts.iter().any(|own| overlap(own, host))
                && self.has_egress_host(Some(&object.meta.namespace), port, |pattern| {
                    hosts.iter().any(|own| fits(pattern, own))
                })
        };
        routes.visible(
            routes.for_mesh_host(host).into_iter().filter(is_imported),
            self.namespace,
            0,
        )
    }

    fn listener(&self, port: u16) -> Listener<'m> {
        Listener { gateway: MESH_GATEWAY, port, namespace: self.namespace, labels: self.labels }
    }
}

impl super::Routes {
    /// A route for sidecars that leads or mirrors to the host. A sidecar that imports it gets the host's
    /// clusters too.
    pub(in crate::mesh) fn leading_sidecars_to(&self, host: &str) -> Option<&RouteSet> {
        self.for_sidecars().map(|(_, set)| set).find(|set| {
            let of_http = set.http.iter().flat_map(|rule| [&rule.mirrors, &rule.weightless]);
            let of_streams = set.tls.iter().chain(&set.tcp).map(|rule| &rule.weightless);
            set.destinations().any(|to| to.host == host)
                || of_http.chain(of_streams).flatten().any(|named| named == host)
        })
    }

    /// The sets for sidecars whose hosts may overlap `host`.
    pub(super) fn for_mesh_host(&self, host: &str) -> HashSet<usize> {
        let lists: Vec<_> = match host.starts_with('*') {
            true => self.by_gateway.get(MESH_GATEWAY).into_iter().collect(),
            false => [host, "*"].iter().filter_map(|key| self.by_mesh_host.get(*key)).collect(),
        };
        lists.into_iter().flatten().copied().collect()
    }
}
