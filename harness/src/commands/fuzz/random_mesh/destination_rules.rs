//! Random DestinationRules, often several for one host.

use serde_json::{Value, json};

use super::{RandomMesh, RandomService};
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;

const MODES: &[&str] = &["DISABLE", "DISABLE", "ISTIO_MUTUAL", "ISTIO_MUTUAL", "SIMPLE", "MUTUAL"];

impl RandomMesh {
    pub(super) fn destination_rules(&self, rng: &mut Rng) -> Vec<Value> {
        let mut objects: Vec<_> = self.rules_for_gateways(rng).collect();
        let mut service = rng.one(&self.services);
        let (mut namespace, mut host) = (service.namespace, service.host());
        for index in 0..rng.pick(&[0, 0, 0, 1, 1, 2, 3, 4]) {
            // A rule that keeps the last one's host and namespace is merged with it.
            if index == 0 || rng.chance(55) {
                service = if rng.chance(60) { service } else { rng.one(&self.services) };
                namespace =
                    if rng.chance(40) { service.namespace } else { self.any_namespace(rng) };
                let is_short = !service.is_external && rng.chance(15);
                host = if is_short { service.name.clone() } else { service.host_pattern(rng) };
            }
            let mut spec = json!({"host": host});
            if rng.chance(85) {
                spec["trafficPolicy"] = self.traffic_policy(service, rng);
            }
            // Admission lets a rule with a selector be exported to its own namespace only.
            if rng.chance(20) {
                let selector = self.any_sidecar(rng).selector(rng);
                spec["workloadSelector"] = json!({"matchLabels": selector});
            } else if rng.chance(30) {
                spec["exportTo"] = json!(self.export_to(namespace, rng));
            }
            objects.push(object("DestinationRule", namespace, &format!("rule-{index}"), spec));
        }
        objects
    }

    /// Without a rule no sidecar sends Istio's mTLS to a gateway, whose server would go untried.
    fn rules_for_gateways(&self, rng: &mut Rng) -> impl Iterator<Item = Value> {
        self.services.iter().filter_map(|service| {
            let ports = service.ports.iter().filter(|port| port.tls == Some("ISTIO_MUTUAL"));
            let settings: Vec<_> = ports
                .map(|port| json!({"port": {"number": port.number}, "tls": {"mode": port.tls}}))
                .collect();
            let is_wanted = !settings.is_empty() && rng.chance(90);
            let spec =
                json!({"host": service.host(), "trafficPolicy": {"portLevelSettings": settings}});
            is_wanted.then(|| object("DestinationRule", self.root_namespace, &service.name, spec))
        })
    }

    fn traffic_policy(&self, service: &RandomService, rng: &mut Rng) -> Value {
        let mut policy = self.port_policy(65, rng);
        if rng.chance(35) {
            let mut for_port = self.port_policy(75, rng);
            for_port["port"] = json!({"number": rng.one(&service.ports).number});
            policy["portLevelSettings"] = json!([for_port]);
        }
        policy
    }

    /// What a traffic policy and each of its ports can have. Admission rejects an empty one.
    fn port_policy(&self, percent_with_tls: usize, rng: &mut Rng) -> Value {
        if rng.chance(percent_with_tls) {
            return json!({"tls": self.client_tls(rng)});
        }
        json!({"loadBalancer": {"simple": rng.pick(&["ROUND_ROBIN", "ROUND_ROBIN", "PASSTHROUGH"])}})
    }

    fn client_tls(&self, rng: &mut Rng) -> Value {
        let mode = rng.pick(MODES);
        let mut tls = json!({"mode": mode});
        match mode {
            "DISABLE" => return tls,
            "MUTUAL" if rng.chance(50) => tls["credentialName"] = "certificate".into(),
            "MUTUAL" => {
                tls["clientCertificate"] = "/etc/certs/client.pem".into();
                tls["privateKey"] = "/etc/certs/client.key".into();
            }
            "ISTIO_MUTUAL" if rng.chance(15) => {
                let server = rng.one(&self.workloads);
                let (domain, namespace) = (self.domain, server.namespace);
                let name = format!("spiffe://{domain}/ns/{namespace}/sa/{}", server.account);
                tls["subjectAltNames"] = json!([name]);
            }
            _ => {}
        }
        rng.with_some(tls, [(15, "sni", json!("shop.example.test"))])
    }
}
