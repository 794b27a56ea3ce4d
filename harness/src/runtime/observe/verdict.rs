//! Derives the verdict from a request's log lines and from what its caller saw.
//!
//! A verdict needs Envoy's own reason for it. A closed connection or a 403 alone proves nothing.

use super::hops::Crossing;
use crate::model::{
    Answer, Arrival, DryRun, Fault, FaultKind, Hop, Observation, Obstacle, Protocol, Received,
    Rewritten, RuleRef, Text, Verdict, ZTUNNEL_PREFIX,
};
use crate::runtime::client::ClientResult;
use crate::runtime::rig::{
    APPLICATION_HEADER, AccessLogEntry, Goal, ListenerRole, PROTOCOL_ERROR, RouteMark, Upstream,
};

const NORMALIZATION_FAILED: &str = "path_normalization_failed";

/// What the caller saw, as far as it matters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ClientSummary {
    status: Option<u16>,
    grpc_status: Option<u32>,
    body: Option<Text>,
    from_application: bool,
    pub no_handshake: bool,
    /// Why there was no reply.
    failure: Option<Text>,
}

impl ClientSummary {
    pub fn of(result: &ClientResult, protocol: Protocol) -> Self {
        let reply = match result {
            ClientResult::Reply(reply) => reply,
            ClientResult::Closed(error) | ClientResult::NoHandshake(error) => {
                let no_handshake = matches!(result, ClientResult::NoHandshake(_));
                let failure = Some(error.to_string().into());
                return Self { no_handshake, failure, ..Self::default() };
            }
        };
        let from_application = reply.header(APPLICATION_HEADER).is_some();
        if !protocol.is_http() {
            return Self { from_application, ..Self::default() };
        }
        let grpc = reply.header("content-type") == Some("application/grpc");
        Self {
            status: Some(reply.status),
            grpc_status: reply
                .header("grpc-status")
                .filter(|_| grpc)
                .and_then(|code| code.parse().ok()),
            body: (!reply.body.is_empty()).then(|| String::from_utf8_lossy(&reply.body).into()),
            from_application,
            ..Self::default()
        }
    }

    /// The summary of an application's reply, for a request that was sent by hand.
    pub fn of_application() -> Self {
        Self { from_application: true, ..Self::default() }
    }
}

/// What one listener did.
#[derive(PartialEq, Eq)]
pub(super) enum HopResult<'a> {
    Answered,
    /// The application got the request, and closed the stream because it was malformed.
    HungUp,
    /// With the name of the RBAC policy that decided, if one did.
    Stopped(Verdict, Option<&'a str>),
    Forwarded,
    /// It connected to the next listener, and refused that one's certificate.
    RefusedServer,
    Unknown,
}

impl<'a> HopResult<'a> {
    /// `no_handshake` says that the caller's own TLS was answered in plaintext.
    pub fn of(crossing: &Crossing<'a>, no_handshake: bool) -> Self {
        let (entry, stopped) = (&*crossing.line.entry, |verdict| Self::Stopped(verdict, None));
        let details = entry.details.as_deref().unwrap_or_default();
        let failure = entry.upstream_failure.as_deref().unwrap_or_default();
        if let Some(name) = details.strip_prefix("rbac_access_denied_matched_policy[") {
            return Self::Stopped(
                Verdict::Deny,
                name.strip_suffix(']').filter(|name| *name != "none"),
            );
        }
        match (details, crossing.role) {
            ("ext_authz_denied" | "ext_authz_error", _) => {
                Self::Stopped(Verdict::Deny, entry.asked_by.as_deref())
            }
            _ if details.starts_with("jwt_authn_access_denied") => stopped(Verdict::BadToken),
            // The application found a second handshake inside the first.
            (_, ListenerRole::StandIn) if entry.of_request && no_handshake => {
                stopped(Verdict::Refused)
            }
            (_, ListenerRole::StandIn)
                if details.starts_with("http2.") && is_rejection(details) =>
            {
                Self::HungUp
            }
            (_, ListenerRole::StandIn) if entry.of_request => Self::Answered,
            ("direct_response", _) if entry.route == Some(RouteMark::Application) => Self::Answered,
            ("direct_response", _) if entry.route == Some(RouteMark::Refuses) => {
                stopped(Verdict::Refused)
            }
            ("direct_response" | "cors_response" | "fault_filter_abort", _) => {
                stopped(Verdict::Answered)
            }
            ("route_not_found" | "cluster_not_found", _) => stopped(Verdict::NoRoute),
            _ if entry.of_request && is_rejection(details) => stopped(Verdict::BadRequest),
            (PROTOCOL_ERROR, ListenerRole::Server) => stopped(Verdict::BadRequest),
            _ if failure.contains("CERTIFICATE_VERIFY_FAILED") => Self::RefusedServer,
            ("filter_chain_not_found", _) => stopped(Verdict::Refused),
            _ if entry.handshake_failure.as_deref().is_some_and(is_refusal) => {
                stopped(Verdict::Refused)
            }
            _ => match crossing.upstream {
                Some(Upstream::Listener { .. }) => Self::Forwarded,
                Some(Upstream::BlackHole) => stopped(Verdict::Refused),
                Some(Upstream::NoEndpoint) => stopped(Verdict::NoRoute),
                Some(Upstream::OutOfScope) | None => Self::Unknown,
            },
        }
    }
}

/// The observation of a request with that `goal`. `unused` are the proxies beyond its last
/// crossing that got only a connection. `authorizer_called` is left for the caller to fill in.
pub(super) fn observation(
    crossings: &[Crossing],
    unused: &[Crossing],
    goal: &Goal,
    client: &ClientSummary,
) -> Result<Observation, Fault> {
    let Some(last) = crossings.last() else { return Err(unexplained(client, None)) };
    let (entry, result) = (&*last.line.entry, HopResult::of(last, client.no_handshake));
    // A handshake that a proxy gave up went as far as the one that answered it.
    let mut handshakes =
        unused.split_inclusive(|proxy| proxy.line.entry.handshake_failure.is_some());
    let refused =
        handshakes.next().filter(|_| result == HopResult::RefusedServer).unwrap_or_default();
    let entries = || crossings.iter().chain(refused).map(|crossing| &*crossing.line.entry);
    let mut crossed =
        crossings.iter().filter(|crossing| crossing.role != ListenerRole::CallerSidecar);
    let is_meant = goal.workloads.is_empty()
        || crossed.any(|crossing| goal.workloads.contains(crossing.workload));
    let (verdict, rbac_policy, detail) = match result {
        HopResult::Answered | HopResult::HungUp if !is_meant => (Verdict::NoRoute, None, None),
        HopResult::Answered | HopResult::HungUp => {
            (Verdict::Allow, entries().rev().find_map(|entry| entry.allowed_by.as_deref()), None)
        }
        // The codec rejected a proxy's TLS handshake, not a request.
        HopResult::Stopped(Verdict::BadRequest, _) if entries().any(met_plaintext) => {
            (Verdict::Refused, None, entry.details.as_ref())
        }
        HopResult::Stopped(verdict, name) => {
            (verdict, name, entry.handshake_failure.as_ref().or(entry.details.as_ref()))
        }
        HopResult::RefusedServer => (Verdict::Refused, None, entry.upstream_failure.as_ref()),
        HopResult::Forwarded | HopResult::Unknown => return Err(unexplained(client, Some(last))),
    };
    // The caller must have the application's reply exactly when Envoy says that it gave one.
    let is_reached = matches!(result, HopResult::Answered | HopResult::HungUp);
    if result != HopResult::HungUp && client.from_application != is_reached {
        return Err(unexplained(client, Some(last)));
    }
    let hops = crossings.iter().chain(refused).filter_map(hop).collect();
    let of_ztunnel = rbac_policy.and_then(|name| name.strip_prefix(ZTUNNEL_PREFIX));
    let rule = of_ztunnel.or(rbac_policy).and_then(RuleRef::from_rbac_policy);
    let ztunnel_policy = of_ztunnel.and(rule.as_ref()).map(|rule| rule.policy.clone());
    let mut observation = Observation {
        entry: rbac_policy.filter(|_| rule.is_none()).map(Text::from),
        body: client.body.clone(),
        links: super::hops::links(crossings),
        detail: detail.cloned(),
        answer: Answer {
            verdict,
            status: client.status,
            grpc_status: client.grpc_status,
            rule,
            simulated: None,
            dry_run: entries().map(|entry| entry.dry_run).max().unwrap_or(DryRun::None),
            audit: entries().any(|entry| entry.audit),
            authorizer_called: false,
            at: (!is_reached).then(|| last.workload.clone()),
            hops,
            reaches: is_reached.then(|| last.workload.clone()),
            arrival: is_reached.then(|| arrival(crossings, last, goal)),
            obstacle: (!is_reached).then(|| obstacle(last, &result, verdict)),
        },
    };
    if crossings.iter().chain(refused).any(|crossing| crossing.is_ztunnel) {
        observation.answer.mark_ztunnel(ztunnel_policy);
    }
    Ok(observation)
}

/// A caller's own sidecar counts only if it rewrote the request.
fn hop(crossing: &Crossing) -> Option<Hop> {
    let entry = &*crossing.line.entry;
    let is_sent_on =
        matches!(HopResult::of(crossing, false), HopResult::Forwarded | HopResult::RefusedServer);
    let rewrite = entry.route.zip(entry.last_state.as_ref()).filter(|_| is_sent_on);
    let rewrote = rewrite.map_or_else(Rewritten::default, |(route, sent)| {
        Rewritten::new(
            route.rewrites_path().then_some(&sent.path),
            route.rewrites_host().then_some(&sent.host),
        )
    });
    let is_outbound = crossing.role == ListenerRole::CallerSidecar;
    let counts = crossing.role == ListenerRole::Server || is_outbound && !rewrote.is_nothing();
    counts.then(|| Hop {
        workload: crossing.workload.clone(),
        port: entry.port,
        is_outbound,
        rewrote,
    })
}

/// `last` is the listener that answered for the application.
fn arrival(crossings: &[Crossing], last: &Crossing, goal: &Goal) -> Arrival {
    let entry = &*last.line.entry;
    let state =
        entry.last_state.as_ref().filter(|_| !entry.details.as_deref().is_some_and(is_rejection));
    let received = goal.watched.as_ref().zip(state).map(|(watched, state)| {
        let mut received = Received::clone(state);
        received.headers.retain(|name, _| watched.contains(name));
        received.into()
    });
    // A stand-in behind its workload's own proxy does not see the container port.
    let own_proxy = crossings.iter().find(|crossing| {
        matches!(crossing.upstream, Some(Upstream::Listener { workload: None, .. }))
    });
    Arrival {
        port: own_proxy.unwrap_or(last).line.entry.port,
        is_named: goal.is_named && goal.workloads.contains(last.workload),
        received,
    }
}

/// `result` is what the `last` listener did, and `verdict` what all the listeners add up to.
fn obstacle(last: &Crossing, result: &HopResult, verdict: Verdict) -> Obstacle {
    let is_rejected = matches!(result, HopResult::Stopped(Verdict::BadRequest, _));
    let is_parsed = last.line.entry.details.as_deref() == Some(NORMALIZATION_FAILED);
    match last.role {
        _ if is_rejected && verdict == Verdict::Refused => Obstacle::TlsMismatch,
        _ if is_rejected && !is_parsed => Obstacle::Unparsable,
        ListenerRole::CallerSidecar => Obstacle::CallerSidecar,
        ListenerRole::Server => Obstacle::Configuration,
        ListenerRole::StandIn => Obstacle::TlsMismatch,
    }
}

/// Whether a proxy's own handshake was answered in plaintext.
fn met_plaintext(entry: &AccessLogEntry) -> bool {
    entry
        .upstream_failure
        .as_deref()
        .is_some_and(|failure| failure.contains("WRONG_VERSION_NUMBER"))
}

/// Whether the codec or the checks ahead of all filters gave this reason.
fn is_rejection(details: &str) -> bool {
    let codec = details.starts_with("http1.") || details.starts_with("http2.");
    let checks = ["http.invalid_authority", NORMALIZATION_FAILED, "query_missing_content_type"];
    let peer_gave_up = matches!(details, "http2.remote_reset" | "http2.remote_refuse");
    codec && !peer_gave_up || checks.contains(&details)
}

/// Whether a handshake failed because of the caller: a bad certificate, none, or no TLS. Any other
/// reason, such as no shared cipher, is a fault of the rig.
fn is_refusal(failure: &str) -> bool {
    const REASONS: [&str; 4] = [
        "CERTIFICATE_VERIFY_FAILED",
        "PEER_DID_NOT_RETURN_A_CERTIFICATE",
        "WRONG_VERSION_NUMBER",
        "HTTP_REQUEST",
    ];
    REASONS.iter().any(|reason| failure.contains(reason))
}

fn unexplained(client: &ClientSummary, last: Option<&Crossing>) -> Fault {
    if last.is_some_and(|last| last.upstream == Some(&Upstream::OutOfScope)) {
        let message = "the Host names another Service, whose proxies are not loaded; \
                       add a request with that `host` to the case";
        return Fault::new(FaultKind::Unexplained, message);
    }
    let got = match (&client.failure, client.status) {
        (Some(failure), _) => format!("no reply ({failure})"),
        _ if client.from_application => "the application's reply".into(),
        (None, Some(status)) => format!("status {status}"),
        (None, None) => "a reply".into(),
    };
    let reason = last.map(|last| &last.line.entry).and_then(|entry| {
        entry
            .handshake_failure
            .as_ref()
            .or(entry.details.as_ref())
            .or(entry.upstream_failure.as_ref())
    });
    let envoy = reason.map_or("no reason".into(), |reason| format!("`{reason}`"));
    Fault::new(FaultKind::Unexplained, format!("the caller got {got} and Envoy recorded {envoy}"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::runtime::observe::hops::LogLine;
    use crate::runtime::rig::Rig;

    /// Reads one line of the sidecar of `web`. `columns` start at the details.
    fn verdict(
        kind: &str,
        columns: &str,
        to: &str,
        client: &ClientSummary,
    ) -> Result<Verdict, FaultKind> {
        let entry =
            AccessLogEntry::parse(&format!("1\t0\t{kind}\t80\t{columns}{}", "\t-".repeat(10)));
        let line = LogLine { entry: entry.unwrap().into(), calls: 0, request: None };
        let (rig, web) = (Rig::of_one_server(), "web".into());
        let observed = observation(
            &[Crossing::new(&rig, &web, &line)],
            &[],
            &Goal { workloads: vec![to.into()], ..Goal::default() },
            client,
        );
        observed.map(|observed| observed.answer.verdict).map_err(|fault| fault.kind)
    }

    #[rstest]
    #[case::denial("closing", "-\trbac_access_denied_matched_policy[none]", Ok(Verdict::Deny))]
    #[case::no_chain("closing", "filter_chain_not_found", Ok(Verdict::Refused))]
    #[case::bad_certificate(
        "closing",
        "-\t-\t-\t-\tTLS_error:CERTIFICATE_VERIFY_FAILED",
        Ok(Verdict::Refused)
    )]
    #[case::close_without_a_reason("closing", "-", Err(FaultKind::Unexplained))]
    #[case::ciphers_that_disagree(
        "closing",
        "-\t-\t-\t-\tTLS_error:NO_SHARED_CIPHER",
        Err(FaultKind::Unexplained)
    )]
    #[case::dead_upstream("closing", "-\t-\t-\t-\t-\tlistener-1", Err(FaultKind::Unexplained))]
    #[case::another_403("request", "upgrade_failed", Err(FaultKind::Unexplained))]
    #[case::answer_that_never_came(
        "request",
        "direct_response\t-\tapplication",
        Err(FaultKind::Unexplained)
    )]
    #[case::a_routes_own_answer("request", "direct_response\t-\tplain", Ok(Verdict::Answered))]
    fn no_reply_is_a_verdict_only_with_a_reason(
        #[case] kind: &str,
        #[case] columns: &str,
        #[case] wanted: Result<Verdict, FaultKind>,
    ) {
        assert_eq!(verdict(kind, columns, "web", &ClientSummary::default()), wanted);
    }

    #[rstest]
    #[case::from_the_target("direct_response\t-\tapplication", "web", Ok(Verdict::Allow))]
    #[case::from_another_workload(
        "direct_response\t-\tapplication",
        "orders",
        Ok(Verdict::NoRoute)
    )]
    #[case::after_a_denial(
        "rbac_access_denied_matched_policy[none]",
        "web",
        Err(FaultKind::Unexplained)
    )]
    fn an_applications_reply_allows_only_when_envoy_agrees(
        #[case] details: &str,
        #[case] to: &str,
        #[case] wanted: Result<Verdict, FaultKind>,
    ) {
        assert_eq!(verdict("request", details, to, &ClientSummary::of_application()), wanted);
    }
}
