//! Ambient mode: which pods are behind ztunnel, and which waypoint serves what.

mod binding;
mod build;
pub(super) mod enrolment;
mod entries;
pub(super) mod strict;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub(super) use self::binding::USE_WAYPOINT;
use self::entries::Entries;
use super::{Condition, Mesh, ProxyKind, Service, Workload, WorkloadKind};
use crate::input::objects::RequestAuthentication;
pub(crate) use crate::model::proxy_config::HBONE_PORT;
use crate::model::source::Span;
use crate::model::{Caller, Text, WorkloadId};

pub(crate) const WAYPOINT_CLASS: &str = "istio-waypoint";

/// The ambient side of a mesh.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ambient {
    /// Whether anything in the input is ambient, so that Istio has that profile.
    pub is_used: bool,
    /// Where a pod with no labels is ambient.
    pub namespaces: HashSet<String>,
    /// Each waypoint with the policies of one kind of call: those to pods, or to one service. The
    /// waypoint among the mesh's workloads has them all.
    pub views: Vec<Workload>,
    /// By namespace, then by host.
    of_services: HashMap<String, HashMap<Text, Binding>>,
    of_pods: HashMap<WorkloadId, Binding>,
    /// By workload, the positions of the views that calls to it can meet.
    in_front: HashMap<WorkloadId, BTreeSet<usize>>,
    /// The Services and ServiceEntries with a waypoint and no workload in the input, in words, with
    /// the position of the view if the binding is modelled.
    pub without_workloads: BTreeMap<String, Option<usize>>,
    /// By waypoint and port, whether any of its services has TLS there, headless ones included.
    ports: HashMap<WorkloadId, HashMap<u16, bool>>,
    pub(super) entries: Entries,
    /// Those of each of the `views`.
    pub(super) authentications: Vec<Vec<Arc<RequestAuthentication>>>,
    pub(super) doubts: Vec<Doubt>,
}

/// A waypoint that takes the calls to one service or one pod.
#[derive(Clone, Copy, Debug)]
struct Binding {
    view: usize,
    /// `istio.io/ingress-use-waypoint`.
    is_for_gateways: bool,
}

/// A binding that is not modelled.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    /// The namespace and name of what has the label.
    pub owner: (String, String),
    pub span: Span,
    /// It follows that name.
    pub why: String,
    pub behind: BTreeSet<WorkloadId>,
    pub condition: Condition,
}

impl Mesh {
    /// Whether a caller's connections go through ztunnel.
    pub fn is_ambient(&self, caller: &Caller) -> bool {
        match (caller.workload, &caller.identity) {
            (Some(id), _) => self[id].kind == WorkloadKind::Ambient,
            (None, Some(identity)) => {
                self.ambient.is_used && self.ambient.namespaces.contains(&*identity.namespace)
            }
            (None, None) => false,
        }
    }

    /// The waypoint of a service, as calls to that service meet it.
    pub fn waypoint_of(&self, service: &Service) -> Option<&Workload> {
        Some(&self.ambient.views[self.binding_of(service)?.view])
    }

    /// The waypoint to which a proxy of that kind sends a service's traffic. Only a gateway may.
    pub fn waypoint_for(&self, proxy: ProxyKind, service: &Service) -> Option<&Workload> {
        let is_used = |binding: &&Binding| {
            proxy == ProxyKind::Gateway && binding.is_for_gateways && !service.addresses.is_empty()
        };
        self.binding_of(service).filter(is_used).and_then(|_| self.waypoint_of(service))
    }

    /// Whether the proxy is the service's own waypoint.
    pub fn is_served_by(&self, proxy: ProxyKind, service: &Service) -> bool {
        self.waypoint_of(service).is_some_and(|waypoint| proxy == ProxyKind::Waypoint(waypoint.id))
    }

    fn binding_of(&self, service: &Service) -> Option<&Binding> {
        self.ambient.of_services.get(&service.namespace)?.get(&service.host)
    }

    /// The waypoint that takes the calls to a pod's own address.
    pub fn waypoint_of_pod(&self, pod: WorkloadId) -> Option<&Workload> {
        Some(&self.ambient.views[self.ambient.of_pods.get(&pod)?.view])
    }

    /// Each view of a waypoint that some call to the workload meets.
    pub fn waypoints_in_front_of(
        &self,
        workload: WorkloadId,
    ) -> impl Iterator<Item = &Workload> + Clone {
        self.ambient
            .in_front
            .get(&workload)
            .into_iter()
            .flatten()
            .map(|view| &self.ambient.views[*view])
    }

    /// The ports of a waypoint's services, and 0 for its pods. None for another workload.
    pub fn waypoint_ports(&self, waypoint: &Workload) -> impl Iterator<Item = u16> + use<'_> {
        let of_services = self.ambient.ports.get(&waypoint.id).into_iter().flat_map(HashMap::keys);
        of_services.copied().chain((waypoint.kind == WorkloadKind::Waypoint).then_some(0))
    }

    /// Whether a waypoint reads the server name of connections to a port. It goes by the number
    /// alone. See `buildWaypointInternal` in istio/pilot/pkg/networking/core/listener_waypoint.go.
    pub fn inspects_tls(&self, waypoint: WorkloadId, port: u16) -> bool {
        self.ambient.ports.get(&waypoint).is_some_and(|ports| {
            ports.get(&port).copied().unwrap_or_else(|| ports.values().any(|has_tls| *has_tls))
        })
    }

    /// Whether a sidecar or a gateway tunnels to an endpoint. It prefers plain mTLS. See
    /// `buildEnvoyLbEndpoint` in istio/pilot/pkg/xds/endpoints/endpoint_builder.go.
    pub fn proxies_tunnel_to(&self, pod: &Workload) -> bool {
        self.ambient.is_used && pod.takes_tunnels() && !pod.has_istio_tls_mode()
    }
}
