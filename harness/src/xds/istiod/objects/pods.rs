//! The part of the workload controllers, the injector and the kubelet: running pods.

use serde_json::{Value, json};

use super::{implied, make};
use crate::input::kubernetes_state::{ImpliedServer, KubernetesState, NodeType, RunningPod};
use crate::input::objects::{Labels, ServerTls};
use crate::model::Keyword;

/// Unique among the pods, and no part of another's name.
pub(in crate::xds::istiod) fn pod_name(pod: &RunningPod, index: usize) -> String {
    format!("{}-{index}", pod.name.replace('.', "-"))
}

/// The label by which implied objects select one pod.
pub(in crate::xds::istiod) fn own_label(index: usize) -> (String, String) {
    ("meshverdict/pod".into(), index.to_string())
}

/// Only Istio's are passed on. Others may hold anything, such as a copy of a whole manifest.
pub(in crate::xds::istiod) fn annotations(all: &Labels) -> Labels {
    let mut kept = all.clone();
    kept.retain(|key, _| key.split('/').next().is_some_and(|domain| domain.ends_with("istio.io")));
    kept
}

pub(super) fn objects(state: &KubernetesState) -> Vec<Value> {
    let mut all = Vec::new();
    for (index, pod) in state.pods.iter().enumerate() {
        let selector = Labels::from([own_label(index)]);
        all.push(running(pod, index));
        if !pod.implied_servers.is_empty() {
            let servers = Value::from_iter(pod.implied_servers.iter().map(server));
            let is_taken = state.objects.iter().any(|object| {
                let meta = object.meta();
                &*object.kind == "Gateway"
                    && meta.name == pod.name
                    && meta.namespace == pod.namespace
            });
            let name = if is_taken { pod_name(pod, index) } else { pod.name.clone() };
            all.push(implied(
                "Gateway",
                &pod.namespace,
                &name,
                json!({"selector": selector, "servers": servers}),
            ));
        }
        if pod.proxy == Some(NodeType::RouterAsCaller) {
            let spec = json!({
                "workloadSelector": {"labels": selector},
                "egress": [{"hosts": ["*/*"]}],
                "outboundTrafficPolicy": {"mode": "ALLOW_ANY"},
            });
            all.push(implied("Sidecar", &pod.namespace, &pod_name(pod, index), spec));
        }
    }
    all
}

fn running(pod: &RunningPod, index: usize) -> Value {
    let mut object = make("v1", "Pod", &pod.namespace, &pod_name(pod, index));
    let mut labels = pod.labels.clone();
    labels.extend([own_label(index)]);
    object["metadata"]["labels"] = json!(labels);
    object["metadata"]["annotations"] = json!(annotations(&pod.annotations));
    let port = |(name, number): &(String, u16)| json!({"name": name, "containerPort": number, "protocol": "TCP"});
    let ports = Value::from_iter(pod.named_ports.iter().map(port));
    object["spec"] =
        json!({"serviceAccountName": pod.account, "containers": [{"name": "app", "ports": ports}]});
    object["status"] = json!({
        "phase": "Running",
        "podIP": pod.address,
        "podIPs": [{"ip": pod.address}],
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    object
}

fn server(&ImpliedServer { port, protocol, tls }: &ImpliedServer) -> Value {
    let protocol = protocol.keyword().to_uppercase();
    let mut server = json!({"port": {"number": port, "name": format!("port-{port}"), "protocol": protocol}, "hosts": ["*"]});
    if let Some(mode) = tls {
        server["tls"] = json!({"mode": mode});
        if !matches!(mode, ServerTls::Passthrough | ServerTls::IstioMutual) {
            server["tls"]["credentialName"] = "implied".into();
        }
    }
    server
}
