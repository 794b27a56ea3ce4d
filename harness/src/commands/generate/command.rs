//! `meshverdict generate`.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::check::Testbed;
use crate::check::{self, CaseOutcome, PreparedCase, Status};
use crate::commands::flags::{FormatFlag, ManifestFlags, TestbedFlags};
use crate::commands::generate::recorded::{ChangedAnswer, Recording};
use crate::commands::generate::{Source, Suite, outputs};
use crate::commands::output::{self, Progress};
use crate::commands::{Failure, Finish};
use crate::input::load::is_stdin;
use crate::model::source::{Diagnostic, printable};
use crate::model::{Assumption, Fault, Note};
use crate::report::json::{FORMAT, Object};
use crate::report::notes::{self, JsonNotes};
use crate::report::shell::shell_line;
use crate::report::style::{WARN, columns, count, paint};
use crate::runtime::SkipSidecars;

/// Write a case file whose requests sit on both sides of every rule
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  meshverdict generate deploy --output tests/mesh.case.yaml --record"
)]
pub(in crate::commands) struct Args {
    /// Manifests: files, folders, or - for standard input, which is then saved beside the case
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The case file to write; `run` finds it in a folder if its name ends in .case.yaml
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Send the requests through Envoy, and expect what it did
    #[arg(long)]
    record: bool,
    /// Replace the file even if it was edited or not generated, and drop what it had recorded
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        if is_stdin(&self.output) {
            let error =
                Diagnostic::new("`--output` needs a file: the case's paths are relative to it");
            return Err(error.into());
        }
        if outputs::is_manifests_file(&self.output) {
            let error = Diagnostic::new("`*.manifests.yaml` is the name for a case's manifests");
            return Err(error.help("give `--output` a name that ends in .case.yaml").into());
        }
        let named = [("--envoy", &self.testbed.envoy), ("--istiod", &self.testbed.istiod.istiod)];
        if let Some((flag, _)) = named.iter().find(|(_, spec)| spec.is_some() && !self.record) {
            return Err(
                Diagnostic::new(format!("`{flag}` has no effect without `--record`")).into()
            );
        }
        let source = Source::load(&self.paths, &self.output, self.manifests.options())?;
        let earlier = self.check_outputs(&source)?;
        let testbed = self.record.then(|| self.testbed.start()).transpose()?;
        let programs = testbed.as_ref().map(Testbed::programs).unwrap_or_default();
        let mut suite = source.suite(&programs.versions())?;
        let kept = earlier.map(|recording| recording.keep_in(&mut suite)).transpose()?;
        let prepared = Arc::new(suite.prepare()?);
        let recorded = testbed.as_ref().map(|testbed| record(&prepared, testbed)).transpose()?;
        let changed = kept.zip(recorded.as_ref()).map(|(kept, outcome)| kept.changed_in(outcome));
        if let Some(changed @ [_, ..]) = changed.as_deref() {
            self.report_changes(changed);
            return Ok(Status::Differs);
        }

        let case = (self.output.clone(), suite.text(recorded.as_ref()));
        for (path, text) in source.piped.iter().chain([&case]) {
            outputs::save(path, text)?;
        }
        self.report(&source, &suite, &prepared);
        if recorded.as_ref().is_some_and(|outcome| !outcome.passed()) {
            let message =
                "Envoy did not do all that was predicted; the case expects what Envoy did";
            output::errors(&[Diagnostic::new(message).help("run the case to see where")]);
        }
        Ok(recorded.map(|outcome| outcome.status).unwrap_or_default())
    }

    /// Fails unless every file may be written. Gives the expectations that have to be kept.
    fn check_outputs(&self, source: &Source) -> Result<Option<Recording>, Diagnostic> {
        if let Some((manifests, _)) = &source.piped {
            outputs::check_replaceable(manifests, self.force)?;
            if !self.force {
                outputs::check_unshared(manifests, &self.output)?;
            }
        }
        let earlier = outputs::check_replaceable(&self.output, self.force)?;
        match earlier.as_deref().and_then(Recording::of) {
            Some(_) if !self.record => Err(Recording::would_be_lost(&self.output)),
            recording => Ok(recording),
        }
    }

    fn report_changes(&self, changed: &[ChangedAnswer]) {
        let file = self.output.to_string_lossy();
        if self.format.is_json() {
            output::json(&Object(vec![
                ("format", json!(FORMAT)),
                ("output", json!(null)),
                ("changed", json!(changed)),
            ]));
        } else {
            let rows = changed.iter().map(|change| [&*change.id, &change.recorded, &change.now]);
            let table = columns([["", "recorded", "now"]].into_iter().chain(rows));
            output::text(&(table.join("\n") + "\n"));
        }
        let expectations = count(changed.len(), "recorded expectation");
        let message = format!("`{file}` is left as it is: Envoy no longer meets {expectations}");
        let help = "if the changes are intended, record afresh with `--force`";
        output::errors(&[Diagnostic::new(message).help(help)]);
    }

    fn report(&self, source: &Source, suite: &Suite, prepared: &PreparedCase) {
        let (file, requests) = (self.output.to_string_lossy(), prepared.plan.probes.len());
        let rules: usize = source.mesh().policies.iter().map(|policy| policy.rules.len()).sum();
        let implied =
            source.has_implied_workloads().then(|| Note::new(Assumption::ImpliedWorkloads));
        let JsonNotes { assumptions, ignored } = implied.iter().chain(prepared.notes()).collect();
        let piped = source.piped.as_ref().map(|(path, _)| path.to_string_lossy());
        if self.format.is_json() {
            let unmatched = suite.unreached.iter().map(|missed| {
                let (policy, rule, at) = (&missed.rule.policy, missed.rule.index, &missed.span);
                json!({"policy": policy, "rule": rule, "file": at.file.name, "line": at.line, "reason": missed.why})
            });
            return output::json(&Object(vec![
                ("format", json!(FORMAT)),
                ("output", json!(file)),
                ("manifests", json!(piped)),
                ("requests", json!(requests)),
                ("recorded", json!(self.record)),
                ("coverage", json!({"rules": rules, "unmatched": unmatched.collect::<Vec<_>>()})),
                ("assumptions", json!(assumptions)),
                ("ignored", json!(ignored)),
            ]));
        }

        let (requests, matched) = (count(requests, "request"), rules - suite.unreached.len());
        let rules = count(rules, "rule");
        let mut lines = vec![format!(
            "wrote {}: {requests}, which match {matched} of {rules}",
            printable(&file)
        )];
        lines
            .extend(piped.map(|path| {
                format!("wrote {}: standard input, less any Secret", printable(&path))
            }));
        for missed in &suite.unreached {
            let sentence = format!("{} ({}): {}", missed.rule, missed.span, missed.why);
            lines.push(format!("{} {}", paint(WARN, "not matched:"), printable(&sentence)));
        }
        lines.extend(notes::lines(implied.iter().chain(&prepared.relevant_notes())));
        lines.push(match self.record {
            true => "`expect` is what Envoy did today; read it before you rely on it".into(),
            false => "no request has an `expect` yet; write them, or add --record".into(),
        });
        lines.push(format!("next: {}", shell_line(["meshverdict", "run", &file, "--coverage"])));
        output::text(&(lines.join("\n") + "\n"));
    }
}

/// Fails unless Envoy answered every request.
fn record(prepared: &Arc<PreparedCase>, testbed: &Testbed) -> Result<CaseOutcome, Failure> {
    let progress = Progress::new(prepared.plan.probes.len(), "probes");
    let outcome = check::check(prepared, Some(testbed), SkipSidecars::default(), &|done| {
        progress.advance(done)
    });
    let failed = outcome.probes().find_map(|probe| Some((&probe.planned.id, probe.error?)));
    let fault = outcome.error.clone().or_else(|| {
        let (id, fault) = failed?;
        Some(Fault::new(fault.kind, format!("nothing was written: {id}: {fault}")))
    });
    fault.map_or(Ok(outcome), |fault| Err(fault.into()))
}
