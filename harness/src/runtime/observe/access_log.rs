//! Envoy's access log, grouped by connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::hops::{ConnectionLog, LogLine};
use crate::model::{Fault, FaultKind};
use crate::runtime::rig::{AccessLogEntry, CaseId, Line};

/// How long to wait for a line. Lines normally take a few milliseconds.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The current case's lines.
pub(super) struct AccessLog {
    pub chunks: UnboundedReceiver<Vec<u8>>,
    case: CaseId,
    /// Numbers are never reused on one Envoy, so a late line cannot be mistaken for another
    /// connection's.
    pub next_connection: u32,
    connections: HashMap<u32, ConnectionLog>,
    parsed: HashMap<Box<str>, Arc<AccessLogEntry>>,
    calls: u64,
}

impl AccessLog {
    pub fn new(chunks: UnboundedReceiver<Vec<u8>>) -> Self {
        let (connections, parsed) = Default::default();
        Self { chunks, case: CaseId(0), next_connection: 1, connections, parsed, calls: 0 }
    }

    pub fn begin(&mut self, case: CaseId) {
        while let Ok(chunk) = self.chunks.try_recv() {
            self.add_lines(&chunk);
        }
        (self.case, self.calls) = (case, 0);
        (self.connections, self.parsed) = Default::default();
    }

    pub fn lines_of(&mut self, connection: u32) -> Option<&mut ConnectionLog> {
        self.connections.get_mut(&connection)
    }

    /// Waits for more lines.
    pub async fn read_more(&mut self) -> Result<(), Fault> {
        match timeout(TIMEOUT, self.chunks.recv()).await {
            Ok(Some(chunk)) => {
                self.add_lines(&chunk);
                Ok(())
            }
            Ok(None) => Err(Fault::new(FaultKind::Crashed, "Envoy's log ended")),
            Err(_) => {
                let message =
                    format!("Envoy wrote no access log line for a probe within {TIMEOUT:?}");
                Err(Fault::new(FaultKind::Timeout, message))
            }
        }
    }

    /// A line that cannot be parsed is dropped, so its probe ends in a fault.
    fn add_lines(&mut self, chunk: &[u8]) {
        for line in String::from_utf8_lossy(chunk).lines().filter_map(Line::parse) {
            let Line::Entry { connection, text } = line else {
                self.calls += 1;
                continue;
            };
            let Some(entry) = self.parse(text).filter(|entry| entry.case == self.case) else {
                continue;
            };
            let line = LogLine { entry, calls: self.calls, request: None };
            self.connections.entry(connection).or_default().add(line);
        }
    }

    fn parse(&mut self, text: &str) -> Option<Arc<AccessLogEntry>> {
        if let Some(entry) = self.parsed.get(text) {
            return Some(entry.clone());
        }
        let entry = Arc::new(AccessLogEntry::parse(text)?);
        self.parsed.insert(text.into(), entry.clone());
        Some(entry)
    }
}
