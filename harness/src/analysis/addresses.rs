//! The classes of caller addresses, with and without X-Forwarded-For.

use std::collections::{BTreeSet, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::Gap;
use super::mesh_version::DEFAULT_CALLER_V6;
use super::request::AxisValue;
use super::rule_table::Proxy;
use crate::mesh::WorkloadKind;
use crate::model::DEFAULT_CALLER_IP;
use crate::predict::ValueMatcher;
use crate::predict::rbac::ConstraintMatcher;

/// No real chain of proxies is longer.
const MAX_TRUSTED_PROXIES: u32 = 64;

pub(super) fn values(
    constraints: &[&ConstraintMatcher],
    of_network_policies: &[IpNet],
    proxies: &[Proxy],
    gaps: &mut BTreeSet<Gap>,
) -> Vec<AxisValue> {
    let (mut source, mut remote) = (of_network_policies.to_vec(), Vec::new());
    for value in constraints.iter().flat_map(|matcher| matcher.matchers()) {
        match value {
            ValueMatcher::SourceIp(network) => source.push(*network),
            ValueMatcher::RemoteIp(network) => remote.push(*network),
            ValueMatcher::DestinationIp(_)
                if proxies.iter().any(|proxy| proxy.workload.ip.is_none()) =>
            {
                gaps.insert(Gap::UnknownDestinationIp);
            }
            _ => {}
        }
    }
    source.extend(&remote);
    let stated: Vec<_> = proxies.iter().filter_map(|proxy| proxy.workload.ip).collect();
    let connects = |ip: &IpAddr| stated.iter().all(|own| own.is_ipv4() == ip.is_ipv4());
    let ips: Vec<_> = samples(&source).into_iter().filter(connects).map(Some).collect();

    // A sidecar believes the last entry, and a gateway the one that its trusted proxies wrote.
    let depth = |proxy: &Proxy| match proxy.workload.kind {
        WorkloadKind::Gateway => proxy.workload.trusted_proxies,
        _ => 1,
    };
    let depths: BTreeSet<_> = proxies.iter().map(depth).filter(|depth| *depth > 0).collect();
    if !remote.is_empty() && (depths.len() > 1 || depths.last() > Some(&MAX_TRUSTED_PROXIES)) {
        gaps.insert(Gap::ForwardedForDepth);
    }
    let clients = if remote.is_empty() { Vec::new() } else { samples(&remote) };
    let mut lists = vec![None];
    for depth in depths.into_iter().filter(|depth| *depth <= MAX_TRUSTED_PROXIES) {
        let trusted = format!(",{DEFAULT_CALLER_IP}").repeat(depth as usize - 1);
        lists.extend(clients.iter().map(|client| Some(format!("{client}{trusted}").into())));
    }
    let with_list = |forwarded: &Option<_>| -> Vec<_> {
        let value =
            |ip: &Option<IpAddr>| AxisValue::Address { ip: *ip, forwarded: forwarded.clone() };
        [None].iter().chain(&ips).map(value).collect()
    };
    lists.iter().flat_map(with_list).collect()
}

/// An address for each combination of networks and family. Every stretch between two borders
/// starts at a network's first address, just after its last, or at zero.
fn samples(networks: &[IpNet]) -> Vec<IpAddr> {
    let inside =
        networks.iter().flat_map(|network| [plus(network.network(), 1), Some(network.network())]);
    let beyond = networks.iter().flat_map(|network| [2, 1].map(|by| plus(network.broadcast(), by)));
    let last = [DEFAULT_CALLER_V6, Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let all = [DEFAULT_CALLER_IP].into_iter().chain(inside.chain(beyond).flatten()).chain(last);
    let mut seen = HashSet::new();
    let class = |ip: &IpAddr| -> Vec<_> {
        networks.iter().filter(|network| network.contains(ip)).collect()
    };
    all.filter(|ip| seen.insert((ip.is_ipv4(), class(ip)))).collect()
}

fn plus(ip: IpAddr, by: u8) -> Option<IpAddr> {
    Some(match ip {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits().checked_add(by.into())?).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits().checked_add(by.into())?).into(),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::none(&[], "192.0.2.10 2001:db8::1")]
    #[case::one_address(&["10.0.0.7/32"], "192.0.2.10 10.0.0.7 2001:db8::1")]
    #[case::nested_at_the_start(
        &["10.0.0.0/8", "10.0.0.0/16"],
        "192.0.2.10 10.0.0.1 10.1.0.1 2001:db8::1"
    )]
    #[case::only_zero_is_left(
        &["128.0.0.0/1"],
        "192.0.2.10 2001:db8::1 0.0.0.0"
    )]
    fn networks_split_addresses(#[case] networks: &[&str], #[case] wanted: &str) {
        let networks: Vec<_> = networks.iter().map(|network| network.parse().unwrap()).collect();
        let found: Vec<_> = samples(&networks).iter().map(IpAddr::to_string).collect();
        assert_eq!(found.join(" "), wanted);
    }
}
