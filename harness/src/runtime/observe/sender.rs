//! Sends a case's probes, and joins each to its log lines.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::access_log::AccessLog;
use super::client::{SignedTokens, tls_layers};
use super::groups::Group;
use super::hops::{ConnectionLog, used_lines};
use super::verdict::{self, ClientSummary};
use super::{Observed, Progress};
use crate::model::{Fault, FaultKind, Observation, Probe, intern};
use crate::runtime::client::{self, ClientResult, Connection, Reply, ShutdownHandle, TlsLayer};
use crate::runtime::identity::Keys;
use crate::runtime::rig::{
    APPLICATION_HEADER, ConnectionEntry, ListenerRole, Rig, STAND_IN_SERVER, stayed_open,
};

/// Connections in flight: enough that Envoy's one worker finds several requests each time it wakes.
const LANES: usize = 32;
/// The fewest probes that get a connection of their own when a group is split. A handshake costs
/// about as much as this many requests.
const SHORTEST_RUN: usize = 64;
/// The timeout for one exchange, which normally takes a millisecond.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Sender<'a> {
    /// Of the entry listener.
    pub address: SocketAddr,
    pub rig: &'a Rig,
    pub keys: &'a Keys,
    pub probes: &'a [&'a Probe],
    pub tokens: SignedTokens,
    pub progress: Progress<'a>,
    pub next_connection: AtomicU32,
}

/// A probe that has been sent.
struct Sent<'a> {
    probe: usize,
    entry: &'a ConnectionEntry,
    connection: u32,
    client: Arc<ClientSummary>,
}

/// Sends probes of one entry, on one connection while that lasts.
struct Client<'a> {
    entry: &'a ConnectionEntry,
    layers: Vec<TlsLayer>,
    open: Option<Connection>,
    shutdown: Option<ShutdownHandle>,
    connection: u32,
    summaries: HashSet<Arc<ClientSummary>>,
}

/// The observations so far.
struct Results<'r> {
    probes: &'r mut [Observed],
    distinct: HashSet<Arc<Observation>>,
    /// How many calls of authorizers have been attributed to a probe.
    calls: u64,
}

impl<'a> Sender<'a> {
    /// Puts each observation at its probe's position. An `Err` means that Envoy no longer answers or
    /// logs.
    pub async fn run(
        &self,
        groups: &[&'a Group],
        log: &mut AccessLog,
        observed: &mut [Observed],
    ) -> Result<(), Fault> {
        let mut results = Results { probes: observed, distinct: HashSet::new(), calls: 0 };
        let (asking, others): (Vec<&Group>, Vec<_>) =
            groups.iter().partition(|group| self.rig.facts(group.entry.listener).asks);

        let count: usize = others.iter().map(|group| group.probes.len()).sum();
        let share = count.div_ceil(LANES).max(SHORTEST_RUN);
        let split = |group: &&'a Group| group.probes.chunks(share).map(|run| (&group.entry, run));
        let runs: Vec<_> = others.iter().flat_map(split).collect();
        let (next, (done, mut uncollected)) = (AtomicUsize::new(0), unbounded_channel());
        let lanes = std::iter::repeat_n(done, LANES.min(runs.len()));
        let lanes = try_join_all(lanes.map(|done| self.lane(&runs, &next, done)));
        let collecting = async {
            while let Some(sent) = uncollected.recv().await {
                self.collect(&sent, log, &mut results).await?;
            }
            Ok(())
        };
        tokio::try_join!(lanes, collecting)?;
        for group in asking {
            self.send_one_by_one(group, log, &mut results).await?;
        }
        log.next_connection = self.next_connection.load(Relaxed);
        Ok(())
    }

    fn client(&self, entry: &'a ConnectionEntry) -> Result<Client<'a>, Fault> {
        let (layers, summaries) = (tls_layers(entry, self.keys)?, HashSet::new());
        Ok(Client { entry, layers, open: None, shutdown: None, connection: 0, summaries })
    }

    async fn lane(
        &self,
        runs: &[(&'a ConnectionEntry, &[usize])],
        next: &AtomicUsize,
        done: UnboundedSender<Sent<'a>>,
    ) -> Result<(), Fault> {
        while let Some((entry, run)) = runs.get(next.fetch_add(1, Relaxed)) {
            let mut client = self.client(entry)?;
            for &probe in *run {
                let _ = done.send(self.send(probe, &mut client).await?);
            }
        }
        Ok(())
    }

    /// An authorizer's log line does not identify the request, so these probes are sent one at a
    /// time and matched by their order in the log. A request's line is written before its reply
    /// leaves. A connection's line comes later, and must be awaited before the next probe is sent.
    async fn send_one_by_one(
        &self,
        group: &'a Group,
        log: &mut AccessLog,
        results: &mut Results<'_>,
    ) -> Result<(), Fault> {
        let mut client = self.client(&group.entry)?;
        let mut uncollected = Vec::new();
        for (position, &probe) in group.probes.iter().enumerate() {
            uncollected.push(self.send(probe, &mut client).await?);
            if client.open.is_none() || position + 1 == group.probes.len() {
                for sent in uncollected.drain(..) {
                    self.collect(&sent, log, results).await?;
                }
            }
        }
        Ok(())
    }

    async fn send(&self, probe: usize, client: &mut Client<'a>) -> Result<Sent<'a>, Fault> {
        let timed_out =
            |_| Fault::new(FaultKind::Timeout, format!("Envoy did not answer within {TIMEOUT:?}"));
        let result = timeout(TIMEOUT, self.exchange(self.probes[probe], client))
            .await
            .map_err(timed_out)??;
        let entry = client.entry;
        if !matches!(&result, ClientResult::Reply(reply) if self.may_reuse(entry, probe, reply)) {
            client.open = None;
        }
        if let Some(shutdown) = client.shutdown.take().filter(|_| client.open.is_none()) {
            timeout(TIMEOUT, shutdown.close()).await.map_err(timed_out)?;
        }
        (self.progress)(1);
        let summary = intern(&mut client.summaries, ClientSummary::of(&result, entry.protocol));
        Ok(Sent { probe, entry, connection: client.connection, client: summary })
    }

    /// Network filters evaluate a connection only once, so it is reused only if all the listeners
    /// that it met read HTTP.
    fn may_reuse(&self, entry: &ConnectionEntry, probe: usize, reply: &Reply) -> bool {
        if reply.last || !entry.protocol.is_http() {
            return false;
        }
        if self.ends_at_first(entry) {
            return reply.header("server") != Some(STAND_IN_SERVER);
        }
        // Any other reply may tell of a connection further on that has failed.
        let is_decided = reply.header(APPLICATION_HEADER).is_some()
            || matches!(reply.status, 401 | 403)
            || matches!(reply.header("grpc-status"), Some("7" | "16"));
        is_decided
            && stayed_open(entry.listener, &reply.headers)
            && !self.rig.facts(entry.listener).asks
            && !self.probes[probe].may_be_malformed()
    }

    fn ends_at_first(&self, entry: &ConnectionEntry) -> bool {
        let first = self.rig.facts(entry.listener);
        first.role == ListenerRole::Server && !first.forwards
    }

    async fn exchange(
        &self,
        probe: &Probe,
        client: &mut Client<'a>,
    ) -> Result<ClientResult, Fault> {
        let entry = client.entry;
        let request = self.tokens.request(probe, entry);
        // A sniffed port picks its chain by a connection's first request, and a malformed one might
        // pick another. So that gets a new connection.
        if (client.layers.is_empty() || !self.ends_at_first(entry)) && probe.may_be_malformed() {
            client.open = None;
        }
        if let Some(connection) = &mut client.open {
            return Ok(connection.exchange(&request).await);
        }
        client.connection = self.next_connection.fetch_add(1, Relaxed);
        let dialled = async {
            let socket =
                client::dial(self.address, &entry.proxy_header(client.connection)?).await?;
            // Before Envoy 1.38, a TCP proxy that cannot pass on a server's last TLS alert never
            // closes, and so never logs.
            if self.rig.facts(entry.listener).has_tcp_proxy && !client.layers.is_empty() {
                client.shutdown = Some(ShutdownHandle::prepare(&socket)?);
            }
            std::io::Result::Ok(socket)
        };
        let socket = dialled
            .await
            .map_err(|error| Fault::new(FaultKind::Io, format!("cannot reach Envoy: {error}")))?;
        let scheme = if entry.application_tls.is_some() { "https" } else { "http" };
        Ok(match Connection::open(socket, &client.layers, probe.protocol, scheme).await {
            Ok(connection) => client.open.insert(connection).exchange(&request).await,
            Err(error) => ClientResult::NoHandshake(error),
        })
    }

    /// Waits for the probe's log lines and records its observation. The probes of one connection
    /// must be passed in the order in which they were sent.
    async fn collect(
        &self,
        sent: &Sent<'a>,
        log: &mut AccessLog,
        results: &mut Results<'_>,
    ) -> Result<(), Fault> {
        let (observation, calls) = loop {
            if let Some(read) =
                log.lines_of(sent.connection).and_then(|lines| self.read(sent, lines))
            {
                break read;
            }
            log.read_more().await.map_err(|fault| {
                let Probe { from, to, protocol, .. } = self.probes[sent.probe];
                let message =
                    format!("{}: {} -> {} over {protocol}", fault.message, from.name, to.name);
                Fault { message, ..fault }
            })?;
        };
        let called = calls > results.calls;
        results.calls = results.calls.max(calls);
        results.probes[sent.probe] = match observation {
            Ok(mut observation) => {
                observation.answer.authorizer_called = called;
                Ok(intern(&mut results.distinct, observation))
            }
            Err(fault) => Err(Arc::new(fault)),
        };
        Ok(())
    }

    /// The observation, and how many calls authorizers had logged by its last line.
    fn read(
        &self,
        sent: &Sent,
        lines: &mut ConnectionLog,
    ) -> Option<(Result<Observation, Fault>, u64)> {
        let crossings = lines.trace(self.rig, sent.entry)?;
        let unused = lines.unused_connections(self.rig, *crossings.last()?)?;
        let calls = crossings.iter().chain(&unused).map(|crossing| crossing.line.calls).max()?;
        let observation = verdict::observation(&crossings, &unused, &sent.entry.goal, &sent.client);
        lines.discard(&used_lines(&crossings));
        Some((observation, calls))
    }
}
