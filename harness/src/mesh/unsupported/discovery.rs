//! `discoverySelectors`, where the input does not say whether they select a namespace.

use super::{Cause, Edit, Finder, OtherCallers, Unsupported};
use crate::input::objects::{ObjectName, Typed};
use crate::mesh::WorkloadKind;

impl Finder<'_> {
    /// Stops the probes of the pods in such a namespace, and those whose verdict depends on an
    /// object in one.
    pub(super) fn discovery(&mut self) {
        let (input, discovery) = (self.input, &self.input.discovery);
        let Some(span) = &discovery.span else { return };
        let found =
            |cause| Unsupported::new(ObjectName::of_setting("MeshConfig", None), span, cause);
        let setting = found(Cause::Undiscovered);
        self.add(setting.clone(), OtherCallers::None, |pod| {
            discovery.watches(&pod.namespace).is_none()
        });
        self.add(found(Cause::UndiscoveredGateway), OtherCallers::None, |pod| {
            pod.kind == WorkloadKind::Gateway && discovery.leaves_out(&pod.namespace)
        });
        for object in &input.objects {
            let namespace = object.meta().namespace.as_str();
            let reaches_others = match object.typed {
                Typed::DestinationRule(_)
                | Typed::ServiceEntry(_)
                | Typed::Gateway(_)
                | Typed::Route(_)
                | Typed::Sidecar(_) => true,
                Typed::Policy(_)
                | Typed::PeerAuthentication(_)
                | Typed::RequestAuthentication(_) => namespace == input.config.root_namespace,
                _ => false,
            };
            if reaches_others && discovery.watches(namespace).is_none() {
                let condition = self.alternative(Edit::Remove(object.clone()));
                self.add(Unsupported { condition, ..setting.clone() }, OtherCallers::All, |_| true);
            }
        }
    }
}
