//! What a result takes for granted or leaves out. Only the `Display` of a note is English.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use super::source::{Span, quoted};
use super::{ISTIO_VERSION, Protocol, Text};

/// How many names a sentence lists before it counts the rest.
const LISTED: usize = 8;

/// `a, b, c`, or the first few and how many more.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let listed: Vec<_> = names.by_ref().take(LISTED).map(|name| name.to_string()).collect();
    match names.count() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// One thing that was assumed or ignored. Two are equal wherever in the files they stand.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub kind: NoteKind,
    /// The workloads or objects that it is about, if it lists any.
    pub subjects: Vec<String>,
    pub span: Option<Span>,
    /// In a comparison of two inputs, the only one that it is true of.
    pub only_in: Option<InputSide>,
    /// Whether it bears on nothing that is shown, so that only JSON lists it.
    pub is_moot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputSide {
    Old,
    New,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NoteKind {
    Assumed(Assumption),
    Ignored(Omission),
}

/// What was taken for granted, in the order of a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Assumption {
    /// The subjects are the workloads that selectors stand for.
    ImpliedWorkloads,
    DefaultNamespace(Text),
    TrustDomain(Text),
    /// The tag of the image of an istiod in the input.
    IstiodVersion(Text),
    Simulated(super::Layer),
    InjectedSidecar,
    DeclaredWorkload,
    DeployedGateway,
    RenamedWorkload,
    SharedServicePort,
    OverriddenPeerAuthentication,
    Revision,
    EntryAddresses,
    ProviderService,
    ExperimentalCondition,
    RouteForVia,
    /// The subjects are the branches, each with its share.
    BranchTowardsTarget,
    UnsentKey {
        key: &'static str,
        protocol: Protocol,
    },
    AccountWithoutSidecar,
    AnyoneLeavesOut,
    EverywhereLeavesOut,
    EverywhereLacksPorts,
    EverywhereLacksPods,
    CountersNotChecked,
    TokenIssuer(Text),
    /// With the verdict that the log has.
    OnlyWhatIsLogged(super::Verdict),
    SelectorsAreRight,
    ProvidersAreDefined,
}

/// What is in the input and was not applied, in the order of a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Omission {
    /// By `ignore` or `--ignore`.
    LeftOut,
    MeshSetting(Text),
    UnknownMeshSetting(Text),
    /// This setting makes istiod reject the whole mesh config.
    InvalidMeshConfig(&'static str),
    /// Objects in a namespace that `discoverySelectors` leave out.
    Undiscovered,
    OtherMeshConfigMap {
        ignored: Text,
        used: Text,
    },
    /// A part of a `filters` file.
    InFiltersFile {
        part: FiltersPart,
        file: Text,
    },
    /// Objects of this kind.
    UnmodelledKind(Text),
    /// Workloads, for this reason.
    UnsupportedWorkload(Text),
    UnknownTargetPort,
    HiddenServicePort,
    Mirrors,
    PartialFaults,
    EntrySelector,
    OtherGatewayClass,
    UnservedGateway,
    UnboundWaypoint,
    /// Policies of this kind.
    SelectsNothing(&'static str),
    UnservedPorts,
    ServicesWithoutPods,
    UnreadableObject,
    LaterWitnesses {
        finding: &'static str,
        after: usize,
    },
    EditedChain,
    /// By `serve`.
    NetworkPoliciesByHand,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FiltersPart {
    Filter(Text),
    PerRouteAuthorization,
}

impl From<Assumption> for NoteKind {
    fn from(assumption: Assumption) -> Self {
        Self::Assumed(assumption)
    }
}

impl From<Omission> for NoteKind {
    fn from(omission: Omission) -> Self {
        Self::Ignored(omission)
    }
}

impl Note {
    pub fn new(kind: impl Into<NoteKind>) -> Self {
        Self { kind: kind.into(), subjects: Vec::new(), span: None, only_in: None, is_moot: false }
    }

    pub fn about(
        kind: impl Into<NoteKind>,
        subjects: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let subjects = subjects.into_iter().map(|subject| subject.to_string()).collect();
        Self { subjects, ..Self::new(kind) }
    }

    pub fn at(kind: impl Into<NoteKind>, span: Span) -> Self {
        Self { span: Some(span), ..Self::new(kind) }
    }

    pub fn is_assumption(&self) -> bool {
        matches!(self.kind, NoteKind::Assumed(_))
    }

    /// Whether it lists policies that select none of the input's workloads.
    pub fn is_of_unattached_policies(&self) -> bool {
        matches!(self.kind, NoteKind::Ignored(Omission::SelectsNothing(_)))
    }
}

impl PartialEq for Note {
    fn eq(&self, other: &Self) -> bool {
        (&self.kind, &self.subjects, self.only_in) == (&other.kind, &other.subjects, other.only_in)
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.only_in {
            Some(InputSide::Old) => f.write_str("in the old input, ")?,
            Some(InputSide::New) => f.write_str("in the new input, ")?,
            None => {}
        }
        match &self.kind {
            NoteKind::Assumed(assumption) => assumption.fmt(f)?,
            NoteKind::Ignored(omission) => omission.fmt(f)?,
        }
        match &self.subjects[..] {
            [] => {}
            // Each is named, however many there are: any one of them may be a hole.
            all if self.is_of_unattached_policies() => write!(f, ": {}", all.join(", "))?,
            all => write!(f, ": {}", some_of(all))?,
        }
        self.span.as_ref().map_or(Ok(()), |span| write!(f, " ({span})"))
    }
}

impl Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ImpliedWorkloads => {
                "the input has no workloads, so each selector stands for one, with port 8080 and \
                 the ports that its policies name"
            }
            Self::DefaultNamespace(namespace) => {
                return write!(
                    f,
                    "objects without a namespace are in \"{namespace}\" (set --namespace to change it)"
                );
            }
            Self::TrustDomain(domain) => return write!(f, "the trust domain is {domain}"),
            Self::IstiodVersion(tag) => {
 return write!(f, "the istiod in the input, {}, behaves as Istio {ISTIO_VERSION} does", quoted(tag));
 }
            Self::Simulated(super::Layer::NetworkPolicy) => "the network enforces NetworkPolicies, which is simulated",
            Self::Simulated(super::Layer::Ztunnel) => "Istio has the ambient profile, and ztunnel is simulated",
            Self::InjectedSidecar => "a sidecar is injected where the Namespace is not in the input",
            Self::DeclaredWorkload => {
                "these workloads of the case are in no manifest, so each is taken to have a sidecar"
            }
            Self::DeployedGateway => "istiod deploys a gateway for each Gateway-API Gateway",
            Self::RenamedWorkload => "workloads that share a name are told apart by kind",
            Self::SharedServicePort => {
                "where Services share a port number, all but one go by their container port"
            }
            Self::OverriddenPeerAuthentication => {
                "these PeerAuthentications have no effect, because an older one has the same scope \
                 (ties go by name)"
            }
            Self::Revision => "the workloads' istiod is of the revision that `istio.io/rev` names on",
            Self::EntryAddresses => {
                "an external host with no `ip` is within the `addresses` of a ServiceEntry only if \
                 that entry names it"
            }
            Self::ProviderService => "the service of each authorization provider exists",
            Self::ExperimentalCondition => {
                "no filter sets the metadata that `experimental.*` conditions read"
            }
            Self::RouteForVia => {
                "the input has no routes, so each `via` has one to the targets called through it, with no rewrite"
            }
            Self::BranchTowardsTarget => "where a route splits its traffic, a request takes a branch that leads to `to`",
            Self::UnsentKey { key, protocol } => {
                return write!(f, "`{key}` is not sent with `protocol: {protocol}`");
            }
            Self::AccountWithoutSidecar => {
                "these callers have no identity, because their pods in the input have no sidecar"
            }
            Self::AnyoneLeavesOut => "`anyone` leaves out what is unsupported",
            Self::EverywhereLeavesOut => "`everywhere` leaves out what is unsupported",
            Self::EverywhereLacksPorts => "`everywhere` leaves out the workloads that declare no port",
            Self::EverywhereLacksPods => "`everywhere` leaves out the Services whose pods are not in the input",
            Self::CountersNotChecked => "`stats` is not checked, because only some probes are sent",
            Self::TokenIssuer(issuer) => return write!(f, "the token's issuer is {}", quoted(issuer)),
            Self::OnlyWhatIsLogged(verdict) => {
                return write!(f, "the request, logged as {verdict}, had no token or header besides those that flags give: a log shows none");
            }
            Self::SelectorsAreRight => {
                "the input has no workloads, so selectors and port numbers are taken to be right"
            }
            Self::ProvidersAreDefined => {
                "the input has no mesh config, so each CUSTOM provider is taken to be defined"
            }
        })
    }
}

impl Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LeftOut => "left out by `ignore`",
            Self::MeshSetting(name) => return write!(f, "the mesh setting {}", quoted(name)),
            Self::UnknownMeshSetting(name) => {
                return write!(f, "the unknown mesh setting {}", quoted(name));
            }
            Self::InvalidMeshConfig(setting) => {
                return write!(
                    f,
                    "THE WHOLE MESH CONFIG. istiod keeps its last valid one until it restarts, and \
                     then has the defaults, as this run does, because `{setting}` is invalid"
                );
            }
            Self::Undiscovered => {
                "objects that istiod never reads, because `discoverySelectors` leave out their \
                 namespace"
            }
            Self::OtherMeshConfigMap { ignored, used } => {
                return write!(f, "the mesh ConfigMap {ignored}, since {used} is used");
            }
            Self::InFiltersFile { part, file } => return write!(f, "{part} in {file}"),
            Self::UnmodelledKind(kind) => return write!(f, "{kind} is not modelled"),
            Self::UnsupportedWorkload(reason) => reason,

            Self::UnknownTargetPort => "Service ports whose named targetPort the pod lacks",
            Self::HiddenServicePort => {
                "Service ports that cannot be called, as another Service has their number"
            }
            Self::Mirrors => "the copies that routes send to a mirror",
            Self::PartialFaults => "faults that abort only some of a route's requests",
            Self::EntrySelector => {
                "calls to a ServiceEntry's hosts that its workloadSelector leads to pods"
            }
            Self::OtherGatewayClass => "Gateways of a class that is not modelled",
            Self::UnboundWaypoint => {
                "waypoint labels with no effect, so that calls go straight to the pods"
            }
            Self::UnservedGateway => "Gateways that no gateway workload serves",
            Self::SelectsNothing(kind) => return write!(f, "{kind} that selects no workload"),
            Self::UnservedPorts => "ports with no server that is modelled",
            Self::ServicesWithoutPods => "Services whose pods are not in the input",
            Self::UnreadableObject => "objects that cannot be read",
            Self::LaterWitnesses { finding, after } => {
                return write!(f, "witnesses for {finding} after the first {after}");
            }
            Self::NetworkPoliciesByHand => {
                "NetworkPolicies, which are not applied to requests sent by hand"
            }
            Self::EditedChain => "the case's `chain` or `filters`, which istiod knows nothing of",
        })
    }
}

impl Display for FiltersPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Filter(name) => write!(f, "the filter {}", quoted(name)),
            Self::PerRouteAuthorization => f.write_str("the per-route authorization settings"),
        }
    }
}
