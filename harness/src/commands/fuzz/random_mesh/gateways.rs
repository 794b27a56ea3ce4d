//! Random Gateways, Istio's and the Gateway API's.

use serde_json::{Value, json};

use super::{Origin, RandomMesh, RandomPort, RandomWorkload};
use crate::commands::fuzz::names::HOSTS;
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

const SERVER_HOSTS: &[&str] = &["*", "*", "*", "*.example.test", HOSTS[0], HOSTS[1]];

impl RandomMesh {
    pub(super) fn gateways(&self, rng: &mut Rng) -> Vec<Value> {
        let of_workload = |gateway: &RandomWorkload| match gateway.origin {
            Origin::Declared => Vec::new(),
            Origin::Manifest => self.istio_gateways(gateway, rng),
            Origin::GatewayApi => vec![api_gateway(gateway, rng)],
        };
        self.of_kind(WorkloadKind::Gateway).flat_map(of_workload).collect()
    }

    /// One with a server for each port, and perhaps a rival.
    fn istio_gateways(&self, gateway: &RandomWorkload, rng: &mut Rng) -> Vec<Value> {
        let mut lists = vec![gateway.ports.clone()];
        for _ in 0..rng.between(0, 2) {
            let number = rng.one(&gateway.ports).number;
            let port = RandomPort { number, ..RandomPort::of_gateway(rng) };
            if rng.chance(50) { lists[0].push(port) } else { lists.push(vec![port]) }
        }
        let mut objects = Vec::new();
        for (index, ports) in lists.into_iter().enumerate() {
            let servers = ports.into_iter().enumerate().map(|port| server(port, rng));
            let spec =
                json!({"servers": Vec::from_iter(servers), "selector": gateway.selector(rng)});
            let namespace =
                if rng.chance(70) { gateway.namespace } else { self.any_namespace(rng) };
            objects.push(object("Gateway", namespace, &format!("gateway-{index}"), spec));
        }
        objects
    }
}

fn server((index, port): (usize, RandomPort), rng: &mut Rng) -> Value {
    let (name, protocol) = (format!("{}-{index}", port.name()), port.protocol.to_uppercase());
    let prefix = if rng.chance(15) { "*/" } else { "" };
    let mut hosts = rng.several((1, 2), |rng| format!("{prefix}{}", rng.pick(SERVER_HOSTS)));
    hosts.dedup();
    // istiod crashes on another such host after this one.
    if hosts[0] == "*/*" {
        hosts.truncate(1);
    }
    let mut server = json!({"port": {"number": port.number, "name": name, "protocol": protocol}, "hosts": hosts});
    if let Some(mode) = port.tls {
        server["tls"] = json!({"mode": mode});
        if !matches!(mode, "PASSTHROUGH" | "ISTIO_MUTUAL") {
            server["tls"]["credentialName"] = "certificate".into();
        }
        if mode.ends_with("MUTUAL") && rng.chance(15) {
            server["tls"]["subjectAltNames"] = json!(["spiffe://cluster.local/ns/shop/sa/web"]);
        }
    }
    rng.with_some(server, [(15, "name", json!(name))])
}

fn api_gateway(gateway: &RandomWorkload, rng: &mut Rng) -> Value {
    let mut listeners = Vec::new();
    for &port in &gateway.ports {
        let mut hosts = rng.several((1, 2), |rng| rng.pick(SERVER_HOSTS));
        hosts.dedup();
        for host in if port.protocol == "tcp" { vec!["*"] } else { hosts } {
            listeners.push(listener(listeners.len(), port, host));
        }
    }
    let spec = json!({"gatewayClassName": "istio", "listeners": listeners});
    let mut validation =
        json!({"caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "clients"}]});
    validation = rng.with_some(validation, [(30, "mode", json!("AllowInsecureFallback"))]);
    let frontend = json!({"frontend": {"default": {"validation": validation}}});
    let spec = rng.with_some(spec, [(20, "tls", frontend)]);
    let mut object = object("Gateway", gateway.namespace, gateway.name, spec);
    object["apiVersion"] = "gateway.networking.k8s.io/v1".into();
    // Behind a LoadBalancer, a verdict that depends on the client's address is unsupported.
    object["metadata"]["annotations"] = json!({"networking.istio.io/service-type": "ClusterIP"});
    object
}

fn listener(index: usize, port: RandomPort, host: &str) -> Value {
    let protocol = if port.tls == Some("PASSTHROUGH") { "tls" } else { port.protocol };
    let mut listener = json!({
        "name": format!("listener-{index}"),
        "port": port.number,
        "protocol": protocol.to_uppercase(),
        "allowedRoutes": {"namespaces": {"from": "All"}},
    });
    if host != "*" {
        listener["hostname"] = host.into();
    }
    let terminate = json!({"mode": "Terminate", "certificateRefs": [{"name": "certificate"}]});
    match port.tls {
        None => {}
        Some("PASSTHROUGH") => listener["tls"] = json!({"mode": "Passthrough"}),
        Some("SIMPLE") => listener["tls"] = terminate,
        Some(mode) => {
            listener["tls"] = terminate;
            listener["tls"]["options"] = json!({"gateway.istio.io/tls-terminate-mode": mode});
        }
    }
    listener
}
