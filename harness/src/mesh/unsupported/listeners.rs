//! A `Sidecar`'s listeners that istiod mixes with others, binds elsewhere, or may reject.

use serde_json::Value;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::{Object, Sidecar, Typed};
use crate::mesh::WorkloadKind;
use crate::mesh::proxy_settings::field;
use crate::model::proxy_config::items;

impl<'a> Finder<'a> {
    pub(super) fn egress_listeners(&mut self, object: &Object) {
        let Typed::Sidecar(sidecar) = &object.typed else { return };
        let ports: Vec<_> = sidecar.egress.iter().filter_map(|listener| listener.port).collect();
        if ports.is_empty() {
            return;
        }
        let found = Unsupported {
            traffic: Traffic { outbound: true, ports, ..Traffic::default() },
            condition: Condition::MixedListeners,
            ..Unsupported::of(object, Cause::MixedListeners)
        };
        self.add_for_governed(sidecar, found);
    }

    pub(super) fn excluded_namespaces(&mut self, object: &Object) {
        let Typed::Sidecar(sidecar) = &object.typed else { return };
        let mut hosts = sidecar.egress.iter().flat_map(|listener| &listener.hosts);
        if hosts.any(|host| host.starts_with('~') && !host.starts_with("~/")) {
            let traffic = Traffic { outbound: true, ..Traffic::default() };
            let found = Unsupported::of(object, Cause::ExcludedNamespace);
            self.add_for_governed(sidecar, Unsupported { traffic, ..found });
        }
    }

    /// Listeners that traffic is not redirected to, and a proxy for unknown hosts.
    pub(super) fn bound_listeners(&mut self, object: &Object) {
        let Typed::Sidecar(sidecar) = &object.typed else { return };
        let spec = &object.json()["spec"];
        let has = |message: &Value, name, value: &str| {
            field(message, name).is_some_and(|own| own == value)
        };
        for (list, inbound) in [("ingress", true), ("egress", false)] {
            for listener in items(&spec[list]) {
                let settings = [
                    ("captureMode", has(listener, "captureMode", "NONE")),
                    (
                        "bind",
                        !inbound
                            && field(listener, "bind").is_some()
                            && !has(listener, "bind", "0.0.0.0"),
                    ),
                    ("HTTP_PROXY", has(&listener["port"], "protocol", "HTTP_PROXY")),
                ];
                let Some((name, _)) = settings.into_iter().find(|(_, is_set)| *is_set) else {
                    continue;
                };
                // A Unix socket has the port 0, which no request is for.
                let port =
                    listener["port"]["number"].as_u64().and_then(|port| port.try_into().ok());
                let traffic = Traffic {
                    inbound,
                    outbound: !inbound,
                    http_only: false,
                    ports: Vec::from_iter(port),
                };
                self.add_for_governed(
                    sidecar,
                    Unsupported {
                        traffic,
                        ..Unsupported::of(object, Cause::ProxySetting(name.into()))
                    },
                );
            }
        }
        if field(spec, "outboundTrafficPolicy")
            .and_then(|policy| field(policy, "egressProxy"))
            .is_some()
        {
            let found = Unsupported {
                traffic: Traffic { outbound: true, ..Traffic::default() },
                condition: Condition::UnknownToSidecar,
                ..Unsupported::of(object, Cause::ProxySetting("egressProxy".into()))
            };
            self.add_for_governed(sidecar, found);
        }
    }

    /// For the pods that the `Sidecar` governs, and whose traffic is redirected.
    fn add_for_governed(&mut self, sidecar: &Sidecar, found: Unsupported) {
        let (mesh, meta) = (self.mesh, &sidecar.meta);
        let others = match sidecar.selector {
            Some(_) => OtherCallers::None,
            None if meta.namespace == mesh.config.root_namespace => OtherCallers::All,
            None => OtherCallers::In(&meta.namespace),
        };
        self.add(found, others, |pod| {
            let own = mesh.sidecar_of(&pod.namespace, &pod.labels);
            pod.kind == WorkloadKind::Sidecar
                && !pod.interception.is_off
                && own.is_some_and(|own| own.meta.id == meta.id)
        });
    }
}
