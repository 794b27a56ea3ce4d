//! Which of a pod's inbound traffic its sidecar sees. On the rest no policy is enforced.

use super::injection::{items, value};
use super::{Workload, WorkloadKind};
use crate::input::objects::Sidecar;
use crate::model::InterceptedPorts;

/// The inbound listener's own port, which it blackholes.
const LISTENER_PORT: u16 = 15006;
/// The agent's health checks and merged metrics, unless an annotation moves them.
const STATUS_PORT: u16 = 15020;
/// Envoy's own health and metrics.
const ENVOY_PORTS: [u16; 2] = [15021, 15090];

/// Why a request cannot go to the inbound listener's own port.
pub(crate) const PROXY_PORT: &str = "the port is the sidecar's own, and serves nothing";

/// What a pod's annotations say of its container ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InboundInterception {
    pub intercepted: InterceptedPorts,
    /// Whether its `interceptionMode` is `NONE`, so that nothing is redirected in either direction.
    pub is_off: bool,
    /// The annotations that steer its own calls, as `NAME=VALUE`.
    pub outbound: Vec<String>,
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
        let is_served = port == STATUS_PORT || ENVOY_PORTS.contains(&port);
        match self.kind {
            WorkloadKind::Gateway => is_served,
            WorkloadKind::Sidecar => {
                self.blackholes(port) || is_served && !self.interception.intercepted.contains(port)
            }
            _ => false,
        }
    }

    /// Whether the container port is that of its sidecar's inbound listener.
    pub fn blackholes(&self, port: u16) -> bool {
        self.kind == WorkloadKind::Sidecar && port == LISTENER_PORT
    }

    /// Whether it has a sidecar, and a connection to this container port never meets its filters.
    pub fn bypasses_sidecar(&self, port: u16) -> bool {
        self.kind == WorkloadKind::Sidecar
            && (self.is_proxy_port(port) || !self.interception.intercepted.contains(port))
    }
}

/// `sidecar` is the `Sidecar` resource that governs the pod.
pub(super) fn apply(workload: &mut Workload, sidecar: Option<&Sidecar>) {
    if workload.kind != WorkloadKind::Sidecar {
        return;
    }
    // With no redirection, istiod makes no chain for the ports of its Services, even behind a tunnel.
    if workload.interception.is_off && sidecar.is_none_or(|sidecar| sidecar.ingress.is_empty()) {
        workload.inbound.clear();
    }
    let annotations = &workload.annotations;
    let setting = |name: &str| value(annotations, &format!("traffic.sidecar.istio.io/{name}"));
    let ports = |list| items(list).filter_map(|item| item.parse().ok()).collect::<Vec<u16>>();
    let included = setting("includeInboundPorts").filter(|list| *list != "*");
    let is_off = workload.interception.is_off;
    let intercepted = if is_off {
        // Envoy then binds the `ingress` ports itself. See `buildInboundChainConfigs` in
        // istio/pilot/pkg/networking/core/listener_inbound.go.
        let ingress = sidecar.iter().flat_map(|sidecar| &sidecar.ingress);
        InterceptedPorts::Only(ingress.map(|port| port.number).collect())
    } else if let Some(included) = included {
        InterceptedPorts::Only(ports(included))
    } else {
        // The injection template leaves the proxy's own ports out of the redirection.
        let status = value(annotations, "status.sidecar.istio.io/port");
        let mut excluded = ports(setting("excludeInboundPorts").unwrap_or_default());
        excluded
            .extend(status.map_or(vec![STATUS_PORT], ports).into_iter().filter(|port| *port != 0));
        excluded.extend(ENVOY_PORTS);
        InterceptedPorts::AllBut(excluded)
    };

    let unusual = |(name, usual)| {
        setting(name).filter(|value| *value != usual).map(|value| format!("{name}={value}"))
    };
    let outbound = [
        ("excludeOutboundPorts", ""),
        ("includeOutboundPorts", ""),
        ("excludeOutboundIPRanges", ""),
        ("includeOutboundIPRanges", "*"),
    ];
    let outbound = outbound.into_iter().filter_map(unusual).collect();
    workload.interception = InboundInterception { intercepted, is_off, outbound };
    for port in workload.ports.iter_mut().filter(|port| port.target_port == LISTENER_PORT) {
        port.unsupported = Some(PROXY_PORT.into());
    }
}
