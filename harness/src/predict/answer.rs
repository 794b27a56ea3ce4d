//! Summarizes a predicted request as the answer that is compared with Envoy's.

use super::{Connection, FilterResult, HopTrace, Prediction, RbacResult, Reason, http};
use crate::input::objects::Action;
use crate::model::{Answer, DryRun, Hop, Probe, Text, Verdict};

/// Where and how a request ended.
pub(super) struct Termination {
    /// Absent when it is allowed.
    pub reason: Option<Reason>,
    pub status: Option<u16>,
    pub at: Option<Text>,
    pub reaches: Option<Text>,
}

/// `grpc` says whether Envoy's local replies are sent as a gRPC status.
pub(super) fn conclude<'p>(
    probe: &Probe,
    Termination { reason, status, at, reaches }: Termination,
    grpc: bool,
    connections: Vec<Connection>,
    hops: Vec<HopTrace<'p>>,
    early_connections: Vec<HopTrace<'p>>,
) -> Prediction<'p> {
    let status = status.filter(|_| probe.protocol.is_http());
    let grpc_status = status.filter(|_| grpc).map(|status| match status {
        200 if reaches.is_some() => 0,
        _ => http::grpc_status(status),
    });
    let asks = |step: &FilterResult| {
        matches!(step, FilterResult::Rules { result: RbacResult::Asked(_), .. })
    };
    let proxies = connections.iter().filter(|connection| connection.has_proxy);
    let mut answer = Answer {
        verdict: reason.as_ref().map_or(Verdict::Allow, Reason::verdict),
        status: grpc_status.map_or(status, |_| Some(200)),
        grpc_status,
        rule: reason.as_ref().and_then(Reason::rule).cloned(),
        dry_run: DryRun::None,
        audit: false,
        authorizer_called: hops
            .iter()
            .chain(&early_connections)
            .flat_map(|hop| &hop.steps)
            .any(asks),
        at,
        hops: proxies.map(|proxy| Hop { workload: proxy.name.clone(), port: proxy.port }).collect(),
        reaches,
        obstacle: (reason.as_ref())
            .and_then(|reason| reason.obstacle(&probe.from.name, !connections.is_empty())),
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
    Prediction { answer, reason, connections, hops, early_connections }
}
