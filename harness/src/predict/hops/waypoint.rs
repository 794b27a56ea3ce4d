//! A request's way through a waypoint.

use super::InFlight;
use crate::mesh::{Cause, Service, Unsupported};
use crate::predict::answer::Termination;
use crate::predict::outbound::{Endpoint, Forwarder, Upstream};
use crate::predict::{Reason, RouteStep, Sender, TlsFailure};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    /// Without a `service`, the request is for a pod's own address.
    pub(super) fn cross_waypoint(
        &mut self,
        waypoint: Endpoint<'r>,
        service: Option<&'r Service>,
    ) -> Result<Endpoint<'r>, Termination> {
        let (mesh, name) = (self.predictor.mesh, &waypoint.workload.short_name);
        let accepted = self.accept(waypoint)?;
        let proxy = Forwarder {
            scope: mesh.scope_of(waypoint.workload),
            probe: self.probe,
            gateway: Some(waypoint.workload),
        };
        self.take_over(waypoint.workload);
        self.waypoints += 1;
        if let Some(object) =
            service.and_then(|service| proxy.scope.wildcard_route_at_waypoint(service))
        {
            let doubt = Unsupported::of_route(
                object,
                &object.meta.span,
                Cause::RouteField("has a wildcard host, and meets a waypoint".into()),
            );
            self.trail.routes.push(RouteStep {
                at: name.clone(),
                gateway: Some(waypoint.workload.id),
                doubt: Some(doubt),
                ..RouteStep::default()
            });
        }
        let onward = if accepted.chain.reads_http {
            match self.run_filters(&accepted)? {
                Some(fit) => self.forward(proxy, &fit)?,
                None => self
                    .without_route(proxy, service, true)
                    .ok_or_else(|| self.closed(Reason::NoEndpoint, name))?,
            }
        } else {
            let onward = match service
                .map(|service| proxy.scope.waypoint_stream_routes(service))
                .filter(|rules| !rules.is_empty())
            {
                Some(rules) => self.forward_stream(proxy, &rules),
                None => self.without_route(proxy, service, false).ok_or(Reason::NoEndpoint),
            };
            let onward = onward.map_err(|reason| self.closed(reason, name))?;
            if !self.sends_on(&onward.endpoint) {
                return self.cross_tcp_proxy((name, Sender::Waypoint), Ok(accepted), onward);
            }
            // It connects to the gateway before it reads from the caller.
            let (connections, starts_tls) = (self.trail.connections.len(), onward.tls.is_some());
            let gateway = self.connect(onward, (name, false), Sender::Waypoint);
            match self.choose_chain(&gateway) {
                Err(end)
                    if starts_tls || end.reason == Some(Reason::Tls(TlsFailure::NoListener)) =>
                {
                    return Err(end);
                }
                _ => {}
            }
            self.run_filters(&accepted).inspect_err(|_| self.trail.leave_unused(connections))?;
            return self.arrive(gateway);
        };
        let destination = self.connect(onward, (name, accepted.chain.reads_http), Sender::Waypoint);
        self.arrive(destination)
    }

    fn without_route(
        &mut self,
        proxy: Forwarder<'r>,
        service: Option<&'r Service>,
        reads_http: bool,
    ) -> Option<Upstream<'r>> {
        let Some(service) = service else {
            let pod = Endpoint::dialled(self.predictor.mesh, self.probe, &mut self.chance)?;
            return Some(Upstream {
                endpoint: pod.tunnelled_if_possible(),
                tls: None,
                version: None,
            });
        };
        let host = reads_http.then_some(&*self.request.host);
        proxy.scope.sees(service).then(|| proxy.to_service(service, host, &mut self.chance))?
    }
}
