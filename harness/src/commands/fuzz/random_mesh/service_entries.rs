//! Random ServiceEntries for the external hosts.

use serde_json::{Value, json};

use super::ports::distinct;
use super::{RandomMesh, RandomPort, RandomWorkload};
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

impl RandomMesh {
    pub(super) fn service_entries(&self, rng: &mut Rng) -> Vec<Value> {
        let mut objects = Vec::new();
        for external in self.of_kind(WorkloadKind::External) {
            for _ in 0..rng.pick(&[0, 1, 1, 1, 2]) {
                let (namespace, mut spec) = (self.any_namespace(rng), spec(external, rng));
                if rng.chance(25) {
                    spec["exportTo"] = json!(self.export_to(namespace, rng));
                }
                let name = format!("entry-{}", objects.len());
                objects.push(object("ServiceEntry", namespace, &name, spec));
            }
        }
        objects
    }
}

fn spec(external: &RandomWorkload, rng: &mut Rng) -> Value {
    let ports = rng.several((1, 3), |rng| {
        let (own, other) = (*rng.one(&external.ports), RandomPort::of_external_host(rng));
        if rng.chance(80) { own } else { RandomPort { number: own.number, ..other } }
    });
    let ports = distinct(ports).into_iter().map(|port| {
        let protocol = port.protocol.to_uppercase();
        let json = json!({"number": port.number, "name": port.name(), "protocol": protocol});
        let target = rng.one(&external.ports).number;
        rng.with_some(json, [(8, "targetPort", json!(target))])
    });
    let mut spec = json!({"hosts": [external.name], "ports": Vec::from_iter(ports)});
    let resolution = match (rng.between(0, 9), external.ip) {
        (0 | 1, Some(ip)) => {
            spec["endpoints"] = json!([{"address": ip}]);
            "STATIC"
        }
        (2..=4, _) => "DNS",
        (5, _) => "DNS_ROUND_ROBIN",
        _ => "NONE",
    };
    spec["resolution"] = resolution.into();
    if resolution == "NONE" && rng.chance(40) {
        spec["hosts"] = json!([rng.pick(&["*.vendor.test", "*.test"])]);
    }
    if let Some(ip) = external.ip.filter(|_| rng.chance(45)) {
        let takes_blocks = !resolution.starts_with("DNS");
        let length = rng.pick(&["/32", "/24", "/16"]);
        let suffix = if takes_blocks && rng.chance(60) { length } else { "" };
        spec["addresses"] = json!([format!("{ip}{suffix}")]);
    }
    rng.with_some(spec, [(15, "location", json!("MESH_INTERNAL"))])
}
