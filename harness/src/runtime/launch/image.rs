//! A local image of a cached binary, for machines that reach no registry.

use std::path::{Path, PathBuf};

use semver::Version;
use testcontainers::GenericBuildableImage;
use testcontainers::runners::AsyncBuilder;
use tokio::process::Command;

use super::Program;
use super::docker::{connect, failed};
use super::progress::Progress;
use crate::model::{Fault, FaultKind};

/// Builds an image of the binary that `install` gives and of the host's copies of its libraries,
/// and returns its tag.
pub(crate) async fn build(
    program: &Program,
    version: &Version,
    install: impl Future<Output = Result<PathBuf, Fault>>,
) -> Result<String, Fault> {
    if !cfg!(target_os = "linux") {
        let official = program.official_image;
        let message =
            format!("an image can be built on Linux only; use docker:{official}{version} instead");
        return Err(Fault::new(FaultKind::Unavailable, message));
    }
    connect().await?;
    let binary = install.await?;
    let repository = format!("meshverdict-{}", program.name.to_lowercase());
    let (tag, path) =
        (format!("{repository}:{version}"), format!("/usr/local/bin/{}", program.file));
    let _progress = Progress::show(format!("building {tag}"));
    let dockerfile = format!(
        "FROM scratch\nCOPY --chmod=755 root /\nUSER 65534:65534\nENTRYPOINT [\"{path}\"]\n"
    );
    let mut image = GenericBuildableImage::new(repository, version.to_string())
        .with_dockerfile_string(dockerfile)
        .with_file(&binary, format!("root{path}"));
    for library in libraries(&binary).await? {
        image = image.with_file(&library, format!("root{library}"));
    }
    let built = image.build_image().await;
    built.map(|_| tag.clone()).map_err(|error| failed(&format!("build `{tag}`"), &error))
}

/// None for a static binary, which `ldd` takes for an error.
async fn libraries(binary: &Path) -> Result<Vec<String>, Fault> {
    let ldd = Command::new("ldd").arg(binary).output().await;
    let listing = ldd.map_err(|error| failed("run `ldd`", &error))?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(Into::into).collect())
}
