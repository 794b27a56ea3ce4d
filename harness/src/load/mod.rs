//! Paths, globs and YAML streams, read into cases and objects.

mod filters;
mod input;

pub(crate) use filters::{FilterLists, OwnFilters};
pub(crate) use input::*;
