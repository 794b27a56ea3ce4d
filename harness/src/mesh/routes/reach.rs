//! Which workloads the routes can lead a request to, whatever the request is.

use std::collections::BTreeSet;

use super::{RouteSet, ServerRoutes, VirtualHost};
use crate::input::objects::Destination;
use crate::mesh::hosts::overlap;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::{Target, TargetKind, WorkloadId};

impl RouteSet {
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        let of_streams = self.tls.iter().chain(&self.tcp).flat_map(|rule| &rule.destinations);
        self.http.iter().flat_map(|rule| rule.destinations()).chain(of_streams)
    }
}

impl Mesh {
    /// The workloads whose policies may meet a request for `to`: the gateway of `via`, those of
    /// `to`, and the gateways that routes may put between, each followed by its
    /// waypoints. Without a `to`, all that `via` leads to.
    pub fn on_the_way<'m>(
        &'m self,
        via: Option<&'m Target>,
        to: &'m Target,
    ) -> impl Iterator<Item = &'m Workload> {
        let is_open =
            to.kind == TargetKind::Anywhere || self[to.workload].kind == WorkloadKind::Gateway;
        let dialled = via.unwrap_or(to).workload;
        let named = move || {
            via.filter(|via| via.workload != to.workload)
                .map(|via| &via.workload)
                .into_iter()
                .chain(to.workloads())
        };
        let routed = self
            .onward(dialled, is_open)
            .iter()
            .filter(move |id| named().all(|named| named != *id));
        named()
            .chain(routed)
            .flat_map(|id| [&self[*id]].into_iter().chain(self.waypoints_in_front_of(*id)))
    }

    /// Where the routes lead a request that is sent to `first`: to which gateways, and with `all`
    /// to which other workloads too.
    fn onward(&self, first: WorkloadId, all: bool) -> &[WorkloadId] {
        if self.routes.are_assumed {
            return &[];
        }
        let is_gateway = |id: &WorkloadId| self[*id].kind == WorkloadKind::Gateway;
        let onward = self.routes.onward[first.0].get_or_init(|| {
            let (mut found, mut unvisited) = (
                BTreeSet::new(),
                vec![self.sets_for_callers_of(&self[first]), self.sets_at(&self[first])],
            );
            while let Some(sets) = unvisited.pop() {
                let destinations =
                    sets.into_iter().flat_map(|set| self.routes.sets[set].destinations());
                let pods = destinations
                    .flat_map(|to| self.registry.named(&to.host))
                    .flat_map(|service| &service.endpoints);
                unvisited.extend(
                    pods.filter(|pod| found.insert(pod.workload))
                        .map(|pod| self.sets_at(&self[pod.workload])),
                );
            }
            let mut found = Vec::from_iter(found);
            found.sort_by_key(|id| !is_gateway(id));
            found
        });
        if all { onward } else { &onward[..onward.partition_point(is_gateway)] }
    }

    /// The virtual hosts on all of a gateway's ports, each with its name.
    pub fn virtual_hosts<'m>(
        &'m self,
        gateway: &Workload,
    ) -> impl Iterator<Item = (&'m String, &'m VirtualHost)> + use<'m> {
        let servers = gateway.ports.iter().flat_map(|port| &port.servers);
        let tables = BTreeSet::from_iter(servers.filter_map(|server| server.routes)).into_iter();
        let hosts = tables.filter_map(|routes| match self.routes.of_server(routes) {
            ServerRoutes::Http(hosts) => Some(hosts),
            ServerRoutes::Stream(_) => None,
        });
        hosts.flatten()
    }

    /// Whether any request can go more than one way.
    pub fn has_splits(&self) -> bool {
        let is_split = |set: &RouteSet| {
            set.http.iter().any(|rule| rule.destinations().len() > 1)
                || set.tls.iter().chain(&set.tcp).any(|rule| rule.destinations.len() > 1)
        };
        self.routes.sets.iter().any(is_split) || self.registry.has_shared_service()
    }

    fn sets_for_callers_of(&self, workload: &Workload) -> BTreeSet<usize> {
        let of_host = |host: &str| {
            let mut sets = self.routes.for_mesh_host(host);
            sets.retain(|set| self.routes.sets[*set].hosts.iter().any(|own| overlap(own, host)));
            sets
        };
        workload.service_ports().flat_map(|port| of_host(&port.host)).collect()
    }

    fn sets_at(&self, gateway: &Workload) -> BTreeSet<usize> {
        let servers = gateway.ports.iter().flat_map(|port| &port.servers);
        let mut sets = BTreeSet::new();
        for routes in BTreeSet::from_iter(servers.filter_map(|server| server.routes)) {
            match self.routes.of_server(routes) {
                ServerRoutes::Http(hosts) => {
                    sets.extend(hosts.values().flat_map(|host| &host.sets).map(|bound| bound.set))
                }
                ServerRoutes::Stream(rules) => sets.extend(rules.iter().map(|bound| bound.set)),
            }
        }
        sets
    }
}
