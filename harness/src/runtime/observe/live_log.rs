//! Observing requests that somebody else sends, from Envoy's record alone.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::LoadedEnvoy;
use super::trail::{Mark, Trail};
use super::verdict::ClientSummary;
use crate::mesh::{Mesh, Routes};
use crate::model::{Counters, Fault, FaultKind, Observation, Protocol};
use crate::runtime::client::ClientResult;
use crate::runtime::rig::{self, AccessLogEntry, Line, RequestColumns, Rig};

/// How long after a connection's end its lines may come, when they take a few milliseconds.
const PATIENCE: Duration = Duration::from_secs(3);

/// A loaded case and the connections that have been let in. It takes over the bench's log.
pub(crate) struct LiveLog<'b> {
    bench: &'b mut LoadedEnvoy,
    pub rig: Rig,
    connections: BTreeMap<u32, LiveConnection>,
    counters: Counters,
    /// Calls of authorizers: those logged, and those put down to a request.
    calls: (u64, u64),
}

struct LiveConnection {
    /// The caller's own name for where it came in.
    entrance: usize,
    route: usize,
    trail: Trail,
    /// What the caller saw, and when to stop waiting for lines.
    end: Option<(ClientSummary, Instant)>,
}

/// What Envoy did with one request or one connection.
pub(crate) struct LiveRequest {
    pub entrance: usize,
    pub caption: RequestColumns,
    pub observation: Result<Observation, Fault>,
    /// The counters that have risen since the previous sighting, and by how much.
    pub rises: Counters,
}

impl<'b> LiveLog<'b> {
    pub async fn begin(
        bench: &'b mut LoadedEnvoy,
        mesh: &Mesh,
        routes: &Routes,
    ) -> Result<Self, Fault> {
        let mut rig = bench.load(mesh, routes).await?;
        rig.listeners.iter_mut().for_each(RequestColumns::add_to);
        bench.envoy.apply(&rig.clusters, &rig.listeners).await?;
        let counters = bench.counters().await?;
        Ok(Self { bench, rig, connections: BTreeMap::new(), counters, calls: (0, 0) })
    }

    pub fn door(&self) -> SocketAddr {
        self.bench.envoy.door()
    }

    /// Expects a connection. Gives its number, and the bytes with which it must open.
    pub fn admit(
        &mut self,
        entrance: usize,
        route: usize,
        (source, destination): (IpAddr, SocketAddr),
    ) -> io::Result<(u32, Vec<u8>)> {
        let number = self.bench.ledger.next_connection;
        self.bench.ledger.next_connection += 1;
        let slot = self.rig.courses[route].stations[0].slot;
        let preamble = rig::proxy_header(number, slot, source, destination)?;
        let visitor = LiveConnection { entrance, route, trail: Trail::default(), end: None };
        self.connections.insert(number, visitor);
        Ok((number, preamble))
    }

    /// Notes a connection's end. `no_handshake` says that its TLS was answered in plaintext.
    pub fn ended(&mut self, connection: u32, no_handshake: bool) {
        let saw = if no_handshake {
            ClientSummary::of(
                &ClientResult::NoHandshake(io::ErrorKind::InvalidData.into()),
                Protocol::Tls,
            )
        } else {
            ClientSummary::default()
        };
        if let Some(visitor) = self.connections.get_mut(&connection) {
            visitor.end = Some((saw, Instant::now() + PATIENCE));
        }
    }

    /// Returns when [`Self::sightings`] may have news. Nothing is lost if it is dropped early.
    pub async fn wait(&mut self) -> Result<(), Fault> {
        let ends = self.connections.values().filter_map(|visitor| visitor.end.as_ref());
        let lines = self.bench.ledger.log.recv();
        let chunk = match ends.map(|(_, deadline)| *deadline).min() {
            None => lines.await,
            Some(deadline) => timeout_at(deadline, lines).await.unwrap_or(Some(Vec::new())),
        };
        let Some(chunk) = chunk else {
            let ended = Fault::new(FaultKind::Crashed, "Envoy's log ended");
            return Err(self.bench.envoy.exit_fault().await.unwrap_or(ended));
        };
        String::from_utf8_lossy(&chunk).lines().for_each(|line| self.enter(line));
        Ok(())
    }

    fn enter(&mut self, line: &str) {
        let (evidence, caption) = RequestColumns::split(line);
        match Line::parse(evidence) {
            Some(Line::AuthorizerCalled) => self.calls.0 += 1,
            Some(Line::Evidence { connection, record }) => {
                if let Some(visitor) = self.connections.get_mut(&connection)
                    && let Some(record) = AccessLogEntry::parse(record)
                {
                    let mark = Mark { record: Arc::new(record), caption, calls: self.calls.0 };
                    visitor.trail.add(&self.rig.courses[visitor.route], mark);
                }
            }
            None => {}
        }
    }

    /// The requests whose records have become complete.
    pub async fn sightings(&mut self) -> Result<Vec<LiveRequest>, Fault> {
        let (mut sightings, now) = (Vec::new(), Instant::now());
        self.connections.retain(|_, LiveConnection { entrance, route, trail, end }| {
            let mut note = |caption, observation| {
                let (entrance, rises) = (*entrance, Counters::new());
                sightings.push(LiveRequest { entrance, caption, observation, rises });
            };
            let course = &self.rig.courses[*route];
            while let Some((mut reading, caption)) =
                trail.take(course, end.as_ref().map(|it| &it.0))
            {
                if let Ok(Observation { answer, .. }) = &mut reading.observation {
                    answer.status = caption.status;
                    answer.authorizer_called = course.asks && reading.calls > self.calls.1;
                }
                self.calls.1 = self.calls.1.max(reading.calls);
                note(caption, reading.observation);
            }
            let over = end.as_ref().is_some_and(|(_, deadline)| *deadline <= now);
            if over && !trail.told {
                let message = "the connection ended, and Envoy recorded no request on it";
                note(RequestColumns::default(), Err(Fault::new(FaultKind::Unexplained, message)));
            }
            !over
        });
        if let Some(last) = sightings.last_mut() {
            let before = std::mem::replace(&mut self.counters, self.bench.counters().await?);
            let rises = self.counters.iter().map(|(name, total)| {
                (name.clone(), total.saturating_sub(before.get(name).copied().unwrap_or(0)))
            });
            last.rises = rises.filter(|(_, rise)| *rise > 0).collect();
        }
        Ok(sightings)
    }
}
