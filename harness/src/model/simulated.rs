//! The layers that have no Envoy, and whose rules Envoy evaluates in their place.

use super::{Answer, Obstacle, Text, Verdict};

/// istiod's names for the policies that it makes of PeerAuthentications for ztunnel: that of a whole
/// workload, and how that of one with port-level modes starts.
pub(crate) const STATIC_STRICT: &str = "istio_converted_static_strict";
pub(crate) const PORT_LEVEL_STRICT: &str = "converted_peer_authentication_";

/// What the names of the RBAC policies that stand for ztunnel's start with.
pub(crate) const ZTUNNEL_PREFIX: &str = "ztunnel-";

/// Whether a policy of ztunnel's is made of a PeerAuthentication. No object's name has a `_`.
pub(crate) fn is_peer_authentication(name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or(name);
    name == STATIC_STRICT || name.starts_with(PORT_LEVEL_STRICT)
}

super::keywords! {
    /// What does not run for real.
    Layer {
        Ztunnel = "ztunnel",
        NetworkPolicy = "NetworkPolicy",
    }
}

/// The decision of such a layer. Neither names a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Simulated {
    pub layer: Layer,
    /// `NAMESPACE/NAME`.
    pub policy: Option<Text>,
}

/// A connection from one pod or host to the next, as the network sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Link {
    /// As [`Answer::at`] names it.
    pub to: Text,
    pub port: u16,
}

impl Answer {
    /// The policy that decided, in any layer.
    pub fn policy(&self) -> Option<&Text> {
        let simulated = || self.simulated.as_ref()?.policy.as_ref();
        self.rule.as_ref().map(|rule| &rule.policy).or_else(simulated)
    }

    /// Marks an answer in which ztunnel was the last to see the request. `policy` is the one of its
    /// own that matched.
    pub fn mark_ztunnel(&mut self, policy: Option<Text>) {
        self.rule = self.rule.take().filter(|_| policy.is_none());
        self.simulated = Some(Simulated { layer: Layer::Ztunnel, policy });
    }

    /// What becomes of an allowed request that a NetworkPolicy of the pod `at` does not admit. The
    /// proxies' own results stay, as those of the request with no NetworkPolicy in its way.
    pub fn refuse_by_network_policy(&mut self, at: Text, policy: Text) {
        (self.verdict, self.at, self.obstacle) =
            (Verdict::Refused, Some(at), Some(Obstacle::NetworkPolicy));
        (self.status, self.grpc_status, self.rule, self.reaches) = (None, None, None, None);
        self.arrival = None;
        self.simulated = Some(Simulated { layer: Layer::NetworkPolicy, policy: Some(policy) });
    }
}
