//! What a proxy does with the route that it has chosen: it answers, or it sends the request on.

use std::sync::Arc;

use super::InFlight;
use crate::input::objects::{
    Cors, Destination, FaultInjection, RouteAction, RouteObject, RuleOrigin,
};
use crate::mesh::{BoundStream, Cause, RouteTarget, Unsupported, Workload};
use crate::model::source::Span;
use crate::model::{HttpRequest, MAX_GATEWAYS, Text, WorkloadPort};
use crate::predict::answer::Termination;
use crate::predict::outbound::{Cluster, Forwarder, Upstream};
use crate::predict::route::{self, Choice, Fit, text_fits};
use crate::predict::{IstioChange, LocalReply, Reason, RouteStep, codec, http};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    /// What comes after the security filters: a fault, CORS, then the route's own action. Returns
    /// the rule that sends the request on, unless that is a default route.
    pub(super) fn act(
        &mut self,
        name: &Text,
        choice: Choice<'r>,
    ) -> Result<Option<Fit<'r>>, Termination> {
        self.request.remove(http::STREAM_DURATION);
        let mut fit = match choice {
            Choice::Default => return Ok(None),
            Choice::Rule(fit) => fit,
            Choice::ToHttps => {
                return Err(self.replied(Reason::Answered(LocalReply::ToHttps), 301, name));
            }
            Choice::EmptyScheme => return Err(self.replied(Reason::EmptyScheme, 404, name)),
            Choice::NoHost => return Err(self.replied(Reason::NoHost, 404, name)),
            Choice::NoRule => return Err(self.replied(Reason::NoRule, 404, name)),
        };
        let rule = fit.rule;
        self.take(&rule.origin, std::mem::take(&mut fit.rivals));
        let (reply, status, grpc_status) = match (rule.fault, &rule.action) {
            (Some(FaultInjection::AbortsWithStatus(status)), _) => {
                (LocalReply::Abort, status, None)
            }
            (Some(FaultInjection::AbortsWithGrpcStatus(code)), _) => {
                (LocalReply::Abort, 200, Some(code))
            }
            // Envoy's CORS filter passes over a route that has no cluster.
            (_, RouteAction::Forward(_))
                if rule.cors.as_ref().is_some_and(|cors| is_answered(cors, &self.request)) =>
            {
                self.grpc = false;
                (LocalReply::Preflight, 200, None)
            }
            (_, RouteAction::Redirect(status)) => (LocalReply::Redirect, *status, None),
            (_, RouteAction::Respond { status, .. }) => (LocalReply::DirectResponse, *status, None),
            (_, RouteAction::NoBackends) => {
                let is_error = self.predictor.istio.has(IstioChange::NoBackendsIsAnError);
                (LocalReply::NoBackends, if is_error { 500 } else { 404 }, None)
            }
            (_, RouteAction::Forward(_) | RouteAction::Delegate(_)) => return Ok(Some(fit)),
        };
        Err(Termination { grpc_status, ..self.replied(Reason::Answered(reply), status, name) })
    }

    /// Edits the request as the rule says, and finds the connection that carries it on.
    pub(super) fn forward(
        &mut self,
        proxy: Forwarder<'r>,
        fit: &Fit<'r>,
    ) -> Result<Upstream<'r>, Termination> {
        let (origin, name) = (&fit.rule.origin, self.name_of(proxy));
        let (target, endpoint) =
            self.draw(proxy, origin, fit.rule.destinations(), (fit.port, true));
        // See `virtualServiceDestinationsFilteredBySourceNamespace` in istio/pilot/pkg/model/virtualservice.go.
        let sources =
            || fit.rule.matches.iter().filter_map(|entry| entry.source.namespace.as_deref());
        if proxy.gateway.is_none()
            && sources().next().is_some()
            && sources().all(|source| source != proxy.scope.namespace)
            && target.service.is_some_and(|service| !proxy.scope.sees(service))
        {
            let why = "which a rule for another `sourceNamespace` may not import";
            self.doubt(origin, &origin.span, Cause::RouteDestination(target.name(), why));
        }
        let Some(cluster) = Cluster::of(&target) else {
            let status = if origin.object.is_of_gateway_api() { 500 } else { 503 };
            return Err(self.replied(Reason::NoCluster(target.name()), status, name));
        };
        let endpoint = endpoint.ok_or_else(|| self.replied(Reason::NoEndpoint, 503, name))?;
        let before = self.request.clone();
        let edited = route::edit(fit, target.destination, &mut self.request);
        // A forced rule may meet a path that it does not match.
        let Some(rewritten) = edited.or(self.router.forced.map(|_| Default::default())) else {
            self.doubt(
                origin,
                &origin.span,
                Cause::RouteField("rewrites the path to something that is no path".into()),
            );
            return Err(self.replied(Reason::NoEndpoint, 503, name));
        };
        if let Some(step) = self.trail.routes.last_mut().filter(|_| before != self.request) {
            (step.edit, step.rewrote) =
                (Some(Box::new([before, self.request.clone()])), rewritten.clone());
        }
        self.rewritten = rewritten;
        Ok(proxy.upstream(cluster, endpoint, Some(&self.request.host)))
    }

    /// The connection that a TCP proxy opens.
    pub(super) fn forward_stream(
        &mut self,
        proxy: Forwarder<'r>,
        rules: &[BoundStream],
    ) -> Result<Upstream<'r>, Reason> {
        let (rule, port, rivals) = self.router.for_stream(rules).ok_or(Reason::NoRule)?;
        let (at, gateway) = (self.name_of(proxy).clone(), proxy.gateway.map(|gateway| gateway.id));
        self.trail.routes.push(RouteStep { at, gateway, ..RouteStep::default() });
        self.take(&rule.origin, rivals);
        for (rule, matched) in rules.iter().map(|bound| self.router.routes.stream(bound)) {
            if let Some(span) = matched.subnets.as_ref().filter(|_| gateway.is_none()) {
                self.doubt(
                    &rule.origin,
                    span,
                    Cause::RouteField("matches by `destinationSubnets`".into()),
                );
            }
        }
        let (target, endpoint) = self.draw(proxy, &rule.origin, &rule.destinations, (port, false));
        let cluster = Cluster::of(&target).ok_or_else(|| Reason::NoCluster(target.name()))?;
        Ok(proxy.upstream(cluster, endpoint.ok_or(Reason::NoEndpoint)?, None))
    }

    /// One of a rule's destinations, which are never none, and its endpoint if it has any.
    fn draw(
        &mut self,
        proxy: Forwarder<'r>,
        origin: &RuleOrigin,
        destinations: &'r [Destination],
        (port, is_http): (u16, bool),
    ) -> (RouteTarget<'r>, Option<WorkloadPort>) {
        let targets: Vec<_> =
            destinations.iter().map(|to| proxy.scope.resolve(to, port, is_http)).collect();
        let (position, mut endpoint) = proxy.draw(&targets, &mut self.chance);
        let target = targets[position];
        if let Some(why) = target.doubt {
            self.doubt(origin, &origin.span, Cause::RouteDestination(target.name(), why));
        }
        self.consult(proxy, &target.destination.host);
        if self.chance.depth >= MAX_GATEWAYS {
            self.doubt(origin, &origin.span, Cause::RouteLoop);
            endpoint = None;
        }
        self.trail
            .routes
            .last_mut()
            .into_iter()
            .for_each(|step| step.destination = Some(target.name()));
        (target, endpoint)
    }

    /// Notes the rule in the step of the proxy that has the request.
    fn take(&mut self, origin: &RuleOrigin, rivals: Vec<Arc<RouteObject>>) {
        if let Some(step) = self.trail.routes.last_mut() {
            step.taken = Some(origin.clone());
            step.rivals.extend(rivals);
        }
        if let Some(what) = &origin.unmodelled {
            self.doubt(origin, &what.span, Cause::RouteField(what.value.clone()));
        }
    }

    fn doubt(&mut self, origin: &RuleOrigin, span: &Span, cause: Cause) {
        if let Some(proxy) = self.trail.routes.last().map(|step| step.at.clone()) {
            self.trail.doubt(&proxy, Some(Unsupported::of_route(&origin.object, span, cause)));
        }
    }

    /// Notes it if what the proxy has for a host is not known.
    pub(super) fn consult(&mut self, proxy: Forwarder<'r>, host: &str) {
        self.trail.doubt(self.name_of(proxy), proxy.scope.doubt_about(host));
    }

    pub(super) fn forwarder(&self, proxy: &'r Workload) -> Forwarder<'r> {
        let scope = self.predictor.istio.applied_to(self.predictor.mesh.scope_of(proxy));
        Forwarder { scope, probe: self.probe, gateway: Some(proxy) }
    }

    fn name_of(&self, proxy: Forwarder<'r>) -> &'r Text {
        proxy.gateway.map_or(&self.probe.from.name, |gateway| &gateway.short_name)
    }
}

/// Whether the request is a preflight that the proxy answers, whichever method it asks for.
fn is_answered(cors: &Cors, request: &HttpRequest) -> bool {
    let origin = codec::joined(request, "origin");
    let asks =
        !origin.is_empty() && !codec::joined(request, "access-control-request-method").is_empty();
    // Envoy takes a pattern that fits `*` to stand for every origin.
    let is_listed =
        cors.origins.iter().any(|listed| text_fits(listed, "*") || text_fits(listed, &origin));
    &*request.method == "OPTIONS" && asks && (is_listed || cors.answers_other_origins)
}
