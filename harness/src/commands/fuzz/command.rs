//! `meshverdict fuzz`.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::check::{self, CaseOutcome, RunOutcome, Status, Testbed};
use crate::commands::flags::{FormatFlag, JobsFlag, TestbedFlags};
use crate::commands::fuzz::Campaign;
use crate::commands::output::{self, Progress};
use crate::commands::{Failure, Finish, destination};
use crate::model::Verdict;
use crate::model::source::Diagnostic;
use crate::report::style::count;
use crate::report::text::{self, Rerun};
use crate::report::{Report, json};
use crate::runtime::SkipSidecars;
use crate::runtime::files::ORDINARY;
use crate::xds::istiod::Istiod;

/// How many cases are in memory at once.
const BATCH: usize = 100;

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
    /// Stop after the batch of 100 cases that brings this many failures; later ones are mostly repeats
    #[arg(long, value_name = "N", default_value = "5")]
    failures: NonZeroUsize,
    /// How long each case that fails may be cut down
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    shrink_time: u32,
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
    /// Of the probes that were compared on the first testbed.
    verdicts: BTreeMap<Verdict, usize>,
    unsupported: usize,
    failures: Vec<FailedCase>,
    /// One for each testbed. Only JSON lists the cases, so only then are they kept.
    runs: Vec<RunOutcome>,
}

struct FailedCase {
    number: u64,
    status: Status,
    /// As it is printed, for when it does not fail again.
    outcome: String,
    /// The position of the first testbed on which it failed.
    testbed: usize,
}

impl Args {
    pub fn execute(self) -> Finish {
        let started = Instant::now();
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let campaign = Campaign { seed, probes: self.probes.into(), folder: self.out.clone() };
        let testbeds = self.testbeds()?;
        let print =
            |line: &str| if self.format.is_json() { output::log(line) } else { output::text(line) };
        testbeds.iter().for_each(|testbed| print(&text::versions(&testbed.programs())));
        print(&format!("seed {seed}\n"));

        let findings = self.search(&campaign, &testbeds)?;
        let (mut saved, limit) = (Vec::new(), Duration::from_secs(self.shrink_time.into()));
        for &FailedCase { number, status, ref outcome, testbed } in
            findings.failures.iter().take(self.failures.get())
        {
            output::log(&format!("cutting down case {number}\n"));
            let testbed = &testbeds[testbed];
            let shrunk = campaign.shrink(number, status, testbed, limit)?;
            let path = &shrunk.outcome.case.path;
            destination::replace(path, ORDINARY, |out| out.write_all(shrunk.text.as_bytes()))?;
            match super::status(&shrunk.outcome) == status {
                true => print(&printed(&shrunk.outcome, testbed)),
                false => print(&format!("{outcome}case {number} did not fail again\n")),
            }
            saved.push(path.display().to_string());
        }
        print(&findings.summary(started));

        let status = findings.failures.iter().map(|failed| failed.status).max().unwrap_or_default();
        if self.format.is_json() {
            let report =
                Report { runs: findings.runs, elapsed: started.elapsed(), ..Report::default() };
            let extra = [("seed", json!(seed)), ("saved", json!(saved))];
            output::stream(|out| json::write(&report, &extra, out));
        }
        Ok(status)
    }

    /// With a real istiod, the built-in translation is held against the same prediction.
    fn testbeds(&self) -> Result<Vec<Testbed>, Failure> {
        let testbed = self.testbed.start_or_report(&self.format)?;
        if testbed.istiod().is_some_and(Istiod::has_unusual_flags) {
            let error = Diagnostic::new(
                "nothing would be compared: the prediction cannot follow that flag",
            );
            return Err(error.help("leave out `--istiod-env`").into());
        }
        let builtin = testbed.istiod().map(|_| testbed.without_istiod());
        Ok([testbed].into_iter().chain(builtin).collect())
    }

    fn search(&self, campaign: &Campaign, testbeds: &[Testbed]) -> Result<Findings, Failure> {
        let progress = Progress::new(self.cases.get() as usize * testbeds.len(), "cases");
        let empty =
            |testbed: &Testbed| RunOutcome { programs: testbed.programs(), cases: Vec::new() };
        let mut findings =
            Findings { runs: testbeds.iter().map(empty).collect(), ..Findings::default() };
        let mut numbers = 1..=self.cases.get();
        while findings.failures.len() < self.failures.get() && !numbers.is_empty() {
            let batch: Vec<_> = numbers.by_ref().take(BATCH).collect();
            let cases: Vec<_> =
                batch.iter().map(|number| campaign.case(*number)).collect::<Result<_, _>>()?;
            let how = (self.jobs.count(), SkipSidecars::default());
            let run_on = |testbed| {
                check::check_all(&cases, Some(testbed), how, &|_| (), |_| progress.advance(1))
            };
            let runs: Vec<_> = testbeds.iter().map(run_on).collect();
            findings.add(&batch, testbeds, &runs);
            for (kept, run) in findings.runs.iter_mut().zip(runs).filter(|_| self.format.is_json())
            {
                kept.cases.extend(run.cases);
            }
        }
        Ok(findings)
    }
}

fn printed(case: &CaseOutcome, testbed: &Testbed) -> String {
    text::case(case, &Rerun { flags: testbed.spec.arguments() })
}

impl Findings {
    /// `runs` have the cases of these `numbers`, one run for each testbed.
    fn add(&mut self, numbers: &[u64], testbeds: &[Testbed], runs: &[RunOutcome]) {
        self.cases += numbers.len();
        for (position, &number) in numbers.iter().enumerate() {
            for probe in runs[0].cases[position].probes() {
                if probe.unsupported().is_some() {
                    self.unsupported += 1;
                } else if let Some(observed) = probe.observed {
                    *self.verdicts.entry(observed.answer.verdict).or_default() += 1;
                }
            }
            let statuses = runs.iter().map(|run| super::status(&run.cases[position]));
            let failed = statuses.enumerate().find(|(_, status)| *status != Status::Passed);
            self.failures.extend(failed.map(|(testbed, status)| FailedCase {
                number,
                status,
                outcome: printed(&runs[testbed].cases[position], &testbeds[testbed]),
                testbed,
            }));
        }
    }

    fn summary(&self, started: Instant) -> String {
        let probes: usize = self.verdicts.values().sum();
        let share =
            |(verdict, total): (&Verdict, &usize)| format!("{}% {verdict}", total * 100 / probes);
        let shares = self.verdicts.iter().map(share).collect::<Vec<_>>().join(", ");
        let (cases, probes) = (count(self.cases, "case"), count(probes, "probe"));
        let (failed, seconds) = (self.failures.len(), started.elapsed().as_secs_f64());
        let left_out = match self.unsupported {
            0 => String::new(),
            total => format!("not compared: {}\n", count(total, "unsupported probe")),
        };
        format!("{left_out}{cases}, {probes} ({shares}): {failed} failed in {seconds:.1} s\n")
    }
}
