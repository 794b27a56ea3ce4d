//! Whether something that is not modelled depends on a label, a ConfigMap or a Secret. Its schema is
//! not known, so this goes by the words that Kubernetes' APIs use for such references.

use serde_json::Value;

/// A key that has one of these leads to the name of a ConfigMap or a Secret.
const DATA_KEYS: [&str; 7] = [
    "bootstrap",
    "certificateref",
    "configmap",
    "credential",
    "parametersref",
    "secret",
    "valuesfrom",
];

pub(super) fn refers_to_data(value: &Value, name: &str) -> bool {
    let is_name = |text: &str| text.rsplit('/').next() == Some(name);
    any_field(value, &|key, below| {
        DATA_KEYS.iter().any(|word| key.to_ascii_lowercase().contains(word))
            && any_text(below, &is_name)
    })
}

/// Whether a selector in it can tell a label's two `values` apart.
pub(super) fn selects_by(value: &Value, label: &str, values: [Option<&String>; 2]) -> bool {
    any_field(value, &|key, below| match below.as_str() {
        // Cilium writes a prefix before the label, such as `k8s:`.
        Some(wanted)
            if key
                .strip_suffix(label)
                .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with([':', '.'])) =>
        {
            values.iter().flatten().any(|value| *value == wanted)
        }
        // One of `matchExpressions`, and one of Calico's expressions.
        Some(text) => {
            key == "key" && text.ends_with(label)
                || key.ends_with("elector") && text.contains(label)
        }
        None => false,
    })
}

/// Tries the fields of every map, however deep.
fn any_field(value: &Value, test: &dyn Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, below)| test(key, below) || any_field(below, test))
        }
        Value::Array(items) => items.iter().any(|item| any_field(item, test)),
        _ => false,
    }
}

fn any_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|below| any_text(below, test)),
        Value::Array(items) => items.iter().any(|item| any_text(item, test)),
        _ => value.as_str().is_some_and(test),
    }
}
