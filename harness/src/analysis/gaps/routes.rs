//! Edited routes that lead from or to a place where no request can be tried.

use std::sync::Arc;

use super::{Gap, Gaps};
use crate::analysis::Edits;
use crate::analysis::routes::{gateway_rules, name_of};
use crate::input::objects::{Destination, MESH_GATEWAY, ParentKind, Route, RouteObject, selects};
use crate::mesh::{Mesh, RouteSet, Service, WorkloadKind};
use crate::model::WorkloadPort;

pub(super) fn add(gaps: &mut Gaps, edits: &Edits, meshes: &[Mesh; 2]) {
    let untried = edits.routes().filter(|(side, route)| !is_tried(&meshes[*side], route));
    gaps.add_about(Gap::RouteNotTried, untried.map(|(_, route)| name_of(&route.object)));
}

fn is_tried(mesh: &Mesh, route: &Route) -> bool {
    let is_this = |object: &RouteObject| std::ptr::eq(object, &*route.object);
    let gateways = || mesh.workloads.iter().filter(|one| one.kind == WorkloadKind::Gateway);
    let at_gateways = gateways().all(|gateway| {
        let rules = gateway_rules(mesh, gateway);
        let mut own =
            rules.iter().filter(|rule| is_this(rule.root) || is_this(&rule.origin.object));
        own.all(|rule| {
            rule.origin.unmodelled.is_none()
                && rule.destinations.iter().all(|to| are_ends(mesh, &rule.pods(mesh, gateway, to)))
        })
    });
    let has_it = |set: &&RouteSet| {
        is_this(&set.object) || set.origins().any(|origin| is_this(&origin.object))
    };
    let mut at_sidecars = mesh.routes.for_sidecars().map(|(_, set)| set).filter(has_it);
    at_gateways
        && at_sidecars.all(|set| is_tried_at_sidecars(mesh, set))
        && has_its_parents(mesh, route)
}

/// Whether the input has all that the route attaches to.
fn has_its_parents(mesh: &Mesh, route: &Route) -> bool {
    let is_served = |name: &str| {
        let ports = mesh.workloads.iter().flat_map(|workload| &workload.ports);
        ports.flat_map(|port| &port.servers).any(|server| server.binding.is_of(name))
    };
    let has_it =
        |set: &RouteSet| set.origins().any(|origin| Arc::ptr_eq(&origin.object, &route.object));
    if route.object.is_of_gateway_api() {
        return route.parents.iter().all(|parent| match parent.kind {
            ParentKind::Gateway => is_served(&format!("{}/{}", parent.namespace, parent.name)),
            _ => mesh.routes.for_sidecars().any(|(_, set)| has_it(set)),
        });
    }
    if route.hosts.is_empty() {
        return mesh.routes.sets().iter().any(has_it);
    }
    route.gateways.iter().all(|name| name == MESH_GATEWAY || is_served(name))
}

/// A request for one Service is tried at another's workload by its Host, which works on one port.
fn is_tried_at_sidecars(mesh: &Mesh, set: &RouteSet) -> bool {
    let leads_on = |from: &Service, to: &Destination, by_host: bool| {
        let port = to.port.unwrap_or(from.port);
        let service = mesh.registry.named(&to.host).find(|service| service.port == port);
        *to.host == *from.host
            || by_host
                && port == from.port
                && service.is_some_and(|to| are_ends(mesh, &to.endpoints))
    };
    let is_tried = |from: &Service| {
        let mut of_http = set.http.iter().flat_map(|rule| rule.destinations());
        let mut of_streams = set.tls.iter().chain(&set.tcp).flat_map(|rule| &rule.destinations);
        are_ends(mesh, &from.endpoints)
            && of_http.all(|to| leads_on(from, to, from.protocol.is_http()))
            && of_streams.all(|to| leads_on(from, to, false))
    };
    let is_known = |host: &String| {
        let mut services = mesh.registry.named(host).peekable();
        services.peek().is_some() && services.all(is_tried)
    };
    // A share of the requests may go to a subset that is missing or empty.
    let has_pods = |to: &Destination| {
        let subsets = mesh.destination_rules.iter().flat_map(|rule| &rule.subsets);
        let mut named = subsets.filter(|subset| Some(&subset.name) == to.subset.as_ref());
        let pods = || mesh.registry.named(&to.host).flat_map(|service| &service.endpoints);
        to.subset.is_none()
            || named
                .any(|subset| pods().any(|pod| selects(&subset.labels, &mesh[pod.workload].labels)))
    };
    set.hosts.iter().all(is_known)
        && set.destinations().all(has_pods)
        && set.origins().all(|origin| origin.unmodelled.is_none())
}

/// Whether there are pods, and none of them sends the request on.
fn are_ends(mesh: &Mesh, pods: &[WorkloadPort]) -> bool {
    !pods.is_empty() && pods.iter().all(|pod| mesh[pod.workload].kind != WorkloadKind::Gateway)
}
