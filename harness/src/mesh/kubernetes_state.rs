//! The mesh as plain facts about a cluster, for a real istiod.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use super::ambient::HBONE_PORT;
use super::ambient::USE_WAYPOINT;
use super::ambient::enrolment::REDIRECTION;
use super::builder::{WorkloadBuilder, service_host};
use super::{Mesh, Port, Workload, WorkloadKind, network};
use crate::input::kubernetes_state::{
    AssumedHost, ImpliedPort, ImpliedServer, KubernetesState, NodeType, RunningPod,
};
use crate::input::load::Input;
use crate::input::objects::{Labels, Object, PortProtocol, Transport, Typed};
use crate::model::Text;

/// What only a real istiod needs of the input.
#[derive(Clone, Debug)]
pub(super) struct Sources {
    objects: Vec<Arc<Object>>,
    mesh_settings: Vec<Value>,
    /// The dry-run policies that `diff` or `explain` has promoted.
    enforced: Vec<Text>,
    /// By workload.
    pods: Vec<PodSource>,
}

#[derive(Clone, Debug)]
struct PodSource {
    named_ports: Vec<(String, u16)>,
    addresses: Vec<IpAddr>,
    stated_ports: Vec<u16>,
    stated_trusted_proxies: Option<u32>,
    serves_any_host: bool,
}

impl Sources {
    pub fn new(input: &Input, builders: &[WorkloadBuilder]) -> Self {
        let pod = |builder: &WorkloadBuilder| {
            let ports = builder.pod.iter().flat_map(|owner| &owner.pod.ports);
            PodSource {
                named_ports: (ports.filter(|port| port.transport == Transport::Tcp))
                    .filter_map(|port| Some((port.name.clone()?, port.number)))
                    .collect(),
                addresses: builder.pod_ips.iter().chain(&builder.workload.ip).copied().collect(),
                stated_ports: builder
                    .stated_ports
                    .iter()
                    .flatten()
                    .map(|port| port.number)
                    .collect(),
                stated_trusted_proxies: builder.stated_trusted_proxies,
                serves_any_host: builder.serves_any_host,
            }
        };
        Self {
            objects: input.objects.clone(),
            mesh_settings: input.mesh_settings.clone(),
            enforced: promoted(input),
            pods: builders.iter().map(pod).collect(),
        }
    }
}

fn promoted(input: &Input) -> Vec<Text> {
    let is_dry_run =
        |object: &&Arc<Object>| matches!(&object.typed, Typed::Policy(policy) if policy.dry_run);
    let written: HashSet<_> =
        input.objects.iter().filter(is_dry_run).map(|object| &object.meta().id).collect();
    let enforced =
        input.policies.iter().filter(|policy| !policy.dry_run).map(|policy| &policy.meta.id);
    enforced.filter(|id| written.contains(id)).cloned().collect()
}

impl Mesh {
    /// Its first pods are those of the workloads, in their order. No route is assumed yet.
    pub fn kubernetes_state(&self) -> KubernetesState {
        let services = self.sources.objects.iter().filter_map(|object| match &object.typed {
            Typed::Service(service) => Some(service),
            _ => None,
        });
        let declared: HashSet<_> = services
            .flat_map(|service| {
                let host = service_host(&service.meta.name, &service.meta.namespace);
                let ports = service.ports.iter().filter(|port| port.transport == Transport::Tcp);
                ports.map(move |port| (host.clone(), port.number))
            })
            .collect();
        let ports = self.workloads.iter().flat_map(Workload::service_ports);
        let cluster_ips = (ports.filter_map(|port| self.registry.service_of(port)))
            .filter_map(|service| Some((service.host.clone(), service.addresses.first()?.addr())));
        // A chart's values give these two outside its `meshConfig`.
        let from_values = serde_json::json!({
            "trustDomain": self.config.trust_domain,
            "rootNamespace": self.config.root_namespace,
        });
        KubernetesState {
            objects: self.sources.objects.clone(),
            enforced: self.sources.enforced.iter().cloned().collect(),
            mesh_settings: [from_values]
                .into_iter()
                .chain(self.sources.mesh_settings.clone())
                .collect(),
            pods: self
                .workloads
                .iter()
                .map(|workload| self.running_pod(workload, &declared))
                .collect(),
            cluster_ips: cluster_ips.collect(),
            assumed_hosts: self.assumed_authorizers(&declared),
            assumes_routes: false,
            is_ambient: self.ambient.is_used,
            allotted: self.ambient.entries.allotted.clone(),
        }
    }

    /// Has a real istiod enforce these dry-run policies, as the typed ones are made to.
    pub fn enforce_in_objects(&mut self, policies: &[Text]) {
        self.sources.enforced.extend_from_slice(policies);
    }

    /// A sidecar with no labels, to come after the `pods` that there are.
    pub fn unlabelled_pod(&self, namespace: &str, pods: usize) -> RunningPod {
        RunningPod {
            name: "caller".into(),
            namespace: namespace.into(),
            account: "default".into(),
            address: network::pod_address(pods),
            listed_addresses: Vec::new(),
            proxy: Some(NodeType::Sidecar),
            labels: Labels::new(),
            annotations: Labels::new(),
            named_ports: Vec::new(),
            trusted_proxies: None,
            only_calls: true,
            implied_ports: Vec::new(),
            implied_servers: Vec::new(),
        }
    }

    /// A host outside the cluster gets a pod that nothing selects, so that positions stay the same.
    fn running_pod(&self, workload: &Workload, declared: &HashSet<(Text, u16)>) -> RunningPod {
        if workload.kind == WorkloadKind::External || workload.unsupported.is_some() {
            return RunningPod {
                proxy: None,
                labels: [(USE_WAYPOINT.into(), "none".into())].into(),
                ..self.unlabelled_pod(&self.namespace, workload.id.0)
            };
        }
        let source = &self.sources.pods[workload.id.0];
        let is_stated = |port: &Port| source.stated_ports.contains(&port.number);
        let mut implied = Vec::from_iter(workload.ports.iter().filter(|port| {
            is_stated(port) || !declared.contains(&(port.host.clone(), port.service_port))
        }));
        // The first port that leads to a container port sets its protocol.
        implied.sort_by_key(|port| workload.inbound.get(&port.target_port) != Some(&port.protocol));
        let implied_port = |port: &Port| ImpliedPort {
            service: port.host.split('.').next().unwrap_or_default().into(),
            number: port.service_port,
            target: port.target_port,
            protocol: port.protocol,
        };
        // A server of the case's own would take the port from the one that routes are bound to.
        let served = workload
            .ports
            .iter()
            .filter(|port| source.serves_any_host || self.routes.are_assumed && is_stated(port));
        let implied_server = |port: &Port| {
            let tls = port.servers.first()?.tls;
            Some(ImpliedServer { port: port.service_port, protocol: port.protocol, tls })
        };
        let mut annotations = workload.annotations.clone();
        annotations.remove(REDIRECTION);
        annotations.extend(
            (workload.kind == WorkloadKind::Ambient)
                .then(|| (REDIRECTION.into(), "enabled".into())),
        );
        let for_tunnels = (workload.kind == WorkloadKind::Waypoint).then(|| ImpliedPort {
            service: workload.name.clone(),
            number: HBONE_PORT,
            target: HBONE_PORT,
            protocol: PortProtocol::Tcp,
        });
        RunningPod {
            name: workload.name.clone(),
            namespace: workload.namespace.clone(),
            account: workload.identity.account.clone(),
            address: workload.address(),
            listed_addresses: source.addresses.clone(),
            proxy: match workload.kind {
                WorkloadKind::Sidecar => Some(NodeType::Sidecar),
                WorkloadKind::Gateway => Some(NodeType::Router),
                WorkloadKind::Waypoint => Some(NodeType::Waypoint),
                _ => None,
            },
            labels: workload.labels.clone(),
            annotations,
            named_ports: source.named_ports.clone(),
            trusted_proxies: source.stated_trusted_proxies,
            only_calls: false,
            implied_ports: implied.into_iter().map(implied_port).chain(for_tunnels).collect(),
            implied_servers: served.filter_map(implied_server).collect(),
        }
    }

    fn assumed_authorizers(&self, declared: &HashSet<(Text, u16)>) -> Vec<AssumedHost> {
        let is_known = |host: &str| {
            self.registry.named(host).next().is_some()
                || declared.iter().any(|(own, _)| **own == *host)
        };
        let missing = self
            .config
            .providers
            .values()
            .filter(|provider| !is_known(provider.host()) && !self.has_short_name(provider));
        missing
            .filter_map(|provider| {
                let port = provider.port.try_into().ok().filter(|port| *port != 0)?;
                let namespace = provider.namespace().unwrap_or(&self.config.root_namespace).into();
                let host = provider.host().into();
                Some(AssumedHost { host, namespace, port, target_port: port, is_public: true })
            })
            .collect()
    }
}
