//! istiod's own settings and its revisions.

use std::collections::BTreeSet;

use super::{Cause, Edit, Finder, OtherCallers, Unsupported, has_proxy};
use crate::input::objects::{
    Labels, MeshSettings, Object, Typed, install_setting, istiod_flags, istiod_setting,
};
use crate::mesh::Workload;
use crate::model::{NoteKind, Omission};

const REVISION: &str = "istio.io/rev";

impl<'a> Finder<'a> {
    pub(super) fn control_plane(&mut self, object: &'a Object) {
        let is_injector = &*object.kind == "ConfigMap"
            && object.meta().name.starts_with("istio-sidecar-injector");
        if is_injector {
            self.injector(object);
        } else if let Some(name) = istiod_setting(object) {
            let cause = match istiod_flags(&self.input.objects) {
                Some(_) => Cause::IstiodFlag(name),
                None => Cause::IstiodSetting(name),
            };
            let found = Unsupported::of(object, cause);
            self.add_for_revision(object, found, Workload::is_meshed);
        } else if let Some(name) = install_setting(object, self.input.config_given) {
            self.add(
                Unsupported::of(object, Cause::InstallSetting(name)),
                OtherCallers::All,
                |_| true,
            );
        }
    }

    /// Pods of a revision that is known to be another are left alone, if that revision's own istiod
    /// is in the input too. Otherwise its name may be a tag of this one.
    pub(super) fn add_for_revision(
        &mut self,
        object: &Object,
        found: Unsupported,
        reaches: impl Fn(&Workload) -> bool,
    ) {
        let own = revision_label(&object.meta().labels).unwrap_or("default");
        let siblings = self.input.objects.iter().filter(|other| {
            other.kind == object.kind
                && other.meta().name.split('-').next() == object.meta().name.split('-').next()
        });
        let mut others: BTreeSet<_> =
            siblings.filter_map(|other| revision_label(&other.meta().labels)).collect();
        others.remove(own);
        let reached: Vec<_> = (self.mesh.workloads.iter())
            .filter(|pod| {
                reaches(pod)
                    && self.revision_of(pod).is_none_or(|revision| !others.contains(revision))
            })
            .map(|pod| pod.id)
            .collect();
        let callers =
            if found.cause == Cause::Injector { OtherCallers::None } else { OtherCallers::All };
        self.add_for(found, callers, reached);
    }

    /// The revision that injects a pod, where the input says. A Namespace's labels outrank a pod's.
    pub(super) fn revision_of(&self, workload: &'a Workload) -> Option<&'a str> {
        let pod = self.pods[workload.id.0].map(|owner| &owner.pod);
        let running = pod.and_then(|pod| revision_label(&pod.annotations));
        running
            .or_else(|| self.revision_of_namespace(&workload.namespace))
            .or_else(|| revision_label(&workload.labels))
    }

    fn revision_of_namespace(&self, namespace: &str) -> Option<&'a str> {
        let labels = self.namespaces.get(namespace)?;
        let is_default = labels.get("istio-injection").is_some_and(|value| value == "enabled");
        is_default.then_some("default").or_else(|| revision_label(labels))
    }

    pub(super) fn revisions(&mut self) {
        let labelled = self.input.objects.iter().filter(|object| {
            !matches!(object.typed, Typed::PodOwner(_) | Typed::Service(_) | Typed::Namespace(_))
                && !matches!(
                    object.typed,
                    Typed::MeshConfigMap(_)
                        | Typed::NetworkPolicy(_)
                        | Typed::Unmodelled(_)
                        | Typed::Other(_)
                )
        });
        let labelled: Vec<_> = labelled
            .filter_map(|object| Some((object, revision_label(&object.meta().labels)?)))
            .collect();
        // Where the input names one revision only, a pod that names none is taken to be of it.
        let is_only = labelled.iter().all(|(_, revision)| *revision == labelled[0].1);
        for (object, revision) in labelled {
            let is_other = |own: Option<&str>| own.map_or(!is_only, |own| own != revision);
            let pods = self
                .mesh
                .workloads
                .iter()
                .filter(|pod| pod.is_meshed() && is_other(self.revision_of(pod)));
            let pods: Vec<_> = pods.map(|pod| pod.id).collect();
            let namespaces =
                self.namespaces.keys().filter(|name| is_other(self.revision_of_namespace(name)));
            let namespaces: Vec<_> = namespaces.copied().collect();
            if pods.is_empty() && namespaces.is_empty() {
                continue;
            }
            let condition = self.alternative(Edit::Remove(object.clone()));
            let found = Unsupported {
                condition,
                ..Unsupported::of(object, Cause::OtherRevision(revision.into()))
            };
            for namespace in namespaces {
                self.add_for(found.clone(), OtherCallers::In(namespace), None);
            }
            self.add_for(found, OtherCallers::None, pods);
        }
        self.mesh_config_maps();
    }

    /// Each revision has a mesh ConfigMap, and only one is read.
    fn mesh_config_maps(&mut self) {
        let input = self.input;
        let config_map = |id: &str| {
            let mut maps = input
                .objects
                .iter()
                .filter(|object| matches!(object.typed, Typed::MeshConfigMap(_)));
            maps.find(|object| *object.meta().id == *id)
        };
        for note in &input.notes {
            let NoteKind::Ignored(Omission::OtherMeshConfigMap { ignored, used }) = &note.kind
            else {
                continue;
            };
            let Some((other, used)) = config_map(ignored).zip(config_map(used)) else { continue };
            let settings = |object: &Object| {
                let Typed::MeshConfigMap(map) = &object.typed else { return None };
                Some(MeshSettings::resolve(&[&map.1]))
            };
            if settings(other) == settings(used) {
                continue;
            }
            let [revision, used_revision] = [other, used].map(|map| {
                let suffix = map.meta().name.strip_prefix("istio-");
                revision_label(&map.meta().labels).or(suffix).unwrap_or("default")
            });
            // A pod that names no revision is of the default one, and a name may be a tag for any.
            let may_use_it = |pod: &&'a Workload| {
                let own = self.revision_of(pod).unwrap_or("default");
                own == revision || own != used_revision
            };
            let pods = self.mesh.workloads.iter().filter(|pod| has_proxy(pod)).filter(may_use_it);
            let pods: Vec<_> = pods.map(|pod| pod.id).collect();
            let found = Unsupported::of(used, Cause::OtherMeshConfig(ignored.clone()));
            self.add_for(found, OtherCallers::None, pods);
        }
    }
}

pub(super) fn revision_label(labels: &Labels) -> Option<&str> {
    labels.get(REVISION).map(String::as_str).filter(|revision| !revision.is_empty())
}
