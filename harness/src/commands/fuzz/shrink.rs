//! Shrinks a failing case to the parts that the failure needs.

use serde_json::Value;

use super::raw_case::RawCase;

/// The keys without which a cluster would not take an object, or would take it for another one.
const KEPT: [&str; 15] = [
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "namespace",
    "spec",
    "template",
    "containers",
    "image",
    "containerPort",
    "port",
    "number",
    "protocol",
    "matchLabels",
    "credentialName",
];

/// Without it, an `except` that no Envoy is meant to meet would make any case fail.
const KEPT_IN_CASE: [&str; 1] = ["envoy"];

/// Removes every part of `case` without which it still `fails`, largest parts first.
pub(super) fn shrink(case: RawCase, mut fails: impl FnMut(&RawCase) -> bool) -> RawCase {
    let mut tree = Value::Array(case.0);
    let mut fails =
        |tree: &Value| tree.as_array().is_some_and(|documents| fails(&RawCase(documents.clone())));
    // Each caller is a proxy to configure, so every later try is cheaper with few requests.
    prune(&mut tree, "/0/requests", &mut fails);
    // Removing one part can make another removable: a workload can go once no request names it.
    while prune(&mut tree, "", &mut fails) {}
    RawCase(tree.as_array().cloned().unwrap_or_default())
}

/// Prunes the node at `pointer`, then its remaining children. Returns whether anything was removed.
fn prune(tree: &mut Value, pointer: &str, fails: &mut impl FnMut(&Value) -> bool) -> bool {
    let mut pruned = false;
    let mut width = children(tree, pointer).len();
    while width > 0 {
        width = width.div_ceil(2);
        let mut start = 0;
        while start < children(tree, pointer).len() {
            let smaller = without(tree, pointer, start..start + width);
            if smaller != *tree && fails(&smaller) {
                (*tree, pruned) = (smaller, true);
            } else {
                start += width;
            }
        }
        if width == 1 {
            break;
        }
    }
    for child in children(tree, pointer) {
        pruned |= prune(tree, &format!("{pointer}/{child}"), fails);
    }
    pruned
}

/// The children of the node at `pointer`, escaped for use in a JSON pointer.
fn children(tree: &Value, pointer: &str) -> Vec<String> {
    match tree.pointer(pointer) {
        Some(Value::Array(items)) => (0..items.len()).map(|index| index.to_string()).collect(),
        Some(Value::Object(fields)) => {
            fields.keys().map(|key| key.replace('~', "~0").replace('/', "~1")).collect()
        }
        _ => Vec::new(),
    }
}

fn without(tree: &Value, pointer: &str, range: std::ops::Range<usize>) -> Value {
    let mut tree = tree.clone();
    let mut positions = 0..;
    let mut keep = || positions.next().is_some_and(|position| !range.contains(&position));
    let is_of_case = pointer == "/0" || pointer.starts_with("/0/");
    let kept: &[_] = if is_of_case { &KEPT_IN_CASE } else { &KEPT };
    match tree.pointer_mut(pointer) {
        // A list goes with its key, and is never left empty.
        Some(Value::Array(items)) if range.start == 0 && range.end >= items.len() => {}
        Some(Value::Array(items)) => items.retain(|_| keep()),
        Some(Value::Object(fields)) => fields.retain(|key, _| keep() || kept.contains(&&**key)),
        _ => {}
    }
    tree
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let case = RawCase(vec![
            json!({"a/b": [1, 2, 3, 4, 5, 6, 7], "c": {"d": "left"}}),
            json!({"e": true}),
            json!({"f": ["needed", "spare"]}),
        ]);
        let fails = |case: &RawCase| case.text().contains('5') && case.text().contains("needed");
        assert_eq!(shrink(case, fails).0, [json!({"a/b": [5]}), json!({"f": ["needed"]})]);
    }

    #[test]
    fn an_exception_keeps_its_version() {
        let case = RawCase(vec![json!({"except": {"envoy": "<1.0.0", "expect": "deny"}})]);
        assert_eq!(shrink(case.clone(), |case| case.text().contains("deny")), case);
    }
}
