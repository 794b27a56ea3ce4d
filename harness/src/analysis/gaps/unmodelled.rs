//! Edits to what can alter a verdict and is not modelled.

use std::collections::{BTreeMap, BTreeSet};

use super::{Gap, Gaps};
use crate::analysis::unchanged::providers;
use crate::analysis::{Edits, workload_pairs};
use crate::input::objects::{ExtensionProvider, Typed};
use crate::mesh::{Mesh, Workload};

pub(super) fn add(gaps: &mut Gaps, edits: &Edits, meshes: &[Mesh; 2]) {
    let unread = edits.with_new_spec().filter(|object| match &object.typed {
        Typed::DestinationRule(rule) => rule.has_subset_tls,
        typed => {
            matches!(typed, Typed::Unmodelled(_) | Typed::Gateway(_) | Typed::KubernetesGateway(_))
        }
    });
    gaps.add_about(
        Gap::UnmodelledEdit,
        unread.map(|object| format!("{} {}", object.kind, object.meta().id)),
    );
    if edits.inputs[0].unread_settings != edits.inputs[1].unread_settings {
        gaps.add_about(Gap::UnmodelledEdit, ["the mesh config"]);
    }
    for pair in workload_pairs(&meshes.each_ref()) {
        let [Some(old), Some(new)] = [0, 1].map(|side| Some(&meshes[side][pair[side]?])) else {
            continue;
        };
        let (before, after) = (keys_by_issuer(old), keys_by_issuer(new));
        let rekeyed = after
            .iter()
            .filter(|(issuer, keys)| before.get(*issuer).is_some_and(|old| old != *keys));
        gaps.add_about(Gap::KeysChanged, rekeyed.map(|(issuer, _)| issuer));
        if old.interception.unread != new.interception.unread {
            gaps.add_about(Gap::UnmodelledEdit, [&new.short_name]);
        }
        if let ([Some(before)], [Some(after)]) =
            (&providers(&meshes[0], old)[..], &providers(&meshes[1], new)[..])
            && !is_asked_alike(before, after)
        {
            gaps.add_about(Gap::AuthorizerChanged, [&new.short_name]);
        }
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
