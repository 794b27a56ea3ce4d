//! A probe followed from the calling application, hop by hop, until something answers it.

use std::net::IpAddr;

use super::attributes::Attributes;
use super::codec::{self, Rejected};
use super::counters::StatPrefix;
use super::filters::{FilterResult, RbacResult};
use super::http::{self, ConnectionManager, ProxyRole};
use super::transport::{self, ChainMatch, Refusal, Tls};
use super::{HopTrace, Prediction, Predictor, jwt};
use crate::input::objects::Action;
use crate::mesh::{Endpoint, InboundListener, Outbound, Route};
use crate::model::{Answer, DryRun, HttpRequest, Identity, Probe, RuleRef, Text, Verdict};

pub(super) fn follow<'p, 'm: 'p>(
    model: &'p Predictor<'m>,
    probe: &Probe,
    route: &Route,
) -> Prediction<'p> {
    let place = model.mesh.jwt_location(probe);
    let message = HttpRequest::of(probe, place.as_ref().map(|place| (place, jwt::TOKEN_TEXT)));

    let mut journey = Journey {
        model,
        probe,
        grpc: http::is_grpc(&message),
        message,
        layers: route.app_tls.iter().map(Tls::of_application).collect(),
        source: probe.ip,
        behind_http: false,
        visits: Vec::new(),
        bystanders: Vec::new(),
    };
    let end = journey.travel(route).err().unwrap_or_else(|| End {
        verdict: Verdict::Allow,
        status: journey.status_from(&route.destination),
        rule: None,
        at: None,
    });
    let Journey { visits, bystanders, grpc, .. } = journey;
    let mut answer = answer(end, &visits, probe.protocol.is_http(), grpc);
    let asks = |step: &FilterResult| {
        matches!(step, FilterResult::Rules { result: RbacResult::Asked(_), .. })
    };
    answer.authorizer_called = visits.iter().chain(&bystanders).flat_map(|it| &it.steps).any(asks);
    Prediction { answer, visits, early_connections: bystanders }
}

/// Where and how a journey ended.
struct End {
    verdict: Verdict,
    status: Option<u16>,
    rule: Option<RuleRef>,
    at: Option<Text>,
}

/// The request as it now stands.
struct Journey<'p, 'm, 'r> {
    model: &'p Predictor<'m>,
    probe: &'r Probe,
    message: HttpRequest,
    /// Whether a reply of Envoy's own comes in gRPC's terms.
    grpc: bool,
    /// Outermost last.
    layers: Vec<Tls<'r>>,
    source: IpAddr,
    /// Whether an earlier proxy read the request, and so answers 503 if a connection closes.
    behind_http: bool,
    visits: Vec<HopTrace<'p>>,
    bystanders: Vec<HopTrace<'p>>,
}

/// A connection that a proxy has accepted.
struct Accepted<'r> {
    chain: ChainMatch,
    peer: Option<&'r Identity>,
    sni: &'r str,
    source: IpAddr,
}

impl<'r> Journey<'_, '_, 'r> {
    fn travel(&mut self, route: &'r Route) -> Result<(), End> {
        if let Some(sidecar) = &route.sidecar {
            self.leave(sidecar)?;
        }
        let destination = &route.destination;
        let Some((gateway, dial)) = &route.gateway else {
            let accepted = self.accept(destination)?;
            return self.deliver(destination, &accepted);
        };
        let reads_http = self.chain(gateway)?.reads_http;
        let encrypted = !self.layers.is_empty();
        let at_gateway = self.accept(gateway);
        let onward = Tls::of_proxy(dial, &self.model.mesh[gateway.workload].short_name, reads_http);
        self.source = gateway.address.ip();
        // Plaintext fails a gateway's handshake sooner than an onward one can finish.
        if !reads_http && (at_gateway.is_ok() || encrypted || onward.is_none()) {
            return self.relay((gateway, at_gateway), onward, destination);
        }
        self.filter(gateway, &at_gateway?)?;
        self.layers.extend(onward);
        let accepted = self.accept(destination)?;
        self.deliver(destination, &accepted)
    }

    /// Through a gateway's TCP proxy, which connects onward, handshake and all, before it reads
    /// from the caller. If it then turns the caller away, the destination still judges the connection that it has.
    fn relay(
        &mut self,
        (gateway, at_gateway): (&Endpoint, Result<Accepted, End>),
        onward: Option<Tls<'r>>,
        destination: &'r Endpoint,
    ) -> Result<(), End> {
        let admit = |journey: &mut Self| journey.filter(gateway, &at_gateway?);
        let Some(onward) = onward else {
            let passed = admit(self);
            if passed.is_err() && transport::judges_silence(destination) {
                self.layers.clear();
                let accepted = self.accept(destination)?;
                self.abandon(destination, &accepted);
            }
            passed?;
            let accepted = self.accept(destination)?;
            return self.deliver(destination, &accepted);
        };
        self.layers.push(onward);
        let accepted = self.accept(destination)?;
        if accepted.chain.terminates {
            let passed = admit(self);
            if passed.is_err() && !accepted.chain.reads_http {
                self.abandon(destination, &accepted);
            }
            return passed.and_then(|()| self.deliver(destination, &accepted));
        }
        // The handshake is with the application, and so is itself what the destination judges.
        self.reach_application(destination, &accepted)?;
        self.bystanders = std::mem::take(&mut self.visits);
        admit(self)?;
        self.visits.append(&mut self.bystanders);
        self.be_answered(destination)
    }

    /// The end of an empty connection sets off network filters as a first byte would.
    fn abandon(&mut self, stop: &Endpoint, accepted: &Accepted) {
        let _ = self.filter(stop, accepted);
        self.bystanders.extend(self.visits.pop());
    }

    /// Through the caller's own sidecar, which has no policies on its way out.
    fn leave(&mut self, sidecar: &'r Outbound) -> Result<(), End> {
        if sidecar.reads_http && sidecar.sidecar_skipped {
            self.message.add_if_absent("x-forwarded-proto", "http");
        } else if sidecar.reads_http {
            self.read_http(&sidecar.name, ProxyRole::Outbound, self.source, false, None)?;
            self.route_on(&sidecar.name)?;
        }
        match &sidecar.known {
            Some(known) => {
                self.layers.extend(Tls::of_proxy(&known.dial, &sidecar.name, sidecar.reads_http));
            }
            None if sidecar.registry_only => {
                let status = sidecar.reads_http.then_some(502);
                return Err(End { status, ..self.closed(Verdict::Refused, &sidecar.name) });
            }
            None => {}
        }
        Ok(())
    }

    fn chain(&self, stop: &Endpoint) -> Result<ChainMatch, End> {
        let http =
            || codec::looks_like_http(self.probe.protocol, &self.message, self.model.behaviour);
        transport::choose_chain(stop, self.layers.last(), http).map_err(|it| self.refused(stop, it))
    }

    fn accept(&mut self, stop: &'r Endpoint) -> Result<Accepted<'r>, End> {
        let chain = self.chain(stop)?;
        let sni = self.layers.last().filter(|_| chain.sees_sni).map_or("", |tls| tls.sni);
        let mut peer = None;
        if chain.terminates {
            let tls = self.layers.pop();
            peer = transport::shake_hands(self.model.mesh, stop, tls.as_ref())
                .map_err(|refusal| self.refused(stop, refusal))?;
        }
        Ok(Accepted { chain, peer, sni, source: self.source })
    }

    fn filter(&mut self, stop: &Endpoint, accepted: &Accepted) -> Result<(), End> {
        let workload = &self.model.mesh[stop.workload];
        let Accepted { chain, peer, source, .. } = accepted;
        let mut remote = *source;
        if chain.reads_http {
            let role = match stop.front {
                InboundListener::Gateway(_) => {
                    ProxyRole::Gateway { trusted_proxies: workload.trusted_proxies }
                }
                _ => ProxyRole::Inbound,
            };
            let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
            let peers = peer.map(|peer| (peer, own));
            remote =
                self.read_http(&workload.short_name, role, *source, chain.terminates, peers)?;
        }
        let scheme = match self.message.values("x-forwarded-proto").next() {
            Some(told) if told.eq_ignore_ascii_case("http") => "http",
            Some(told) if told.eq_ignore_ascii_case("https") => "https",
            _ if chain.terminates => "https",
            _ => "http",
        };
        let mut attributes = Attributes {
            peer: peer.cloned(),
            source: *source,
            remote,
            destination: stop.address,
            sni: accepted.sni.to_ascii_lowercase().into(),
            http: chain.reads_http.then(|| self.message.clone()),
            claims: None,
            scheme,
            behaviour: self.model.behaviour,
        };
        let mut steps = Vec::new();
        let result = self.model.guard(stop.workload).run(self.probe, &mut attributes, &mut steps);
        if let Some(edited) = attributes.http.as_ref().filter(|_| !workload.jwt_rules.is_empty()) {
            self.message = edited.clone();
        }
        let scope = StatPrefix::of(stop, chain.reads_http);
        self.visits.push(HopTrace { workload: stop.workload, attributes, steps, scope });
        result.map_err(|halt| {
            let closed = self.closed(halt.verdict, &workload.short_name);
            let status = if chain.reads_http { Some(halt.status) } else { closed.status };
            End { status, rule: halt.rule, ..closed }
        })?;
        if chain.reads_http { self.route_on(&workload.short_name) } else { Ok(()) }
    }

    fn route_on(&mut self, name: &Text) -> Result<(), End> {
        self.message.remove(http::STREAM_DURATION);
        let lost = || End { status: Some(404), ..self.closed(Verdict::BadRequest, name) };
        http::has_route(&self.message).then_some(()).ok_or_else(lost)
    }

    fn read_http(
        &mut self,
        name: &Text,
        role: ProxyRole,
        source: IpAddr,
        encrypted: bool,
        peers: Option<(&Identity, &Identity)>,
    ) -> Result<IpAddr, End> {
        if !self.layers.is_empty() || !self.probe.protocol.is_http() {
            return Err(self.closed(Verdict::BadRequest, name));
        }
        let (normalization, behaviour) =
            (self.model.mesh.config.normalization, self.model.behaviour);
        let reader = ConnectionManager { role, normalization, behaviour, source, encrypted, peers };
        let remote = reader.read(self.probe.protocol, &mut self.message).map_err(|rejected| {
            self.grpc &= rejected.is_read();
            let closed = self.closed(Verdict::BadRequest, name);
            End { status: rejected.status().or(closed.status), ..closed }
        })?;
        self.behind_http = true;
        Ok(remote)
    }

    fn deliver(&mut self, stop: &Endpoint, accepted: &Accepted) -> Result<(), End> {
        self.reach_application(stop, accepted)?;
        self.be_answered(stop)
    }

    /// Through the destination's proxy, if it has one. The application has a public certificate,
    /// which a proxy that dials Istio's mTLS refuses.
    fn reach_application(&mut self, stop: &Endpoint, accepted: &Accepted) -> Result<(), End> {
        if !matches!(stop.front, InboundListener::Bare { .. }) {
            self.filter(stop, accepted)?;
        }
        let checked = self.layers.last().map_or(Ok(()), |tls| tls.check_server(None));
        checked.map_err(|refusal| self.refused(stop, refusal))
    }

    /// The application takes off one layer of TLS: with two, it finds a handshake for a request.
    fn be_answered(&self, stop: &Endpoint) -> Result<(), End> {
        match (self.layers.len(), stop.front == InboundListener::Bare { tls_only: true }) {
            (1, _) | (0, false) => Ok(()),
            _ => Err(self.refused(stop, Refusal::Server)),
        }
    }

    /// The stand-in application is an Envoy too, and reads what no proxy has read as one would.
    fn status_from(&mut self, stop: &Endpoint) -> Option<u16> {
        if !self.behind_http {
            match codec::decode(self.probe.protocol, &mut self.message, self.model.behaviour) {
                Err(Rejected::Closed) => return None,
                Err(rejected) => self.grpc &= rejected.is_read(),
                Ok(()) => {}
            }
        }
        Some(self.model.mesh[stop.workload].status)
    }

    fn refused(&self, stop: &Endpoint, refusal: Refusal) -> End {
        match refusal {
            Refusal::Client(Some(name)) => self.closed(Verdict::Refused, &name),
            _ => self.closed(Verdict::Refused, &self.model.mesh[stop.workload].short_name),
        }
    }

    fn closed(&self, verdict: Verdict, at: &Text) -> End {
        End { verdict, status: self.behind_http.then_some(503), rule: None, at: Some(at.clone()) }
    }
}

fn answer(end: End, visits: &[HopTrace], is_http: bool, grpc: bool) -> Answer {
    let status = end.status.filter(|_| is_http);
    let grpc_status = status.filter(|_| grpc).map(|status| match (end.verdict, status) {
        (Verdict::Allow, 200) => 0,
        _ => http::grpc_status(status),
    });
    let mut answer = Answer {
        verdict: end.verdict,
        status: grpc_status.map_or(status, |_| Some(200)),
        grpc_status,
        rule: end.rule,
        dry_run: DryRun::None,
        audit: false,
        authorizer_called: false,
        at: end.at,
    };
    for step in visits.iter().flat_map(|visit| &visit.steps) {
        let FilterResult::Rules { set, matched, result } = step else { continue };
        if set.dry_run {
            let shadow = if *result == RbacResult::Denied { DryRun::Deny } else { DryRun::Allow };
            answer.dry_run = answer.dry_run.max(shadow);
        } else if set.action == Action::Allow && answer.verdict == Verdict::Allow {
            answer.rule = matched.map(|rule| rule.id.clone());
        }
        answer.audit |= set.action == Action::Audit && matched.is_some();
    }
    answer
}
