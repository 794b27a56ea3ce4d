//! `meshverdict lint`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::check::Status;
use crate::commands::flags::{FormatFlag, ManifestFlags};
use crate::commands::lint::{self, Severity, view};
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
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::ALL.iter().rev().map(|severity| severity.keyword()))
        .try_map(|word| Severity::from_keyword(&word).ok_or("not a severity"))
}

impl Args {
    pub fn execute(self) -> Finish {
        let options = Options { admission: Admission::Report, ..self.manifests.options() };
        let input = Loader::new(options).manifests(&self.paths)?;
        let outcome = lint::lint(&input)?;
        // The process is about to end, and freeing a big input is slow.
        std::mem::forget(input);
        if self.format.is_json() {
            output::json(&view::json(&outcome, self.fail_on));
        } else {
            output::text(&view::text(&outcome, self.fail_on));
        }
        Ok(Status::unless(outcome.reaches(self.fail_on)))
    }
}
