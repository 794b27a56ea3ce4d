//! The classes of requests that rules can tell apart, each with a witness, found without trying
//! every request.
//!
//! A request is a *connection* (caller, port, protocol, server name, Host, token) and one value on
//! each *axis* (method, path, address, each header, each claim). The values of an axis fall into a
//! few classes that no rule splits. [`search`] takes one axis at a time and merges the partial
//! requests that leave the same rules in play, so its cost follows the number of outcomes and not
//! the product of the classes.
//!
//! Classes only propose requests: every verdict comes from `predict`. Wherever a class might be
//! missing, the search records a [`Gap`].

mod addresses;
mod ambient;
mod automaton;
mod axes;
mod bit_set;
mod callers;
mod class;
mod conditions;
mod connections;
mod differing;
mod distinct;
mod evasions;
mod examples;
mod explore;
mod gaps;
mod glob;
mod holding;
mod hosts;
mod implied;
mod inclusion;
mod mesh_version;
mod network_policy;
mod partial;
pub(crate) mod pick;
mod query;
mod reach;
mod request;
mod routes;
mod rule_table;
mod search;
mod strings;
mod tokens;
mod unchanged;
mod value_classes;
mod verdict_change;

use bit_set::BitSet;
pub(crate) use callers::CallerPair;
use callers::caller_pairs;
pub(crate) use class::{ANY_IDENTITY, CallerKind, RequestClass};
use connections::ConnectionClass;
pub(crate) use evasions::{Trial, Trials};
pub(crate) use explore::{ChangeFinder, ChangedRequests};
pub(crate) use gaps::{Gap, Gaps, of_edits};
pub(crate) use implied::{PolicyScope, has_proxies, imply, scopes};
pub(crate) use inclusion::{list_includes, rule_includes};
pub(crate) use mesh_version::{MeshPair, MeshVersion};
pub(crate) use partial::{Judge, Judgement, KnownToken, PartialRequest, Signature};
pub(crate) use query::{Fixed, FollowedRoutes, Outsiders, Query};
pub(crate) use reach::{Callers, ReachFinder};
pub(crate) use request::{DestinationPort, NamedTokens, Request, WorkloadPair, workload_pairs};
pub(crate) use routes::EditedRoutes;
use rule_table::ProxyRule;
pub(crate) use search::search;
use search::{Dimension, RequestSpace, RuleChoice};
pub(crate) use tokens::reads_token;
pub(crate) use unchanged::Edits;
pub(crate) use verdict_change::{Direction, VerdictChange};
