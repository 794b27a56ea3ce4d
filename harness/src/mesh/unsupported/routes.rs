//! What is not modelled about routes.

use super::{Cause, Condition, Finder, OtherCallers, Unsupported, inbound};
use crate::input::objects::{Object, ObjectName, RouteObject};
use crate::mesh::{GATEWAY_NAME_LABEL, Workload, WorkloadKind};
use crate::model::source::Span;

impl Unsupported {
    /// For a request whose route is uncertain because of `object`.
    pub fn of_route(object: &RouteObject, span: &Span, cause: Cause) -> Self {
        let owner = (&*object.meta.namespace, &*object.meta.name);
        Self::new(ObjectName::of_setting(&object.kind.to_string(), Some(owner)), span, cause)
    }
}

impl Finder<'_> {
    /// Objects that give a gateway routes which are not read. Where routes are assumed, they add
    /// none that is not.
    pub(super) fn unread_routes(&mut self, object: &Object) {
        if self.mesh.routes.are_assumed {
            return;
        }
        let spec = || &object.json()["spec"];
        let reaches = |pod: &Workload| match (object.group(), &*object.kind) {
            (_, "ListenerSet" | "XListenerSet") => {
                let parent = &spec()["parentRef"];
                pod.namespace == parent["namespace"].as_str().unwrap_or(&object.meta().namespace)
                    && pod
                        .labels
                        .get(GATEWAY_NAME_LABEL)
                        .is_some_and(|name| parent["name"] == **name)
            }
            ("networking.k8s.io", "Ingress") => {
                let annotated = object.meta().annotations.get("kubernetes.io/ingress.class");
                annotated.map(String::as_str).or(spec()["ingressClassName"].as_str())
                    == Some("istio")
                    && pod.labels.get("istio").is_some_and(|value| value == "ingressgateway")
            }
            _ => false,
        };
        if object.kind.ends_with("ListenerSet") || &*object.kind == "Ingress" {
            let found = inbound(
                Condition::PassedAuthorization,
                Unsupported::of(object, Cause::UnreadRoutes),
            );
            self.add(found, OtherCallers::None, |pod| {
                pod.kind == WorkloadKind::Gateway && reaches(pod)
            });
        }
    }
}
