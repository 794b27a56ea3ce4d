//! The requests that rules can tell apart, found without trying them all. Pure.
//!
//! A request is an *entrance* (caller, port, protocol, server name, token) and one value on each
//! *axis* (method, path, host, address, each header, each claim). The values of an axis fall into
//! a few classes that no rule splits. A search takes one axis at a time and merges the partial
//! requests that leave the same rules in play, so its cost follows the number of outcomes and not
//! the product of the classes.
//!
//! Classes only propose requests: every verdict comes from `predict`. Wherever a class might be
//! missing, the [`Space`] records a doubt.

mod addresses;
mod axes;
mod bits;
mod board;
mod callers;
mod entrances;
mod implied;
mod request;
mod search;
mod side;
mod strings;
mod tokens;

pub(crate) use bits::Bits;
pub(crate) use board::Entry;
pub(crate) use callers::{Sender, senders};
pub(crate) use entrances::Entrance;
pub(crate) use implied::{Scope, has_proxies, imply, scopes};
pub(crate) use request::{Door, Request, TokenBook, Twin, twins};
pub(crate) use search::{Aspect, Goal, Space};
pub(crate) use side::{Cluster, Side};
