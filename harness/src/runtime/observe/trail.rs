//! The lines of a connection whose requests nobody announced, taken apart request by request.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::access_log::{ConnectionLog, Entry};
use super::verdict::{self, ClientSummary, HopResult, Reading};
use crate::runtime::rig::{AccessLogEntry, Course, RequestColumns, Station, StationRole};

/// What one listener logged.
pub(super) struct Mark {
    pub record: Arc<AccessLogEntry>,
    pub caption: RequestColumns,
    /// How many calls authorizers had logged before it.
    pub calls: u64,
}

/// The lines not yet used, by listener and by whether they are of a request.
#[derive(Default)]
pub(super) struct Trail {
    marks: HashMap<(usize, bool), VecDeque<Mark>>,
    /// Whether a request has been taken. The connection's end is then no news.
    pub told: bool,
}

impl Trail {
    pub fn add(&mut self, course: &Course, mark: Mark) {
        let AccessLogEntry { slot, of_request, .. } = *mark.record;
        let Some(station) = course.stations.iter().find(|it| it.slot == slot) else { return };
        // An HTTP chain's connection ends without a reason, and its requests have their own lines.
        let deed = verdict::deed(&mark.record, station.role, &ClientSummary::default());
        if of_request || !matches!(deed, HopResult::Unknown) {
            self.marks.entry((slot, of_request)).or_default().push_back(mark);
        }
    }

    /// The oldest request whose lines are all here. `end` is the caller's view, once it has ended.
    pub fn take(
        &mut self,
        course: &Course,
        end: Option<&ClientSummary>,
    ) -> Option<(Reading, RequestColumns)> {
        let way = self.way(course)?;
        let first_request = way.iter().position(|(_, mark)| mark.record.of_request);
        let end = if first_request == Some(0) { &ClientSummary::default() } else { end? };
        if self.told && first_request.is_none() {
            return None;
        }

        let mut page = ConnectionLog::default();
        for (_, Mark { record, calls, .. }) in &way {
            let entries = if record.of_request { &mut page.requests } else { &mut page.closings };
            entries.push(Entry { record: record.clone(), calls: *calls });
        }
        let (role, last) = way.last()?;
        let answered = matches!(verdict::deed(&last.record, *role, end), HopResult::Answered);
        let saw = if answered { &ClientSummary::of_application() } else { end };
        // A server whose certificate was refused has nothing to add, so it is not waited for.
        let crossed = course.stations[..way.len()].iter();
        let stations = crossed.map(|it| Station { name: it.name.clone(), ..*it }).collect();
        let reading = verdict::read(&Course { stations, ..*course }, &page, 0, saw)?;
        let caption = caption(&way);

        // Listeners ahead of the first that reads HTTP log once for all the requests behind them.
        let used = way[first_request.unwrap_or(0)..].iter().map(|(_, mark)| &mark.record);
        for key in used.map(|record| (record.slot, record.of_request)).collect::<Vec<_>>() {
            self.marks.get_mut(&key)?.pop_front();
        }
        self.told = true;
        Some((reading, caption))
    }

    /// The oldest line of each listener, up to the one that did not pass the request on.
    fn way(&self, course: &Course) -> Option<Vec<(StationRole, &Mark)>> {
        let mut way = Vec::new();
        for station in &course.stations {
            let oldest = |of_request| self.marks.get(&(station.slot, of_request))?.front();
            let mark = oldest(true).or_else(|| oldest(false))?;
            way.push((station.role, mark));
            match verdict::deed(&mark.record, station.role, &ClientSummary::default()) {
                HopResult::Forwarded { refused_server: false } => {}
                _ => break,
            }
        }
        Some(way)
    }
}

/// The status that went back to the caller, and the rest as the first guard saw it.
fn caption(way: &[(StationRole, &Mark)]) -> RequestColumns {
    let guards = way.iter().filter(|(role, _)| *role != StationRole::CallerSidecar);
    let captions = || guards.clone().chain(way).map(|(_, mark)| &mark.caption);
    let request = captions().find(|caption| caption.path.is_some());
    // A stand-in application answers bytes that are not HTTP with a status too.
    let mut replies =
        way.iter().filter(|(role, _)| request.is_some() || *role != StationRole::Application);
    RequestColumns {
        peer: captions().next().and_then(|caption| caption.peer.clone()),
        status: replies.find_map(|(_, mark)| mark.caption.status),
        method: request.and_then(|caption| caption.method.clone()),
        path: request.and_then(|caption| caption.path.clone()),
    }
}
