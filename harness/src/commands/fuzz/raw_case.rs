//! A case as plain data, which can be cut down and written out.

use serde_json::{Value, json};

use crate::input::yaml::emit;

/// The case document, then the Kubernetes objects.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RawCase(pub Vec<Value>);

/// A Kubernetes object with a `spec`. A `Gateway` is Istio's.
pub(super) fn object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "Service" => "v1",
        "Deployment" | "StatefulSet" => "apps/v1",
        "AuthorizationPolicy" | "PeerAuthentication" | "RequestAuthentication" => {
            "security.istio.io/v1"
        }
        _ => "networking.istio.io/v1",
    };
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    })
}

impl RawCase {
    /// A case file.
    pub fn text(&self) -> String {
        emit::documents(&self.0)
    }
}
