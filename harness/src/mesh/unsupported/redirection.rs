//! What in a pod's manifest keeps traffic from its sidecar, in a way that is not modelled.

use super::{Cause, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::ObjectName;
use crate::mesh::WorkloadKind;
use crate::mesh::injection::{items, value};

const TEMPLATES: &str = "inject.istio.io/templates";

/// These list network interfaces whose traffic is not redirected, or is taken to be outbound.
const INTERFACE_LISTS: [&str; 3] = [
    "traffic.sidecar.istio.io/excludeInterfaces",
    "traffic.sidecar.istio.io/kubevirtInterfaces",
    "istio.io/reroute-virtual-interfaces",
];

impl Finder<'_> {
    pub(super) fn redirection(&mut self) {
        for pod in self.mesh.workloads.iter().filter(|pod| pod.kind == WorkloadKind::Sidecar) {
            let name = ObjectName::of_setting("Redirection", Some((&pod.namespace, &pod.name)));
            let found = |cause| Unsupported::new(name.clone(), &pod.span, cause);
            let listed = |key| value(&pod.annotations, key).into_iter().flat_map(items);

            let lacks_stock_template = listed(TEMPLATES).any(|template| !template.is_empty())
                && !listed(TEMPLATES).any(|template| template == "sidecar");
            let interfaces = INTERFACE_LISTS.into_iter().filter(|key| listed(key).any(is_primary));
            for key in interfaces.chain(lacks_stock_template.then_some(TEMPLATES)) {
                self.add_for(found(Cause::ProxySetting(key.into())), OtherCallers::None, [pod.id]);
            }
            if self.pods[pod.id.0].is_some_and(|owner| owner.pod.runs_as_proxy_user) {
                let traffic = Traffic { outbound: true, ..Traffic::default() };
                let found = Unsupported { traffic, ..found(Cause::ProxyUser) };
                self.add_for(found, OtherCallers::None, [pod.id]);
            }
        }
    }
}

/// Whether it names the interface on the cluster's network. To iptables, `+` ends a prefix.
fn is_primary(interface: &str) -> bool {
    interface.strip_suffix('+').map_or(interface == "eth0", |prefix| "eth0".starts_with(prefix))
}
