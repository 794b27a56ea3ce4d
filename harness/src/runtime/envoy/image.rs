//! A local image of a cached Envoy, for machines that reach no registry.

use std::path::Path;

use testcontainers::GenericBuildableImage;
use testcontainers::runners::AsyncBuilder;
use tokio::process::Command;

use super::cache;
use crate::model::{EnvoyVersion, Fault, FaultKind};
use crate::runtime::launch::docker::{connect, failed};
use crate::runtime::launch::progress::Progress;

const REPOSITORY: &str = "meshverdict-envoy";
const DOCKERFILE: &str = r#"FROM scratch
COPY --chmod=755 root /
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/envoy"]
"#;

/// Builds an image of the binary and the host's copies of its libraries, and returns its tag.
pub(crate) async fn build_image(version: &EnvoyVersion) -> Result<String, Fault> {
    if !cfg!(target_os = "linux") {
        let message = format!(
            "an image can be built on Linux only; use docker:envoyproxy/envoy:v{version} instead"
        );
        return Err(Fault::new(FaultKind::Unavailable, message));
    }
    connect().await?;
    let binary = cache::install(version).await?;
    let tag = format!("{REPOSITORY}:{version}");
    let _progress = Progress::show(format!("building {tag}"));

    let mut image = GenericBuildableImage::new(REPOSITORY, version.to_string())
        .with_dockerfile_string(DOCKERFILE)
        .with_file(&binary, "root/usr/local/bin/envoy");
    for library in libraries(&binary).await? {
        image = image.with_file(&library, format!("root{library}"));
    }
    let built = image.build_image().await;
    built.map(|_| tag.clone()).map_err(|error| failed(&format!("build `{tag}`"), &error))
}

async fn libraries(binary: &Path) -> Result<Vec<String>, Fault> {
    let ldd = Command::new("ldd").arg(binary).output().await;
    let ldd = ldd.map_err(|error| failed("run `ldd`", &error))?;
    if !ldd.status.success() {
        let message = format!("`ldd` cannot list the libraries of `{}`", binary.display());
        return Err(Fault::new(FaultKind::Unavailable, message));
    }
    let listing = String::from_utf8_lossy(&ldd.stdout);
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(Into::into).collect())
}
