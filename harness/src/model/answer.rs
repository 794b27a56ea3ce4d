//! What happened to a probe, as predicted or as observed.

use std::collections::BTreeMap;
use std::fmt;

use super::{Text, WorkloadId, keywords};

keywords! {
    /// What happened to a request.
    Verdict {
        Allow = "allow",
        Deny = "deny",
        BadToken = "bad-token",
        BadRequest = "bad-request",
        Refused = "refused",
        /// A proxy has no route for it, or the route leads to another workload than `to`.
        NoRoute = "no-route",
        /// A proxy answered by itself: a redirect, a direct response, a CORS preflight, an abort.
        Answered = "answered",
    }
}

keywords! {
    /// The result of the dry-run rules that evaluated a request.
    DryRun {
        None = "none",
        Allow = "allow",
        Deny = "deny",
    }
}

keywords! {
    /// What kind of thing kept a request from every application. One verdict can have several.
    Obstacle {
        /// The configuration of a gateway or of a server's sidecar.
        Configuration = "configuration",
        /// The caller's own sidecar, on the way out.
        CallerSidecar = "caller-sidecar",
        /// Envoy could not parse it. A path that fails normalization was parsed.
        Unparsable = "unparsable",
        /// A proxy's TLS met a plaintext port, or an application could not read the connection.
        TlsMismatch = "tls-mismatch",
        /// Of the pod at either end of a connection.
        NetworkPolicy = "network-policy",
    }
}

/// A rule of an AuthorizationPolicy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RuleRef {
    /// `NAMESPACE/NAME`.
    pub policy: Text,
    pub index: usize,
}

impl RuleRef {
    /// The rule that one of an RBAC filter's `policies` was made from, if istiod could have
    /// written that name.
    pub fn from_rbac_policy(name: &str) -> Option<Self> {
        let rest = match name.strip_prefix("istio-ext-authz-") {
            Some(custom) => {
                let custom =
                    custom.strip_suffix("-deny-due-to-bad-CUSTOM-action").unwrap_or(custom);
                // Before Istio 1.30 there was no provider name between the prefix and the
                // namespace.
                custom.rsplit_once("-ns[").map(|(_, rest)| rest).or(custom.strip_prefix("ns["))?
            }
            None => name.strip_prefix("ns[")?,
        };
        let (namespace, rest) = rest.split_once("]-policy[")?;
        let (policy, digits) = rest.strip_suffix(']')?.rsplit_once("]-rule[")?;
        let index = digits.parse().ok().filter(|index: &usize| index.to_string() == digits)?;
        Some(Self { policy: format!("{namespace}/{policy}").into(), index })
    }
}

impl fmt::Display for RuleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rule {}", self.policy, self.index)
    }
}

/// Everything that is compared between a prediction and an observation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Answer {
    pub verdict: Verdict,
    /// The HTTP status that the caller got.
    pub status: Option<u16>,
    pub grpc_status: Option<u32>,
    /// The rule that decided.
    pub rule: Option<RuleRef>,
    /// What decided, if it was a layer with no Envoy.
    pub simulated: Option<super::Simulated>,
    pub dry_run: DryRun,
    pub audit: bool,
    pub authorizer_called: bool,
    /// The workload that stopped the request, by the name that a case file would write.
    pub at: Option<Text>,
    /// The gateways and server sidecars that the request was sent to, in order, after the caller's
    /// own sidecar if that rewrote it.
    pub hops: Vec<Hop>,
    /// The workload whose application got the request.
    pub reaches: Option<Text>,
    /// How it arrived there.
    pub arrival: Option<Arrival>,
    /// Absent when an application got the request.
    pub obstacle: Option<Obstacle>,
}

/// A proxy that a request was sent to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hop {
    /// As [`Answer::at`] names it.
    pub workload: Text,
    /// The container port or, at the caller's sidecar, the port that was dialled.
    pub port: u16,
    /// Whether it is the caller's own sidecar.
    pub is_outbound: bool,
    pub rewrote: Rewritten,
}

/// What a route's rewrite made of a request that the proxy sent on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Rewritten {
    /// Without its query.
    pub path: Option<Text>,
    pub host: Option<Text>,
}

impl Rewritten {
    /// `path` may have a query.
    pub fn new(path: Option<&str>, host: Option<&str>) -> Self {
        let path = path.and_then(|path| path.split('?').next());
        Self { path: path.map(Text::from), host: host.map(Text::from) }
    }

    pub fn is_nothing(&self) -> bool {
        self.path.is_none() && self.host.is_none()
    }
}

/// A request at the application that got it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Arrival {
    /// The container port.
    pub port: u16,
    /// Whether `to` names that very workload.
    pub is_named: bool,
    /// Only for an HTTP probe that watches for it.
    pub received: Option<Box<Received>>,
}

/// What an application received. A token that was minted for the run reads `<token>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Received {
    /// With its query.
    pub path: Text,
    pub host: Text,
    /// Each watched header that is there. The lines of one that repeats are joined by commas.
    pub headers: BTreeMap<Text, Text>,
}

/// In a predicted [`Received`], a value that Envoy makes up or encodes.
pub(crate) const NOT_PREDICTED: &str = "<not predicted>";

impl Answer {
    pub fn received(&self) -> Option<&Received> {
        self.arrival.as_ref()?.received.as_deref()
    }
}

/// What Envoy did with a probe.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Observation {
    pub answer: Answer,
    pub body: Option<Text>,
    /// Envoy's own words for why it stopped the request.
    pub detail: Option<Text>,
    /// The name of the RBAC policy that decided in a hand-written filter, if it is not the name of
    /// an Istio rule.
    pub entry: Option<Text>,
    /// The connections that carried it, from the caller on.
    pub links: Vec<super::Link>,
}

/// RBAC counter totals, by workload and by the name that a real sidecar gives the counter. A
/// missing counter is zero.
pub(crate) type Counters = BTreeMap<(WorkloadId, String), u64>;
