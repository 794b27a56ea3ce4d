//! Predicts what happens to a probe from Istio's objects alone, without any Envoy config.

mod answer;
mod attributes;
mod codec;
mod counters;
mod filters;
mod hops;
mod http;
mod istio_versions;
mod jwt;
mod network_policy;
mod outbound;
mod path;
pub(crate) mod rbac;
mod reason;
mod route;
mod transport;
mod values;
mod versions;

use std::sync::OnceLock;

pub(crate) use attributes::Attributes;
pub(crate) use counters::CounterTotals;
pub(crate) use filters::{FilterResult, RbacResult, filter_order};
pub(crate) use istio_versions::{IstioBehaviour, IstioChange};
pub(crate) use jwt::{TokenResult, bare_audience};
pub(crate) use network_policy::NetworkRefusal;
pub(crate) use outbound::{Draw, Way};
pub(crate) use path::normalize;
pub(crate) use rbac::{RuleResult, is_http_only};
pub(crate) use reason::{LocalReply, Reason, TlsFailure};
pub(crate) use route::{ForcedRoute, RouteCondition, RouteEntry, RouteStep, conditions};
pub(crate) use values::{StringMatch, ValueMatcher};
pub(crate) use versions::{BehaviourChange, EnvoyBehaviour};

use self::filters::FilterChain;
use crate::input::objects::{MtlsMode, RouteObject, ServerTls};
use crate::mesh::{Mesh, Unsupported, Workload};
use crate::model::{Answer, Probe, Rewritten, Text, Versions, WorkloadId};

/// Predicts for one mesh on one version of Envoy and of Istio.
pub(crate) struct Predictor<'m> {
    mesh: &'m Mesh,
    pub behaviour: EnvoyBehaviour,
    pub istio: IstioBehaviour,
    pub rules: rbac::PreparedRules<'m>,
    /// By workload and then by view of a waypoint, prepared when a probe first reaches it.
    filter_chains: Vec<OnceLock<FilterChain<'m>>>,
}

/// An answer and the reasons for it.
pub(crate) struct Prediction<'p> {
    pub answer: Answer,
    /// Absent when the request is allowed.
    pub reason: Option<Reason>,
    /// Each connection that carried the request after it left the caller's pod, in order.
    pub connections: Vec<Connection>,
    /// Each proxy whose filters the request reached, in order.
    pub hops: Vec<HopTrace<'p>>,
    /// What the route objects did with the request, at each proxy that has any for it.
    pub routes: Vec<RouteStep>,
    /// The first proxy at which it is not known what becomes of the request, and why.
    pub doubt: Option<Box<(Text, Unsupported)>>,
    /// Each place where the request could have gone another way.
    pub draws: Vec<Draw>,
    /// Those that a TCP proxy had opened when it stopped the request.
    pub unused_connections: Vec<Connection>,
    /// The proxies whose filters saw a connection that a gateway opened before it denied the
    /// request.
    early_connections: Vec<HopTrace<'p>>,
    pub network: network_policy::NetworkResult,
}

impl Prediction<'_> {
    /// A caller's sidecar routes by the Host, and so may take a call to a gateway somewhere else.
    pub fn goes_around(&self, gateway: WorkloadId) -> bool {
        let by_sidecar = |first: &Connection| matches!(first.sender, Sender::Sidecar { .. });
        self.connections.first().is_some_and(by_sidecar)
            && self.connections.iter().all(|connection| connection.workload != gateway)
    }
}

/// A connection, as it arrives at a workload.
pub(crate) struct Connection {
    pub workload: WorkloadId,
    name: Text,
    /// The container port.
    pub port: u16,
    has_proxy: bool,
    /// Whether it comes through an HBONE tunnel.
    pub is_tunnelled: bool,
    pub is_to_ztunnel: bool,
    pub is_to_waypoint: bool,
    /// What its sender's route made of the request.
    rewritten: Rewritten,
    pub sender: Sender,
    pub proxy_tls: Option<ProxyTls>,
    /// Whether it still carries the calling application's own TLS.
    pub application_tls: bool,
    /// The port's mTLS mode, at a sidecar.
    pub mtls: Option<MtlsMode>,
    /// The server's TLS mode, at a gateway.
    pub server_tls: Option<ServerTls>,
}

/// Who opens a connection.
#[derive(Clone, Copy)]
pub(crate) enum Sender {
    /// A caller with no sidecar.
    Application,
    Sidecar {
        knows_service: bool,
    },
    Gateway,
    Ztunnel,
    Waypoint,
}

/// The TLS that a proxy puts around a connection.
#[derive(Clone, Copy)]
pub(crate) enum ProxyTls {
    Istio,
    Ordinary,
}

/// What one proxy's filters did with a request.
pub(crate) struct HopTrace<'p> {
    pub workload: WorkloadId,
    /// The workload, with only those of a waypoint's policies that are for this request.
    pub proxy: &'p Workload,
    /// What the last filter that ran could see.
    pub attributes: Attributes,
    pub steps: Vec<FilterResult<'p>>,
    /// The attributes before each step that may have edited the request, by that step's position.
    before_edits: Vec<(usize, Attributes)>,
    stat_prefix: counters::StatPrefix,
}

impl HopTrace<'_> {
    /// What the first filter could see.
    pub fn on_arrival(&self) -> &Attributes {
        self.before_step(0)
    }

    /// What the filter at a position among the `steps` could see.
    pub fn before_step(&self, position: usize) -> &Attributes {
        let next_edit = self.before_edits.iter().find(|(step, _)| *step >= position);
        next_edit.map_or(&self.attributes, |(_, before)| before)
    }
}

impl<'m> Predictor<'m> {
    pub fn new(mesh: &'m Mesh, versions: &Versions) -> Self {
        Self::with_behaviour(
            mesh,
            EnvoyBehaviour::of(&versions.envoy),
            IstioBehaviour::of(&versions.istio),
        )
    }

    pub fn with_behaviour(
        mesh: &'m Mesh,
        behaviour: EnvoyBehaviour,
        istio: IstioBehaviour,
    ) -> Self {
        let filter_chains =
            mesh.workloads.iter().chain(&mesh.ambient.views).map(|_| OnceLock::new()).collect();
        Self {
            mesh,
            behaviour,
            istio,
            rules: rbac::PreparedRules::new(&mesh.config),
            filter_chains,
        }
    }

    pub fn predict(&self, probe: &Probe) -> Prediction<'_> {
        self.follow(probe, None, None)
    }

    /// As [`Self::predict`], had a route object with no timestamp been applied before its rivals.
    pub fn predict_after(&self, probe: &Probe, applied_first: &RouteObject) -> Prediction<'_> {
        self.follow(probe, Some(applied_first), None)
    }

    pub fn predict_forced(&self, probe: &Probe, forced: Option<ForcedRoute>) -> Prediction<'_> {
        self.follow(probe, None, forced)
    }

    fn follow(
        &self,
        probe: &Probe,
        applied_first: Option<&RouteObject>,
        forced: Option<ForcedRoute>,
    ) -> Prediction<'_> {
        let mut prediction = hops::follow(self, probe, applied_first, forced);
        network_policy::apply(self.mesh, probe, &mut prediction);
        prediction
    }

    fn filter_chain(&self, proxy: &Workload) -> (&'m Workload, &FilterChain<'m>) {
        let mesh = self.mesh;
        let (position, proxy) = match proxy.view {
            Some(view) => (mesh.workloads.len() + view, &mesh.ambient.views[view]),
            None => (proxy.id.0, &mesh[proxy.id]),
        };
        (
            proxy,
            self.filter_chains[position].get_or_init(|| FilterChain::new(mesh, &self.rules, proxy)),
        )
    }
}
