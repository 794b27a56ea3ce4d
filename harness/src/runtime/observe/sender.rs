//! Sends a case's probes, and joins each to its records afterwards.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::access_log::AccessLog;
use super::client::Clients;
use super::verdict::{self, ClientSummary};
use super::{Observed, Progress};
use crate::mesh::{Routes, may_be_malformed};
use crate::model::{Fault, FaultKind, Observation, Probe, intern};
use crate::runtime::client::{self, ClientResult, Connection, ShutdownHandle};
use crate::runtime::rig::{self, Rig, STAND_IN_SERVER};

/// Connections in flight: enough that Envoy's one worker finds several requests each time it wakes.
const LANES: usize = 32;
/// A handshake costs as much as about this many requests, so fewer do not get their own.
const SHORTEST_RUN: usize = 64;
/// How long one exchange may take, when it takes a millisecond.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Sender<'a> {
    door: SocketAddr,
    rig: &'a Rig,
    routes: &'a Routes,
    probes: &'a [&'a Probe],
    clients: &'a Clients<'a>,
    progress: Progress<'a>,
    next_connection: AtomicU32,
}

/// A probe that has been sent.
struct Sent {
    probe: usize,
    connection: u32,
    /// How many requests the connection carried before.
    turn: usize,
    saw: Arc<ClientSummary>,
}

/// A caller that sends probes of one route and address, on one connection while that lasts.
#[derive(Default)]
struct Caller {
    open: Option<Connection>,
    farewell: Option<ShutdownHandle>,
    connection: u32,
    turn: usize,
    glimpses: HashSet<Arc<ClientSummary>>,
}

/// The observations so far.
struct Results {
    probes: Vec<Option<Observed>>,
    distinct: HashSet<Arc<Observation>>,
    calls: u64,
}

impl<'a> Sender<'a> {
    pub fn new(
        door: SocketAddr,
        rig: &'a Rig,
        routes: &'a Routes,
        probes: &'a [&'a Probe],
        clients: &'a Clients<'a>,
        progress: Progress<'a>,
    ) -> Self {
        Self { door, rig, routes, probes, clients, progress, next_connection: AtomicU32::new(0) }
    }

    /// An `Err` means that Envoy no longer answers or logs.
    pub async fn run(&self, ledger: &mut AccessLog) -> Result<Vec<Observed>, Fault> {
        self.next_connection.store(ledger.next_connection, Relaxed);
        let mut results =
            Results { probes: vec![None; self.probes.len()], distinct: HashSet::new(), calls: 0 };
        let groups = self.groups();
        let (asking, others): (Vec<_>, Vec<_>) =
            groups.iter().partition(|group| self.course(group[0]).asks);

        let share = self.probes.len().div_ceil(LANES).max(SHORTEST_RUN);
        let runs: Vec<_> = others.iter().flat_map(|group| group.chunks(share)).collect();
        let next = AtomicUsize::new(0);
        let lanes = try_join_all((0..LANES).map(|_| self.lane(&runs, &next))).await?;
        for sent in lanes.into_iter().flatten() {
            self.settle(&sent, ledger, &mut results).await?;
        }
        for group in asking {
            self.send_in_turn(group, ledger, &mut results).await?;
        }
        ledger.next_connection = self.next_connection.load(Relaxed);
        let unsent = || Err(Arc::new(Fault::new(FaultKind::Io, "the probe was not sent")));
        Ok(results.probes.into_iter().map(|it| it.unwrap_or_else(unsent)).collect())
    }

    /// The probes that can share a connection, in the order of their first members.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut places = HashMap::<(usize, IpAddr), usize>::new();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (index, probe) in self.probes.iter().enumerate() {
            let place = *places.entry((self.routes.index[index], probe.ip)).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Vec::new());
            }
            groups[place].push(index);
        }
        groups
    }

    fn course(&self, probe: usize) -> &rig::Course {
        &self.rig.courses[self.routes.index[probe]]
    }

    async fn lane(&self, runs: &[&[usize]], next: &AtomicUsize) -> Result<Vec<Sent>, Fault> {
        let mut sent = Vec::new();
        while let Some(run) = runs.get(next.fetch_add(1, Relaxed)) {
            let mut caller = Caller::default();
            for &probe in *run {
                sent.push(self.send(probe, &mut caller).await?);
            }
        }
        Ok(sent)
    }

    /// An authorizer's line does not say whose call it was, so these probes go one at a time and
    /// the order of the log tells. A request's line is written before its reply leaves; a
    /// connection's comes later, and has to be awaited before the next probe goes.
    async fn send_in_turn(
        &self,
        group: &[usize],
        ledger: &mut AccessLog,
        results: &mut Results,
    ) -> Result<(), Fault> {
        let mut caller = Caller::default();
        let mut unsettled = Vec::new();
        for (place, &probe) in group.iter().enumerate() {
            unsettled.push(self.send(probe, &mut caller).await?);
            if caller.open.is_none() || place + 1 == group.len() {
                for sent in unsettled.drain(..) {
                    self.settle(&sent, ledger, results).await?;
                }
            }
        }
        Ok(())
    }

    async fn send(&self, probe: usize, caller: &mut Caller) -> Result<Sent, Fault> {
        let silent =
            |_| Fault::new(FaultKind::Timeout, format!("Envoy did not answer within {PATIENCE:?}"));
        let seen = timeout(PATIENCE, self.exchange(probe, caller)).await.map_err(silent)??;
        let protocol = self.probes[probe].protocol;
        // Network filters judge a connection once, so only one that ends at an HTTP chain is kept.
        let keep = matches!(&seen, ClientResult::Reply(reply)
            if !reply.last && reply.header("server") != Some(STAND_IN_SERVER));
        let first_is_guard = self.course(probe).stations[0].role == rig::StationRole::Guard;
        if !(keep
            && protocol.is_http()
            && first_is_guard
            && self.routes.of(probe).gateway.is_none())
        {
            caller.open = None;
        }
        if let Some(farewell) = caller.farewell.take().filter(|_| caller.open.is_none()) {
            timeout(PATIENCE, farewell.say()).await.map_err(silent)?;
        }
        (self.progress)(1);
        let saw = intern(&mut caller.glimpses, ClientSummary::of(&seen, protocol));
        Ok(Sent { probe, connection: caller.connection, turn: caller.turn, saw })
    }

    async fn exchange(&self, index: usize, caller: &mut Caller) -> Result<ClientResult, Fault> {
        let (probe, route) = (self.probes[index], self.routes.of(index));
        let message = self.clients.message(probe, route);
        // A sniffed port picks its chain by a connection's first request, which might have differed.
        if self.clients.layers[self.routes.index[index]].is_empty() && may_be_malformed(probe) {
            caller.open = None;
        }
        if let Some(connection) = &mut caller.open {
            caller.turn += 1;
            return Ok(connection.exchange(&message).await);
        }
        (caller.connection, caller.turn) = (self.next_connection.fetch_add(1, Relaxed), 0);
        let slot = self.course(index).stations[0].slot;
        let layers = &self.clients.layers[self.routes.index[index]];
        let dialled = async {
            let preamble =
                rig::proxy_header(caller.connection, slot, probe.ip, route.first_stop().address)?;
            let socket = client::dial(self.door, &preamble).await?;
            // A TCP proxy on the way must be able to pass on the server's last TLS alert: see
            // `Builder::relayed`.
            if self.course(index).stations.len() > 1 && !layers.is_empty() {
                caller.farewell = Some(ShutdownHandle::prepare(&socket)?);
            }
            std::io::Result::Ok(socket)
        };
        let socket = dialled
            .await
            .map_err(|error| Fault::new(FaultKind::Io, format!("cannot reach Envoy: {error}")))?;
        let scheme = if route.app_tls.is_some() { "https" } else { "http" };
        Ok(match Connection::open(socket, layers, probe.protocol, scheme).await {
            Ok(connection) => caller.open.insert(connection).exchange(&message).await,
            Err(error) => ClientResult::NoHandshake(error),
        })
    }

    /// Waits for the probe's records and notes what they say.
    async fn settle(
        &self,
        sent: &Sent,
        ledger: &mut AccessLog,
        results: &mut Results,
    ) -> Result<(), Fault> {
        let course = self.course(sent.probe);
        let reading = loop {
            let page = ledger.page(sent.connection);
            match page.and_then(|page| verdict::read(course, page, sent.turn, &sent.saw)) {
                Some(reading) => break reading,
                None => ledger.read_on().await.map_err(|fault| {
                    let Probe { from, to, protocol, .. } = self.probes[sent.probe];
                    let message =
                        format!("{}: {} -> {} over {protocol}", fault.message, from.name, to.name);
                    Fault { message, ..fault }
                })?,
            }
        };
        let called = reading.calls > results.calls;
        results.calls = results.calls.max(reading.calls);
        results.probes[sent.probe] = Some(match reading.observation {
            Ok(mut observation) => {
                observation.answer.authorizer_called = called;
                Ok(intern(&mut results.distinct, observation))
            }
            Err(fault) => Err(Arc::new(fault)),
        });
        Ok(())
    }
}
