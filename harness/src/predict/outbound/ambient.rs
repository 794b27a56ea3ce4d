//! Which connections go into a tunnel, and which of those to a waypoint.

use std::net::SocketAddr;

use super::draw::Leg;
use super::{Chance, Cluster, Endpoint, Forwarder, InboundListener};
use crate::input::objects::{MtlsMode, PortProtocol};
use crate::mesh::{Mesh, Service, Workload, WorkloadKind};
use crate::model::{Probe, WorkloadPort};

impl<'m> Endpoint<'m> {
    /// Where an ambient caller's ztunnel sends a connection. It goes by the address alone, and lets an
    /// unknown one through as it is. See `build_request` in ztunnel/src/proxy/outbound.rs.
    pub fn chosen_by_ztunnel(mesh: &'m Mesh, probe: &Probe, chance: &mut Chance) -> Option<Self> {
        let address = probe.call.address;
        if let Some(service) = mesh.service_at(address) {
            if let Some(waypoint) = mesh.waypoint_of(service) {
                return Some(Self::of_waypoint(mesh, waypoint, address, Some(service)));
            }
            let leg = Leg { weight: 1, endpoints: service.endpoints.clone() };
            let drawn = chance.draw(&[leg], |_| format!("{}:{}", service.host, service.port)).1?;
            return Some(Self::new(mesh, probe, drawn).tunnelled_if_possible());
        }
        if mesh.is_closed_entry_port(address) {
            return None;
        }
        let endpoint = Self::dialled(mesh, probe, chance)?;
        let pod = endpoint.workload;
        Some(match mesh.waypoint_of_pod(pod.id) {
            _ if pod.address() != address.ip() => endpoint,
            Some(waypoint) => Self::of_waypoint(mesh, waypoint, address, None),
            None => endpoint.tunnelled_if_possible(),
        })
    }

    /// A waypoint's filters see the address that was dialled.
    fn of_waypoint(
        mesh: &Mesh,
        workload: &'m Workload,
        address: SocketAddr,
        service: Option<&'m Service>,
    ) -> Self {
        let listener = InboundListener::Waypoint {
            service,
            sees_sni: mesh.inspects_tls(workload.id, address.port()),
        };
        Self { workload, address, listener, is_tunnelled: true }
    }

    /// Behind a tunnel, a sidecar has every port and terminates no TLS. See
    /// `buildInboundHBONEListeners` in istio/pilot/pkg/networking/core/listener_inbound.go.
    pub fn tunnelled_if_possible(self) -> Self {
        let Self { workload, address, .. } = self;
        let declared = workload.inbound.get(&address.port()).copied();
        let listener = match workload.kind {
            WorkloadKind::Ambient => InboundListener::Ztunnel,
            WorkloadKind::Sidecar if workload.takes_tunnels() => InboundListener::Sidecar {
                mode: MtlsMode::Disable,
                protocol: declared.unwrap_or(PortProtocol::Auto),
                catch_all: declared.is_none(),
            },
            _ => return self,
        };
        Self { listener, is_tunnelled: true, ..self }
    }
}

impl<'m> Forwarder<'m> {
    /// The waypoint that stands in a gateway's cluster for all of the service's pods.
    pub(super) fn waypoint(self, cluster: Cluster) -> Option<&'m Workload> {
        self.scope.mesh.waypoint_for(self.scope.kind, cluster.service)
    }

    /// How the proxy gets to one of a cluster's endpoints.
    pub(super) fn reach(self, cluster: Cluster, endpoint: WorkloadPort) -> Endpoint<'m> {
        let mesh = self.scope.mesh;
        if let Some((waypoint, address)) =
            self.waypoint(cluster).zip(mesh.virtual_address(cluster.service))
        {
            return Endpoint::of_waypoint(mesh, waypoint, address, mesh.service_at(address));
        }
        let endpoint = Endpoint::new(mesh, self.probe, endpoint);
        let prefers_tunnel = mesh.is_served_by(self.scope.kind, cluster.service)
            || mesh.proxies_tunnel_to(endpoint.workload);
        if prefers_tunnel && !self.keeps_address(cluster) {
            endpoint.tunnelled_if_possible()
        } else {
            endpoint
        }
    }
}
