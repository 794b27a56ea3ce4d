//! What makes the way of a call uncertain: address ranges that a pod routes around its sidecar, a
//! gateway's PASSTHROUGH balancer, a PROXY header, and TLS that is not verified.

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported, has_proxy, inbound};
use crate::input::objects::{Object, ObjectName, Typed};
use crate::mesh::destination_rules::full_host;
use crate::mesh::proxy_settings::field;
use crate::model::proxy_config::each_message;

impl Finder<'_> {
    pub(super) fn address_ranges(&mut self) {
        for pod in self.mesh.workloads.iter().filter(|pod| pod.intercepts_by_address()) {
            let name = ObjectName::of_setting("ProxyConfig", Some((&pod.namespace, &pod.name)));
            let found = Unsupported {
                traffic: Traffic { outbound: true, ..Traffic::default() },
                condition: Condition::InterceptionUnknown,
                ..Unsupported::new(name, &pod.span, Cause::AddressRanges)
            };
            self.add_for(found, OtherCallers::None, [pod.id]);
        }
    }

    /// A gateway would dial its own address.
    pub(super) fn passthrough_balancer(&mut self, object: &Object) {
        let Typed::DestinationRule(rule) = &object.typed else { return };
        if !rule.passthrough.is_empty() {
            let host = full_host(rule);
            let found = inbound(
                Condition::FromGateway,
                Unsupported::of(object, Cause::PassthroughBalancer),
            );
            let reached =
                self.mesh.workloads.iter().filter(|pod| pod.serves(&host)).map(|pod| pod.id);
            self.add_for(found, OtherCallers::None, Vec::from_iter(reached));
        }
    }

    /// A proxy that does not verify its server accepts one of Istio's certificates.
    pub(super) fn skipped_verification(&mut self, object: &Object) {
        let Typed::DestinationRule(rule) = &object.typed else { return };
        let mut skips = false;
        each_message(&mut object.json()["spec"].clone(), &mut |message| {
            skips |= ["insecureSkipVerify", "insecure_skip_verify"]
                .iter()
                .any(|name| message.get(*name).is_some_and(|on| on == true));
        });
        if skips {
            let found = inbound(
                Condition::OrdinaryTlsToIstio,
                Unsupported::of(object, Cause::ProxySetting("insecureSkipVerify".into())),
            );
            let host = full_host(rule);
            self.add(found, OtherCallers::None, |server| has_proxy(server) && server.serves(&host));
        }
    }

    /// A server's proxy expects no PROXY header, and a tunnel leads to another host. See
    /// `applyUpstreamProxyProtocol` in istio/pilot/pkg/networking/core/cluster_traffic_policy.go.
    pub(super) fn proxy_header_or_tunnel(&mut self, object: &Object) {
        let Typed::DestinationRule(rule) = &object.typed else { return };
        let Some(policy) = field(&object.json()["spec"], "trafficPolicy") else { return };
        let host = full_host(rule);
        for name in
            ["proxyProtocol", "tunnel"].into_iter().filter(|name| field(policy, name).is_some())
        {
            let found = inbound(
                Condition::FromSidecar,
                Unsupported::of(object, Cause::ProxySetting(name.into())),
            );
            let reached =
                self.mesh.workloads.iter().filter(|server| {
                    (name == "tunnel" || has_proxy(server)) && server.serves(&host)
                });
            self.add_for(
                found,
                OtherCallers::None,
                Vec::from_iter(reached.map(|server| server.id)),
            );
        }
    }
}
