//! `meshverdict reach`.

use std::path::PathBuf;

use super::{Question, Reach, csv, html, view};
use crate::analysis::{ANY_IDENTITY, Callers, MeshPair};
use crate::commands::destination::{self, Content, squeezed};
use crate::commands::flags::{ManifestFlags, TestbedFlags};
use crate::commands::{Finish, output};
use crate::input::case::check_name;
use crate::input::load::Loader;
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::source::{Diagnostic, Span, Spanned, quoted};
use crate::model::{Text, WorkloadId};
use crate::plan;

/// Show who can reach what: each class of allowed requests, with a witness that Envoy confirms
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  meshverdict reach deploy --exposed\n  \
                        meshverdict reach deploy --to orders --format markdown")]
pub(in crate::commands) struct Args {
    /// Manifests or case files: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Only this caller: a workload, NAMESPACE/ACCOUNT, a full principal, `any-identity` or `unmeshed`
    #[arg(long, value_name = "CALLER", value_parser = check_name)]
    from: Option<Text>,
    /// Only this workload or Service, or one of its ports
    #[arg(long, value_name = "WORKLOAD[:PORT]", value_parser = check_name)]
    to: Option<Text>,
    /// Only the requests that cross this gateway
    #[arg(long, value_name = "GATEWAY", value_parser = check_name)]
    via: Option<Text>,
    /// Only what a caller with no identity reaches, through gateways too
    #[arg(long, conflicts_with = "from")]
    exposed: bool,
    /// Start no Envoy: show the classes as they are predicted
    #[arg(long, conflicts_with_all = ["envoy", "istiod", "istiod_env"])]
    predict_only: bool,
    /// Save a grid of callers by servers as one self-contained page
    #[arg(long, value_name = "FILE")]
    report_html: Option<PathBuf>,
    #[command(flatten)]
    testbed: TestbedFlags,
    #[command(flatten)]
    manifests: ManifestFlags,
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Csv,
}

impl Args {
    pub fn execute(self) -> Finish {
        // An earlier page must not outlive a run that fails.
        if let Some(Ok(Content::File(_))) = self.report_html.as_deref().map(Content::of) {
            self.save_page(html::unfinished)?;
        }
        let mesh = Mesh::build(&Loader::new(self.manifests.options()).manifests(&self.paths)?)?;
        if mesh.workloads.is_empty() {
            let help = "give it the Deployments and Services along with the policies";
            return Err(Diagnostic::new("the input has no workload to reach").help(help).into());
        }
        let question = self.question(&mesh)?;
        let testbed = (!self.predict_only).then(|| self.testbed.start()).transpose()?;
        let reach = Reach::find(MeshPair::new(mesh), question, testbed.as_ref());
        self.save_page(|| html::page(&reach))?;
        match self.format {
            Format::Text => output::text(&view::text(&reach)),
            Format::Json => output::json(&view::json(&reach)),
            Format::Markdown => output::text(&view::markdown(&reach)),
            Format::Csv => {
                output::text(&csv::table(&reach));
                output::log(&view::gaps(&reach).map(|line| line + "\n").collect::<String>());
            }
        }
        output::errors(
            reach.outcome.error.as_ref().map(|fault| Diagnostic::new(&fault.message)).as_slice(),
        );
        Ok(reach.status())
    }

    fn save_page(&self, page: impl FnOnce() -> String) -> Result<(), Diagnostic> {
        let is_own = |start: &str| {
            squeezed(start).starts_with("<!doctypehtml>")
                && squeezed(start).contains("<title>meshverdict:")
        };
        let save = |path| {
            destination::save(path, ("report", is_own), |out| out.write_all(page().as_bytes()))
        };
        self.report_html.as_deref().map_or(Ok(()), save)
    }

    fn question(&self, mesh: &Mesh) -> Result<Question, Diagnostic> {
        let from = match self.from.as_deref() {
            None if self.exposed => Callers::These(vec![plan::unmeshed()]),
            None | Some("anyone") => Callers::All,
            Some(ANY_IDENTITY) => Callers::AnyIdentity,
            Some(name) => Callers::These(plan::callers_named(mesh, &argument("--from", name))?),
        };
        let gateway = |name: &str| {
            let id = mesh.resolve(&argument("--via", name))?;
            let refusal = || Diagnostic::new(format!("{} is not a gateway", quoted(name)));
            (mesh[id].kind == WorkloadKind::Gateway).then_some(id).ok_or_else(refusal)
        };
        let to = self.to.as_deref().map(|name| servers(mesh, name)).transpose()?;
        Ok(Question { from, to, via: self.via.as_deref().map(gateway).transpose()? })
    }
}

fn argument(flag: &str, value: &str) -> Spanned<Text> {
    Spanned { value: value.into(), span: Span::of_argument(flag, value) }
}

/// The workload of that name, or else those behind the Service.
fn servers(mesh: &Mesh, text: &str) -> Result<(Vec<WorkloadId>, Option<u16>), Diagnostic> {
    let with_port =
        text.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
    let (name, port) = with_port.unwrap_or((text, None));
    let ids = mesh.resolve(&argument("--to", name)).map(|id| vec![id]).or_else(|error| {
        let behind = mesh
            .workloads
            .iter()
            .filter(|workload| workload.ports.iter().any(|port| port.named_by(name).is_some()));
        Some(behind.map(|workload| workload.id).collect::<Vec<_>>())
            .filter(|ids| !ids.is_empty())
            .ok_or(error)
    })?;
    // A port that is not there must not look like one that nobody reaches.
    let has = |id: &WorkloadId, port| {
        mesh[*id].port(port).is_some() || mesh[*id].unlisted_ports().contains(&port)
    };
    match port.filter(|port| !ids.iter().any(|id| has(id, *port))) {
        Some(port) => Err(Diagnostic::new(format!("{} has no Service port {port}", quoted(name)))
            .help("leave the port out to see them all")),
        None => Ok((ids, port)),
    }
}
