//! Which NetworkPolicies select a pod, and what their rules can know of the other end.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::outbound_interception::is_private;
use super::selectors::SelectorIndex;
use super::{Mesh, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::label_selector::{
    NAMESPACE_NAME, admits_labels, admits_namespace, keys,
};
use crate::input::objects::{
    IpBlock, Labels, NetworkPeer, NetworkPolicy, NetworkRule, PodOwner, PolicyType, Transport,
};
use crate::model::proxy_config::items;
use crate::model::{Caller, DEFAULT_CALLER_IP, Keyword, Text};

static NO_LABELS: Labels = Labels::new();

/// The NetworkPolicies of a mesh.
#[derive(Clone, Debug)]
pub(crate) struct NetworkPolicies {
    /// By namespace and name.
    pub all: Vec<Arc<NetworkPolicy>>,
    index: SelectorIndex<Arc<NetworkPolicy>>,
    /// By workload. Empty if there is no policy.
    pods: Vec<PodFacts>,
    /// The distinct peers of all rules, by the type of rule.
    peers: Vec<(PolicyType, Arc<NetworkPeer>)>,
    namespaces: HashMap<String, Labels>,
}

#[derive(Clone, Debug)]
struct PodFacts {
    policies: Vec<Arc<NetworkPolicy>>,
    named_ports: Vec<(String, u16)>,
    is_in_manifests: bool,
    host_network: bool,
}

/// One end of a connection.
pub(crate) struct NetworkEnd<'m> {
    /// As [`crate::model::Answer::at`] names it.
    pub name: &'m Text,
    /// Absent outside the cluster.
    pub pod: Option<NetworkPod<'m>>,
    pub address: IpAddr,
    /// Whether the address is only the default one.
    pub is_address_assumed: bool,
}

/// A pod, as a network plugin knows it.
pub(crate) struct NetworkPod<'m> {
    pub namespace: &'m str,
    /// Absent if the pod's manifest is in the input, and its Namespace is not. The namespace of a
    /// pod that a case makes up has no labels but its name.
    pub namespace_labels: Option<&'m Labels>,
    pub labels: &'m Labels,
    pub named_ports: &'m [(String, u16)],
    pub host_network: bool,
    policies: Cow<'m, [Arc<NetworkPolicy>]>,
}

/// All that NetworkPolicies make of one pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NetworkStanding {
    /// For each type in which it is isolated, the rules that open it again.
    rules: BTreeMap<PolicyType, Vec<NetworkRule>>,
    /// The peers of any rule that select it.
    selected_by: Vec<Arc<NetworkPeer>>,
    named_ports: Vec<(String, u16)>,
}

impl NetworkPolicies {
    /// `pods` has the manifest of each workload, if it has one.
    pub(super) fn new(input: &Input, workloads: &[Workload], pods: &[Option<&PodOwner>]) -> Self {
        let mut all = input.network_policies.clone();
        all.sort_by(|left, right| left.meta.id.cmp(&right.meta.id));
        let index = SelectorIndex::new(all.iter().map(|policy| {
            let pairs = policy.pod_selector["matchLabels"].as_object().into_iter().flatten();
            let labels =
                pairs.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
            (policy.meta.namespace.as_str(), labels.collect(), policy.clone())
        }));
        let mut seen = HashSet::new();
        let peers = PolicyType::ALL.iter().flat_map(|&of| {
            all.iter().flat_map(move |policy| policy.peers(of).map(move |peer| (of, peer)))
        });
        let peers = peers
            .filter(|peer| seen.insert(*peer))
            .map(|(of, peer)| (of, peer.clone().into()))
            .collect();
        let namespaces = input
            .namespaces
            .iter()
            .map(|namespace| (namespace.meta.name.clone(), namespace.meta.labels.clone()));
        let mut policies =
            Self { all, index, pods: Vec::new(), peers, namespaces: namespaces.collect() };
        let facts = |(workload, owner): (&Workload, &Option<&PodOwner>)| {
            let ports = owner
                .iter()
                .flat_map(|owner| &owner.pod.ports)
                .filter(|port| port.transport == Transport::Tcp);
            PodFacts {
                policies: policies.selecting(&workload.namespace, &workload.labels),
                named_ports: ports
                    .filter_map(|port| Some((port.name.clone()?, port.number)))
                    .collect(),
                is_in_manifests: owner.is_some(),
                host_network: owner.is_some_and(|owner| owner.pod.host_network),
            }
        };
        policies.pods =
            workloads.iter().zip(pods).take_while(|_| !policies.is_empty()).map(facts).collect();
        policies
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The namespaces in which a pod with no labels is among a peer's: those in the input, and those
    /// that it names.
    pub fn namespaces_of<'a>(&'a self, peer: &'a NetworkPeer) -> BTreeSet<&'a str> {
        let NetworkPeer::Pods { namespaces, pods } = peer else { return BTreeSet::new() };
        let by_name =
            items(&namespaces["matchExpressions"]).filter(|item| item["key"] == NAMESPACE_NAME);
        let named = by_name
            .flat_map(|item| items(&item["values"]))
            .chain([&namespaces["matchLabels"][NAMESPACE_NAME]]);
        let known = self
            .namespaces
            .keys()
            .map(String::as_str)
            .take_while(|_| keys(namespaces).next().is_some());
        let is_admitted = |name: &&str| {
            admits_labels(pods, &NO_LABELS)
                && admits_namespace(namespaces, name, self.namespaces.get(*name))
        };
        named.filter_map(|name| name.as_str()).chain(known).filter(is_admitted).collect()
    }

    /// Those that select a workload, by name.
    pub fn of(&self, workload: &Workload) -> &[Arc<NetworkPolicy>] {
        let pod = self.pods.get(workload.id.0).filter(|_| workload.kind != WorkloadKind::External);
        pod.map_or(&[], |pod| &pod.policies)
    }

    /// Those that isolate a workload in one direction.
    pub fn isolating(
        &self,
        workload: &Workload,
        of: PolicyType,
    ) -> impl Iterator<Item = &NetworkPolicy> + use<'_> {
        self.of(workload).iter().map(Arc::as_ref).filter(move |policy| policy.has_type(of))
    }

    fn selecting(&self, namespace: &str, labels: &Labels) -> Vec<Arc<NetworkPolicy>> {
        let likely = self.index.matching(namespace, labels);
        likely.filter(|policy| admits_labels(&policy.pod_selector, labels)).cloned().collect()
    }
}

impl Mesh {
    /// A workload as the end of a connection from an IPv4 or an IPv6 caller.
    pub fn network_end<'m>(&'m self, workload: &'m Workload, ipv6: bool) -> NetworkEnd<'m> {
        let all = &self.network_policies;
        let facts = all.pods.get(workload.id.0).filter(|_| workload.kind != WorkloadKind::External);
        let pod = facts.map(|facts| NetworkPod {
            namespace: &workload.namespace,
            namespace_labels: all
                .namespaces
                .get(&workload.namespace)
                .or((!facts.is_in_manifests).then_some(&NO_LABELS)),
            labels: &workload.labels,
            named_ports: &facts.named_ports,
            host_network: facts.host_network,
            policies: facts.policies.as_slice().into(),
        });
        let address = self.network[workload.id].visible_address(ipv6);
        NetworkEnd {
            name: &workload.short_name,
            pod,
            address,
            is_address_assumed: workload.ip.is_none(),
        }
    }

    /// An account with no pods is a pod with no labels, and `unmeshed` is outside the cluster.
    pub fn network_end_of_caller<'m>(
        &'m self,
        caller: &'m Caller,
        address: IpAddr,
    ) -> NetworkEnd<'m> {
        let all = &self.network_policies;
        let (name, pod, is_stated) = match (caller.workload.map(|id| &self[id]), &caller.identity) {
            (Some(workload), _) => {
                (&workload.short_name, self.network_end(workload, false).pod, workload.ip.is_some())
            }
            (None, Some(identity)) => {
                let pod = NetworkPod {
                    namespace: &identity.namespace,
                    namespace_labels: Some(
                        all.namespaces.get(&*identity.namespace).unwrap_or(&NO_LABELS),
                    ),
                    labels: &NO_LABELS,
                    named_ports: &[],
                    host_network: false,
                    policies: all.selecting(&identity.namespace, &NO_LABELS).into(),
                };
                (&caller.name, Some(pod), false)
            }
            (None, None) => (&caller.name, None, true),
        };
        NetworkEnd {
            name,
            pod,
            address,
            is_address_assumed: !is_stated && address == DEFAULT_CALLER_IP,
        }
    }

    /// `of` is `Egress` for the workload's own calls, and `Ingress` for the calls to it.
    pub fn network_standing(&self, workload: &Workload, of: PolicyType) -> NetworkStanding {
        let end = self.network_end(workload, false);
        let Some(pod) = &end.pod else { return NetworkStanding::default() };
        let mut standing = NetworkStanding::default();
        for policy in end.isolated_by(of) {
            standing.rules.entry(of).or_default().extend_from_slice(policy.rules(of));
        }
        let of_others = self
            .network_policies
            .peers
            .iter()
            .filter(|(own, peer)| *own != of && pod.is_among(peer));
        standing.selected_by = of_others.map(|(_, peer)| peer.clone()).collect();
        standing.named_ports =
            if of == PolicyType::Ingress { pod.named_ports.to_vec() } else { Vec::new() };
        standing
    }
}

impl NetworkStanding {
    /// Without what only the policies of other pods ask.
    pub fn own_rules(self) -> Self {
        Self { rules: self.rules, ..Self::default() }
    }
}

impl NetworkEnd<'_> {
    /// The policies that isolate it in one direction, by name.
    pub fn isolated_by(&self, of: PolicyType) -> impl Iterator<Item = &Arc<NetworkPolicy>> {
        self.pod
            .iter()
            .flat_map(|pod| pod.policies.iter())
            .filter(move |policy| policy.has_type(of))
    }

    /// Whether it is a pod whose address the input does not state.
    pub fn has_cluster_address(&self) -> bool {
        self.pod.is_some() && self.is_address_assumed
    }
}

impl NetworkPod<'_> {
    pub fn is_among(&self, peer: &NetworkPeer) -> bool {
        matches!(peer, NetworkPeer::Pods { namespaces, pods }
            if admits_labels(pods, self.labels) && admits_namespace(namespaces, self.namespace, self.namespace_labels))
    }
}

impl IpBlock {
    /// Whether it overlaps the ranges that clusters use. The default address of a pod, which is in
    /// none of those, says nothing about such a block.
    pub fn reaches_into_clusters(&self) -> bool {
        is_private(&self.cidr)
    }

    /// Whether a pod of unknown address may be in it. A private range under `except` is taken to be
    /// that of the pods, and a single address to be a node's or the API server's.
    pub fn may_hold_pods(&self) -> bool {
        let is_range =
            |range: &ipnet::IpNet| range.prefix_len() < range.max_prefix_len() && is_private(range);
        is_range(&self.cidr) && !self.except.iter().any(is_range)
    }
}
