//! Changes to what can alter a verdict and is not modelled. Only their text can be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::istio::AuthorizationPolicy;
use crate::load::Input;
use crate::mesh::{Mesh, some_of};
use crate::source::{SourceFile, Span};

pub(super) fn doubts(inputs: &[Input; 2], meshes: &[Mesh; 2]) -> Vec<String> {
    let mut texts = Texts::default();
    let [old, new] = inputs.each_ref().map(|input| -> BTreeSet<_> {
        let subsets = input.destination_rules.iter().filter(|it| it.has_subset_tls);
        // Of a Gateway, the hosts of plain HTTP and the trusted certificates are not modelled.
        let objects = (input.unmodelled.iter().map(|it| (&*it.kind, &it.meta)))
            .chain(input.gateways.iter().map(|it| ("Gateway", &it.meta)))
            .chain(input.api_gateways.iter().map(|it| ("Gateway", &it.meta)))
            .chain(subsets.map(|it| ("DestinationRule", &it.meta)));
        objects
            .map(|(kind, it)| (format!("{kind} {}", it.id), texts.around(&it.span).all))
            .collect()
    });
    let objects =
        some_of(old.symmetric_difference(&new).map(|(name, _)| name).collect::<BTreeSet<_>>());

    let [old, new] = inputs.each_ref().map(|input| -> BTreeMap<_, BTreeSet<_>> {
        let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
        for object in &input.request_authentications {
            for rule in &object.rules {
                keys.entry(&rule.issuer).or_default().insert(texts.around(&object.meta.span).keys);
            }
        }
        keys
    });
    let rekeyed = some_of(edited(&old, &new));

    let [old, new] = meshes.each_ref().map(|mesh| -> BTreeMap<_, _> {
        let asked = |policy: &AuthorizationPolicy| {
            let provider = mesh.provider(policy.provider.as_ref()?)?;
            Some((policy.meta.id.clone(), (provider.service.clone(), provider.port)))
        };
        mesh.policies.iter().filter_map(|policy| asked(policy)).collect()
    });
    let reassigned = some_of(edited(&old, &new));

    let [old, new] = meshes.each_ref().map(|mesh| -> BTreeMap<_, _> {
        mesh.workloads.iter().map(|it| (&it.label, &it.capture.unread)).collect()
    });
    let rerouted = some_of(edited(&old, &new));

    // A sentence may end in a place, which differs between any two folders. What selects nothing
    // is modelled well enough.
    let [old, new] = meshes.each_ref().map(|mesh| -> BTreeSet<_> {
        let sentences = mesh.ignored.iter().filter(|it| !it.contains("selects no workload"));
        sentences.filter_map(|it| it.split(" (").next()).collect()
    });
    let mut doubts = Vec::new();
    if !objects.is_empty() {
        doubts.push(format!("what is not fully modelled has changed: {objects}"));
    } else if old != new || inputs[0].unread_settings != inputs[1].unread_settings {
        doubts.push("the two inputs differ in what is ignored".into());
    }
    let named = [
        ("an issuer's keys may have changed, and are not tried", rekeyed),
        ("another authorizer is asked, and what it decides is not known", reassigned),
        ("annotations change which traffic crosses the sidecar", rerouted),
    ];
    let named = named.into_iter().filter(|(_, names)| !names.is_empty());
    doubts.extend(named.map(|(doubt, names)| format!("{doubt}: {names}")));
    doubts
}

/// The keys that both have, with different values.
fn edited<'m, K: Ord, V: PartialEq>(
    old: &'m BTreeMap<K, V>,
    new: &'m BTreeMap<K, V>,
) -> impl Iterator<Item = &'m K> {
    new.iter()
        .filter(|(key, now)| old.get(key).is_some_and(|before| before != *now))
        .map(|(key, _)| key)
}

/// The digests of one object's lines, less blank ones and comments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Digests {
    all: u64,
    /// Of `jwks` and `jwksUri` with their values.
    keys: u64,
}

/// By file, each object's first line and digests.
#[derive(Default)]
struct Texts(HashMap<*const SourceFile, Vec<(u32, Digests)>>);

impl Texts {
    fn around(&mut self, span: &Span) -> Digests {
        let objects =
            self.0.entry(Arc::as_ptr(&span.file)).or_insert_with(|| split(&span.file.text));
        let before = objects.partition_point(|(first, _)| *first <= span.line);
        objects[..before].last().map(|(_, digests)| *digests).unwrap_or_default()
    }
}

/// Cuts at each document and at each item of a List as kubectl prints it. Where objects stay
/// together, an edit to one counts for all of them.
fn split(text: &str) -> Vec<(u32, Digests)> {
    let mix = |digest: &mut u64, line: &str| {
        let mut hasher = DefaultHasher::new();
        (*digest, line).hash(&mut hasher);
        *digest = hasher.finish();
    };
    let (mut objects, mut key_indent) = (vec![(1, Digests::default())], None);
    for (line, number) in text.lines().map(str::trim_end).zip(1..) {
        let content = line.trim_start();
        if line.starts_with("---") || line.starts_with("- ") {
            objects.push((number, Digests::default()));
        }
        let Some((_, digests)) = objects.last_mut() else { continue };
        if content.is_empty() || content.starts_with('#') || line == "---" {
            continue;
        }
        mix(&mut digests.all, line);
        let indent = line.len() - line.trim_start_matches([' ', '-']).len();
        key_indent =
            key_indent.filter(|key| indent > *key).or(line.contains("jwks").then_some(indent));
        if key_indent.is_some() {
            mix(&mut digests.keys, content);
        }
    }
    objects
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    const OBJECT: &str = "rules:\n  - jwks: |\n      {a}\n    issuer: one\n";

    #[rstest]
    #[case::comment("rules:", "# why\nrules:", (true, true))]
    #[case::beside_the_keys("one", "two", (false, true))]
    #[case::inside_the_keys("{a}", "{b}", (false, false))]
    #[case::next_document("one\n", "one\n---\njwks: b\n", (true, true))]
    fn edits_are_noticed(#[case] before: &str, #[case] after: &str, #[case] same: (bool, bool)) {
        let [old, new] = [OBJECT, &OBJECT.replace(before, after)].map(|it| super::split(it)[0].1);
        assert_eq!((old.all == new.all, old.keys == new.keys), same);
    }
}
