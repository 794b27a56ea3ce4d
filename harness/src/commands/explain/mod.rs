//! Why one request gets its verdict: each hop, each filter, each rule and each field.
//!
//! The reasons come from the prediction. Envoy confirms the answer that they lead to.

mod causes;
pub(super) mod command;
mod edits;
mod fields;
mod network_policy;
mod promotion;
mod request_flags;
mod routes;
mod rules;
mod steps;
pub(crate) mod text;
mod transport;

use std::collections::BTreeSet;

use serde::Serialize;

pub(crate) use promotion::{Promotion, promotions};
pub(crate) use request_flags::{AuthorizerFlags, Claim, RequestFlags};

use self::network_policy::NetworkTrace;
use self::routes::{ClosestRoute, RouteTrace};
use self::rules::RuleTrace;
use self::steps::{Outcome, StepTrace};
use crate::input::objects::{Action, MtlsMode, ServerTls};
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::Span;
use crate::model::{
    Answer, Credentials, Keyword, Probe, TargetKind, Text, Verdict, Versions, WorkloadId,
    masked_host, without_token,
};
use crate::predict::{Attributes, Connection, Predictor, Reason, Sender};

/// The reasons for one predicted answer.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explanation {
    /// One sentence on what decided.
    pub reason: String,
    /// The objects and settings behind it that no rule shows.
    pub causes: Vec<String>,
    /// The rule that decided, if one did.
    pub decider: Option<RuleTrace>,
    /// After an ALLOW miss, the rule that came nearest to matching.
    pub closest: Option<RuleTrace>,
    /// For an allowed request, the DENY rule that came nearest to matching.
    pub closest_deny: Option<RuleTrace>,
    /// For `no-route`, the route that came nearest to carrying the request to `to`.
    closest_route: Option<ClosestRoute>,
    /// What the routes of the caller's own sidecar did, if any is for this request.
    caller_route: Option<RouteTrace>,
    pub hops: Vec<Hop>,
    /// The connection that a NetworkPolicy refuses, whatever the mesh does.
    #[serde(skip_serializing_if = "Option::is_none")]
    network_policy: Option<NetworkTrace>,
}

/// A workload that the request reaches.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hop {
    #[serde(skip)]
    id: WorkloadId,
    workload: Text,
    kind: WorkloadKind,
    /// The container port, which is what policies see.
    port: u16,
    /// How the connection arrives.
    transport: String,
    /// The waypoints in front of it, if the request crossed none of them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    skipped_waypoints: BTreeSet<Text>,
    /// On a sidecar.
    mtls: Option<MtlsMode>,
    /// On a gateway.
    server_tls: Option<ServerTls>,
    /// Absent, like `steps`, when no filter gets to see the request.
    sees: Option<HopAttributes>,
    steps: Vec<StepTrace>,
    /// On a gateway, unless routes are assumed.
    route: Option<RouteTrace>,
    /// The path that the previous proxy or the caller sent.
    #[serde(skip)]
    sent_path: String,
}

/// The request as a proxy's filters see it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HopAttributes {
    identity: Option<String>,
    source_ip: String,
    remote_ip: String,
    sni: Option<Text>,
    /// Absent on a TCP chain.
    http: Option<HttpAttributes>,
}

#[derive(Serialize)]
struct HttpAttributes {
    method: Text,
    host: Text,
    /// Normalized, and without its query.
    path: String,
}

/// A line of the user's files.
#[derive(Clone, Serialize)]
struct Location {
    file: String,
    line: u32,
}

impl From<&Span> for Location {
    fn from(span: &Span) -> Self {
        Self { file: span.file.name.clone(), line: span.line }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Explanation {
    pub fn of(mesh: &Mesh, probe: &Probe, versions: &Versions) -> Self {
        let predictor = Predictor::new(mesh, versions);
        let prediction = predictor.predict(probe);
        let (mut traces, mut routes) =
            (prediction.hops.iter().peekable(), prediction.routes.iter().peekable());
        let at_caller = routes.next_if(|step| step.gateway.is_none());
        let mut path =
            at_caller.and_then(|step| step.rewrote.path.clone()).unwrap_or(probe.path.clone());
        let hop = |connection: &Connection| {
            let workload = &mesh[connection.workload];
            let trace = traces.next_if(|hop| hop.workload == workload.id);
            let route = routes.next_if(|step| step.gateway == Some(workload.id));
            let sent_path = mesh.credentials.masked_path(&without_token(&path)).into_owned();
            let seen = trace.and_then(|trace| trace.attributes.path());
            path = route
                .and_then(|step| step.rewrote.path.clone())
                .or(seen.map(Text::from))
                .unwrap_or(path.clone());
            Hop {
                route: route.map(|step| RouteTrace::of(mesh, step)),
                sent_path,
                id: workload.id,
                workload: workload.short_name.clone(),
                kind: workload.kind,
                port: connection.port,
                transport: transport::describe(connection),
                skipped_waypoints: (mesh.waypoints_in_front_of(workload.id))
                    .filter(|_| !matches!(connection.sender, Sender::Waypoint))
                    .map(|waypoint| waypoint.short_name.clone())
                    .collect(),
                mtls: connection.mtls,
                server_tls: connection.server_tls,
                sees: trace.map(|trace| HopAttributes::of(trace.on_arrival(), &mesh.credentials)),
                steps: trace
                    .map_or_else(Vec::new, |trace| steps::trace(mesh, trace, &probe.authorizer)),
            }
        };
        let hops: Vec<_> = prediction.connections.iter().map(hop).collect();

        let answer = &prediction.answer;
        let steps = || hops.iter().flat_map(|hop| &hop.steps).filter(|step| !step.dry_run);
        let rules = || steps().flat_map(StepTrace::rules);
        let decider =
            answer.rule.as_ref().and_then(|id| rules().rfind(|rule| rule.is(id))).cloned();
        // ztunnel names a policy, and no rule of it.
        let of_ztunnel = |rule: &&RuleTrace| {
            answer.policy() == Some(&rule.policy) && rule.result == rules::RuleResult::Matches
        };
        let decider = decider.or_else(|| rules().rfind(of_ztunnel).cloned());
        let denying = steps().find(|step| step.outcome == Outcome::Denied);
        let closest =
            denying.filter(|_| decider.is_none()).and_then(|step| rules::closest(step.rules()));
        let allowed = answer.verdict == Verdict::Allow;
        let denies = steps().filter(|step| allowed && step.step == Action::Deny.keyword());
        let closest_deny = rules::closest(denies.flat_map(StepTrace::rules)).cloned();
        let reason = match (prediction.reason.as_ref().and_then(transport::why_stopped), denying) {
            (Some(why), _) => {
                answer.at.as_ref().map_or(why.clone(), |at| format!("at {at}, {why}"))
            }
            (None, Some(step)) => step.why_stopped(answer),
            (None, None) => why_allowed(answer, &hops),
        };
        let network_policy = prediction.network.refusal.as_ref().map(NetworkTrace::of);
        let reason =
            network_policy.as_ref().map_or(reason.clone(), |trace| trace.beside(&reason, answer));
        let causes = causes::Causes {
            mesh,
            predictor: &predictor,
            probe,
            prediction: &prediction,
            hops: &hops,
        }
        .all();
        let closest_route = prediction.routes.last().and_then(|step| {
            let goal = Some(probe.to.workloads()).filter(|_| probe.to.kind != TargetKind::Anywhere);
            match prediction.reason.as_ref()? {
                Reason::NoHost | Reason::NoRule => {
                    routes::closest(mesh, step, goal).or_else(|| routes::closest(mesh, step, None))
                }
                Reason::OtherWorkload(_) => routes::closest(mesh, step, goal),
                _ => None,
            }
        });
        let caller_route = at_caller.map(|step| RouteTrace::of(mesh, step));
        Self {
            reason,
            causes,
            decider,
            closest: closest.cloned(),
            closest_deny,
            closest_route,
            caller_route,
            hops,
            network_policy,
        }
    }

    /// One sentence for each set of dry-run rules that the request reached.
    pub fn in_shadow(&self) -> impl Iterator<Item = String> {
        let steps = self.hops.iter().flat_map(|hop| &hop.steps).filter(|step| step.dry_run);
        let reached =
            steps.filter(|step| matches!(step.outcome, Outcome::Passed | Outcome::Denied));
        reached.map(|step| format!("of the dry-run {} rules, {}", step.step, step.detail))
    }
}

fn why_allowed(answer: &Answer, hops: &[Hop]) -> String {
    let why = match answer
        .rule
        .as_ref()
        .map(ToString::to_string)
        .or(answer.policy().map(ToString::to_string))
    {
        Some(rule) => format!("no DENY rule stops it, and the ALLOW policy {rule} matches"),
        None if hops.iter().all(|hop| hop.steps.is_empty()) => {
            "no proxy on its way applies any policy".into()
        }
        None => "no DENY rule stops it, and no ALLOW policy is enforced".into(),
    };
    match answer.status {
        Some(status @ 400..) => format!("{why}; the {status} is the application's own"),
        _ => why,
    }
}

impl HopAttributes {
    fn of(attributes: &Attributes, credentials: &Credentials) -> Self {
        let http = attributes.http.as_ref().map(|http| HttpAttributes {
            method: http.method.clone(),
            host: masked_host(&http.host).into(),
            path: credentials
                .masked_path(&without_token(attributes.path().unwrap_or_default()))
                .into(),
        });
        Self {
            identity: attributes.peer.as_ref().map(ToString::to_string),
            source_ip: attributes.source.to_string(),
            remote_ip: attributes.remote.to_string(),
            sni: Some(attributes.sni.clone()).filter(|sni| !sni.is_empty()),
            http,
        }
    }
}
