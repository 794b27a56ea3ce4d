//! What one proxy does with a request: its connection manager, its filters and its router.

use std::net::IpAddr;

use super::{Accepted, InFlight};
use crate::input::objects::{ClientCertDetails, MtlsMode};
use crate::mesh::{ServerRoutes, WorkloadKind};
use crate::model::{Identity, Protocol, Text};
use crate::predict::answer::Termination;
use crate::predict::codec::Rejected;
use crate::predict::counters::StatPrefix;
use crate::predict::http::{self, ConnectionManager, ProxyRole};
use crate::predict::outbound::InboundListener;
use crate::predict::route::{self, Choice, Fit};
use crate::predict::{Attributes, HopTrace, Reason, RouteStep, TlsFailure};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    /// Returns the rule by which a gateway sends an HTTP request on, if a route object has it.
    pub(super) fn run_filters(
        &mut self,
        accepted: &Accepted<'r>,
    ) -> Result<Option<Fit<'r>>, Termination> {
        let Accepted { endpoint, chain, peer, source, sni, expects_http2 } = accepted;
        let (workload, name) = (endpoint.workload, &endpoint.workload.short_name);
        let mut remote = *source;
        if chain.reads_http {
            if *expects_http2 && (self.protocol == Protocol::Http1 || !self.layers.is_empty()) {
                return Err(self.closed(Reason::NotHttp2, name));
            }
            let role = match chain.server {
                Some(_) => ProxyRole::Gateway {
                    trusted_proxies: workload.trusted_proxies,
                    client_cert: workload.client_cert_header.at_gateway,
                },
                None if workload.kind == WorkloadKind::Waypoint => {
                    ProxyRole::Inbound { client_cert: ClientCertDetails::Sanitize }
                }
                None => ProxyRole::Inbound { client_cert: workload.client_cert_header.at_sidecar },
            };
            let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
            let peers = peer.as_ref().filter(|_| !endpoint.is_tunnelled).map(|peer| (peer, own));
            remote = self.read_http(name, role, *source, chain.terminates, peers)?;
        }
        let attributes = Attributes {
            peer: peer.clone(),
            source: *source,
            hides_source: endpoint.is_tunnelled && workload.kind != WorkloadKind::Ambient,
            remote,
            destination: endpoint.address,
            sni: sni.to_ascii_lowercase().into(),
            http: chain.reads_http.then(|| self.request.clone()),
            claims: None,
            scheme: self.scheme(chain.terminates),
            behaviour: self.predictor.behaviour,
        };

        let (router, routes) = (self.router, chain.server.and_then(|server| server.routes));
        let hosts = routes.and_then(|routes| match router.routes.of_server(routes) {
            ServerRoutes::Http(hosts) => Some(route::virtual_host(hosts, &self.request.host)),
            ServerRoutes::Stream(_) => None,
        });
        let sets = match endpoint.listener {
            InboundListener::Waypoint { service: Some(service), .. } if chain.reads_http => {
                self.predictor.mesh.scope_of(workload).waypoint_http_routes(service)
            }
            _ => Vec::new(),
        };
        let choose = |seen: &Attributes| match hosts {
            Some(host) => router.at_gateway(host, seen),
            None if !seen.http.as_ref().is_none_or(http::has_route) => Choice::EmptyScheme,
            None if sets.is_empty() => Choice::Default,
            None => router.at_waypoint(&sets, seen),
        };
        let mut choice = choose(&attributes);

        let (stat_prefix, (proxy, filters)) =
            (StatPrefix::of(endpoint, chain), self.predictor.filter_chain(workload));
        let (steps, before_edits) = Default::default();
        let mut hop =
            HopTrace { workload: workload.id, proxy, attributes, steps, before_edits, stat_prefix };
        let is_unidentified = |_: &&Text| {
            peer.is_none() && workload.mtls.on(endpoint.address.port()) == MtlsMode::Strict
        };
        let check = |provider: &_, seen: &_| self.stopped_check(workload, provider, seen);
        let result = match workload.mtls.ztunnel_policy.as_ref().filter(is_unidentified) {
            Some(policy) => Err((Reason::Unidentified(policy.clone()), 403)),
            None => filters.run(self.probe, choice.is_route(), check, &mut hop),
        };
        if let Some(edited) = hop.attributes.http.as_ref().filter(|_| !hop.before_edits.is_empty())
        {
            self.request = edited.clone();
        }
        // A verified token makes a gateway choose the route again. An authorizer's answer does not.
        let chooses_again =
            (hosts.is_some() || !sets.is_empty()) && hop.attributes.claims.is_some();
        if chooses_again {
            choice = choose(&hop.attributes);
        }
        if hosts.is_some() && !router.routes.are_assumed || !sets.is_empty() {
            let seen = if chooses_again { &hop.attributes } else { hop.on_arrival() };
            let tried = Some(Box::new((
                hosts.flatten().map_or(&sets, |host| &host.sets).clone(),
                seen.clone(),
            )));
            self.trail.routes.push(RouteStep {
                at: name.clone(),
                gateway: Some(workload.id),
                chosen: choice.chosen(),
                tried,
                ..RouteStep::default()
            });
        }
        self.trail.hops.push(hop);

        result.map_err(|(reason, status)| {
            let closed = self.closed(reason, name);
            Termination {
                status: if chain.reads_http { Some(status) } else { closed.status },
                ..closed
            }
        })?;
        if chain.reads_http { self.act(name, choice) } else { Ok(None) }
    }

    pub(super) fn scheme(&self, encrypted: bool) -> &'static str {
        match self.request.values("x-forwarded-proto").next() {
            Some(forwarded) if forwarded.eq_ignore_ascii_case("http") => "http",
            Some(forwarded) if forwarded.eq_ignore_ascii_case("https") => "https",
            _ if encrypted => "https",
            _ => "http",
        }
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
