//! The service that a route's destination names.

use crate::input::objects::Destination;
use crate::mesh::{AppliedRule, ProxyKind, Service, SidecarScope};

/// A destination as one proxy resolves it.
#[derive(Clone, Copy)]
pub(crate) struct RouteTarget<'m> {
    pub destination: &'m Destination,
    pub port: u16,
    /// Absent if the proxy has no cluster for that host, port and subset.
    pub service: Option<&'m Service>,
    pub rule: Option<AppliedRule<'m>>,
    /// Why it is not known where requests go from there.
    pub doubt: Option<&'static str>,
}

const NO_STAND_IN: &str = "which is not under `workloads` as `kind: external`";
const UNREAD_ENDPOINTS: &str = "whose endpoints are not modelled";

impl<'m> SidecarScope<'m> {
    /// With no port it is the service's only one, or else the listener's. A sidecar's HTTP routes
    /// know only the services on the listener's port. See `GetDestinationCluster` in
    /// istio/pilot/pkg/networking/core/route/route.go.
    pub fn resolve(
        &self,
        destination: &'m Destination,
        listener_port: u16,
        is_http: bool,
    ) -> RouteTarget<'m> {
        // A sidecar that imports a route imports its destinations too, and those of its own
        // namespace whatever their `exportTo`. See `collectImportedServices` in istio/pilot/pkg/model/sidecar.go.
        let is_own = |service: &Service| {
            !self.is_gateway
                && service.namespace == self.namespace
                && !self.mesh.discovery.leaves_out(self.namespace)
        };
        let ports: Vec<_> = self
            .mesh
            .registry
            .named(&destination.host)
            .filter(|service| {
                (self.is_exported(service) || is_own(service)) && !self.is_shadowed(service)
            })
            .filter(|service| self.cluster_of(service).is_some())
            .collect();
        let only = ports
            .first()
            .map(|first| first.port)
            .filter(|first| ports.iter().all(|other| other.port == *first))
            .filter(|_| {
                !self.mesh.registry.with_other_transports.contains(destination.host.as_str())
            });
        let entries = || self.mesh.registry.entries_for(&destination.host);
        let mut ids = entries().filter_map(|one| Some(&one.entry.as_ref()?.meta.id));
        let has_rival_entries = ids.next().is_some_and(|first| ids.any(|other| other != first));
        let port = destination
            .port
            .or(only.filter(|_| self.is_gateway || !is_http))
            .unwrap_or(listener_port);
        let mut service = ports
            .into_iter()
            .find(|service| service.port == port)
            .and_then(|service| self.cluster_of(service));
        let rule = service.and_then(|service| match &destination.subset {
            Some(name) => self.subset(service, name),
            None => self.destination_rule(service),
        });
        service = service.filter(|_| rule.is_some() || destination.subset.is_none());
        let subset = rule.and_then(|rule| rule.subset);
        let doubt = match service {
            _ if self.mesh.routes.opaque_hosts.contains(&destination.host) => {
                Some(UNREAD_ENDPOINTS)
            }
            _ if self
                .mesh
                .registry
                .named(&destination.host)
                .any(|own| self.mesh.is_served_by(self.kind, own) && !self.sees(own)) =>
            {
                Some("which is not exported to its own waypoint")
            }
            // See `buildNameToServiceMapForHTTPRoutes` in istio/pilot/pkg/networking/core/gateway.go.
            _ if has_rival_entries && self.is_gateway && is_http && destination.port.is_none() => {
                Some("whose port depends on which of its ServiceEntries is asked")
            }
            _ if has_rival_entries
                && !self.is_gateway
                && !entries().any(|entry| self.is_offered(entry)) =>
            {
                Some("of whose ServiceEntries a route imports only one")
            }
            None => None,
            // See `serviceNeedsPush` in istio/pilot/pkg/serviceregistry/kube/controller.
            Some(service) if service.export_to.iter().any(|to| to == "~") => {
                Some("which is exported to no one, so that istiod may not send its endpoints")
            }
            Some(service)
                if service.keeps_address && matches!(self.kind, ProxyKind::Waypoint(_)) =>
            {
                Some("for which a waypoint keeps the address that was dialled")
            }
            Some(_) if subset.is_some_and(|subset| subset.changes_the_way) => {
                Some("whose traffic policy is not modelled")
            }
            Some(_) if self.is_gateway && rule.is_some_and(|rule| rule.passes_through(port)) => {
                Some("whose PASSTHROUGH balancer is not modelled at a gateway")
            }
            // An egress listener with a port imports only that port of its routes' destinations.
            Some(service)
                if self.listener_on(listener_port).is_some()
                    && port != listener_port
                    && !self.is_offered(service) =>
            {
                Some("on a port that the caller's Sidecar may not import")
            }
            Some(service) if service.has_unmodelled_pods => Some(UNREAD_ENDPOINTS),
            Some(service) if !service.is_external => None,
            Some(_) if subset.is_some_and(|subset| !subset.labels.is_empty()) => {
                Some(UNREAD_ENDPOINTS)
            }
            Some(service) if service.keeps_address => self.is_gateway.then_some(UNREAD_ENDPOINTS),
            Some(service) => service.endpoints.is_empty().then_some(NO_STAND_IN),
        };
        RouteTarget { destination, port, service, rule, doubt }
    }
}

impl RouteTarget<'_> {
    /// `HOST:PORT`, then `/SUBSET` if it has one.
    pub fn name(&self) -> String {
        let Destination { host, subset, foreign, .. } = self.destination;
        let host = match foreign {
            Some((namespace, name)) if host.is_empty() => {
                &format!("{name}.{namespace}.svc.cluster.local")
            }
            _ => host,
        };
        let subset = subset.as_ref().map(|subset| format!("/{subset}")).unwrap_or_default();
        format!("{host}:{}{subset}", self.port)
    }
}
