//! `meshverdict envoy`.

use serde_json::json;

use super::flags::Format;
use super::{Finish, output};
use crate::check::Status;
use crate::model::source::printable;
use crate::model::{DEFAULT_ENVOY, EnvoyVersion};
use crate::report::json::FORMAT;
use crate::report::style::columns;
use crate::runtime::EnvoyPool;
use crate::runtime::envoy;

/// Manage the cached Envoy binaries
#[derive(clap::Args)]
#[command(after_help = "Example:\n  meshverdict envoy install 1.40.2")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    /// What to print on standard output
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch versions into the cache, and print their paths
    #[command(after_help = "Example:\n  meshverdict envoy install 1.36.2 1.40.2")]
    Install {
        #[arg(value_name = "VERSION", default_values_t = [DEFAULT_ENVOY])]
        versions: Vec<EnvoyVersion>,
    },
    /// List the pinned versions and the cached ones
    #[command(after_help = "Example:\n  meshverdict envoy list")]
    List,
    /// Build a local container image from a cached binary, and print its tag
    #[command(
        after_help = "Example:\n  meshverdict run --envoy docker:$(meshverdict envoy image 1.38.3)"
    )]
    Image {
        #[arg(default_value_t = DEFAULT_ENVOY)]
        version: EnvoyVersion,
    },
}

impl Args {
    pub fn execute(self) -> Finish {
        let (lines, mut document) = match &self.command {
            Command::Install { versions } => {
                let install = |version| EnvoyPool::block_on(envoy::install(version));
                let paths = versions.iter().map(install).collect::<Result<Vec<_>, _>>()?;
                let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
                (paths.iter().map(|path| printable(path).into()).collect(), json!({"paths": paths}))
            }
            Command::Image { version } => {
                let tag = EnvoyPool::block_on(envoy::build_image(version))?;
                (vec![tag.clone()], json!({"tag": tag}))
            }
            Command::List => list()?,
        };
        document["format"] = FORMAT.into();
        match self.format {
            Format::Json => output::json(&document),
            Format::Text => output::text(&(lines.join("\n") + "\n")),
        }
        Ok(Status::Passed)
    }
}

fn list() -> Result<(Vec<String>, serde_json::Value), crate::model::Fault> {
    let mut rows = vec![["VERSION", "CHECKSUM", "CACHED"].map(String::from)];
    let mut versions = Vec::new();
    for envoy::Release { version, pinned, path } in envoy::list()? {
        let path = path.map(|path| path.display().to_string());
        let default = version == DEFAULT_ENVOY;
        rows.push([
            format!("{version}{}", if default { " (default)" } else { "" }),
            (if pinned { "pinned" } else { "unpinned" }).into(),
            path.clone().unwrap_or("no".into()),
        ]);
        let version = version.to_string();
        versions
            .push(json!({"version": version, "default": default, "pinned": pinned, "path": path}));
    }
    Ok((columns(rows), json!({"versions": versions})))
}
