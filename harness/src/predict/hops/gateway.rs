//! A request's way through a gateway, which either reads it as HTTP or passes it on as TCP.

use super::{Accepted, InFlight};
use crate::mesh::{Cause, ServerRoutes, Unsupported};
use crate::model::Text;
use crate::predict::answer::Termination;
use crate::predict::outbound::{Endpoint, Forwarder, Upstream};
use crate::predict::{Reason, Sender, TlsFailure, transport};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    pub(super) fn cross_gateway(
        &mut self,
        gateway: Endpoint<'r>,
    ) -> Result<Endpoint<'r>, Termination> {
        let (mesh, name) = (self.predictor.mesh, &gateway.workload.short_name);
        let chain = self.choose_chain(&gateway)?;
        let encrypted = !self.layers.is_empty();
        let at_gateway = self.accept(gateway);
        let proxy = Forwarder {
            scope: mesh.scope_of(gateway.workload),
            probe: self.probe,
            gateway: Some(gateway.workload),
        };
        self.take_over(gateway.workload);

        let onward = if chain.reads_http {
            match self.run_filters(&at_gateway?)? {
                Some(fit) => self.forward(proxy, &fit)?,
                None => (proxy.on_assumed_route(Some(&self.request.host), &mut self.chance))
                    .ok_or_else(|| self.closed(Reason::NoEndpoint, name))?,
            }
        } else {
            let routes = chain.server.and_then(|server| server.routes);
            let onward = match routes.map(|routes| mesh.routes.of_server(routes)) {
                Some(ServerRoutes::Stream(rules)) => self.forward_stream(proxy, rules),
                _ => proxy.on_assumed_route(None, &mut self.chance).ok_or(Reason::NoEndpoint),
            };
            // A TCP proxy closes the connection before any filter has read from it.
            let onward = onward.map_err(|reason| self.closed(reason, name))?;
            // A plaintext caller fails the gateway's handshake before the upstream handshake can
            // finish, so the destination's filters see nothing.
            let is_seen = at_gateway.is_ok() || encrypted || onward.tls.is_none();
            if is_seen && !self.sends_on(&onward.endpoint) {
                return self.cross_tcp_proxy((name, Sender::Gateway), at_gateway, onward);
            }
            let step = self.trail.routes.len();
            if let Err(end) = at_gateway.and_then(|accepted| self.run_filters(&accepted)) {
                // How far the connection that it has already opened gets is not modelled.
                if is_seen && let Some(step) = self.trail.routes[..step].last_mut() {
                    let cause = Cause::RouteField(
                        "sends TCP on to a gateway before the first one stops the caller".into(),
                    );
                    step.doubt = step
                        .taken
                        .as_ref()
                        .map(|rule| Unsupported::of_route(&rule.object, &rule.span, cause));
                }
                return Err(end);
            }
            onward
        };
        let destination = self.connect(onward, (name, chain.reads_http), Sender::Gateway);
        self.arrive(destination)
    }

    /// A gateway's TCP proxy opens its upstream connection, including the handshake, before it
    /// reads from the caller. If it then rejects the caller, the destination's filters still see
    /// that connection.
    pub(super) fn cross_tcp_proxy(
        &mut self,
        (name, sender): (&Text, Sender),
        at_gateway: Result<Accepted<'r>, Termination>,
        onward: Upstream<'r>,
    ) -> Result<Endpoint<'r>, Termination> {
        let (connections, hops) = (self.trail.connections.len(), self.trail.hops.len());
        let rejected_by_caller = at_gateway
            .as_ref()
            .err()
            .filter(|end| {
                matches!(end.reason, Some(Reason::Tls(TlsFailure::ServerCertRejected { .. })))
            })
            .cloned();
        let admit = |flight: &mut Self| {
            let admitted = at_gateway.and_then(|accepted| flight.run_filters(&accepted));
            admitted.map(drop).inspect_err(|_| flight.trail.leave_unused(connections))
        };
        let starts_tls = onward.tls.is_some();
        let destination = self.connect(onward, (name, false), sender);
        // A closed port ends the connection before a waypoint's filters have read from it.
        if let (Sender::Waypoint, Err(end)) = (sender, self.choose_chain(&destination))
            && end.reason == Some(Reason::Tls(TlsFailure::NoListener))
        {
            return Err(end);
        }
        if !starts_tls {
            let admitted = admit(self);
            if admitted.is_err() && transport::filters_empty_connections(&destination) {
                self.layers.clear();
                let accepted = self.accept(destination)?;
                self.close_unused(&accepted);
            }
            return admitted.and_then(|()| self.deliver(destination));
        }
        let accepted = self.accept(destination).map_err(|end| rejected_by_caller.unwrap_or(end))?;
        if accepted.chain.terminates {
            let admitted = admit(self);
            if admitted.is_err() && !accepted.chain.reads_http {
                self.close_unused(&accepted);
            }
            admitted?;
            self.reach_application(&accepted)?;
        } else {
            // The handshake is with the application, so the destination's filters see it first.
            self.reach_application(&accepted)?;
            self.trail.early_connections = self.trail.hops.split_off(hops);
            admit(self)?;
            self.trail.hops.append(&mut self.trail.early_connections);
        }
        self.read_by_application(&destination)
    }

    /// Network filters also run when a connection closes without sending a byte.
    fn close_unused(&mut self, accepted: &Accepted) {
        let _ = self.run_filters(accepted);
        self.trail.early_connections.extend(self.trail.hops.pop());
    }
}
