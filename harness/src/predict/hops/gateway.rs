//! A request's way through a gateway, which either reads it as HTTP or passes it on as TCP.

use super::{Accepted, InFlight};
use crate::mesh::Workload;
use crate::model::Text;
use crate::predict::answer::Termination;
use crate::predict::outbound::{self, Endpoint, Upstream};
use crate::predict::{Reason, Sender, transport};

impl<'p, 'm: 'r, 'r> InFlight<'p, 'm, 'r> {
    pub(super) fn cross_gateway(
        &mut self,
        gateway: Endpoint<'r>,
    ) -> Result<&'r Workload, Termination> {
        let (mesh, name) = (self.predictor.mesh, &gateway.workload.short_name);
        let reads_http = self.choose_chain(&gateway)?.reads_http;
        let encrypted = !self.layers.is_empty();
        let at_gateway = self.accept(gateway);
        let onward = outbound::from_gateway(mesh, self.probe, gateway.workload, reads_http);
        let Some(onward) = onward else {
            // A TCP proxy closes the connection before any filter has read from it.
            if reads_http {
                self.run_filters(&at_gateway?)?;
            }
            return Err(self.closed(Reason::NoEndpoint, name));
        };
        self.source = gateway.address.ip();
        // A plaintext caller fails the gateway's handshake before the upstream handshake can
        // finish, so the destination's filters see nothing.
        if !reads_http && (at_gateway.is_ok() || encrypted || onward.tls.is_none()) {
            return self.cross_tcp_proxy(name, at_gateway, onward);
        }
        self.run_filters(&at_gateway?)?;
        let destination = self.connect(onward, (name, reads_http), Sender::Gateway);
        self.deliver(destination)
    }

    /// A gateway's TCP proxy opens its upstream connection, including the handshake, before it
    /// reads from the caller. If it then rejects the caller, the destination's filters still see
    /// that connection.
    fn cross_tcp_proxy(
        &mut self,
        name: &Text,
        at_gateway: Result<Accepted<'r>, Termination>,
        onward: Upstream<'r>,
    ) -> Result<&'r Workload, Termination> {
        let admit = |flight: &mut Self| {
            let admitted = at_gateway.and_then(|accepted| flight.run_filters(&accepted));
            admitted.inspect_err(|_| flight.connections.truncate(1))
        };
        let starts_tls = onward.tls.is_some();
        let destination = self.connect(onward, (name, false), Sender::Gateway);
        if !starts_tls {
            let admitted = admit(self);
            if admitted.is_err() && transport::filters_empty_connections(&destination) {
                self.layers.clear();
                let accepted = self.accept(destination)?;
                self.close_unused(&accepted);
            }
            return admitted.and_then(|()| self.deliver(destination));
        }
        let accepted = self.accept(destination)?;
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
            self.early_connections = std::mem::take(&mut self.hops);
            admit(self)?;
            self.hops.append(&mut self.early_connections);
        }
        self.read_by_application(&destination)
    }

    /// Network filters also run when a connection closes without sending a byte.
    fn close_unused(&mut self, accepted: &Accepted) {
        let _ = self.run_filters(accepted);
        self.early_connections.extend(self.hops.pop());
    }
}
