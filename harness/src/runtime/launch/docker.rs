//! Docker: connecting to it, getting an image, and removing the containers of dead runs.

use std::collections::HashMap;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use testcontainers::GenericImage;
use testcontainers::bollard::Docker;
use testcontainers::bollard::query_parameters::{
    ListContainersOptionsBuilder, RemoveContainerOptionsBuilder,
};
use testcontainers::core::client::docker_client_instance;
use testcontainers::runners::AsyncRunner;
use tokio::process::Command;
use tokio::time::timeout;

use super::error_text::{causes, one_line};
use super::progress::Progress;
use crate::model::{Fault, FaultKind};

const HOST_LABEL: &str = "meshverdict.owner.host";
const PID_LABEL: &str = "meshverdict.owner.pid";
const TIMEOUT: Duration = Duration::from_secs(10);

/// An image that Docker has locally.
#[derive(Clone)]
pub(crate) struct Image {
    pub docker: Docker,
    pub name: String,
    host: String,
}

impl Image {
    /// Pulls the image only if Docker lacks it.
    pub async fn prepare(name: &str) -> Result<Self, Fault> {
        let image = Self { docker: connect().await?, name: name.to_owned(), host: host().await? };
        // What cannot be removed now is left for the next run.
        let _ = timeout(TIMEOUT, image.sweep()).await;
        if image.docker.inspect_image(name).await.is_err() {
            let _progress = Progress::show(format!("pulling {name}"));
            let pulled = image.generic().pull_image().await.map(drop);
            pulled.map_err(|error| failed(&format!("find or pull the image `{name}`"), &error))?;
        }
        Ok(image)
    }

    pub fn generic(&self) -> GenericImage {
        let (repository, tag) = split_tag(&self.name);
        GenericImage::new(repository, tag)
    }

    /// The labels that mark a container as this process's.
    pub fn labels(&self) -> [(&'static str, String); 2] {
        [(HOST_LABEL, self.host.clone()), (PID_LABEL, std::process::id().to_string())]
    }

    /// Kills and removes a container, if it exists.
    pub async fn remove(&self, container: &str) {
        let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
        let _ = self.docker.remove_container(container, Some(options)).await;
    }

    async fn sweep(&self) {
        let filters = HashMap::from([("label", vec![PID_LABEL])]);
        let options = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
        for container in self.docker.list_containers(Some(options)).await.unwrap_or_default() {
            if let (Some(id), Some(labels)) = (container.id, container.labels)
                && abandoned(&labels, &self.host)
            {
                self.remove(&id).await;
            }
        }
    }
}

pub(crate) async fn connect() -> Result<Docker, Fault> {
    let goal = "reach a container engine (start one, or set DOCKER_HOST)";
    let docker = docker_client_instance().await.map_err(|error| failed(goal, &error))?;
    let answer = timeout(TIMEOUT, docker.ping()).await.map_err(|error| failed(goal, &error))?;
    answer.map_err(|error| failed(goal, &error))?;
    Ok(docker)
}

pub(crate) fn failed(goal: &str, error: &dyn std::error::Error) -> Fault {
    let reason = one_line(&causes(error));
    Fault::new(FaultKind::Unavailable, format!("cannot {goal}: {reason}"))
}

/// Identifies the host and PID namespace in which our process id is valid. CI jobs in containers
/// can share a Docker engine without sharing process ids.
async fn host() -> Result<String, Fault> {
    let uname = Command::new("uname").arg("-n").output().await;
    let name = uname.map_err(|error| failed("run `uname`", &error))?.stdout;
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    Ok(format!("{}/{}", String::from_utf8_lossy(&name).trim(), namespace.display()))
}

/// Whether the container's owner is certainly dead. Another user's live process answers `EPERM`.
fn abandoned(labels: &HashMap<String, String>, host: &str) -> bool {
    let pid = labels.get(PID_LABEL).and_then(|pid| pid.parse().ok()).filter(|pid| *pid > 0);
    labels.get(HOST_LABEL).is_some_and(|owner| owner == host)
        && pid.and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

/// The repository and the tag. testcontainers joins them with a colon, so a digest can be split the
/// same way.
fn split_tag(image: &str) -> (&str, &str) {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Above every system's highest process id.
    const DEAD: &str = "2000000000";

    #[rstest]
    #[case::tagged("a/envoy:v1", ("a/envoy", "v1"))]
    #[case::untagged("envoy", ("envoy", "latest"))]
    #[case::registry_port("localhost:5000/envoy", ("localhost:5000/envoy", "latest"))]
    #[case::digest("envoy:v1@sha256:ab", ("envoy:v1@sha256", "ab"))]
    fn tags(#[case] image: &str, #[case] halves: (&str, &str)) {
        assert_eq!(split_tag(image), halves);
    }

    #[rstest]
    #[case::dead_owner(&[(HOST_LABEL, "here"), (PID_LABEL, DEAD)], true)]
    #[case::live_owner(&[(HOST_LABEL, "here"), (PID_LABEL, "1")], false)]
    #[case::other_host(&[(HOST_LABEL, "there"), (PID_LABEL, DEAD)], false)]
    #[case::no_host(&[(PID_LABEL, DEAD)], false)]
    #[case::no_process_id(&[(HOST_LABEL, "here"), (PID_LABEL, "-5")], false)]
    #[case::unlabelled(&[], false)]
    fn sweeping(#[case] labels: &[(&str, &str)], #[case] swept: bool) {
        let labels = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        assert_eq!(abandoned(&labels, "here"), swept);
    }
}
