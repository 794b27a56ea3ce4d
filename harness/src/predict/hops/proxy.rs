//! What one proxy does with a request: its connection manager, its filters and its router.

use std::net::IpAddr;

use super::{Accepted, InFlight};
use crate::model::{Identity, Text};
use crate::predict::answer::Termination;
use crate::predict::codec::Rejected;
use crate::predict::counters::StatPrefix;
use crate::predict::http::{self, ConnectionManager, ProxyRole};
use crate::predict::{Attributes, HopTrace, Reason, TlsFailure};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    pub(super) fn run_filters(&mut self, accepted: &Accepted) -> Result<(), Termination> {
        let Accepted { endpoint, chain, peer, source, sni } = accepted;
        let (workload, name) = (endpoint.workload, &endpoint.workload.short_name);
        let mut remote = *source;
        if chain.reads_http {
            let role = match chain.server {
                Some(_) => ProxyRole::Gateway {
                    trusted_proxies: workload.trusted_proxies,
                    client_cert: workload.client_cert_header.at_gateway,
                },
                None => ProxyRole::Inbound { client_cert: workload.client_cert_header.at_sidecar },
            };
            let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
            let peers = peer.as_ref().map(|peer| (peer, own));
            remote = self.read_http(name, role, *source, chain.terminates, peers)?;
        }
        let scheme = match self.request.values("x-forwarded-proto").next() {
            Some(forwarded) if forwarded.eq_ignore_ascii_case("http") => "http",
            Some(forwarded) if forwarded.eq_ignore_ascii_case("https") => "https",
            _ if chain.terminates => "https",
            _ => "http",
        };
        let mut attributes = Attributes {
            peer: peer.clone(),
            source: *source,
            remote,
            destination: endpoint.address,
            sni: sni.to_ascii_lowercase().into(),
            http: chain.reads_http.then(|| self.request.clone()),
            claims: None,
            scheme,
            behaviour: self.predictor.behaviour,
        };

        let reads_tokens = chain.reads_http && !workload.jwt_rules.is_empty();
        let before_token = reads_tokens.then(|| Box::new(attributes.clone()));
        let mut steps = Vec::new();
        let filters = self.predictor.filter_chain(workload.id);
        let result = filters.run(self.probe, &mut attributes, &mut steps);
        if let Some(edited) = attributes.http.as_ref().filter(|_| reads_tokens) {
            self.request = edited.clone();
        }
        let stat_prefix = StatPrefix::of(endpoint, chain);
        let workload = workload.id;
        self.hops.push(HopTrace { workload, attributes, steps, before_token, stat_prefix });
        result.map_err(|(reason, status)| {
            let closed = self.closed(reason, name);
            Termination {
                status: if chain.reads_http { Some(status) } else { closed.status },
                ..closed
            }
        })?;
        if chain.reads_http { self.route(name) } else { Ok(()) }
    }

    /// What the router does after the last filter.
    pub(super) fn route(&mut self, name: &Text) -> Result<(), Termination> {
        self.request.remove(http::STREAM_DURATION);
        let unroutable = || Termination { status: Some(404), ..self.closed(Reason::NoRoute, name) };
        http::has_route(&self.request).then_some(()).ok_or_else(unroutable)
    }

    /// What the connection manager does before the first filter. Returns the remote address.
    pub(super) fn read_http(
        &mut self,
        name: &Text,
        role: ProxyRole,
        source: IpAddr,
        encrypted: bool,
        peers: Option<(&Identity, &Identity)>,
    ) -> Result<IpAddr, Termination> {
        if self.layers.last().is_some_and(|tls| !tls.is_applications()) {
            return Err(self.closed(Reason::Tls(TlsFailure::TlsToPlaintext), name));
        }
        if !self.protocol.is_http() {
            return Err(self.closed(Reason::NotHttp, name));
        }
        if !self.layers.is_empty() {
            return Err(self.closed(Reason::StillEncrypted, name));
        }
        let (normalization, behaviour) =
            (self.predictor.mesh.config.normalization, self.predictor.behaviour);
        let manager =
            ConnectionManager { role, normalization, behaviour, source, encrypted, peers };
        let remote = manager.read(self.protocol, &mut self.request).map_err(|rejected| {
            self.grpc &= rejected.has_parsed_headers();
            let reason = match rejected {
                Rejected::PathNormalization => Reason::PathNormalization,
                _ => Reason::Malformed,
            };
            let closed = self.closed(reason, name);
            Termination { status: rejected.status().or(closed.status), ..closed }
        })?;
        self.behind_http = true;
        Ok(remote)
    }
}
