//! Random Services: headless ones, several for one pod, and one for several workloads.

use serde_json::{Value, json};

use super::ports::distinct;
use super::{Origin, RandomMesh, RandomPort, RandomWorkload};
use crate::commands::fuzz::raw_case::object;
use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

/// A host that can be called: a Service, whether or not the input spells it out, or an external one.
pub(super) struct RandomService {
    pub name: String,
    pub namespace: &'static str,
    pub app: &'static str,
    pub ports: Vec<RandomPort>,
    pub is_external: bool,
    /// Only for one that is a manifest.
    selector: Option<Value>,
    headless: bool,
}

impl RandomService {
    pub fn host(&self) -> String {
        match self.is_external {
            true => self.name.clone(),
            false => format!("{}.{}.svc.cluster.local", self.name, self.namespace),
        }
    }

    /// Its host, or a wildcard that covers it.
    pub fn host_pattern(&self, rng: &mut Rng) -> String {
        let host = self.host();
        let dots: Vec<_> = host.match_indices('.').map(|(at, _)| at).collect();
        match rng.between(0, 9) {
            0 => "*".into(),
            1..=3 => format!("*{}", &host[rng.pick(&dots)..]),
            _ => host,
        }
    }
}

pub(super) fn container_port_name(number: u16) -> String {
    format!("port-{number}")
}

pub(super) fn of_workloads(workloads: &[RandomWorkload], rng: &mut Rng) -> Vec<RandomService> {
    let mut services = Vec::new();
    for pod in workloads {
        let mut add = |name: String, mut ports: Vec<RandomPort>, rng: &mut Rng| {
            let is_manifest = pod.origin == Origin::Manifest;
            let headless = is_manifest && pod.kind != WorkloadKind::Gateway && rng.chance(20);
            // Nothing translates the ports of a headless Service.
            ports.iter_mut().filter(|_| headless).for_each(|port| port.target = port.number);
            services.push(RandomService {
                name,
                namespace: pod.namespace,
                app: pod.app,
                ports,
                is_external: pod.kind == WorkloadKind::External,
                selector: is_manifest.then(|| pod.selector(rng)),
                headless,
            });
        };
        match pod.origin {
            Origin::GatewayApi => add(format!("{}-istio", pod.name), pod.ports.clone(), rng),
            _ if pod.name == pod.app || rng.chance(40) => {
                add(pod.name.into(), pod.ports.clone(), rng);
            }
            _ => {}
        }
        if pod.origin == Origin::Manifest && pod.kind != WorkloadKind::Gateway && rng.chance(30) {
            // Ties go by host, and `-` sorts before the `.` that ends the first Service's name.
            let name = format!("{}{}", pod.name, rng.pick(&["-b", "b"]));
            let ports = rng.several((1, 2), |rng| overlapping(*rng.one(&pod.ports), rng));
            add(name, distinct(ports), rng);
        }
    }
    services
}

/// A port that may share its number, its container port or its protocol with `other`.
fn overlapping(other: RandomPort, rng: &mut Rng) -> RandomPort {
    let fresh = RandomPort::of_pod(rng);
    RandomPort {
        number: rng.pick(&[other, fresh]).number,
        target: rng.pick(&[other, other, fresh]).target,
        ..rng.pick(&[other, fresh])
    }
}

impl RandomMesh {
    pub(super) fn service_objects(&self, rng: &mut Rng) -> Vec<Value> {
        let manifests = self.services.iter().filter(|service| service.selector.is_some());
        manifests.map(|service| self.service_object(service, rng)).collect()
    }

    fn service_object(&self, service: &RandomService, rng: &mut Rng) -> Value {
        let ports = Vec::from_iter(service.ports.iter().map(|port| service_port(*port, rng)));
        let mut spec = json!({"selector": service.selector, "ports": ports});
        if service.headless {
            spec["clusterIP"] = "None".into();
        }
        let mut object = object("Service", service.namespace, &service.name, spec);
        if rng.chance(15) {
            let export_to = match rng.chance(10) {
                true => "~".into(),
                false => self.export_to(service.namespace, rng).join(","),
            };
            object["metadata"]["annotations"] = json!({"networking.istio.io/exportTo": export_to});
        }
        object
    }
}

fn service_port(port: RandomPort, rng: &mut Rng) -> Value {
    let mut json = json!({"name": port.name(), "port": port.number});
    if rng.chance(20) {
        json["name"] = RandomPort { protocol: rng.pick(&["web", "tcp"]), ..port }.name().into();
        json["appProtocol"] = match port.protocol {
            "http2" if rng.chance(50) => "kubernetes.io/h2c".into(),
            protocol if rng.chance(20) => protocol.to_uppercase().into(),
            protocol => protocol.into(),
        };
    }
    if rng.chance(20) {
        json["targetPort"] = container_port_name(port.target).into();
    } else if port.target != port.number {
        json["targetPort"] = port.target.into();
    }
    json
}
