//! Kubernetes' label selectors, read from an object's JSON.

use serde_json::Value;

use super::Labels;
use crate::model::proxy_config::items;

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
