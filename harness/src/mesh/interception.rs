//! Which of a pod's inbound traffic its sidecar sees. On the rest no policy is enforced.

use super::injection::{items, value};
use super::notes::Notes;
use super::{Workload, WorkloadKind};
use crate::model::Omission;

/// The inbound listener, which is blackholed, and the status, health and metrics ports, which the
/// injection template leaves out of the redirection.
const PROXY_PORTS: [u16; 4] = [15006, 15020, 15021, 15090];

/// What a pod's annotations say of its container ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InboundInterception {
    /// Absent for all of them but the `excluded`.
    included: Option<Vec<u16>>,
    excluded: Vec<u16>,
    /// The annotations that are not modelled, as `NAME=VALUE`.
    pub unread: Vec<String>,
}

impl InboundInterception {
    /// The ports that the annotations name.
    pub fn ports(&self) -> impl Iterator<Item = &u16> {
        self.included.iter().flatten().chain(&self.excluded)
    }
}

impl Workload {
    /// Why a connection to this container port never meets the sidecar's filters.
    pub fn bypass(&self, port: u16) -> Option<&'static str> {
        let InboundInterception { included, excluded, .. } = &self.capture;
        if self.kind != WorkloadKind::Sidecar {
            None
        } else if PROXY_PORTS.contains(&port) {
            Some("the port is the sidecar's own, and no policy guards it")
        } else if included.as_ref().map_or(excluded.contains(&port), |ports| !ports.contains(&port))
        {
            Some("an annotation routes it around the sidecar, so no policy guards it")
        } else {
            None
        }
    }
}

pub(super) fn apply(workload: &mut Workload, notes: &mut Notes) {
    if workload.kind != WorkloadKind::Sidecar {
        return;
    }
    let annotations = &workload.annotations;
    let setting = |name: &str| value(annotations, &format!("traffic.sidecar.istio.io/{name}"));
    let ports = |list| items(list).filter_map(|item| item.parse().ok()).collect::<Vec<u16>>();
    let included = setting("includeInboundPorts").filter(|list| *list != "*").map(ports);
    let excluded = setting("excludeInboundPorts").map(ports).unwrap_or_default();

    let unusual = |(name, usual)| {
        setting(name).filter(|value| *value != usual).map(|value| format!("{name}={value}"))
    };
    let outbound = [
        ("excludeOutboundPorts", ""),
        ("excludeOutboundIPRanges", ""),
        ("includeOutboundIPRanges", "*"),
    ];
    let mut unread: Vec<_> = outbound.into_iter().filter_map(unusual).collect();
    if value(annotations, "sidecar.istio.io/interceptionMode") == Some("NONE") {
        unread.push("interceptionMode=NONE".into());
    }
    if !unread.is_empty()
        || included.is_some()
        || excluded.iter().any(|port| !PROXY_PORTS.contains(port))
    {
        notes.add_for(workload, Omission::InterceptionAnnotations, workload.full_name());
    }
    workload.capture = InboundInterception { included, excluded, unread };
    for index in 0..workload.ports.len() {
        let reason = workload.bypass(workload.ports[index].target_port);
        workload.ports[index].unsupported = reason.map(String::from);
    }
}
