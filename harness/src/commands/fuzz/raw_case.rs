//! A case as plain data, which can be cut down and written out.

use serde_json::{Value, json};

use crate::input::yaml::emit;

/// The case document, then the Kubernetes objects.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RawCase(pub Vec<Value>);

/// A Kubernetes object of Istio's.
pub(super) fn object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let group = if kind.starts_with("Auth") || kind.ends_with("Authentication") {
        "security"
    } else {
        "networking"
    };
    json!({
        "apiVersion": format!("{group}.istio.io/v1"),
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
