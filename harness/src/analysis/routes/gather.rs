//! Which of a mesh's route rules bear on the requests to one workload.

use std::collections::BTreeSet;

use super::patterns::may_share_a_path;
use super::{RouteMatch, RouteTable, name_of};
use crate::analysis::{FollowedRoutes, MeshVersion, Query, WorkloadPair};
use crate::input::objects::{Destination, RouteObject, RuleOrigin};
use crate::mesh::{
    MatchId, Mesh, Port, RouteSet, Server, ServerRoutes, Workload, WorkloadKind, covers, overlap,
};
use crate::model::WorkloadPort;

/// One match of a rule, as a gateway's server has it.
pub(in crate::analysis) struct GatewayRule<'m> {
    port: &'m Port,
    server: &'m Server,
    /// The virtual host, whether it redirects to HTTPS, and the match. Absent for a connection.
    http: Option<(&'m str, bool, MatchId)>,
    /// The object that delegates to the rule's, or else that one.
    pub root: &'m RouteObject,
    pub origin: &'m RuleOrigin,
    pub destinations: &'m [Destination],
    listener_port: u16,
}

impl GatewayRule<'_> {
    /// The pods behind one of its destinations.
    pub fn pods(&self, mesh: &Mesh, gateway: &Workload, to: &Destination) -> Vec<WorkloadPort> {
        let target = mesh.scope_of(gateway).resolve(to, self.listener_port, self.http.is_some());
        let service = target.service.filter(|_| target.doubt.is_none());
        service.into_iter().flat_map(|service| mesh.endpoints(service, target.rule)).collect()
    }
}

fn servers<'m>(
    mesh: &'m Mesh,
    gateway: &'m Workload,
) -> impl Iterator<Item = (&'m Port, &'m Server, &'m ServerRoutes)> {
    let open = gateway.ports.iter().filter(|port| port.unsupported.is_none());
    open.flat_map(move |port| {
        let mut seen = BTreeSet::new();
        port.servers.iter().filter_map(move |server| {
            let routes = server.routes.filter(|routes| seen.insert(*routes))?;
            Some((port, server, mesh.routes.of_server(routes)))
        })
    })
}

/// Every rule of a gateway, in the order in which it has them.
pub(in crate::analysis) fn gateway_rules<'m>(
    mesh: &'m Mesh,
    gateway: &'m Workload,
) -> Vec<GatewayRule<'m>> {
    let mut rules = Vec::new();
    for (port, server, routes) in servers(mesh, gateway) {
        let rule = |http, root, origin, destinations, listener_port| GatewayRule {
            port,
            server,
            http,
            root,
            origin,
            destinations,
            listener_port,
        };
        match routes {
            ServerRoutes::Stream(bound) => rules.extend(bound.iter().map(|bound| {
                let own = mesh.routes.stream(bound).0;
                rule(None, &*own.origin.object, &own.origin, &own.destinations[..], bound.port)
            })),
            ServerRoutes::Http(hosts) => {
                for (name, host) in hosts {
                    for set in &host.sets {
                        let root = &**mesh.routes.object_of(set);
                        rules.extend(set.ids().map(|id| {
                            let (own, http) =
                                (mesh.routes.entry(id).0, (&**name, host.requires_tls, id));
                            rule(Some(http), root, &own.origin, own.destinations(), set.port)
                        }));
                    }
                }
            }
        }
    }
    rules
}

fn serves(workload: &Workload, pattern: &str) -> bool {
    workload.service_ports().any(|port| covers(pattern, &port.host))
}

/// The sidecars' sets that are for a Service of the workload, or lead to one.
fn sidecar_sets<'m>(
    mesh: &'m Mesh,
    workload: &'m Workload,
) -> impl Iterator<Item = (usize, &'m RouteSet)> {
    mesh.routes.for_sidecars().filter(|(_, set)| {
        set.hosts.iter().any(|host| serves(workload, host))
            || set.destinations().any(|to| serves(workload, &to.host))
    })
}

/// Whether the routes of callers' sidecars put the gateway before the workload.
pub(in crate::analysis) fn is_between(
    mesh: &Mesh,
    workload: &Workload,
    gateway: &Workload,
) -> bool {
    let mut destinations = sidecar_sets(mesh, workload).flat_map(|(_, set)| set.destinations());
    destinations.any(|to| serves(gateway, &to.host))
}

impl<'m> RouteTable<'m> {
    pub fn new<'v: 'm>(versions: &[MeshVersion<'v>], query: &Query) -> Self {
        let Query { via, to, routes, .. } = *query;
        let is_gateway = |version: &MeshVersion| {
            version.workload(to).is_some_and(|workload| workload.kind == WorkloadKind::Gateway)
        };
        let has_via = via != [None; 2];
        let is_of_target = !has_via && versions.iter().any(is_gateway);
        let mut table =
            Self { at_gateway: has_via || is_of_target, is_of_target, ..Self::default() };
        table.wants_all = !table.at_gateway || is_of_target && routes == FollowedRoutes::All;
        if routes == FollowedRoutes::None
            || versions.iter().all(|version| version.mesh.routes.are_assumed)
        {
            return table;
        }
        if table.at_gateway {
            table.ports = has_via.then(BTreeSet::new);
            table.add_gateway(versions, if has_via { via } else { to }, to);
        } else {
            for version in versions {
                let workload = version.workload(to);
                workload.into_iter().for_each(|workload| table.add_sidecars(version, workload));
            }
        }
        table
    }

    fn add_gateway<'v: 'm>(
        &mut self,
        versions: &[MeshVersion<'v>],
        via: WorkloadPair,
        to: WorkloadPair,
    ) {
        let mut rules = Vec::new();
        for version in versions {
            let Some(gateway) = version.workload(via) else { continue };
            for rule in gateway_rules(version.mesh, gateway) {
                let ports = self.ports_behind(version, gateway, &rule, to);
                rules.push((version.index, version.mesh, rule, ports));
            }
        }
        let Self { is_of_target, wants_all, .. } = *self;
        let wanted =
            rules.iter().filter(|(.., ports)| !wants_all && ports.is_empty() == is_of_target);
        let wanted: Vec<_> = wanted.map(|(_, mesh, rule, _)| (*mesh, rule)).collect();
        if !is_of_target {
            let names = wanted.iter().map(|(_, rule)| Some(rule.http?.0.to_ascii_lowercase()));
            let names = names.map(|name| name.filter(|name| !name.starts_with('*')));
            self.only_hosts = names.collect::<Option<BTreeSet<_>>>().map(Vec::from_iter);
        }
        let is_near = |port: &Port, host: Option<&str>, own: &GatewayRule| {
            own.port.number == port.number
                && own.http.zip(host).is_none_or(|((own, ..), host)| overlap(own, host))
        };

        for version in versions {
            let gateway = version.workload(via).into_iter();
            for (port, _, routes) in gateway.flat_map(|gateway| servers(version.mesh, gateway)) {
                let ServerRoutes::Http(hosts) = routes else { continue };
                for (name, host) in hosts {
                    if wants_all || wanted.iter().any(|(_, own)| is_near(port, Some(name), own)) {
                        self.add_host(name);
                        let line = format!("{} {name} {}", port.number, host.requires_tls);
                        self.layout[version.index].push(line);
                    }
                }
            }
        }
        for (side, mesh, rule, ports) in &rules {
            let is_wanted = wants_all || ports.is_empty() == is_of_target;
            let competes = |(own_mesh, own): &(&Mesh, &GatewayRule)| {
                is_near(rule.port, rule.http.map(|http| http.0), own)
                    && own.http.zip(rule.http).is_none_or(|((.., own), (.., id))| {
                        may_share_a_path(own_mesh.routes.entry(own).1, mesh.routes.entry(id).1)
                    })
            };
            if !is_wanted && !wanted.iter().any(competes) {
                continue;
            }
            if let Some(known) = &mut self.ports {
                known.extend(ports.iter().map(|port| (rule.port.number, *port)));
            }
            let GatewayRule { port, server, http, root, origin, .. } = rule;
            let place = (port.number, &server.hosts, server.tls, http.map(|http| http.0));
            self.layout[*side].push(format!("{place:?} {origin} {ports:?}"));
            self.objects.extend([*root, &*origin.object]);
            if let Some((.., id)) = http {
                self.add_match(*side, mesh, *id, is_wanted, ports);
            }
        }
    }

    /// For [`RouteMatch::ports`].
    fn ports_behind(
        &mut self,
        version: &MeshVersion,
        gateway: &Workload,
        rule: &GatewayRule,
        to: WorkloadPair,
    ) -> BTreeSet<u16> {
        let pods = |to| rule.pods(version.mesh, gateway, to);
        if self.is_of_target {
            return rule.destinations.iter().flat_map(pods).map(|pod| pod.port).collect();
        }
        let Some(workload) = version.workload(to) else { return BTreeSet::new() };
        let named = rule.destinations.iter().filter(|to| serves(workload, &to.host));
        let own: Vec<_> = named.flat_map(pods).filter(|pod| pod.workload == workload.id).collect();
        self.has_parallel_branches |= own.len() > 1;
        own.iter().filter_map(|pod| Some(workload.port_leading_to(pod.port)?.number)).collect()
    }

    fn add_sidecars<'v: 'm>(&mut self, version: &MeshVersion<'v>, workload: &'v Workload) {
        let (side, mesh) = (version.index, version.mesh);
        for (position, set) in sidecar_sets(mesh, workload) {
            let ports = |to: &Destination| {
                let services = mesh.registry.named(&to.host);
                (to.host.clone(), Vec::from_iter(services.map(|service| service.port)))
            };
            let destinations = Vec::from_iter(set.destinations().map(ports));
            let has_subsets = set.destinations().any(|to| to.subset.is_some());
            let place = (&set.hosts, destinations, has_subsets.then_some(&workload.labels));
            self.layout[side].push(format!("{} {place:?}", name_of(&set.object)));
            self.objects.push(&set.object);
            set.hosts.iter().for_each(|host| self.add_host(host));

            let streams = || set.tls.iter().chain(&set.tcp).flat_map(|rule| &rule.matches);
            self.server_names.extend(streams().flat_map(|one| &one.sni_hosts).map(String::as_str));
            let matches = set.http.iter().flat_map(|rule| &rule.matches);
            let sources = matches.map(|one| &one.source).chain(streams().map(|one| &one.source));
            self.namespaces.extend(sources.filter_map(|source| source.namespace.as_ref()));
            self.namespaces.extend(set.export_to.iter().chain([&set.object.meta.namespace]));
            for id in set.ids(position) {
                self.objects.push(&mesh.routes.entry(id).0.origin.object);
                self.add_match(side, mesh, id, true, &BTreeSet::new());
            }
        }
    }

    fn add_host(&mut self, host: &'m str) {
        if host != "*" && !self.hosts.contains(&host) {
            self.hosts.push(host);
        }
    }

    fn add_match(
        &mut self,
        side: usize,
        mesh: &'m Mesh,
        id: MatchId,
        is_wanted: bool,
        ports: &BTreeSet<u16>,
    ) {
        let place = *self.places.entry((side, id)).or_insert_with(|| {
            let ((rule, matched), (ports, clauses)) = (mesh.routes.entry(id), Default::default());
            self.matches.push(RouteMatch { side, id, rule, matched, is_wanted, ports, clauses });
            self.matches.len() - 1
        });
        self.matches[place].is_wanted |= is_wanted;
        self.matches[place].ports.extend(ports);
    }
}
