//! The part of the API server and of the EndpointSlice controller: Services and what is behind them.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr};

use serde_json::{Value, json};

use super::{as_applied, make, own_label, pod_name, text};
use crate::input::kubernetes_state::{ImpliedPort, KubernetesState, RunningPod};
use crate::input::objects::{Labels, Object};
use crate::model::proxy_config::items;

const SERVICE_NAME: &str = "kubernetes.io/service-name";
/// For Services that no probe dials.
const SPARE_ADDRESSES: Ipv4Addr = Ipv4Addr::new(245, 0, 0, 1);

/// By namespace and name.
type Services<'a> = BTreeMap<(&'a str, &'a str), Value>;

pub(super) fn objects(state: &KubernetesState) -> Vec<Value> {
    let mut services = Services::new();
    for object in state
        .objects
        .iter()
        .filter(|object| object.group().is_empty() && &*object.kind == "Service")
    {
        services.insert((&object.meta().namespace, &object.meta().name), as_applied(object));
    }
    let mut by_namespace = HashMap::<_, Vec<_>>::new();
    for (index, pod) in state.pods.iter().enumerate().filter(|(_, pod)| !pod.only_calls) {
        by_namespace.entry(pod.namespace.as_str()).or_default().push((index, pod));
        for port in &pod.implied_ports {
            let service = services.entry((&pod.namespace, &port.service)).or_insert_with(|| {
                let mut service = make("v1", "Service", &pod.namespace, &port.service);
                service["spec"]["selector"] = json!(Labels::from([own_label(index)]));
                service
            });
            set_port(service, port);
        }
    }
    let mut all = Vec::new();
    for (position, ((namespace, name), service)) in services.iter_mut().enumerate() {
        let dialled = state.cluster_ips.get(&*format!("{name}.{namespace}.svc.cluster.local"));
        let spare = Ipv4Addr::from_bits(SPARE_ADDRESSES.to_bits() + position as u32);
        fill_defaults(&mut service["spec"], dialled.copied().unwrap_or(spare.into()));
        let pods = by_namespace.get(namespace).into_iter().flatten();
        all.extend(pods.filter_map(|&(index, pod)| slice_of(service, pod, index)));
    }
    for (position, object) in state.objects.iter().enumerate() {
        all.extend(listed_slices(state, &services, object, position));
    }
    all.extend(services.into_values());
    all
}

fn set_port(service: &mut Value, &ImpliedPort { number, target, protocol, .. }: &ImpliedPort) {
    let others = items(&service["spec"]["ports"]).filter(|port| port["port"] != number);
    let port =
        json!({"name": format!("{protocol}-{number}"), "port": number, "targetPort": target});
    service["spec"]["ports"] = others.cloned().chain([port]).collect();
}

/// A real cluster's own addresses give way to those of the rig's network.
fn fill_defaults(spec: &mut Value, address: IpAddr) {
    let is_headless = spec["clusterIP"] == "None" || spec["clusterIPs"][0] == "None";
    if spec["type"].is_null() {
        spec["type"] = "ClusterIP".into();
    }
    if spec["type"] != "ExternalName" {
        spec["clusterIP"] = if is_headless { "None".into() } else { json!(address) };
        spec["clusterIPs"] = json!([spec["clusterIP"]]);
    }
    for port in spec["ports"].as_array_mut().into_iter().flatten() {
        if port["protocol"].is_null() {
            port["protocol"] = "TCP".into();
        }
        if port["targetPort"].is_null() || port["targetPort"] == 0 || port["targetPort"] == "" {
            port["targetPort"] = port["port"].clone();
        }
    }
}

/// Each pod has a slice of its own, because a named target port may differ between pods.
fn slice_of(service: &Value, pod: &RunningPod, index: usize) -> Option<Value> {
    let (spec, name) = (&service["spec"], text(&service["metadata"]["name"]));
    let own = own_label(index);
    let has = |(key, value): (&String, &Value)| {
        pod.labels.get(key).or((*key == own.0).then_some(&own.1)).is_some_and(|own| value == own)
    };
    let selector = spec["selector"].as_object().filter(|selector| !selector.is_empty());
    let is_selected =
        spec["type"] != "ExternalName" && selector.is_some_and(|selector| selector.iter().all(has));
    let leads_here = |port: &&Value| {
        is_selected
            || pod.implied_ports.iter().any(|own| own.service == name && port["port"] == own.number)
    };
    let resolve = |port: &Value| {
        let target = &port["targetPort"];
        let named = || {
            pod.named_ports
                .iter()
                .find(|(name, _)| target == name)
                .map(|(_, number)| u64::from(*number))
        };
        let mut resolved =
            json!({"name": text(&port["name"]), "port": target.as_u64().or_else(named)?});
        (resolved["protocol"], resolved["appProtocol"]) =
            (port["protocol"].clone(), port["appProtocol"].clone());
        Some(resolved)
    };
    let ports: Vec<_> = items(&spec["ports"]).filter(leads_here).filter_map(resolve).collect();
    let endpoints = vec![endpoint(pod, index)];
    (!ports.is_empty())
        .then(|| slice(&pod.namespace, name, &pod_name(pod, index), ports.into(), endpoints))
}

/// The hand-written endpoints of a Service with no selector, with each pod at its address in the rig.
fn listed_slices(
    state: &KubernetesState,
    services: &Services,
    object: &Object,
    position: usize,
) -> Vec<Value> {
    let meta = object.meta();
    let name = match (object.group(), &*object.kind) {
        ("discovery.k8s.io", "EndpointSlice") => meta.labels.get(SERVICE_NAME),
        ("", "Endpoints") => Some(&meta.name),
        _ => None,
    };
    let has_no_selector = |name: &&String| {
        let service = services.get(&(&meta.namespace, name));
        service.is_some_and(|service| {
            service["spec"]["selector"].as_object().is_none_or(|pairs| pairs.is_empty())
        })
    };
    let Some(name) = name.filter(has_no_selector) else { return Vec::new() };
    let json = object.json();
    let of_slice =
        items(&json["endpoints"]).flat_map(|endpoint| items(&endpoint["addresses"])).collect();
    let of_subset = |subset| -> Vec<_> { items(subset).map(|address| &address["ip"]).collect() };
    let subsets =
        items(&json["subsets"]).map(|subset| (&subset["ports"], of_subset(&subset["addresses"])));
    let place = |listed: &Value| {
        let address = text(listed).parse().ok();
        let mut pods = state.pods.iter().enumerate();
        let found = pods.find(|(_, pod)| {
            pod.namespace == meta.namespace
                && address.is_some_and(|address| pod.listed_addresses.contains(&address))
        });
        found.map_or_else(|| json!({"addresses": [listed]}), |(index, pod)| endpoint(pod, index))
    };
    let groups =
        subsets.chain([(&json["ports"], of_slice)]).filter(|(_, addresses)| !addresses.is_empty());
    (groups.enumerate())
        .map(|(group, (ports, addresses))| {
            let (suffix, endpoints) =
                (format!("listed-{position}-{group}"), addresses.into_iter().map(place));
            slice(&meta.namespace, name, &suffix, ports.clone(), endpoints.collect())
        })
        .collect()
}

fn endpoint(pod: &RunningPod, index: usize) -> Value {
    let owner = json!({"kind": "Pod", "name": pod_name(pod, index), "namespace": pod.namespace});
    json!({"addresses": [pod.address], "conditions": {"ready": true}, "targetRef": owner})
}

fn slice(
    namespace: &str,
    service: &str,
    suffix: &str,
    ports: Value,
    endpoints: Vec<Value>,
) -> Value {
    let mut slice =
        make("discovery.k8s.io/v1", "EndpointSlice", namespace, &format!("{service}.{suffix}"));
    slice["metadata"]["labels"] = json!({SERVICE_NAME: service});
    (slice["addressType"], slice["ports"], slice["endpoints"]) =
        ("IPv4".into(), ports, endpoints.into());
    slice
}
