//! The seam between the two runtimes.

use std::net::SocketAddr;

use super::admin::Admin;
use super::config::Feed;
use super::process::Process;
use crate::model::{Fault, Runtime};

/// A started Envoy, ready or not. Dropping it leaves nothing behind.
pub(super) enum Instance {
    Process(Process),
}

impl Instance {
    pub fn runtime(&self) -> Runtime {
        match self {
            Self::Process(_) => Runtime::Process,
        }
    }

    /// Where the admin interface is, once that is known.
    pub fn admin(&self) -> Option<SocketAddr> {
        match self {
            Self::Process(process) => process.admin(),
        }
    }

    pub async fn door(&self, admin: &Admin) -> Result<SocketAddr, Fault> {
        match self {
            Self::Process(_) => admin.door().await,
        }
    }

    /// Renames a new file over the feed's.
    pub async fn deliver(&self, feed: Feed, document: Vec<u8>) -> Result<(), Fault> {
        match self {
            Self::Process(process) => process.write(feed.file(), &document),
        }
    }

    /// How Envoy ended, if it has.
    pub async fn status(&self) -> Option<String> {
        match self {
            Self::Process(process) => process.status(),
        }
    }
}
