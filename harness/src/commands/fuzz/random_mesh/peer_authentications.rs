//! Random PeerAuthentications for the mesh, a namespace, a workload and a port.

use serde_json::{Value, json};

use super::RandomMesh;
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;

const MODES: &[&str] = &["STRICT", "STRICT", "PERMISSIVE", "DISABLE", "DISABLE", "UNSET"];

impl RandomMesh {
    pub(super) fn peer_authentications(&self, rng: &mut Rng) -> Vec<Value> {
        let count = rng.pick(&[0, 0, 0, 1, 1, 2, 3]);
        (0..count).map(|index| self.peer_authentication(&format!("peers-{index}"), rng)).collect()
    }

    fn peer_authentication(&self, name: &str, rng: &mut Rng) -> Value {
        let pod = self.any_sidecar(rng);
        let mut spec = json!({"mtls": {"mode": rng.pick(MODES)}});
        let has_selector = rng.chance(50);
        if has_selector {
            spec["selector"] = json!({"matchLabels": pod.selector(rng)});
            if rng.chance(50) {
                let port = rng.one(&pod.ports).target.to_string();
                spec["portLevelMtls"] = json!({port: {"mode": rng.pick(MODES)}});
            }
        }
        let is_in_root = rng.chance(if has_selector { 10 } else { 40 });
        let namespace = if is_in_root { self.root_namespace } else { pod.namespace };
        object("PeerAuthentication", namespace, name, spec)
    }
}
