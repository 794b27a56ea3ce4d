//! `discoverySelectors`. istiod knows nothing of a namespace that they leave out, though its pods
//! still get sidecars. See `Filter` in istio/pkg/kube/namespace/filter.go.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::input::objects::label_selector::admits;
use crate::input::objects::{Namespace, Object, Typed};
use crate::model::proxy_config::items;
use crate::model::source::Span;

/// Kubernetes gives each Namespace this label.
const NAME: &str = "kubernetes.io/metadata.name";

/// Which namespaces istiod watches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    pub(super) selectors: Vec<Value>,
    /// Of the selectors.
    pub span: Option<Span>,
    pub(super) namespaces: HashMap<String, Arc<Namespace>>,
}

impl Discovery {
    /// Whether istiod watches the namespace. `None` if that depends on the labels of a Namespace
    /// that is not in the input.
    pub fn watches(&self, namespace: &str) -> Option<bool> {
        if self.selectors.is_empty() {
            Some(true)
        } else {
            self.selects(&self.selectors, namespace)
        }
    }

    /// Whether any of the `selectors` admits the namespace. `None` as for [`Self::watches`].
    pub fn selects(&self, selectors: &[Value], namespace: &str) -> Option<bool> {
        let labels = self.namespaces.get(namespace).map(|known| &known.meta.labels);
        let label = |key: &str| match key {
            NAME => Some(namespace),
            _ => labels?.get(key).map(String::as_str),
        };
        let (known, unknown): (Vec<_>, Vec<_>) =
            selectors.iter().partition(|selector| labels.is_some() || reads_only_name(selector));
        let is_selected = known.iter().any(|selector| admits(selector, label));
        (is_selected || unknown.is_empty()).then_some(is_selected)
    }

    pub fn leaves_out(&self, namespace: &str) -> bool {
        self.watches(namespace) == Some(false)
    }

    /// Whether the object has no effect, because only istiod would read it. Pods and Services still
    /// work without istiod.
    pub(super) fn hides(&self, object: &Object) -> bool {
        let is_of_kubernetes = matches!(
            object.typed,
            Typed::PodOwner(_)
                | Typed::Service(_)
                | Typed::NetworkPolicy(_)
                | Typed::Namespace(_)
                | Typed::MeshConfigMap(_)
        );
        let is_modelled = !matches!(object.typed, Typed::Unmodelled(_) | Typed::Other(_));
        is_modelled && !is_of_kubernetes && self.leaves_out(&object.meta().namespace)
    }
}

fn reads_only_name(selector: &Value) -> bool {
    let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
    labels.all(|(key, _)| key == NAME)
        && items(&selector["matchExpressions"]).all(|expression| expression["key"] == NAME)
}
