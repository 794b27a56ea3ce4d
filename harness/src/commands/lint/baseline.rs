//! The findings that a repository has accepted for now.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::finding::{Candidate, Finding};
use crate::commands::destination::{self, squeezed};
use crate::input::load;
use crate::model::Keyword;
use crate::model::source::Diagnostic;
use crate::report::json::FORMAT;

/// It holds no file, line or rule index, so moving a finding does not change it.
#[derive(Deserialize, Serialize)]
pub(crate) struct Baseline {
    format: u32,
    accepted: Vec<Entry>,
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
struct Entry {
    policy: String,
    kind: String,
    id: String,
    /// A note that becomes a warning is new.
    severity: String,
    fingerprint: String,
}

impl Finding {
    /// The same wherever the finding is written.
    pub fn fingerprint(&self) -> String {
        let text = [self.id.keyword(), self.kind, &self.object, &self.subject].join("\n");
        let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn entry(&self) -> Entry {
        Entry {
            policy: self.object.to_string(),
            kind: self.kind.into(),
            id: self.id.to_string(),
            severity: self.severity.to_string(),
            fingerprint: self.fingerprint(),
        }
    }
}

impl Baseline {
    pub(super) fn of(candidates: &[Candidate]) -> Self {
        let mut accepted: Vec<_> =
            candidates.iter().map(|candidate| candidate.finding.entry()).collect();
        accepted.sort();
        Self { format: FORMAT, accepted }
    }

    pub(super) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let refusal = |why: String| {
            destination::refusal(path, &why)
                .help("write one with `meshverdict lint --save-baseline FILE`")
        };
        let baseline: Self = serde_json::from_str(&load::read(path)?.text).map_err(|error| {
            refusal(format!("is no baseline of `lint` (line {})", error.line()))
        })?;
        match baseline.format {
            FORMAT => Ok(baseline),
            other => Err(refusal(format!("has format {other}, and this release reads {FORMAT}"))),
        }
    }

    /// One entry a line, so that a change is a small diff.
    pub(super) fn save(&self, path: &Path) -> Result<(), Diagnostic> {
        let is_own = |start: &str| {
            squeezed(start).contains(r#""accepted":["#) && squeezed(start).starts_with('{')
        };
        destination::save(path, ("baseline", is_own), |out| {
            write!(out, r#"{{"format": {FORMAT}, "accepted": ["#)?;
            for (index, entry) in self.accepted.iter().enumerate() {
                out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
                serde_json::to_writer(&mut *out, entry)?;
            }
            out.write_all(b"\n]}\n")
        })
    }

    /// Drops one candidate for each entry. Gives how many were dropped, and how many entries were
    /// left over.
    pub(super) fn apply(&self, candidates: &mut Vec<Candidate>) -> (usize, usize) {
        let mut unused = HashMap::<&Entry, usize>::new();
        self.accepted.iter().for_each(|entry| *unused.entry(entry).or_default() += 1);
        let entries: Vec<_> =
            candidates.iter().map(|candidate| candidate.finding.entry()).collect();
        let mut is_accepted = entries.iter().map(|entry| {
            let left = unused.get_mut(entry).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        });
        candidates.retain(|_| is_accepted.next() != Some(true));
        let dropped = entries.len() - candidates.len();
        (dropped, self.accepted.len() - dropped)
    }
}
