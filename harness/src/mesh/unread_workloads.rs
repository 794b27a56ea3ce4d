//! Objects that run pods or machines of the mesh, and are of a kind that is not read as a workload.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Mesh, Workload};
use crate::input::load::Input;
use crate::input::objects::{Object, Typed};

/// The objects that may be such, less those that a workload stands for: one that they own, or one
/// of their name. Parsing their JSON is left until somebody asks.
pub(super) fn candidates(input: &Input, workloads: &[Workload]) -> Vec<Arc<Object>> {
    let is_unread = |object: &&Arc<Object>| match object.typed {
        Typed::Unmodelled(_) => true,
        Typed::Other(_) => !object.group().is_empty() && object.kind.as_ref() != CRD,
        _ => false,
    };
    let mut unread = input.objects.iter().filter(is_unread).peekable();
    if unread.peek().is_none() {
        return Vec::new();
    }
    let names: HashSet<_> =
        workloads.iter().map(|workload| (&*workload.namespace, &*workload.name)).collect();
    let owners: HashSet<_> = (input.pod_owners.iter())
        .flat_map(|child| {
            child.owners.iter().map(|owner| (&*child.meta.namespace, &*owner.kind, &*owner.name))
        })
        .collect();
    let is_left_out = |object: &&Arc<Object>| {
        let (namespace, name) = (&*object.meta().namespace, &*object.meta().name);
        !names.contains(&(namespace, name)) && !owners.contains(&(namespace, &*object.kind, name))
    };
    unread.filter(is_left_out).cloned().collect()
}

/// These are large, and describe pod templates without being one.
const CRD: &str = "CustomResourceDefinition";

impl Mesh {
    /// Istio's WorkloadEntries and WorkloadGroups, and the objects of other kinds that hold a pod
    /// template.
    pub fn unread_workloads(&self) -> impl Iterator<Item = &Object> {
        self.unread_objects.iter().map(Arc::as_ref).filter(|object| {
            let is_machine = object.group() == "networking.istio.io"
                && matches!(&*object.kind, "WorkloadEntry" | "WorkloadGroup");
            is_machine || holds_pod_template(&object.json()["spec"])
        })
    }
}

/// Lists are not searched, because admission policies keep patterns for pods in them.
fn holds_pod_template(value: &Value) -> bool {
    let mut fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    fields.any(|field| field["spec"]["containers"].is_array() || holds_pod_template(field))
}
