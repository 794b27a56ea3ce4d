//! What was taken for granted and what was left unread: one sentence for each kind of thing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;

use super::draft::Draft;
use super::{Kind, Mesh, injection};
use crate::istio::{Action, Attribute, Meta};
use crate::load::Input;

/// How many names a sentence lists before it counts the rest.
const LISTED: usize = 8;

/// Stands in the sentences that name the policies which reach none of the input's workloads.
pub(crate) const SELECTS_NOTHING: &str = "that selects no workload";

/// `a, b, c`, or the first few and how many more.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let listed: Vec<_> = names.by_ref().take(LISTED).map(|name| name.to_string()).collect();
    match names.count() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// In the order of the report.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Note {
    AssumedSidecar,
    AssumedGateway,
    Renamed,
    SharedServicePort,
    ProviderService,
    Experimental,
    Unmodelled(String),
    Unsupported(String),
    Capture,
    ProxyProtocol,
    UnreadProxyConfig,
    UnknownTargetPort,
    PortsFromCase,
    OtherGatewayClass,
    UnservedGateway,
    SelectsNothing(&'static str),
}

impl Note {
    fn is_assumption(&self) -> bool {
        *self <= Self::Experimental
    }

    fn sentence(&self, subjects: &BTreeSet<String>) -> String {
        let lead = match self {
            Self::AssumedSidecar => "a sidecar is injected where the Namespace is not in the input",
            Self::AssumedGateway => "istiod deploys a gateway for each Gateway-API Gateway",
            Self::Renamed => "workloads that share a name are told apart by kind",
            Self::SharedServicePort => {
                "of Services that share a port number, the workload's namesake is called, else the oldest"
            }
            Self::ProviderService => "the service of each authorization provider exists",
            Self::Experimental => {
                "no filter sets the metadata that `experimental.*` conditions read"
            }
            Self::Unmodelled(kind) => &format!("{kind} is not modelled"),
            Self::Unsupported(why) => why,
            Self::Capture => "annotations that route traffic around the sidecar",
            Self::ProxyProtocol => "gatewayTopology.proxyProtocol is not modelled",
            Self::UnreadProxyConfig => "the annotation proxy.istio.io/config could not be read",
            Self::UnknownTargetPort => "Service ports whose named targetPort the pod lacks",
            Self::PortsFromCase => {
                "a workload that is in no manifest takes its ports from the case, not from"
            }
            Self::OtherGatewayClass => "Gateways of a class that is not modelled",
            Self::UnservedGateway => "Gateways that no gateway workload serves",
            // Each is named, however many there are: any one of them may be a hole.
            Self::SelectsNothing(kind) => {
                let names: Vec<_> = subjects.iter().map(String::as_str).collect();
                return format!("{kind} {SELECTS_NOTHING}: {}", names.join(", "));
            }
        };
        format!("{lead}: {}", some_of(subjects))
    }
}

#[derive(Default)]
pub(super) struct Notes(BTreeMap<Note, BTreeSet<String>>);

impl Notes {
    pub fn add(&mut self, note: Note, subject: impl Display) {
        self.0.entry(note).or_default().insert(subject.to_string());
    }

    pub fn add_kinds(&mut self, drafts: &[Draft]) {
        for Draft { workload, .. } in drafts {
            if let Some(why) = &workload.unsupported {
                self.add(Note::Unsupported(why.clone()), workload.full_name());
            } else if workload.why == injection::ASSUMED {
                self.add(Note::AssumedSidecar, workload.full_name());
            }
        }
    }

    /// The assumptions, and what was ignored.
    pub fn finish(mut self, mesh: &Mesh, input: &Input) -> (Vec<String>, Vec<String>) {
        self.add_policies(mesh, input);
        for object in &input.unmodelled {
            self.add(Note::Unmodelled(object.kind.clone()), &object.meta.id);
        }

        let (mut assumptions, mut ignored) = (Vec::new(), input.ignored.clone());
        let declares_bare_name = || {
            let mut specs = input.cases.iter().flat_map(|case| &case.workloads);
            specs.any(|spec| spec.namespace.is_none() && !spec.key.contains('.'))
        };
        if !input.namespace_given && (input.namespace_used || declares_bare_name()) {
            assumptions.push(format!("what names no namespace is in namespace {}", mesh.namespace));
        }
        if !input.trust_domain_given {
            assumptions.push(format!("the trust domain is {}", mesh.config.trust_domain));
        }
        for (note, subjects) in &self.0 {
            let list = if note.is_assumption() { &mut assumptions } else { &mut ignored };
            list.push(note.sentence(subjects));
        }
        let mut said = HashSet::new();
        ignored.retain(|sentence| said.insert(sentence.clone()));
        (assumptions, ignored)
    }

    fn add_policies(&mut self, mesh: &Mesh, input: &Input) {
        let (mut authorizing, mut requesting, mut peering) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        for workload in &mesh.workloads {
            authorizing.extend(workload.policies.iter().map(|it| &*it.meta.id));
            requesting
                .extend(mesh.attachments.request_authentications(workload).map(|it| &*it.meta.id));
            if workload.kind == Kind::Sidecar || workload.unsupported.is_some() {
                let levels = mesh.attachments.peer_authentications(workload);
                peering.extend(levels.into_iter().flatten().map(|it| &*it.meta.id));
            }
        }
        let mut idle = |kind, used: &HashSet<&str>, all: &mut dyn Iterator<Item = &Meta>| {
            for meta in all.filter(|meta| !used.contains(&*meta.id)) {
                self.add(Note::SelectsNothing(kind), &meta.id);
            }
        };
        idle("AuthorizationPolicy", &authorizing, &mut input.policies.iter().map(|it| &it.meta));
        idle(
            "RequestAuthentication",
            &requesting,
            &mut input.request_authentications.iter().map(|it| &it.meta),
        );
        idle(
            "PeerAuthentication",
            &peering,
            &mut input.peer_authentications.iter().map(|it| &it.meta),
        );

        for policy in input.policies.iter().filter(|it| authorizing.contains(&*it.meta.id)) {
            let name = policy.provider.as_ref().filter(|_| policy.action == Action::Custom);
            if let Some(provider) = name.and_then(|name| mesh.provider(name)) {
                self.add(Note::ProviderService, &provider.service);
            }
            let mut conditions = policy.rules.iter().flat_map(|rule| &rule.when);
            if conditions.any(|it| matches!(it.attribute, Attribute::Experimental { .. })) {
                self.add(Note::Experimental, &policy.meta.id);
            }
        }
    }
}
