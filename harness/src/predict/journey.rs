//! A probe followed from the calling application, hop by hop, until something answers it.

use std::net::IpAddr;

use super::counters::Scope;
use super::filters::{Step, StepResult};
use super::http::{self, Reader, Role};
use super::transport::{self, Chain, Refusal, Tls};
use super::view::View;
use super::{Prediction, Predictor, Visit, jwt};
use crate::istio::Action;
use crate::mesh::{Dial, Front, Outbound, Route, Stop};
use crate::model::{Answer, DryRun, Identity, Message, Probe, RuleRef, Text, Verdict};

pub(super) fn follow<'p, 'm: 'p>(
    model: &'p Predictor<'m>,
    probe: &Probe,
    route: &Route,
) -> Prediction<'p> {
    let place = model.mesh.token_place(probe);
    let message = Message::of(probe, place.as_ref().map(|place| (place, jwt::TOKEN_TEXT)));
    let grpc = http::is_grpc(&message);
    let mut journey = Journey {
        model,
        probe,
        message,
        layers: route.app_tls.iter().map(Tls::of_application).collect(),
        source: probe.ip,
        behind_http: false,
        visits: Vec::new(),
    };
    let end = journey.travel(route).err().unwrap_or_else(|| End {
        verdict: Verdict::Allow,
        status: Some(model.mesh[route.destination.workload].status),
        rule: None,
        at: None,
    });
    let answer = answer(end, &journey.visits, probe.protocol.is_http(), grpc);
    Prediction { answer, visits: journey.visits }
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
    message: Message,
    /// Outermost last.
    layers: Vec<Tls<'r>>,
    source: IpAddr,
    /// Whether an earlier proxy read the request, and so answers 503 if a connection closes.
    behind_http: bool,
    visits: Vec<Visit<'p>>,
}

/// A connection that a proxy has accepted.
struct Accepted<'r> {
    chain: Chain,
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
        let at_gateway = self.accept(gateway)?;
        let reads_http = at_gateway.chain.reads_http;
        // A TCP proxy connects onward before it reads a byte, so that handshake fails first.
        let connects_first = !reads_http && *dial != Dial::Plain;
        if !connects_first {
            self.filter(gateway, &at_gateway)?;
        }
        let name = &self.model.mesh[gateway.workload].label;
        self.layers.extend(Tls::of_proxy(dial, name, reads_http));
        self.source = gateway.address.ip();
        let accepted = self.accept(destination)?;
        if connects_first {
            if matches!(destination.front, Front::Bare { .. }) {
                self.greet_application(destination)?;
            }
            self.filter(gateway, &at_gateway)?;
        }
        self.deliver(destination, &accepted)
    }

    /// Through the caller's own sidecar, which has no policies on its way out.
    fn leave(&mut self, sidecar: &'r Outbound) -> Result<(), End> {
        if sidecar.reads_http && sidecar.played {
            self.message.add_if_absent("x-forwarded-proto", "http");
        } else if sidecar.reads_http {
            self.read_http(&sidecar.name, Role::Outbound, self.source, false, None)?;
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

    fn accept(&mut self, stop: &'r Stop) -> Result<Accepted<'r>, End> {
        let http = http::looks_like_http(self.probe.protocol, &self.message);
        let tls = self.layers.last();
        let chain =
            transport::choose_chain(stop, tls, http).map_err(|it| self.refused(stop, it))?;
        let sni = tls.filter(|_| chain.sees_sni).map_or("", |tls| tls.sni);
        let mut peer = None;
        if chain.terminates {
            let tls = self.layers.pop();
            peer = transport::shake_hands(self.model.mesh, stop, tls.as_ref())
                .map_err(|refusal| self.refused(stop, refusal))?;
        }
        Ok(Accepted { chain, peer, sni, source: self.source })
    }

    fn filter(&mut self, stop: &Stop, accepted: &Accepted) -> Result<(), End> {
        let workload = &self.model.mesh[stop.workload];
        let Accepted { chain, peer, source, .. } = accepted;
        let mut remote = *source;
        if chain.reads_http {
            let role = match stop.front {
                Front::Gateway(_) => Role::Gateway { trusted_proxies: workload.trusted_proxies },
                _ => Role::Inbound,
            };
            let own = workload.impostor.as_ref().unwrap_or(&workload.identity);
            let peers = peer.map(|peer| (peer, own));
            remote = self.read_http(&workload.label, role, *source, chain.terminates, peers)?;
        }
        let https = self.message.values("x-forwarded-proto").eq(["https"]);
        let mut view = View {
            peer: peer.cloned(),
            source: *source,
            remote,
            destination: stop.address,
            sni: accepted.sni.to_ascii_lowercase().into(),
            http: chain.reads_http.then(|| self.message.clone()),
            claims: None,
            scheme: if https { "https" } else { "http" },
            quirks: self.model.quirks,
        };
        let mut steps = Vec::new();
        let result = self.model.guard(stop.workload).run(self.probe, &mut view, &mut steps);
        if let Some(edited) = view.http.as_ref().filter(|_| !workload.jwt_rules.is_empty()) {
            self.message = edited.clone();
        }
        let scope = Scope::of(stop, chain.reads_http);
        self.visits.push(Visit { workload: stop.workload, view, steps, scope });
        result.map_err(|halt| {
            let closed = self.closed(halt.verdict, &workload.label);
            let status = if chain.reads_http { Some(halt.status) } else { closed.status };
            End { status, rule: halt.rule, ..closed }
        })
    }

    fn read_http(
        &mut self,
        name: &Text,
        role: Role,
        source: IpAddr,
        encrypted: bool,
        peers: Option<(&Identity, &Identity)>,
    ) -> Result<IpAddr, End> {
        if !self.layers.is_empty() || !self.probe.protocol.is_http() {
            return Err(self.closed(Verdict::BadRequest, name));
        }
        let (normalization, quirks) = (self.model.mesh.config.normalization, self.model.quirks);
        let reader = Reader { role, normalization, quirks, source, encrypted, peers };
        let remote = reader.read(self.probe.protocol, &mut self.message).map_err(|rejected| {
            let closed = self.closed(Verdict::BadRequest, name);
            End { status: rejected.0.or(closed.status), ..closed }
        })?;
        self.behind_http = true;
        Ok(remote)
    }

    /// Through the destination's proxy, if it has one, to the application.
    fn deliver(&mut self, stop: &Stop, accepted: &Accepted) -> Result<(), End> {
        let tls_only = match stop.front {
            Front::Bare { tls_only } => tls_only,
            _ => self.filter(stop, accepted).map(|()| false)?,
        };
        self.greet_application(stop)?;
        // The application takes off one layer of TLS: with two, it finds a handshake for a request.
        match (self.layers.len(), tls_only) {
            (1, _) | (0, false) => Ok(()),
            _ => Err(self.refused(stop, Refusal::Server)),
        }
    }

    /// The application has a public certificate, which a proxy that dials Istio's mTLS refuses.
    fn greet_application(&self, stop: &Stop) -> Result<(), End> {
        let checked = self.layers.last().map_or(Ok(()), |tls| tls.check_server(None));
        checked.map_err(|refusal| self.refused(stop, refusal))
    }

    fn refused(&self, stop: &Stop, refusal: Refusal) -> End {
        match refusal {
            Refusal::Client(Some(name)) => self.closed(Verdict::Refused, &name),
            _ => self.closed(Verdict::Refused, &self.model.mesh[stop.workload].label),
        }
    }

    fn closed(&self, verdict: Verdict, at: &Text) -> End {
        End { verdict, status: self.behind_http.then_some(503), rule: None, at: Some(at.clone()) }
    }
}

fn answer(end: End, visits: &[Visit], is_http: bool, grpc: bool) -> Answer {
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
        let Step::Rules { set, matched, result } = step else { continue };
        if set.dry_run {
            let shadow = if *result == StepResult::Denied { DryRun::Deny } else { DryRun::Allow };
            answer.dry_run = answer.dry_run.max(shadow);
        } else if set.action == Action::Allow && answer.verdict == Verdict::Allow {
            answer.rule = matched.map(|rule| rule.id.clone());
        }
        answer.audit |= set.action == Action::Audit && matched.is_some();
        answer.authorizer_called |= matches!(result, StepResult::Asked(_));
    }
    answer
}
