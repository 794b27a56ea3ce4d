//! Objects that are rendered with the rest, but that Helm, Argo CD or kustomize does not leave in
//! the cluster.

use std::sync::Arc;

use super::{Cause, Edit, Finder, OtherCallers, Unsupported};
use crate::input::objects::{Labels, Object, Typed};
use crate::mesh::injection::{items, value};

/// Each annotation, with the value by which it keeps an object out or removes it again.
const REMOVING: [(&str, &str); 4] = [
    ("helm.sh/hook-delete-policy", "hook-succeeded"),
    ("argocd.argoproj.io/hook", "Skip"),
    ("argocd.argoproj.io/hook-delete-policy", "HookSucceeded"),
    ("config.kubernetes.io/local-config", "true"),
];

const HELM_HOOK: &str = "helm.sh/hook";

impl Finder<'_> {
    pub(super) fn hook(&mut self, object: &Arc<Object>) {
        let meta = object.meta();
        let is_mesh_wide = match object.typed {
            Typed::Policy(_)
            | Typed::PeerAuthentication(_)
            | Typed::RequestAuthentication(_)
            | Typed::Sidecar(_) => meta.namespace == self.mesh.config.root_namespace,
            Typed::DestinationRule(_)
            | Typed::ServiceEntry(_)
            | Typed::Gateway(_)
            | Typed::Route(_)
            | Typed::ReferenceGrant(_) => true,
            Typed::NetworkPolicy(_) => false,
            _ => return,
        };
        let Some(annotation) = removing_annotation(&meta.annotations) else { return };
        let condition = self.alternative(Edit::Remove(object.clone()));
        let found = Unsupported { condition, ..Unsupported::of(object, Cause::Hook(annotation)) };
        let others =
            if is_mesh_wide { OtherCallers::All } else { OtherCallers::In(&meta.namespace) };
        self.add(found, others, |pod| is_mesh_wide || pod.namespace == meta.namespace);
    }
}

fn removing_annotation(annotations: &Labels) -> Option<&'static str> {
    let listed = |key| value(annotations, key).into_iter().flat_map(items);
    let deploys = |event: &str| event.ends_with("-install") || event.ends_with("-upgrade");
    if annotations.contains_key(HELM_HOOK) && !listed(HELM_HOOK).any(deploys) {
        return Some(HELM_HOOK);
    }
    let mut removing = REMOVING.into_iter();
    removing.find(|(key, word)| listed(key).any(|entry| entry == *word)).map(|(key, _)| key)
}
