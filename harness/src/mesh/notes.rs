//! Collects what building a mesh takes for granted or leaves out: one note for each kind of thing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;

use super::builder::WorkloadBuilder;
use super::{Mesh, UnattachedPolicy, WorkloadKind, injection};
use crate::input::load::Input;
use crate::input::objects::{Action, Attribute, istiod_version};
use crate::model::{Assumption, ISTIO_VERSION, Note, NoteKind, Omission};

#[derive(Default)]
pub(super) struct Notes(BTreeMap<NoteKind, BTreeSet<String>>);

impl Notes {
    pub fn add(&mut self, kind: impl Into<NoteKind>, subject: impl Display) {
        self.0.entry(kind.into()).or_default().insert(subject.to_string());
    }

    pub fn add_kinds(&mut self, builders: &[WorkloadBuilder]) {
        for WorkloadBuilder { workload, .. } in builders {
            if let Some(why) = &workload.unsupported {
                self.add(Omission::UnsupportedWorkload(why.as_str().into()), workload.full_name());
            } else if workload.kind_reason == injection::ASSUMED {
                self.add(Assumption::InjectedSidecar, workload.full_name());
            }
        }
    }

    pub fn finish(mut self, mesh: &Mesh, input: &Input) -> Vec<Note> {
        self.add_policies(mesh, input);
        for rule in input.destination_rules.iter().filter(|it| it.has_subset_tls) {
            self.add(Omission::SubsetTls, &rule.meta.id);
        }
        for entry in input.service_entries.iter().filter(|it| it.selects_pods) {
            self.add(Omission::EntrySelector, &entry.meta.id);
        }
        if input.service_entries.iter().any(|it| !it.addresses.is_empty()) {
            for host in mesh
                .workloads
                .iter()
                .filter(|it| it.kind == WorkloadKind::External && it.ip.is_none())
            {
                self.add(Assumption::EntryAddresses, &host.name);
            }
        }
        for object in &input.unmodelled {
            self.add(Omission::UnmodelledKind(object.kind.as_str().into()), &object.meta.id);
        }

        let tags = input.objects.iter().filter_map(|object| istiod_version(object));
        for tag in tags.filter(|tag| tag.split('-').next() != Some(ISTIO_VERSION)) {
            self.0.entry(Assumption::IstiodVersion(tag.into()).into()).or_default();
        }
        let declares_bare_name = || {
            let mut specs = input.cases.iter().flat_map(|case| &case.workloads);
            specs.any(|spec| spec.namespace.is_none() && !spec.key.contains('.'))
        };
        if !input.namespace_given && (input.namespace_used || declares_bare_name()) {
            self.0
                .entry(Assumption::DefaultNamespace(mesh.namespace.as_str().into()).into())
                .or_default();
        }
        if !input.trust_domain_given {
            let domain = mesh.config.trust_domain.as_str().into();
            self.0.entry(Assumption::TrustDomain(domain).into()).or_default();
        }
        let own = self.0.into_iter().map(|(kind, subjects)| Note::about(kind, subjects));
        let mut notes: Vec<_> = own.chain(input.notes.iter().cloned()).collect();
        notes.sort_by(|left, right| left.kind.cmp(&right.kind));
        notes.dedup();
        notes
    }

    fn add_policies(&mut self, mesh: &Mesh, input: &Input) {
        for UnattachedPolicy { kind, meta, .. } in mesh.idle(input) {
            self.add(Omission::SelectsNothing(kind), &meta.id);
        }
        let mut authorizing = HashSet::new();
        for workload in &mesh.workloads {
            authorizing.extend(workload.policies.iter().map(|it| &*it.meta.id));
            let levels = mesh.attachments.peer_authentications(workload);
            for loser in levels.iter().flat_map(|level| level.iter().skip(1)) {
                self.add(Assumption::OverriddenPeerAuthentication, &loser.meta.id);
            }
        }
        let metas = (input.policies.iter().map(|it| &it.meta))
            .chain(input.peer_authentications.iter().map(|it| &it.meta))
            .chain(input.request_authentications.iter().map(|it| &it.meta))
            .chain(input.destination_rules.iter().map(|it| &it.meta))
            .chain(input.service_entries.iter().map(|it| &it.meta))
            .chain(input.sidecars.iter().map(|it| &it.meta));
        for meta in metas.filter(|meta| meta.labels.contains_key("istio.io/rev")) {
            self.add(Assumption::Revision, &meta.id);
        }

        for policy in input.policies.iter().filter(|it| authorizing.contains(&*it.meta.id)) {
            let name = policy.provider.as_ref().filter(|_| policy.action == Action::Custom);
            if let Some(provider) = name.and_then(|name| mesh.provider(name)) {
                self.add(Assumption::ProviderService, &provider.service);
            }
            let mut conditions = policy.rules.iter().flat_map(|rule| &rule.when);
            if conditions.any(|it| matches!(it.attribute, Attribute::Experimental { .. })) {
                self.add(Assumption::ExperimentalCondition, &policy.meta.id);
            }
        }
    }
}
