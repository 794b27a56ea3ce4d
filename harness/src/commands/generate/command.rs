//! `meshverdict generate`.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::check::{self, CaseOutcome, PreparedCase};
use crate::commands::flags::{EnvoyFlag, FormatFlag, ManifestFlags};
use crate::commands::generate::{Source, Suite, check_replaceable, sealed};
use crate::commands::output::{self, Progress};
use crate::commands::{Failure, Finish, destination};
use crate::input::load::is_stdin;
use crate::model::source::{Diagnostic, printable};
use crate::model::{Assumption, DEFAULT_ENVOY, Fault, Note};
use crate::report::json::{FORMAT, Object};
use crate::report::notes::{self, JsonNotes};
use crate::report::shell::shell_line;
use crate::report::style::{WARN, count, paint};
use crate::runtime::{EnvoyPool, SkipSidecars};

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
    /// Replace the file even if it was edited, or was not generated
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    envoy: EnvoyFlag,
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
        if self.envoy.envoy.is_some() && !self.record {
            return Err(Diagnostic::new("`--envoy` has no effect without `--record`").into());
        }
        let source = Source::load(&self.paths, &self.output, self.manifests.options())?;
        for path in source.piped.iter().map(|(path, _)| path).chain([&self.output]) {
            check_replaceable(path, self.force)?;
        }
        let pool = self.record.then(|| self.envoy.start()).transpose()?;
        let envoy = pool.as_ref().and_then(EnvoyPool::info);
        let suite = source.suite(envoy.map_or(&DEFAULT_ENVOY, |info| &info.version))?;
        let subject = Arc::new(suite.subject()?);
        let recorded = pool.as_ref().map(|pool| record(&subject, pool)).transpose()?;

        let case = (self.output.clone(), suite.text(recorded.as_ref()));
        for (path, text) in source.piped.iter().chain([&case]) {
            destination::save(path, |out| out.write_all(sealed(text).as_bytes()))?;
        }
        self.report(&source, &suite, &subject);
        if recorded.as_ref().is_some_and(|outcome| !outcome.holds()) {
            let message =
                "Envoy did not do all that was predicted; the case expects what Envoy did";
            output::errors(&[Diagnostic::new(message).help("run the case to see where")]);
        }
        Ok(recorded.map(|outcome| outcome.status).unwrap_or_default())
    }

    fn report(&self, source: &Source, suite: &Suite, subject: &PreparedCase) {
        let (file, requests) = (self.output.to_string_lossy(), subject.plan.probes.len());
        let rules: usize = source.mesh().policies.iter().map(|policy| policy.rules.len()).sum();
        let implied =
            source.has_implied_workloads().then(|| Note::new(Assumption::ImpliedWorkloads));
        let all_notes = || implied.iter().chain(subject.notes());
        let JsonNotes { assumptions, ignored } = all_notes().collect();
        let piped = source.piped.as_ref().map(|(path, _)| path.to_string_lossy());
        if self.format.is_json() {
            let unmatched = suite.unreached.iter().map(|it| {
                let (policy, rule, at) = (&it.rule.policy, it.rule.index, &it.span);
                json!({"policy": policy, "rule": rule, "file": at.file.name, "line": at.line, "reason": it.why})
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
        lines.extend(
            piped.map(|it| format!("wrote {}: standard input, less any Secret", printable(&it))),
        );
        for it in &suite.unreached {
            let sentence = format!("{} ({}): {}", it.rule, it.span, it.why);
            lines.push(format!("{} {}", paint(WARN, "not matched:"), printable(&sentence)));
        }
        lines.extend(notes::lines(all_notes()));
        lines.push(match self.record {
            true => "`expect` is what Envoy did today; read it before you rely on it".into(),
            false => "no request has an `expect` yet; write them, or add --record".into(),
        });
        lines.push(format!("next: {}", shell_line(["meshverdict", "run", &file, "--coverage"])));
        output::text(&(lines.join("\n") + "\n"));
    }
}

/// Fails unless Envoy answered every request.
fn record(subject: &Arc<PreparedCase>, pool: &EnvoyPool) -> Result<CaseOutcome, Failure> {
    let progress = Progress::new(subject.plan.probes.len(), "probes");
    let outcome =
        check::check(subject, Some(pool), SkipSidecars::default(), &|n| progress.advance(n));
    let failed = outcome.probes().find_map(|it| Some((&it.planned.id, it.error?)));
    let fault = outcome.error.clone().or_else(|| {
        let (id, fault) = failed?;
        Some(Fault::new(fault.kind, format!("nothing was written: {id}: {fault}")))
    });
    fault.map_or(Ok(outcome), |fault| Err(fault.into()))
}
