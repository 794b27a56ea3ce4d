//! All of one proxy's config.

use std::collections::HashSet;

use serde_json::Value;

use super::istiod::Istiod;
use super::{Hosts, translate};
use crate::mesh::{Mesh, Workload};
use crate::model::{Fault, Probe, ProxyConfig};

/// All that istiod gives a workload's proxy, with no assumed route.
pub(crate) fn from_istiod(
    istiod: &Istiod,
    mesh: &Mesh,
    workload: &Workload,
) -> Result<ProxyConfig, Fault> {
    istiod.serve(&mesh.kubernetes_state(), async |session| {
        session.config(workload.id.0, |_| true, |_| true).await
    })
}

/// The built-in translation makes only what some probes can reach. These must call each of the
/// workload's ports without a sidecar, and every other port from the workload.
pub(crate) fn translated(
    mesh: &Mesh,
    workload: &Workload,
    probes: &[&Probe],
) -> Result<ProxyConfig, Fault> {
    let configs = translate(mesh, probes, Hosts::Any)?;
    let mut whole = configs.server(workload.id).cloned().unwrap_or_default();
    for part in configs.callers {
        whole.listeners.extend(part.listeners);
        whole.routes.extend(part.routes);
        whole.clusters.extend(part.clusters);
        whole.endpoints.extend(part.endpoints);
    }
    let ProxyConfig { listeners, routes, clusters, endpoints, .. } = &mut whole;
    for list in [listeners, routes, clusters, endpoints] {
        let mut seen = HashSet::new();
        let name =
            |resource: &Value| [&resource["name"], &resource["clusterName"]].map(Value::to_string);
        list.retain(|resource| seen.insert(name(resource)));
    }
    Ok(whole)
}
