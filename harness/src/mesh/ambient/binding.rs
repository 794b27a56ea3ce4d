//! Which waypoint the labels of a Service, a ServiceEntry or a pod name, and whether it accepts that.
//!
//! A binding that fails is no binding: traffic then goes straight to the pod. See
//! `fetchWaypointForTarget` in istio/pilot/pkg/serviceregistry/ambient/waypoints.go.

use std::collections::HashMap;

use serde_json::Value;

use super::{HBONE_PORT, WAYPOINT_CLASS};
use crate::input::load::Input;
use crate::input::objects::label_selector::{admits_namespace, reads_only_name};
use crate::input::objects::{Labels, Object, Typed};
use crate::mesh::injection::value;
use crate::mesh::{GATEWAY_NAME_LABEL, Workload, WorkloadKind};
use crate::model::WorkloadId;
use crate::model::proxy_config::items;
use crate::model::source::quoted;

pub(in crate::mesh) const USE_WAYPOINT: &str = "istio.io/use-waypoint";
const USE_WAYPOINT_NAMESPACE: &str = "istio.io/use-waypoint-namespace";
/// From Istio 1.31 on, a second waypoint gets a share of the calls.
const CANARY: &str = "istio.io/use-waypoint-canary";
const WAYPOINT_FOR: &str = "istio.io/waypoint-for";
const INGRESS_USE_WAYPOINT: &str = "istio.io/ingress-use-waypoint";

/// Annotations of a Gateway that change how its waypoint is reached, or what it hands on.
const UNMODELLED: [&str; 2] =
    ["ambient.istio.io/waypoint-inbound-binding", "ambient.istio.io/xfcc-include-client-identity"];

/// A value of `istio.io/waypoint-for`.
pub(super) const SERVICES: &str = "service";
pub(super) const WORKLOADS: &str = "workload";

/// What comes of an object's labels.
pub(super) enum Outcome {
    Unbound,
    Bound(WorkloadId),
    /// It names a waypoint in vain. The text follows its name.
    Failed(String),
    /// It may be bound to something that is not modelled.
    Unknown(String),
}

pub(super) struct Binder<'a> {
    namespaces: HashMap<&'a str, &'a Labels>,
    /// Those of any class, by namespace and name.
    gateways: HashMap<(&'a str, &'a str), &'a Object>,
    waypoints: HashMap<(&'a str, &'a str), WorkloadId>,
    /// The label of the GatewayClass.
    default_traffic: &'a str,
}

impl<'a> Binder<'a> {
    pub fn new(input: &'a Input, workloads: &'a [Workload]) -> Self {
        let gateways = input.objects.iter().filter(|object| {
            matches!(object.typed, Typed::KubernetesGateway(_))
                && !input.discovery.leaves_out(&object.meta().namespace)
        });
        let waypoints = workloads.iter().filter(|pod| pod.kind == WorkloadKind::Waypoint);
        let class = input
            .objects
            .iter()
            .find(|object| &*object.kind == "GatewayClass" && object.meta().name == WAYPOINT_CLASS);
        Self {
            namespaces: input
                .namespaces
                .iter()
                .map(|namespace| (&*namespace.meta.name, &namespace.meta.labels))
                .collect(),
            gateways: gateways
                .map(|object| ((&*object.meta().namespace, &*object.meta().name), &**object))
                .collect(),
            waypoints: waypoints
                .filter_map(|pod| {
                    Some(((&*pod.namespace, value(&pod.labels, GATEWAY_NAME_LABEL)?), pod.id))
                })
                .collect(),
            default_traffic: class
                .and_then(|class| value(&class.meta().labels, WAYPOINT_FOR))
                .unwrap_or(SERVICES),
        }
    }

    /// The object's own label counts, or else its Namespace's. There is no falling back from one to
    /// the other.
    pub fn bind(&self, namespace: &str, own: &Labels, traffic: &str) -> Outcome {
        let of_namespace = self.namespaces.get(namespace).copied();
        let is_own = own.contains_key(USE_WAYPOINT);
        let Some(labels) = is_own.then_some(own).or(of_namespace) else { return Outcome::Unbound };
        let Some(name) = value(labels, USE_WAYPOINT).filter(|name| *name != "none") else {
            return Outcome::Unbound;
        };
        if traffic == SERVICES && labels.keys().chain(own.keys()).any(|key| key.starts_with(CANARY))
        {
            return Outcome::Unknown("names a canary waypoint".into());
        }
        let home = value(labels, USE_WAYPOINT_NAMESPACE).unwrap_or(namespace);
        let named = format!("names the waypoint {}", quoted(&format!("{home}/{name}")));
        let Some(gateway) = self.gateways.get(&(home, name)) else {
            return Outcome::Failed(format!("{named}, which is not in the input"));
        };
        let takes = value(&gateway.meta().labels, WAYPOINT_FOR).unwrap_or(self.default_traffic);
        if takes != traffic && takes != "all" {
            // A Namespace's waypoint is usually meant for its Services alone.
            let is_meant = is_own || traffic == SERVICES;
            return if is_meant {
                Outcome::Failed(format!("{named}, which is not for {traffic}s"))
            } else {
                Outcome::Unbound
            };
        }
        let spec = &gateway.json()["spec"];
        let listener = items(&spec["listeners"])
            .find(|listener| listener["protocol"] == "HBONE" && listener["port"] == HBONE_PORT);
        let is_stock = spec["gatewayClassName"] == WAYPOINT_CLASS
            && !UNMODELLED.iter().any(|key| gateway.meta().annotations.contains_key(*key));
        let Some((listener, id)) =
            listener.zip(self.waypoints.get(&(home, name))).filter(|_| is_stock)
        else {
            return Outcome::Unknown(format!("{named}, which is not a stock one"));
        };
        match admits(&listener["allowedRoutes"]["namespaces"], home, namespace, of_namespace) {
            Some(true) => Outcome::Bound(*id),
            Some(false) => {
                Outcome::Failed(format!("{named}, whose `allowedRoutes` leave out that namespace"))
            }
            None => Outcome::Unknown(format!(
                "{named}, whose `allowedRoutes` read the labels of a Namespace that is not in the input"
            )),
        }
    }

    /// Whether gateways send a service's traffic to its waypoint.
    pub fn is_for_gateways(&self, namespace: &str, own: &Labels) -> bool {
        let setting = value(own, INGRESS_USE_WAYPOINT)
            .or_else(|| value(self.namespaces.get(namespace)?, INGRESS_USE_WAYPOINT));
        matches!(setting, Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
    }
}

fn admits(allowed: &Value, home: &str, namespace: &str, labels: Option<&Labels>) -> Option<bool> {
    let selector = &allowed["selector"];
    match allowed["from"].as_str() {
        Some("All") => Some(true),
        Some("Selector") if selector.is_null() => Some(false),
        Some("Selector") => (labels.is_some() || reads_only_name(selector))
            .then(|| admits_namespace(selector, namespace, labels)),
        _ => Some(namespace == home),
    }
}
