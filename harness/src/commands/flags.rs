//! The flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Failure, output};
use crate::input::load::Options;
use crate::input::objects::ObjectName;
use crate::model::source::Diagnostic;
use crate::report::{Report, json};
use crate::runtime::EnvoyPool;
use crate::runtime::envoy::Spec;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub(super) struct FormatFlag {
    /// What to print on standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl FormatFlag {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }
}

/// For commands that read manifests.
#[derive(clap::Args)]
pub(super) struct ManifestFlags {
    /// The namespace of objects that name none [default: default]
    #[arg(long, short, value_name = "NS")]
    pub namespace: Option<String>,
    /// A MeshConfig, its ConfigMap, an IstioOperator, or the values of istiod's chart
    #[arg(long, value_name = "FILE")]
    pub mesh: Option<PathBuf>,
    /// Leave out the objects of a kind, or one object; may be repeated
    #[arg(long, value_name = "KIND[/NAMESPACE/NAME]")]
    pub ignore: Vec<ObjectName>,
}

impl ManifestFlags {
    pub fn options(&self) -> Options {
        Options {
            namespace: self.namespace.clone(),
            mesh: self.mesh.clone(),
            ignore: self.ignore.clone(),
            ..Options::default()
        }
    }
}

/// For commands that use one Envoy.
#[derive(clap::Args)]
pub(super) struct EnvoyFlag {
    /// A version, a path to a binary, or docker:IMAGE [default: $MESHVERDICT_ENVOY, else 1.38.3]
    #[arg(long, value_name = "SPEC")]
    pub envoy: Option<Spec>,
}

impl EnvoyFlag {
    /// Starts the Envoy. Call it only once the input is known to be usable.
    pub fn start(&self) -> Result<EnvoyPool, Failure> {
        let pool = EnvoyPool::start(self.envoy.clone().map_or_else(default_spec, Ok)?);
        pool.fault().cloned().map_or(Ok(pool), |fault| Err(fault.into()))
    }

    /// Like [`Self::start`], but under `--format json` a failure is also printed as `run`'s JSON.
    pub fn start_or_report(&self, format: &FormatFlag) -> Result<EnvoyPool, Failure> {
        self.start().inspect_err(|failure| {
            if format.is_json() {
                let report = Report { errors: failure.errors(), ..Report::default() };
                output::stream(|out| json::write(&report, &[], out));
            }
        })
    }
}

pub(super) fn default_spec() -> Result<Spec, Diagnostic> {
    Spec::from_env().map_err(|error| Diagnostic::new(error.to_string()))
}

/// For commands that run many cases.
#[derive(clap::Args)]
pub(super) struct JobsFlag {
    /// How many Envoys to run at once [default: one for each core, up to 8]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl JobsFlag {
    pub fn count(&self) -> usize {
        // Each Envoy takes a core and about 60 MB. More than this rarely save the time that they
        // take to start.
        const MOST: usize = 8;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or(cores.min(MOST), NonZeroUsize::get)
    }
}
