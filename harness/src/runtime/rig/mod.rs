//! istiod's config made runnable in one Envoy, with no cluster around it.
//!
//! Every proxy of a case, and every stand-in for an application or an authorizer, is an internal
//! listener. Probes come in through one real socket, the door, so Envoy dials nothing at all.
//!
//! What differs from istiod's config is this list, which `docs/how-it-works.md` repeats:
//!
//! 1. Addresses come from the door, so `direct_remote_ip` becomes `source_ip`.
//! 2. Certificates and JWT keys are the run's own.
//! 3. Applications and authorizers are stand-ins, and an authorizer has no time limit.
//! 4. Each port is a listener of its own, with one route.
//! 5. Stat prefixes get the case's and the workload's number in front.
//! 6. Access logs record the evidence, helped by a shadow-only copy of the ALLOW rules.
//! 7. Proxies dial each other with TLS 1.2, in the caller's HTTP version, once per request.
//! 8. Istio's own filters for peer metadata and telemetry are left out.

mod access_log;
mod clusters;
mod entry_listener;
mod filters;
mod json;
mod proxies;
mod request_columns;
mod stand_ins;

use std::collections::HashMap;

use serde_json::Value;

pub(crate) use crate::xds::builtin::entry_rule;
pub(crate) use access_log::{AccessLogEntry, CaseId, Line};
pub(crate) use clusters::mesh_alpn;
pub(crate) use entry_listener::{bootstrap, entry_listener, proxy_header};
pub(crate) use request_columns::RequestColumns;
pub(crate) use stand_ins::{APPLICATION_HEADER, STAND_IN_SERVER};

use crate::mesh::{Endpoint, InboundListener, Mesh, Outbound, Route, UpstreamTls};
use crate::model::{AuthorizerReply, Fault, Protocol, Text};
use crate::runtime::identity::Keys;

/// One case's listeners and clusters.
pub(crate) struct Rig {
    pub listeners: Vec<Value>,
    pub clusters: Vec<Value>,
    /// For each route, the listeners that a probe may cross, in order.
    pub courses: Vec<Course>,
}

/// The listeners along one route.
pub(crate) struct Course {
    pub stations: Vec<Station>,
    /// Whether any of them can ask an authorizer.
    pub asks: bool,
}

/// One listener along a route.
pub(crate) struct Station {
    pub slot: usize,
    /// The workload, as `at` names it.
    pub name: Text,
    pub role: StationRole,
}

/// What a listener stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StationRole {
    CallerSidecar,
    /// A gateway, or the destination's sidecar.
    Guard,
    Application,
}

/// All that a listener's config depends on. Routes that agree on it share the listener.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Blueprint {
    Outbound { sidecar: Outbound, protocol: Protocol, next: usize },
    Guard { stop: Endpoint, authorizer: Option<AuthorizerReply>, onward: Onward },
    Application { status: u16, tls_only: bool },
    Authorizer { does: AuthorizerReply, grpc: bool },
    GrpcBridge { next: usize },
    Relay { next: usize },
}

/// Where a guard sends what it lets through.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Onward {
    /// An HTTP chain answers for the application; a TCP chain needs its listener.
    Application(Option<usize>),
    Hop {
        dial: UpstreamTls,
        protocol: Protocol,
        next: usize,
        address: std::net::SocketAddr,
    },
}

struct Builder<'a> {
    mesh: &'a Mesh,
    keys: &'a Keys,
    case: CaseId,
    /// Whether any probe can bring TLS to an application.
    brings_tls: bool,
    slots: HashMap<Blueprint, usize>,
    listeners: Vec<Value>,
    links: clusters::Links,
}

impl Rig {
    /// `case` must be new to the Envoy. Clusters are made for `min_slots` listeners at least, so
    /// that they seldom change between cases.
    pub fn build(
        mesh: &Mesh,
        routes: &[Route],
        keys: &Keys,
        case: CaseId,
        min_slots: usize,
    ) -> Result<Self, Fault> {
        let mut builder = Builder {
            mesh,
            keys,
            case,
            brings_tls: routes.iter().any(brings_tls),
            slots: HashMap::new(),
            listeners: Vec::new(),
            links: clusters::Links::default(),
        };
        let courses = routes.iter().map(|route| builder.course(route)).collect::<Result<_, _>>()?;
        let slots = builder.listeners.len().max(min_slots).next_power_of_two();
        Ok(Self {
            clusters: builder.links.into_clusters(slots),
            listeners: builder.listeners,
            courses,
        })
    }
}

fn brings_tls(route: &Route) -> bool {
    let real_sidecar = route.sidecar.as_ref().filter(|sidecar| !sidecar.sidecar_skipped);
    let first = real_sidecar.and_then(|sidecar| sidecar.known.as_ref()).map(|known| &known.dial);
    let mut dials = first.into_iter().chain(route.gateway.as_ref().map(|(_, dial)| dial));
    route.app_tls.is_some() || dials.any(|dial| *dial != UpstreamTls::Plain)
}

impl Builder<'_> {
    /// Built from the application backwards, since each listener names the next.
    fn course(&mut self, route: &Route) -> Result<Course, Fault> {
        let mesh = self.mesh;
        let mut course = Course { stations: Vec::new(), asks: false };
        let destination = &route.destination;
        let workload = &mesh[destination.workload];

        let application = |tls_only| Blueprint::Application { status: workload.status, tls_only };
        let application = match &destination.front {
            InboundListener::Bare { tls_only } => Some(application(*tls_only)),
            InboundListener::Sidecar { protocol, .. } if protocol.is_http() => None,
            InboundListener::Gateway(server) if server.reads_http => None,
            _ => Some(application(false)),
        };
        let role = StationRole::Application;
        let application =
            application.map(|it| self.station(&mut course, it, &workload.short_name, role));
        let application = application.transpose()?;

        let mut next = match (&destination.front, application) {
            (InboundListener::Bare { .. }, Some(slot)) => slot,
            _ => self.guard(&mut course, route, destination, Onward::Application(application))?,
        };
        if let Some((gateway, dial)) = &route.gateway {
            next = self.relayed(next, dial, destination)?;
            let (dial, address) = (dial.clone(), destination.address);
            let onward = Onward::Hop { dial, protocol: route.protocol, next, address };
            next = self.guard(&mut course, route, gateway, onward)?;
        }
        if let Some(outbound) = route.sidecar.as_ref().filter(|sidecar| !sidecar.sidecar_skipped) {
            if let Some(known) = &outbound.known {
                next = self.relayed(next, &known.dial, route.first_stop())?;
            }
            // Callers that dial alike share a listener.
            let sidecar = Outbound { name: Text::default(), ..outbound.clone() };
            let blueprint = Blueprint::Outbound { sidecar, protocol: route.protocol, next };
            self.station(&mut course, blueprint, &outbound.name, StationRole::CallerSidecar)?;
        }
        course.stations.reverse();
        Ok(course)
    }

    /// Where to dial `stop`, whose listener is `next`.
    ///
    /// Before 1.38, a TCP proxy that cannot pass on a server's last TLS alert, because its client is
    /// gone, never closes and so never logs. A relay in front stays to take the alert.
    fn relayed(
        &mut self,
        next: usize,
        dial: &UpstreamTls,
        stop: &Endpoint,
    ) -> Result<usize, Fault> {
        let passes_bytes = match &stop.front {
            InboundListener::Sidecar { protocol, .. } => !protocol.is_http(),
            InboundListener::Gateway(server) => !server.reads_http,
            InboundListener::Bare { .. } => false,
        };
        if passes_bytes && *dial != UpstreamTls::Plain {
            self.slot(Blueprint::Relay { next })
        } else {
            Ok(next)
        }
    }

    fn guard(
        &mut self,
        course: &mut Course,
        route: &Route,
        stop: &Endpoint,
        onward: Onward,
    ) -> Result<usize, Fault> {
        let workload = &self.mesh[stop.workload];
        let asks = filters::may_ask(workload);
        course.asks |= asks;
        let authorizer = asks.then_some(route.authorizer);
        let blueprint = Blueprint::Guard { stop: stop.clone(), authorizer, onward };
        self.station(course, blueprint, &workload.short_name, StationRole::Guard)
    }

    fn station(
        &mut self,
        course: &mut Course,
        blueprint: Blueprint,
        name: &Text,
        role: StationRole,
    ) -> Result<usize, Fault> {
        let slot = self.slot(blueprint)?;
        course.stations.push(Station { slot, name: name.clone(), role });
        Ok(slot)
    }

    /// The number of the listener for `blueprint`, which is built on first use.
    fn slot(&mut self, blueprint: Blueprint) -> Result<usize, Fault> {
        if let Some(slot) = self.slots.get(&blueprint) {
            return Ok(*slot);
        }
        let slot = self.listeners.len();
        self.listeners.push(Value::Null);
        self.listeners[slot] = match &blueprint {
            Blueprint::Outbound { sidecar, protocol, next } => {
                self.outbound_listener(slot, sidecar, *protocol, *next)?
            }
            Blueprint::Guard { stop, authorizer, onward } => {
                self.guard_listener(slot, stop, *authorizer, onward)?
            }
            Blueprint::Application { status, tls_only } => {
                self.application_listener(slot, *status, *tls_only)?
            }
            Blueprint::Authorizer { does, grpc } => Self::authorizer_listener(slot, *does, *grpc),
            Blueprint::GrpcBridge { next } => self.grpc_bridge_listener(slot, *next)?,
            Blueprint::Relay { next } => json::relay(slot, *next),
        };
        self.slots.insert(blueprint, slot);
        Ok(slot)
    }
}
