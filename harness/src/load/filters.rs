//! A `filters` file: a list of Envoy filters, or a config dump.

use std::collections::BTreeMap;

use crate::source::Span;

/// The RBAC and ext_authz filters of a `filters` file, in proto-JSON with snake-case field names.
#[derive(Debug)]
pub(crate) struct OwnFilters {
    /// A config dump's chains, by the target port that they match.
    pub ports: BTreeMap<u16, FilterLists>,
    /// For every other port: a plain list, or a config dump's catch-all chains.
    pub others: FilterLists,
    /// Where the case names the file.
    pub span: Span,
}

/// The filters of an HTTP chain and of a TCP chain. `None` when a config dump has no such chain.
#[derive(Debug, Default)]
pub(crate) struct FilterLists {
    pub http: Option<Vec<serde_json::Value>>,
    pub tcp: Option<Vec<serde_json::Value>>,
}
