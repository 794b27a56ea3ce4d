//! Where each proxy sends a request next, and with which TLS.
//!
//! This is worked out from Istio's objects for one request. It shares nothing with the listeners
//! and clusters that Envoy runs, so a mistake in either shows as a disagreement.

mod ambient;
mod draw;
mod sidecar;
mod tls;

use std::net::SocketAddr;

pub(super) use draw::Chance;
pub(crate) use draw::{Draw, Way};
pub(super) use sidecar::{Outbound, SidecarRoute, from_sidecar};
pub(super) use tls::{AcceptedServers, UpstreamTls, is_among};

use self::draw::Leg;
use crate::input::objects::{MtlsMode, PortProtocol};
use crate::mesh::{
    AppliedRule, Mesh, Port, RouteTarget, Service, SidecarScope, Workload, WorkloadKind,
};
use crate::model::{ClientCert, Probe, Protocol, WorkloadPort};

/// A connection that a proxy opens.
pub(super) struct Upstream<'m> {
    pub endpoint: Endpoint<'m>,
    pub tls: Option<UpstreamTls>,
    /// The HTTP version that the proxy uses upstream. Absent if it keeps the downstream version.
    pub version: Option<Protocol>,
}

/// A container port that a connection lands on.
#[derive(Clone, Copy)]
pub(super) struct Endpoint<'m> {
    pub workload: &'m Workload,
    /// As filters see it.
    pub address: SocketAddr,
    pub listener: InboundListener<'m>,
    pub is_tunnelled: bool,
}

/// What accepts connections at an endpoint.
#[derive(Clone, Copy)]
pub(super) enum InboundListener<'m> {
    /// `catch_all` is for a port that no Service and no ingress listener declares.
    Sidecar {
        mode: MtlsMode,
        protocol: PortProtocol,
        catch_all: bool,
    },
    /// With no server, the port is closed.
    Gateway(&'m Port),
    Ztunnel,
    /// With no service, the call is for a pod's own address.
    Waypoint {
        service: Option<&'m Service>,
        sees_sni: bool,
    },
    /// No proxy stands in front of it.
    Application {
        tls_only: bool,
    },
}

impl<'m> Endpoint<'m> {
    fn new(mesh: &'m Mesh, probe: &Probe, WorkloadPort { workload, port }: WorkloadPort) -> Self {
        let (host, workload) = (&mesh.network[workload], &mesh[workload]);
        let served = workload.port_leading_to(port).filter(|port| port.unsupported.is_none());
        let listener = match (workload.kind, served) {
            (WorkloadKind::Ambient, _) => InboundListener::Ztunnel,
            (WorkloadKind::Gateway, Some(port)) => InboundListener::Gateway(port),
            (WorkloadKind::Sidecar, _) if host.intercepted.contains(port) => {
                InboundListener::Sidecar {
                    mode: workload.mtls.on(port),
                    protocol: workload.inbound.get(&port).copied().unwrap_or(PortProtocol::Auto),
                    catch_all: !workload.inbound.contains_key(&port),
                }
            }
            _ => InboundListener::Application { tls_only: host.tls_ports.contains(&port) },
        };
        let address = SocketAddr::new(host.visible_address(probe.ip.is_ipv6()), port);
        Self { workload, address, listener, is_tunnelled: false }
    }

    /// Where the network delivers a connection to the address that the application dialled.
    pub fn dialled(mesh: &'m Mesh, probe: &Probe, chance: &mut Chance) -> Option<Self> {
        let leg = Leg { weight: 1, endpoints: mesh.network.behind(probe.call.address).collect() };
        let (host, port) = &probe.call.service;
        Some(Self::new(mesh, probe, chance.draw(&[leg], |_| format!("{host}:{port}")).1?))
    }
}

/// A proxy that sends a request on: the caller's sidecar, a gateway or a waypoint.
#[derive(Clone, Copy)]
pub(super) struct Forwarder<'m> {
    pub scope: SidecarScope<'m>,
    pub probe: &'m Probe,
    pub gateway: Option<&'m Workload>,
}

/// A service's port, or a subset of it, as one proxy has it.
#[derive(Clone, Copy)]
pub(super) struct Cluster<'a> {
    pub service: &'a Service,
    pub rule: Option<AppliedRule<'a>>,
}

impl<'a> Cluster<'a> {
    pub fn of(target: &RouteTarget<'a>) -> Option<Self> {
        Some(Self { service: target.service?, rule: target.rule })
    }
}

impl<'m> Forwarder<'m> {
    /// The position of one of a route's destinations, and its endpoint if it has any.
    pub fn draw(
        self,
        targets: &[RouteTarget],
        chance: &mut Chance,
    ) -> (usize, Option<WorkloadPort>) {
        let leg = |target: &RouteTarget| Leg {
            weight: target.destination.weight,
            endpoints: Cluster::of(target)
                .map(|cluster| self.endpoints(cluster))
                .unwrap_or_default(),
        };
        chance.draw(&Vec::from_iter(targets.iter().map(leg)), |position| targets[position].name())
    }

    /// The connection on the route that a service has when no object gives it one.
    pub fn to_service(
        self,
        service: &Service,
        host_header: Option<&str>,
        chance: &mut Chance,
    ) -> Option<Upstream<'m>> {
        let cluster = Cluster { service, rule: self.scope.destination_rule(service) };
        let leg = Leg { weight: 1, endpoints: self.endpoints(cluster) };
        let endpoint = chance.draw(&[leg], |_| format!("{}:{}", service.host, service.port)).1?;
        Some(self.upstream(cluster, endpoint, host_header))
    }

    /// The connection that a gateway opens on its assumed route to the probe's `to`.
    pub fn on_assumed_route(
        self,
        host_header: Option<&str>,
        chance: &mut Chance,
    ) -> Option<Upstream<'m>> {
        let to = &self.scope.mesh[self.probe.to.workload];
        let service = self.scope.assumed_destination(to, to.port(self.probe.to.port)?);
        self.to_service(&service, host_header, chance)
    }

    /// `host_header` is the request's Host, when the proxy reads HTTP.
    pub fn upstream(
        self,
        cluster: Cluster,
        endpoint: WorkloadPort,
        host_header: Option<&str>,
    ) -> Upstream<'m> {
        let Self { scope: SidecarScope { mesh, .. }, probe, gateway } = self;
        let endpoint = self.reach(cluster, endpoint);
        let client_cert =
            gateway.map(|own| ClientCert::valid(&own.identity)).or_else(|| probe.client_cert());
        let client = tls::ClientProxy {
            mesh,
            client_cert,
            host_header,
            keeps_address: self.keeps_address(cluster),
            subset_inherits_mode: self.scope.changes.subset_inherits_mode,
        };
        // For a port of unknown protocol a gateway uses HTTP/1.1, where other proxies keep the
        // downstream version.
        let is_gateway = gateway.is_some_and(|own| own.kind == WorkloadKind::Gateway);
        let version = http_version(cluster.service).or(is_gateway.then_some(Protocol::Http1));
        // A tunnel takes the place of Istio's mTLS, and a waypoint has no other towards its own services.
        let has_istio_mtls =
            !endpoint.is_tunnelled && !mesh.is_served_by(self.scope.kind, cluster.service);
        let tls = client
            .tls_towards(cluster, &endpoint)
            .filter(|tls| has_istio_mtls || tls.istio_servers.is_none());
        Upstream { tls, endpoint, version }
    }

    fn keeps_address(self, Cluster { service, rule }: Cluster) -> bool {
        self.gateway.is_none()
            && (service.keeps_address || rule.is_some_and(|rule| rule.passes_through(service.port)))
    }

    fn endpoints(self, cluster: Cluster) -> Vec<WorkloadPort> {
        let (mesh, mut address) = (self.scope.mesh, self.probe.call.address);
        if let Some(waypoint) = self.waypoint(cluster) {
            return vec![WorkloadPort { workload: waypoint.id, port: cluster.service.port }];
        }
        if !self.keeps_address(cluster) {
            return mesh.endpoints(cluster.service, cluster.rule).collect();
        }
        // The PASSTHROUGH balancer keeps the port too.
        let target_port = cluster.service.target_port.filter(|_| cluster.service.keeps_address);
        address.set_port(target_port.unwrap_or(address.port()));
        mesh.network.behind(address).collect()
    }
}

/// The HTTP version that a proxy uses towards a service's port: HTTP/2 if the port is declared as
/// HTTP/2 or gRPC, HTTP/1.1 for any other protocol, and `None` if it declares none. See
/// `setUpstreamProtocol` in istio/pilot/pkg/networking/core/cluster_builder.go.
fn http_version(service: &Service) -> Option<Protocol> {
    match service.protocol {
        PortProtocol::Auto => None,
        PortProtocol::Http2 | PortProtocol::Grpc => Some(Protocol::Http2),
        _ => Some(Protocol::Http1),
    }
}
