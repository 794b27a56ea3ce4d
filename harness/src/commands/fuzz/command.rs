//! `meshverdict fuzz`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use crate::check::Testbed;
use crate::check::{self, CaseOutcome, RunOutcome, Status};
use crate::commands::flags::{FormatFlag, JobsFlag, TestbedFlags};
use crate::commands::fuzz::Campaign;
use crate::commands::output::{self, Progress};
use crate::commands::{Failure, Finish, destination};
use crate::model::Verdict;
use crate::report::style::count;
use crate::report::text::{self, Rerun};
use crate::report::{Report, json};
use crate::runtime::SkipSidecars;
use crate::runtime::files::ORDINARY;

/// How many cases are in memory at once.
const BATCH: usize = 100;
/// After a few failures the rest are mostly repeats, and each takes seconds to shrink.
const MAX_FAILURES: usize = 5;

/// Try random policies and requests, and save each on which Envoy and the prediction disagree
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meshverdict fuzz --seed 1 --cases 500 --envoy 1.40.2")]
pub(in crate::commands) struct Args {
    /// The same seed gives the same cases [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to try
    #[arg(long, value_name = "N", default_value = "200")]
    cases: NonZeroU64,
    /// About how many probes a case may have
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u16).range(1..))]
    probes: u16,
    /// Where to save the cases that fail, cut down
    #[arg(long, value_name = "DIR", default_value = "results/fuzz")]
    out: PathBuf,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    jobs: JobsFlag,
    #[command(flatten)]
    format: FormatFlag,
}

/// What a campaign has found so far.
#[derive(Default)]
struct Findings {
    cases: usize,
    verdicts: BTreeMap<Verdict, usize>,
    failures: Vec<(u64, Status)>,
    /// Only for JSON, which lists them all.
    outcomes: Vec<CaseOutcome>,
}

impl Args {
    pub fn execute(self) -> Finish {
        let started = Instant::now();
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let campaign = Campaign { seed, probes: self.probes.into(), folder: self.out.clone() };
        let testbed = self.testbed.start_or_report(&self.format)?;
        let print =
            |line: &str| if self.format.is_json() { output::log(line) } else { output::text(line) };
        print(&format!("{}seed {seed}\n", text::versions(&testbed.programs())));

        let findings = self.search(&campaign, &testbed)?;
        let rerun = Rerun { flags: testbed.spec.arguments() };
        let mut saved = Vec::new();
        for &(number, status) in findings.failures.iter().take(MAX_FAILURES) {
            output::log(&format!("cutting down case {number}\n"));
            let shrunk = campaign.shrink(number, status, &testbed)?;
            let path = &shrunk.outcome.case.path;
            destination::replace(path, ORDINARY, |out| out.write_all(shrunk.text.as_bytes()))?;
            print(&text::case(&shrunk.outcome, &rerun));
            saved.push(path.display().to_string());
        }
        print(&findings.summary(started));

        let status = findings.failures.iter().map(|(_, status)| *status).max().unwrap_or_default();
        if self.format.is_json() {
            let runs = vec![RunOutcome { programs: testbed.programs(), cases: findings.outcomes }];
            let report = Report { runs, elapsed: started.elapsed(), ..Report::default() };
            let extra = [("seed", json!(seed)), ("saved", json!(saved))];
            output::stream(|out| json::write(&report, &extra, out));
        }
        Ok(status)
    }

    fn search(&self, campaign: &Campaign, testbed: &Testbed) -> Result<Findings, Failure> {
        let progress = Progress::new(self.cases.get() as usize, "cases");
        let mut findings = Findings::default();
        let mut numbers = 1..=self.cases.get();
        while findings.failures.len() < MAX_FAILURES && !numbers.is_empty() {
            let batch: Vec<_> = numbers.by_ref().take(BATCH).collect();
            let cases: Vec<_> =
                batch.iter().map(|number| campaign.case(*number)).collect::<Result<_, _>>()?;
            let how = (self.jobs.count(), SkipSidecars::default());
            let run =
                check::check_all(&cases, Some(testbed), how, &|_| (), |_| progress.advance(1));
            for (number, outcome) in batch.into_iter().zip(run.cases) {
                findings.add(number, &outcome);
                findings.outcomes.extend(self.format.is_json().then_some(outcome));
            }
        }
        Ok(findings)
    }
}

impl Findings {
    fn add(&mut self, number: u64, outcome: &CaseOutcome) {
        self.cases += 1;
        for observed in outcome.probes().filter_map(|probe| probe.observed) {
            *self.verdicts.entry(observed.answer.verdict).or_default() += 1;
        }
        let status = super::status(outcome);
        if status != Status::Passed {
            self.failures.push((number, status));
        }
    }

    fn summary(&self, started: Instant) -> String {
        let probes: usize = self.verdicts.values().sum();
        let share =
            |(verdict, total): (&Verdict, &usize)| format!("{}% {verdict}", total * 100 / probes);
        let shares = self.verdicts.iter().map(share).collect::<Vec<_>>().join(", ");
        let (cases, probes) = (count(self.cases, "case"), count(probes, "probe"));
        let (failed, seconds) = (self.failures.len(), started.elapsed().as_secs_f64());
        format!("{cases}, {probes} ({shares}): {failed} failed in {seconds:.1} s\n")
    }
}
