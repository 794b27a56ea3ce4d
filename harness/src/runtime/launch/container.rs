//! A container, started through testcontainers.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use futures_util::StreamExt;
use ring::rand::{SecureRandom, SystemRandom};
use testcontainers::bollard::container::{AttachContainerResults, LogOutput};
use testcontainers::bollard::errors::Error as EngineError;
use testcontainers::bollard::models::{HostConfig, PortBinding};
use testcontainers::bollard::query_parameters::AttachContainerOptionsBuilder;
use testcontainers::core::ContainerPort;
use testcontainers::core::ports::Ports;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerRequest, GenericImage, ImageExt};
use tokio::sync::oneshot;

use super::docker::{Image, failed};
use super::folder::Folder;
use super::interrupt::{Guarded, Stoppable};
use crate::model::{Fault, FaultKind};

/// How long a drop waits for Docker. After that the next run's sweep removes the container.
const REMOVAL: Duration = Duration::from_secs(20);
/// How long the last output may take to arrive after the exit status.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Dropping it removes the container.
pub(crate) struct Container {
    _task: Guarded<Task>,
    /// Absent if the container ended before they could be read.
    ports: Option<Ports>,
    status: Arc<OnceLock<String>>,
}

impl Container {
    /// Starts a container from a [`request`] for `image`. `copied` has the files that the request
    /// copies in, and is removed once they are. Both writers are dropped when the output ends.
    pub async fn start<W: Write + Send + 'static>(
        image: &Image,
        request: ContainerRequest<GenericImage>,
        copied: Option<Folder>,
        (stdout, stderr): (W, W),
    ) -> Result<Self, Fault> {
        let name = format!("meshverdict-{}", random_hex()?);
        let request = request.with_container_name(&name);
        let status = Arc::new(OnceLock::new());
        let task =
            ContainerTask { image: image.clone(), name, stdout, stderr, status: status.clone() };
        let (started, ports) = oneshot::channel();
        let task = Task::on_thread(|released| task.run(request, copied, started, released))
            .map_err(|error| failed("start a thread", &error))?;
        let ports = ports.await.map_err(|error| failed("start a container", &error))??;
        Ok(Self { _task: task, ports, status })
    }

    /// The address on the host's loopback at which a port of the container is published.
    pub fn published(&self, port: u16) -> Option<SocketAddr> {
        Some((Ipv4Addr::LOCALHOST, self.ports.as_ref()?.map_to_host_port_ipv4(port)?).into())
    }

    /// How the container ended, if it has.
    pub fn status(&self) -> Option<String> {
        self.status.get().cloned()
    }
}

/// 128 random bits in hexadecimal.
pub(crate) fn random_hex() -> Result<String, Fault> {
    let mut bytes = [0; 16];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Fault::new(FaultKind::Io, "the system gave no random numbers"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// A request for a container that is labelled as this process's, and that publishes `ports` on
/// loopback only. The image keeps its entrypoint and its user.
pub(crate) fn request(image: &Image, ports: &'static [u16]) -> ContainerRequest<GenericImage> {
    let expose =
        |image: GenericImage, port: &u16| image.with_exposed_port(ContainerPort::Tcp(*port));
    (ports.iter().fold(image.generic(), expose))
        .with_labels(image.labels())
        .with_host_config_modifier(|config| publish_on_loopback(config, ports))
}

/// The same for a program that talks to this process, and that binds loopback by itself.
pub(crate) fn request_on_host_network(image: &Image) -> ContainerRequest<GenericImage> {
    image.generic().with_labels(image.labels()).with_host_config_modifier(|config| {
        config.network_mode = Some("host".into());
        config.publish_all_ports = Some(false);
    })
}

/// By default testcontainers publishes every port of the image on every interface.
fn publish_on_loopback(config: &mut HostConfig, ports: &[u16]) {
    let any_port = PortBinding { host_ip: Some(Ipv4Addr::LOCALHOST.to_string()), host_port: None };
    let binding = |port| (format!("{port}/tcp"), Some(vec![any_port.clone()]));
    config.publish_all_ports = Some(false);
    config.port_bindings = Some(ports.iter().map(binding).collect());
}

/// A task on a thread and runtime of its own, where neither a dropped future nor the end of the
/// caller's runtime can cut it short. It has what releases the task, and what tells of its end.
struct Task(Mutex<Option<(oneshot::Sender<()>, mpsc::Receiver<()>)>>);

impl Task {
    fn on_thread<F: Future<Output = ()> + Send + 'static>(
        task: impl FnOnce(oneshot::Receiver<()>) -> F,
    ) -> std::io::Result<Guarded<Self>> {
        let (release, released) = oneshot::channel();
        let (finish, finished) = mpsc::channel();
        let (task, guarded) =
            (task(released), Guarded::new(Self(Some((release, finished)).into())));
        std::thread::Builder::new().name("container".into()).spawn(move || {
            if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build()
            {
                runtime.block_on(task);
            }
            drop(finish);
        })?;
        Ok(guarded)
    }
}

impl Stoppable for Task {
    fn stop(&self) {
        let mut ends = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((release, finished)) = ends.take() {
            drop(release);
            let _ = finished.recv_timeout(REMOVAL);
        }
    }
}

/// Manages one container from its creation to its removal.
struct ContainerTask<W> {
    image: Image,
    name: String,
    stdout: W,
    stderr: W,
    status: Arc<OnceLock<String>>,
}

impl<W: Write> ContainerTask<W> {
    async fn run(
        self,
        request: ContainerRequest<GenericImage>,
        copied: Option<Folder>,
        started: oneshot::Sender<Result<Option<Ports>, Fault>>,
        released: oneshot::Receiver<()>,
    ) {
        let image = self.image.clone();
        let container = request.start().await;
        drop(copied);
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
            // Attaching, unlike following the log, is byte for byte. `logs` adds what came before.
            let options = AttachContainerOptionsBuilder::new()
                .logs(true)
                .stream(true)
                .stdout(true)
                .stderr(true);
            match image.docker.attach_container(&self.name, Some(options.build())).await {
                Ok(attached) => {
                    let _ = started.send(Ok(container.ports().await.ok()));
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

    /// Copies the container's output until it ends. Returning closes both streams.
    async fn follow(self, mut attached: AttachContainerResults) {
        let Self { image, name, mut stdout, mut stderr, status } = self;
        let copy = async {
            while let Some(Ok(piece)) = attached.output.next().await {
                if let LogOutput::StdErr { message } = piece {
                    let _ = stderr.write_all(&message);
                } else {
                    let _ = stdout.write_all(piece.as_ref());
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
    }
}

/// Waits for the container to end.
async fn exit_status(image: &Image, name: &str) -> String {
    match image.docker.wait_container(name, None).next().await {
        Some(Ok(exit)) => format!("exit status: {}", exit.status_code),
        Some(Err(EngineError::DockerContainerWaitError { code, .. })) => {
            format!("exit status: {code}")
        }
        // Without a status, only the end of the output shows that it has ended.
        _ => std::future::pending().await,
    }
}
