//! `meshverdict diff`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use crate::check::{Status, Testbed, TestbedSpec};
use crate::commands::diff::{self, Diff, Pair};
use crate::commands::flags::{
    IstiodEnvFlag, ManifestFlags, ReviewFormat, ReviewFormatFlag, envoy_spec, istiod_spec,
};
use crate::commands::output::{self, Progress};
use crate::commands::{Failure, Finish};
use crate::input::load::{Input, Loader, Options, is_stdin};
use crate::model::source::{Diagnostic, Diagnostics};

/// Show the requests whose verdict changes between two sets of manifests, or two versions
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  meshverdict diff main/deploy deploy\n  \
                        helm template chart | meshverdict diff released.yaml -\n  \
                        meshverdict diff deploy --promote-dry-run\n  \
                        meshverdict diff deploy --envoy 1.38.3 --envoy 1.40.2")]
pub(in crate::commands) struct Args {
    /// The manifests before the change: a file, a folder, or - for standard input
    old: PathBuf,
    /// The manifests after it. Leave them out to compare two Envoys or two istiods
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
    /// A version, a path to a binary, or docker:IMAGE; give two to compare the old with the new
    /// [default: $MESHVERDICT_ENVOY, else 1.38.3]
    #[arg(long, value_name = "SPEC")]
    envoy: Vec<String>,
    /// Take the proxies' config from a real istiod: a version, a path to pilot-discovery, or
    /// docker:IMAGE; give two to compare them [default: $MESHVERDICT_ISTIOD, else builtin]
    #[arg(long, value_name = "SPEC")]
    istiod: Vec<String>,
    #[command(flatten)]
    istiod_env: IstiodEnvFlag,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    output: ReviewFormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        // Freeing it takes a tenth of the time, and the process ends anyway.
        let pair = ManuallyDrop::new(Pair::new(self.inputs()?)?);
        let diff = match self.compares_versions() {
            true => diff::versions::compare(&pair, &[self.start(0)?, self.start(1)?])?,
            false => self.between_manifests(&pair)?,
        };
        match self.output.format {
            ReviewFormat::Text => output::text(&diff::text::render(&diff)),
            ReviewFormat::Json => output::json(&diff::json::document(&diff)),
            ReviewFormat::Markdown => output::text(&diff::markdown::render(&diff)),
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

    fn compares_versions(&self) -> bool {
        self.envoy.len().max(self.istiod.len()) > 1
    }

    /// The programs of one side. A flag that is given once holds for both.
    fn start(&self, side: usize) -> Result<Testbed, Failure> {
        fn on(side: usize, values: &[String]) -> Option<&str> {
            values.get(side).or(values.first()).map(String::as_str)
        }
        let istiods = [istiod_spec(on(0, &self.istiod))?, istiod_spec(on(1, &self.istiod))?];
        let (envoy, istiod_flags) =
            (envoy_spec(on(side, &self.envoy))?, self.istiod_env.flags(&istiods)?);
        let testbed =
            Testbed::start(TestbedSpec { envoy, istiod: istiods[side].clone(), istiod_flags });
        testbed.fault().cloned().map_or(Ok(testbed), |fault| Err(fault.into()))
    }

    fn between_manifests<'m>(&self, pair: &'m Pair) -> Result<Diff<'m>, Failure> {
        let testbed = (!self.predict_only).then(|| self.start(0)).transpose()?;
        let programs = testbed.as_ref().map(Testbed::programs).unwrap_or_default();
        let mut diff = diff::compare(pair, &programs.versions());
        if let Some(testbed) = &testbed {
            let probes = diff.changes().flat_map(|change| &change.sides).flatten().count();
            let progress = Progress::new(probes, "probes");
            diff::confirm(&mut diff, testbed, &|sent| progress.advance(sent));
        }
        Ok(diff)
    }

    fn inputs(&self) -> Result<[Input; 2], Diagnostics> {
        let asked = [self.new.is_some(), self.promote_dry_run, self.compares_versions()];
        if asked.iter().filter(|is_asked| **is_asked).count() != 1
            || self.envoy.len().max(self.istiod.len()) > 2
        {
            let help = "give one of: <NEW>, `--promote-dry-run`, or `--envoy` or `--istiod` twice";
            return Err(vec![
                Diagnostic::new("`diff` compares two things, which differ in one way").help(help),
            ]);
        }
        if is_stdin(&self.old) && self.new.as_deref().is_some_and(is_stdin) {
            return Err(vec![Diagnostic::new("standard input can be only one of the two sides")]);
        }
        let loader =
            Loader::new(Options { include: self.include.clone(), ..self.manifests.options() });
        if let Some(new) = &self.new {
            return loader.sides(&self.old, new);
        }
        let old = loader.manifests(std::slice::from_ref(&self.old))?;
        if self.compares_versions() {
            return Ok([old.clone(), old]);
        }
        diff::promoted(&old).map(|new| [old, new]).map_err(|error| vec![error])
    }
}
