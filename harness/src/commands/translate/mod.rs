//! `meshverdict translate`.

mod whole;

use std::path::PathBuf;

use super::flags::{FormatFlag, IstiodFlags, ManifestFlags};
use super::{Finish, output};
use crate::check::Status;
use crate::input::load::{Admission, Loader, Options};
use crate::input::objects::{Labels, PortProtocol};
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::source::{Diagnostic, Span, Spanned, printable, quoted};
use crate::model::{Note, Omission};
use crate::plan;
use crate::report::notes;
use crate::report::style::{QUIET, paint};
use crate::xds::builtin::{self, ListenerProtocol};

const EXAMPLES: &str = "\
Examples:
  meshverdict translate manifests/ --to orders:8080
  meshverdict translate policy.yaml -n shop --labels app=orders,version=v1 --protocol tcp
  meshverdict translate manifests/ --whole --to orders --istiod 1.30.4";

/// Print the RBAC and ext_authz filters that istiod would send to a proxy, as a JSON array
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("real").multiple(true).args(["istiod", "istiod_env"]).requires("whole"))]
#[command(group = clap::ArgGroup::new("proxy").required(true).args(["to", "labels"]))]
pub(super) struct Args {
    /// Manifests or case files, folders of them, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A workload of the input, and one of its Service ports
    #[arg(long, value_name = "WORKLOAD:PORT")]
    to: Option<String>,
    /// Any sidecar with these labels, in the namespace of --namespace
    #[arg(long, value_name = "K=V,...", value_parser = labels, requires = "protocol")]
    labels: Option<Labels>,
    /// The kind of filter chain [default with --to: the port's own, and http if it has both]
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// Print the proxy's listeners, routes, clusters and endpoints instead, as a config dump
    #[arg(long, requires = "to", conflicts_with = "protocol")]
    whole: bool,
    #[command(flatten)]
    istiod: IstiodFlags,
    /// Translate policies that Istio's admission would reject, as istiod does if they get past it
    #[arg(long)]
    no_validate: bool,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    Http,
    Tcp,
}

impl Args {
    pub fn execute(self) -> Finish {
        let admission = if self.no_validate { Admission::Collect } else { Admission::Enforce };
        let loader = Loader::new(Options { admission, ..self.manifests.options() });
        let mesh = Mesh::build(&loader.manifests(&self.paths)?)?;
        if mesh.policies.is_empty() && mesh.workloads.is_empty() {
            return Err(Diagnostic::new("the input contains no policy and no workload").into());
        }
        if let Some(to) = self.to.as_ref().filter(|_| self.whole) {
            let config = whole::config(&mesh, to, &self.istiod)?;
            let is_real = self.istiod.spec()?.0.is_some();
            let patches = Omission::UnmodelledKind("EnvoyFilter".into()).into();
            let left_out = mesh.notes.iter().filter(|note| !(is_real && note.kind == patches));
            output::log(&notes::text(left_out));
            output::json(&config.to_dump());
            return Ok(Status::Passed);
        }
        let asked = self.protocol.map(|protocol| match protocol {
            Protocol::Http => ListenerProtocol::Http,
            Protocol::Tcp => ListenerProtocol::Tcp,
        });

        let anonymous;
        let (workload, protocol) = match &self.to {
            Some(to) => chain_of(&mesh, to, asked)?,
            None => {
                anonymous = mesh.anonymous(&mesh.namespace, self.labels.unwrap_or_default());
                (&anonymous, asked.unwrap_or(ListenerProtocol::Http))
            }
        };
        // A policy that selects no workload of the input may still select the `--labels`.
        let applies = |note: &&Note| self.to.is_some() || !note.is_of_unattached_policies();
        let is_edited = workload.chain.is_some() || workload.filters.is_some();
        let edited = is_edited.then(|| Note::new(Omission::EditedChain));
        output::log(&notes::text(mesh.notes.iter().filter(applies).chain(&edited)));
        if workload.policies.is_empty() && self.to.is_none() {
            remark(&format!("no policy selects these labels in namespace {}", mesh.namespace));
        }

        let filters = builtin::authorization(&mesh, workload, protocol);
        output::json(&filters.into_iter().map(|filter| filter.json).collect::<Vec<_>>());
        Ok(Status::Passed)
    }
}

/// The proxy that `to` names, and which of the port's chains is meant.
pub(super) fn chain_of<'m>(
    mesh: &'m Mesh,
    to: &str,
    asked: Option<ListenerProtocol>,
) -> Result<(&'m Workload, ListenerProtocol), Diagnostic> {
    let name = Spanned { value: to.into(), span: Span::of_argument("--to", to) };
    let (workload, port) = plan::service_port(mesh, &name)?;
    let protocol_of =
        |reads_http| if reads_http { ListenerProtocol::Http } else { ListenerProtocol::Tcp };
    // ztunnel is no Envoy, so an ambient pod's only filters are its waypoint's.
    let waypoint = mesh.registry.named(&port.host).find_map(|service| mesh.waypoint_of(service));
    let (workload, declared) = match waypoint
        .filter(|_| !matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Gateway))
    {
        Some(waypoint) => (waypoint, Some(&port.protocol)),
        None => (workload, workload.inbound.get(&port.target_port)),
    };
    let protocols: Vec<_> = match (workload.kind, declared) {
        (WorkloadKind::Gateway, _) => {
            port.servers.iter().map(|server| protocol_of(server.reads_http)).collect()
        }
        (WorkloadKind::Sidecar | WorkloadKind::Waypoint, None | Some(PortProtocol::Auto)) => {
            vec![ListenerProtocol::Http, ListenerProtocol::Tcp]
        }
        (WorkloadKind::Sidecar | WorkloadKind::Waypoint, Some(protocol)) => {
            vec![protocol_of(protocol.is_http())]
        }
        (kind, _) => {
            let message = format!("`{}` is {kind}, and so has no filters", workload.short_name);
            return Err(Diagnostic::at(&name.span, message).help(workload.kind_reason));
        }
    };
    let own = protocol_of(protocols.contains(&ListenerProtocol::Http));
    if asked.is_some_and(|asked| !protocols.contains(&asked)) {
        let kind = if own == ListenerProtocol::Http { "HTTP" } else { "TCP" };
        let message = format!("{} has only {kind} chains", quoted(to));
        return Err(Diagnostic::at(&name.span, message).help("leave `--protocol` out"));
    }
    if asked.is_none()
        && own == ListenerProtocol::Http
        && protocols.contains(&ListenerProtocol::Tcp)
    {
        remark("these are the port's HTTP filters; `--protocol tcp` prints those of its TCP chain");
    }
    Ok((workload, asked.unwrap_or(own)))
}

fn remark(sentence: &str) {
    output::log(&(paint(QUIET, printable(sentence)) + "\n"));
}

fn labels(text: &str) -> Result<Labels, String> {
    let mut labels = Labels::new();
    for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        let (key, value) = (pair.split_once('='))
            .filter(|(key, value)| !key.is_empty() && !key.ends_with('!') && !value.contains('='))
            .ok_or_else(|| format!("write a label as `KEY=VALUE`, not {}", quoted(pair)))?;
        if labels.insert(key.trim().into(), value.trim().into()).is_some() {
            return Err(format!("the label {} is given twice", quoted(key)));
        }
    }
    Ok(labels)
}
