//! Which Envoy to run, as a user names it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::model::{DEFAULT_ENVOY, EnvoyVersion};

const VARIABLE: &str = "MESHVERDICT_ENVOY";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Spec {
    /// A cached binary, fetched on first use.
    Version(EnvoyVersion),
    Binary(PathBuf),
    Image(String),
}

/// Text that names no Envoy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{text:?}{origin} is not a full Envoy version such as {DEFAULT_ENVOY}, a path to a binary, or docker:IMAGE"
)]
pub(crate) struct SpecError {
    text: String,
    origin: String,
}

impl Spec {
    /// The Envoy that `MESHVERDICT_ENVOY` names, or the default if it is unset or empty.
    pub fn from_env() -> Result<Self, SpecError> {
        match std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) {
            None => Ok(Self::Version(DEFAULT_ENVOY)),
            Some(text) => text
                .to_string_lossy()
                .parse()
                .map_err(|error| SpecError { origin: format!(" in {VARIABLE}"), ..error }),
        }
    }
}

impl FromStr for Spec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let refusal = || SpecError { text: text.to_owned(), origin: String::new() };
        if let Some(image) = text.strip_prefix("docker:") {
            let legal = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
            let named = !image.is_empty() && image.chars().all(legal);
            return if named { Ok(Self::Image(image.to_owned())) } else { Err(refusal()) };
        }
        // Envoy's own tags start with `v`.
        let number = text.strip_prefix('v').unwrap_or(text);
        if let Ok(version) = number.parse() {
            return Ok(Self::Version(version));
        }
        // `1.38` is a version cut short, not a file.
        if number.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return Err(refusal());
        }
        Ok(Self::Binary(text.into()))
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Binary(path) => path.display().fmt(f),
            Self::Image(image) => write!(f, "docker:{image}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::version("1.38.3", Some(Spec::Version(EnvoyVersion::new(1, 38, 3))))]
    #[case::tag("v1.40.0", Some(Spec::Version(EnvoyVersion::new(1, 40, 0))))]
    #[case::path("/opt/envoy", Some(Spec::Binary("/opt/envoy".into())))]
    #[case::program("envoy", Some(Spec::Binary("envoy".into())))]
    #[case::file_named_like_a_version("./1.38.3", Some(Spec::Binary("./1.38.3".into())))]
    #[case::image("docker:a/envoy:v1.38.3", Some(Spec::Image("a/envoy:v1.38.3".into())))]
    #[case::release_line("1.38", None)]
    #[case::empty("", None)]
    #[case::no_image("docker:", None)]
    #[case::spaced_image("docker: envoy", None)]
    fn parses_and_prints_back(#[case] text: &str, #[case] spec: Option<Spec>) {
        assert_eq!(text.parse().ok(), spec);
        assert_eq!(spec.as_ref().and_then(|spec| spec.to_string().parse().ok()), spec);
    }
}
