//! Fetches, configures and talks to a real Envoy. Its configuration is opaque JSON.

mod admin;
mod config;
mod containerized;
mod control_listener;
mod install;
mod instance;
mod launcher;
mod message;
mod output;
mod running;
#[cfg(test)]
mod tests;
mod wheel;

pub(crate) use config::{Bootstrap, NEEDED_STATS, log_sink};
pub(crate) use install::{ENVOY, install, list};
pub(crate) use launcher::Launcher;
pub(crate) use running::Envoy;
