//! What the listeners log about each probe, and how those lines and the counters are read back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::SocketAddrV4;

use serde_json::Value;

use super::entry_listener::CONNECTION_STATE;
use super::{ListenerId, RequestColumns, RigOptions};
use crate::model::{DryRun, Keyword, Received, Text, WorkloadId, without_token};
use crate::runtime::envoy::log_sink;

pub(super) const SHADOW_ALLOW_PREFIX: &str = "meshverdict_shadow_allow_";
/// The response flag of a connection whose bytes the HTTP codec rejected.
pub(crate) const PROTOCOL_ERROR: &str = "DPE";
const CUSTOM_PREFIX: &str = "istio_ext_authz_";
const SHARED_PREFIX: &str = "shared";
const HTTP_RBAC: &str = "envoy.filters.http.rbac";
const AUTHORIZER_LINE: &str = "authorizer";
/// Comes before each column of [`last_state`]. No path or header that Envoy accepts has it.
const UNIT_SEPARATOR: char = '\x1f';

crate::model::keywords! {
    /// The names that the rig gives routes, so that the log tells their kinds apart.
    RouteMark {
        Plain = "plain",
        /// It answers in the place of the workload's application.
        Application = "application",
        /// A REGISTRY_ONLY sidecar's route for unknown hosts.
        Refuses = "refuses",
        RewritesPath = "rewrites-path",
        RewritesHost = "rewrites-host",
        RewritesBoth = "rewrites-both",
    }
}

impl RouteMark {
    pub fn rewrites_path(self) -> bool {
        matches!(self, Self::RewritesPath | Self::RewritesBoth)
    }

    pub fn rewrites_host(self) -> bool {
        matches!(self, Self::RewritesHost | Self::RewritesBoth)
    }
}

/// A case's number on one Envoy. Counters of one name live on across updates, so none is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CaseId(pub u64);

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "case{}", self.0)
    }
}

/// Whom a counter counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CounterOwner {
    Workload(WorkloadId),
    /// Whichever of several workloads uses this listener at the time.
    Shared(ListenerId),
}

impl CaseId {
    pub(super) fn stat_prefix(self, owner: CounterOwner, real_prefix: &str) -> String {
        match owner {
            CounterOwner::Workload(id) => format!("{self}.{}.{real_prefix}", id.0),
            CounterOwner::Shared(id) => format!("{self}.{SHARED_PREFIX}{}.{real_prefix}", id.0),
        }
    }

    /// The owner of one of this case's RBAC counters, and the name that a real proxy would give it.
    pub fn read_counter(self, name: &str) -> Option<(CounterOwner, String)> {
        let (family, rest) = name.strip_prefix("http.").map_or(("", name), |rest| ("http.", rest));
        let (owner, rest) = rest.strip_prefix(&format!("{self}."))?.split_once('.')?;
        let owner = match owner.strip_prefix(SHARED_PREFIX) {
            Some(listener) => CounterOwner::Shared(ListenerId(listener.parse().ok()?)),
            None => CounterOwner::Workload(WorkloadId(owner.parse().ok()?)),
        };
        let wanted = rest.contains(".rbac.") && !rest.contains(SHADOW_ALLOW_PREFIX);
        wanted.then(|| (owner, format!("{family}{rest}")))
    }
}

/// The dynamic metadata in which a chain's filters record their results.
#[derive(Clone, Debug, Default)]
pub(super) struct MetadataKeys {
    namespace: &'static str,
    /// Where the matching ALLOW rule is recorded: the prefix of the shadow copy of the ALLOW rules,
    /// or `""` if Envoy records the rule itself.
    pub allowed_by: Option<&'static str>,
    pub audit: bool,
    custom: bool,
    dry_runs: Vec<String>,
}

impl MetadataKeys {
    pub fn of_http_filters() -> Self {
        Self { namespace: HTTP_RBAC, ..Self::default() }
    }

    pub fn of_network_filters() -> Self {
        Self { namespace: "envoy.filters.network.rbac", ..Self::default() }
    }

    pub fn is_http(&self) -> bool {
        self.namespace == HTTP_RBAC
    }

    pub fn add_shadow(&mut self, prefix: &str) {
        if prefix == CUSTOM_PREFIX {
            self.custom = true;
        } else if !self.dry_runs.iter().any(|known| known == prefix) {
            self.dry_runs.push(prefix.into());
        }
    }

    /// Empty where no filter would fill them, because each lookup costs time on every request.
    fn columns(&self) -> String {
        let read = |key: &str| format!("%DYNAMIC_METADATA({}:{key})%", self.namespace);
        let shadow_rule = |prefix: &str| read(&format!("{prefix}shadow_effective_policy_id"));
        let allowed_by = self.allowed_by.map(|prefix| match prefix {
            "" => read("enforced_effective_policy_id"),
            _ => shadow_rule(prefix),
        });
        let asked_by = self.custom.then(|| shadow_rule(CUSTOM_PREFIX));
        let audit = self.audit.then(|| "%DYNAMIC_METADATA(envoy.common:access_log_hint)%".into());
        let dry_runs =
            self.dry_runs.iter().map(|prefix| read(&format!("{prefix}shadow_engine_result")));
        let columns = [allowed_by, asked_by, audit].map(Option::unwrap_or_default);
        columns.into_iter().chain(dry_runs).collect::<Vec<_>>().join("\t")
    }
}

const UPSTREAM: &str = "%UPSTREAM_CLUSTER%\t%UPSTREAM_TRANSPORT_FAILURE_REASON%";

fn line(
    kind: &str,
    rig: RigOptions,
    id: ListenerId,
    columns: [&str; 3],
    keys: &MetadataKeys,
    last: &str,
) -> Value {
    let (case, listener) = (rig.case.0, id.0);
    let (columns, keys) = (columns.join("\t"), keys.columns());
    let request = if rig.is_by_hand { RequestColumns::FORMAT } else { "" };
    log_sink(&format!(
        "%FILTER_STATE({CONNECTION_STATE}:PLAIN)%\t{case}\t{listener}\t{kind}\t\
         %DOWNSTREAM_LOCAL_PORT%\t{columns}\t{keys}{last}{request}"
    ))
}

/// An HTTP chain's line for each request.
pub(super) fn request_log(
    rig: RigOptions,
    id: ListenerId,
    keys: &MetadataKeys,
    forwards: bool,
    last: &str,
) -> Value {
    let upstream = if forwards { UPSTREAM } else { "\t" };
    line(
        "request",
        rig,
        id,
        ["%RESPONSE_CODE_DETAILS%\t\t%ROUTE_NAME%", "\t", upstream],
        keys,
        last,
    )
}

/// The columns for the request as a listener leaves it, where a route `rewrites` it or a probe
/// watches for it. Without them, many requests have the same line.
pub(super) fn last_state(rewrites: bool, watched: Option<&BTreeSet<Text>>) -> String {
    // Only CEL gives all the lines of a header, and tells an empty one from none.
    let header = |name| {
        format!(
            "{name}%CEL('{name}' in request.headers ? '=' : ' ')%%CEL(request.headers['{name}'])%"
        )
    };
    let target =
        ["%REQ(:PATH)%", "%REQ(:AUTHORITY)%"].into_iter().filter(|_| rewrites || watched.is_some());
    let columns = target.map(String::from).chain(watched.into_iter().flatten().map(header));
    columns.map(|column| format!("{UNIT_SEPARATOR}{column}")).collect()
}

/// A listener's line for each connection, which is that connection's last.
pub(super) fn closing_log(rig: RigOptions, id: ListenerId, keys: &MetadataKeys) -> Value {
    line("closing", rig, id, OF_CONNECTION, keys, "")
}

/// The line of a tunnel's end. If the handshake fails, it stands for that of the listener `behind`.
pub(super) fn tunnel_log(rig: RigOptions, behind: ListenerId) -> Value {
    line("tunnel", rig, behind, OF_CONNECTION, &MetadataKeys::default(), "")
}

const OF_CONNECTION: [&str; 3] = [
    "%RESPONSE_CODE_DETAILS%\t%CONNECTION_TERMINATION_DETAILS%\t%RESPONSE_FLAGS%",
    "%DOWNSTREAM_HANDSHAKE_DURATION%\t%DOWNSTREAM_TRANSPORT_FAILURE_REASON%",
    UPSTREAM,
];

/// An authorizer's line for each call. It does not identify the request.
pub(super) fn authorizer_log() -> Value {
    log_sink(AUTHORIZER_LINE)
}

/// A line of Envoy's log.
pub(crate) enum Line<'a> {
    AuthorizerCalled,
    /// `text` is the same for many probes, so it is parsed separately into an [`AccessLogEntry`].
    Entry {
        connection: u32,
        text: &'a str,
    },
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if text == AUTHORIZER_LINE {
            return Some(Self::AuthorizerCalled);
        }
        let (connection, text) = text.split_once('\t')?;
        let connection = connection.parse::<SocketAddrV4>().ok()?.ip().to_bits();
        Some(Self::Entry { connection, text })
    }
}

/// What one listener recorded of one request or one connection.
#[derive(Debug)]
pub(crate) struct AccessLogEntry {
    pub case: CaseId,
    pub listener: ListenerId,
    /// The port that the listener was called on.
    pub port: u16,
    pub of_request: bool,
    /// Why the request or the connection ended as it did.
    pub details: Option<Text>,
    pub route: Option<RouteMark>,
    /// The request as it was sent on or answered, if the listener logs that.
    pub last_state: Option<Received>,
    /// Why a handshake with the previous hop did not finish.
    pub handshake_failure: Option<Text>,
    /// The cluster that it was forwarded to.
    pub upstream: Option<Text>,
    pub upstream_failure: Option<Text>,
    /// The RBAC policy names of the ALLOW rule and of the CUSTOM rule that matched.
    pub allowed_by: Option<Text>,
    pub asked_by: Option<Text>,
    pub audit: bool,
    pub dry_run: DryRun,
}

impl AccessLogEntry {
    pub fn parse(text: &str) -> Option<Self> {
        let (text, last) = text.split_once(UNIT_SEPARATOR).unwrap_or((text, ""));
        let mut columns =
            text.split('\t').map(|column| (!matches!(column, "" | "-")).then_some(column));
        let (case, listener) = (columns.next()??.parse().ok()?, columns.next()??.parse().ok()?);
        let kind = columns.next()??;
        let of_request = kind == "request";
        let port = columns.next()??.parse().ok()?;
        let (details, termination) = (columns.next()?, columns.next()?);
        // The mark of a request's route, or a connection's response flags.
        let marks = columns.next()?;
        let route = marks.and_then(RouteMark::from_keyword);
        let protocol_error = marks.filter(|flags| *flags == PROTOCOL_ERROR);
        let (handshake_done, tls_failure) = (columns.next()?.is_some(), columns.next()?);
        if kind == "tunnel" && handshake_done {
            return None;
        }
        let mut next = || columns.next().map(|column| column.map(Text::from));
        Some(Self {
            case: CaseId(case),
            listener: ListenerId(listener),
            port,
            of_request,
            route,
            last_state: read_last_state(last),
            details: termination.or(details).or(protocol_error).map(Text::from),
            // Plaintext that the TLS inspector has seen gets a reason too, spelt `TLS_error|`.
            handshake_failure: tls_failure
                .filter(|reason| !handshake_done && reason.starts_with("TLS_error:"))
                .map(Text::from),
            upstream: next()?,
            upstream_failure: next()?,
            allowed_by: next()?,
            asked_by: next()?,
            audit: next()?.as_deref() == Some("true"),
            dry_run: columns.flatten().fold(DryRun::None, |worst, result| {
                worst.max(if result == "denied" { DryRun::Deny } else { DryRun::Allow })
            }),
        })
    }
}

fn read_last_state(text: &str) -> Option<Received> {
    let mut columns = text.split(UNIT_SEPARATOR).map(without_token);
    let (path, host) = (columns.next()?.into(), columns.next()?.into());
    let header =
        |column: String| column.split_once('=').map(|(name, value)| (name.into(), value.into()));
    Some(Received { path, host, headers: BTreeMap::from_iter(columns.filter_map(header)) })
}
