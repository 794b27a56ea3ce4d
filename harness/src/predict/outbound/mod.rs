//! Where each proxy sends a request next, and with which TLS.
//!
//! This is worked out from Istio's objects for one request. It shares nothing with the listeners
//! and clusters that Envoy runs, so a mistake in either shows as a disagreement.

mod sidecar;
mod tls;

use std::net::SocketAddr;

pub(super) use sidecar::{Outbound, from_sidecar};
pub(super) use tls::{AcceptedServers, UpstreamTls, is_among};

use crate::input::objects::{MtlsMode, PortProtocol};
use crate::mesh::{Mesh, Port, Service, Workload, WorkloadKind};
use crate::model::{ClientCert, Probe, Protocol, WorkloadPort, prefer};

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
}

/// What accepts connections at an endpoint.
#[derive(Clone, Copy)]
pub(super) enum InboundListener<'m> {
    /// `catch_all` is for a port that has no filter chains of its own.
    Sidecar { mode: MtlsMode, protocol: PortProtocol, catch_all: bool },
    /// With no server, the port is closed.
    Gateway(&'m Port),
    /// No proxy stands in front of it.
    Application { tls_only: bool },
}

impl<'m> Endpoint<'m> {
    fn new(mesh: &'m Mesh, probe: &Probe, WorkloadPort { workload, port }: WorkloadPort) -> Self {
        let (host, workload) = (&mesh.network[workload], &mesh[workload]);
        let served = workload.port_leading_to(port).filter(|port| port.unsupported.is_none());
        let listener = match (workload.kind, served) {
            (WorkloadKind::Gateway, Some(port)) => InboundListener::Gateway(port),
            (WorkloadKind::Sidecar, _) if host.intercepted.contains(port) => {
                InboundListener::Sidecar {
                    mode: workload.mtls.on(port),
                    protocol: workload.inbound.get(&port).copied().unwrap_or(PortProtocol::Auto),
                    catch_all: !workload.inbound.contains_key(&port)
                        && !workload.mtls.ports.contains_key(&port),
                }
            }
            _ => InboundListener::Application { tls_only: host.tls_ports.contains(&port) },
        };
        let address = SocketAddr::new(host.visible_address(probe.ip.is_ipv6()), port);
        Self { workload, address, listener }
    }

    /// Where the network delivers a connection to the address that the application dialled, or
    /// to another `port` of it.
    pub fn dialled(mesh: &'m Mesh, probe: &Probe, port: Option<u16>) -> Option<Self> {
        let mut address = probe.call.address;
        address.set_port(port.unwrap_or(address.port()));
        Some(Self::new(mesh, probe, mesh.network.resolve(address, probe.first_workload())?))
    }

    /// Envoy picks among a service's endpoints at random. The probe assumes the one in its own
    /// target.
    fn behind(mesh: &'m Mesh, probe: &Probe, service: &Service) -> Option<Self> {
        let chosen = prefer(service.endpoints.iter().copied(), probe.first_workload())?;
        Some(Self::new(mesh, probe, chosen))
    }
}

/// The connection that a gateway opens on its assumed route to the probe's `to`.
pub(super) fn from_gateway<'m>(
    mesh: &'m Mesh,
    probe: &Probe,
    gateway: &'m Workload,
    reads_http: bool,
) -> Option<Upstream<'m>> {
    let (scope, to) = (mesh.scope_of(gateway), &mesh[probe.to.workload]);
    let service = scope.assumed_destination(to, to.port(probe.to.port)?);
    let endpoint = Endpoint::new(mesh, probe, prefer(service.endpoints.iter().copied(), to.id)?);
    let client = tls::ClientProxy {
        scope,
        client_cert: Some(ClientCert::valid(&gateway.identity)),
        host_header: reads_http.then_some(&probe.host),
        keeps_address: false,
    };
    // Only a sidecar keeps the downstream HTTP version for a port of unknown protocol. A gateway
    // uses HTTP/1.1.
    let version = Some(http_version(&service).unwrap_or(Protocol::Http1));
    Some(Upstream { tls: client.tls_towards(&service, &endpoint), endpoint, version })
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
