//! Which of a pod's inbound traffic its sidecar sees. On the rest no policy is enforced.

use super::injection::{items, value};
use super::notes::Notes;
use super::{Workload, WorkloadKind};
use crate::model::{InterceptedPorts, Omission};

/// The inbound listener, which is blackholed, and the status, health and metrics ports, which the
/// injection template leaves out of the redirection.
const PROXY_PORTS: [u16; 4] = [15006, 15020, 15021, 15090];

/// Why a request cannot go to one of those.
pub(crate) const PROXY_PORT: &str = "the port is the sidecar's own, and no policy guards it";

/// What a pod's annotations say of its container ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InboundInterception {
    pub intercepted: InterceptedPorts,
    /// The annotations that are not modelled, as `NAME=VALUE`.
    pub unread: Vec<String>,
}

impl InboundInterception {
    /// The ports that the annotations name.
    pub fn ports(&self) -> impl Iterator<Item = &u16> {
        match &self.intercepted {
            InterceptedPorts::All => [].iter(),
            InterceptedPorts::AllBut(ports) | InterceptedPorts::Only(ports) => ports.iter(),
        }
    }
}

impl Workload {
    /// Whether its proxy uses the container port for itself.
    pub fn is_proxy_port(&self, port: u16) -> bool {
        matches!(self.kind, WorkloadKind::Sidecar | WorkloadKind::Gateway)
            && PROXY_PORTS.contains(&port)
    }

    /// Whether it has a sidecar, and a connection to this container port never meets its filters.
    pub fn bypasses_sidecar(&self, port: u16) -> bool {
        self.kind == WorkloadKind::Sidecar
            && (self.is_proxy_port(port) || !self.interception.intercepted.contains(port))
    }
}

pub(super) fn apply(workload: &mut Workload, notes: &mut Notes) {
    if workload.kind != WorkloadKind::Sidecar {
        return;
    }
    let annotations = &workload.annotations;
    let setting = |name: &str| value(annotations, &format!("traffic.sidecar.istio.io/{name}"));
    let ports = |list| items(list).filter_map(|item| item.parse().ok()).collect::<Vec<u16>>();
    let included = setting("includeInboundPorts").filter(|list| *list != "*");
    let intercepted = match (included, setting("excludeInboundPorts")) {
        (Some(included), _) => InterceptedPorts::Only(ports(included)),
        (None, Some(excluded)) => InterceptedPorts::AllBut(ports(excluded)),
        (None, None) => InterceptedPorts::All,
    };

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
    if !unread.is_empty() {
        notes.add_for(workload, Omission::InterceptionAnnotations, workload.full_name());
    }
    workload.interception = InboundInterception { intercepted, unread };
    for port in workload.ports.iter_mut().filter(|port| PROXY_PORTS.contains(&port.target_port)) {
        port.unsupported = Some(PROXY_PORT.into());
    }
}
