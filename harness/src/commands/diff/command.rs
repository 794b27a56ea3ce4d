//! `meshverdict diff`.

use std::path::PathBuf;

use crate::check::{Status, Testbed};
use crate::commands::Finish;
use crate::commands::diff::{self, Pair};
use crate::commands::flags::{FormatFlag, ManifestFlags, TestbedFlags};
use crate::commands::output::{self, Progress};
use crate::input::load::{Input, Loader, Options, is_stdin};
use crate::model::source::{Diagnostic, Diagnostics};

/// Show the requests whose verdict changes between two sets of manifests
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  meshverdict diff main/deploy deploy\n  \
                        helm template chart | meshverdict diff released.yaml -\n  \
                        meshverdict diff deploy --promote-dry-run")]
pub(in crate::commands) struct Args {
    /// The manifests before the change: a file, a folder, or - for standard input
    old: PathBuf,
    /// The manifests after it
    #[arg(required_unless_present = "promote_dry_run")]
    new: Option<PathBuf>,
    /// Compare OLD with itself once its dry-run policies are enforced
    #[arg(long, conflicts_with = "new")]
    promote_dry_run: bool,
    /// More manifests for both sides, such as the workloads
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// Exit with 0, and not 4, when no change is found but one may have been missed
    #[arg(long)]
    allow_sampled: bool,
    /// Start no Envoy: show the changes as they are predicted
    #[arg(long, conflicts_with_all = ["envoy", "istiod", "istiod_env"])]
    predict_only: bool,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        let pair = Pair::new(self.inputs()?)?;
        let testbed = (!self.predict_only).then(|| self.testbed.start()).transpose()?;
        let programs = testbed.as_ref().map(Testbed::programs).unwrap_or_default();
        let mut diff = diff::compare(&pair, &programs.versions());
        if let Some(testbed) = &testbed {
            let probes = diff.changes().flat_map(|change| &change.sides).flatten().count();
            let progress = Progress::new(probes, "probes");
            diff::confirm(&mut diff, testbed, &|sent| progress.advance(sent));
        }

        if self.format.is_json() {
            output::json(&diff::json::document(&diff));
        } else {
            output::text(&diff::text::render(&diff));
        }
        let unconfirmed =
            diff.changes().filter(|change| change.is_confirmed() == Some(false)).count();
        if unconfirmed > 0 {
            let message = format!("Envoy did not confirm {unconfirmed} of the predicted changes");
            let help = "go by what Envoy did; `meshverdict explain` shows one request in full";
            output::errors(&[Diagnostic::new(message).help(help)]);
        }
        let status = diff.status(self.allow_sampled);
        if status == Status::Unproven {
            let help = "review what is listed as sampled; `--ignore KIND/NAMESPACE/NAME` leaves an \
                        object out, and `--allow-sampled` accepts such a result";
            output::errors(&[Diagnostic::new("a change may have been missed").help(help)]);
        }
        Ok(status)
    }

    fn inputs(&self) -> Result<[Input; 2], Diagnostics> {
        if is_stdin(&self.old) && self.new.as_deref().is_some_and(is_stdin) {
            return Err(vec![Diagnostic::new("standard input can be only one of the two sides")]);
        }
        let loader =
            Loader::new(Options { include: self.include.clone(), ..self.manifests.options() });
        if let Some(new) = &self.new {
            return loader.sides(&self.old, new);
        }
        let old = loader.manifests(std::slice::from_ref(&self.old))?;
        diff::promoted(&old).map(|new| [old, new]).map_err(|error| vec![error])
    }
}
