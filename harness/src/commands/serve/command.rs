//! `meshverdict serve`.

use std::path::PathBuf;

use crate::check;
use crate::commands::flags::{FormatFlag, ManifestFlags, TestbedFlags};
use crate::commands::serve::{Event, Folder, Stopped, proxy_configs, serve, view};
use crate::commands::{Finish, output};
use crate::input::load::{self, Loader};
use crate::model::source::Diagnostic;
use crate::model::{Assumption, Layer, Omission};

/// Keep a case's Envoy up on loopback ports, print commands to try, and report each request
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meshverdict serve cases/order/deny-then-allow.case.yaml")]
pub(in crate::commands) struct Args {
    /// A case file, or - for standard input
    case: PathBuf,
    /// Where to write the certificates, the tokens and Envoy's config
    #[arg(long, value_name = "DIR", default_value = "certs")]
    out: PathBuf,
    /// Serve only the probes whose ids contain this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        let files = load::find_cases(std::slice::from_ref(&self.case))?;
        let [file] = &files[..] else {
            let message = format!("`{}` contains {} cases", self.case.display(), files.len());
            return Err(Diagnostic::new(message).help("name one case file").into());
        };
        let mut case = check::prepare(&Loader::new(self.manifests.options()), file)?;
        // With one case, a filter can only be meant for its probes.
        case.name.clear();
        let of_network = Assumption::Simulated(Layer::NetworkPolicy).into();
        for note in case.mesh.notes.iter_mut().filter(|note| note.kind == of_network) {
            note.kind = Omission::NetworkPoliciesByHand.into();
        }
        let case = &check::select(vec![case], self.filter.as_deref())?[0];
        let folder = Folder::open(&self.out)?;

        let report = |event: Event| {
            if self.format.is_json() {
                output::stream(|out| writeln!(out, "{}", view::json(&case.mesh, &event)));
            } else {
                output::text(&view::text(&case.mesh, &event));
            }
        };
        let testbed = self.testbed.start()?;
        let mesh = (proxy_configs(case, &testbed)?, &testbed.programs());
        let Err(stopped) = testbed.envoys.with_envoy(async |loaded, keys| {
            serve(case, mesh, (loaded, keys), &folder, report).await
        })?;
        Err(match stopped {
            Stopped::Folder(error) => error.into(),
            Stopped::Rig(fault) => fault.into(),
        })
    }
}
