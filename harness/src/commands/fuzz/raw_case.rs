//! A case as plain data, which can be cut down and written out.

use serde_json::{Map, Value, json};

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
    /// A case file. Below the second level it is JSON, which is YAML too.
    pub fn text(&self) -> String {
        let documents = self.0.iter().filter_map(Value::as_object).map(document);
        // JSON leaves DEL as it is, and YAML takes it only as an escape.
        documents.collect::<Vec<_>>().join("---\n").replace('\u{7f}', "\\u007f")
    }
}

fn document(fields: &Map<String, Value>) -> String {
    let field = |(key, value): (&String, &Value)| {
        let lines: String = match value {
            Value::Array(items) => items.iter().map(|item| format!("\n- {item}")).collect(),
            Value::Object(inner) => {
                inner.iter().map(|it| format!("\n  {}: {}", it.0, it.1)).collect()
            }
            _ => String::new(),
        };
        if lines.is_empty() { format!("{key}: {value}\n") } else { format!("{key}:{lines}\n") }
    };
    fields.iter().map(field).collect()
}
