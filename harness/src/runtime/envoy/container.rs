//! Envoy in a container on the engine's bridge network, started through testcontainers.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use futures_util::StreamExt;
use ring::rand::{SecureRandom, SystemRandom};
use testcontainers::bollard::container::{AttachContainerResults, LogOutput};
use testcontainers::bollard::errors::Error as EngineError;
use testcontainers::bollard::models::{HostConfig, PortBinding};
use testcontainers::bollard::query_parameters::{
    AttachContainerOptionsBuilder, LogsOptionsBuilder,
};
use testcontainers::core::ContainerPort;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, ContainerRequest, GenericImage, ImageExt};
use tokio::sync::oneshot;

use super::config::{Bootstrap, FLAGS, Layout, ResourceType};
use super::control_listener;
use super::docker::{Image, failed};
use super::folder::{Folder, unwritable};
use super::output::{self, Output, Sink};
use crate::model::{Fault, FaultKind};

const BOOTSTRAP: &str = "/meshverdict.json";
const FOLDER: &str = "/meshverdict";
const DOOR_PORT: u16 = 15006;
const GATEWAY_PORT: u16 = 15010;
const ADMIN_PORT: u16 = 15000;
/// How long a drop waits for the engine. After that the next run's sweep removes the container.
const REMOVAL: Duration = Duration::from_secs(20);
/// How long the last output may take to arrive after the exit status.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Dropping it removes the container.
pub(super) struct Container {
    _lease: TaskGuard,
    /// Absent if Envoy ended before they could be read.
    ports: Option<Ports>,
    secret: String,
    status: Arc<OnceLock<String>>,
}

/// On the host's loopback.
#[derive(Clone, Copy)]
struct Ports {
    entry_address: u16,
    gateway: u16,
}

impl Container {
    pub async fn start(image: &Image, bootstrap: &Bootstrap) -> Result<(Self, Output), Fault> {
        let secret = random_word()?;
        let name = format!("meshverdict-{}", random_word()?);
        let feeds = empty_feeds()?;
        let request =
            request(image, bootstrap_file(bootstrap, &secret)?, &feeds).with_container_name(&name);

        let (stdout, stderr, output) = output::channel();
        let status = Arc::new(OnceLock::new());
        let keeper =
            ContainerTask { image: image.clone(), name, stdout, stderr, status: status.clone() };
        let (started, ports) = oneshot::channel();
        let lease = TaskGuard::on_thread(|released| keeper.run(request, feeds, started, released))
            .map_err(|error| failed("start a thread", &error))?;
        let ports = ports.await.map_err(|error| failed("start a container", &error))??;
        Ok((Self { _lease: lease, ports, secret, status }, output))
    }

    pub fn admin_url(&self) -> Option<String> {
        Some(format!("http://{}:{}/{}/", Ipv4Addr::LOCALHOST, self.ports?.gateway, self.secret))
    }

    pub fn entry_address(&self) -> Result<SocketAddr, Fault> {
        let entry_address =
            self.ports.map(|ports| (Ipv4Addr::LOCALHOST, ports.entry_address).into());
        entry_address
            .ok_or_else(|| Fault::new(FaultKind::Unavailable, "the container published no port"))
    }

    /// How Envoy ended, if it has.
    pub fn status(&self) -> Option<String> {
        self.status.get().cloned()
    }
}

fn random_word() -> Result<String, Fault> {
    let mut bytes = [0; 16];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Fault::new(FaultKind::Io, "the system gave no random numbers"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn bootstrap_file(bootstrap: &Bootstrap, secret: &str) -> Result<Vec<u8>, Fault> {
    let admin = (Ipv4Addr::LOCALHOST, ADMIN_PORT).into();
    let bridged = |port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
    bootstrap.complete(Layout {
        folder: Path::new(FOLDER),
        admin,
        entry_address: bridged(DOOR_PORT),
        listener: Some(control_listener::listener(bridged(GATEWAY_PORT), secret, FOLDER)),
        cluster: Some(control_listener::cluster(admin)),
    })
}

/// Holds the model of [`FOLDER`], which any user that the image picks must be able to write to.
fn empty_feeds() -> Result<Folder, Fault> {
    let parent = std::env::temp_dir();
    let make = || {
        let folder = Folder::create(&parent)?;
        let feeds = folder.path().join("feeds");
        fs::create_dir(&feeds)?;
        fs::set_permissions(&feeds, Permissions::from_mode(0o777))?;
        for resource_type in ResourceType::ALL {
            fs::write(feeds.join(resource_type.file()), ResourceType::EMPTY)?;
            fs::set_permissions(feeds.join(resource_type.file()), Permissions::from_mode(0o644))?;
        }
        Ok(folder)
    };
    make().map_err(|error| unwritable(&parent, &error))
}

/// The image keeps its entrypoint and its user.
fn request(image: &Image, bootstrap: Vec<u8>, feeds: &Folder) -> ContainerRequest<GenericImage> {
    image
        .generic()
        .with_exposed_port(ContainerPort::Tcp(DOOR_PORT))
        .with_exposed_port(ContainerPort::Tcp(GATEWAY_PORT))
        .with_labels(image.labels())
        .with_copy_to(FOLDER, feeds.path().join("feeds"))
        .with_copy_to(BOOTSTRAP, bootstrap)
        .with_cmd(FLAGS.iter().copied().chain(["--config-path", BOOTSTRAP]))
        .with_host_config_modifier(publish_on_loopback)
}

/// By default testcontainers publishes every port of the image on every interface.
fn publish_on_loopback(config: &mut HostConfig) {
    let any_port = PortBinding { host_ip: Some(Ipv4Addr::LOCALHOST.to_string()), host_port: None };
    let binding = |port| (format!("{port}/tcp"), Some(vec![any_port.clone()]));
    config.publish_all_ports = Some(false);
    config.port_bindings = Some([DOOR_PORT, GATEWAY_PORT].map(binding).into());
}

/// Keeps a task running on a thread and runtime of its own, where neither a dropped future nor
/// the end of the caller's runtime can cut it short. Dropping it releases the task and waits.
struct TaskGuard {
    release: Option<oneshot::Sender<()>>,
    finished: std::sync::Mutex<mpsc::Receiver<()>>,
}

impl TaskGuard {
    fn on_thread<F: Future<Output = ()> + Send + 'static>(
        task: impl FnOnce(oneshot::Receiver<()>) -> F,
    ) -> std::io::Result<Self> {
        let (release, released) = oneshot::channel();
        let (finish, finished) = mpsc::channel();
        let task = task(released);
        std::thread::Builder::new().name("envoy-container".into()).spawn(move || {
            if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build()
            {
                runtime.block_on(task);
            }
            drop(finish);
        })?;
        Ok(Self { release: Some(release), finished: finished.into() })
    }
}

impl Drop for TaskGuard {
    fn drop(&mut self) {
        drop(self.release.take());
        if let Ok(finished) = self.finished.get_mut() {
            let _ = finished.recv_timeout(REMOVAL);
        }
    }
}

/// Sees one container through from its creation to its removal.
struct ContainerTask {
    image: Image,
    name: String,
    stdout: Sink,
    stderr: Sink,
    status: Arc<OnceLock<String>>,
}

impl ContainerTask {
    async fn run(
        self,
        request: ContainerRequest<GenericImage>,
        feeds: Folder,
        started: oneshot::Sender<Result<Option<Ports>, Fault>>,
        released: oneshot::Receiver<()>,
    ) {
        let image = self.image.clone();
        let container = request.start().await;
        drop(feeds);
        let container = match container {
            Ok(container) => container,
            Err(error) => {
                // testcontainers leaves behind a container that it created but could not start.
                image.remove(&self.name).await;
                let _ = started.send(Err(failed(&format!("run `{}`", image.name), &error)));
                return;
            }
        };
        let serve = async {
            // Attaching, unlike following the log, is byte for byte and skips the log driver.
            let options =
                AttachContainerOptionsBuilder::new().stream(true).stdout(true).stderr(true);
            match image.docker.attach_container(&self.name, Some(options.build())).await {
                Ok(attached) => {
                    let _ = started.send(Ok(ports(&container).await));
                    self.follow(attached).await;
                }
                Err(error) => drop(started.send(Err(failed("attach to the container", &error)))),
            }
            std::future::pending().await
        };
        tokio::select! {
            () = serve => {}
            _ = released => {}
        }
        let _ = container.rm().await;
    }

    /// Passes Envoy's output on until it ends. Returning closes both streams.
    async fn follow(self, mut attached: AttachContainerResults) {
        let Self { image, name, mut stdout, mut stderr, status } = self;
        let mut heard = false;
        let copy = async {
            while let Some(Ok(piece)) = attached.output.next().await {
                if let LogOutput::StdErr { message } = piece {
                    heard = true;
                    stderr.push(&message);
                } else {
                    stdout.push(piece.as_ref());
                }
            }
        };
        let ended = async {
            let _ = status.set(exit_status(&image, &name).await);
        };
        // A stream attached after the exit never ends, and one that the engine drops has no status.
        let (mut copy, mut ended) = (Box::pin(copy), Box::pin(ended));
        tokio::select! {
            () = &mut copy => drop(tokio::time::timeout(4 * LAST_OUTPUT, &mut ended).await),
            () = &mut ended => drop(tokio::time::timeout(LAST_OUTPUT, &mut copy).await),
        }
        drop(copy);
        status.get_or_init(|| "the container engine dropped its output".to_owned());

        // What it said before we attached is only in the engine's log.
        if !heard {
            let options = LogsOptionsBuilder::new().stderr(true).tail("200").build();
            let mut log = image.docker.logs(&name, Some(options));
            while let Some(Ok(piece)) = log.next().await {
                stderr.push(piece.as_ref());
            }
        }
    }
}

async fn ports(container: &ContainerAsync<GenericImage>) -> Option<Ports> {
    let ports = container.ports().await.ok()?;
    let entry_address = ports.map_to_host_port_ipv4(DOOR_PORT)?;
    Some(Ports { entry_address, gateway: ports.map_to_host_port_ipv4(GATEWAY_PORT)? })
}

/// Waits for the container to end.
async fn exit_status(image: &Image, name: &str) -> String {
    match image.docker.wait_container(name, None).next().await {
        Some(Ok(exit)) => format!("exit status: {}", exit.status_code),
        Some(Err(EngineError::DockerContainerWaitError { code, .. })) => {
            format!("exit status: {code}")
        }
        // With no answer, only the end of the output tells.
        _ => std::future::pending().await,
    }
}
