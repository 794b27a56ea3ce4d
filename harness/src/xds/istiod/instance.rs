//! One running istiod, as a process or in a container, with the API that it reads.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use testcontainers::ImageExt;
use tokio::sync::mpsc::UnboundedReceiver;

use super::client::{Client, in_time};
use super::install::{failed, install};
use super::kube_api::KubeApi;
use crate::model::{Credentials, Fault, FaultKind};
use crate::runtime::launch::container::{self, Container};
use crate::runtime::launch::docker::Image;
use crate::runtime::launch::error_text::one_line;
use crate::runtime::launch::process::Process;
use crate::runtime::launch::{Spec, lines};

/// Feature flags, by name.
pub(crate) type Flags = BTreeMap<String, String>;

/// No flag overrides these. They keep istiod from dialling, issuing certificates and writing, and
/// make it quick.
#[rustfmt::skip]
pub(super) const ENVIRONMENT: [(&str, &str); 19] = [
    ("POD_NAME", "istiod"), ("POD_NAMESPACE", "istio-system"), ("REVISION", "default"), ("CLOUD_PLATFORM", "none"),
    ("RESOLVE_HOSTNAME_GATEWAYS", "false"), ("BLOCKED_CIDRS_IN_JWKS_URIS", "0.0.0.0/0,::/0"),
    ("ENABLE_CA_SERVER", "false"), ("PILOT_CERT_PROVIDER", "none"), ("ENABLE_LEADER_ELECTION", "false"),
    ("INJECTION_WEBHOOK_CONFIG_NAME", ""), ("VALIDATION_WEBHOOK_CONFIG_NAME", ""),
    ("PILOT_ENABLE_GATEWAY_API_STATUS", "false"), ("PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER", "false"),
    ("ENABLE_DEBUG_ON_HTTP", "true"), ("KUBE_FEATURE_WatchListClient", "false"),
    ("PILOT_MAX_REQUESTS_PER_SECOND", "10000"), ("PILOT_DEBOUNCE_AFTER", "5ms"), ("GOGC", "400"), ("GOMAXPROCS", "1"),
];
/// Everything is served on the one HTTP port.
#[rustfmt::skip]
const ARGUMENTS: [&str; 9] = [
    "discovery", "--httpAddr=127.0.0.1:0", "--grpcAddr=", "--secureGRPCAddr=", "--httpsAddr=", "--monitoringAddr=",
    "--kubernetesApiQPS=10000", "--kubernetesApiBurst=10000", "--ctrlz_address=127.0.0.1",
];
const KUBECONFIG: &str = "kubeconfig";
/// How many of istiod's last lines a fault quotes.
const TAIL: usize = 3;
/// istiod logs when it is ready. In case a release words that differently, it is also asked this often.
const ASK_EVERY: Duration = Duration::from_millis(250);

/// What istiod is run from.
pub(super) enum Source {
    Binary(PathBuf),
    Image(Image),
}

/// Dropping it leaves nothing behind.
pub(super) struct Instance {
    // Dropped first, so that istiod never sees its API go.
    program: Program,
    pub api: KubeApi,
    pub address: SocketAddr,
    log: Log,
}

enum Program {
    Process(Process),
    Container(Container),
}

struct Log {
    lines: UnboundedReceiver<String>,
    /// Its panic if it had one, and else its last lines.
    tail: VecDeque<String>,
}

impl Source {
    pub async fn prepare(spec: &Spec) -> Result<Self, Fault> {
        Ok(match spec {
            Spec::Version(version) => Self::Binary(Spec::locate(&install(version).await?)),
            Spec::Binary(path) => Self::Binary(Spec::locate(path)),
            Spec::Image(name) => Self::Image(Image::prepare(name).await?),
        })
    }

    pub fn binary(&self) -> Option<&Path> {
        match self {
            Self::Binary(path) => Some(path),
            Self::Image(_) => None,
        }
    }
}

impl Instance {
    /// Returns once istiod has read all the objects.
    pub async fn start(
        source: &Source,
        flags: &Flags,
        objects: Vec<Value>,
    ) -> Result<(Self, Client), Fault> {
        let api = KubeApi::start(objects).await?;
        let flags = flags.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let environment = BTreeMap::from_iter(flags.chain(ENVIRONMENT));
        // ControlZ has no off switch, but it gives up on a port that is taken.
        let arguments = |folder: &str| {
            let own = [
                format!("--ctrlz_port={}", api.address.port()),
                format!("--kubeconfig={folder}{KUBECONFIG}"),
            ];
            ARGUMENTS.map(String::from).into_iter().chain(own)
        };
        let (stdout, stderr, lines) = lines::channel();
        let program = match source {
            Source::Binary(binary) => {
                let mut process = Process::prepare(&std::env::temp_dir())?;
                process.write(KUBECONFIG, &api.kubeconfig())?;
                let mut command = Command::new(binary);
                // Files below the working folder would override the API.
                command.current_dir(process.folder()).env_clear().envs(environment);
                command.env("PATH", "/usr/bin:/bin").args(arguments(""));
                process.run(command, stdout, stderr)?;
                Program::Process(process)
            }
            Source::Image(image) => {
                let request = container::request_on_host_network(image)
                    .with_copy_to(format!("/{KUBECONFIG}"), api.kubeconfig())
                    .with_cmd(arguments("/"));
                let request = (environment.into_iter())
                    .fold(request, |request, (name, value)| request.with_env_var(name, value));
                Program::Container(Container::start(image, request, None, (stdout, stderr)).await?)
            }
        };
        let log = Log { lines, tail: VecDeque::new() };
        let mut instance = Self { program, address: api.address, api, log };
        match in_time(instance.until_ready()).await {
            Ok(client) => Ok((instance, client)),
            Err(fault) => Err(instance.explain(fault).await),
        }
    }

    async fn until_ready(&mut self) -> Result<Client, Fault> {
        self.address = loop {
            let line = self.log.next().await?;
            let address = line.split_once("starting HTTP service at ").map(|parts| parts.1.parse());
            if let Some(Ok(address)) = address {
                break address;
            }
        };
        let client = Client::connect(self.address).await?;
        let mut says_ready = false;
        loop {
            if !says_ready && let Ok(line) = tokio::time::timeout(ASK_EVERY, self.log.next()).await
            {
                says_ready = line?.contains("marking server ready");
            } else if client.call("/ready", None).await?.is_some() {
                return Ok(client);
            }
        }
    }

    /// Ends with a fault if istiod rejects the mesh config that it was last sent, or ends.
    pub async fn rejected_mesh_config(&mut self) -> Fault {
        loop {
            match self.log.next().await {
                Ok(line) if line.contains("invalid mesh config, using last") => {
                    return rejection(&line);
                }
                Ok(_) => {}
                Err(fault) => return fault,
            }
        }
    }

    /// The better reason for a failure, if istiod has ended.
    pub async fn explain(&mut self, fault: Fault) -> Fault {
        if fault.kind != FaultKind::Istiod {
            return fault;
        }
        let read_all = async { while self.log.next().await.is_ok() {} };
        if tokio::time::timeout(ASK_EVERY, read_all).await.is_err() {
            return fault;
        }
        let status = match &self.program {
            Program::Process(process) => process.status(),
            Program::Container(container) => container.status(),
        };
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        failed(format!(
            "istiod ended{status}: {}",
            readable(&Vec::from(self.log.tail.clone()).join(" "))
        ))
    }
}

impl Log {
    async fn next(&mut self) -> Result<String, Fault> {
        let line = self.lines.recv().await.ok_or_else(|| failed("istiod ended"))?;
        // One object that istiod cannot decode hides its whole kind, and it retries for ever.
        if line.contains("watch error")
            && line.contains("failed to list")
            && !line.contains("dial tcp")
        {
            return Err(rejection(&line));
        }
        if line.starts_with("panic: ") {
            self.tail = [line.clone()].into();
        } else if !self.tail.front().is_some_and(|first| first.starts_with("panic: ")) {
            self.tail.push_back(line.clone());
            self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        }
        Ok(line)
    }
}

fn rejection(line: &str) -> Fault {
    let reason = line.rsplit('\t').next().unwrap_or(line);
    Fault::new(FaultKind::Rejected, format!("istiod cannot read the input: {}", readable(reason)))
}

/// istiod's words, safe to print.
pub(super) fn readable(text: &str) -> String {
    Credentials::default().masked_message(&one_line(text))
}
