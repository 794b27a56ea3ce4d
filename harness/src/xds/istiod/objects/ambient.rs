//! What istiod's own controllers would write into the status of ambient mode's objects.

use serde_json::{Value, json};

use super::{GATEWAY_API, NETWORKING, is_a, text};
use crate::input::kubernetes_state::{KubernetesState, NodeType};

pub(super) fn is_waypoint(object: &Value) -> bool {
    is_a(object, GATEWAY_API, "Gateway") && object["spec"]["gatewayClassName"] == "istio-waypoint"
}

pub(super) fn add_status(state: &KubernetesState, object: &mut Value) {
    let (namespace, name) =
        (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
    let addresses = if is_waypoint(object) {
        let pods = state
            .pods
            .iter()
            .filter(|pod| pod.proxy == Some(NodeType::Waypoint) && pod.namespace == namespace);
        let own = pods.filter(|pod| {
            pod.labels
                .get("gateway.networking.k8s.io/gateway-name")
                .is_some_and(|gateway| gateway == name)
        });
        Value::from_iter(own.take(1).map(|pod| json!({"type": "Hostname", "value": format!("{}.{namespace}.svc.cluster.local", pod.name)})))
    } else if state.is_ambient && is_a(object, NETWORKING, "ServiceEntry") {
        let id = format!("{namespace}/{name}");
        let own = state.allotted.iter().filter(|((entry, _), _)| **entry == id);
        Value::from_iter(own.map(|((_, host), address)| json!({"host": host, "value": address})))
    } else {
        return;
    };
    object["status"] = json!({"addresses": addresses});
}
