//! A request's way through its caller's own sidecar. No authorization policy applies there.

use super::InFlight;
use crate::mesh::{BoundHttp, Service, SidecarScope, WorkloadKind};
use crate::model::SidecarUse;
use crate::predict::answer::Termination;
use crate::predict::http::{self, ProxyRole};
use crate::predict::outbound::{self, Endpoint, Forwarder, Outbound, SidecarRoute, Upstream};
use crate::predict::route::Choice;
use crate::predict::{Attributes, Reason, RouteStep, Sender};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    pub(super) fn leave_sidecar(
        &mut self,
        scope: SidecarScope<'r>,
    ) -> Result<Endpoint<'r>, Termination> {
        let (probe, name) = (self.probe, &self.probe.from.name);
        let is_for_server = probe.call.sidecar == SidecarUse::Skipped;
        let is_http = if is_for_server { probe.protocol.is_http() } else { self.looks_like_http() };
        let Outbound { reads_http, route } =
            outbound::from_sidecar(scope, probe, is_http && self.layers.is_empty());
        let (sidecar, knows_service) =
            (Forwarder { scope, probe, gateway: None }, !matches!(route, SidecarRoute::Unknown));
        self.consult_for_call(sidecar, &route, reads_http);
        let upstream = match route {
            SidecarRoute::Unknown => self.leave_by_default(sidecar, None, reads_http)?,
            SidecarRoute::Service(service) => {
                self.leave_by_default(sidecar, Some(service), reads_http)?
            }
            SidecarRoute::Http(sets) => self.leave_by_rules(sidecar, sets)?,
            SidecarRoute::Stream(rules) => {
                self.forward_stream(sidecar, &rules).map_err(|reason| self.closed(reason, name))?
            }
        };
        Ok(self.connect(upstream, (name, reads_http), Sender::Sidecar { knows_service }))
    }

    /// What is not known of the host that was meant may take the call, as may that of the one chosen.
    fn consult_for_call(&mut self, sidecar: Forwarder<'r>, route: &SidecarRoute, reads_http: bool) {
        let (probe, registry) = (self.probe, &sidecar.scope.mesh.registry);
        let dialled = &sidecar.scope.mesh[probe.first_workload()];
        if dialled.kind == WorkloadKind::External {
            let leading_there = registry
                .entries(probe.call.address.port())
                .filter(|entry| entry.endpoints.iter().any(|at| at.workload == dialled.id));
            leading_there.for_each(|entry| self.consult(sidecar, &entry.host));
        }
        if let SidecarRoute::Service(service) = route {
            self.consult(sidecar, &service.host);
        } else if probe.via.is_none() {
            self.consult(sidecar, &probe.call.service.0);
        }
        if reads_http {
            self.trail.doubt(&probe.from.name, sidecar.scope.doubt_about_alias(&probe.host));
        }
    }

    /// On the route that a service has by default or, without one, to the address that was dialled.
    fn leave_by_default(
        &mut self,
        sidecar: Forwarder<'r>,
        service: Option<&'r Service>,
        reads_http: bool,
    ) -> Result<Upstream<'r>, Termination> {
        let (Forwarder { scope, probe, .. }, name) = (sidecar, &self.probe.from.name);
        let upstream = match service {
            None if scope.registry_only => None,
            None => Endpoint::dialled(scope.mesh, probe, &mut self.chance)
                .map(|endpoint| Upstream { endpoint, tls: None, version: None }),
            Some(service) => scope.cluster_of(service).and_then(|service| {
                sidecar.to_service(service, reads_http.then_some(&probe.host), &mut self.chance)
            }),
        };
        let is_skipped = probe.call.sidecar == SidecarUse::Skipped && upstream.is_some();
        if reads_http && is_skipped {
            self.request.add_if_absent("x-forwarded-proto", "http");
        } else if reads_http {
            self.read_http(name, ProxyRole::Outbound, self.source, false, None)?;
            let choice =
                if http::has_route(&self.request) { Choice::Default } else { Choice::EmptyScheme };
            self.act(name, choice)?;
        }
        let Some(upstream) = upstream else {
            let (reason, status) = if service.is_none() && scope.registry_only {
                (Reason::BlackHole, 502)
            } else {
                (Reason::NoEndpoint, 503)
            };
            return Err(Termination {
                status: reads_http.then_some(status),
                ..self.closed(reason, name)
            });
        };
        Ok(Upstream { version: upstream.version.filter(|_| !is_skipped), ..upstream })
    }

    fn leave_by_rules(
        &mut self,
        sidecar: Forwarder<'r>,
        sets: Vec<BoundHttp>,
    ) -> Result<Upstream<'r>, Termination> {
        let name = &self.probe.from.name;
        let remote = self.read_http(name, ProxyRole::Outbound, self.source, false, None)?;
        let seen = Attributes {
            peer: None,
            source: self.source,
            hides_source: false,
            remote,
            destination: self.probe.call.address,
            sni: Default::default(),
            http: Some(self.request.clone()),
            claims: None,
            scheme: self.scheme(false),
            behaviour: self.predictor.behaviour,
        };
        let (choice, rivals) = self.router.at_sidecar(&sets, &seen);
        let tried = Some(Box::new((sets.into_iter().take(1).collect(), seen)));
        self.trail.routes.push(RouteStep {
            at: name.clone(),
            chosen: choice.chosen(),
            rivals,
            tried,
            ..RouteStep::default()
        });
        let fit = self.act(name, choice)?.ok_or_else(|| self.replied(Reason::NoRule, 404, name))?;
        self.forward(sidecar, &fit)
    }
}
