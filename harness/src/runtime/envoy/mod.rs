//! Getting, starting, configuring and stopping a real Envoy. Its configuration is opaque JSON.

mod admin;
mod cache;
mod config;
mod container;
mod control_listener;
mod docker;
mod folder;
mod image;
mod instance;
mod launcher;
mod message;
mod output;
mod process;
mod progress;
mod running;
mod spec;
#[cfg(test)]
mod tests;
mod wheel;

pub(crate) use cache::{Release, install, list};
pub(crate) use config::{Bootstrap, NEEDED_STATS, log_sink};
pub(crate) use image::build_image;
pub(crate) use launcher::Launcher;
pub(crate) use running::Envoy;
pub(crate) use spec::Spec;

/// An error and its sources on one line. HTTP clients keep the useful part in the last.
fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |it| it.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
