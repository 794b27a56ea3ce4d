//! One mesh, and what a request becomes in it.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use super::{Request, WorkloadPair};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::{
    CertState, DEFAULT_CALLER_IP, EnvoyVersion, Probe, Target, Text, Verdict, WorkloadId,
};
use crate::plan::{call, defaults, target_of};
use crate::predict::{Attributes, Prediction, Predictor};

/// The address of an IPv6 caller that states none.
pub(super) const DEFAULT_CALLER_V6: IpAddr =
    IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1));

/// A mesh, and a copy in which no AuthorizationPolicy stops a request before it has been seen.
pub(crate) struct MeshPair {
    pub mesh: Mesh,
    open: Mesh,
}

impl MeshPair {
    pub fn new(mesh: Mesh) -> Self {
        let mut open = mesh.clone();
        open.workloads.iter_mut().for_each(|workload| workload.policies.clear());
        Self { mesh, open }
    }
}

/// The mesh before a change or after it.
pub(crate) struct MeshVersion<'m> {
    pub mesh: &'m Mesh,
    /// Its place in a [`Twin`].
    pub index: usize,
    predictor: Predictor<'m>,
    open: Predictor<'m>,
}

/// What comes of a request when no rule stops it.
pub(super) struct Unfiltered {
    /// Absent when its caller or its port is not on this side.
    pub verdict: Option<Verdict>,
    /// By workload, what the filters would see.
    pub attribute_sets: Vec<(WorkloadId, Attributes)>,
}

impl<'m> MeshVersion<'m> {
    pub fn new(cluster: &'m MeshPair, index: usize, envoy: &EnvoyVersion) -> Self {
        let [predictor, open] = [&cluster.mesh, &cluster.open].map(|it| Predictor::new(it, envoy));
        Self { mesh: &cluster.mesh, index, predictor, open }
    }

    pub fn workload(&self, twin: WorkloadPair) -> Option<&'m Workload> {
        twin[self.index].map(|id| &self.mesh[id])
    }

    /// `None` when the caller or a port is not on this side.
    pub fn probe(&self, request: &Request) -> Option<Probe> {
        let from = request.from.callers[self.index].clone()?;
        let door = request.door;
        let via = match door.via {
            Some(port) => Some(self.target(request.gateway, port, false)?),
            None => None,
        };
        let to = self.target(request.to, door.port, door.direct)?;

        let stated =
            || [request.gateway, request.to].into_iter().filter_map(|it| self.workload(it));
        let connects =
            |ip: &IpAddr| stated().flat_map(|it| it.ip).all(|it| it.is_ipv4() == ip.is_ipv4());
        let usual = [defaults::ip(self.mesh, &from), DEFAULT_CALLER_IP, DEFAULT_CALLER_V6];
        let ip = request.ip.or_else(|| usual.into_iter().find(connects)).filter(connects)?;

        let host =
            request.host.clone().unwrap_or_else(|| defaults::host(self.mesh, &to, door.direct));
        let path = request.path.clone().unwrap_or_else(|| defaults::PATH.into());
        let method = || Text::from(defaults::method(request.protocol));
        let probe = Probe {
            from,
            to,
            via,
            direct: door.direct,
            protocol: request.protocol,
            method: request.method.clone().unwrap_or_else(method),
            path: request.query.as_ref().map_or(path.clone(), |it| format!("{path}?{it}").into()),
            sni: request.sni.clone().unwrap_or_else(|| host.clone()),
            host,
            headers: request.headers.as_slice().into(),
            token: request.token.clone(),
            ip,
            cert: CertState::Valid,
            authorizer: request.authorizer,
            call: Arc::default(),
        };
        Some(Probe { call: call(self.mesh, &probe).into(), ..probe })
    }

    fn target(&self, twin: WorkloadPair, number: u16, direct: bool) -> Option<Target> {
        let workload = self.workload(twin).filter(|it| it.unsupported.is_none())?;
        let is_open = match direct {
            true => {
                matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Unmeshed)
                    && workload.bypass(number).is_none()
            }
            false => workload.port(number).is_some_and(|port| port.unsupported.is_none()),
        };
        is_open.then(|| target_of(workload, number))
    }

    pub fn predict(&self, probe: &Probe) -> Prediction<'_> {
        self.predictor.predict(probe)
    }

    pub(super) fn see(&self, request: &Request) -> Unfiltered {
        let Some(probe) = self.probe(request) else {
            return Unfiltered { verdict: None, attribute_sets: Vec::new() };
        };
        let Prediction { answer, hops, .. } = self.open.predict(&probe);
        let attribute_sets = hops.into_iter().map(|hop| (hop.workload, hop.attributes)).collect();
        Unfiltered { verdict: Some(answer.verdict), attribute_sets }
    }
}
