//! A request's way through a waypoint.

use super::InFlight;
use crate::mesh::{Cause, Service, Unsupported};
use crate::predict::answer::Termination;
use crate::predict::outbound::{Endpoint, Forwarder, Upstream};
use crate::predict::{Reason, Sender};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    /// Without a `service`, the request is for a pod's own address.
    pub(super) fn cross_waypoint(
        &mut self,
        waypoint: Endpoint<'r>,
        service: Option<&'r Service>,
    ) -> Result<Endpoint<'r>, Termination> {
        let name = &waypoint.workload.short_name;
        let accepted = self.accept(waypoint)?;
        let proxy = self.forwarder(waypoint.workload);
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
            self.trail.doubt(name, Some(doubt));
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
            return match self.sends_on(&onward.endpoint) {
                true => self.cross_to_forwarder(
                    (waypoint.workload, Sender::Waypoint),
                    Ok(accepted),
                    onward,
                ),
                false => self.cross_tcp_proxy((name, Sender::Waypoint), Ok(accepted), onward),
            };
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
        self.consult(proxy, &service.host);
        let host = reads_http.then_some(&*self.request.host);
        proxy
            .scope
            .has_endpoints(service)
            .then(|| proxy.to_service(service, host, &mut self.chance))?
    }
}
