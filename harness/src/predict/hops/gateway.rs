//! A request's way through a gateway, which either reads it as HTTP or passes it on as TCP.

use super::{Accepted, InFlight};
use crate::mesh::{ServerRoutes, Unsupported, Workload};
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
        let proxy = self.forwarder(gateway.workload);
        self.take_over(gateway.workload);

        let onward = if chain.reads_http {
            match self.run_filters(&at_gateway?)? {
                Some(fit) => self.forward(proxy, &fit)?,
                None => self
                    .on_assumed_route(proxy, true)
                    .ok_or_else(|| self.closed(Reason::NoEndpoint, name))?,
            }
        } else {
            let routes = chain.server.and_then(|server| server.routes);
            let onward = match routes.map(|routes| mesh.routes.of_server(routes)) {
                Some(ServerRoutes::Stream(rules)) => self.forward_stream(proxy, rules),
                _ => self.on_assumed_route(proxy, false).ok_or(Reason::NoEndpoint),
            };
            // A TCP proxy closes the connection before any filter has read from it.
            let onward = onward.map_err(|reason| self.closed(reason, name))?;
            // A plaintext caller fails the gateway's handshake before the upstream handshake can
            // finish, so the destination's filters see nothing.
            let is_seen = at_gateway.is_ok() || encrypted || onward.tls.is_none();
            return match at_gateway {
                Err(end) if !is_seen => Err(end),
                _ if self.sends_on(&onward.endpoint) => {
                    self.cross_to_forwarder((gateway.workload, Sender::Gateway), at_gateway, onward)
                }
                _ => self.cross_tcp_proxy((name, Sender::Gateway), at_gateway, onward),
            };
        };
        let destination = self.connect(onward, (name, true), Sender::Gateway);
        self.arrive(destination)
    }

    fn on_assumed_route(&mut self, proxy: Forwarder<'r>, reads_http: bool) -> Option<Upstream<'r>> {
        self.consult(proxy, &self.probe.call.service.0);
        proxy.on_assumed_route(reads_http.then_some(&*self.request.host), &mut self.chance)
    }

    /// A TCP proxy in front of another proxy that sends the request on. It connects before it reads from
    /// the caller, and how far that connection gets by itself is not modelled.
    pub(super) fn cross_to_forwarder(
        &mut self,
        (proxy, sender): (&Workload, Sender),
        at_proxy: Result<Accepted<'r>, Termination>,
        onward: Upstream<'r>,
    ) -> Result<Endpoint<'r>, Termination> {
        let (name, connections) = (&proxy.short_name, self.trail.connections.len());
        let (starts_tls, next) = (onward.tls.is_some(), onward.endpoint);
        let is_closed = matches!(
            self.choose_chain(&next),
            Err(Termination { reason: Some(Reason::Tls(TlsFailure::NoListener)), .. })
        );
        let is_early = starts_tls || is_closed || transport::filters_empty_connections(&next);
        let admitted = at_proxy.and_then(|accepted| self.run_filters(&accepted));
        let is_admitted = admitted.is_ok();
        self.connect(onward, (name, false), sender);
        let end = admitted
            .inspect_err(|_| self.trail.leave_unused(connections))
            .and_then(|_| self.arrive(next));
        let needs_no_bytes = |end: &Termination| {
            matches!(
                end.reason,
                Some(Reason::Tls(_) | Reason::NoRule | Reason::NoCluster(_) | Reason::NoEndpoint)
            )
        };
        let is_race =
            is_early && end.as_ref().is_err_and(|end| !is_admitted || needs_no_bytes(end));
        if is_race {
            let why = "connects to another proxy before it reads from the caller";
            self.trail.doubt(name, Some(Unsupported::of_timing(proxy, why)));
        }
        end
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
        let accepted =
            self.accept(destination).map_err(|end| rejected_by_caller.clone().unwrap_or(end))?;
        if accepted.chain.terminates {
            let admitted = admit(self);
            if admitted.is_err() && !accepted.chain.reads_http {
                self.close_unused(&accepted);
            }
            admitted?;
            self.reach_application(&accepted)?;
        } else {
            // The handshake is with the application, so the destination's filters see it first.
            self.reach_application(&accepted)
                .map_err(|end| rejected_by_caller.clone().unwrap_or(end))?;
            self.trail.early_connections = self.trail.hops.split_off(hops);
            admit(self)?;
            self.trail.hops.append(&mut self.trail.early_connections);
        }
        self.read_by_application(&destination)
    }

    /// Network filters also run when a connection closes without sending a byte.
    fn close_unused(&mut self, accepted: &Accepted<'r>) {
        let _ = self.run_filters(accepted);
        self.trail.early_connections.extend(self.trail.hops.pop());
    }
}
