//! One interface for an Envoy in a process and an Envoy in a container.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;

use super::admin::Admin;
use super::config::{Bootstrap, FLAGS, Layout, ResourceType};
use super::containerized::Containerized;
use super::output::{self, Output};
use crate::model::{Fault, RuntimeKind};
use crate::runtime::launch::process::Process;

const BOOTSTRAP_FILE: &str = "bootstrap.json";
const ADMIN_FILE: &str = "admin-address";

/// A started Envoy, ready or not. Dropping it leaves nothing behind.
pub(super) enum Instance {
    Process(Process),
    Container(Containerized),
}

impl Instance {
    pub fn runtime(&self) -> RuntimeKind {
        match self {
            Self::Process(_) => RuntimeKind::Process,
            Self::Container(_) => RuntimeKind::Container,
        }
    }

    /// Where the admin interface is, once that is known.
    pub fn admin_url(&self) -> Option<String> {
        match self {
            Self::Process(process) => admin_url_of(process),
            Self::Container(envoy) => envoy.admin_url(),
        }
    }

    pub async fn entry_address(&self, admin: &Admin) -> Result<SocketAddr, Fault> {
        match self {
            Self::Process(_) => admin.entry_address().await,
            Self::Container(envoy) => envoy.entry_address(),
        }
    }

    /// Renames a new file over that of the resource type, which makes Envoy reload it.
    pub async fn deliver(
        &self,
        admin: &Admin,
        resource_type: ResourceType,
        document: Vec<u8>,
    ) -> Result<(), Fault> {
        match self {
            Self::Process(process) => process.write(resource_type.file(), &document),
            Self::Container(_) => admin.put(resource_type.file(), document).await,
        }
    }

    /// How Envoy ended, if it has.
    pub fn status(&self) -> Option<String> {
        match self {
            Self::Process(process) => process.status(),
            Self::Container(envoy) => envoy.container.status(),
        }
    }
}

/// Starts Envoy as a process with its folder below `parent`, and does not wait for it.
pub(super) fn spawn(
    binary: &Path,
    parent: &Path,
    bootstrap: &Bootstrap,
) -> Result<(Process, Output), Fault> {
    let mut process = Process::prepare(parent)?;
    let folder = process.folder();
    let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let layout =
        Layout { folder, admin: any_port, entry_address: any_port, listener: None, cluster: None };
    process.write(BOOTSTRAP_FILE, &bootstrap.complete(layout)?)?;
    for resource_type in ResourceType::ALL {
        process.write(resource_type.file(), ResourceType::EMPTY)?;
    }

    let mut command = Command::new(binary);
    // Envoy can copy a variable into a header, so it gets only those that a program needs to start.
    let needed = ["PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH"].into_iter();
    command.env_clear().envs(needed.filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.args(FLAGS).arg("--config-path").arg(folder.join(BOOTSTRAP_FILE));
    command.arg("--admin-address-path").arg(folder.join(ADMIN_FILE));
    let (stdout, stderr, output) = output::channel();
    process.run(command, stdout, stderr)?;
    Ok((process, output))
}

/// Known once Envoy has bound the port.
pub(super) fn admin_url_of(process: &Process) -> Option<String> {
    let text = fs::read_to_string(process.folder().join(ADMIN_FILE)).ok()?;
    Some(format!("http://{}/", text.trim().parse::<SocketAddr>().ok()?))
}
