//! Starts a program as a child process or in a container, and leaves nothing behind when it stops.

pub(crate) mod container;
pub(crate) mod docker;
pub(crate) mod error_text;
pub(crate) mod folder;
pub(crate) mod process;
pub(crate) mod progress;
