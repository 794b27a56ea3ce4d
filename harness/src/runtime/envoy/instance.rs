//! The seam between the two runtimes.

use std::net::SocketAddr;

use super::admin::Admin;
use super::config::ResourceType;
use super::container::Container;
use super::process::Process;
use crate::model::{Fault, RuntimeKind};

/// A started Envoy, ready or not. Dropping it leaves nothing behind.
pub(super) enum Instance {
    Process(Process),
    Container(Container),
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
            Self::Process(process) => process.admin_url(),
            Self::Container(container) => container.admin_url(),
        }
    }

    pub async fn entry_address(&self, admin: &Admin) -> Result<SocketAddr, Fault> {
        match self {
            Self::Process(_) => admin.entry_address().await,
            Self::Container(container) => container.entry_address(),
        }
    }

    /// Renames a new file over the feed's.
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
            Self::Container(container) => container.status(),
        }
    }
}
