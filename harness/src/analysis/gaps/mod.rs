//! Why a search may have missed something. Only the `Display` of a gap is English.

pub(super) mod at_gateway;
pub(super) mod at_workload;
mod references;
mod routes;
mod unmodelled;
mod unreached;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use super::Edits;
use crate::mesh::Mesh;
use crate::model::source::quoted;
use crate::model::{Text, some_of};

/// One reason why a change of verdict may have been missed, in the order of a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    // What an edit reaches, and no request is sent to.
    ImpliedWorkloads,
    SelectsNoWorkload,
    EgressChanged,
    UnmodelledPods,
    UnreadWorkloads,
    SecondService,
    NoRequestReaches,
    IdentityOutsideServices,
    ForeignHost,
    RouteNotTried,
    SecondGateway,
    ParallelBranches,
    UnknownDestinationIp,
    SecondWaypoint,
    RoutedByWaypoint,
    WaypointWithoutWorkloads,
    AdmitsOtherPods,

    // What is not modelled.
    UnmodelledEdit,
    Relabelled,
    /// An object, in words.
    UnsupportedObject(Text),
    UnmodelledRoute,
    UndatedRoutes,
    KeysChanged,
    AuthorizerChanged,
    /// The workload is unsupported for this reason.
    UnsupportedWorkload(Text),
    FiltersFromFile,
    ExperimentalCondition,
    UnsendableMethod,
    UnsendableServerName,

    // Attributes that depend on each other, or have too many spellings.
    NormalizationChanged,
    PathIsNormalized(Text),
    TrustDomainChanged,
    ForwardedForDepth,
    ForwardingChanged,
    TokenLocations,
    SpaceDelimitedClaims,
    ConstrainedClaim(Text),
    HeaderOfProxies(Text),
    ServerNameFromHost,

    // The limits of the search.
    RouteRegex,
    RewriteByRegex,
    TooManyPatterns(Patterns),
    TooManyCombinations,
    Unconfirmed,
    VersionsDiffer,
}

/// The patterns that rules have for one attribute.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Patterns {
    Identities,
    Issuers,
    Methods,
    Paths,
    Hosts,
    Parameters,
    Header(Text),
    Claim(Text),
}

/// Gaps, each with the workloads or objects that it is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gaps(BTreeMap<Gap, BTreeSet<String>>);

impl Gaps {
    /// Adds a gap that is about the whole comparison.
    pub fn add(&mut self, gap: Gap) {
        self.0.entry(gap).or_default();
    }

    /// Adds the gap if there are any subjects.
    pub fn add_about(&mut self, gap: Gap, subjects: impl IntoIterator<Item = impl Display>) {
        for subject in subjects {
            self.0.entry(gap.clone()).or_default().insert(subject.to_string());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One for each gap.
    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(gap, subjects)| match subjects.is_empty() {
            true => gap.to_string(),
            false => format!("{gap}: {}", some_of(subjects)),
        })
    }
}

/// What no request can show of the edits between two inputs. `meshes` are built from those.
pub(crate) fn of_edits(edits: &Edits, meshes: &[Mesh; 2]) -> Gaps {
    let mut gaps = Gaps::default();
    unreached::add(&mut gaps, edits, meshes);
    routes::add(&mut gaps, edits, meshes);
    unmodelled::add(&mut gaps, edits, meshes);
    gaps
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ImpliedWorkloads => "the workloads are implied, and real ones may have other labels (pass them with --include)",
            Self::SelectsNoWorkload => "what changed selects no workload in the input",
            Self::EgressChanged => "egress changes, and calls to hosts outside the input are not tried",
            Self::UnmodelledPods => "what changed may select workloads that are not modelled",
            Self::UnreadWorkloads => "these run pods that are not modelled",
            Self::SecondWaypoint => "Services that share a port of these workloads meet different policies at a waypoint, and only one of them is called",
            Self::RoutedByWaypoint => "a waypoint has routes for these workloads, and not all the requests that take them are tried",
            Self::WaypointWithoutWorkloads => "calls to these may fare differently at a waypoint, and are not tried because no workload in the input is behind them",
            Self::AdmitsOtherPods => "a NetworkPolicy admits pods by labels that the input does not show, and their calls to these workloads are not tried",
            Self::SecondService => "mesh or routing settings changed, and these Services were not fully checked because each shares a port with another",
            Self::NoRequestReaches => "no request can be sent to these workloads, and what applies to them changed",
            Self::IdentityOutsideServices => "a rule on identity guards a port in no Service, where only plaintext is tried",
            Self::ForeignHost => "a rule names a host that reaches the workload over mTLS only by a route or by a gateway that is not in the input",
            Self::RouteNotTried => "a route that changed starts or ends at a gateway, host or port where no request can be tried",
            Self::SecondGateway => "routes lead to these workloads by way of several proxies, and only the first one's rules are searched",
            Self::ParallelBranches => "a route leads to these workloads by several destinations, and only the first is tried",
            Self::UnmodelledRoute => "a route on the way has a field or a destination that is not modelled",
            Self::UndatedRoutes => "which route a request takes depends on the age of objects that have no `creationTimestamp`",
            Self::RouteRegex => "a route matches by a regular expression, of which only examples are tried",
            Self::RewriteByRegex => "a route rewrites the path by a regular expression, and a rule reads the result",
            Self::UnknownDestinationIp => "a rule reads destination.ip, and the workload states no `ip`",
            Self::UnmodelledEdit => "what is not fully modelled has changed",
            Self::Relabelled => "a label has changed by which something that is not modelled selects",
            Self::UnsupportedObject(name) => return write!(f, "{name} is not modelled, and may alter the verdicts at these workloads"),
            Self::KeysChanged => "an issuer's keys may have changed, and are not tried",
            Self::AuthorizerChanged => "another authorizer is asked, or is asked in another way, and what it decides is not known",
            Self::UnsupportedWorkload(why) => why,
            Self::FiltersFromFile => "the filters come from a file, and only the policies are compared",
            Self::ExperimentalCondition => "a rule has an `experimental.*` condition, and the metadata that it reads is not modelled",
            Self::UnsendableMethod => "a rule names a method that cannot be sent",
            Self::UnsendableServerName => "some server names that rules tell apart could not be sent",
            Self::NormalizationChanged => "path normalization changes, and paths have many spellings",
            Self::PathIsNormalized(path) => return write!(f, "the path {} does not survive normalization", quoted(path)),
            Self::TrustDomainChanged => "the trust domain changes, and callers may move to it or stay",
            Self::ForwardedForDepth => "the proxies believe different entries of X-Forwarded-For",
            Self::ForwardingChanged => "a gateway changes what it hands on, and the input has no routes",
            Self::TokenLocations => "the rules for one issuer look for its tokens in different places",
            Self::SpaceDelimitedClaims => "the rules for one issuer cut different claims at spaces",
            Self::ConstrainedClaim(name) => return write!(f, "a rule reads the claim {}, which cannot take every value", quoted(name)),
            Self::HeaderOfProxies(name) => return write!(f, "a rule reads the header {}, which proxies handle", quoted(name)),
            Self::ServerNameFromHost => "a DestinationRule may take the server name from the host",
            Self::TooManyPatterns(patterns) => return write!(f, "the patterns for {patterns} combine in too many ways"),
            Self::TooManyCombinations => "the rules combine in too many ways",
            Self::VersionsDiffer => "two versions may differ on a request that was not tried",
            Self::Unconfirmed => "Envoy did not confirm every request, and the proof rests on the prediction",
        })
    }
}

impl Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identities => f.write_str("identities"),
            Self::Issuers => f.write_str("issuers and audiences"),
            Self::Methods => f.write_str("methods"),
            Self::Paths => f.write_str("paths"),
            Self::Parameters => f.write_str("query parameters"),
            Self::Hosts => f.write_str("hosts"),
            Self::Header(name) => write!(f, "the header {}", quoted(name)),
            Self::Claim(name) => write!(f, "the claim {}", quoted(name)),
        }
    }
}
