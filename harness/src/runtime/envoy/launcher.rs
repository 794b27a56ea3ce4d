//! From a [`Spec`] to running Envoys.

use std::path::PathBuf;

use super::containerized::Containerized;
use super::instance::{self, Instance};
use super::{Bootstrap, Envoy, install};
use crate::model::Fault;
use crate::runtime::launch::docker::Image;
use crate::runtime::launch::{Spec, folder};

/// Starts any number of Envoys of one kind.
pub(crate) struct Launcher {
    spec: Spec,
    source: Source,
}

enum Source {
    Binary(PathBuf),
    Image(Image),
}

impl Launcher {
    /// Fetches the binary or connects to Docker, and removes what dead runs left behind.
    pub async fn prepare(spec: &Spec) -> Result<Self, Fault> {
        folder::sweep(&std::env::temp_dir());
        let source = match spec {
            Spec::Version(version) => Source::Binary(install(version).await?),
            Spec::Binary(path) => Source::Binary(Spec::locate(path)),
            Spec::Image(name) => Source::Image(Image::prepare(name).await?),
        };
        Ok(Self { spec: spec.clone(), source })
    }

    /// Returns once Envoy takes connections.
    pub async fn start(&self, bootstrap: &Bootstrap) -> Result<Envoy, Fault> {
        let (instance, output) = match &self.source {
            Source::Binary(binary) => {
                let (process, output) = instance::spawn(binary, &std::env::temp_dir(), bootstrap)?;
                (Instance::Process(process), output)
            }
            Source::Image(image) => {
                let (container, output) = Containerized::start(image, bootstrap).await?;
                (Instance::Container(container), output)
            }
        };
        Envoy::when_ready(instance, output).await.map_err(|fault| {
            let message = format!("`{}` did not start: {fault}", self.spec);
            Fault::new(fault.kind, message)
        })
    }
}
