//! `discoverySelectors`. istiod knows nothing of a namespace that they leave out, though its pods
//! still get sidecars.

use super::label_selector::admits;
use super::{Edit, Finder, OtherCallers, Unsupported};
use crate::input::objects::Typed;
use crate::mesh::WorkloadKind;

impl Finder<'_> {
    /// A Namespace that is not in the input may have any label.
    fn is_discovered(&self, namespace: &str) -> bool {
        let labels = self.namespaces.get(namespace);
        let label = |key: &str| match key {
            "kubernetes.io/metadata.name" => Some(namespace),
            _ => labels?.get(key).map(String::as_str),
        };
        let selectors = &self.mesh.config.discovery_selectors;
        selectors.is_empty()
            || labels.is_some() && selectors.iter().any(|selector| admits(selector, label))
    }

    /// Stops the probes of the pods in such a namespace, and those whose verdict depends on an
    /// object in one.
    pub(super) fn undiscovered(&mut self, setting: Unsupported) {
        let pods = self.mesh.workloads.iter().filter(|pod| !self.is_discovered(&pod.namespace));
        let pods: Vec<_> =
            pods.filter(|pod| pod.kind != WorkloadKind::External).map(|pod| pod.id).collect();
        self.add_for(setting.clone(), OtherCallers::None, pods);

        let input = self.input;
        for object in &input.objects {
            let namespace = object.meta().namespace.as_str();
            let reaches_others = match object.typed {
                Typed::DestinationRule(_)
                | Typed::ServiceEntry(_)
                | Typed::Gateway(_)
                | Typed::Sidecar(_) => true,
                Typed::Policy(_)
                | Typed::PeerAuthentication(_)
                | Typed::RequestAuthentication(_) => namespace == input.config.root_namespace,
                _ => false,
            };
            if reaches_others && !self.is_discovered(namespace) {
                let condition = self.alternative(Edit::Remove(object.clone()));
                self.add(Unsupported { condition, ..setting.clone() }, OtherCallers::All, |_| true);
            }
        }
    }
}
