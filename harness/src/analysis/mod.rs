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
mod bit_set;
mod callers;
mod connections;
pub(crate) mod explore;
pub(crate) mod gaps;
mod implied;
mod mesh_version;
pub(crate) mod pick;
mod request;
mod rule_table;
mod search;
mod strings;
mod tokens;
pub(crate) mod unchanged;
mod verdict_change;

pub(crate) use bit_set::BitSet;
pub(crate) use callers::{CallerPair, caller_pairs};
pub(crate) use connections::ConnectionClass;
pub(crate) use implied::{Scope, has_proxies, imply, scopes};
pub(crate) use mesh_version::{MeshPair, MeshVersion};
pub(crate) use request::{DestinationPort, NamedTokens, Request, WorkloadPair, workload_pairs};
pub(crate) use rule_table::ProxyRule;
pub(crate) use search::{Dimension, Query, RequestSpace};
pub(crate) use verdict_change::{Direction, VerdictChange};
