//! Edits that are not known to be modelled or to be irrelevant.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::references::{refers_to_data, selects_by};
use super::{Gap, Gaps, unread};
use crate::analysis::unchanged::{ObjectPair, providers};
use crate::analysis::{Edits, workload_pairs};
use crate::input::load::Input;
use crate::input::objects::{ExtensionProvider, Labels, Object, ObjectName, Typed};
use crate::mesh::{Condition, Mesh, Workload};

pub(super) fn add(gaps: &mut Gaps, edits: &Edits, meshes: &[Mesh; 2]) {
    let [old, new] = edits.inputs.each_ref().map(unread_mesh_config);
    let setting = first_difference(&old, &new);
    gaps.add_about(Gap::UnmodelledEdit, setting.map(|field| format!("the mesh config ({field})")));

    let unread_parts = LazyCell::new(|| unread_parts(edits.inputs));
    for pair in &edits.objects {
        let Some(object) = pair[1].or(pair[0]) else { continue };
        let name = ObjectName::of(object).in_words();
        if let Some(field) = unread_edit(pair, edits.inputs) {
            let is_on_both_sides = pair.iter().all(Option::is_some);
            let subject = if is_on_both_sides { format!("{name} ({field})") } else { name };
            gaps.add_about(Gap::UnmodelledEdit, [subject]);
        } else if let Some(data) = unread::data_name(object) {
            let [old, new] = pair.map(|side| side.map(unread::content));
            let is_used = || unread_parts.iter().any(|part| refers_to_data(part, data));
            gaps.add_about(Gap::UnmodelledEdit, (old != new && is_used()).then_some(name));
        } else if let [Some(old), Some(new)] = pair.map(|side| side.and_then(selectable_labels)) {
            let keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
            let mut selected = keys.filter(|key| {
                unread_parts
                    .iter()
                    .any(|part| selects_by(part, key, [old.get(*key), new.get(*key)]))
            });
            gaps.add_about(Gap::Relabelled, selected.next().map(|key| format!("{name} ({key})")));
        }
    }

    let edited: Vec<_> = edits.with_new_spec().map(ObjectName::of).collect();
    for pair in workload_pairs(&meshes.each_ref()) {
        if let [Some(old), Some(new)] = [0, 1].map(|side| Some(&meshes[side][pair[side]?])) {
            add_for_workload(gaps, meshes, [old, new], &edited);
        }
    }
}

fn add_for_workload(
    gaps: &mut Gaps,
    meshes: &[Mesh; 2],
    [old, new]: [&Workload; 2],
    edited: &[ObjectName],
) {
    let (before, after) = (keys_by_issuer(old), keys_by_issuer(new));
    let rekeyed =
        after.iter().filter(|(issuer, keys)| before.get(*issuer).is_some_and(|old| old != *keys));
    gaps.add_about(Gap::KeysChanged, rekeyed.map(|(issuer, _)| issuer));

    let (before, after) = (providers(&meshes[0], old), providers(&meshes[1], new));
    if let ([Some(before)], [Some(after)]) = (&before[..], &after[..])
        && !is_asked_alike(before, after)
    {
        gaps.add_about(Gap::AuthorizerChanged, [&new.short_name]);
    }

    // An object that the model takes to have no effect may have one, and so may an edit to it.
    let [before, after] = [(&meshes[0], old), (&meshes[1], new)]
        .map(|(mesh, workload)| Vec::from_iter(mesh.unsupported.of_workload(workload.id)));
    for (own, other) in [(&before, &after), (&after, &before)] {
        let changed = own.iter().filter(|found| {
            other.iter().all(|other| other.name != found.name)
                || matches!(found.condition, Condition::DiffersIn(_))
                    && edited.contains(&found.name)
        });
        for found in changed {
            gaps.add_about(Gap::UnsupportedObject(found.name.in_words().into()), [&new.short_name]);
        }
    }
}

/// The first field that is not read and differs.
fn unread_edit(pair: &ObjectPair, inputs: &[Input; 2]) -> Option<String> {
    // Pods and ReplicaSets come and go in a dump of a cluster, while their owners stay as they are.
    let is_owned = |object: &&Object| matches!(&object.typed, Typed::PodOwner(owner) if !owner.owners.is_empty());
    let is_made = |object: &Object| matches!(&*object.kind, "Pod" | "ReplicaSet" | "Job");
    if let [Some(only), None] | [None, Some(only)] = pair
        && is_owned(only)
        && is_made(only)
    {
        return None;
    }
    let [old, new] = [0, 1].map(|side| {
        pair[side].map_or(Value::Null, |object| unread::of_object(object, &inputs[side]))
    });
    first_difference(&old, &new)
}

/// The keys that lead to the first value that differs. The values may be secret.
fn first_difference(old: &Value, new: &Value) -> Option<String> {
    if old == new {
        return None;
    }
    let mut keys =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    let in_map = keys.find_map(|key| {
        let below = first_difference(&old[key], &new[key])?;
        Some(if below.is_empty() { key.clone() } else { format!("{key}.{below}") })
    });
    let length = [old, new].iter().filter_map(|side| Some(side.as_array()?.len())).max();
    let in_list = || (0..length?).find_map(|index| first_difference(&old[index], &new[index]));
    Some(in_map.or_else(in_list).unwrap_or_default())
}

/// For each source of the mesh config, the settings that are not read.
fn unread_mesh_config(input: &Input) -> Value {
    if input.ignores(&ObjectName::of_setting("MeshConfig", None)) {
        return Value::Array(Vec::new());
    }
    let sources = input.mesh_settings.iter().map(unread::of_mesh_config);
    sources.filter(|rest| !rest.is_null()).collect()
}

/// All that is not read of either input, edited or not.
fn unread_parts(inputs: &[Input; 2]) -> Vec<Value> {
    let of_input = |input: &Input| {
        let objects = input.objects.iter().map(|object| unread::of_object(object, input));
        Vec::from_iter(objects.chain([unread_mesh_config(input)]).filter(|part| !part.is_null()))
    };
    inputs.iter().flat_map(of_input).collect()
}

/// The labels by which something else can select the object, or its pods.
fn selectable_labels(object: &Object) -> Option<&Labels> {
    match &object.typed {
        Typed::PodOwner(owner) => Some(&owner.pod.labels),
        Typed::Namespace(namespace) => Some(&namespace.meta.labels),
        _ => None,
    }
}

fn keys_by_issuer(workload: &Workload) -> BTreeMap<&str, BTreeSet<u64>> {
    let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
    for rule in &workload.jwt_rules {
        keys.entry(&*rule.issuer).or_default().insert(rule.keys);
    }
    keys
}

/// Whether the same service gets the same question. What comes of a failure is modelled, and every
/// request is tried with one.
fn is_asked_alike(old: &ExtensionProvider, new: &ExtensionProvider) -> bool {
    let ExtensionProvider { name, span, timeout, fail_open, status_on_error, .. } = new.clone();
    ExtensionProvider { name, span, timeout, fail_open, status_on_error, ..old.clone() } == *new
}
