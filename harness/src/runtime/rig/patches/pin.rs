//! Envoy picks among weighted clusters, and among a cluster's endpoints, at random. The rig keeps
//! only the one that leads to the probe's target.

use serde_json::Value;

use super::Patch;
use crate::model::proxy_config::{items, outbound_cluster_name};
use crate::model::{Network, ProxyConfig, WorkloadId, WorkloadPort, prefer};
use crate::runtime::rig::builder::Pins;

impl Patch<'_, '_> {
    /// The workload that this proxy should send the probe to, if it has the choice.
    pub(super) fn preferred_workload(&self) -> WorkloadId {
        let pins = self.proxy.pins;
        if self.proxy.workload == Some(pins.first) { pins.to } else { pins.first }
    }

    /// The cluster of a route's action or of a TCP proxy. Among weighted clusters, the gateway of
    /// `via` keeps the one for the Service of `to`, and any other proxy keeps the first.
    pub(super) fn pin_cluster(&self, action: &mut Value) -> String {
        let weighted = action.as_object_mut().and_then(|fields| fields.remove("weightedClusters"));
        let Some(weighted) = weighted else {
            return action["cluster"].as_str().unwrap_or_default().into();
        };
        let Pins { first, to, service: (host, port), .. } = self.proxy.pins;
        let is_via = self.proxy.workload == Some(*first) && first != to;
        let wanted = outbound_cluster_name(host, *port);
        let names = || items(&weighted["clusters"]).filter_map(|cluster| cluster["name"].as_str());
        let towards = names().find(|name| is_via && *name == wanted);
        towards.or_else(|| names().next()).unwrap_or_default().into()
    }
}

/// The one endpoint that a cluster keeps, and its metadata.
pub(in crate::runtime::rig) fn pinned_endpoint<'c>(
    config: &'c ProxyConfig,
    cluster: &'c Value,
    network: &Network,
    pins: &Pins,
    preferred: WorkloadId,
) -> Option<(WorkloadPort, &'c Value)> {
    if cluster["type"] == "ORIGINAL_DST" {
        let mut address = pins.dialled;
        let port = cluster["originalDstLbConfig"]["upstreamPortOverride"].as_u64();
        address.set_port(port.map_or(Ok(address.port()), u16::try_from).ok()?);
        return Some((network.resolve(address, preferred)?, &Value::Null));
    }
    let known = config.endpoints_of(cluster).filter_map(|endpoint| {
        let workload = network.host_of_endpoint(endpoint.host)?;
        Some((WorkloadPort { workload, port: endpoint.port }, endpoint.metadata))
    });
    let known: Vec<_> = known.collect();
    let chosen = prefer(known.iter().map(|(endpoint, _)| *endpoint), preferred)?;
    known.into_iter().find(|(endpoint, _)| *endpoint == chosen)
}
