//! Runs the proxies' configs in one Envoy, and records what happens to each probe.

pub(crate) mod client;
pub(crate) mod envoy;
pub(crate) mod files;
pub(crate) mod identity;
pub(crate) mod launch;
pub(crate) mod observe;
mod pool;
pub(crate) mod rig;

pub(crate) use pool::EnvoyPool;
pub(crate) use rig::SkipSidecars;
