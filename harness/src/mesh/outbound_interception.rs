//! Which of a pod's own calls its sidecar sees. The others leave in plaintext, with no identity.

use std::net::SocketAddr;

use ipnet::IpNet;

use super::injection::{items, value};
use super::{Mesh, Workload, WorkloadKind};
use crate::input::objects::network;

/// The blocks that clusters take the addresses of their pods and Services from.
const PRIVATE: [&str; 5] =
    ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];

impl Workload {
    fn traffic_setting(&self, name: &str) -> Option<&str> {
        let annotations = Some(&self.annotations)
            .filter(|all| !all.is_empty() && self.kind == WorkloadKind::Sidecar)?;
        value(annotations, &format!("traffic.sidecar.istio.io/{name}"))
    }

    /// Whether its annotations name address ranges for its calls.
    pub(super) fn intercepts_by_address(&self) -> bool {
        self.traffic_setting("excludeOutboundIPRanges").is_some()
            || self.traffic_setting("includeOutboundIPRanges").is_some_and(|list| list != "*")
    }
}

impl Mesh {
    /// Whether a pod's connection to `dialled` is redirected to its sidecar. `None` if that depends
    /// on an address that the input does not state. An exclusion outranks an inclusion.
    pub fn intercepts_call(&self, pod: &Workload, dialled: SocketAddr) -> Option<bool> {
        let lists_port = |name| {
            let ports = pod.traffic_setting(name).into_iter().flat_map(items);
            ports.map(str::parse).any(|port| port == Ok(dialled.port()))
        };
        if pod.kind == WorkloadKind::Sidecar && pod.interception.is_off
            || lists_port("excludeOutboundPorts")
        {
            return Some(false);
        }
        let excluded = pod
            .traffic_setting("excludeOutboundIPRanges")
            .map_or(Some(false), |list| self.is_within(list, dialled));
        let included = match pod.traffic_setting("includeOutboundIPRanges") {
            Some(list) if !lists_port("includeOutboundPorts") => self.is_within(list, dialled),
            _ => Some(true),
        };
        match (excluded, included) {
            (Some(true), _) | (_, Some(false)) => Some(false),
            _ => excluded.and(included),
        }
    }

    /// Whether the real address that `dialled` stands for is in one of the listed ranges.
    fn is_within(&self, list: &str, dialled: SocketAddr) -> Option<bool> {
        let blocks: Vec<_> = items(list).filter_map(network).collect();
        if list == "*"
            || blocks
                .iter()
                .any(|block| block.prefix_len() == 0 && block.addr().is_ipv4() == dialled.is_ipv4())
        {
            return Some(true);
        }
        let server = self.network.resolve(dialled, &[]).map(|at| &self[at.workload]);
        let is_external = server.is_none_or(|server| server.kind == WorkloadKind::External);
        if !super::network::is_made_up(dialled.ip()) {
            return Some(blocks.iter().any(|block| block.contains(&dialled.ip())));
        }
        // A single address that is excluded is the API server's or a node's, never a pod's.
        let may_hold = |block: &IpNet| match is_external {
            true => !network("169.254.0.0/16").is_some_and(|link_local| link_local.contains(block)),
            false => block.prefix_len() < block.max_prefix_len() && is_private(block),
        };
        (!blocks.iter().any(may_hold)).then_some(false)
    }
}

pub(super) fn is_private(block: &IpNet) -> bool {
    let mut private = PRIVATE.into_iter().filter_map(network);
    private.any(|private| private.contains(block) || block.contains(&private))
}
