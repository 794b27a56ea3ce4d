//! Services with no selector, whose endpoints are written by hand.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use super::builder::WorkloadBuilder;
use crate::input::load::Input;
use crate::input::objects::{Object, Service, ServicePort, ServiceType, TargetPort};
use crate::model::proxy_config::items;

/// By namespace and pod address, the Services that lead there. Each has only the ports that its
/// endpoints list, with their numbers as `targetPort`.
#[derive(Default)]
pub(super) struct ListedEndpoints<'a>(HashMap<(&'a str, IpAddr), Vec<Arc<Service>>>);

impl<'a> ListedEndpoints<'a> {
    pub fn new(input: &'a Input) -> Self {
        let services: HashMap<_, _> = (input.services.iter())
            .filter(|service| {
                service.selector.is_empty() && service.kind != ServiceType::ExternalName
            })
            .map(|service| ((service.meta.namespace.as_str(), service.meta.name.as_str()), service))
            .collect();
        let mut listed = Self::default();
        for object in &input.objects {
            let namespace = object.meta().namespace.as_str();
            let service = service_name(object).and_then(|name| services.get(&(namespace, name)));
            let Some(service) = service else { continue };
            for (ports, addresses) in groups(object.json()) {
                let service = Arc::new(leading_to(service, ports));
                for ip in addresses.into_iter().filter_map(|ip| ip.as_str()?.parse().ok()) {
                    listed.0.entry((namespace, ip)).or_default().push(service.clone());
                }
            }
        }
        listed
    }

    /// The Services that list one of a workload's pods.
    pub fn of(&self, builder: &WorkloadBuilder) -> Vec<Arc<Service>> {
        let ips = builder.pod_ips.iter().chain(&builder.workload.ip);
        let lists = ips.filter_map(|ip| self.0.get(&(builder.workload.namespace.as_str(), *ip)));
        // A Service's ports may be spread over several lists, and a cluster mirrors each Endpoints
        // into an EndpointSlice.
        let mut merged = BTreeMap::<_, Service>::new();
        for service in lists.flatten() {
            let known = merged.entry(&service.meta.name).or_insert_with(|| Service::clone(service));
            for port in &service.ports {
                if known.ports.iter().all(|other| other.name != port.name) {
                    known.ports.push(port.clone());
                }
            }
        }
        merged.into_values().map(Arc::new).collect()
    }
}

fn service_name(object: &Object) -> Option<&str> {
    let meta = object.meta();
    match (object.group(), &*object.kind) {
        ("discovery.k8s.io", "EndpointSlice") => {
            meta.labels.get("kubernetes.io/service-name").map(String::as_str)
        }
        ("", "Endpoints") => Some(&meta.name),
        _ => None,
    }
}

/// The ports and addresses of an EndpointSlice, or of each subset of an Endpoints.
fn groups(object: &Value) -> impl Iterator<Item = (&Value, Vec<&Value>)> {
    let of_slice = items(&object["endpoints"]).flat_map(|endpoint| items(&endpoint["addresses"]));
    let subsets = items(&object["subsets"]).map(|subset| {
        (&subset["ports"], items(&subset["addresses"]).map(|address| &address["ip"]).collect())
    });
    subsets.chain([(&object["ports"], of_slice.collect())])
}

/// A Service's port and an endpoint's go together by name.
fn leading_to(service: &Service, listed: &Value) -> Service {
    let resolve = |port: &ServicePort| {
        let name = port.name.as_deref().unwrap_or_default();
        let listed =
            items(listed).find(|listed| listed["name"].as_str().unwrap_or_default() == name);
        let target = listed?["port"].as_u64()?.try_into().ok()?;
        Some(ServicePort { target: TargetPort::Number(target), ..port.clone() })
    };
    Service { ports: service.ports.iter().filter_map(resolve).collect(), ..service.clone() }
}
