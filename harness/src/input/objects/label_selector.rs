//! Kubernetes' label selectors, read from an object's JSON.

use serde_json::Value;

use super::Labels;
use crate::model::proxy_config::items;

/// Kubernetes gives each Namespace this label.
pub(crate) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The keys that a `LabelSelector` reads.
pub(crate) fn keys(selector: &Value) -> impl Iterator<Item = &str> {
    let pairs = selector["matchLabels"].as_object().into_iter().flatten();
    let expressions = items(&selector["matchExpressions"]);
    pairs.map(|(key, _)| key.as_str()).chain(expressions.filter_map(|item| item["key"].as_str()))
}

/// Whether it can be held against a namespace whose labels are not known.
pub(crate) fn reads_only_name(selector: &Value) -> bool {
    keys(selector).all(|key| key == NAMESPACE_NAME)
}

/// As [`admits`] for a namespace. It has no `labels` of its own if they are absent.
pub(crate) fn admits_namespace(selector: &Value, name: &str, labels: Option<&Labels>) -> bool {
    admits(selector, |key| match key {
        NAMESPACE_NAME => Some(name),
        _ => labels?.get(key).map(String::as_str),
    })
}

/// Whether a `LabelSelector` admits a pod or a namespace. `label` gives the value of a key.
pub(crate) fn admits<'l>(selector: &Value, label: impl Fn(&str) -> Option<&'l str>) -> bool {
    let mut pairs = selector["matchLabels"].as_object().into_iter().flatten();
    let meets = |expression: &Value| {
        let value = label(expression["key"].as_str().unwrap_or_default());
        let is_listed =
            value.is_some_and(|value| items(&expression["values"]).any(|listed| listed == value));
        match expression["operator"].as_str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => value.is_some(),
            Some("DoesNotExist") => value.is_none(),
            _ => true,
        }
    };
    pairs.all(|(key, value)| label(key).is_some_and(|own| value == own))
        && items(&selector["matchExpressions"]).all(meets)
}

pub(crate) fn admits_labels(selector: &Value, labels: &Labels) -> bool {
    admits(selector, |key| labels.get(key).map(String::as_str))
}

/// Whether `labels` has every pair of a plain map.
pub(crate) fn has_all(pairs: &Value, labels: &Labels) -> bool {
    let mut pairs = pairs.as_object().into_iter().flatten();
    pairs.all(|(key, value)| labels.get(key).is_some_and(|own| value == own))
}
