//! Ports on which istiod puts the listeners or filter chains of several sources together.

use std::collections::HashMap;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::{GatewayServer, Object, Typed, selects};
use crate::mesh::selectors::age;
use crate::mesh::{Workload, WorkloadKind};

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
        let (mesh, meta) = (self.mesh, &sidecar.meta);
        let others = match sidecar.selector {
            Some(_) => OtherCallers::None,
            None if meta.namespace == mesh.config.root_namespace => OtherCallers::All,
            None => OtherCallers::In(&meta.namespace),
        };
        self.add(found, others, |pod| {
            let own = mesh.sidecar_of(&pod.namespace, &pod.labels);
            pod.kind == WorkloadKind::Sidecar && own.is_some_and(|own| own.meta.id == meta.id)
        });
    }

    fn twin_chains(&mut self, pod: &Workload) {
        for port in &pod.ports {
            let Some(server) = port.servers.iter().find(|server| server.has_twin) else { continue };
            let mut gateways =
                self.input.objects.iter().filter(|object| &*object.kind == "Gateway");
            if let Some(object) = gateways.find(|object| server.binding.is_of(&object.meta().id)) {
                let ports = vec![port.target_port];
                let traffic = Traffic { inbound: true, ports, ..Traffic::default() };
                let found = Unsupported { traffic, ..Unsupported::of(object, Cause::MixedServers) };
                self.add_for(found, OtherCallers::None, [pod.id]);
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
                        let traffic =
                            Traffic { inbound: true, ports: vec![port], ..Traffic::default() };
                        let found =
                            Unsupported { traffic, ..Unsupported::of(object, Cause::MixedServers) };
                        self.add_for(found, OtherCallers::None, [pod.id]);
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
