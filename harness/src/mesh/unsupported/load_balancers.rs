//! Services that give a gateway a node's address in place of the client's.

use serde_json::Value;

use super::proxy_settings::hiding_clients;
use super::{Cause, Finder, OtherCallers, Unsupported};
use crate::input::objects::{Object, ObjectName, ServiceType, Typed};
use crate::input::yaml;
use crate::mesh::{GATEWAY_NAME_LABEL, Workload, WorkloadKind};

impl Finder<'_> {
    pub(super) fn load_balancer(&mut self, object: &Object) {
        let (meta, services) = (object.meta(), &self.input.services);
        match &object.typed {
            Typed::Service(service) => {
                let is_exposed =
                    matches!(service.kind, ServiceType::LoadBalancer | ServiceType::NodePort);
                if is_exposed && object.json()["spec"]["externalTrafficPolicy"] != "Local" {
                    self.add_load_balancer(object, Cause::LoadBalancer, |pod| {
                        pod.is_behind(service)
                    });
                }
            }
            Typed::KubernetesGateway(_) if self.deployed_service_hides_clients(object) => {
                self.add_load_balancer(object, Cause::DeployedLoadBalancer, |pod| {
                    pod.namespace == meta.namespace
                        && pod.labels.get(GATEWAY_NAME_LABEL) == Some(&meta.name)
                        && !services.iter().any(|service| pod.is_behind(service))
                });
            }
            _ => {}
        }
    }

    fn add_load_balancer(
        &mut self,
        owner: &Object,
        cause: Cause,
        is_behind: impl Fn(&Workload) -> bool,
    ) {
        let meta = owner.meta();
        let name = ObjectName::of_setting("LoadBalancer", Some((&meta.namespace, &meta.name)));
        let found = hiding_clients(Unsupported::new(name, &meta.span, cause), true);
        self.add(found, OtherCallers::None, |pod| {
            pod.kind == WorkloadKind::Gateway && is_behind(pod)
        });
    }

    /// The Service that istiod makes for a Gateway is a LoadBalancer with Kubernetes' default
    /// policy, unless an annotation, the ConfigMap of its class or its own ConfigMap says otherwise.
    /// See istio/pilot/pkg/config/kube/gatewaycommon/deploymentcontroller.go.
    fn deployed_service_hides_clients(&self, gateway: &Object) -> bool {
        let (meta, spec) = (gateway.meta(), &gateway.json()["spec"]);
        let maps = || self.input.objects.iter().filter(|object| &*object.kind == "ConfigMap");
        let own = maps().find(|map| {
            map.meta().namespace == meta.namespace
                && spec["infrastructure"]["parametersRef"]["name"] == map.meta().name
        });
        let of_class = maps().find(|map| {
            let class = map.meta().labels.get("gateway.istio.io/defaults-for-class");
            map.meta().namespace == self.mesh.config.root_namespace
                && class.is_some_and(|class| spec["gatewayClassName"] == *class)
        });
        let patches: Vec<Value> = (own.into_iter().chain(of_class))
            .filter_map(|map| yaml::to_json(map.json()["data"]["service"].as_str()?))
            .collect();
        let patched = |key: &str| patches.iter().find_map(|patch| patch["spec"][key].as_str());
        let annotated = meta.annotations.get("networking.istio.io/service-type");
        patched("type").or(annotated.map(String::as_str)) != Some("ClusterIP")
            && patched("externalTrafficPolicy") != Some("Local")
    }
}
