//! What makes the way of a call uncertain: address ranges that a pod routes around its sidecar, a
//! gateway's PASSTHROUGH balancer, a PROXY header, and an authorizer behind a sidecar of its own.

use std::collections::BTreeSet;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported, has_proxy};
use crate::input::objects::{Object, ObjectName, Typed};
use crate::mesh::destination_rules::full_host;
use crate::mesh::proxy_settings::field;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::Text;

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
            let found = Unsupported {
                traffic: Traffic { inbound: true, ..Traffic::default() },
                condition: Condition::FromGateway,
                ..Unsupported::of(object, Cause::PassthroughBalancer)
            };
            let reached =
                self.mesh.workloads.iter().filter(|pod| pod.serves(&host)).map(|pod| pod.id);
            self.add_for(found, OtherCallers::None, Vec::from_iter(reached));
        }
    }

    /// istiod pools the endpoints of the ServiceEntries that one namespace has for a host.
    pub(super) fn pooled_entries(&mut self, object: &Object) {
        let Typed::ServiceEntry(entry) = &object.typed else { return };
        let registry = &self.mesh.registry;
        let ports =
            entry.hosts.iter().flat_map(|host| entry.ports.iter().map(move |port| (host, port)));
        for (host, port) in ports {
            let mut namesakes = registry.entries_for(host);
            if namesakes.any(|other| {
                (&other.namespace, other.port) == (&entry.meta.namespace, port.number)
                    && (other.target_port.unwrap_or(other.port), other.protocol)
                        != (port.target.unwrap_or(port.number), port.protocol)
            }) {
                let traffic = Traffic { inbound: true, ..Traffic::default() };
                let found = Unsupported {
                    traffic,
                    condition: Condition::FromSidecar,
                    ..Unsupported::of(object, Cause::PooledEntries)
                };
                let behind = registry.entries_for(host).flat_map(|service| &service.endpoints);
                self.add_for(
                    found,
                    OtherCallers::None,
                    BTreeSet::from_iter(behind.map(|endpoint| endpoint.workload)),
                );
            }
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
            let found = Unsupported {
                traffic: Traffic { inbound: true, ..Traffic::default() },
                condition: Condition::FromSidecar,
                ..Unsupported::of(object, Cause::ProxySetting(name.into()))
            };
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

    pub(super) fn guarded_authorizers(&mut self) {
        let mesh = self.mesh;
        for provider in mesh.config.providers.values() {
            let mut pods =
                mesh.provider_service(provider).into_iter().flat_map(|service| &service.endpoints);
            let enforce = [WorkloadKind::Sidecar, WorkloadKind::Ambient];
            if pods.any(|pod| enforce.contains(&mesh[pod.workload].kind))
                && mesh.guarded_service(provider).is_none()
            {
                let provider_name = Text::from(provider.name.as_str());
                let name = ObjectName {
                    name: Some(provider.name.clone()),
                    ..ObjectName::of_setting("ExtensionProvider", None)
                };
                let found = Unsupported {
                    traffic: Traffic { inbound: true, ..Traffic::default() },
                    condition: Condition::CheckIsStopped(provider_name),
                    ..Unsupported::new(name, &provider.span, Cause::GuardedAuthorizer)
                };
                let asks = |pod: &Workload| {
                    pod.policies
                        .iter()
                        .flat_map(|policy| &policy.provider)
                        .any(|name| name.value == provider.name)
                };
                self.add(found, OtherCallers::None, asks);
            }
        }
    }
}
