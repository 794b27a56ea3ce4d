//! Changes to what can alter a verdict and is not modelled. Only their text can be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::input::load::Input;
use crate::input::objects::AuthorizationPolicy;
use crate::mesh::Mesh;
use crate::model::some_of;
use crate::model::source::{SourceFile, Span};

pub(crate) fn doubts(inputs: &[Input; 2], meshes: &[Mesh; 2]) -> Vec<String> {
    let mut texts = Texts::default();
    let [old, new] = inputs.each_ref().map(|input| -> BTreeSet<_> {
        let subsets = input.destination_rules.iter().filter(|it| it.has_subset_tls);
        // Of a Gateway, the hosts of plain HTTP and the trusted certificates are not modelled.
        let objects = (input.unmodelled.iter().map(|it| (&*it.kind, &it.meta)))
            .chain(input.gateways.iter().map(|it| ("Gateway", &it.meta)))
            .chain(input.api_gateways.iter().map(|it| ("Gateway", &it.meta)))
            .chain(subsets.map(|it| ("DestinationRule", &it.meta)));
        objects.map(|(kind, it)| (format!("{kind} {}", it.id), texts.around(&it.span))).collect()
    });
    let objects =
        some_of(old.symmetric_difference(&new).map(|(name, _)| name).collect::<BTreeSet<_>>());

    let [old, new] = meshes.each_ref().map(|mesh| {
        let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
        for workload in &mesh.workloads {
            for rule in &workload.jwt_rules {
                keys.entry((&rule.issuer, &workload.short_name)).or_default().insert(rule.keys);
            }
        }
        keys
    });
    let rekeyed = some_of(edited(&old, &new).map(|(issuer, _)| issuer).collect::<BTreeSet<_>>());

    let [old, new] = meshes.each_ref().map(|mesh| -> BTreeMap<_, _> {
        let asked = |policy: &AuthorizationPolicy| {
            let provider = mesh.provider(policy.provider.as_ref()?)?;
            Some((policy.meta.id.clone(), (provider.service.clone(), provider.port)))
        };
        mesh.policies.iter().filter_map(|policy| asked(policy)).collect()
    });
    let reassigned = some_of(edited(&old, &new));

    let [old, new] = meshes.each_ref().map(|mesh| -> BTreeMap<_, _> {
        mesh.workloads.iter().map(|it| (&it.short_name, &it.capture.unread)).collect()
    });
    let rerouted = some_of(edited(&old, &new));

    // What selects nothing is modelled well enough.
    let [old, new] = meshes.each_ref().map(|mesh| -> Vec<_> {
        let ignored = mesh.notes.iter().filter(|note| !note.is_assumption());
        ignored.filter(|note| !note.is_of_unattached_policies()).collect()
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

/// By file, each object's first line and the digest of its text.
#[derive(Default)]
struct Texts(HashMap<*const SourceFile, Vec<(u32, u64)>>);

impl Texts {
    fn around(&mut self, span: &Span) -> u64 {
        let objects =
            self.0.entry(Arc::as_ptr(&span.file)).or_insert_with(|| split(&span.file.text));
        let before = objects.partition_point(|(first, _)| *first <= span.line);
        objects[..before].last().map(|(_, digest)| *digest).unwrap_or_default()
    }
}

/// Cuts at each document and at each item of a List as kubectl prints it. Where objects stay
/// together, an edit to one counts for all of them. Comments, `metadata` and `status` do not count.
fn split(text: &str) -> Vec<(u32, u64)> {
    let (mut objects, mut top, mut counts) = (vec![(1, 0)], 0, true);
    for (line, number) in text.lines().map(str::trim_end).zip(1..) {
        if line.starts_with("---") || line.starts_with("- ") {
            objects.push((number, 0));
            top = if line.starts_with("- ") { 2 } else { 0 };
        }
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') || line == "---" {
            continue;
        }
        if line.len() - content.len() <= top {
            counts = !content.starts_with("metadata:") && !content.starts_with("status:");
        }
        if let Some((_, digest)) = objects.last_mut().filter(|_| counts) {
            let mut hasher = DefaultHasher::new();
            (*digest, line).hash(&mut hasher);
            *digest = hasher.finish();
        }
    }
    objects
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    const OBJECT: &str = "metadata:\n  chart: one\nspec:\n  metadata: two\n";

    #[rstest]
    #[case::comment("spec:", "# why\nspec:", true)]
    #[case::a_label("one", "three", true)]
    #[case::inside_the_spec("two", "three", false)]
    #[case::next_document("two\n", "two\n---\nspec: b\n", true)]
    fn edits_are_noticed(#[case] before: &str, #[case] after: &str, #[case] same: bool) {
        let [old, new] = [OBJECT, &OBJECT.replace(before, after)].map(|it| super::split(it)[0].1);
        assert_eq!(old == new, same);
    }
}
