//! Paths, globs and YAML streams, read into cases and objects.

mod assemble;
mod cases;
mod discovery;
mod dump;
mod file_set;
mod files;
mod filters;
mod input;
mod kustomize;
mod loader;
mod mesh_file;
mod stream;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use cases::{CaseFile, find_cases};
pub(crate) use discovery::Discovery;
pub(crate) use files::{is_stdin, read, was_read};
pub(crate) use filters::{FilterOverride, FiltersContent, read as read_filters};
pub(crate) use input::*;
pub(crate) use loader::{Admission, Loader, Options};
