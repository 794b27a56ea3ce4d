//! Why something is unsupported, in words.

use std::fmt;

use super::Unsupported;
use crate::model::source::quoted;
use crate::model::{FiltersPart, MAX_GATEWAYS, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A plugin, or a patch of an EnvoyFilter that the rig cannot run.
    Extension,
    /// Any other patch of an EnvoyFilter.
    Patch,
    /// A feature flag that can be handed to a real istiod.
    IstiodFlag(Text),
    OtherNetworkPolicy,
    BackendTls,
    IstiodSetting(Text),
    InstallSetting(Text),
    Injector,
    MeshSetting(Text),
    ProxySetting(Text),
    FiltersFile(FiltersPart),
    /// The object is for the first revision, and the pod may be of another.
    OtherRevision(Text),
    /// The pod's revision has this mesh ConfigMap of its own.
    OtherMeshConfig(Text),
    /// No timestamp tells the object and this other one apart.
    UnknownOrder(Text),
    LoadBalancer,
    /// The Service that istiod makes for a Gateway-API Gateway.
    DeployedLoadBalancer,
    /// An application runs as the proxy's user or group.
    ProxyUser,
    /// This annotation keeps the object from staying in the cluster.
    Hook(&'static str),
    /// A selector names a label that differs among the pods of one workload.
    VaryingLabel,
    Proxyless,
    /// A ListenerSet or an Ingress.
    UnreadRoutes,
    /// What a rule does that is not modelled.
    RouteField(String),
    /// A rule leads to this destination, and why it is not known what is there.
    RouteDestination(String, &'static str),
    /// A rule takes the request past the last gateway that is followed.
    RouteLoop,
    AddressRanges,
    PassthroughBalancer,
    MixedListeners,
    /// A Sidecar's egress host `~NAMESPACE/HOST`.
    ExcludedNamespace,
    MixedServers,
    CrashingHosts,
    /// It completes "the object …".
    Shape(&'static str),
    /// Likewise, of a proxy. No object is to blame.
    Timing(&'static str),
    GuardedAuthorizer,
    Undiscovered,
    UndiscoveredGateway,
    /// It completes "the object …".
    Ambient(Text),
    MayBeAmbient,
}

impl Cause {
    /// Whether a real istiod applies it, so that only the prediction is missing.
    pub fn is_applied_by_istiod(&self) -> bool {
        match self {
            Self::Patch | Self::IstiodFlag(_) | Self::ExcludedNamespace => true,
            Self::MeshSetting(name) => matches!(&**name, "h2UpgradePolicy" | "h2_upgrade_policy"),
            _ => false,
        }
    }
}

impl Unsupported {
    /// What a probe's error says. `pod` is the one on the probe's way that this reaches.
    pub fn message(&self, pod: &str) -> String {
        let Self { name, span, cause, .. } = self;
        let ignore = format!("add `ignore: [{name}]` to the case, or pass `--ignore {name}`");
        let way_out = match cause {
            Cause::InstallSetting(_) => format!("Pass its mesh config with `--mesh`, and {ignore}"),
            Cause::OtherMeshConfig(_) => format!("To use that one, {ignore}"),
            Cause::UnknownOrder(_) => {
                format!("Give each a `creationTimestamp` of its own, or {ignore}")
            }
            Cause::LoadBalancer => {
                format!("Set it to `Local`, or if the client's address does arrive, {ignore}")
            }
            Cause::DeployedLoadBalancer => format!(
                "Set it to `Local` in the ConfigMap of its `parametersRef`, or if the client's address does arrive, {ignore}"
            ),
            Cause::Hook(_) => {
                format!("Remove the annotation, or to go without the object, {ignore}")
            }
            Cause::AddressRanges => format!(
                "Give an external host its `ip`, or if the sidecar does see the call, {ignore}"
            ),
            Cause::GuardedAuthorizer => {
                format!("Mend the policy there, or to assume that the check arrives, {ignore}")
            }
            Cause::Undiscovered => format!(
                "Include each Namespace with its labels, or to assume that all are selected, {ignore}"
            ),
            Cause::MayBeAmbient => {
                format!("Include the Namespace, or to assume a sidecar, {ignore}")
            }
            Cause::Timing(_) => "Leave this request out".into(),
            Cause::UndiscoveredGateway => "Label its Namespace so that they select it".into(),
            _ if cause.is_applied_by_istiod() => {
                format!(
                    "Pass `--istiod` to have a real istiod apply it. To check the rest without it, {ignore}"
                )
            }
            _ => format!("To check the rest without it, {ignore}"),
        };
        format!("{} ({span}) {}. {way_out}", name.in_words(), Reach { cause, pod })
    }
}

struct Reach<'a> {
    cause: &'a Cause,
    pod: &'a str,
}

impl fmt::Display for Reach<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pod = self.pod;
        match self.cause {
            Cause::Extension | Cause::Patch => {
                write!(f, "changes the proxy of {pod}, and is not modelled")
            }
            Cause::Ambient(why) => write!(f, "{why}. That is not modelled, and bears on {pod}"),
            Cause::MayBeAmbient => write!(
                f,
                "is in a namespace with waypoints, and only its Namespace can tell whether {pod} is ambient"
            ),
            Cause::OtherNetworkPolicy => {
                write!(f, "selects {pod} and may block this request, and is not modelled")
            }
            Cause::ExcludedNamespace => write!(
                f,
                "hides a namespace from {pod} with `~NAMESPACE/`, which Istio rejects before 1.31"
            ),
            Cause::BackendTls => {
                write!(f, "sets the TLS of a proxy's calls to {pod}, and is not modelled")
            }
            Cause::IstiodSetting(name) | Cause::IstiodFlag(name) => {
                write!(
                    f,
                    "gives the istiod of {pod} the setting {}, which is not modelled",
                    quoted(name)
                )
            }
            Cause::InstallSetting(name) => {
                write!(f, "sets {} for the mesh of {pod}, and is not read", quoted(name))
            }
            Cause::Injector => {
                write!(f, "may change whether {pod} gets a sidecar, and is not modelled")
            }
            Cause::MeshSetting(name) | Cause::ProxySetting(name) => {
                write!(f, "sets {} for {pod}, which is not modelled", quoted(name))
            }
            Cause::FiltersFile(part) => write!(f, "gives {pod} {part}, which cannot be run"),
            Cause::OtherRevision(revision) => write!(
                f,
                "is read only by the istiod of revision {}, which may not be that of {pod}, and the verdict depends on it",
                quoted(revision)
            ),
            Cause::OtherMeshConfig(own) => {
                write!(
                    f,
                    "is the mesh config that was read, but the revision of {pod} has its own, {own}"
                )
            }
            Cause::UnknownOrder(rival) => write!(
                f,
                "competes with {rival} for {pod}. Whichever was applied first counts, the verdict depends on it, and no timestamp tells them apart"
            ),
            Cause::VaryingLabel => write!(
                f,
                "selects by a label that differs among the pods of {pod}, so they may not all give one verdict"
            ),
            Cause::Proxyless => {
                write!(
                    f,
                    "leaves mTLS and policies to the gRPC library of {pod}, which is not modelled"
                )
            }
            Cause::UnreadRoutes => {
                write!(f, "gives {pod} listeners or routes, and is not modelled")
            }
            Cause::RouteField(what) => {
                write!(f, "{what}. That is not modelled, and {pod} routes this request by it")
            }
            Cause::RouteDestination(name, why) => {
                write!(f, "has {pod} send this request to {name}, {why}")
            }
            Cause::RouteLoop => write!(
                f,
                "has {pod} send on a request that has crossed {MAX_GATEWAYS} gateways, so the routes may lead in a circle"
            ),
            Cause::AddressRanges => write!(
                f,
                "routes address ranges around the sidecar of {pod}, and the address that it dials is not known"
            ),
            Cause::PassthroughBalancer => write!(
                f,
                "has the PASSTHROUGH balancer for {pod}, which is not modelled at a gateway"
            ),
            Cause::MixedListeners => write!(
                f,
                "gives {pod} an egress listener for this port that does not decide all calls to it, which is not modelled"
            ),
            Cause::MixedServers => write!(
                f,
                "adds a plaintext server, or a second one for a name, to a TLS port of {pod}, for which Envoy may reject the listener"
            ),
            Cause::Shape(why) => write!(f, "{why}. That is not modelled, and bears on {pod}"),
            Cause::Timing(why) => {
                write!(f, "{why}, so it is not known which of them ends the request")
            }
            Cause::CrashingHosts => write!(
                f,
                "has a host with a namespace after `*/*`, on which istiod crashes when {pod} connects"
            ),
            Cause::GuardedAuthorizer => write!(
                f,
                "is asked by {pod}, but the authorizer's own proxy would stop the check, which is not modelled"
            ),
            Cause::Undiscovered => write!(
                f,
                "has `discoverySelectors` that may leave out the namespace of {pod}, or of an object that the verdict depends on"
            ),
            Cause::UndiscoveredGateway => write!(
                f,
                "has `discoverySelectors` that leave out the namespace of {pod}, which is not modelled for a gateway"
            ),
            Cause::Hook(annotation) => write!(
                f,
                "may not be in the cluster because of its `{annotation}`, and the verdict depends on it"
            ),
            Cause::ProxyUser => write!(
                f,
                "runs a container of {pod} as user or group 1337, whose calls go around the sidecar, which is not modelled"
            ),
            Cause::DeployedLoadBalancer => write!(
                f,
                "gets `externalTrafficPolicy: Cluster` from istiod, so {pod} sees a node's address in place of the client's, and the verdict depends on that address"
            ),
            Cause::LoadBalancer => write!(
                f,
                "has `externalTrafficPolicy: Cluster`, so {pod} sees a node's address in place of the client's, and the verdict depends on that address"
            ),
        }
    }
}
