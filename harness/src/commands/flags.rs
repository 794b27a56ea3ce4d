//! The flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Failure, output};
use crate::check::{Testbed, TestbedSpec};
use crate::input::load::Options;
use crate::input::objects::ObjectName;
use crate::model::DEFAULT_ENVOY;
use crate::model::source::Diagnostic;
use crate::report::{Report, json};
use crate::runtime::envoy::ENVOY;
use crate::runtime::launch::Spec;
use crate::xds::istiod::{self, Flags, ISTIOD};

/// What `--istiod` calls the built-in translation.
pub(super) const BUILTIN: &str = "builtin";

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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum ReviewFormat {
    Text,
    Json,
    Markdown,
}

/// For commands whose result may go into a pull request.
#[derive(clap::Args)]
pub(super) struct ReviewFormatFlag {
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    pub format: ReviewFormat,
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

/// For commands that use one Envoy and at most one istiod.
#[derive(clap::Args)]
pub(super) struct TestbedFlags {
    /// A version, a path to a binary, or docker:IMAGE [default: $MESHVERDICT_ENVOY, else 1.38.3]
    #[arg(long, value_name = "SPEC")]
    pub envoy: Option<String>,
    #[command(flatten)]
    pub istiod: IstiodFlags,
}

#[derive(clap::Args)]
pub(super) struct IstiodFlags {
    /// Take the proxies' config from a real istiod: a version, a path to pilot-discovery, or
    /// docker:IMAGE [default: $MESHVERDICT_ISTIOD, else builtin]
    #[arg(long, value_name = "SPEC")]
    pub istiod: Option<String>,
    #[command(flatten)]
    pub env: IstiodEnvFlag,
}

#[derive(clap::Args)]
pub(super) struct IstiodEnvFlag {
    /// A feature flag for istiod; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = istiod::parse_flag)]
    istiod_env: Vec<(String, String)>,
}

impl IstiodEnvFlag {
    /// `specs` are the istiods that are asked for.
    pub fn flags(&self, specs: &[Option<Spec>]) -> Result<Flags, Diagnostic> {
        if !self.istiod_env.is_empty() && specs.iter().all(Option::is_none) {
            return Err(
                Diagnostic::new("`--istiod-env` needs a real istiod").help("add `--istiod 1.30.4`")
            );
        }
        Ok(self.istiod_env.iter().cloned().collect())
    }
}

impl IstiodFlags {
    pub fn spec(&self) -> Result<(Option<Spec>, Flags), Diagnostic> {
        let spec = istiod_spec(self.istiod.as_deref())?;
        Ok((spec.clone(), self.env.flags(&[spec])?))
    }
}

/// Of a flag's value or, with none, of the variable or the default.
pub(super) fn envoy_spec(flag: Option<&str>) -> Result<Spec, Diagnostic> {
    Ok(ENVOY.spec(flag)?.unwrap_or(Spec::Version(DEFAULT_ENVOY)))
}

/// Likewise. `None` is the built-in translation.
pub(super) fn istiod_spec(flag: Option<&str>) -> Result<Option<Spec>, Diagnostic> {
    Ok(ISTIOD.spec(flag)?.filter(|spec| *spec != Spec::Binary(BUILTIN.into())))
}

impl TestbedFlags {
    /// Starts the programs. Call it only once the input is known to be usable.
    pub fn start(&self) -> Result<Testbed, Failure> {
        let (istiod, istiod_flags) = self.istiod.spec()?;
        let testbed = Testbed::start(TestbedSpec {
            envoy: envoy_spec(self.envoy.as_deref())?,
            istiod,
            istiod_flags,
        });
        testbed.fault().cloned().map_or(Ok(testbed), |fault| Err(fault.into()))
    }

    /// Like [`Self::start`], but under `--format json` a failure is also printed as `run`'s JSON.
    pub fn start_or_report(&self, format: &FormatFlag) -> Result<Testbed, Failure> {
        self.start().inspect_err(|failure| {
            if format.is_json() {
                let report = Report { errors: failure.errors(), ..Report::default() };
                output::stream(|out| json::write(&report, &[], out));
            }
        })
    }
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
