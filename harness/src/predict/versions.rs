//! The one table of Envoy behaviour that depends on its version.

use semver::Version;

use crate::model::EnvoyVersion;

/// A behaviour that older Envoys lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    HeadersOneByOne,
    DotSegmentParameters,
}

/// A row of the table.
pub(crate) struct Row {
    pub change: Change,
    pub name: &'static str,
    pub summary: &'static str,
    /// The first version of each release line that has it, oldest first. Every later line has it.
    pub since: &'static [Version],
    /// The case under `cases/` that shows it.
    pub case: &'static str,
}

const fn v(minor: u64, patch: u64) -> Version {
    Version::new(1, minor, patch)
}

const TABLE: &[Row] = &[
    Row {
        change: Change::HeadersOneByOne,
        name: "repeated-headers",
        summary: "each value of a repeated header is matched alone, not joined with commas",
        since: &[v(38, 0)],
        case: "headers/repeated-header",
    },
    Row {
        change: Change::DotSegmentParameters,
        name: "dot-segment-parameters",
        summary: "`..;x` and `.;x` are dot segments",
        since: &[v(36, 10), v(37, 6), v(38, 4), v(39, 1)],
        case: "paths/semicolon-parameters",
    },
];

impl Change {
    pub fn table() -> &'static [Row] {
        TABLE
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl Row {
    fn holds_on(&self, envoy: &EnvoyVersion) -> bool {
        let line = |version: &Version| (version.major, version.minor);
        match self.since.iter().find(|since| line(since) == line(envoy)) {
            Some(since) => envoy.patch >= since.patch,
            None => self.since.last().is_some_and(|newest| line(envoy) > line(newest)),
        }
    }
}

/// The changes that one Envoy has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quirks(u32);

impl Quirks {
    pub fn of(envoy: &EnvoyVersion) -> Self {
        Self(TABLE.iter().filter(|row| row.holds_on(envoy)).map(|row| row.change.bit()).sum())
    }

    pub fn has(self, change: Change) -> bool {
        self.0 & change.bit() != 0
    }

    /// The same Envoy, had the table been wrong about one row.
    pub fn flipped(self, change: Change) -> Self {
        Self(self.0 ^ change.bit())
    }
}
