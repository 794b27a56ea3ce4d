//! The objects behind what a result lists as assumed: hosts in the registry, and gateways' routes.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::ambient::is_waypoint;
use super::{GATEWAY_API, NETWORKING, implied, is_a, make, text};
use crate::input::kubernetes_state::KubernetesState;
use crate::model::proxy_config::items;

/// Where every assumed route leads at first. The real destinations then take its place.
pub(crate) const ASSUMED_SERVICE: &str = "meshverdict-assumed";
/// Nothing dials these. An entry with an address and a TCP port adds no route to any sidecar.
const UNUSED_ADDRESSES: Ipv4Addr = Ipv4Addr::new(247, 0, 0, 1);

/// `others` are the objects so far, with the Gateways.
pub(super) fn objects(state: &KubernetesState, others: &[Value]) -> Vec<Value> {
    let mut all = Vec::new();
    let hosts = Vec::from_iter(BTreeSet::from_iter(&state.assumed_hosts));
    let entries = hosts
        .chunk_by(|left, right| (&left.host, &left.namespace) == (&right.host, &right.namespace));
    for (index, same) in entries.enumerate() {
        let ports = same.iter().map(|host| {
            json!({"number": host.port, "name": format!("tcp-{}", host.port), "protocol": "TCP", "targetPort": host.target_port})
        });
        let spec = json!({
            "hosts": [same[0].host],
            "addresses": [Ipv4Addr::from_bits(UNUSED_ADDRESSES.to_bits() + index as u32)],
            "ports": Value::from_iter(ports),
            "resolution": "DNS",
            "exportTo": [if same[0].is_public { "*" } else { "." }],
        });
        let name = format!("{ASSUMED_SERVICE}-{index}");
        let mut entry = implied("ServiceEntry", &same[0].namespace, &name, spec);
        entry["metadata"]["labels"] = json!({"istio.io/use-waypoint": "none"});
        all.push(entry);
    }
    let mut namespaces = BTreeSet::new();
    for (index, gateway) in others.iter().enumerate().filter(|_| state.assumes_routes) {
        let name = format!("{ASSUMED_SERVICE}-{index}");
        if is_a(gateway, NETWORKING, "Gateway") {
            all.extend(virtual_services(gateway, &name));
        } else if is_a(gateway, GATEWAY_API, "Gateway") && !is_waypoint(gateway) {
            all.extend(api_routes(gateway, &name));
            namespaces.insert(text(&gateway["metadata"]["namespace"]));
        }
    }
    for namespace in namespaces {
        let mut service = make("v1", "Service", namespace, ASSUMED_SERVICE);
        service["spec"] = json!({"clusterIP": "247.255.0.1", "ports": [{"name": "tcp", "port": 1, "protocol": "TCP"}]});
        all.push(service);
    }
    all
}

/// One in each namespace that a server takes routes from.
fn virtual_services(gateway: &Value, name: &str) -> Vec<Value> {
    let (own, servers) = (text(&gateway["metadata"]["namespace"]), &gateway["spec"]["servers"]);
    let hosts = items(servers).flat_map(|server| items(&server["hosts"])).map(text);
    let admitted = hosts.map(|host| match host.split_once('/') {
        None | Some(("." | "*" | "~", _)) => own,
        Some((namespace, _)) => namespace,
    });
    let route = json!([{"destination": {"host": format!("{ASSUMED_SERVICE}.invalid"), "port": {"number": 1}}}]);
    let by_sni = |server: &Value| {
        let names = items(&server["hosts"]).filter_map(|host| text(host).rsplit('/').next());
        json!({"match": [{"port": server["port"]["number"], "sniHosts": Vec::from_iter(names)}], "route": route})
    };
    let passes_through = |server: &&Value| {
        let mode = &server["tls"]["mode"];
        server["tls"].is_object() && (mode.is_null() || mode == "PASSTHROUGH" || mode == 0)
    };
    let spec = json!({
        "hosts": ["*"],
        "gateways": [format!("{own}/{}", text(&gateway["metadata"]["name"]))],
        "exportTo": ["*"],
        "http": [{"route": route}],
        "tcp": [{"route": route}],
        "tls": Value::from_iter(items(servers).filter(passes_through).map(by_sni)),
    });
    BTreeSet::from_iter(admitted)
        .iter()
        .map(|namespace| implied("VirtualService", namespace, name, spec.clone()))
        .collect()
}

/// An assumed route is one that each listener admits, so the gateway's own namespace must do.
fn api_routes(gateway: &Value, name: &str) -> Vec<Value> {
    let metadata = &gateway["metadata"];
    let route = |kind| {
        let mut route =
            make(&format!("{GATEWAY_API}/v1"), kind, text(&metadata["namespace"]), name);
        route["spec"] = json!({
            "parentRefs": [{"name": metadata["name"]}],
            "rules": [{"backendRefs": [{"name": ASSUMED_SERVICE, "port": 1}]}],
        });
        route
    };
    ["HTTPRoute", "TLSRoute", "TCPRoute"].map(route).into()
}

/// Lets the gateway's listeners take the routes of [`api_routes`].
pub(super) fn admit_assumed_routes(object: &mut Value) {
    if is_a(object, GATEWAY_API, "Gateway") && !is_waypoint(object) {
        for listener in object["spec"]["listeners"].as_array_mut().into_iter().flatten() {
            listener.as_object_mut().map(|fields| fields.remove("allowedRoutes"));
        }
    }
}
