//! Several ServiceEntries for one host. A proxy has only one service of that name.

use super::{Service, SidecarScope};
use crate::input::objects::ServiceEntry;

impl<'m> SidecarScope<'m> {
    /// Whether a ServiceEntry's host belongs to another namespace. A sidecar prefers its own
    /// namespace, and otherwise a proxy takes the first. See `selectServices` and
    /// `DefaultSidecarScopeForGateway` in istio/pilot/pkg/model/sidecar.go.
    pub(super) fn is_shadowed(&self, service: &Service) -> bool {
        if !service.is_external {
            return false;
        }
        let is_own = |rival: &&Service| !self.is_gateway && rival.namespace == self.namespace;
        let winner = self.rivals(service).find(is_own).or_else(|| self.rivals(service).next());
        winner.is_some_and(|winner| winner.namespace != service.namespace)
    }

    /// The service whose cluster gets what the proxy matches to `service`. A host has the ports of
    /// its first entry, and those of each later one that is like it. Any other port still has its
    /// listener, which leads nowhere. See `appendSidecarServices` in
    /// istio/pilot/pkg/model/sidecar.go.
    pub fn cluster_of(&self, service: &'m Service) -> Option<&'m Service> {
        let namesakes =
            || self.rivals(service).filter(|rival| rival.namespace == service.namespace);
        let first = namesakes().next().filter(|_| service.is_external);
        let Some(first) = first.and_then(|first| first.entry.as_deref()) else {
            return Some(service);
        };
        let is_merged =
            |rival: &Service| rival.entry.as_ref().is_some_and(|entry| are_alike(entry, first));
        // An egress listener may import one port of an entry, and a route another.
        let is_of_first = service.entry.as_deref().is_some_and(|own| std::ptr::eq(own, first));
        let merged = namesakes().find(|rival| rival.port == service.port && is_merged(rival));
        merged.or(is_of_first.then_some(service))
    }

    fn rivals(&self, service: &Service) -> impl Iterator<Item = &'m Service> + use<'m> {
        let scope = *self;
        self.mesh.registry.entries_for(&service.host).filter(move |rival| scope.is_offered(rival))
    }
}

fn are_alike(left: &ServiceEntry, right: &ServiceEntry) -> bool {
    let is_within = |left: &[String], right: &[String]| left.iter().all(|to| right.contains(to));
    (&left.resolution, &left.meta.labels, &left.selector)
        == (&right.resolution, &right.meta.labels, &right.selector)
        && is_within(&left.export_to, &right.export_to)
        && is_within(&right.export_to, &left.export_to)
}
