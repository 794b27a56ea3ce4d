//! Which objects of the manifests are workloads.

use std::collections::{HashMap, HashSet};

use super::builder::WorkloadBuilder;
use super::notes::{BearsOn, Notes};
use super::{injection, pod_labels, proxy_settings};
use crate::input::load::Input;
use crate::input::objects::{OwnerKind, PodOwner};
use crate::model::{Assumption, Keyword};

/// By namespace, kind and name.
type Owners<'a> = HashMap<(String, OwnerKind, String), &'a PodOwner>;

/// The kinds that make ReplicaSets, and the label with the hash of a revision's pod template.
const TEMPLATE_HASHES: [(&str, &str); 2] =
    [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];

/// In the order of namespace and name, whatever the order of the files.
pub(super) fn workloads<'a>(input: &'a Input, notes: &mut Notes) -> Vec<WorkloadBuilder<'a>> {
    let key =
        |owner: &PodOwner| (owner.meta.namespace.clone(), owner.kind, owner.meta.name.clone());
    let owners: Owners = input.pod_owners.iter().map(|owner| (key(owner), &**owner)).collect();
    let (mut found, mut running) = (Vec::new(), HashMap::<_, Vec<&PodOwner>>::new());
    for object in &input.pod_owners {
        match controller(object, &owners) {
            Some(owner) if is_running(object) => {
                running.entry((&owner.meta.id, owner.kind)).or_default().push(object);
            }
            None if !is_revision(object) => found.push(&**object),
            _ => {}
        }
    }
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
        workload.labels = pod_labels::of_pod(owner);
        let account = pod.service_account.as_deref().filter(|account| !account.is_empty());
        workload.identity.account = account.unwrap_or("default").into();
        let pods = running.get(&(&meta.id, owner.kind)).map_or(&[][..], Vec::as_slice);
        injection::classify(
            workload,
            owner,
            pods,
            namespaces.get(meta.namespace.as_str()).copied(),
        );
        workload.container_ports = injection::application_ports(pod).collect();
        proxy_settings::annotate(workload, &pod.annotations);
        builder.pod_ips = pods.iter().chain([&owner]).filter_map(|pod| pod.ip).collect();
        super::ambient::enrolment::keep_tunnel_label(&mut builder, owner, pods);
        builders.push(builder);
    }
    builders
}

/// The object of the input that made this one, and so stands for its pods.
fn controller<'a>(object: &PodOwner, owners: &Owners<'a>) -> Option<&'a PodOwner> {
    let find = |kind: &str, name: &str| {
        let kind = OwnerKind::from_keyword(kind)?;
        owners.get(&(object.meta.namespace.clone(), kind, name.to_owned())).copied()
    };
    let mut known = object.owners.iter().filter_map(|owner| find(&owner.kind, &owner.name));
    match object.kind {
        OwnerKind::Job => known.find(|owner| owner.kind == OwnerKind::CronJob),
        OwnerKind::ReplicaSet => {
            known.find(|owner| matches!(owner.kind, OwnerKind::Deployment | OwnerKind::Rollout))
        }
        OwnerKind::Pod => {
            let mut makers = known.filter(|owner| owner.kind != OwnerKind::Pod);
            let top = makers.find_map(|owner| {
                controller(owner, owners).or(Some(owner).filter(|owner| !is_revision(owner)))
            });
            // A ReplicaSet is named after its owner and the hash on its pods, so it need not be in
            // the input.
            let by_hash = |(kind, label): (&str, &str)| {
                let hash = object.pod.labels.get(label)?;
                let set = object.owners.iter().find(|owner| owner.kind == "ReplicaSet")?;
                find(kind, set.name.strip_suffix(hash)?.strip_suffix('-')?)
            };
            top.or_else(|| TEMPLATE_HASHES.into_iter().find_map(by_hash))
        }
        _ => None,
    }
}

/// A ReplicaSet with an owner is one revision of that owner, and most revisions run no pod.
fn is_revision(object: &PodOwner) -> bool {
    object.kind == OwnerKind::ReplicaSet && !object.owners.is_empty()
}

fn is_running(pod: &PodOwner) -> bool {
    pod.phase.as_deref().is_some_and(|phase| !matches!(phase, "Succeeded" | "Failed"))
}
