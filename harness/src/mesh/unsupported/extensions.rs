//! Objects that put filters or patches of their own into a proxy.

use serde_json::Value;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported, inbound};
use crate::input::objects::label_selector::has_all;
use crate::input::objects::{Labels, Object, is_runnable_patch};
use crate::mesh::builder::service_host;
use crate::mesh::proxy_settings::field;
use crate::mesh::{GATEWAY_NAME_LABEL, Workload, WorkloadKind};
use crate::model::proxy_config::items;

/// The ports of `virtualOutbound` and `virtualInbound`.
const VIRTUAL_LISTENERS: [u16; 2] = [15001, 15006];

/// The kinds of proxy that a patch is for.
#[derive(Clone, Copy)]
struct Proxies {
    sidecars: bool,
    gateways: bool,
}

impl Finder<'_> {
    pub(super) fn extension(&mut self, object: &Object) {
        match (object.group(), &*object.kind) {
            ("networking.istio.io", "EnvoyFilter") => self.envoy_filter(object),
            ("extensions.istio.io", "WasmPlugin" | "TrafficExtension") => self.plugin(object),
            ("gateway.networking.k8s.io", "BackendTLSPolicy") => self.backend_tls(object),
            // Kuadrant turns it into a plugin for gateways, which can only block.
            ("kuadrant.io", "AuthPolicy") => {
                let found = Unsupported {
                    condition: Condition::Allowed,
                    ..Unsupported::of(object, Cause::Extension)
                };
                self.add(found, OtherCallers::None, |pod| pod.kind == WorkloadKind::Gateway);
            }
            _ => {}
        }
    }

    /// Each patch counts by itself, since each has its own context and port.
    fn envoy_filter(&mut self, object: &Object) {
        let spec = &object.json()["spec"];
        for patch in items(part(spec, "configPatches")) {
            let (inbound, outbound, gateways) = match patch["match"]["context"].as_str() {
                Some("SIDECAR_INBOUND") => (true, false, false),
                Some("SIDECAR_OUTBOUND") => (false, true, false),
                Some("GATEWAY") => (false, false, true),
                Some("WAYPOINT") => continue,
                _ => (true, true, true),
            };
            let target = part(patch, "applyTo").as_str().unwrap_or_default();
            let http_only = ["HTTP_FILTER", "HTTP_ROUTE", "VIRTUAL_HOST", "ROUTE_CONFIGURATION"];
            let http_only = http_only.contains(&target);
            let selector = &part(spec, "workloadSelector")["labels"];
            let cause = if is_runnable_patch(patch) { Cause::Patch } else { Cause::Extension };
            let at_sidecars = Proxies { sidecars: inbound || outbound, gateways: false };
            for proxies in [at_sidecars, Proxies { sidecars: false, gateways }] {
                let ports = Vec::from_iter(patched_port(patch, target, proxies.sidecars));
                let traffic = Traffic { inbound, outbound, http_only, ports };
                let found = Unsupported { traffic, ..Unsupported::of(object, cause.clone()) };
                self.add_extension(object, selector, proxies, found);
            }
        }
    }

    /// A plugin of phase AUTHN or AUTHZ runs before the authorization filters, and any other after
    /// them. See `buildHTTPConnectionManager` in
    /// istio/pilot/pkg/networking/core/listener_builder.go.
    fn plugin(&mut self, object: &Object) {
        let spec = &object.json()["spec"];
        let is_network =
            [&spec["type"], &spec["wasm"]["type"]].iter().any(|kind| *kind == "NETWORK");
        let is_late = matches!(
            spec["phase"].as_str(),
            None | Some("STATS" | "UNSPECIFIED_PHASE" | "UNSPECIFIED")
        );
        // A network plugin stands ahead of the whole connection manager, whatever its phase.
        let condition =
            if is_late && !is_network { Condition::PassedAuthorization } else { Condition::Any };
        let everything = [Value::Null];
        let selectors = spec["match"].as_array().filter(|list| !list.is_empty());
        for traffic in selectors.map_or(&everything[..], Vec::as_slice) {
            let ports = items(&traffic["ports"]).filter_map(|port| port_number(&port["number"]));
            let (mode, http_only) = (&traffic["mode"], !is_network);
            let traffic = Traffic {
                inbound: mode != "CLIENT",
                outbound: mode != "SERVER",
                http_only,
                ports: ports.collect(),
            };
            // A gateway's listeners count as a client's.
            let proxies = Proxies { sidecars: true, gateways: traffic.outbound };
            let selector = &part(&spec["selector"], "matchLabels");
            let found = Unsupported {
                traffic,
                condition: condition.clone(),
                ..Unsupported::of(object, Cause::Extension)
            };
            self.add_extension(object, selector, proxies, found);
        }
    }

    fn add_extension(
        &mut self,
        object: &Object,
        selector: &Value,
        proxies: Proxies,
        found: Unsupported,
    ) {
        let (spec, namespace) = (&object.json()["spec"], object.meta().namespace.as_str());
        let is_mesh_wide = namespace == self.mesh.config.root_namespace;
        let targets: Vec<_> =
            items(part(spec, "targetRefs")).chain(spec.get("targetRef")).collect();
        let is_target = |pod: &Workload, target: &&Value| {
            let gateway = pod.labels.get(GATEWAY_NAME_LABEL);
            match target["kind"].as_str() {
                Some("Gateway") => {
                    pod.namespace == namespace
                        && gateway.is_some_and(|name| target["name"] == **name)
                }
                Some("GatewayClass") => is_mesh_wide && gateway.is_some(),
                _ => false,
            }
        };
        let selects = |pod: &Workload| match &targets[..] {
            [] => (is_mesh_wide || pod.namespace == namespace) && has_all(selector, &pod.labels),
            targets => targets.iter().any(|target| is_target(pod, target)),
        };

        if proxies.gateways {
            // A gateway's one listener both takes a request and sends it on.
            let traffic = Traffic { inbound: true, outbound: true, ..found.traffic.clone() };
            let is_gateway = |pod: &Workload| pod.kind == WorkloadKind::Gateway && selects(pod);
            self.add(Unsupported { traffic, ..found.clone() }, OtherCallers::None, is_gateway);
        }
        if proxies.sidecars {
            let others = match targets.is_empty() && has_all(selector, &Labels::new()) {
                false => OtherCallers::None,
                true if is_mesh_wide => OtherCallers::All,
                true => OtherCallers::In(namespace),
            };
            self.add(found, others, |pod| pod.kind == WorkloadKind::Sidecar && selects(pod));
        }
    }

    /// istiod turns it into a DestinationRule for the Services that it names.
    fn backend_tls(&mut self, object: &Object) {
        let namespace = &object.meta().namespace;
        let hosts: Vec<_> = items(&object.json()["spec"]["targetRefs"])
            .filter_map(|target| Some(service_host(target["name"].as_str()?, namespace)))
            .collect();
        let is_behind = |pod: &Workload| pod.service_ports().any(|port| hosts.contains(&port.host));
        let found = inbound(Condition::FromSidecar, Unsupported::of(object, Cause::BackendTls));
        self.add(found, OtherCallers::None, is_behind);
    }
}

/// The one port that a patch keeps to. At a sidecar all ports share the two virtual listeners, so
/// only a patch to one of their chains is for a port. See `listenerMatch` and `filterChainMatch` in
/// istio/pilot/pkg/networking/core/envoyfilter/listener_patch.go.
fn patched_port(patch: &Value, target: &str, at_sidecar: bool) -> Option<u16> {
    let port_of = |owner| port_number(part(owner, "portNumber"));
    let (matches, listener) = (&patch["match"], &patch["match"]["listener"]);
    let adds = patch["patch"]["operation"] == "ADD";
    match target {
        "ROUTE_CONFIGURATION" | "VIRTUAL_HOST" | "HTTP_ROUTE" => {
            port_of(part(matches, "routeConfiguration"))
        }
        "LISTENER" => port_of(listener)
            .filter(|port| !(adds || at_sidecar && VIRTUAL_LISTENERS.contains(port))),
        "LISTENER_FILTER" => port_of(listener).filter(|_| !at_sidecar),
        "FILTER_CHAIN" if adds => port_of(listener).filter(|_| !at_sidecar),
        "FILTER_CHAIN" | "NETWORK_FILTER" | "HTTP_FILTER" => {
            let chain = part(listener, "filterChain");
            port_of(listener).or_else(|| port_number(part(chain, "destinationPort")))
        }
        _ => None,
    }
}

/// Null if the message lacks it.
fn part<'v>(message: &'v Value, name: &str) -> &'v Value {
    field(message, name).unwrap_or(&Value::Null)
}

/// Zero stands for any port.
fn port_number(value: &Value) -> Option<u16> {
    u16::try_from(value.as_u64()?).ok().filter(|number| *number != 0)
}
