//! Finds the objects that select a pod without trying every one.

use std::collections::HashMap;
use std::sync::Arc;

use crate::input::objects::{Labels, ObjectMeta, selects};

/// Objects by namespace and selector. Each is indexed by the rarest label of its selector.
#[derive(Clone, Debug)]
pub(super) struct SelectorIndex<T> {
    items: Vec<(Labels, T)>,
    namespaces: HashMap<String, Bucket>,
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    for_all: Vec<usize>,
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
}

impl<T> SelectorIndex<T> {
    /// From each item's namespace and selector. An empty selector matches every pod.
    pub fn new<'a>(items: impl IntoIterator<Item = (&'a str, Labels, T)>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let mut uses = HashMap::<_, usize>::new();
        for (namespace, selector, _) in &items {
            selector.iter().for_each(|label| *uses.entry((*namespace, label)).or_default() += 1);
        }
        let mut namespaces = HashMap::<String, Bucket>::new();
        for (index, (namespace, selector, _)) in items.iter().enumerate() {
            let bucket = namespaces.entry((*namespace).to_owned()).or_default();
            let list = match selector.iter().min_by_key(|label| uses[&(*namespace, *label)]) {
                Some((key, value)) => bucket
                    .by_label
                    .entry(key.clone())
                    .or_default()
                    .entry(value.clone())
                    .or_default(),
                None => &mut bucket.for_all,
            };
            list.push(index);
        }
        Self {
            items: items.into_iter().map(|(_, selector, item)| (selector, item)).collect(),
            namespaces,
        }
    }

    /// Those of one namespace whose selectors are a subset of `labels`, in the order given.
    pub fn matching<'s>(
        &'s self,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = &'s T> + use<'s, T> {
        let mut found = Vec::new();
        if let Some(bucket) = self.namespaces.get(namespace) {
            let likely =
                labels.iter().filter_map(|(key, value)| bucket.by_label.get(key)?.get(value));
            let holds = |index: &&usize| selects(&self.items[**index].0, labels);
            found.extend(likely.flatten().filter(holds).chain(&bucket.for_all).copied());
            found.sort_unstable();
        }
        found.into_iter().map(|index| &self.items[index].1)
    }
}

/// istiod orders objects by creation time, then by name, then by namespace. One with no timestamp
/// is not applied yet, and so comes last. See `sortConfigByCreationTime` in
/// istio/pilot/pkg/model/config.go.
pub(super) fn age(meta: &ObjectMeta) -> (i64, &str, &str) {
    (meta.created.unwrap_or(i64::MAX), &meta.name, &meta.namespace)
}

pub(super) fn oldest_first<T>(objects: &[Arc<T>], meta: fn(&T) -> &ObjectMeta) -> Vec<Arc<T>> {
    let mut sorted = objects.to_vec();
    sorted.sort_by(|left, right| age(meta(left)).cmp(&age(meta(right))));
    sorted
}
