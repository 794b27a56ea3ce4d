//! Collects what building a mesh takes for granted or leaves out: one note for each kind of thing.

mod relevance;
mod simulated;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

pub(super) use self::relevance::BearsOn;
use super::builder::WorkloadBuilder;
use super::{Mesh, UnattachedPolicy, Workload, WorkloadKind, injection};
use crate::input::load::Input;
use crate::input::objects::{Action, Attribute, FaultInjection, Typed, istiod_version};
use crate::model::{Assumption, ISTIO_VERSION, Note, NoteKind, Omission};

/// For each kind of note, its subjects, and the workloads whose verdicts each can bear on.
#[derive(Clone, Debug, Default)]
pub(super) struct Notes(BTreeMap<NoteKind, BTreeMap<String, Vec<BearsOn>>>);

impl Notes {
    /// Adds a subject that bears on no verdict, and gives the list of what it bears on.
    pub fn add(&mut self, kind: impl Into<NoteKind>, subject: impl Display) -> &mut Vec<BearsOn> {
        self.0.entry(kind.into()).or_default().entry(subject.to_string()).or_default()
    }

    /// Adds a subject that bears on the requests from, through and to one workload.
    pub fn add_for(
        &mut self,
        workload: &Workload,
        kind: impl Into<NoteKind>,
        subject: impl Display,
    ) {
        self.add(kind, subject).push(BearsOn::Workload(workload.full_name()));
    }

    pub fn add_kinds(&mut self, builders: &[WorkloadBuilder]) {
        for WorkloadBuilder { workload, .. } in builders {
            if let Some(why) = &workload.unsupported {
                self.add(Omission::UnsupportedWorkload(why.as_str().into()), workload.full_name());
            } else if workload.kind_reason == injection::ASSUMED {
                self.add_for(workload, Assumption::InjectedSidecar, workload.full_name());
            }
        }
    }

    /// Adds what only the whole mesh shows. `declared` are the workloads that are in no manifest.
    pub fn finish(&mut self, mesh: &Mesh, input: &Input, declared: &[&Workload]) -> Vec<Note> {
        self.add_unattached(mesh, input, declared);
        self.add_policies(mesh, input);
        self.add_networking(mesh, input);
        self.add_simulated(mesh);

        let tags = input.objects.iter().filter_map(|object| istiod_version(object));
        for tag in tags.filter(|tag| tag.split('-').next() != Some(&ISTIO_VERSION.to_string())) {
            self.0.entry(Assumption::IstiodVersion(tag.into()).into()).or_default();
        }
        let declares_bare_name = || {
            let mut specs = input.cases.iter().flat_map(|case| &case.workloads);
            specs.any(|spec| spec.namespace.is_none() && !spec.key.contains('.'))
        };
        if !input.namespace_given && (input.namespace_used || declares_bare_name()) {
            let namespace = mesh.namespace.as_str().into();
            self.0.entry(Assumption::DefaultNamespace(namespace).into()).or_default();
        }
        if !input.trust_domain_given {
            let domain = mesh.config.trust_domain.as_str().into();
            self.0.entry(Assumption::TrustDomain(domain).into()).or_default();
        }
        let own = self.0.iter().map(|(kind, subjects)| Note::about(kind.clone(), subjects.keys()));
        let mut notes: Vec<_> = own.chain(input.notes.iter().cloned()).collect();
        notes.sort_by(|left, right| left.kind.cmp(&right.kind));
        notes.dedup();
        notes
    }

    /// A policy that selects nothing may be meant for a workload whose labels a case left out.
    fn add_unattached(&mut self, mesh: &Mesh, input: &Input, declared: &[&Workload]) {
        let mut by_namespace = HashMap::<&str, Vec<String>>::new();
        for workload in declared {
            by_namespace.entry(&workload.namespace).or_default().push(workload.full_name());
            by_namespace.entry(&mesh.config.root_namespace).or_default().push(workload.full_name());
        }
        let shared = |(namespace, names): (_, Vec<_>)| (namespace, BearsOn::any_of(names));
        let by_namespace: HashMap<_, _> = by_namespace.into_iter().map(shared).collect();
        for UnattachedPolicy { kind, meta, .. } in mesh.unattached_policies(input) {
            let workloads = by_namespace.get(meta.namespace.as_str()).cloned();
            self.add(Omission::SelectsNothing(kind), &meta.id).extend(workloads);
        }
    }

    fn add_policies(&mut self, mesh: &Mesh, input: &Input) {
        for workload in &mesh.workloads {
            let levels = mesh.attachments.peer_authentications(workload);
            for loser in levels.iter().flat_map(|level| level.iter().skip(1)) {
                self.add_for(workload, Assumption::OverriddenPeerAuthentication, &loser.meta.id);
            }
            for policy in &workload.policies {
                let name = policy.provider.as_ref().filter(|_| policy.action == Action::Custom);
                let provider = name.and_then(|name| mesh.provider(name));
                if let Some(provider) = provider
                    .filter(|provider| mesh.registry.named(provider.host()).next().is_none())
                {
                    self.add_for(workload, Assumption::ProviderService, &provider.service);
                }
                let mut conditions = policy.rules.iter().flat_map(|rule| &rule.when);
                if conditions.any(|when| matches!(when.attribute, Attribute::Experimental { .. })) {
                    self.add_for(workload, Assumption::ExperimentalCondition, &policy.meta.id);
                }
            }
        }
        // A probe whose verdict depends on one of these is unsupported.
        let modelled = input.objects.iter().filter(|object| {
            object.group().ends_with(".istio.io")
                && !matches!(object.typed, Typed::Other(_) | Typed::Unmodelled(_))
        });
        for meta in modelled.map(|object| object.meta()) {
            if meta.labels.contains_key("istio.io/rev") {
                self.add(Assumption::Revision, &meta.id);
            }
        }
    }

    fn add_networking(&mut self, mesh: &Mesh, input: &Input) {
        for object in &input.objects {
            if matches!(object.typed, Typed::Unmodelled(_)) {
                let reach = BearsOn::what_it_reaches(object);
                let kind = Omission::UnmodelledKind((*object.kind).into());
                self.add(kind, &object.meta().id).extend(reach);
            }
        }
        for object in &input.objects {
            let Typed::Route(route) = &object.typed else { continue };
            for rule in &route.http {
                let reach = || BearsOn::ReachOf(object.clone());
                for mirror in &rule.mirrors {
                    self.add(Omission::Mirrors, format!("{} to {mirror}", rule.origin))
                        .push(reach());
                }
                if matches!(rule.fault, Some(FaultInjection::AbortsSome)) {
                    self.add(Omission::PartialFaults, &rule.origin).push(reach());
                }
            }
        }
        for entry in input.service_entries.iter().filter(|entry| entry.selector.is_some()) {
            let namespace = BearsOn::Namespace(entry.meta.namespace.clone());
            self.add(Omission::EntrySelector, &entry.meta.id).push(namespace);
        }
        if input.service_entries.iter().any(|entry| !entry.addresses.is_empty()) {
            let hosts = mesh.workloads.iter().filter(|host| host.kind == WorkloadKind::External);
            for host in hosts.filter(|host| host.ip.is_none()) {
                self.add_for(host, Assumption::EntryAddresses, &host.name);
            }
        }
    }
}
