//! `meshverdict envoy` and `meshverdict istiod`.

use std::path::PathBuf;

use semver::Version;
use serde_json::{Value, json};

use super::flags::Format;
use super::{Finish, output};
use crate::check::Status;
use crate::model::Fault;
use crate::model::source::printable;
use crate::report::json::FORMAT;
use crate::report::style::columns;
use crate::runtime::envoy::{self, ENVOY};
use crate::runtime::launch::cache::Release;
use crate::runtime::launch::{Program, image, interrupt};
use crate::xds::istiod::{self, ISTIOD};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    /// What to print on standard output
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Put versions into the cache, and print their paths
    #[command(
        after_help = "Examples:\n  meshverdict envoy install 1.36.2 1.40.2\n  meshverdict istiod install 1.30.4"
    )]
    Install {
        /// [default: 1.38.3 for Envoy, 1.30.4 for istiod]
        #[arg(value_name = "VERSION")]
        versions: Vec<Version>,
    },
    /// List the pinned versions and the cached ones
    #[command(after_help = "Examples:\n  meshverdict envoy list\n  meshverdict istiod list")]
    List,
    /// Build a local container image from a cached binary, and print its tag
    #[command(
        after_help = "Examples:\n  meshverdict run --envoy docker:$(meshverdict envoy image 1.38.3)\n  meshverdict run --istiod docker:$(meshverdict istiod image 1.30.4)"
    )]
    Image {
        /// [default: 1.38.3 for Envoy, 1.30.4 for istiod]
        version: Option<Version>,
    },
}

impl Args {
    pub fn execute_for_envoy(self) -> Finish {
        self.execute(&ENVOY, envoy::install, envoy::list)
    }

    pub fn execute_for_istiod(self) -> Finish {
        self.execute(&ISTIOD, istiod::install, istiod::list)
    }

    fn execute(
        self,
        program: &Program,
        install: impl AsyncFn(&Version) -> Result<PathBuf, Fault>,
        releases: fn() -> Result<Vec<Release>, Fault>,
    ) -> Finish {
        let (lines, mut document) = match &self.command {
            Command::Install { versions } => {
                let versions = versions.iter().chain(versions.is_empty().then_some(&program.usual));
                let paths = versions.map(|version| interrupt::run(install(version)));
                let paths = paths.collect::<Result<Vec<_>, _>>()?;
                let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
                (paths.iter().map(|path| printable(path).into()).collect(), json!({"paths": paths}))
            }
            Command::Image { version } => {
                let version = version.as_ref().unwrap_or(&program.usual);
                let tag = interrupt::run(image::build(program, version, install(version)))?;
                (vec![tag.clone()], json!({"tag": tag}))
            }
            Command::List => list(program, releases()?),
        };
        document["format"] = FORMAT.into();
        match self.format {
            Format::Json => output::json(&document),
            Format::Text => output::text(&(lines.join("\n") + "\n")),
        }
        Ok(Status::Passed)
    }
}

fn list(program: &Program, releases: Vec<Release>) -> (Vec<String>, Value) {
    let mut rows = vec![["VERSION", "CHECKSUM", "CACHED"].map(String::from)];
    let mut versions = Vec::new();
    for Release { version, pinned, path } in releases {
        let path = path.map(|path| path.display().to_string());
        let default = version == program.usual;
        rows.push([
            format!("{version}{}", if default { " (default)" } else { "" }),
            (if pinned { "pinned" } else { "unpinned" }).into(),
            path.clone().unwrap_or("no".into()),
        ]);
        let version = version.to_string();
        versions
            .push(json!({"version": version, "default": default, "pinned": pinned, "path": path}));
    }
    (columns(rows), json!({"versions": versions}))
}
