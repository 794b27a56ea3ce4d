//! The one table of Envoy behaviour that depends on its version.

use semver::Version;

use crate::model::EnvoyVersion;

/// A behaviour that older Envoys lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BehaviourChange {
    HeadersOneByOne,
    DotSegmentParameters,
    StatusOnErrorIgnored,
    MSearchIsNotSniffed,
    SniffsAnyMethod,
    QueryMethod,
    StreamDurationHeader,
    ClaimHeadersAlwaysRemoved,
}

/// A row of the table.
pub(crate) struct VersionRow {
    pub change: BehaviourChange,
    pub name: &'static str,
    pub summary: &'static str,
    /// The first version of each release line that has it, oldest first. Every later line has it.
    pub since: &'static [Version],
    /// For a regression, the version that fixes it.
    pub until: Option<Version>,
    /// The case under `cases/` that shows it.
    pub case: &'static str,
}

const fn v(minor: u64, patch: u64) -> Version {
    Version::new(1, minor, patch)
}

const TABLE: &[VersionRow] = &[
    VersionRow {
        change: BehaviourChange::HeadersOneByOne,
        name: "repeated-headers",
        summary: "each value of a repeated header is matched alone, not joined with commas",
        since: &[v(36, 5), v(37, 1)],
        until: None,
        case: "headers/repeated-header",
    },
    VersionRow {
        change: BehaviourChange::DotSegmentParameters,
        name: "dot-segment-parameters",
        summary: "`..;x` and `.;x` are dot segments",
        since: &[v(36, 10), v(37, 6), v(38, 4), v(39, 1)],
        until: None,
        case: "paths/semicolon-parameters",
    },
    VersionRow {
        change: BehaviourChange::StatusOnErrorIgnored,
        name: "status-on-error-ignored",
        summary: "an HTTP authorizer that is down gives 403 whatever `statusOnError` says",
        since: &[v(37, 0)],
        until: Some(v(37, 1)),
        case: "custom/status-on-error",
    },
    VersionRow {
        change: BehaviourChange::MSearchIsNotSniffed,
        name: "m-search-not-sniffed",
        summary: "on a sniffed port, a plaintext `M-SEARCH` takes the TCP chain, not a 400",
        since: &[v(38, 0)],
        until: None,
        case: "methods/unknown-on-a-sniffed-port",
    },
    VersionRow {
        change: BehaviourChange::SniffsAnyMethod,
        name: "any-method-sniffed",
        summary: "on a sniffed port, plaintext with an unknown method gets a 400, not the TCP chain",
        since: &[v(39, 0)],
        until: None,
        case: "methods/unknown-on-a-sniffed-port",
    },
    VersionRow {
        change: BehaviourChange::QueryMethod,
        name: "query-method",
        summary: "`QUERY` is accepted over HTTP/1, and on any protocol needs a content type",
        since: &[v(40, 0)],
        until: None,
        case: "methods/query",
    },
    VersionRow {
        change: BehaviourChange::StreamDurationHeader,
        name: "stream-duration-header",
        summary: "a caller's `x-envoy-upstream-stream-duration-ms` is removed before any rule sees it",
        since: &[v(40, 0)],
        until: None,
        case: "headers/removed-by-envoy",
    },
    VersionRow {
        change: BehaviourChange::ClaimHeadersAlwaysRemoved,
        name: "claim-headers-always-removed",
        summary: "a caller's own copy of a claim's header is removed on a preflight too, and when an earlier JWT rule accepts the token",
        since: &[v(40, 0)],
        until: None,
        case: "jwt/forged-claim-headers",
    },
];

impl BehaviourChange {
    pub fn table() -> &'static [VersionRow] {
        TABLE
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl VersionRow {
    fn applies_to(&self, envoy: &EnvoyVersion) -> bool {
        let release = Version::new(envoy.major, envoy.minor, envoy.patch);
        if self.until.as_ref().is_some_and(|fixed| release >= *fixed) {
            return false;
        }
        let line = |version: &Version| (version.major, version.minor);
        match self.since.iter().find(|since| line(since) == line(envoy)) {
            Some(since) => envoy.patch >= since.patch,
            None => self.since.last().is_some_and(|newest| line(envoy) > line(newest)),
        }
    }
}

/// The changes that one Envoy has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EnvoyBehaviour(u32);

impl EnvoyBehaviour {
    pub fn of(envoy: &EnvoyVersion) -> Self {
        Self(TABLE.iter().filter(|row| row.applies_to(envoy)).map(|row| row.change.bit()).sum())
    }

    pub fn has(self, change: BehaviourChange) -> bool {
        self.0 & change.bit() != 0
    }

    /// This behaviour with one change reversed, as if the table were wrong about that row.
    pub fn flipped(self, change: BehaviourChange) -> Self {
        Self(self.0 ^ change.bit())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::older_line("1.35.20", false)]
    #[case::before_the_backport("1.36.9", false)]
    #[case::the_backport("1.36.10", true)]
    #[case::newer_line_before_its_own("1.39.0", false)]
    #[case::its_own("1.39.1", true)]
    #[case::every_later_line("1.41.0-dev", true)]
    fn each_release_line_has_its_own_boundary(#[case] version: &str, #[case] has: bool) {
        assert_eq!(
            EnvoyBehaviour::of(&version.parse().unwrap())
                .has(BehaviourChange::DotSegmentParameters),
            has
        );
    }

    #[rstest]
    #[case::before("1.36.12", false)]
    #[case::broken("1.37.0", true)]
    #[case::fixed("1.37.1", false)]
    #[case::a_later_line("1.38.0", false)]
    fn a_regression_ends(#[case] version: &str, #[case] has: bool) {
        assert_eq!(
            EnvoyBehaviour::of(&version.parse().unwrap())
                .has(BehaviourChange::StatusOnErrorIgnored),
            has
        );
    }

    #[test]
    fn the_manual_lists_every_row() {
        let manual = include_str!("../../../docs/bump.md");
        for row in TABLE {
            let since: Vec<_> = row.since.iter().map(Version::to_string).collect();
            let until =
                row.until.as_ref().map_or(String::new(), |fixed| format!(", until {fixed}"));
            let start = format!("| `{}` | {}{until} |", row.name, since.join(", "));
            let line = manual.lines().find(|line| line.starts_with(&start));
            assert!(line.is_some_and(|line| line.contains(row.case)), "{start}");
        }
    }
}
