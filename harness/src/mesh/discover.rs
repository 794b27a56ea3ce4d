//! Which objects of the manifests are workloads.

use std::collections::{HashMap, HashSet};

use super::builder::WorkloadBuilder;
use super::injection;
use super::notes::{BearsOn, Notes};
use crate::input::load::Input;
use crate::input::objects::{OwnerKind, PodOwner};
use crate::model::{Assumption, Keyword};

type Owners<'a> = HashMap<(&'a str, &'a str, &'a str), &'a PodOwner>;

/// In the order of namespace and name, whatever the order of the files.
pub(super) fn workloads<'a>(input: &'a Input, notes: &mut Notes) -> Vec<WorkloadBuilder<'a>> {
    let owners: Owners = (input.pod_owners.iter())
        .map(|owner| {
            (
                (owner.meta.namespace.as_str(), owner.kind.keyword(), owner.meta.name.as_str()),
                &**owner,
            )
        })
        .collect();
    let mut found: Vec<_> =
        owners.values().copied().filter(|owner| is_workload(owner, &owners)).collect();
    found.sort_by_key(|owner| (&owner.meta.namespace, &owner.meta.name, owner.kind));

    let namespaces: HashMap<_, _> = input
        .namespaces
        .iter()
        .map(|namespace| (namespace.meta.name.as_str(), &namespace.meta.labels))
        .collect();
    let mut taken: HashSet<_> =
        found.iter().map(|owner| (&owner.meta.namespace, owner.meta.name.clone())).collect();
    let mut previous = None;
    let mut builders = Vec::with_capacity(found.len());
    for owner in found {
        let (meta, pod) = (&owner.meta, &owner.pod);
        let mut name = meta.name.clone();
        if previous.replace(&meta.id) == Some(&meta.id) {
            while !taken.insert((&meta.namespace, name.clone())) {
                name = format!("{name}-{}", owner.kind.keyword().to_lowercase());
            }
            let subject = format!("{} {} is {name}", owner.kind, meta.id);
            notes
                .add(Assumption::RenamedWorkload, subject)
                .push(BearsOn::Namespace(meta.namespace.clone()));
        }
        let mut builder = WorkloadBuilder::new(&input.config, &meta.namespace, &name, &meta.span);
        builder.pod = Some(owner);
        let workload = &mut builder.workload;
        workload.labels = pod.labels.clone();
        let account = pod.service_account.as_deref().filter(|account| !account.is_empty());
        workload.identity.account = account.unwrap_or("default").into();
        injection::classify(workload, pod, namespaces.get(meta.namespace.as_str()).copied());
        injection::annotate(workload, &pod.annotations);
        builders.push(builder);
    }
    builders
}

/// Whether the object is a workload of its own, because nothing in the input owns it.
fn is_workload(object: &PodOwner, owners: &Owners) -> bool {
    let find = |kind, name| owners.get(&(object.meta.namespace.as_str(), kind, name)).copied();
    let owned_by = |kind: OwnerKind, child: &PodOwner| {
        let key = |name| (child.meta.namespace.as_str(), kind.keyword(), name);
        child.owners.iter().any(|owner| {
            owner.kind == kind.keyword() && owners.contains_key(&key(owner.name.as_str()))
        })
    };
    match object.kind {
        OwnerKind::Job => !owned_by(OwnerKind::CronJob, object),
        // A ReplicaSet with an owner is one revision of that owner, and most revisions run no pod.
        OwnerKind::ReplicaSet => object.owners.is_empty(),
        OwnerKind::Pod => !object.owners.iter().any(|owner| match find(&owner.kind, &owner.name) {
            Some(set) if set.kind == OwnerKind::ReplicaSet => {
                set.owners.is_empty() || owned_by(OwnerKind::Deployment, set)
            }
            Some(other) => other.kind != OwnerKind::Pod,
            // A Deployment names its ReplicaSets after itself and the hash on their pods.
            None => {
                let hash = object.pod.labels.get("pod-template-hash");
                let stem = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
                owner.kind == "ReplicaSet"
                    && stem.is_some_and(|name| find("Deployment", name).is_some())
            }
        }),
        _ => true,
    }
}
