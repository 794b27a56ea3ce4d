//! One mesh, and what a request becomes in it.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, OnceLock};

use super::routes::Turn;
use super::{Request, WorkloadPair};
use crate::mesh::{BoundHttp, MatchId, Mesh, Workload, WorkloadKind};
use crate::model::{
    CertState, DEFAULT_CALLER_IP, Probe, Target, Text, Verdict, Versions, WorkloadId,
};
use crate::plan::{call, defaults, target_of};
use crate::predict::{Attributes, ForcedRoute, Prediction, Predictor, RouteStep, Sender, rbac};

/// The address of an IPv6 caller that states none.
pub(super) const DEFAULT_CALLER_V6: IpAddr =
    IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1));

/// A mesh, and a copy in which no AuthorizationPolicy stops a request before it has been seen.
pub(crate) struct MeshPair {
    pub mesh: Mesh,
    /// Made when a search first needs it.
    open: OnceLock<Mesh>,
}

impl MeshPair {
    pub fn new(mesh: Mesh) -> Self {
        Self { mesh, open: OnceLock::new() }
    }

    fn open(&self) -> &Mesh {
        self.open.get_or_init(|| {
            let mut open = self.mesh.clone();
            open.workloads
                .iter_mut()
                .chain(&mut open.ambient.views)
                .for_each(|workload| workload.policies.clear());
            open
        })
    }
}

/// The mesh before a change or after it, on one version of Envoy.
pub(crate) struct MeshVersion<'m> {
    pub mesh: &'m Mesh,
    /// Its place in a [`WorkloadPair`].
    pub index: usize,
    predictor: Predictor<'m>,
    open: Predictor<'m>,
}

/// A workload, and which view of it if it is a waypoint.
pub(super) type ProxyKey = (WorkloadId, Option<usize>);

/// The way of a request and its verdict, if no authorization rule stops it.
#[derive(Default)]
pub(super) struct Unfiltered {
    /// Absent when its caller or its port is not in this version.
    pub verdict: Option<Verdict>,
    /// Each proxy that it reaches, and what the filters there would see.
    pub hops: Vec<(ProxyKey, Attributes)>,
    /// What the last of them would see if it could read the caller's identity and token.
    pub sent: Option<Attributes>,
    /// Whether the caller's sidecar finds no service for it, and so passes it on as it is.
    pub is_passed_through: bool,
    /// The workloads that it is sent to, in order.
    pub crossed: Vec<WorkloadId>,
    /// What the route rules of the search meet, if it gets to them as HTTP.
    pub route: Option<RouteChoice>,
    /// Whether it takes a route that is not modelled.
    pub is_in_doubt: bool,
    /// Whether the order of objects with no timestamp decides its route.
    pub has_rivals: bool,
}

pub(super) struct RouteChoice {
    pub sets: Vec<BoundHttp>,
    pub seen: Attributes,
    pub taken: Option<MatchId>,
}

/// Whose route rules a search is about, and any choice that they are taken to make.
#[derive(Clone, Copy)]
pub(super) struct Routing {
    pub at_gateway: bool,
    pub turn: Option<Turn>,
}

impl Unfiltered {
    pub fn at(&self, proxy: &Workload) -> Option<&Attributes> {
        self.hops
            .iter()
            .find(|(key, _)| *key == (proxy.id, proxy.view))
            .map(|(_, attributes)| attributes)
    }
}

impl<'m> MeshVersion<'m> {
    pub fn new(meshes: &'m MeshPair, index: usize, versions: &Versions) -> Self {
        let [predictor, open] =
            [&meshes.mesh, meshes.open()].map(|mesh| Predictor::new(mesh, versions));
        Self { mesh: &meshes.mesh, index, predictor, open }
    }

    pub fn workload(&self, pair: WorkloadPair) -> Option<&'m Workload> {
        pair[self.index].map(|id| &self.mesh[id])
    }

    /// Those of the policies that reach the proxy.
    pub(super) fn rules_at(&self, proxy: &'m Workload) -> Vec<Arc<rbac::Rule<'m>>> {
        let policies = proxy.policies.iter().map(Arc::as_ref);
        self.predictor.rules.at(proxy.kind, policies.filter(|own| rbac::reaches(proxy.kind, own)))
    }

    /// `None` when the caller or a port is not in this version.
    pub fn probe(&self, request: &Request) -> Option<Probe> {
        let from = request.from.callers[self.index].clone()?;
        let port = request.port;
        let via = match port.via {
            Some(number) => Some(self.target(request.gateway, number, false)?),
            None => None,
        };
        let to = self.target(request.to, port.number, port.direct)?;

        let stated =
            || [request.gateway, request.to].into_iter().filter_map(|hop| self.workload(hop));
        let connects = |ip: &IpAddr| {
            stated().flat_map(|workload| workload.ip).all(|own| own.is_ipv4() == ip.is_ipv4())
        };
        let usual = [defaults::ip(self.mesh, &from), DEFAULT_CALLER_IP, DEFAULT_CALLER_V6];
        let ip = request.ip.or_else(|| usual.into_iter().find(connects)).filter(connects)?;

        let host =
            request.host.clone().unwrap_or_else(|| defaults::host(self.mesh, &to, port.direct));
        let path = request.path.clone().unwrap_or_else(|| defaults::PATH.into());
        let method = || Text::from(defaults::method(request.protocol));
        let probe = Probe {
            from,
            to,
            via,
            direct: port.direct,
            protocol: request.protocol,
            method: request.method.clone().unwrap_or_else(method),
            path: request
                .query
                .as_ref()
                .map_or(path.clone(), |query| format!("{path}?{query}").into()),
            sni: request.sni.clone().unwrap_or_else(|| defaults::sni(&host).into()),
            host,
            headers: request.headers.as_slice().into(),
            token: request.token.clone(),
            ip,
            cert: CertState::Valid,
            authorizer: request.authorizer.clone(),
            branch: None,
            watched: None,
            call: Arc::default(),
        };
        Some(Probe { call: call(self.mesh, &probe).into(), ..probe })
    }

    fn target(&self, pair: WorkloadPair, number: u16, direct: bool) -> Option<Target> {
        let workload = self.workload(pair).filter(|workload| workload.unsupported.is_none())?;
        let is_open = match direct {
            true => {
                matches!(
                    workload.kind,
                    WorkloadKind::Sidecar | WorkloadKind::Ambient | WorkloadKind::Unmeshed
                ) && !workload.bypasses_sidecar(number)
            }
            false => workload.port(number).is_some_and(|port| port.unsupported.is_none()),
        };
        is_open.then(|| target_of(workload, number))
    }

    pub fn predict(&self, probe: &Probe) -> Prediction<'_> {
        self.predictor.predict(probe)
    }

    /// As if no authorization rule stopped it.
    pub(super) fn predict_unfiltered(&self, probe: &Probe) -> Prediction<'_> {
        self.open.predict(probe)
    }

    /// [`Unfiltered::sent`] is filled only `with_sent`.
    pub(super) fn unfiltered(
        &self,
        request: &Request,
        with_sent: bool,
        routing: Option<Routing>,
    ) -> Unfiltered {
        let Some(probe) = self.probe(request) else { return Unfiltered::default() };
        let forced = routing.and_then(|Routing { at_gateway, turn }| {
            Some(ForcedRoute { at_gateway, chosen: turn?[self.index] })
        });
        let Prediction { answer, hops, connections, routes, doubt, .. } =
            self.open.predict_forced(&probe, forced);
        let is_in_doubt = doubt.is_some();
        let has_rivals = routes.iter().any(|step| !step.rivals.is_empty());
        let is_searched = |step: &RouteStep| {
            routing.is_some_and(|routing| routing.at_gateway == step.gateway.is_some())
        };
        let route = routes.into_iter().find(is_searched).and_then(|step| {
            let (sets, seen) = *step.tried?;
            Some(RouteChoice { sets, seen, taken: step.chosen })
        });
        let sent = hops.last().filter(|_| with_sent).map(|hop| {
            let mut sent = hop.attributes.clone();
            sent.peer.clone_from(&probe.from.identity);
            sent.claims = sent.claims.take().or_else(|| Some(probe.token.as_ref()?.claims.clone()));
            sent
        });
        let sender = connections.first().map(|connection| connection.sender);
        Unfiltered {
            verdict: Some(answer.verdict),
            hops: hops
                .into_iter()
                .map(|hop| ((hop.workload, hop.proxy.view), hop.attributes))
                .collect(),
            sent,
            crossed: connections.iter().map(|connection| connection.workload).collect(),
            route,
            is_in_doubt,
            has_rivals,
            is_passed_through: matches!(sender, Some(Sender::Sidecar { knows_service: false })),
        }
    }
}
