//! Random `Sidecar` resources.

use serde_json::{Value, json};

use super::ports::distinct;
use super::{RandomMesh, RandomPort, RandomWorkload};
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;

impl RandomMesh {
    pub(super) fn sidecars(&self, rng: &mut Rng) -> Vec<Value> {
        let count = rng.pick(&[0, 0, 0, 0, 1, 1, 2]);
        (0..count).map(|index| self.sidecar(&format!("sidecar-{index}"), rng)).collect()
    }

    fn sidecar(&self, name: &str, rng: &mut Rng) -> Value {
        let (pod, mut spec) = (self.any_sidecar(rng), json!({}));
        let mut namespace = pod.namespace;
        if rng.chance(50) {
            spec["workloadSelector"] = json!({"labels": pod.selector(rng)});
            if rng.chance(50) {
                spec["ingress"] = ingress(pod, rng);
            }
        } else if rng.chance(35) {
            namespace = self.root_namespace;
        }
        // Admission rejects a Sidecar that says nothing.
        let has_egress = rng.chance(75);
        if has_egress {
            spec["egress"] = self.egress(rng);
        }
        if rng.chance(25) || !has_egress && spec["ingress"].is_null() {
            let mode = rng.pick(&["REGISTRY_ONLY", "ALLOW_ANY"]);
            spec["outboundTrafficPolicy"] = json!({"mode": mode});
        }
        object("Sidecar", namespace, name, spec)
    }

    /// A listener for one port, one for all others, or both in that order.
    fn egress(&self, rng: &mut Rng) -> Value {
        let mut listeners = Vec::new();
        if rng.chance(35) {
            let service = rng.one(&self.services);
            let port = listener_port(*rng.one(&service.ports), rng);
            listeners.push(json!({"port": port, "hosts": self.egress_hosts(rng)}));
        }
        if listeners.is_empty() || rng.chance(70) {
            listeners.push(json!({"hosts": self.egress_hosts(rng)}));
        }
        listeners.into()
    }

    fn egress_hosts(&self, rng: &mut Rng) -> Vec<String> {
        let mut hosts = rng.several((1, 2), |rng| {
            let service = rng.one(&self.services);
            let namespace = rng.pick(&[".", "*", service.namespace]);
            let host = if rng.chance(50) { "*".into() } else { service.host_pattern(rng) };
            format!("{namespace}/{host}")
        });
        hosts.dedup();
        hosts
    }
}

fn ingress(pod: &RandomWorkload, rng: &mut Rng) -> Value {
    let ports = rng.several((1, 2), |rng| {
        let port = *rng.one(&pod.ports);
        RandomPort { number: port.target, ..port }
    });
    let listener = |port: RandomPort| {
        let endpoint = format!("127.0.0.1:{}", port.number);
        json!({"port": listener_port(port, rng), "defaultEndpoint": endpoint})
    };
    distinct(ports).into_iter().map(listener).collect()
}

/// A listener has to name a protocol, which need not be that of the Service.
fn listener_port(port: RandomPort, rng: &mut Rng) -> Value {
    let is_own = port.protocol != "auto" && rng.chance(60);
    let protocol = if is_own { port.protocol } else { rng.pick(&["http", "tcp", "tls"]) };
    let name = RandomPort { protocol, ..port }.name();
    json!({"number": port.number, "name": name, "protocol": protocol.to_uppercase()})
}
