//! Maps laid over one another: by YAML's `<<`, and as Helm merges values.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Cursor;
use super::node::{MapEntry, Node, Position, Value};

/// What the `<<` keys of one map bring.
#[derive(Default)]
pub(super) struct MergeKeys<'a> {
    /// Each entry, and the position of its `<<`.
    entries: Vec<(MapEntry<'a>, Position)>,
}

impl<'a> MergeKeys<'a> {
    /// Fails unless `value` is a map without repeated keys, or a list of them.
    pub fn add(&mut self, key: Position, value: &Node<'a>) -> Option<()> {
        let sources = match &value.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(value),
        };
        for source in sources {
            let Value::Map(entries) = &source.value else { return None };
            let mut keys = std::collections::HashSet::new();
            entries.iter().all(|entry| keys.insert(&entry.key)).then_some(())?;
            self.entries.extend(entries.iter().map(|entry| (entry.clone(), key)));
        }
        Some(())
    }

    /// Adds to `written` the keys that it lacks; an earlier source wins over a later one. kubectl
    /// instead lets each `<<` overwrite what stands above it, and the answer is a `<<` for which
    /// that gives another value.
    pub fn apply(self, written: &mut Vec<MapEntry<'a>>) -> Option<Position> {
        if self.entries.is_empty() {
            return None;
        }
        // For each key, its index in `written`, and where it was set.
        let mut taken: HashMap<Cow<str>, _> = (written.iter().enumerate())
            .map(|(index, entry)| (entry.key.clone(), (index, entry.position)))
            .collect();
        let mut ambiguous = None;
        for (entry, merge_key) in self.entries {
            if let Some((index, set_at)) = taken.get(&entry.key) {
                let is_above = (set_at.line, set_at.column) < (merge_key.line, merge_key.column);
                if is_above && !is_same(&written[*index].value, &entry.value) {
                    ambiguous = ambiguous.or(Some(merge_key));
                }
            } else {
                taken.insert(entry.key.clone(), (written.len(), merge_key));
                written.push(entry);
            }
        }
        ambiguous
    }
}

/// Whether the two are written alike.
fn is_same(a: &Node, b: &Node) -> bool {
    match (&a.value, &b.value) {
        (Value::Scalar(a, a_style), Value::Scalar(b, b_style)) => a == b && a_style == b_style,
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let same_entry =
                |(a, b): (&MapEntry, &MapEntry)| a.key == b.key && is_same(&a.value, &b.value);
            a.len() == b.len() && a.iter().zip(b.iter()).all(same_entry)
        }
        _ => false,
    }
}

/// The `layers` that are present, each laid over the ones before. Maps merge key by key, and any
/// other value replaces what is below it.
pub(crate) fn overlay<'r>(layers: impl IntoIterator<Item = Cursor<'r>>) -> Option<Node<'r>> {
    let nodes = layers.into_iter().filter_map(|layer| layer.present()?.node.cloned());
    nodes.reduce(|below, above| overlay_two(&below, &above))
}

fn overlay_two<'r>(below: &Node<'r>, above: &Node<'r>) -> Node<'r> {
    let (Value::Map(lower), Value::Map(upper)) = (&below.value, &above.value) else {
        return above.clone();
    };
    let mut unmatched: HashMap<_, _> =
        lower.iter().map(|entry| (&entry.key, &entry.value)).collect();
    let mut entries = upper.to_vec();
    for entry in &mut entries {
        if let Some(value) = unmatched.remove(&entry.key) {
            entry.value = overlay_two(value, &entry.value);
        }
    }
    entries.extend(lower.iter().filter(|entry| unmatched.contains_key(&entry.key)).cloned());
    Node { position: above.position, value: Value::Map(entries.into()) }
}
