//! `meshverdict inventory`.

mod view;

use std::path::PathBuf;

use super::flags::{FormatFlag, ManifestFlags};
use super::{Finish, output};
use crate::check::Status;
use crate::commands::inventory::view::Inventory;
use crate::input::load::Loader;
use crate::mesh::Mesh;
use crate::model::source::Diagnostic;

/// List each workload: its kind, identity, ports, mTLS mode and policies
#[derive(clap::Args)]
#[command(after_help = "Example:\n  helm template shop ./chart | meshverdict inventory - -n shop")]
pub(super) struct Args {
    /// Manifests: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    manifests: ManifestFlags,
    #[command(flatten)]
    format: FormatFlag,
}

impl Args {
    pub fn execute(self) -> Finish {
        let input = Loader::new(self.manifests.options()).manifests(&self.paths)?;
        let mesh = Mesh::build(&input)?;
        let inventory = Inventory::new(&mesh, &input);
        if inventory.is_empty() {
            let error = Diagnostic::new("the input contains no workload and no policy");
            return Err(error.help("name the Deployments, Services and Istio objects").into());
        }
        if self.format.is_json() {
            output::json(&inventory);
        } else {
            output::text(&inventory.text());
        }
        Ok(Status::Passed)
    }
}
