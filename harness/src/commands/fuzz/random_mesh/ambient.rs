//! Moves some of a random mesh to ambient mode, with waypoints and the labels that bind to them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::RandomMesh;
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;

const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";
const WAYPOINT: &str = "waypoint";

impl RandomMesh {
    pub(super) fn make_ambient(&self, case: &mut Value, objects: &mut Vec<Value>, rng: &mut Rng) {
        let mut ambient = BTreeSet::from_iter(self.namespaces.iter().copied());
        ambient.retain(|name| *name == self.workloads[0].namespace || rng.chance(60));
        let homes = Vec::from_iter(ambient.iter().copied().filter(|_| rng.chance(75)));
        for &name in &ambient {
            if !objects
                .iter()
                .any(|object| object["kind"] == "Namespace" && object["metadata"]["name"] == name)
            {
                objects.push(
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
                );
            }
        }
        for object in objects.iter_mut() {
            let (kind, metadata) = (object["kind"].clone(), &object["metadata"]);
            let is_ambient = ambient
                .iter()
                .any(|name| metadata.get("namespace").unwrap_or(&metadata["name"]) == name);
            let (labels, percent) = match kind.as_str() {
                _ if !is_ambient => continue,
                Some("Namespace") => (enrol(&mut object["metadata"]["labels"]), 60),
                Some("Service" | "ServiceEntry") => (&mut object["metadata"]["labels"], 35),
                Some("Deployment" | "StatefulSet") => {
                    (&mut object["spec"]["template"]["metadata"]["labels"], 15)
                }
                _ => continue,
            };
            if rng.chance(percent) {
                bind(labels, &homes, rng);
            }
            if labels["app"].is_string() && rng.chance(5) {
                labels[DATAPLANE_MODE] = "none".into();
            }
        }
        for entry in case["workloads"].as_object_mut().into_iter().flat_map(|all| all.values_mut())
        {
            if entry["kind"] == "sidecar"
                && entry["chain"].is_null()
                && entry["impostor"].is_null()
                && rng.chance(60)
            {
                entry["kind"] = "ambient".into();
            }
        }
        objects.extend(homes.iter().map(|home| waypoint(home, rng)));
    }
}

fn enrol(labels: &mut Value) -> &mut Value {
    labels[DATAPLANE_MODE] = "ambient".into();
    labels
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|key, _| key != "istio-injection" && key != "istio.io/rev"));
    labels
}

/// The waypoint that the labels name may be missing, of the wrong type or closed to them.
fn bind(labels: &mut Value, homes: &[&str], rng: &mut Rng) {
    labels["istio.io/use-waypoint"] =
        if rng.chance(88) { WAYPOINT } else { rng.pick(&["none", "missing"]) }.into();
    if !homes.is_empty() && rng.chance(20) {
        labels["istio.io/use-waypoint-namespace"] = rng.pick(homes).into();
    }
    if rng.chance(40) {
        labels["istio.io/ingress-use-waypoint"] = rng.pick(&["true", "true", "false"]).into();
    }
}

fn waypoint(namespace: &str, rng: &mut Rng) -> Value {
    let listener = json!({"name": "mesh", "port": 15008, "protocol": "HBONE"});
    let listener =
        rng.with_some(listener, [(50, "allowedRoutes", json!({"namespaces": {"from": "All"}}))]);
    let mut gateway = object(
        "Gateway",
        namespace,
        WAYPOINT,
        json!({"gatewayClassName": "istio-waypoint", "listeners": [listener]}),
    );
    gateway["apiVersion"] = "gateway.networking.k8s.io/v1".into();
    if rng.chance(55) {
        gateway["metadata"]["labels"] = json!({"istio.io/waypoint-for": rng.pick(&["all", "all", "all", "service", "workload", "none"])});
    }
    gateway
}
