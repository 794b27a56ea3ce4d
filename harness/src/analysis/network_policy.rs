//! What NetworkPolicies tell apart among the requests to one workload.

use ipnet::IpNet;

use super::rule_table::Proxy;
use super::{CallerPair, MeshVersion};
use crate::input::objects::label_selector::{admits_labels, keys, reads_only_name};
use crate::input::objects::{NetworkPeer, NetworkPolicy, NetworkPort, PolicyType};
use crate::mesh::Mesh;
use crate::model::DEFAULT_CALLER_IP;
use crate::plan::defaults;

/// The policies that guard the way into each proxy, with the version that they are in.
fn guards<'a, 'm>(
    versions: &'a [MeshVersion<'m>],
    proxies: &'a [Proxy],
) -> impl Iterator<Item = (&'a MeshVersion<'m>, &'a NetworkPolicy)> {
    proxies.iter().flat_map(move |proxy| {
        let version = &versions[proxy.side];
        version
            .mesh
            .network_policies
            .isolating(proxy.workload, PolicyType::Ingress)
            .map(move |policy| (version, policy))
    })
}

/// For each peer that they name, whether it selects the caller.
pub(super) fn signature(
    versions: &[MeshVersion],
    proxies: &[Proxy],
    caller: &CallerPair,
) -> Vec<bool> {
    let mut signature = Vec::new();
    for (version, policy) in guards(versions, proxies) {
        let caller = caller.callers[version.index].as_deref();
        let ip = caller.map_or(DEFAULT_CALLER_IP, |caller| defaults::ip(version.mesh, caller));
        let pod = caller.and_then(|caller| version.mesh.network_end_of_caller(caller, ip).pod);
        let selects = |peer: &NetworkPeer| pod.as_ref().is_some_and(|pod| pod.is_among(peer));
        signature.extend(policy.peers(PolicyType::Ingress).map(selects));
    }
    signature
}

/// The namespaces whose pods fare differently for being in them.
pub(super) fn namespaces(versions: &[MeshVersion], proxies: &[Proxy]) -> Vec<String> {
    let admitted = guards(versions, proxies).flat_map(|(version, policy)| {
        policy
            .peers(PolicyType::Ingress)
            .flat_map(|peer| version.mesh.network_policies.namespaces_of(peer))
    });
    let all = versions.iter().flat_map(|version| &version.mesh.network_policies.all);
    let fenced = all
        .filter(|policy| policy.has_type(PolicyType::Egress))
        .map(|policy| &*policy.meta.namespace);
    admitted.chain(fenced).map(String::from).collect()
}

/// Whether one of them admits pods that none of the callers stands for.
pub(super) fn admits_other_pods(versions: &[MeshVersion], proxies: &[Proxy]) -> bool {
    guards(versions, proxies).any(|(version, policy)| {
        policy.peers(PolicyType::Ingress).any(|peer| lacks_a_caller(version.mesh, peer))
    })
}

fn lacks_a_caller(mesh: &Mesh, peer: &NetworkPeer) -> bool {
    let NetworkPeer::Pods { namespaces, pods } = peer else { return false };
    let all = || mesh.workloads.iter().filter_map(|pod| mesh.network_end(pod, false).pod);
    let is_in_doubt = !reads_only_name(namespaces)
        && all().any(|pod| pod.namespace_labels.is_none() && admits_labels(pods, pod.labels));
    let is_shown = keys(namespaces).chain(keys(pods)).next().is_none()
        || !mesh.network_policies.namespaces_of(peer).is_empty()
        || all().any(|pod| pod.is_among(peer));
    is_in_doubt || !is_shown
}

pub(super) fn ranges(versions: &[MeshVersion], proxies: &[Proxy]) -> Vec<IpNet> {
    guards(versions, proxies).flat_map(|(_, policy)| policy.ranges(PolicyType::Ingress)).collect()
}

/// A port of each stretch that they treat alike, other than the first.
pub(super) fn ports(versions: &[MeshVersion], proxies: &[Proxy]) -> Vec<u16> {
    let mut ports = Vec::new();
    for (_, policy) in guards(versions, proxies) {
        for port in policy.rules(PolicyType::Ingress).iter().flat_map(|rule| &rule.ports) {
            if let NetworkPort::Range(range) = port {
                ports.extend(Some(*range.start()).filter(|first| *first > 1));
                ports.extend(range.end().checked_add(1).filter(|_| range.len() > 1));
            }
        }
    }
    for proxy in proxies {
        let pod = versions[proxy.side].mesh.network_end(proxy.workload, false).pod;
        ports.extend(pod.iter().flat_map(|pod| pod.named_ports).map(|(_, number)| number));
    }
    ports
}
