//! A gateway's servers that istiod merges, moves or drops in a way that is not modelled.

use std::collections::HashMap;

use serde_json::Value;

use super::{Cause, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::{GatewayServer, Object, TargetPort, Typed, selects};
use crate::mesh::selectors::age;
use crate::mesh::{Port, Workload, WorkloadKind, overlap};
use crate::model::proxy_config::items;

impl Finder<'_> {
    /// Istio's servers, and the Gateway API's listeners.
    pub(super) fn odd_servers(&mut self, object: &Object) {
        let list = match object.typed {
            Typed::Gateway(_) => "servers",
            Typed::KubernetesGateway(_) => "listeners",
            _ => return,
        };
        let id = &object.meta().id;
        for server in items(&object.json()["spec"][list]) {
            let number = server["port"].get("number").unwrap_or(&server["port"]);
            let Some(number) = number.as_u64().and_then(|number| u16::try_from(number).ok()) else {
                continue;
            };
            let defect = if list == "servers" {
                self.defect_of_server(server)
            } else {
                self.defect_of_listener(object, server)
            };
            for pod in self.mesh.workloads.iter().filter(|pod| pod.kind == WorkloadKind::Gateway) {
                let target = pod.port(number).map_or(number, |port| port.target_port);
                let is_own = |port: &&Port| {
                    port.target_port == target
                        && port.servers.iter().any(|server| server.binding.is_of(id))
                };
                let Some(first) = pod.ports.iter().find(is_own) else { continue };
                // See `GetProxyServiceTargetsByPod` in istio/pilot/pkg/serviceregistry/kube/controller.
                let is_second = list == "servers"
                    && first.servers.iter().any(|other| other.binding.port != number);
                let Some(why) = defect.or(is_second
                    .then_some("has a server on one of two ports that lead to one container port"))
                else {
                    continue;
                };
                self.add_on_port(pod, target, Unsupported::of(object, Cause::Shape(why)));
            }
        }
    }

    fn defect_of_server(&self, server: &Value) -> Option<&'static str> {
        if server["bind"].as_str().is_some_and(|address| !["", "0.0.0.0", "::"].contains(&address))
        {
            return Some("has a server that binds one address");
        }
        // istiod compares a route's hosts with a server's as they are written.
        let own = || items(&server["hosts"]).filter_map(|host| host.as_str()?.rsplit('/').next());
        let routes = self.input.objects.iter().filter(|object| &*object.kind == "VirtualService");
        let mut of_routes = routes
            .flat_map(|route| items(&route.json()["spec"]["hosts"]))
            .filter_map(Value::as_str);
        let differ_in_case = |left: &str, right: &str| {
            let [left_end, right_end] = [left, right].map(|host| host.trim_start_matches('*'));
            overlap(left, right) && !left_end.ends_with(right_end) && !right_end.ends_with(left_end)
        };
        of_routes
            .any(|host| own().any(|own| differ_in_case(own, host)))
            .then_some("has a host that a VirtualService writes in another case")
    }

    /// See `buildListener` and `buildTLS` in istio/pilot/pkg/config/kube/gateway/conversion.go.
    fn defect_of_listener(&self, gateway: &Object, listener: &Value) -> Option<&'static str> {
        let own = &gateway.meta().namespace;
        let is_granted = |reference: &Value| {
            let Some(namespace) =
                reference["namespace"].as_str().filter(|namespace| namespace != own)
            else {
                return true;
            };
            let mut grants = (self.input.objects.iter()).filter(|grant| {
                &*grant.kind == "ReferenceGrant" && grant.meta().namespace == namespace
            });
            grants.any(|grant| {
                let spec = &grant.json()["spec"];
                items(&spec["from"])
                    .any(|from| from["kind"] == "Gateway" && from["namespace"] == **own)
                    && items(&spec["to"]).any(|to| {
                        to["kind"] == "Secret"
                            && (to["name"].is_null() || to["name"] == reference["name"])
                    })
            })
        };
        match listener["protocol"].as_str()? {
            "HTTPS" | "TLS" if listener["tls"].is_null() => {
                Some("has a listener for TLS with no `tls`, on which istiod may crash")
            }
            "HTTPS" | "TLS" if lacks_a_certificate(&listener["tls"]) => {
                Some("has a listener that ends TLS, and no `certificateRefs` for it")
            }
            "HTTP" | "HTTPS" | "TLS" | "TCP" => (!items(&listener["tls"]["certificateRefs"])
                .all(is_granted))
            .then_some(
                "has a certificate in another namespace, and no ReferenceGrant for it in the input",
            ),
            "UDP" => None,
            _ => Some("has a listener whose protocol is not HTTP, HTTPS, TLS or TCP, in capitals"),
        }
    }

    fn add_on_port(&mut self, pod: &Workload, port: u16, found: Unsupported) {
        let traffic = Traffic { inbound: true, ports: vec![port], ..Traffic::default() };
        self.add_for(Unsupported { traffic, ..found }, OtherCallers::None, [pod.id]);
    }

    /// With this label a gateway listens on its server's own port. See `resolvePorts` in
    /// istio/pilot/pkg/model/gateway.go.
    pub(super) fn untranslated_ports(&mut self, object: &Object) {
        const LABEL: &str = "experimental.istio.io/disable-gateway-port-translation";
        let Typed::Service(service) = &object.typed else { return };
        let translated = service.ports.iter().filter(
            |port| !matches!(port.target, TargetPort::Number(target) if target == port.number),
        );
        let ports = Vec::from_iter(translated.map(|port| port.number));
        if service.meta.labels.contains_key(LABEL) && !ports.is_empty() {
            let traffic = Traffic { inbound: true, ports, ..Traffic::default() };
            let found = Unsupported {
                traffic,
                ..Unsupported::of(object, Cause::ProxySetting(LABEL.into()))
            };
            self.add(found, OtherCallers::None, |pod| {
                pod.kind == WorkloadKind::Gateway && pod.is_behind(service)
            });
        }
    }

    fn twin_chains(&mut self, pod: &Workload) {
        for port in &pod.ports {
            let Some(server) = port.servers.iter().find(|server| server.has_twin) else { continue };
            let mut gateways =
                self.input.objects.iter().filter(|object| &*object.kind == "Gateway");
            if let Some(object) = gateways.find(|object| server.binding.is_of(&object.meta().id)) {
                self.add_on_port(
                    pod,
                    port.target_port,
                    Unsupported::of(object, Cause::MixedServers),
                );
            }
        }
    }

    pub(super) fn mixed_servers(&mut self) {
        let mut gateways: Vec<_> = (self.input.objects.iter())
            .filter_map(|object| match &object.typed {
                Typed::Gateway(gateway) => Some((object, gateway)),
                _ => None,
            })
            .collect();
        gateways.sort_by_key(|(object, _)| age(object.meta()));
        let is_gateway = |pod: &&Workload| pod.kind == WorkloadKind::Gateway;
        for pod in self.mesh.workloads.iter().filter(is_gateway) {
            self.twin_chains(pod);
            let mut ports = HashMap::<_, ServersOfPort>::new();
            for (object, gateway) in
                gateways.iter().filter(|(_, gateway)| selects(&gateway.selector, &pod.labels))
            {
                if gateway.servers.iter().any(crashes_istiod) {
                    self.add_for(
                        Unsupported::of(object, Cause::CrashingHosts),
                        OtherCallers::None,
                        [pod.id],
                    );
                }
                for server in &gateway.servers {
                    let port = pod.port(server.port).map_or(server.port, |port| port.target_port);
                    if !ports.entry(port).or_default().takes(server, &gateway.meta.namespace) {
                        self.add_on_port(pod, port, Unsupported::of(object, Cause::MixedServers));
                    }
                }
            }
        }
    }
}

/// After `*/*`, istiod cuts the hosts down to one, and panics when it writes to a later one. See
/// `sanitizeServerHostNamespace` in istio/pilot/pkg/model/gateway.go.
fn crashes_istiod(server: &GatewayServer) -> bool {
    let mut later = server.hosts.iter().skip_while(|host| *host != "*/*");
    later.any(|host| host != "*/*" && (host.starts_with("*/") || host.starts_with("./")))
}

/// The servers of one port so far.
#[derive(Default)]
struct ServersOfPort<'a> {
    /// That of the first.
    has_tls: Option<bool>,
    /// By name, the namespace that a TLS server's host names.
    namespaces: HashMap<&'a str, &'a str>,
}

impl<'a> ServersOfPort<'a> {
    /// Whether istiod merges or drops the next server as is modelled. It keeps a plaintext server
    /// after a TLS one, and a second TLS server for a name if their hosts name different namespaces.
    /// Envoy may then reject the listener. See `mergeGateways` in istio/pilot/pkg/model/gateway.go.
    fn takes(&mut self, server: &'a GatewayServer, own_namespace: &'a str) -> bool {
        let has_tls = server.protocol.is_tls();
        if !*self.has_tls.get_or_insert(has_tls) {
            return true;
        }
        let split = |host: &'a String| {
            let (namespace, name) = host.split_once('/').unwrap_or(("*", host));
            let namespace = if namespace == "." { own_namespace } else { namespace };
            (name, namespace)
        };
        let hosts: Vec<_> = server.hosts.iter().map(split).collect();
        let clashes = hosts.iter().any(|(name, _)| {
            self.namespaces.get(name).is_some_and(|earlier| !hosts.contains(&(*name, *earlier)))
        });
        hosts
            .into_iter()
            .for_each(|(name, namespace)| _ = self.namespaces.entry(name).or_insert(namespace));
        has_tls && !clashes
    }
}

/// Istio's own mTLS and its built-in certificate need none.
fn lacks_a_certificate(tls: &Value) -> bool {
    let mode = &tls["options"]["gateway.istio.io/tls-terminate-mode"];
    tls["mode"] != "Passthrough"
        && items(&tls["certificateRefs"]).len() == 0
        && !["ISTIO_MUTUAL", "ISTIO_SIMPLE"].iter().any(|own| mode == own)
}
