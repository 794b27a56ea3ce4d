//! Which version an istiod is.

use std::path::Path;

use memchr::memmem;
use semver::Version;

use super::install::{PINS, failed};
use crate::model::{Fault, IstiodInfo, RuntimeKind};

/// `line` is its answer to `/version`: `VERSION-COMMIT-STATUS`. A plain `go build` leaves all three
/// unknown, but lists its modules in the `binary`.
pub(super) fn read(line: &str, binary: Option<&Path>) -> Result<IstiodInfo, Fault> {
    let runtime = if binary.is_some() { RuntimeKind::Process } else { RuntimeKind::Container };
    let from_modules = || from_modules(&std::fs::read(binary?).ok()?);
    let (version, commit) = from_line(line).or_else(from_modules).unwrap_or_default();
    let numbers = version.split('-').next().unwrap_or_default();
    let release = numbers.parse().or_else(|_| format!("{numbers}.0").parse::<Version>());
    let release = release.map_err(|_| failed("istiod does not tell its version"))?;
    Ok(IstiodInfo { version, release, commit, runtime })
}

fn from_line(line: &str) -> Option<(String, Option<String>)> {
    let mut parts = line.trim().rsplitn(3, '-').skip(1);
    let (commit, version) = (parts.next()?, parts.next().filter(|version| *version != "unknown")?);
    Some((version.into(), commit.get(..12).map(String::from)))
}

/// Istio's own module has only a commit, and the module of its API tells the minor version.
fn from_modules(binary: &[u8]) -> Option<(String, Option<String>)> {
    let version_of = |module: &str| {
        let start = memmem::find(binary, module.as_bytes())? + module.len();
        str::from_utf8(binary[start..].split(|byte| *byte == b'\t').next()?).ok()
    };
    let commit = version_of("\tistio.io/istio\tv").and_then(|version| version.rsplit('-').next());
    let version = match PINS.iter().find(|pin| Some(pin.commit) == commit) {
        Some(pin) => pin.version.to_string(),
        None => Vec::from_iter(version_of("\ndep\tistio.io/api\tv")?.split('.').take(2)).join("."),
    };
    Some((version, commit.map(String::from)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::release("1.29.2-0123456789abcdef-Clean", "", "1.29.2 1.29.2 0123456789ab")]
    #[case::candidate(
        "1.31.0-rc.0-0123456789abcdef-Clean\n",
        "",
        "1.31.0-rc.0 1.31.0 0123456789ab"
    )]
    #[case::pinned(
        "unknown-unknown-unknown",
        "\nmod\tistio.io/istio\tv0.0.0-1-9739e10eb9d7\th",
        "1.30.4 1.30.4 9739e10eb9d7"
    )]
    #[case::other_commit(
        "unknown-unknown-unknown",
        "\nmod\tistio.io/istio\tv0.0.0-1-abc\th\ndep\tistio.io/api\tv1.32.7\th",
        "1.32 1.32.0 abc"
    )]
    #[case::silent("unknown-unknown-unknown", "", "istiod does not tell its version")]
    fn reads(#[case] line: &str, #[case] binary: &str, #[case] expected: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, binary).unwrap();
        let said = read(line, Some(file.path())).map_or_else(
            |fault| fault.message,
            |info| format!("{} {} {}", info.version, info.release, info.commit.unwrap()),
        );
        assert_eq!(said, expected);
    }
}
