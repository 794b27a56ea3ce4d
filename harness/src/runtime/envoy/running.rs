//! A running Envoy, in a process or in a container.

use std::net::SocketAddr;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::admin::Admin;
use super::config::ResourceType;
use super::instance::Instance;
use super::output::{Messages, Output};
use crate::model::{EnvoyInfo, Fault, FaultKind};

/// The timeout for work that takes Envoy milliseconds.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Added for each byte of an update: ten seconds a megabyte, many times what loading takes.
const TIMEOUT_PER_BYTE: Duration = Duration::from_micros(10);
/// How long an exit status or a message may lag behind the event that it explains.
const LAG: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(1);
/// Envoy's main thread both loads updates and serves the admin interface, so a poll usually waits
/// for the update anyway. Polls pause only after this many have returned early.
const EAGER_POLLS: usize = 3;

/// Dropping it kills Envoy and removes its files.
pub(crate) struct Envoy {
    supervised: Supervised,
    admin: Admin,
    info: EnvoyInfo,
    entry_address: SocketAddr,
    log: Option<mpsc::UnboundedReceiver<Vec<u8>>>,
    /// The clusters in force; unknown after an update that failed part of the way.
    clusters: Option<Vec<Value>>,
    updates: u64,
    /// Updates refused so far, by resource type.
    refused: [u64; ResourceType::ALL.len()],
}

impl Envoy {
    pub(super) async fn when_ready(instance: Instance, output: Output) -> Result<Self, Fault> {
        let supervised = Supervised { instance, messages: output.messages };
        let (admin, info, entry_address) = supervised
            .within(TIMEOUT, "become ready", wait_until_live(&supervised.instance))
            .await
            .map_err(|fault| match fault.kind {
                FaultKind::Crashed => Fault { kind: FaultKind::Unavailable, ..fault },
                _ => fault,
            })?;
        Ok(Self {
            supervised,
            admin,
            info,
            entry_address,
            log: Some(output.log),
            clusters: Some(Vec::new()),
            updates: 0,
            refused: [0; ResourceType::ALL.len()],
        })
    }

    pub fn info(&self) -> &EnvoyInfo {
        &self.info
    }

    /// The loopback address of [`super::Bootstrap::entry_listener`].
    pub fn entry_address(&self) -> SocketAddr {
        self.entry_address
    }

    /// Replaces all dynamic clusters and listeners, and returns once they serve.
    ///
    /// After a rejection, any mix of old and new resources may serve until the next call succeeds.
    pub async fn apply(
        &mut self,
        clusters: &[Value],
        listeners: &[impl Serialize],
    ) -> Result<(), Fault> {
        if self.clusters.as_deref() != Some(clusters) {
            self.clusters = None;
            self.update(ResourceType::Clusters, clusters).await?;
            self.clusters = Some(clusters.to_vec());
        }
        self.update(ResourceType::Listeners, listeners).await
    }

    /// The counters whose names start with `prefix`, zeros included, under their whole names.
    pub async fn counters(&self, prefix: &str) -> Result<Vec<(String, u64)>, Fault> {
        self.supervised.within(TIMEOUT, "report its counters", self.admin.counters(prefix)).await
    }

    /// Chunks of whole stdout lines, until Envoy ends. A second call gets a closed channel.
    pub fn take_log(&mut self) -> mpsc::UnboundedReceiver<Vec<u8>> {
        self.log.take().unwrap_or_else(|| mpsc::unbounded_channel().1)
    }

    /// How Envoy ended, if it has. Quick unless Envoy is frozen.
    pub async fn exit_fault(&self) -> Option<Fault> {
        match timeout(LAG, self.admin.is_reachable()).await {
            Ok(true) => None,
            Ok(false) => self.supervised.exit_fault(LAG).await,
            Err(_) => self.supervised.exit_fault(Duration::ZERO).await,
        }
    }

    async fn update(
        &mut self,
        resource_type: ResourceType,
        resources: &[impl Serialize],
    ) -> Result<(), Fault> {
        self.updates += 1;
        let version = self.updates.to_string();
        let document = resource_type.document(&version, resources)?;
        let size = u32::try_from(document.len()).unwrap_or(u32::MAX);
        let refused_before = self.refused[resource_type as usize];

        let load = async {
            self.supervised.instance.deliver(&self.admin, resource_type, document).await?;
            let mut polls = 0;
            loop {
                let status = self.admin.update_status(resource_type).await?;
                let accepted = status.version == version;
                if (accepted && status.warming == 0)
                    || (!accepted && status.refused > refused_before)
                {
                    return Ok(status);
                }
                polls += 1;
                if polls >= EAGER_POLLS {
                    sleep(POLL).await;
                }
            }
        };
        let limit = TIMEOUT + TIMEOUT_PER_BYTE * size;
        let status = self.supervised.within(limit, "load its configuration", load).await?;
        self.refused[resource_type as usize] = status.refused;
        if status.version == version {
            return Ok(());
        }
        Err(self.supervised.rejection(self.refused.iter().sum()).await)
    }
}

/// Waits until Envoy's workers run.
async fn wait_until_live(instance: &Instance) -> Result<(Admin, EnvoyInfo, SocketAddr), Fault> {
    loop {
        if let Some(url) = instance.admin_url() {
            let admin = Admin::new(url)?;
            match admin.info(instance.runtime()).await {
                Ok(Some(info)) => {
                    let entry_address = instance.entry_address(&admin).await?;
                    return Ok((admin, info, entry_address));
                }
                // A published port accepts and drops connections until Envoy listens behind it.
                Ok(None) | Err(Fault { kind: FaultKind::Io, .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        sleep(POLL).await;
    }
}

/// An instance and its stderr, which together explain why something failed.
struct Supervised {
    instance: Instance,
    messages: watch::Receiver<Messages>,
}

impl Supervised {
    /// Runs `work`, unless Envoy ends or `limit` passes first.
    async fn within<T>(
        &self,
        limit: Duration,
        goal: &str,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let fault = tokio::select! {
            biased;
            result = timeout(limit, work) => match result {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(fault)) => fault,
                Err(_) => {
                    let text = format!("Envoy did not {goal} within {} s", limit.as_secs());
                    self.with_tail(FaultKind::Timeout, text)
                }
            },
            () = self.stderr_closed() => {
                self.with_tail(FaultKind::Crashed, "Envoy closed its output".to_owned())
            }
        };
        let lag = if fault.kind == FaultKind::Timeout { Duration::ZERO } else { LAG };
        Err(self.exit_fault(lag).await.unwrap_or(fault))
    }

    async fn stderr_closed(&self) {
        let _ = self.messages.clone().wait_for(|_| false).await;
    }

    /// Waits up to `lag` for Envoy's exit status, which arrives well after its sockets close.
    async fn exit_fault(&self, lag: Duration) -> Option<Fault> {
        let status = async {
            loop {
                match self.instance.status() {
                    Some(status) => return status,
                    None => sleep(POLL).await,
                }
            }
        };
        let status = timeout(lag, status).await.ok()?;
        let _ = timeout(LAG, self.stderr_closed()).await;
        Some(self.with_tail(FaultKind::Crashed, format!("Envoy ended ({status})")))
    }

    /// The reason for the `nth` refused update. It arrives on stderr, possibly later than the
    /// counter.
    async fn rejection(&self, nth: u64) -> Fault {
        let mut messages = self.messages.clone();
        let message = match timeout(LAG, messages.wait_for(|messages| messages.refused >= nth))
            .await
        {
            Ok(Ok(messages)) => format!("Envoy rejected the configuration: {}", messages.reason),
            _ => "Envoy rejected the configuration and gave no reason".to_owned(),
        };
        Fault::new(FaultKind::Rejected, message)
    }

    fn with_tail(&self, kind: FaultKind, text: String) -> Fault {
        let tail = Vec::from(self.messages.borrow().tail.clone()).join("; ");
        Fault::new(kind, if tail.is_empty() { text } else { format!("{text}: {tail}") })
    }
}
