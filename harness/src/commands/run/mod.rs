//! `meshverdict run`.

mod report_files;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use self::report_files::ReportFiles;
pub(super) use self::report_files::void_reports_named_in;
use super::Finish;
use super::flags::{FormatFlag, JobsFlag, ManifestFlags, default_spec};
use super::output::{self, Progress};
use crate::check::{self, CaseOutcome, Differences, PreparedCase, RunOutcome};
use crate::input::load::{Loader, Options};
use crate::model::DEFAULT_ENVOY;
use crate::model::source::{Diagnostic, Diagnostics};
use crate::report::text::{self, Rerun};
use crate::report::{Report, differences, json};
use crate::runtime::envoy::Spec;
use crate::runtime::{EnvoyPool, SkipSidecars};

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
    /// Run only the cases whose names, or else the probes whose ids, contain this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// Start no Envoy: compare `expect` with the prediction
    #[arg(long, conflicts_with = "envoy")]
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
    format: FormatFlag,
}

/// The cases, and the Envoys to run them on. `None` stands for predicting only.
type Work = (Vec<Arc<PreparedCase>>, Vec<Option<Spec>>);

impl Args {
    pub fn execute(self) -> Finish {
        let refusals = self.files.open();
        let started = Instant::now();
        let loader =
            Loader::new(Options { include: self.include.clone(), ..self.manifests.options() });
        let (mut report, mut reruns) = (Report::default(), Vec::new());
        match if refusals.is_empty() { self.plan(&loader) } else { Err(refusals) } {
            Ok((cases, envoys)) => {
                reruns.extend(envoys.iter().map(|spec| self.rerun(spec.as_ref())));
                report.runs = envoys.into_iter().map(|spec| self.run_on(&cases, spec)).collect();
                report.errors.extend(report.runs.iter().find_map(nothing_compared));
            }
            Err(errors) => report.errors = errors,
        }
        output::errors(&report.errors);
        report.differences = Differences::of(&report.runs);
        report.coverage = report.runs.first().filter(|_| self.coverage).map(check::coverage);
        report.elapsed = started.elapsed();

        if !self.format.is_json() {
            let across = report.differences.iter().map(|found| differences::text(&report, found));
            let coverage = report.coverage.iter().map(text::coverage);
            output::text(&coverage.chain(across).collect::<String>());
        }
        self.files.save(&mut report, &reruns);
        if self.format.is_json() {
            output::stream(|out| json::write(&report, &[], out));
        }
        Ok(report.status())
    }

    fn plan(&self, loader: &Loader) -> Result<Work, Diagnostics> {
        let envoys = self.envoys().map_err(|error| vec![error])?;
        Ok((
            check::select(check::prepare_all(loader, &self.paths)?, self.filter.as_deref())?,
            envoys,
        ))
    }

    /// Read here and not by clap, so that an empty variable in CI still gives a red report.
    fn envoys(&self) -> Result<Vec<Option<Spec>>, Diagnostic> {
        if self.files.save_baseline.is_some() && self.envoy.len() > 1 {
            let error = Diagnostic::new("a baseline holds the observations of one Envoy");
            return Err(error.help("give `--envoy` once, or save them all with `--report-json`"));
        }
        let read = |text: &String| {
            text.parse::<Spec>().map(Some).map_err(|error| Diagnostic::new(error.to_string()))
        };
        match (self.predict_only, &self.envoy[..]) {
            (true, _) => Ok(vec![None]),
            (_, []) => Ok(vec![Some(default_spec()?)]),
            (_, named) => named.iter().map(read).collect(),
        }
    }

    fn run_on(&self, cases: &[Arc<PreparedCase>], spec: Option<Spec>) -> RunOutcome {
        let started = Instant::now();
        let rerun = self.rerun(spec.as_ref());
        let pool = spec.map(EnvoyPool::start);
        let pool = pool.as_ref();
        let probes = cases.iter().map(|case| case.plan.probes.len()).sum();
        let progress = Progress::new(probes, "probes");
        let print = |text: String| {
            if !self.format.is_json() {
                progress.text(&text);
            }
        };

        let spec = pool.map(|pool| pool.spec().to_string());
        print(text::versions(pool.and_then(EnvoyPool::info), spec.as_deref()));
        let unavailable = pool.and_then(EnvoyPool::fault);
        output::errors(unavailable.map(|fault| Diagnostic::new(&fault.message)).as_slice());
        let jobs = self.jobs.count();
        let skipping =
            if self.every_hop { SkipSidecars::ForServerOnly } else { SkipSidecars::WherePossible };
        let run = check::check_all(
            cases,
            pool,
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

    fn rerun(&self, spec: Option<&Spec>) -> Rerun {
        let path = |path: &PathBuf| path.to_string_lossy().into_owned();
        let named = !self.envoy.is_empty() || spec != Some(&Spec::Version(DEFAULT_ENVOY));
        let valued = (spec.filter(|_| named).map(|spec| ("--envoy", spec.to_string())).into_iter())
            .chain(self.include.iter().map(|include| ("--include", path(include))))
            .chain(self.manifests.mesh.iter().map(|mesh| ("--mesh", path(mesh))))
            .chain(self.manifests.ignore.iter().map(|name| ("--ignore", name.to_string())))
            .chain(self.manifests.namespace.iter().map(|name| ("--namespace", name.clone())));
        let switches = [("--predict-only", self.predict_only), ("--every-hop", self.every_hop)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned());
        Rerun {
            flags: valued.flat_map(|(flag, value)| [flag.into(), value]).chain(switches).collect(),
        }
    }
}

/// With no Envoy and no expectation, a prediction is held against nothing.
fn nothing_compared(run: &RunOutcome) -> Option<Diagnostic> {
    let expects_something = |case: &CaseOutcome| {
        !case.case.plan.counters.is_empty() || case.probes().any(|probe| probe.expected.is_some())
    };
    (run.spec.is_none() && !run.cases.iter().any(expects_something)).then(|| {
        Diagnostic::new("nothing was compared: no Envoy ran, and no request has an `expect`")
            .help("write an `expect`, or leave out `--predict-only`")
    })
}
