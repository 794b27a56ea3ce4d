//! Whether NetworkPolicies admit each connection of a request.
//!
//! A pod that a policy of one type selects is isolated in that direction. A connection then needs a
//! rule of any such policy, and it needs that at both of its ends.

use std::fmt;
use std::sync::Arc;

use super::{Prediction, Reason};
use crate::input::objects::label_selector::{admits_labels, reads_only_name};
use crate::input::objects::{IpBlock, NetworkPeer, NetworkPolicy, NetworkPort, PolicyType};
use crate::mesh::{HBONE_PORT, Mesh, NetworkEnd};
use crate::model::{Probe, Text, Verdict, some_of};

/// What NetworkPolicies make of a request, whatever the mesh does.
#[derive(Default)]
pub(crate) struct NetworkResult {
    /// The first on its way.
    pub refusal: Option<NetworkRefusal>,
    /// Only if the mesh allows the request, and what is not known decides.
    pub doubt: Option<NetworkDoubt>,
}

/// A connection that no rule admits.
pub(crate) struct NetworkRefusal {
    pub at: Text,
    pub direction: PolicyType,
    /// Those that isolate the pod, by name.
    pub policies: Vec<Arc<NetworkPolicy>>,
    pub peer: Text,
    pub port: u16,
}

/// A policy, and what it asks that the input does not tell.
pub(crate) struct NetworkDoubt {
    pub policy: Arc<NetworkPolicy>,
    pub unknown: Unknown,
}

#[derive(Clone)]
pub(crate) enum Unknown {
    /// The labels of this namespace.
    Namespace(String),
    /// Of this pod or host.
    Address(Text),
    /// Whether the network plugin knows this pod, which is on the host network.
    HostNetwork(Text),
}

/// One end of a connection, holding the other against its rules.
struct Gate<'a> {
    direction: PolicyType,
    own: &'a NetworkEnd<'a>,
    peer: &'a NetworkEnd<'a>,
    port: u16,
}

pub(super) fn apply(mesh: &Mesh, probe: &Probe, prediction: &mut Prediction) {
    if mesh.network_policies.is_empty() {
        return;
    }
    let (mut result, mut is_sure) = (NetworkResult::default(), false);
    let mut source = mesh.network_end_of_caller(&probe.from, probe.ip);
    for connection in &prediction.connections {
        let (server, port) = (
            mesh.network_end(&mesh[connection.workload], probe.ip.is_ipv6()),
            if connection.is_tunnelled { HBONE_PORT } else { connection.port },
        );
        for (direction, own, peer) in
            [(PolicyType::Egress, &source, &server), (PolicyType::Ingress, &server, &source)]
        {
            let gate = Gate { direction, own, peer, port };
            let (is_admitted, doubt) = gate.decide();
            is_sure |= !is_admitted && doubt.is_none();
            result.doubt = result.doubt.or(doubt);
            result.refusal = result.refusal.or_else(|| (!is_admitted).then(|| gate.refusal()));
        }
        source = server;
    }
    let is_allowed = prediction.answer.verdict == Verdict::Allow;
    result.doubt = result.doubt.filter(|_| is_allowed && !is_sure);
    if let Some(refusal) = result.refusal.as_ref().filter(|_| is_allowed) {
        prediction
            .answer
            .refuse_by_network_policy(refusal.at.clone(), refusal.policies[0].meta.id.clone());
        prediction.reason = Some(Reason::NetworkPolicy);
    }
    prediction.network = result;
}

impl Gate<'_> {
    /// Whether the connection passes as far as is known, and why that may be wrong.
    fn decide(&self) -> (bool, Option<NetworkDoubt>) {
        let Some(first) = self.own.isolated_by(self.direction).next() else { return (true, None) };
        let (mut is_admitted, mut doubt) = (false, None);
        for policy in self.own.isolated_by(self.direction) {
            for rule in policy
                .rules(self.direction)
                .iter()
                .filter(|rule| rule.ports.iter().any(|port| self.is_on(port)))
            {
                let anyone = rule.peers.is_empty().then_some((true, None));
                for (matches, unknown) in
                    rule.peers.iter().map(|peer| self.meets(peer)).chain(anyone)
                {
                    match unknown {
                        None if matches => return (true, None),
                        None => {}
                        Some(unknown) => {
                            _ = doubt.get_or_insert_with(|| NetworkDoubt {
                                policy: policy.clone(),
                                unknown,
                            })
                        }
                    }
                    is_admitted |= matches;
                }
            }
        }
        let on_host =
            || Some(NetworkDoubt { policy: first.clone(), unknown: on_host_network(self.own)? });
        (is_admitted, doubt.or_else(on_host))
    }

    fn is_on(&self, port: &NetworkPort) -> bool {
        let server = if self.direction == PolicyType::Ingress { self.own } else { self.peer };
        match port {
            NetworkPort::Range(range) => range.contains(&self.port),
            NetworkPort::Name(name) => {
                let mut named = server.pod.iter().flat_map(|pod| pod.named_ports);
                named.any(|(own, number)| own == name && *number == self.port)
            }
        }
    }

    fn meets(&self, peer: &NetworkPeer) -> (bool, Option<Unknown>) {
        match (peer, &self.peer.pod) {
            (NetworkPeer::Block(block), _) => self.is_within(block),
            (NetworkPeer::Pods { .. }, None) => (false, None),
            (NetworkPeer::Pods { namespaces, pods }, Some(pod)) => {
                let matches = pod.is_among(peer);
                let lacks_labels = pod.namespace_labels.is_none()
                    && !reads_only_name(namespaces)
                    && admits_labels(pods, pod.labels);
                let unknown = lacks_labels.then(|| Unknown::Namespace(pod.namespace.into()));
                (matches, unknown.or_else(|| on_host_network(self.peer).filter(|_| matches)))
            }
        }
    }

    fn is_within(&self, block: &IpBlock) -> (bool, Option<Unknown>) {
        let (address, unknown) = (self.peer.address, || Unknown::Address(self.peer.name.clone()));
        if self.peer.has_cluster_address() && block.reaches_into_clusters() {
            return (false, block.may_hold_pods().then(unknown));
        }
        let matches = block.cidr.contains(&address)
            && !block.except.iter().any(|range| range.contains(&address));
        // A host outside the cluster is somewhere on the internet, or in any range that is listed for it.
        let is_internet = block.cidr.prefix_len() == 0;
        let is_guess = self.peer.pod.is_none() && self.peer.is_address_assumed && !is_internet;
        (matches, is_guess.then(unknown))
    }

    fn refusal(&self) -> NetworkRefusal {
        NetworkRefusal {
            at: self.own.name.clone(),
            direction: self.direction,
            policies: self.own.isolated_by(self.direction).cloned().collect(),
            peer: self.peer.name.clone(),
            port: self.port,
        }
    }
}

fn on_host_network(end: &NetworkEnd) -> Option<Unknown> {
    end.pod.as_ref()?.host_network.then(|| Unknown::HostNetwork(end.name.clone()))
}

impl fmt::Display for NetworkRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { peer, port, .. } = self;
        let policies = some_of(
            self.policies.iter().map(|policy| format!("{} ({})", policy.meta.id, policy.meta.span)),
        );
        match self.direction {
            PolicyType::Ingress => write!(
                f,
                "no ingress rule of the NetworkPolicy {policies} admits {peer} to port {port}"
            ),
            PolicyType::Egress => write!(
                f,
                "no egress rule of the NetworkPolicy {policies} admits port {port} of {peer}"
            ),
        }
    }
}

impl fmt::Display for NetworkDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meta = &self.policy.meta;
        write!(f, "NetworkPolicy {} ({}) ", meta.id, meta.span)?;
        match &self.unknown {
            Unknown::Namespace(name) => write!(
                f,
                "selects by the labels of the Namespace {name}, which is not in the input. Include it"
            ),
            Unknown::Address(name) => write!(
                f,
                "has an `ipBlock` that may contain {name}, whose address is not known. Give it an `ip`"
            ),
            Unknown::HostNetwork(name) => write!(
                f,
                "selects {name}, which is on the host network, where network plugins differ. Leave this request out"
            ),
        }?;
        f.write_str(", or to check the mesh alone, add `ignore: [NetworkPolicy]` to the case or pass `--ignore NetworkPolicy`")
    }
}
