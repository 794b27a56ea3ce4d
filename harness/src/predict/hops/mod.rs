//! Follows a probe from the calling application, hop by hop, until something answers it.

mod check;
mod gateway;
mod proxy;
mod router;
mod sidecar;
mod waypoint;

use std::net::IpAddr;

use super::answer::{self, Termination, Trail};
use super::codec::{self, Rejected};
use super::outbound::{Chance, Endpoint, InboundListener, Upstream};
use super::route::{ForcedRoute, Router};
use super::transport::{self, ChainMatch, Tls};
use super::{
    Connection, IstioChange, Prediction, Predictor, ProxyTls, Reason, Sender, TlsFailure, http, jwt,
};
use crate::input::objects::RouteObject;
use crate::mesh::Workload;
use crate::model::{
    Arrival, ClientCert, HttpRequest, Identity, NOT_PREDICTED, Probe, Protocol, Received,
    Rewritten, TargetKind, Text, without_token,
};

pub(super) fn follow<'p, 'm: 'p>(
    predictor: &'p Predictor<'m>,
    probe: &Probe,
    applied_first: Option<&RouteObject>,
    forced: Option<ForcedRoute>,
) -> Prediction<'p> {
    let mut flight = InFlight::new(predictor, probe, applied_first);
    flight.router.forced = forced;
    let end = match flight.travel() {
        Ok(endpoint) => flight.answered_by(&endpoint),
        Err(end) => end,
    };
    answer::conclude(probe, end, flight.grpc, flight.trail, flight.chance.draws)
}

/// The request in its current form, and what has happened to it so far.
struct InFlight<'p, 'm, 'r> {
    predictor: &'p Predictor<'m>,
    probe: &'r Probe,
    router: Router<'r>,
    chance: Chance<'r>,
    request: HttpRequest,
    /// By the route of the proxy that has the request.
    rewritten: Rewritten,
    /// A proxy may change the HTTP version.
    protocol: Protocol,
    /// Whether Envoy's local replies are sent as a gRPC status.
    grpc: bool,
    /// The TLS layers around the request, outermost last.
    layers: Vec<Tls>,
    source: IpAddr,
    /// What the proxy that has the request would open a tunnel with.
    tunnel_cert: Option<ClientCert>,
    /// How many have had the request.
    waypoints: usize,
    /// Whether an earlier proxy read the request, and so answers 503 if a connection closes.
    behind_http: bool,
    trail: Trail<'p>,
}

/// A connection that has found its filter chain and finished its handshake.
struct Accepted<'r> {
    endpoint: Endpoint<'r>,
    chain: ChainMatch<'r>,
    peer: Option<Identity>,
    sni: Text,
    source: IpAddr,
    /// Whether the handshake has settled on HTTP/2, if the chain reads HTTP.
    expects_http2: bool,
}

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    fn new(
        predictor: &'p Predictor<'m>,
        probe: &'r Probe,
        applied_first: Option<&'r RouteObject>,
    ) -> Self {
        let request = HttpRequest::of(probe, Some(jwt::TOKEN_TEXT));
        Self {
            predictor,
            probe,
            router: Router { routes: &predictor.mesh.routes, applied_first, forced: None },
            chance: Chance::new(probe),
            grpc: http::is_grpc(&request),
            request,
            rewritten: Rewritten::default(),
            protocol: probe.protocol,
            layers: probe
                .call
                .tls
                .iter()
                .map(|tls| Tls::of_application(tls, probe.protocol))
                .collect(),
            source: probe.ip,
            tunnel_cert: probe.client_cert(),
            waypoints: 0,
            behind_http: false,
            trail: Trail::default(),
        }
    }

    /// Returns the endpoint whose application receives the request.
    fn travel(&mut self) -> Result<Endpoint<'r>, Termination> {
        let (mesh, probe) = (self.predictor.mesh, self.probe);
        let first = match mesh.scope_of_caller(&probe.from, probe.call.address) {
            Some(scope) => self.leave_sidecar(self.predictor.istio.applied_to(scope))?,
            None => {
                let (endpoint, sender) = match mesh.is_ambient(&probe.from) {
                    true => (
                        Endpoint::chosen_by_ztunnel(mesh, probe, &mut self.chance),
                        Sender::Ztunnel,
                    ),
                    false => {
                        (Endpoint::dialled(mesh, probe, &mut self.chance), Sender::Application)
                    }
                };
                let endpoint =
                    endpoint.ok_or_else(|| self.closed(Reason::NoEndpoint, &probe.from.name))?;
                self.record_connection(&endpoint, sender);
                endpoint
            }
        };
        self.arrive(first)
    }

    fn arrive(&mut self, endpoint: Endpoint<'r>) -> Result<Endpoint<'r>, Termination> {
        match endpoint.listener {
            InboundListener::Waypoint { service, .. } => self.cross_waypoint(endpoint, service),
            _ if self.sends_on(&endpoint) => self.cross_gateway(endpoint),
            _ => self.deliver(endpoint),
        }
    }

    /// From here on the request comes from a gateway or a waypoint.
    fn take_over(&mut self, proxy: &Workload) {
        self.source =
            self.predictor.mesh.network[proxy.id].visible_address(self.probe.ip.is_ipv6());
        self.tunnel_cert = Some(ClientCert::valid(&proxy.identity));
        self.chance.depth += 1;
    }

    /// Where routes are assumed, only the gateway of `via` has one. Any other answers by itself.
    fn sends_on(&self, endpoint: &Endpoint) -> bool {
        let Probe { via, to, .. } = self.probe;
        let is_via = || {
            via.as_ref().is_some_and(|via| {
                via.workload == endpoint.workload.id && via.workload != to.workload
            })
        };
        match endpoint.listener {
            InboundListener::Gateway(_) => {
                !self.router.routes.are_assumed || self.chance.depth == self.waypoints && is_via()
            }
            listener => matches!(listener, InboundListener::Waypoint { .. }),
        }
    }

    /// Opens a proxy's upstream connection.
    fn connect(
        &mut self,
        Upstream { endpoint, tls, version }: Upstream<'r>,
        (name, reads_http): (&Text, bool),
        sender: Sender,
    ) -> Endpoint<'r> {
        self.protocol = version.filter(|_| reads_http).unwrap_or(self.protocol);
        // A waypoint does not tell a sidecar that HTTP follows.
        let announces_http = reads_http && !matches!(sender, Sender::Waypoint);
        // A TCP proxy too offers `h2` to a port that is declared as HTTP/2.
        let offers_http2 = version == Some(Protocol::Http2);
        let is_callers = matches!(sender, Sender::Sidecar { .. });
        self.layers.extend(
            tls.map(|tls| Tls::of_proxy(tls, (name, is_callers), announces_http, offers_http2)),
        );
        self.record_connection(&endpoint, sender);
        endpoint
    }

    fn record_connection(&mut self, endpoint: &Endpoint, sender: Sender) {
        let outermost = self.layers.last();
        let sni = outermost.map_or("", |tls| &tls.sni);
        let (mtls, server_tls) = match endpoint.listener {
            InboundListener::Sidecar { mode, .. } if !endpoint.is_tunnelled => (Some(mode), None),
            InboundListener::Gateway(port) => {
                (None, port.server_for(sni).and_then(|server| server.tls))
            }
            _ => (None, None),
        };
        let by_proxy = outermost.filter(|tls| !tls.is_applications());
        self.trail.connections.push(Connection {
            rewritten: std::mem::take(&mut self.rewritten),
            workload: endpoint.workload.id,
            name: endpoint.workload.short_name.clone(),
            port: endpoint.address.port(),
            has_proxy: !matches!(endpoint.listener, InboundListener::Application { .. }),
            is_tunnelled: endpoint.is_tunnelled,
            is_to_ztunnel: matches!(endpoint.listener, InboundListener::Ztunnel),
            is_to_waypoint: matches!(endpoint.listener, InboundListener::Waypoint { .. }),
            sender,
            proxy_tls: by_proxy
                .map(|tls| if tls.is_istio() { ProxyTls::Istio } else { ProxyTls::Ordinary }),
            application_tls: self.layers.first().is_some_and(Tls::is_applications),
            mtls,
            server_tls,
        });
    }

    fn looks_like_http(&self) -> bool {
        codec::looks_like_http(self.protocol, &self.request, self.predictor.behaviour)
    }

    fn choose_chain(&self, endpoint: &Endpoint<'r>) -> Result<ChainMatch<'r>, Termination> {
        if let InboundListener::Gateway(port) = endpoint.listener
            && port.servers.iter().any(|server| server.is_alpha)
            && !self.predictor.istio.has(IstioChange::TcpRoutes)
        {
            return Err(self.refused(endpoint, TlsFailure::NoListener));
        }
        transport::choose_chain(endpoint, self.layers.last(), || self.looks_like_http())
            .map_err(|failure| self.refused(endpoint, failure))
    }

    fn accept(&mut self, endpoint: Endpoint<'r>) -> Result<Accepted<'r>, Termination> {
        let chain = self.choose_chain(&endpoint)?;
        let sni = self.layers.last().filter(|_| chain.sees_sni).map(|tls| tls.sni.clone());
        let expects_http2 =
            chain.terminates && self.layers.last().is_some_and(|tls| tls.offers_http2);
        let mut peer = None;
        if endpoint.is_tunnelled {
            let client = transport::tunnel_handshake(
                self.predictor.mesh,
                &endpoint,
                self.tunnel_cert.clone(),
            );
            peer = Some(client.map_err(|failure| self.refused(&endpoint, failure))?);
        } else if chain.terminates {
            let (mesh, tls) = (self.predictor.mesh, self.layers.pop());
            // BoringSSL hangs up on these methods. To any other it sends an alert, which the proxy
            // before it takes for a malformed response.
            let gets_alert = tls.is_none()
                && self.protocol == Protocol::Http1
                && !["GET", "POST", "HEAD", "PUT"].contains(&&*self.request.method);
            peer = transport::handshake(mesh, &endpoint, chain.server, tls, self.predictor.istio)
                .map_err(|failure| {
                let end = self.refused(&endpoint, failure);
                Termination {
                    status: end.status.map(|usual| if gets_alert { 502 } else { usual }),
                    ..end
                }
            })?;
        }
        Ok(Accepted {
            endpoint,
            chain,
            peer,
            sni: sni.unwrap_or_default(),
            source: self.source,
            expects_http2,
        })
    }

    /// The last hop.
    fn deliver(&mut self, endpoint: Endpoint<'r>) -> Result<Endpoint<'r>, Termination> {
        let accepted = self.accept(endpoint)?;
        self.reach_application(&accepted)?;
        self.read_by_application(&endpoint)
    }

    /// Passes the destination's proxy, if it has one. The application has a public certificate,
    /// which a proxy that connects with Istio's mTLS rejects.
    fn reach_application(&mut self, accepted: &Accepted<'r>) -> Result<(), Termination> {
        let endpoint = &accepted.endpoint;
        if !matches!(endpoint.listener, InboundListener::Application { .. }) {
            self.run_filters(accepted)?;
        }
        let checked = self.layers.last().map_or(Ok(()), |tls| tls.check_server(endpoint, false));
        checked.map_err(|failure| self.refused(endpoint, failure))
    }

    /// The application terminates one layer of TLS at most.
    fn read_by_application(&self, endpoint: &Endpoint<'r>) -> Result<Endpoint<'r>, Termination> {
        let tls_only = matches!(endpoint.listener, InboundListener::Application { tls_only: true });
        match self.layers.len() {
            0 if tls_only => Err(self.refused(endpoint, TlsFailure::PlaintextToApplication)),
            0 | 1 => Ok(*endpoint),
            _ => Err(self.refused(endpoint, TlsFailure::EncryptedTwice)),
        }
    }

    /// The stand-in application is an Envoy too, so it applies Envoy's codec to a request that no
    /// proxy of its workload has parsed.
    fn answered_by(&mut self, endpoint: &Endpoint) -> Termination {
        let (workload, name, to) =
            (endpoint.workload, &endpoint.workload.short_name, &self.probe.to);
        let (mut status, mut is_read) = (Some(workload.status), self.protocol.is_http());
        // Where a sidecar or gateway reads HTTP, the rig has it answer for its application.
        let last = self.trail.hops.last().filter(|hop| hop.workload == workload.id);
        if last.is_none_or(|hop| hop.attributes.http.is_none()) {
            let decoded = codec::decode(self.protocol, &mut self.request, self.predictor.behaviour);
            is_read &= decoded.is_ok();
            match decoded {
                Err(Rejected::Closed) => status = self.behind_http.then_some(503),
                Err(rejected) => self.grpc &= rejected.has_parsed_headers(),
                Ok(()) => {}
            }
        }
        let is_named = to.kind == TargetKind::Workload && workload.id == to.workload;
        // A request for a gateway is for whatever that sends it to.
        let mut crossed = self.trail.connections.iter().map(|connection| connection.workload);
        let is_meant =
            to.kind == TargetKind::Anywhere || crossed.any(|id| to.workloads().contains(&id));
        let received = self
            .probe
            .watched
            .as_deref()
            .filter(|_| is_read)
            .map(|names| self.received(names).into());
        let arrival = Arrival { port: endpoint.address.port(), is_named, received };
        let reason = (!is_meant).then(|| Reason::OtherWorkload(name.clone()));
        Termination {
            reason,
            status,
            at: None,
            reaches: Some((name.clone(), arrival)),
            grpc_status: None,
        }
    }

    fn received(&self, names: &[Text]) -> Received {
        let header = |name: &Text| {
            let value = Vec::from_iter(self.request.values(name)).join(",");
            let is_made_up = [NOT_PREDICTED, jwt::ENCODED, http::REQUEST_ID, http::CERT_HASH]
                .iter()
                .any(|mark| value.contains(mark));
            let value =
                if is_made_up { NOT_PREDICTED.into() } else { without_token(&value).into() };
            self.request.has(name).then(|| (name.clone(), value))
        };
        // The stand-in drops a fragment, as a proxy does.
        let path = self.request.path.split('#').next().unwrap_or_default();
        let (path, host) = (without_token(path).into(), self.request.host.clone());
        Received { path, host, headers: names.iter().filter_map(header).collect() }
    }

    fn refused(&self, endpoint: &Endpoint, failure: TlsFailure) -> Termination {
        let at = match &failure {
            TlsFailure::ServerCertRejected { client, .. } => client.clone(),
            _ => endpoint.workload.short_name.clone(),
        };
        self.closed(Reason::Tls(failure), &at)
    }

    fn closed(&self, reason: Reason, at: &Text) -> Termination {
        let status = self.behind_http.then_some(503);
        Termination {
            reason: Some(reason),
            status,
            at: Some(at.clone()),
            reaches: None,
            grpc_status: None,
        }
    }

    /// A proxy that reads HTTP answers by itself.
    fn replied(&self, reason: Reason, status: u16, at: &Text) -> Termination {
        Termination { status: Some(status), ..self.closed(reason, at) }
    }
}
