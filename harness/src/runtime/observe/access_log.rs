//! Envoy's log, sorted by connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use crate::model::{Fault, FaultKind};
use crate::runtime::rig::{AccessLogEntry, CaseId, Line};

/// How long a line may take to come, when lines take a few milliseconds.
const PATIENCE: Duration = Duration::from_secs(10);

/// The current case's lines.
pub(super) struct AccessLog {
    pub log: UnboundedReceiver<Vec<u8>>,
    case: CaseId,
    /// Numbers are never reused on one Envoy, so a late line cannot pass for another's.
    pub next_connection: u32,
    pages: HashMap<u32, ConnectionLog>,
    parsed: HashMap<Box<str>, Arc<AccessLogEntry>>,
    calls: u64,
}

/// One connection's lines, each kind in the order written.
#[derive(Default)]
pub(super) struct ConnectionLog {
    pub requests: Vec<Entry>,
    pub closings: Vec<Entry>,
}

/// A record and its place in the log.
pub(super) struct Entry {
    pub record: Arc<AccessLogEntry>,
    /// How many calls authorizers had logged before it.
    pub calls: u64,
}

impl AccessLog {
    pub fn new(log: UnboundedReceiver<Vec<u8>>) -> Self {
        let (pages, parsed) = Default::default();
        Self { log, case: CaseId(0), next_connection: 1, pages, parsed, calls: 0 }
    }

    pub fn begin(&mut self, case: CaseId) {
        while let Ok(chunk) = self.log.try_recv() {
            self.enter(&chunk);
        }
        (self.case, self.calls) = (case, 0);
        (self.pages, self.parsed) = Default::default();
    }

    pub fn page(&self, connection: u32) -> Option<&ConnectionLog> {
        self.pages.get(&connection)
    }

    /// Waits for more lines.
    pub async fn read_on(&mut self) -> Result<(), Fault> {
        match timeout(PATIENCE, self.log.recv()).await {
            Ok(Some(chunk)) => {
                self.enter(&chunk);
                Ok(())
            }
            Ok(None) => Err(Fault::new(FaultKind::Crashed, "Envoy's log ended")),
            Err(_) => {
                let message = format!("Envoy logged no record of a probe within {PATIENCE:?}");
                Err(Fault::new(FaultKind::Timeout, message))
            }
        }
    }

    /// A line that cannot be read is no evidence, so its probe ends in a fault.
    fn enter(&mut self, chunk: &[u8]) {
        for line in String::from_utf8_lossy(chunk).lines().filter_map(Line::parse) {
            let Line::Evidence { connection, record } = line else {
                self.calls += 1;
                continue;
            };
            let Some(record) = self.record(record).filter(|it| it.case == self.case) else {
                continue;
            };
            let page = self.pages.entry(connection).or_default();
            let entries = if record.of_request { &mut page.requests } else { &mut page.closings };
            entries.push(Entry { record, calls: self.calls });
        }
    }

    fn record(&mut self, text: &str) -> Option<Arc<AccessLogEntry>> {
        if let Some(record) = self.parsed.get(text) {
            return Some(record.clone());
        }
        let record = Arc::new(AccessLogEntry::parse(text)?);
        self.parsed.insert(text.into(), record.clone());
        Some(record)
    }
}
