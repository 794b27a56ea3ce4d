//! Which Envoy or istiod to run, as a user names it.

use std::fmt;
use std::path::{Path, PathBuf};

use semver::Version;

use crate::model::source::Diagnostic;

/// What is particular to a program that meshverdict runs.
pub(crate) struct Program {
    pub name: &'static str,
    /// The name of its executable.
    pub file: &'static str,
    /// The variable that names it when no flag does.
    pub variable: &'static str,
    /// The version in examples.
    pub usual: Version,
    /// The repository of its official images, with what its tags start with.
    pub official_image: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Spec {
    /// A cached binary, installed on first use.
    Version(Version),
    Binary(PathBuf),
    Image(String),
}

impl Program {
    /// The text of its variable, unless that is unset or empty.
    fn named_by_variable(&self) -> Option<String> {
        let text = std::env::var_os(self.variable).filter(|text| !text.is_empty())?;
        Some(text.to_string_lossy().into())
    }

    /// Reads the value of a flag or, with none, of the variable.
    pub fn spec(&self, flag: Option<&str>) -> Result<Option<Spec>, Diagnostic> {
        let Some(text) = flag.map(String::from).or_else(|| self.named_by_variable()) else {
            return Ok(None);
        };
        let Self { name, usual, variable, .. } = self;
        let origin = if flag.is_some() { String::new() } else { format!(" in {variable}") };
        Spec::parse(&text).map(Some).ok_or_else(|| {
            Diagnostic::new(format!(
                "{text:?}{origin} is not a full {name} version such as {usual}, a path to a binary, or docker:IMAGE"
            ))
        })
    }
}

impl Spec {
    fn parse(text: &str) -> Option<Self> {
        if let Some(image) = text.strip_prefix("docker:") {
            let legal = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
            return (!image.is_empty() && image.chars().all(legal))
                .then(|| Self::Image(image.to_owned()));
        }
        // Envoy's own tags start with `v`.
        let number = text.strip_prefix('v').unwrap_or(text);
        if let Ok(version) = number.parse() {
            return Some(Self::Version(version));
        }
        // `1.38` is a version cut short, not a file.
        let is_number = number.chars().all(|c| c.is_ascii_digit() || c == '.');
        (!is_number).then(|| Self::Binary(text.into()))
    }

    /// What to run for a [`Self::Binary`], from any folder. A bare name is looked up in `PATH`,
    /// unless the working folder has such a file.
    pub fn locate(path: &Path) -> PathBuf {
        let folders = std::env::var_os("PATH").filter(|_| path.components().count() == 1);
        let in_path =
            folders.iter().flat_map(std::env::split_paths).map(|folder| folder.join(path));
        let found = [path.to_owned()].into_iter().chain(in_path).find(|file| file.is_file());
        found.and_then(|file| std::path::absolute(file).ok()).unwrap_or_else(|| path.to_owned())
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
    #[case::version("1.38.3", Some(Spec::Version(Version::new(1, 38, 3))))]
    #[case::tag("v1.40.0", Some(Spec::Version(Version::new(1, 40, 0))))]
    #[case::path("/opt/envoy", Some(Spec::Binary("/opt/envoy".into())))]
    #[case::program("envoy", Some(Spec::Binary("envoy".into())))]
    #[case::file_named_like_a_version("./1.38.3", Some(Spec::Binary("./1.38.3".into())))]
    #[case::image("docker:a/envoy:v1.38.3", Some(Spec::Image("a/envoy:v1.38.3".into())))]
    #[case::release_line("1.38", None)]
    #[case::empty("", None)]
    #[case::no_image("docker:", None)]
    #[case::spaced_image("docker: envoy", None)]
    fn parses_and_prints_back(#[case] text: &str, #[case] spec: Option<Spec>) {
        assert_eq!(Spec::parse(text), spec);
        assert_eq!(spec.as_ref().and_then(|spec| Spec::parse(&spec.to_string())), spec);
    }
}
