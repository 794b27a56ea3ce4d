//! `meshverdict replay`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use super::logged::Reader;
use super::tally::Tally;
use super::{Replay, view};
use crate::analysis::{Judge, MeshPair, MeshVersion};
use crate::check::Testbed;
use crate::commands::flags::{ManifestFlags, ReviewFormat, ReviewFormatFlag, TestbedFlags};
use crate::commands::{Finish, diff, output};
use crate::input::access_log;
use crate::input::load::{Loader, is_stdin};
use crate::mesh::Mesh;
use crate::model::source::{Diagnostic, quoted};

const BUFFER_BYTES: usize = 1 << 16;

/// Send the requests of an access log through the manifests, and show those whose verdict changes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    kubectl logs -n shop -l app -c istio-proxy --prefix --tail -1 | meshverdict replay deploy --log -")]
pub(in crate::commands) struct Args {
    /// Manifests or case files: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The proxies' logs, in Istio's default text or JSON format, or - for standard input
    #[arg(long, value_name = "FILE")]
    log: PathBuf,
    /// Take the dry-run policies as enforced
    #[arg(long)]
    promote_dry_run: bool,
    /// Start no Envoy: show the verdicts as they are predicted
    #[arg(long, conflicts_with_all = ["envoy", "istiod", "istiod_env"])]
    predict_only: bool,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    output: ReviewFormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        if is_stdin(&self.log) && self.paths.iter().any(|path| is_stdin(path)) {
            return Err(Diagnostic::new(
                "standard input can be the manifests or the log, and not both",
            )
            .into());
        }
        let input = Loader::new(self.manifests.options()).manifests(&self.paths)?;
        let input = if self.promote_dry_run { diff::promoted(&input)? } else { input };
        let meshes = MeshPair::new(Mesh::build(&input)?);
        let name = quoted(&self.log.to_string_lossy());
        let unreadable =
            |error: io::Error| Diagnostic::new(format!("cannot replay {name}: {error}"));
        let log: Box<dyn Read> = match is_stdin(&self.log) {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&self.log).map_err(unreadable)?),
        };

        let testbed = (!self.predict_only).then(|| self.testbed.start()).transpose()?;
        let programs = testbed.as_ref().map(Testbed::programs).unwrap_or_default();
        let versions = [MeshVersion::new(&meshes, 0, &programs.versions())];
        let judge = Judge::new(&versions);
        let mut tally = Tally::new(Reader::new(&input, &meshes.mesh), &judge);
        access_log::read(BufReader::with_capacity(BUFFER_BYTES, log), |number, line| {
            tally.add(number, line)
        })
        .map_err(unreadable)?;
        if tally.rows.is_empty() {
            let advice =
                "give it the logs of the servers' and gateways' `istio-proxy`, uncompressed"
                    .to_owned();
            let help: Vec<_> = view::skipped(&tally.skipped).chain([advice]).collect();
            return Err(Diagnostic::new(format!("{name} has no request to replay"))
                .help(help.join("; "))
                .into());
        }

        let replay = Replay::new(tally, &judge, testbed.as_ref());
        match self.output.format {
            ReviewFormat::Text => output::text(&view::text(&replay)),
            ReviewFormat::Json => output::json(&view::json(&replay)),
            ReviewFormat::Markdown => output::text(&view::markdown(&replay)),
        }
        output::errors(
            replay.fault.as_ref().map(|fault| Diagnostic::new(&fault.message)).as_slice(),
        );
        Ok(replay.status())
    }
}
