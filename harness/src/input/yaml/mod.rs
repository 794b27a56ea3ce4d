//! YAML and JSON as trees that keep each value's place, text and quoting.

mod cursor;
mod dialect;
mod embedded;
pub(crate) mod emit;
mod events;
mod kubectl;
mod merge;
mod node;
mod parse;
mod reader;
mod scalar;
mod stored;
mod syntax;

pub(crate) use cursor::Cursor;
pub(crate) use embedded::to_json;
pub(crate) use merge::overlay;
pub(crate) use parse::{Piece, parse};
pub(crate) use reader::Reader;
pub(crate) use stored::StoredValue;
