//! Counts the requests of a log of any length in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io;

use super::logged::{Logged, Place, Reader, Skip};
use super::readings::{Callers, readings};
use crate::analysis::{Judge, Signature};
use crate::input::access_log::{Entry, Line};

/// Past this many distinct requests, a new one is counted with the first that no rule tells it from.
const MAX_DISTINCT: usize = 1000;
/// Each of these costs a search and a probe.
const MAX_ROWS: usize = 50_000;
/// How many lines are remembered, at least, for the other line of their request.
const JOIN_WINDOW: usize = 400_000;
/// Has an identity, and stands in for a caller that is not known yet.
const STRANGER: &str = "stranger/stranger";

pub(super) struct Row {
    pub logged: Logged,
    pub count: u64,
    /// The first that is counted.
    pub line: u64,
    /// How many of the count are only of the same class.
    pub alike: u64,
}

/// One of the two lines of a request that crossed a gateway.
#[derive(Clone, Copy)]
struct Half {
    row: u32,
    is_alike: bool,
    is_joined: bool,
}

pub(super) struct Tally<'a, 'm> {
    pub reader: Reader<'m>,
    pub callers: Callers,
    judge: &'a Judge<'a, 'm>,
    pub rows: Vec<Row>,
    distinct: HashMap<Logged, usize>,
    classes: HashMap<(Logged, Vec<Signature>), usize>,
    /// By a hash of the request's id and its server's address: the newer lines, then the older.
    halves: [HashMap<u64, Half>; 2],
    hasher: RandomState,
    pub lines: u64,
    /// For each reason, how many lines and the first of them.
    pub skipped: BTreeMap<Skip, (u64, u64)>,
}

impl<'a, 'm> Tally<'a, 'm> {
    pub fn new(reader: Reader<'m>, judge: &'a Judge<'a, 'm>) -> Self {
        let (callers, rows, distinct, classes, halves, hasher, lines, skipped) = Default::default();
        Self { reader, callers, judge, rows, distinct, classes, halves, hasher, lines, skipped }
    }

    pub fn add(&mut self, number: u64, line: Line) -> io::Result<()> {
        self.lines = number;
        let logged = match &line {
            Line::Entry(entry) => self.reader.read(entry).map(|logged| (entry, logged)),
            Line::Unreadable => Err(Skip::Unreadable),
            Line::Other => Err(Skip::NoEntry),
        };
        match logged {
            Ok((entry, logged)) => self.join(number, entry, logged),
            Err(reason) => self.skipped.entry(reason).or_insert((0, number)).0 += 1,
        }
        match self.rows.len() <= MAX_ROWS {
            true => Ok(()),
            false => Err(io::Error::other(format!(
                "by line {number} it has more than {MAX_ROWS} kinds of request; replay a part of it"
            ))),
        }
    }

    /// The gateway's line has the request as it was sent, and the server's has what became of it.
    /// Applications hand a request's id on, so the server's address must agree too.
    fn join(&mut self, number: u64, entry: &Entry, logged: Logged) {
        let is_at_gateway = matches!(logged.place, Place::Gateway { .. });
        let server = if is_at_gateway {
            entry.upstream
        } else {
            entry.local.filter(|_| logged.source.is_forwarded)
        };
        let Some(key) =
            entry.request_id.as_ref().zip(server).map(|both| self.hasher.hash_one(both))
        else {
            self.count(number, logged);
            return;
        };
        let earlier = self.halves.iter().find_map(|halves| halves.get(&key)).copied();
        let earlier = earlier.filter(|half| {
            matches!(self.rows[half.row as usize].logged.place, Place::Gateway { .. })
                != is_at_gateway
        });
        let half = match earlier {
            // The gateway tried again.
            Some(half) if half.is_joined => return,
            Some(half) => {
                let row = &mut self.rows[half.row as usize];
                row.count -= 1;
                row.alike -= u64::from(half.is_alike);
                let (mut whole, server) = if is_at_gateway {
                    (logged, row.logged.clone())
                } else {
                    (row.logged.clone(), logged)
                };
                whole.decision = server.decision;
                if let Place::Gateway { ends_there, .. } = &mut whole.place {
                    *ends_there = false;
                }
                Half { is_joined: true, ..self.count(number, whole) }
            }
            None => self.count(number, logged),
        };
        if self.halves[0].len() >= JOIN_WINDOW {
            self.halves.swap(0, 1);
            self.halves[0].clear();
        }
        self.halves[0].insert(key, half);
    }

    fn count(&mut self, number: u64, logged: Logged) -> Half {
        let (place, is_alike) = match self.distinct.get(&logged) {
            Some(place) => (*place, false),
            None => self.place_of_new(logged),
        };
        let row = &mut self.rows[place];
        if row.count == 0 {
            row.line = number;
        }
        row.count += 1;
        row.alike += u64::from(is_alike);
        Half { row: place as u32, is_alike, is_joined: false }
    }

    /// The row of a request that has none yet, and whether that is the row of another request.
    fn place_of_new(&mut self, logged: Logged) -> (usize, bool) {
        let (class, next) = (self.class_of(&logged), self.rows.len());
        let first = *self.classes.entry(class).or_insert(next);
        if first != next && next >= MAX_DISTINCT {
            return (first, true);
        }
        self.distinct.insert(logged.clone(), next);
        self.rows.push(Row { logged, count: 0, line: 0, alike: 0 });
        (next, false)
    }

    fn class_of(&self, logged: &Logged) -> (Logged, Vec<Signature>) {
        let stranger = || self.callers.named(self.reader.mesh, STRANGER).pop();
        let readings = readings(&self.reader, &self.callers, logged);
        let signatures = readings.iter().filter_map(|partial| {
            Some(self.judge.signature(partial, partial.from.clone().or_else(stranger)?))
        });
        let mut rest = logged.clone();
        let is_a_pod = logged.source.is_mtls
            || logged.source.ip.is_some_and(|ip| self.reader.pods.at(ip).is_some());
        rest.source.ip = rest.source.ip.filter(|_| is_a_pod);
        rest.server_name = None;
        if let Some(http) = &mut rest.http {
            (http.path, http.query, http.host, http.user_agent, http.forwarded_for) =
                Default::default();
        }
        (rest, signatures.collect())
    }
}
