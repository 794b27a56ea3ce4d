//! Finds a program, starts it as a child process or in a container, and leaves nothing behind when
//! it stops.

pub(crate) mod cache;
pub(crate) mod container;
pub(crate) mod docker;
mod elf;
pub(crate) mod error_text;
pub(crate) mod folder;
pub(crate) mod image;
pub(crate) mod interrupt;
pub(crate) mod lines;
pub(crate) mod process;
pub(crate) mod progress;
mod spec;

pub(crate) use spec::{Program, Spec};
