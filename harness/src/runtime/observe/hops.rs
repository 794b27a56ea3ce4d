//! A request's hops, read from Envoy's log: each line names the cluster that leads to the next.

use std::collections::VecDeque;
use std::sync::Arc;

use super::verdict::HopResult;
use crate::model::proxy_config::HBONE_PORT;
use crate::model::{Link, Text};
use crate::runtime::rig::{
    AccessLogEntry, ConnectionEntry, ListenerFacts, ListenerId, ListenerRole, RequestColumns, Rig,
    Upstream,
};

/// What one listener logged of one request or one connection.
pub(super) struct LogLine {
    pub entry: Arc<AccessLogEntry>,
    /// How many calls authorizers had logged before it.
    pub calls: u64,
    /// Only for requests that are sent by hand.
    pub request: Option<Box<RequestColumns>>,
}

/// A listener, and whether the lines are of its requests or of its connections.
type Queue = (ListenerId, bool);

/// The lines that one connection of a caller has caused, and that no request has used yet.
#[derive(Default)]
pub(super) struct ConnectionLog {
    /// A connection crosses few listeners, so a list is quicker than a map.
    queues: Vec<(Queue, VecDeque<LogLine>)>,
}

/// One listener that a request crossed.
#[derive(Clone, Copy)]
pub(super) struct Crossing<'a> {
    pub workload: &'a Text,
    pub role: ListenerRole,
    pub is_tunnelled: bool,
    pub is_ztunnel: bool,
    pub line: &'a LogLine,
    /// Where it connected to, if it did.
    pub upstream: Option<&'a Upstream>,
}

impl LogLine {
    fn queue(&self) -> Queue {
        (self.entry.listener, self.entry.of_request)
    }
}

impl ConnectionLog {
    pub fn add(&mut self, line: LogLine) {
        match self.queues.iter_mut().find(|(queue, _)| *queue == line.queue()) {
            Some((_, lines)) => lines.push_back(line),
            None => self.queues.push((line.queue(), [line].into())),
        }
    }

    /// The listeners that the oldest request crossed, up to the one that did not forward it. `None`
    /// while a line is still to come.
    pub fn trace<'a>(
        &'a self,
        rig: &'a Rig,
        entry: &'a ConnectionEntry,
    ) -> Option<Vec<Crossing<'a>>> {
        let mut last = self.crossings(rig, entry.listener, &entry.workload).next()?;
        let mut crossings = vec![last];
        while let (HopResult::Forwarded, Some((listener, workload))) =
            (HopResult::of(&last, false), last.next())
        {
            last = self.crossings(rig, listener, workload).find(|next| !self.is_idle_end(next))?;
            crossings.push(last);
        }
        Some(crossings)
    }

    /// Whether it is the end of a connection that was kept open after earlier requests.
    fn is_idle_end(&self, crossing: &Crossing) -> bool {
        let entry = &crossing.line.entry;
        !entry.of_request
            && HopResult::of(crossing, false) == HopResult::Unknown
            && self.queues.iter().any(|(queue, _)| *queue == (entry.listener, true))
    }

    /// The proxies beyond `last` that got a connection and no request: one whose certificate was
    /// refused, or one that a TCP proxy had connected to before it denied. Their filters may still
    /// count that connection. `None` while a line is still to come.
    pub fn unused_connections<'a>(
        &'a self,
        rig: &'a Rig,
        mut last: Crossing<'a>,
    ) -> Option<Vec<Crossing<'a>>> {
        let mut crossings = Vec::new();
        while (!last.line.entry.of_request
            || HopResult::of(&last, false) == HopResult::RefusedServer)
            && let Some((listener, workload)) = last.next()
            && rig.facts(listener).role == ListenerRole::Server
            && !rig.facts(listener).is_tunnelled
        {
            last = self.crossings(rig, listener, workload).next()?;
            crossings.push(last);
        }
        Some(crossings)
    }

    /// A listener's lines, oldest first, with those for requests ahead of those for connections.
    fn crossings<'a>(
        &'a self,
        rig: &'a Rig,
        listener: ListenerId,
        workload: &'a Text,
    ) -> impl Iterator<Item = Crossing<'a>> {
        let queues = [true, false].into_iter().filter_map(move |of_request| {
            self.queues.iter().find(|(queue, _)| *queue == (listener, of_request))
        });
        queues.flat_map(|(_, lines)| lines).map(move |line| Crossing::new(rig, workload, line))
    }

    /// Drops the lines that [`used_lines`] lists.
    pub fn discard(&mut self, used: &[Queue]) {
        for (_, lines) in self.queues.iter_mut().filter(|(queue, _)| used.contains(queue)) {
            lines.pop_front();
        }
    }
}

/// The lines that belong to this request alone. Listeners ahead of the first that reads HTTP log
/// once for all the requests behind them.
pub(super) fn used_lines(crossings: &[Crossing]) -> Vec<Queue> {
    let first = crossings.iter().position(|crossing| crossing.line.entry.of_request);
    crossings[first.unwrap_or(0)..].iter().map(|crossing| crossing.line.queue()).collect()
}

/// The connections between pods and hosts. A proxy's own application is in the same pod.
pub(super) fn links(crossings: &[Crossing]) -> Vec<Link> {
    let sent_on = |from: &Crossing| {
        matches!(from.upstream, Some(Upstream::Listener { workload: Some(_), .. }))
    };
    let first = crossings.first().filter(|first| first.role != ListenerRole::CallerSidecar);
    let later = crossings.windows(2).filter(|pair| sent_on(&pair[0])).map(|pair| &pair[1]);
    let link = |arrival: &Crossing| Link {
        to: arrival.workload.clone(),
        port: if arrival.is_tunnelled { HBONE_PORT } else { arrival.line.entry.port },
    };
    first.into_iter().chain(later).map(link).collect()
}

impl<'a> Crossing<'a> {
    pub fn new(rig: &'a Rig, workload: &'a Text, line: &'a LogLine) -> Self {
        let upstream = line.entry.upstream.as_deref().and_then(|cluster| rig.upstream(cluster));
        let ListenerFacts { role, is_tunnelled, is_ztunnel, .. } = rig.facts(line.entry.listener);
        Self { workload, role, is_tunnelled, is_ztunnel, line, upstream }
    }

    /// The listener that it connected to, and that listener's workload.
    fn next(&self) -> Option<(ListenerId, &'a Text)> {
        let Some(Upstream::Listener { listener, workload }) = self.upstream else { return None };
        Some((*listener, workload.as_ref().unwrap_or(self.workload)))
    }
}
