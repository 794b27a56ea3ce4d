//! Kubernetes' NetworkPolicy.

use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::Value;

use super::ObjectMeta;

crate::model::keywords! {
    /// One of `policyTypes`.
    PolicyType {
        Ingress = "Ingress",
        Egress = "Egress",
    }
}

/// A NetworkPolicy, with the API server's defaults. Its selectors are `LabelSelector`s.
#[derive(Clone, Debug)]
pub(crate) struct NetworkPolicy {
    pub meta: ObjectMeta,
    pub pod_selector: Value,
    /// Absent if it is not of that type. With no rule it admits nothing.
    pub ingress: Option<Vec<NetworkRule>>,
    pub egress: Option<Vec<NetworkRule>>,
}

/// Admits a connection with any of its peers, to any of its ports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NetworkRule {
    /// With none, any peer will do.
    pub peers: Vec<NetworkPeer>,
    /// Only those of TCP. A rule that names no port has the whole range.
    pub ports: Vec<NetworkPort>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NetworkPeer {
    /// Where no `namespaceSelector` is written, `namespaces` selects the policy's own by its name.
    Pods {
        namespaces: Value,
        pods: Value,
    },
    Block(IpBlock),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct IpBlock {
    pub cidr: IpNet,
    pub except: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NetworkPort {
    Range(RangeInclusive<u16>),
    /// The name of a container port of the pod that is called.
    Name(String),
}

impl NetworkPolicy {
    /// None if it is not of that type.
    pub fn rules(&self, of: PolicyType) -> &[NetworkRule] {
        match of {
            PolicyType::Ingress => &self.ingress,
            PolicyType::Egress => &self.egress,
        }
        .as_deref()
        .unwrap_or_default()
    }

    pub fn has_type(&self, of: PolicyType) -> bool {
        match of {
            PolicyType::Ingress => self.ingress.is_some(),
            PolicyType::Egress => self.egress.is_some(),
        }
    }

    pub fn peers(&self, of: PolicyType) -> impl Iterator<Item = &NetworkPeer> {
        self.rules(of).iter().flat_map(|rule| &rule.peers)
    }

    /// Each `cidr` and `except` of its rules of one type.
    pub fn ranges(&self, of: PolicyType) -> impl Iterator<Item = IpNet> {
        let blocks = self.peers(of).filter_map(|peer| match peer {
            NetworkPeer::Block(block) => Some(block),
            NetworkPeer::Pods { .. } => None,
        });
        blocks.flat_map(|block| [&block.cidr].into_iter().chain(&block.except)).copied()
    }
}
