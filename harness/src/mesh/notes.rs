//! What was taken for granted and what was left unread: one sentence for each kind of thing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Display;

use super::builder::WorkloadBuilder;
use super::{Mesh, UnattachedPolicy, WorkloadKind, injection};
use crate::input::load::Input;
use crate::input::objects::{Action, Attribute};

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
    Overridden,
    Revision,
    EntryAddresses,
    ProviderService,
    Experimental,
    Unmodelled(String),
    Unsupported(String),
    Capture,
    ProxyProtocol,
    UnreadProxyConfig,
    UnknownTargetPort,
    HiddenServicePort,
    SubsetTls,
    EntrySelector,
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
                "where Services share a port number, all but one go by their container port"
            }
            Self::Overridden => {
                "of PeerAuthentications at one level the oldest counts, or with no timestamps the first by name; these do not"
            }
            Self::Revision => {
                "the workloads' istiod is of the revision that `istio.io/rev` names on"
            }
            Self::EntryAddresses => {
                "an external host with no `ip` is within the `addresses` of a ServiceEntry only if that names it"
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
            Self::HiddenServicePort => {
                "Service ports that cannot be called, as another Service has their number"
            }
            Self::SubsetTls => "the TLS settings of a DestinationRule's subsets",
            Self::EntrySelector => "the ports that a ServiceEntry's workloadSelector gives pods",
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

    pub fn add_kinds(&mut self, builders: &[WorkloadBuilder]) {
        for WorkloadBuilder { workload, .. } in builders {
            if let Some(why) = &workload.unsupported {
                self.add(Note::Unsupported(why.clone()), workload.full_name());
            } else if workload.kind_reason == injection::ASSUMED {
                self.add(Note::AssumedSidecar, workload.full_name());
            }
        }
    }

    /// The assumptions, and what was ignored.
    pub fn finish(mut self, mesh: &Mesh, input: &Input) -> (Vec<String>, Vec<String>) {
        self.add_policies(mesh, input);
        for rule in input.destination_rules.iter().filter(|it| it.has_subset_tls) {
            self.add(Note::SubsetTls, &rule.meta.id);
        }
        for entry in input.service_entries.iter().filter(|it| it.selects_pods) {
            self.add(Note::EntrySelector, &entry.meta.id);
        }
        if input.service_entries.iter().any(|it| !it.addresses.is_empty()) {
            for host in mesh
                .workloads
                .iter()
                .filter(|it| it.kind == WorkloadKind::External && it.ip.is_none())
            {
                self.add(Note::EntryAddresses, &host.name);
            }
        }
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
        for UnattachedPolicy { kind, meta, .. } in mesh.idle(input) {
            self.add(Note::SelectsNothing(kind), &meta.id);
        }
        let mut authorizing = HashSet::new();
        for workload in &mesh.workloads {
            authorizing.extend(workload.policies.iter().map(|it| &*it.meta.id));
            let levels = mesh.attachments.peer_authentications(workload);
            for loser in levels.iter().flat_map(|level| level.iter().skip(1)) {
                self.add(Note::Overridden, &loser.meta.id);
            }
        }
        let metas = (input.policies.iter().map(|it| &it.meta))
            .chain(input.peer_authentications.iter().map(|it| &it.meta))
            .chain(input.request_authentications.iter().map(|it| &it.meta))
            .chain(input.destination_rules.iter().map(|it| &it.meta))
            .chain(input.service_entries.iter().map(|it| &it.meta))
            .chain(input.sidecars.iter().map(|it| &it.meta));
        for meta in metas.filter(|meta| meta.labels.contains_key("istio.io/rev")) {
            self.add(Note::Revision, &meta.id);
        }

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
