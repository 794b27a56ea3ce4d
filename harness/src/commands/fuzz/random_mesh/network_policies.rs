//! Random NetworkPolicies.

use serde_json::{Value, json};

use super::RandomMesh;
use crate::commands::fuzz::names::{V4, V6};
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;

impl RandomMesh {
    pub(super) fn network_policies(&self, rng: &mut Rng) -> Vec<Value> {
        let count = if rng.chance(12) { rng.between(1, 3) } else { 0 };
        (0..count).map(|index| self.network_policy(&format!("fence-{index}"), rng)).collect()
    }

    fn network_policy(&self, name: &str, rng: &mut Rng) -> Value {
        let pod = rng.one(&self.workloads);
        let selector =
            if rng.chance(70) { json!({"matchLabels": pod.selector(rng)}) } else { json!({}) };
        let mut spec = json!({"podSelector": selector});
        for (direction, peers, percent) in [("ingress", "from", 80), ("egress", "to", 30)] {
            if rng.chance(percent) {
                spec[direction] = rng.several((1, 2), |rng| self.network_rule(peers, rng)).into();
            }
        }
        let types = json!(rng.pick(&[&["Ingress"][..], &["Egress"], &["Ingress", "Egress"]]));
        let mut policy = object(
            "NetworkPolicy",
            pod.namespace,
            name,
            rng.with_some(spec, [(40, "policyTypes", types)]),
        );
        policy["apiVersion"] = "networking.k8s.io/v1".into();
        policy
    }

    fn network_rule(&self, peers: &str, rng: &mut Rng) -> Value {
        let port = |rng: &mut Rng| {
            let pod = rng.one(&self.workloads);
            let own = *rng.one(&pod.ports);
            match rng.between(0, 5) {
                0 => json!({"port": 15008}),
                1 => json!({"port": super::services::container_port_name(own.target)}),
                2 => json!({"port": own.number, "endPort": own.number + 1000}),
                _ => json!({"port": own.target}),
            }
        };
        let options = [
            (75, peers, rng.several((1, 2), |rng| self.network_peer(rng)).into()),
            (50, "ports", rng.several((1, 2), port).into()),
        ];
        rng.with_some(json!({}), options)
    }

    fn network_peer(&self, rng: &mut Rng) -> Value {
        let pod = rng.one(&self.workloads);
        let pods = json!({"matchLabels": pod.selector(rng)});
        let test = json!({"key": "kubernetes.io/metadata.name", "operator": rng.pick(&["In", "NotIn"]), "values": [pod.namespace]});
        let namespaces = json!({"matchExpressions": [test]});
        match rng.between(0, 6) {
            0 if self.ipv6 => {
                json!({"ipBlock": {"cidr": "::/0", "except": [format!("{}/128", rng.pick(V6))]}})
            }
            0 => {
                json!({"ipBlock": {"cidr": "0.0.0.0/0", "except": [format!("{}/32", rng.pick(V4))]}})
            }
            1 | 2 => json!({"podSelector": pods}),
            3 | 4 => json!({"namespaceSelector": namespaces}),
            _ => json!({"podSelector": pods, "namespaceSelector": namespaces}),
        }
    }
}
