//! The syntax of a case document, with source spans.

mod checks;
mod expectation;
mod read;
mod requests;

use std::net::IpAddr;
use std::sync::Arc;

pub(crate) use checks::*;
pub(crate) use expectation::*;
pub(crate) use read::CaseDocument;
pub(crate) use requests::*;

use crate::input::objects::{Action, Labels, PortProtocol, ServerTls};
use crate::model::source::{Span, Spanned};
use crate::model::{AuthorizerReply, Token};

/// A case document. Its `namespace`, `include` and `mesh` keys are consumed while loading.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub description: Option<String>,
    pub workloads: Vec<WorkloadSpec>,
    pub tokens: Vec<Arc<Token>>,
    pub authorizers: Vec<AuthorizerReply>,
    pub requests: Vec<Matrix>,
    pub stats: Vec<ExpectedCounter>,
    pub span: Span,
}

crate::model::keywords! {
    /// Which proxy a workload has, if any.
    WorkloadKind {
        Sidecar = "sidecar",
        /// A pod behind ztunnel.
        Ambient = "ambient",
        Gateway = "gateway",
        /// Only a Gateway in the input makes one.
        Waypoint = "waypoint",
        Unmeshed = "unmeshed",
        External = "external",
    }
}

/// An entry of `workloads`. What it leaves out comes from the manifests, or else the defaults.
#[derive(Clone, Debug)]
pub(crate) struct WorkloadSpec {
    /// `NAME`, `NAME.NAMESPACE`, or an external host's DNS name.
    pub key: Spanned<String>,
    pub kind: Option<WorkloadKind>,
    pub namespace: Option<String>,
    pub labels: Option<Labels>,
    pub service_account: Option<String>,
    pub ip: Option<IpAddr>,
    pub ports: Option<Vec<PortSpec>>,
    pub status: Option<u16>,
    pub trusted_proxies: Option<Spanned<u32>>,
    /// Namespace and account.
    pub impostor: Option<Spanned<(String, String)>>,
    pub chain: Option<Spanned<Vec<Action>>>,
    /// A path, relative to the case file.
    pub filters: Option<Spanned<String>>,
}

/// An entry of a workload's `ports`.
#[derive(Clone, Debug)]
pub(crate) struct PortSpec {
    pub number: u16,
    pub protocol: PortProtocol,
    pub target: Option<u16>,
    pub tls: Option<ServerTls>,
    pub span: Span,
}

/// One line under `stats`.
#[derive(Clone, Debug)]
pub(crate) struct ExpectedCounter {
    pub workload: Spanned<String>,
    pub name: Spanned<String>,
    pub total: u64,
}
