//! Summarizes a predicted request as the answer that is compared with Envoy's.

use super::{
    Connection, Draw, FilterResult, HopTrace, Prediction, RbacResult, Reason, RouteStep, http,
};
use crate::input::objects::Action;
use crate::mesh::{Unsupported, WorkloadKind};
use crate::model::{Answer, Arrival, DryRun, Hop, Probe, Rewritten, Text, Verdict};

/// Where and how a request ended.
#[derive(Clone)]
pub(super) struct Termination {
    /// Absent when it is allowed.
    pub reason: Option<Reason>,
    pub status: Option<u16>,
    pub at: Option<Text>,
    pub reaches: Option<(Text, Arrival)>,
    /// In place of the one that follows from `status`.
    pub grpc_status: Option<u32>,
}

/// What has happened to a request on its way, as [`Prediction`] has it.
#[derive(Default)]
pub(super) struct Trail<'p> {
    pub connections: Vec<Connection>,
    pub hops: Vec<HopTrace<'p>>,
    pub routes: Vec<RouteStep>,
    doubt: Option<Box<(Text, Unsupported)>>,
    pub early_connections: Vec<HopTrace<'p>>,
    unused_connections: Vec<Connection>,
}

impl Trail<'_> {
    pub fn doubt(&mut self, proxy: &Text, found: Option<Unsupported>) {
        self.doubt = self.doubt.take().or_else(|| Some(Box::new((proxy.clone(), found?))));
    }

    /// Notes that the connections from that position on carried nothing.
    pub fn leave_unused(&mut self, first: usize) {
        self.unused_connections.extend(self.connections.drain(first..));
    }
}

/// `grpc` says whether Envoy's local replies are sent as a gRPC status.
pub(super) fn conclude<'p>(
    probe: &Probe,
    Termination { reason, status, at, reaches, grpc_status }: Termination,
    grpc: bool,
    Trail { connections, hops, routes, doubt, early_connections, unused_connections }: Trail<'p>,
    draws: Vec<Draw>,
) -> Prediction<'p> {
    let (reaches, arrival) = reaches.unzip();
    let status = status.filter(|_| probe.protocol.is_http());
    let grpc_status = status.filter(|_| grpc).map(|status| match status {
        200 if reaches.is_some() => 0,
        _ => grpc_status.unwrap_or(http::grpc_status(status)),
    });
    let asks = |step: &FilterResult| {
        matches!(step, FilterResult::Rules { result: RbacResult::Asked(_), .. })
    };
    let mut answer = Answer {
        verdict: reason.as_ref().map_or(Verdict::Allow, Reason::verdict),
        status: grpc_status.map_or(status, |_| Some(200)),
        grpc_status,
        rule: reason.as_ref().and_then(Reason::rule).cloned(),
        simulated: None,
        dry_run: DryRun::None,
        audit: false,
        authorizer_called: hops
            .iter()
            .chain(&early_connections)
            .flat_map(|hop| &hop.steps)
            .any(asks),
        at,
        hops: crossed(probe, &connections),
        reaches,
        arrival,
        obstacle: (reason.as_ref()).and_then(|reason| reason.obstacle(!connections.is_empty())),
    };
    for step in hops.iter().flat_map(|hop| &hop.steps) {
        let FilterResult::Rules { set, matched, result } = step else { continue };
        if set.dry_run {
            let shadow = if *result == RbacResult::Denied { DryRun::Deny } else { DryRun::Allow };
            answer.dry_run = answer.dry_run.max(shadow);
        } else if set.action == Action::Allow && reason.is_none() {
            answer.rule = matched.map(|rule| rule.id.clone());
        }
        answer.audit |= set.action == Action::Audit && matched.is_some();
    }
    if connections.last().is_some_and(|last| last.is_to_ztunnel) {
        let own = hops
            .last()
            .filter(|hop| hop.proxy.kind == WorkloadKind::Ambient)
            .and_then(|hop| hop.steps.last());
        answer.mark_ztunnel(match (&reason, own) {
            (Some(Reason::Unidentified(policy)), _) => Some(policy.clone()),
            (Some(Reason::Rule(_)) | None, Some(FilterResult::Rules { matched, .. })) => {
                matched.map(|rule| rule.id.policy.clone())
            }
            _ => None,
        });
    }
    Prediction {
        answer,
        reason,
        connections,
        hops,
        routes,
        doubt,
        draws,
        early_connections,
        unused_connections,
        network: Default::default(),
    }
}

/// Each connection has what the proxy before it rewrote.
fn crossed(probe: &Probe, connections: &[Connection]) -> Vec<Hop> {
    let rewrote = |position: usize| {
        connections.get(position).map_or_else(Rewritten::default, |next| next.rewritten.clone())
    };
    let own = Some(rewrote(0)).filter(|rewrote| !rewrote.is_nothing()).map(|rewrote| Hop {
        workload: probe.from.name.clone(),
        port: probe.call.address.port(),
        is_outbound: true,
        rewrote,
    });
    let proxies = connections.iter().enumerate().filter(|(_, connection)| connection.has_proxy);
    let hop = |(position, proxy): (usize, &Connection)| Hop {
        workload: proxy.name.clone(),
        port: proxy.port,
        is_outbound: false,
        rewrote: rewrote(position + 1),
    };
    own.into_iter().chain(proxies.map(hop)).collect()
}
