//! `meshverdict lint`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::check::Status;
use crate::commands::flags::ManifestFlags;
use crate::commands::lint::{self, Baseline, Severity, markdown, sarif, view};
use crate::commands::{Finish, output};
use crate::input::load::{Admission, Loader, Options};
use crate::model::Keyword;

const AFTER_HELP: &str = "\
The annotation `meshverdict/ignore: ID,ID` silences findings on an object.

Example:
  kustomize build deploy | meshverdict lint - --fail-on note";

/// Find what Istio would reject, and policies that do not do what they seem to
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(in crate::commands) struct Args {
    /// Manifests: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Exit with 1 when a finding is at least this severe
    #[arg(long, value_name = "SEVERITY", default_value = "warning", value_parser = severity())]
    fail_on: Severity,
    /// Count only the findings that this file lacks
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Save all the findings, for `--baseline`
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    #[command(flatten)]
    manifests: ManifestFlags,
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Sarif,
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::ALL.iter().rev().map(|severity| severity.keyword()))
        .try_map(|word| Severity::from_keyword(&word).ok_or("not a severity"))
}

impl Args {
    pub fn execute(self) -> Finish {
        let options = Options { admission: Admission::Report, ..self.manifests.options() };
        let input = Loader::new(options).manifests(&self.paths)?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let outcome = lint::lint(&input, baseline.as_ref())?;
        // The process is about to end, and freeing a big input is slow.
        std::mem::forget(input);
        if let Some(path) = &self.save_baseline {
            outcome.all.save(path)?;
        }
        match self.format {
            Format::Text => output::text(&view::text(&outcome, self.fail_on)),
            Format::Json => output::json(&view::json(&outcome, self.fail_on)),
            Format::Markdown => output::text(&markdown::render(&outcome, self.fail_on)),
            Format::Sarif => output::json(&sarif::document(&outcome)),
        }
        Ok(Status::unless(outcome.reaches(self.fail_on)))
    }
}
