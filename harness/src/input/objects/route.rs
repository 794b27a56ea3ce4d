//! VirtualServices, and the routes of the Gateway API in the same terms, as istiod converts them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Labels, ObjectMeta, Pattern};
use crate::model::keywords;
use crate::model::source::{Span, Spanned};

/// The name in `gateways` that stands for every sidecar.
pub(crate) const MESH_GATEWAY: &str = "mesh";

keywords! {
    /// The kinds that hold routes.
    RouteKind {
        VirtualService = "VirtualService",
        Http = "HTTPRoute",
        Grpc = "GRPCRoute",
        Tls = "TLSRoute",
        Tcp = "TCPRoute",
    }
}

/// Which object a rule is written in.
#[derive(Debug)]
pub(crate) struct RouteObject {
    pub kind: RouteKind,
    pub meta: ObjectMeta,
}

impl RouteObject {
    pub fn is_of_gateway_api(&self) -> bool {
        self.kind != RouteKind::VirtualService
    }
}

/// An object of any [`RouteKind`]. Hosts are full names in lower case.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub object: Arc<RouteObject>,
    /// `hosts` or `hostnames`. A VirtualService with none is a delegate.
    pub hosts: Vec<String>,
    /// Of a VirtualService: each `NAMESPACE/NAME`, or `mesh`.
    pub gateways: Vec<String>,
    pub parents: Vec<ParentRef>,
    pub export_to: Vec<String>,
    pub http: Vec<HttpRule>,
    pub tls: Vec<StreamRule>,
    pub tcp: Vec<StreamRule>,
}

/// One of `parentRefs`, of a kind that Istio knows.
#[derive(Clone, Debug)]
pub(crate) struct ParentRef {
    pub kind: ParentKind,
    pub namespace: String,
    pub name: String,
    pub section: Option<String>,
    pub port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParentKind {
    Gateway,
    Service,
    ServiceEntry,
}

/// Where a rule is written, and what in it is not modelled.
#[derive(Clone, Debug)]
pub(crate) struct RuleOrigin {
    pub object: Arc<RouteObject>,
    pub index: usize,
    pub span: Span,
    /// It completes "the object …". A request that takes the rule gets no verdict.
    pub unmodelled: Option<Spanned<String>>,
}

impl fmt::Display for RuleOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} rule {}", self.object.kind, self.object.meta.id, self.index)
    }
}

/// One of a VirtualService's `http`, or of an HTTPRoute's or a GRPCRoute's `rules`.
#[derive(Clone, Debug)]
pub(crate) struct HttpRule {
    pub origin: RuleOrigin,
    /// Any one will do. With none, every request matches.
    pub matches: Vec<HttpMatch>,
    pub action: RouteAction,
    pub rewrite: Option<Rewrite>,
    pub headers: Option<HeaderEdits>,
    pub cors: Option<Cors>,
    pub fault: Option<FaultInjection>,
    /// The hosts that get a copy.
    pub mirrors: Vec<String>,
    /// The hosts of a VirtualService's destinations that get no traffic.
    pub weightless: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum RouteAction {
    /// To one of those that get any traffic.
    Forward(Vec<Destination>),
    /// With this status.
    Redirect(u16),
    Respond {
        status: u16,
        body: Option<String>,
    },
    /// An HTTPRoute's rule with no `backendRefs`.
    NoBackends,
    /// To the VirtualService of this `NAMESPACE/NAME`.
    Delegate(String),
}

impl HttpRule {
    pub fn destinations(&self) -> &[Destination] {
        if let RouteAction::Forward(destinations) = &self.action { destinations } else { &[] }
    }
}

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct HttpMatch {
    pub uri: Option<TextMatch>,
    pub ignore_uri_case: bool,
    /// By name in lower case. `method`, `authority` and `scheme` are here as pseudo-headers.
    pub headers: BTreeMap<HeaderKey, TextMatch>,
    pub without_headers: BTreeMap<HeaderKey, TextMatch>,
    pub query: BTreeMap<String, TextMatch>,
    pub source: SourceMatch,
}

/// A key of `headers` or `withoutHeaders`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HeaderKey {
    Header(String),
    /// `@request.auth.claims`, with the keys that lead to the claim.
    Claim(Vec<String>),
}

/// Istio's `StringMatch`.
#[derive(Clone, Debug)]
pub(crate) enum TextMatch {
    Exact(String),
    Prefix(String),
    Regex(Pattern),
    Present,
}

/// The conditions that istiod settles for a whole proxy.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceMatch {
    pub port: Option<u16>,
    pub gateways: Vec<String>,
    pub labels: Labels,
    pub namespace: Option<String>,
}

/// Where a route sends requests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Destination {
    /// Empty for a backend that istiod refuses.
    pub host: String,
    pub port: Option<u16>,
    pub subset: Option<String>,
    pub weight: u32,
    /// Whether it is one of a route's `weightedClusters`, as it is beside others that have no weight.
    pub is_weighted: bool,
    pub headers: HeaderEdits,
    /// The namespace and name of a backend that needs a ReferenceGrant.
    pub foreign: Option<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Rewrite {
    pub path: Option<PathRewrite>,
    pub authority: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum PathRewrite {
    /// What takes the place of the text that `uri` matched.
    Matched(String),
    /// With its substitution.
    Regex(Pattern, String),
}

/// The edits of a request's headers. Names are in lower case, and values in Envoy's format syntax.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeaderEdits {
    pub remove: Vec<String>,
    pub set: Vec<(String, Spanned<String>)>,
    pub add: Vec<(String, Spanned<String>)>,
    /// From a `set` or an `add` of `host`.
    pub authority: Option<String>,
}

/// The parts of a CORS policy that decide whether a preflight is answered.
#[derive(Clone, Debug)]
pub(crate) struct Cors {
    pub origins: Vec<TextMatch>,
    pub answers_other_origins: bool,
}

/// A `fault`. A delay changes no verdict.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FaultInjection {
    NoAbort,
    AbortsSome,
    AbortsWithStatus(u16),
    AbortsWithGrpcStatus(u32),
}

/// One of a VirtualService's `tcp` or `tls`, or of a TCPRoute's or a TLSRoute's `rules`.
#[derive(Clone, Debug)]
pub(crate) struct StreamRule {
    pub origin: RuleOrigin,
    /// Never empty.
    pub matches: Vec<StreamMatch>,
    /// Those that get any traffic. Never empty.
    pub destinations: Vec<Destination>,
    /// The hosts of a VirtualService's other destinations.
    pub weightless: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StreamMatch {
    /// Only in a TLS rule.
    pub sni_hosts: Vec<String>,
    /// Where it has `destinationSubnets`, which only a sidecar reads.
    pub subnets: Option<Span>,
    pub source: SourceMatch,
}

/// A ReferenceGrant, as far as it is for routes and Services.
#[derive(Clone, Debug)]
pub(crate) struct ReferenceGrant {
    pub meta: ObjectMeta,
    /// Each kind, with its namespace.
    pub from: Vec<(RouteKind, String)>,
    /// The names of Services, with `None` for all.
    pub to: Vec<Option<String>>,
}
