//! What makes it uncertain which clusters one proxy has for a host. The prediction asks at each proxy
//! that sends a request on.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Cause, Condition, Unsupported};
use crate::input::objects::{ClientTlsMode, ObjectName, PortProtocol, ServiceEntry};
use crate::mesh::scope::is_exported;
use crate::mesh::{ProxyKind, Service, SidecarScope, is_single, without_port};

impl SidecarScope<'_> {
    pub fn doubt_about(&self, host: &str) -> Option<Unsupported> {
        let of_port = |service: &Service| {
            (self.doubt_about_rivals(service))
                .or_else(|| self.doubt_about_entry(service))
                .or_else(|| self.doubt_about_borrowed_scope(service))
                .or_else(|| self.doubt_about_waypoint(service))
                .or_else(|| self.doubt_about_original_destination(service))
                .or_else(|| self.doubt_about_server_names(service))
        };
        self.mesh
            .registry
            .named(host)
            .find_map(of_port)
            .or_else(|| self.doubt_about_outranked_service(host))
    }

    /// The name of an ExternalName Service is one more domain of the service that it points to.
    pub fn doubt_about_alias(&self, host_header: &str) -> Option<Unsupported> {
        let name = without_port(host_header);
        let (name, rest) = name.split_once('.').unwrap_or((name, self.namespace));
        let mut aliases = self.mesh.registry.aliases.get(name)?.iter();
        let alias = aliases.find(|alias| rest.split('.').next() == Some(&alias.namespace))?;
        Some(Unsupported::of_shape("Service", alias, "is an ExternalName for another service"))
    }

    /// See `appendSidecarServices` and `doGetSidecarScope` in istio/pilot/pkg/model.
    fn doubt_about_rivals(&self, service: &Service) -> Option<Unsupported> {
        let entry = service.entry.as_ref()?;
        let namesakes = self.mesh.registry.entries_for(&service.host);
        let earlier = namesakes.take_while(|other| !std::ptr::eq(*other, service));
        let mut rivals = earlier.filter_map(|other| {
            Some((other, other.entry.as_ref().filter(|own| !Arc::ptr_eq(own, entry))?))
        });
        let why = rivals.find_map(|(rival, rival_entry)| {
            let is_pooled = rival.namespace == service.namespace;
            let shares_port = is_pooled && rival.port == service.port;
            let way = |service: &Service| (service.target_port.unwrap_or(service.port), service.protocol);
            let resolutions = [&*entry.resolution, &rival_entry.resolution];
            let reasons = [
                (shares_port && way(rival) != way(service),
                 "gives a port another `targetPort` or protocol than a second entry does, and a proxy may use either"),
                (is_pooled && rival.keeps_address && service.keeps_address && service.target_port.is_some(),
                 "has a `targetPort` that a proxy loses, as an older entry has the same host"),
                (self.is_gateway && shares_port && resolutions.contains(&"NONE") && resolutions.contains(&"STATIC"),
                 "shares its endpoints with an entry of another resolution"),
                (!self.is_gateway && is_pooled && (self.listens_on_endpoints_of(rival, service) || self.listens_on_endpoints_of(service, rival)),
                 "shares its endpoints with an entry of another resolution"),
                (self.is_gateway && !is_pooled && service.namespace == self.namespace && self.is_exported(rival),
                 "has the host of another namespace's entry, and a gateway takes either, as the first proxy to connect decides"),
                ([rival, service].iter().any(|either| self.listener_on(either.port).is_some()),
                 "has the host of a second entry, and an egress listener for a port chooses between them for itself"),
            ];
            reasons.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
        })?;
        Some(Unsupported::of_shape("ServiceEntry", &entry.meta, why))
    }

    /// A TCP entry with `resolution: NONE` and no address gets a listener for each endpoint of its
    /// host, and none for other addresses. Those may be the endpoints of a namesake that is not exported.
    fn listens_on_endpoints_of(&self, service: &Service, namesake: &Service) -> bool {
        service.keeps_address
            && !namesake.keeps_address
            && (namesake.port == service.port || !self.is_exported(namesake))
            && !service.protocol.is_http()
            && service.addresses.is_empty()
            && self.sees(service)
    }

    fn doubt_about_entry(&self, service: &Service) -> Option<Unsupported> {
        let entry = service.entry.as_ref().filter(|_| self.sees(service))?;
        let has_passthrough_port = || {
            self.destination_rule(service).is_some_and(|rule| {
                rule.passes_through(service.port) && !rule.passes_through_at_top_level()
            })
        };
        let has_proxy = entry.endpoints.iter().any(|endpoint| endpoint.has_proxy);
        let why = if entry.is_internal
            && (has_proxy || !service.keeps_address && has_passthrough_port())
        {
            "is MESH_INTERNAL, and gets Istio's mTLS"
        } else if !self.is_gateway && self.may_lose_wildcard_listener(service, entry) {
            "has no address, and a protocol that may not share its port with another service"
        } else {
            return None;
        };
        Some(Unsupported::of_shape("ServiceEntry", &entry.meta, why))
    }

    /// See `buildSidecarOutboundListener` in istio/pilot/pkg/networking/core/listener.go.
    fn may_lose_wildcard_listener(&self, service: &Service, entry: &ServiceEntry) -> bool {
        let registry = &self.mesh.registry;
        let is_database = |entry: &ServiceEntry| {
            entry.ports.iter().any(|port| port.number == service.port && port.is_database)
        };
        let is_unbound =
            |service: &Service| service.is_external && !service.addresses.iter().any(is_single);
        let others = || {
            let on_wildcard = registry
                .on_port(service.port)
                .filter(|other| other.protocol.is_http() || is_unbound(other));
            on_wildcard.filter(|other| other.host != service.host && self.sees(other))
        };
        is_unbound(service)
            && match service.protocol {
                PortProtocol::Auto => others()
                    .any(|other| other.protocol != PortProtocol::Tcp && !other.protocol.is_tls()),
                _ => {
                    is_database(entry)
                        && others().any(|other| !other.entry.as_deref().is_some_and(is_database))
                }
            }
    }

    /// A gateway gets the scope of its namespace's sidecars if one of those has connected before it.
    fn doubt_about_borrowed_scope(&self, service: &Service) -> Option<Unsupported> {
        let is_hidden =
            self.is_gateway && service.namespace == self.namespace && !self.is_exported(service);
        let object =
            &is_hidden.then(|| self.mesh.routes.leading_sidecars_to(&service.host))??.object;
        let why = "leads to a service that is not exported, which a gateway then sees only if a sidecar has connected first";
        Some(Unsupported::of_route(object, &object.meta.span, Cause::Shape(why)))
    }

    fn doubt_about_waypoint(&self, service: &Service) -> Option<Unsupported> {
        let mesh = self.mesh;
        let onward = mesh.waypoint_for(self.kind, service);
        if onward.is_none() && !matches!(self.kind, ProxyKind::Waypoint(_)) {
            return None;
        }
        if let Some(applied) = self.destination_rule(service) {
            let mode = applied.tls_on(service.port).map(|tls| tls.mode);
            let of_rule =
                |why| Some(Unsupported::of_shape("DestinationRule", &applied.rule.meta, why));
            if applied.passes_through(service.port) {
                return of_rule("has the PASSTHROUGH balancer for a service that meets a waypoint");
            }
            if onward.is_some()
                && matches!(mode, Some(ClientTlsMode::Simple | ClientTlsMode::Mutual))
            {
                return of_rule("has both a gateway and the waypoint behind it start TLS");
            }
        }
        let waypoint = onward.filter(|waypoint| {
            !is_exported(mesh.config.exports_of_service(&[]), &waypoint.namespace, self.namespace)
        })?;
        let name = ObjectName::of_setting("Gateway", Some((&waypoint.namespace, &waypoint.name)));
        Some(Unsupported::new(
            name,
            &waypoint.span,
            Cause::Shape(
                "is a waypoint whose own Service is not exported to a gateway that needs it",
            ),
        ))
    }

    /// Either may send on a gateway's call that would otherwise find no endpoint.
    fn doubt_about_original_destination(&self, service: &Service) -> Option<Unsupported> {
        if self.kind != ProxyKind::Gateway || !self.sees(service) {
            return None;
        }
        if service.is_external {
            let applied = self.destination_rule(service)?;
            let why = "has the PASSTHROUGH balancer, with which a gateway dials its own address";
            let found = || Unsupported::of_shape("DestinationRule", &applied.rule.meta, why);
            return applied.passes_through(service.port).then(found);
        }
        let name = service.host.split('.').next().filter(|_| service.keeps_address)?;
        let doubt = self.mesh.ambient.doubts.iter().find(|doubt| {
            matches!(doubt.condition, Condition::FromGateway)
                && (&*doubt.owner.0, &*doubt.owner.1) == (&*service.namespace, name)
        })?;
        Some(super::ambient::of_setting((&doubt.owner.0, &doubt.owner.1), &doubt.span, &doubt.why))
    }

    /// Envoy rejects a listener on which two chains have one server name.
    fn doubt_about_server_names(&self, service: &Service) -> Option<Unsupported> {
        let chains = service.protocol.is_tls().then(|| self.stream_routes(service))?;
        let mut taken = HashSet::new();
        let (rule, _) = (chains.iter().map(|chain| self.mesh.routes.stream(&chain[0])))
            .find(|(_, matched)| !matched.sni_hosts.iter().all(|name| taken.insert(name)))?;
        let why = "shares only some of its `sniHosts` with another match, for which Envoy rejects a sidecar's listener";
        Some(Unsupported::of_route(&rule.origin.object, &rule.origin.span, Cause::Shape(why)))
    }

    /// See `selectServices` in istio/pilot/pkg/model/sidecar.go.
    fn doubt_about_outranked_service(&self, host: &str) -> Option<Unsupported> {
        let registry = &self.mesh.registry;
        let mut entries = registry.entries_over_services.get(host)?.iter();
        let entry = entries.find(|entry| entry.meta.namespace == self.namespace)?;
        let why = "has the host of another namespace's Service, and takes its place";
        (registry.named(host).any(|service| service.namespace != self.namespace))
            .then(|| Unsupported::of_shape("ServiceEntry", &entry.meta, why))
    }
}
