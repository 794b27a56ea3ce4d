//! What a probe's records and its caller's view add up to.
//!
//! A verdict needs Envoy's own reason for it. A closed connection or a 403 alone proves nothing.

use super::access_log::{ConnectionLog, Entry};
use crate::model::{Answer, DryRun, Fault, FaultKind, Observation, Protocol, Text, Verdict};
use crate::runtime::client::ClientResult;
use crate::runtime::rig::{APPLICATION_HEADER, AccessLogEntry, Course, StationRole, entry_rule};

/// What the caller saw, as far as it matters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ClientSummary {
    status: Option<u16>,
    grpc_status: Option<u32>,
    body: Option<Text>,
    from_application: bool,
    no_handshake: bool,
    /// Why there was no reply.
    trouble: Option<Text>,
}

impl ClientSummary {
    pub fn of(seen: &ClientResult, protocol: Protocol) -> Self {
        let reply = match seen {
            ClientResult::Reply(reply) => reply,
            ClientResult::Closed(error) | ClientResult::NoHandshake(error) => {
                let no_handshake = matches!(seen, ClientResult::NoHandshake(_));
                let trouble = Some(error.to_string().into());
                return Self { no_handshake, trouble, ..Self::default() };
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
                .and_then(|it| it.parse().ok()),
            body: (!reply.body.is_empty()).then(|| String::from_utf8_lossy(&reply.body).into()),
            from_application,
            ..Self::default()
        }
    }

    /// What the application's own reply is, for a caller that is not a probe.
    pub fn of_application() -> Self {
        Self { from_application: true, ..Self::default() }
    }
}

/// What one listener did.
pub(super) enum HopResult<'a> {
    Answered,
    /// The application got the request, and found it too broken to answer.
    HungUp,
    Stopped(Verdict, Option<&'a str>),
    /// It dialled the next listener, and perhaps refused that one's certificate.
    Forwarded {
        refused_server: bool,
    },
    Unknown,
}

/// A finished reading, and how many authorizer calls the log held by then.
pub(super) struct Reading {
    pub observation: Result<Observation, Fault>,
    pub calls: u64,
}

/// Reads the `turn`-th request of a connection. `None` while a line is still to come.
pub(super) fn read(
    course: &Course,
    page: &ConnectionLog,
    turn: usize,
    saw: &ClientSummary,
) -> Option<Reading> {
    let mut answer = Answer {
        verdict: Verdict::Allow,
        status: saw.status,
        grpc_status: saw.grpc_status,
        rule: None,
        dry_run: DryRun::None,
        audit: false,
        authorizer_called: false,
        at: None,
    };
    let (mut calls, mut allowed_by, mut end, mut last) = (0, None, None, None);
    let mut hung_up = false;
    let mut stations = course.stations.iter();
    for station in stations.by_ref() {
        let Entry { record, calls: so_far } = entry(page, station.slot, turn)?;
        calls = calls.max(*so_far);
        // Past a refusal, a proxy judges only an empty connection.
        if end.is_none() {
            answer.dry_run = answer.dry_run.max(record.dry_run);
            answer.audit |= record.audit;
        }
        allowed_by = record.allowed_by.as_deref().or(allowed_by);
        last = Some(record);
        let at = Some(&station.name);
        match deed(record, station.role, saw) {
            // The next listener will log a failed handshake, but this one is who gave up.
            HopResult::Forwarded { refused_server: true } => {
                end = end.or(Some((Verdict::Refused, None, at, record.upstream_failure.as_ref())));
                continue;
            }
            HopResult::Forwarded { .. } => continue,
            HopResult::HungUp => {
                hung_up = true;
                end = end.or(Some((Verdict::Allow, allowed_by, None, None)));
            }
            HopResult::Answered => end = end.or(Some((Verdict::Allow, allowed_by, None, None))),
            HopResult::Stopped(verdict, rule) => {
                let detail = record.handshake_failure.as_ref().or(record.details.as_ref());
                end = end.or(Some((verdict, rule, at, detail)));
            }
            HopResult::Unknown => {}
        }
        break;
    }
    // A TCP proxy has connected onward before it denies, and the next proxy judges that connection.
    if last.is_some_and(|record| {
        !record.of_request && record.upstream.is_some() && !record.black_holed()
    }) && let Some(next) = stations.next().filter(|next| next.role == StationRole::Guard)
    {
        calls = calls.max(entry(page, next.slot, turn)?.calls);
    }
    let observation = match end {
        Some((verdict, name, at, detail))
            if (saw.from_application || hung_up) == (verdict == Verdict::Allow) =>
        {
            let rule = name.and_then(entry_rule);
            let entry = name.filter(|_| rule.is_none()).map(Text::from);
            let answer = Answer { verdict, rule, at: at.cloned(), ..answer };
            Ok(Observation { answer, body: saw.body.clone(), detail: detail.cloned(), entry })
        }
        _ => Err(unexplained(saw, last.map(|record| &**record))),
    };
    Some(Reading { observation, calls })
}

/// A listener's line for the request, or, if its connection ended without one, for that.
fn entry(page: &ConnectionLog, slot: usize, turn: usize) -> Option<&Entry> {
    let here = |entry: &&Entry| entry.record.slot == slot;
    // Only a connection that crosses one listener carries more than one request.
    let request = if turn == 0 { page.requests.iter().find(here) } else { page.requests.get(turn) };
    request.or_else(|| page.closings.iter().find(here))
}

pub(super) fn deed<'a>(
    record: &'a AccessLogEntry,
    role: StationRole,
    saw: &ClientSummary,
) -> HopResult<'a> {
    let stopped = |verdict| HopResult::Stopped(verdict, None);
    let details = record.details.as_deref().unwrap_or_default();
    let failure = record.upstream_failure.as_deref().unwrap_or_default();
    if let Some(name) = details.strip_prefix("rbac_access_denied_matched_policy[") {
        return HopResult::Stopped(
            Verdict::Deny,
            name.strip_suffix(']').filter(|name| *name != "none"),
        );
    }
    match (details, role) {
        ("ext_authz_denied" | "ext_authz_error", _) => {
            HopResult::Stopped(Verdict::Deny, record.asked_by.as_deref())
        }
        _ if details.starts_with("jwt_authn_access_denied") => stopped(Verdict::BadToken),
        // The application found a second handshake inside the first.
        (_, StationRole::Application) if record.of_request && saw.no_handshake => {
            stopped(Verdict::Refused)
        }
        (_, StationRole::Application) if details.starts_with("http2.") && is_rejection(details) => {
            HopResult::HungUp
        }
        (_, StationRole::Application) if record.of_request => HopResult::Answered,
        ("direct_response", StationRole::Guard) => HopResult::Answered,
        ("direct_response", StationRole::CallerSidecar) => stopped(Verdict::Refused),
        _ if record.of_request && is_rejection(details) => stopped(Verdict::BadRequest),
        _ if failure.contains("CERTIFICATE_VERIFY_FAILED") => {
            HopResult::Forwarded { refused_server: true }
        }
        ("filter_chain_not_found", _) => stopped(Verdict::Refused),
        _ if record.handshake_failure.as_deref().is_some_and(is_refusal) => {
            stopped(Verdict::Refused)
        }
        (_, StationRole::CallerSidecar) if record.black_holed() => stopped(Verdict::Refused),
        _ if record.upstream.is_some() => HopResult::Forwarded { refused_server: false },
        _ => HopResult::Unknown,
    }
}

/// Whether the codec or the checks ahead of all filters gave this reason.
fn is_rejection(details: &str) -> bool {
    let codec = details.starts_with("http1.") || details.starts_with("http2.");
    let checks = [
        "http.invalid_authority",
        "path_normalization_failed",
        "query_missing_content_type",
        "route_not_found",
    ];
    let peer_gave_up = matches!(details, "http2.remote_reset" | "http2.remote_refuse");
    codec && !peer_gave_up || checks.contains(&details)
}

/// Whether a handshake failed for what the caller brought: a bad certificate, none, or no TLS.
/// Any other reason, such as ciphers that do not agree, is the rig's own fault.
fn is_refusal(failure: &str) -> bool {
    const REASONS: [&str; 4] = [
        "CERTIFICATE_VERIFY_FAILED",
        "PEER_DID_NOT_RETURN_A_CERTIFICATE",
        "WRONG_VERSION_NUMBER",
        "HTTP_REQUEST",
    ];
    REASONS.iter().any(|reason| failure.contains(reason))
}

fn unexplained(saw: &ClientSummary, record: Option<&AccessLogEntry>) -> Fault {
    let client = match (&saw.trouble, saw.status) {
        (Some(trouble), _) => format!("no reply ({trouble})"),
        _ if saw.from_application => "the application's reply".into(),
        (None, Some(status)) => format!("status {status}"),
        (None, None) => "a reply".into(),
    };
    let reason = record.and_then(|it| {
        it.handshake_failure.as_ref().or(it.details.as_ref()).or(it.upstream_failure.as_ref())
    });
    let envoy = reason.map_or("no reason".into(), |reason| format!("`{reason}`"));
    let message = format!("the caller got {client} and Envoy recorded {envoy}");
    Fault::new(FaultKind::Unexplained, message)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::runtime::rig::Station;

    /// Reads one line of a destination's sidecar. `columns` start at the details.
    fn verdict(kind: &str, columns: &str, saw: &ClientSummary) -> Result<Verdict, FaultKind> {
        let record = AccessLogEntry::parse(&format!("1\t0\t{kind}\t{columns}{}", "\t-".repeat(9)));
        let entries = vec![Entry { record: record.unwrap().into(), calls: 0 }];
        let page = match kind {
            "request" => ConnectionLog { requests: entries, ..ConnectionLog::default() },
            _ => ConnectionLog { closings: entries, ..ConnectionLog::default() },
        };
        let station = Station { slot: 0, name: "web".into(), role: StationRole::Guard };
        let reading = read(&Course { stations: vec![station], asks: false }, &page, 0, saw);
        reading.unwrap().observation.map(|it| it.answer.verdict).map_err(|fault| fault.kind)
    }

    #[rstest]
    #[case::denial("closing", "-\trbac_access_denied_matched_policy[none]", Ok(Verdict::Deny))]
    #[case::no_chain("closing", "filter_chain_not_found", Ok(Verdict::Refused))]
    #[case::bad_certificate(
        "closing",
        "-\t-\t-\tTLS_error:CERTIFICATE_VERIFY_FAILED",
        Ok(Verdict::Refused)
    )]
    #[case::close_without_a_reason("closing", "-", Err(FaultKind::Unexplained))]
    #[case::ciphers_that_disagree(
        "closing",
        "-\t-\t-\tTLS_error:NO_SHARED_CIPHER",
        Err(FaultKind::Unexplained)
    )]
    #[case::dead_upstream("closing", "-\t-\t-\t-\tslot-1", Err(FaultKind::Unexplained))]
    #[case::another_403("request", "upgrade_failed", Err(FaultKind::Unexplained))]
    #[case::answer_that_never_came("request", "direct_response", Err(FaultKind::Unexplained))]
    fn no_reply_is_a_verdict_only_with_a_reason(
        #[case] kind: &str,
        #[case] columns: &str,
        #[case] wanted: Result<Verdict, FaultKind>,
    ) {
        assert_eq!(verdict(kind, columns, &ClientSummary::default()), wanted);
    }

    #[test]
    fn a_denial_that_reached_the_application_is_no_verdict() {
        let saw = ClientSummary { from_application: true, ..ClientSummary::default() };
        let read = verdict("request", "rbac_access_denied_matched_policy[none]", &saw);
        assert_eq!(read, Err(FaultKind::Unexplained));
    }
}
