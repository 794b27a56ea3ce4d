//! What every object has: a name, labels, and a way to choose workloads.

use std::collections::BTreeMap;

use crate::model::Text;
use crate::model::source::Span;

pub(crate) type Labels = BTreeMap<String, String>;

/// Whether `labels` has every pair of `selector`.
pub(crate) fn selects(selector: &Labels, labels: &Labels) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// An object's `metadata`.
#[derive(Clone, Debug)]
pub(crate) struct ObjectMeta {
    /// Filled in with the default when the object names none.
    pub namespace: String,
    pub name: String,
    /// `NAMESPACE/NAME`.
    pub id: Text,
    pub labels: Labels,
    pub annotations: Labels,
    /// `creationTimestamp`, in seconds since 1970. An object without one is not applied yet, and
    /// so is newer than any that has one.
    pub created: Option<i64>,
    /// The name's place.
    pub span: Span,
}

/// How an AuthorizationPolicy or a RequestAuthentication chooses its workloads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attachment {
    pub selector: Labels,
    /// `targetRefs`, or else the older `targetRef`.
    pub targets: Vec<TargetRef>,
    /// Where the selector or the targets are written.
    pub span: Option<Span>,
}

/// One of `targetRefs`.
#[derive(Clone, Debug)]
pub(crate) struct TargetRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl TargetRef {
    /// Whether Istio attaches policies to its kind.
    pub fn is_supported(&self) -> bool {
        matches!(
            (&*self.group, &*self.kind),
            ("" | "core", "Service")
                | ("networking.istio.io", "ServiceEntry")
                | ("gateway.networking.k8s.io", "Gateway" | "GatewayClass")
        )
    }
}
