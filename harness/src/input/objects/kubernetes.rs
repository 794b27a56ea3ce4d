//! The Kubernetes objects from which workloads and their ports are discovered.

use std::net::IpAddr;
use std::ops::Range;

use super::{Labels, ObjectMeta, PortProtocol};
use crate::model::keywords;

keywords! {
    /// The kinds that hold a pod or a pod template.
    OwnerKind {
        Deployment = "Deployment",
        StatefulSet = "StatefulSet",
        DaemonSet = "DaemonSet",
        Job = "Job",
        CronJob = "CronJob",
        /// Argo's, when it has a pod template of its own.
        Rollout = "Rollout",
        ReplicaSet = "ReplicaSet",
        Pod = "Pod",
    }
}

/// A Pod, or an object that makes pods.
#[derive(Clone, Debug)]
pub(crate) struct PodOwner {
    pub meta: ObjectMeta,
    pub kind: OwnerKind,
    /// `ownerReferences`, which are always in the object's own namespace.
    pub owners: Vec<OwnerRef>,
    pub pod: Pod,
    /// A Pod's `status.phase`, which it has only once a cluster has admitted it.
    pub phase: Option<String>,
    /// A Pod's `status.podIP`.
    pub ip: Option<IpAddr>,
    /// The numbers of a StatefulSet's pods.
    pub ordinals: Range<u32>,
    /// A Job's `manualSelector`, under which its pods get no labels from Kubernetes.
    pub manual_selector: bool,
}

/// One of `ownerReferences`.
#[derive(Clone, Debug)]
pub(crate) struct OwnerRef {
    pub kind: String,
    pub name: String,
}

/// A pod, or the template of one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pod {
    pub labels: Labels,
    pub annotations: Labels,
    /// `serviceAccountName`, or else the older `serviceAccount`.
    pub service_account: Option<String>,
    pub host_network: bool,
    /// The names under `containers`.
    pub containers: Vec<String>,
    /// The names under `initContainers`, where a native sidecar stands.
    pub init_containers: Vec<String>,
    /// Whether a container is started as `proxy router`, which is what makes a proxy a gateway.
    pub runs_router: bool,
    /// Whether an application has the user or group whose calls are taken for the sidecar's own.
    pub runs_as_proxy_user: bool,
    /// Of the containers, then of the init containers.
    pub ports: Vec<ContainerPort>,
}

/// One of a container's `ports`.
#[derive(Clone, Debug)]
pub(crate) struct ContainerPort {
    pub container: Option<String>,
    pub name: Option<String>,
    pub number: u16,
    pub transport: Transport,
}

keywords! {
    /// A port's `protocol` in Kubernetes.
    Transport {
        Tcp = "TCP",
        Udp = "UDP",
        Sctp = "SCTP",
    }
}

keywords! {
    /// A Service's `type`.
    ServiceType {
        ClusterIp = "ClusterIP",
        NodePort = "NodePort",
        LoadBalancer = "LoadBalancer",
        ExternalName = "ExternalName",
    }
}

/// A Service.
#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub meta: ObjectMeta,
    /// An empty one selects nothing.
    pub selector: Labels,
    pub kind: ServiceType,
    /// `clusterIP: None`.
    pub headless: bool,
    pub ports: Vec<ServicePort>,
    /// The annotation `networking.istio.io/exportTo`; empty means everywhere.
    pub export_to: Vec<String>,
}

/// One of a Service's `ports`.
#[derive(Clone, Debug)]
pub(crate) struct ServicePort {
    pub number: u16,
    pub name: Option<String>,
    pub app_protocol: Option<String>,
    pub transport: Transport,
    /// The port's own number when the Service names none.
    pub target: TargetPort,
}

impl ServicePort {
    pub fn protocol(&self) -> PortProtocol {
        PortProtocol::of_service_port(
            self.number,
            self.name.as_deref(),
            self.app_protocol.as_deref(),
        )
    }
}

/// A Service port's `targetPort`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TargetPort {
    Number(u16),
    Name(String),
}

/// A Namespace. Its name is `meta.name`.
#[derive(Clone, Debug)]
pub(crate) struct Namespace {
    pub meta: ObjectMeta,
}
