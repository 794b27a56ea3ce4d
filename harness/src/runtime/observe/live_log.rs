//! Observing requests that somebody else sends, from Envoy's log alone.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::LoadedEnvoy;
use super::hops::{ConnectionLog, Crossing, LogLine, used_lines};
use super::verdict::{self, ClientSummary, HopResult};
use crate::model::{Counters, Fault, FaultKind, Network, Observation, ProxyConfigs};
use crate::runtime::rig::{
    AccessLogEntry, ConnectionEntry, Line, ListenerRole, RequestColumns, Rig, RigBuilder,
};

/// How long to wait for a connection's lines after it ends. They normally take a few milliseconds.
const TIMEOUT: Duration = Duration::from_secs(3);

/// A loaded case and its open connections. It takes over the Envoy's access log.
pub(crate) struct LiveLog<'e> {
    envoy: &'e mut LoadedEnvoy,
    pub rig: Rig,
    connections: BTreeMap<u32, LiveConnection>,
    counters: Counters,
    /// How many calls authorizers have logged, and how many of those are attributed to a request.
    calls_logged: u64,
    calls_used: u64,
}

struct LiveConnection {
    /// The index of the loopback port that it came in on, as given to [`LiveLog::admit`].
    port: usize,
    entry: ConnectionEntry,
    lines: ConnectionLog,
    /// Whether a request on it has been reported. If so, its end is not reported as well.
    is_reported: bool,
    /// Once it has ended: whether its TLS was answered in plaintext, and when to stop waiting.
    end: Option<(bool, Instant)>,
}

/// What Envoy did with one request or one connection.
pub(crate) struct LiveRequest {
    pub port: usize,
    pub request: RequestColumns,
    pub observation: Result<Observation, Fault>,
    /// The counters that have risen since the previous request, and by how much.
    pub rises: Counters,
}

impl<'e> LiveLog<'e> {
    /// Loads the listeners that `add_entries` needs.
    pub async fn begin<T>(
        envoy: &'e mut LoadedEnvoy,
        mesh: (ProxyConfigs, &Network),
        add_entries: impl FnOnce(&mut RigBuilder) -> Result<T, Fault>,
    ) -> Result<(Self, T), Fault> {
        let (rig, entries) = envoy.load(mesh, true, add_entries).await?;
        let (counters, connections) = (envoy.counters().await?, BTreeMap::new());
        Ok((Self { envoy, rig, connections, counters, calls_logged: 0, calls_used: 0 }, entries))
    }

    pub fn entry_address(&self) -> SocketAddr {
        self.envoy.envoy.entry_address()
    }

    /// Registers a new connection. Returns its number, and the PROXY header that it must start
    /// with.
    pub fn admit(&mut self, port: usize, entry: &ConnectionEntry) -> io::Result<(u32, Vec<u8>)> {
        let number = self.envoy.log.next_connection;
        self.envoy.log.next_connection += 1;
        let (lines, header) = (ConnectionLog::default(), entry.proxy_header(number)?);
        let connection =
            LiveConnection { port, entry: entry.clone(), lines, is_reported: false, end: None };
        self.connections.insert(number, connection);
        Ok((number, header))
    }

    /// Notes a connection's end. `no_handshake` says that its TLS was answered in plaintext.
    pub fn ended(&mut self, connection: u32, no_handshake: bool) {
        if let Some(connection) = self.connections.get_mut(&connection) {
            connection.end = Some((no_handshake, Instant::now() + TIMEOUT));
        }
    }

    /// Returns when [`Self::requests`] may have more to report. It is safe to cancel.
    pub async fn wait(&mut self) -> Result<(), Fault> {
        let ends = self.connections.values().filter_map(|connection| connection.end);
        let lines = self.envoy.log.chunks.recv();
        let chunk = match ends.map(|(_, deadline)| deadline).min() {
            None => lines.await,
            Some(deadline) => timeout_at(deadline, lines).await.unwrap_or(Some(Vec::new())),
        };
        let Some(chunk) = chunk else {
            let ended = Fault::new(FaultKind::Crashed, "Envoy's log ended");
            return Err(self.envoy.envoy.exit_fault().await.unwrap_or(ended));
        };
        String::from_utf8_lossy(&chunk).lines().for_each(|line| self.add_line(line));
        Ok(())
    }

    fn add_line(&mut self, line: &str) {
        let (columns, request) = RequestColumns::split(line);
        match Line::parse(columns) {
            Some(Line::AuthorizerCalled) => self.calls_logged += 1,
            Some(Line::Entry { connection, text }) => {
                let Some(connection) = self.connections.get_mut(&connection) else { return };
                let Some(entry) = AccessLogEntry::parse(text).map(Arc::new) else { return };
                let line =
                    LogLine { entry, calls: self.calls_logged, request: Some(request.into()) };
                // An HTTP chain's connection ends without a reason. Its requests have their own lines.
                let crossing = Crossing::new(&self.rig, &connection.entry.workload, &line);
                if line.entry.of_request || HopResult::of(&crossing, false) != HopResult::Unknown {
                    connection.lines.add(line);
                }
            }
            None => {}
        }
    }

    /// The requests whose lines have become complete.
    pub async fn requests(&mut self) -> Result<Vec<LiveRequest>, Fault> {
        let (mut requests, now) = (Vec::new(), Instant::now());
        self.connections.retain(|_, connection| {
            while let Some(request) = connection.take(&self.rig, &mut self.calls_used) {
                requests.push(request);
            }
            let is_over = connection.end.is_some_and(|(_, deadline)| deadline <= now);
            if is_over && !connection.is_reported {
                let message = "the connection ended, and Envoy recorded no request on it";
                let observation = Err(Fault::new(FaultKind::Unexplained, message));
                let (request, rises) = Default::default();
                requests.push(LiveRequest { port: connection.port, request, observation, rises });
            }
            !is_over
        });
        if let Some(last) = requests.last_mut() {
            let before = std::mem::replace(&mut self.counters, self.envoy.counters().await?);
            let rises = self.counters.iter().map(|(name, total)| {
                (name.clone(), total.saturating_sub(before.get(name).copied().unwrap_or(0)))
            });
            last.rises = rises.filter(|(_, rise)| *rise > 0).collect();
        }
        Ok(requests)
    }
}

impl LiveConnection {
    /// The oldest request whose lines are all here.
    fn take(&mut self, rig: &Rig, calls_used: &mut u64) -> Option<LiveRequest> {
        let crossings = self.lines.trace(rig, &self.entry)?;
        let first_request = crossings.iter().position(|crossing| crossing.line.entry.of_request);
        let no_handshake = first_request != Some(0) && self.end?.0;
        if self.is_reported && first_request.is_none() {
            return None;
        }
        let mut client = match HopResult::of(crossings.last()?, no_handshake) {
            HopResult::Answered => ClientSummary::of_application(),
            _ => ClientSummary::default(),
        };
        client.no_handshake = no_handshake;
        let request = request_columns(&crossings);
        let calls = crossings.iter().map(|crossing| crossing.line.calls).max()?;
        let mut observation = verdict::observation(&crossings, &[], &self.entry.goal, &client);
        if let Ok(Observation { answer, .. }) = &mut observation {
            answer.status = request.status;
            answer.authorizer_called = rig.facts(self.entry.listener).asks && calls > *calls_used;
        }
        *calls_used = calls.max(*calls_used);
        self.lines.discard(&used_lines(&crossings));
        self.is_reported = true;
        Some(LiveRequest { port: self.port, request, observation, rises: Counters::new() })
    }
}

/// The status that went back to the caller, and the rest as the first server saw it.
fn request_columns(crossings: &[Crossing]) -> RequestColumns {
    let servers = crossings.iter().filter(|crossing| crossing.role != ListenerRole::CallerSidecar);
    let columns =
        || servers.clone().chain(crossings).filter_map(|crossing| crossing.line.request.as_deref());
    let request = columns().find(|columns| columns.path.is_some());
    // A stand-in application answers bytes that are not HTTP with a status too.
    let mut replies = crossings
        .iter()
        .filter(|crossing| request.is_some() || crossing.role != ListenerRole::StandIn);
    RequestColumns {
        peer: columns().next().and_then(|columns| columns.peer.clone()),
        status: replies.find_map(|crossing| crossing.line.request.as_ref()?.status),
        method: request.and_then(|columns| columns.method.clone()),
        path: request.and_then(|columns| columns.path.clone()),
    }
}
