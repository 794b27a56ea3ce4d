//! The layers that have no Envoy, and whose rules Envoy evaluates in their place.

use super::{Answer, Obstacle, Text, Verdict};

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
