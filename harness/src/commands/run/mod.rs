//! `meshverdict run`.

mod report_files;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use self::report_files::ReportFiles;
pub(super) use self::report_files::void_reports_named_in;
use super::Finish;
use super::flags::{
    BUILTIN, IstiodEnvFlag, JobsFlag, ManifestFlags, ReviewFormat, ReviewFormatFlag, envoy_spec,
    istiod_spec,
};
use super::output::{self, Progress};
use crate::check::{
    self, CaseOutcome, Differences, PreparedCase, RunOutcome, Testbed, TestbedSpec,
};
use crate::input::load::{Loader, Options};
use crate::model::DEFAULT_ENVOY;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::report::text::{self, Rerun};
use crate::report::{Report, differences, json, run_comment};
use crate::runtime::SkipSidecars;
use crate::runtime::launch::Spec;

/// Run case files on a real Envoy, and compare what it does with the prediction and `expect`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meshverdict run cases/tcp --envoy 1.38.3 --envoy 1.40.2")]
pub(super) struct Args {
    /// Case files, folders to search for *.case.yaml, or - for standard input
    #[arg(value_name = "PATH", default_value = "cases")]
    paths: Vec<PathBuf>,
    /// A version, a path to a binary, or docker:IMAGE; repeat it to compare several
    /// [default: $MESHVERDICT_ENVOY, else 1.38.3]
    #[arg(long, value_name = "SPEC")]
    envoy: Vec<String>,
    /// Take the proxies' config from a real istiod: a version, a path to pilot-discovery, or
    /// docker:IMAGE; repeat it to compare several [default: $MESHVERDICT_ISTIOD, else builtin]
    #[arg(long, value_name = "SPEC")]
    istiod: Vec<String>,
    #[command(flatten)]
    istiod_env: IstiodEnvFlag,
    /// Run only the cases whose names, or else the probes whose ids, contain this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// Start no Envoy: compare `expect` with the prediction
    #[arg(long, conflicts_with_all = ["envoy", "istiod", "istiod_env"])]
    predict_only: bool,
    /// More manifests for every case
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// List the rules that no probe matched
    #[arg(long)]
    coverage: bool,
    /// Send ordinary requests through a real sidecar of the caller too, which is slower
    #[arg(long)]
    every_hop: bool,
    #[command(flatten)]
    files: ReportFiles,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    output: ReviewFormatFlag,
}

/// The cases, and what to run them on. `None` stands for predicting only.
type Work = (Vec<Arc<PreparedCase>>, Vec<Option<TestbedSpec>>);

impl Args {
    pub fn execute(self) -> Finish {
        let refusals = self.files.open();
        let started = Instant::now();
        let loader =
            Loader::new(Options { include: self.include.clone(), ..self.manifests.options() });
        let (mut report, mut reruns) = (Report::default(), Vec::new());
        match if refusals.is_empty() { self.plan(&loader) } else { Err(refusals) } {
            Ok((cases, testbeds)) => {
                reruns.extend(testbeds.iter().map(|spec| self.rerun(spec.as_ref())));
                report.runs = testbeds.into_iter().map(|spec| self.run_on(&cases, spec)).collect();
                report.errors.extend(report.runs.iter().find_map(nothing_compared));
            }
            Err(errors) => report.errors = errors,
        }
        output::errors(&report.errors);
        report.differences = Differences::of(&report.runs);
        report.coverage = report.runs.first().filter(|_| self.coverage).map(check::coverage);
        report.elapsed = started.elapsed();

        if self.output.format == ReviewFormat::Text {
            let across = report.differences.iter().map(|found| differences::text(&report, found));
            let coverage = report.coverage.iter().map(text::coverage);
            output::text(&coverage.chain(across).collect::<String>());
        }
        self.files.save(&mut report, &reruns);
        match self.output.format {
            ReviewFormat::Text => {}
            ReviewFormat::Json => output::stream(|out| json::write(&report, &[], out)),
            ReviewFormat::Markdown => output::text(&run_comment::render(&report)),
        }
        Ok(report.status())
    }

    fn plan(&self, loader: &Loader) -> Result<Work, Diagnostics> {
        let testbeds = self.testbeds().map_err(|error| vec![error])?;
        Ok((
            check::select(check::prepare_all(loader, &self.paths)?, self.filter.as_deref())?,
            testbeds,
        ))
    }

    /// Each Envoy with each istiod. They are read here and not by clap, so that an empty variable in
    /// CI still gives a red report.
    fn testbeds(&self) -> Result<Vec<Option<TestbedSpec>>, Diagnostic> {
        if self.predict_only {
            return Ok(vec![None]);
        }
        if self.files.save_baseline.is_some() && self.envoy.len().max(self.istiod.len()) > 1 {
            let error =
                Diagnostic::new("a baseline has the observations of one Envoy and one istiod");
            return Err(
                error.help("give each flag once, or save all the runs with `--report-json`")
            );
        }
        fn each(values: &[String]) -> impl Iterator<Item = Option<&str>> {
            values.iter().map(|value| Some(value.as_str())).chain(values.is_empty().then_some(None))
        }
        let envoys: Vec<_> = each(&self.envoy).map(envoy_spec).collect::<Result<_, _>>()?;
        let istiods: Vec<_> = each(&self.istiod).map(istiod_spec).collect::<Result<_, _>>()?;
        let flags = self.istiod_env.flags(&istiods)?;
        let with = |envoy: &Spec, istiod: &Option<Spec>| {
            Some(TestbedSpec {
                envoy: envoy.clone(),
                istiod: istiod.clone(),
                istiod_flags: flags.clone(),
            })
        };
        Ok(envoys
            .iter()
            .flat_map(|envoy| istiods.iter().map(|istiod| with(envoy, istiod)))
            .collect())
    }

    fn run_on(&self, cases: &[Arc<PreparedCase>], spec: Option<TestbedSpec>) -> RunOutcome {
        let started = Instant::now();
        let rerun = self.rerun(spec.as_ref());
        let testbed = spec.map(Testbed::start);
        let testbed = testbed.as_ref();
        let probes = cases.iter().map(|case| case.plan.probes.len()).sum();
        let progress = Progress::new(probes, "probes");
        let print = |text: String| {
            if self.output.format == ReviewFormat::Text {
                output::text(&text);
            }
        };

        print(text::versions(&testbed.map(Testbed::programs).unwrap_or_default()));
        let unavailable = testbed.and_then(Testbed::fault);
        output::errors(unavailable.map(|fault| Diagnostic::new(&fault.message)).as_slice());
        let jobs = self.jobs.count();
        let skipping =
            if self.every_hop { SkipSidecars::ForServerOnly } else { SkipSidecars::WherePossible };
        let run = check::check_all(
            cases,
            testbed,
            (jobs, skipping),
            &|done| progress.advance(done),
            |case| {
                if unavailable.is_none() {
                    print(text::case(case, &rerun));
                }
            },
        );
        print(text::notes(&run.cases) + &text::summary(&run, started.elapsed()));
        run
    }

    fn rerun(&self, spec: Option<&TestbedSpec>) -> Rerun {
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        let is_named =
            |envoy: &&Spec| !self.envoy.is_empty() || **envoy != Spec::Version(DEFAULT_ENVOY);
        let envoy = spec.map(|spec| &spec.envoy).filter(is_named);
        // The variable would otherwise choose an istiod for the rerun.
        let is_builtin = !self.istiod.is_empty() && spec.is_some_and(|spec| spec.istiod.is_none());
        let valued = (envoy.map(|spec| ("--envoy", spec.to_string())).into_iter())
            .chain(is_builtin.then(|| ("--istiod", BUILTIN.into())))
            .chain(self.include.iter().map(|include| ("--include", path(include))))
            .chain(self.manifests.mesh.iter().map(|mesh| ("--mesh", path(mesh))))
            .chain(self.manifests.ignore.iter().map(|name| ("--ignore", name.to_string())))
            .chain(self.manifests.namespace.iter().map(|name| ("--namespace", name.clone())));
        let switches = [("--predict-only", self.predict_only), ("--every-hop", self.every_hop)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned());
        Rerun {
            flags: valued
                .flat_map(|(flag, value)| [flag.into(), value])
                .chain(spec.into_iter().flat_map(TestbedSpec::istiod_arguments))
                .chain(switches)
                .collect(),
        }
    }
}

/// A prediction alone, or an observation alone, is held against nothing.
fn nothing_compared(run: &RunOutcome) -> Option<Diagnostic> {
    if run.programs.envoy_spec.is_none() {
        return run.cases.iter().all(CaseOutcome::compares_nothing).then(|| {
            Diagnostic::new("nothing was compared: no Envoy ran, and no request has an `expect`")
                .help("write an `expect`, or leave out `--predict-only`")
        });
    }
    run.cases.iter().find_map(CaseOutcome::unchecked_probe)
}
