//! Which of a mesh's notes bear on the verdicts of some probes. Text output shows only those.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::input::objects::{Attribute, Constraint, Object};
use crate::mesh::builder::service_host;
use crate::mesh::{Mesh, Workload, WorkloadKind};
use crate::model::proxy_config::items;
use crate::model::{Assumption, Identity, Note, NoteKind, Omission, WorkloadId};

/// The workloads whose requests one subject of a note can change.
#[derive(Clone, Debug)]
pub(in crate::mesh) enum BearsOn {
    /// By its full name.
    Workload(String),
    AnyOf(Arc<HashSet<String>>),
    Namespace(String),
    /// Those that a route reaches.
    ReachOf(Arc<Object>),
}

impl BearsOn {
    pub(super) fn any_of(full_names: Vec<String>) -> Self {
        Self::AnyOf(Arc::new(full_names.into_iter().collect()))
    }

    /// For an object that is not modelled. The other such kinds need no note beside a verdict: a
    /// probe that one of them could change is unsupported.
    pub(super) fn what_it_reaches(object: &Arc<Object>) -> Option<Self> {
        let kind = &*object.kind;
        let is_route = kind == "UDPRoute" || kind.ends_with("ListenerSet");
        is_route.then(|| Self::ReachOf(object.clone()))
    }

    fn includes(&self, workload: &Workload, full_name: &str) -> bool {
        match self {
            Self::Workload(name) => name == full_name,
            Self::AnyOf(names) => names.contains(full_name),
            Self::Namespace(namespace) => *namespace == workload.namespace,
            Self::ReachOf(object) => reaches(object, workload),
        }
    }
}

fn reaches(object: &Object, workload: &Workload) -> bool {
    let (spec, namespace) = (&object.json()["spec"], &object.meta().namespace);
    let is_gateway = workload.kind == WorkloadKind::Gateway;
    match &*object.kind {
        "VirtualService" => {
            let gateways = || items(&spec["gateways"]);
            let mut hosts = items(&spec["hosts"]).filter_map(|host| host.as_str());
            let is_for_sidecars = gateways().len() == 0 || gateways().any(|name| name == "mesh");
            is_gateway && gateways().any(|name| name != "mesh")
                || is_for_sidecars
                    && hosts.any(|host| {
                        workload.serves(host) || workload.serves(&service_host(host, namespace))
                    })
        }
        _ => {
            let mut parents = spec.get("parentRef").into_iter().chain(items(&spec["parentRefs"]));
            parents.any(|parent| match parent["kind"].as_str() {
                Some("Service") => {
                    let namespace = parent["namespace"].as_str().unwrap_or(namespace);
                    workload.serves(&service_host(
                        parent["name"].as_str().unwrap_or_default(),
                        namespace,
                    ))
                }
                Some("ServiceEntry") => workload.kind == WorkloadKind::External,
                _ => is_gateway,
            })
        }
    }
}

impl Mesh {
    /// Whether the note assumes a trust domain, and no rule would mean something else in another.
    pub fn is_moot(&self, note: &Note) -> bool {
        let rules = self.policies.iter().flat_map(|policy| &policy.rules);
        matches!(note.kind, NoteKind::Assumed(Assumption::TrustDomain(_)))
            && !rules
                .flat_map(|rule| rule.constraints())
                .any(|constraint| self.reads_trust_domain(constraint))
    }

    /// ztunnel takes `cluster.local` as it is written.
    fn reads_trust_domain(&self, constraint: &Constraint) -> bool {
        depends_on_trust_domain(constraint)
            || self.ambient.is_used && constraint.attribute == Attribute::Principal
    }

    /// The notes that bear on requests among these workloads and from these identities, each with
    /// only the subjects that do.
    pub fn notes_on(
        &self,
        ids: &BTreeSet<WorkloadId>,
        identities: &HashSet<&Identity>,
    ) -> Vec<Note> {
        let with_waypoints =
            ids.iter().flat_map(|&id| self.waypoints_in_front_of(id).chain([&self[id]]));
        let workloads: Vec<_> =
            with_waypoints.map(|workload| (workload, workload.full_name())).collect();
        let constraints = || {
            let policies = workloads.iter().flat_map(|(workload, _)| &workload.policies);
            policies.flat_map(|policy| &policy.rules).flat_map(|rule| rule.constraints())
        };
        let bears = |kind: &NoteKind| match kind {
            NoteKind::Assumed(Assumption::TrustDomain(domain)) => {
                identities.iter().any(|identity| identity.trust_domain != *domain)
                    || constraints().any(|constraint| self.reads_trust_domain(constraint))
            }
            NoteKind::Assumed(Assumption::DefaultNamespace(namespace)) => {
                let of_workloads = workloads
                    .iter()
                    .filter(|(pod, _)| pod.kind != WorkloadKind::External)
                    .map(|(pod, _)| &*pod.namespace);
                let of_policies = self.policies.iter().map(|policy| &*policy.meta.namespace);
                let of_callers = identities.iter().map(|identity| &*identity.namespace);
                of_workloads.chain(of_policies).chain(of_callers).any(|other| other != &**namespace)
                    || constraints().any(names_a_namespace)
            }
            // A probe that one of these could change is unsupported, unless `ignore` lists it.
            NoteKind::Ignored(
                Omission::MeshSetting(_)
                | Omission::UnknownMeshSetting(_)
                | Omission::OtherMeshConfigMap { .. },
            ) => false,
            _ => true,
        };
        let narrowed = |note: &Note| {
            let Some(subjects) = self.note_subjects.0.get(&note.kind).filter(|all| !all.is_empty())
            else {
                return Some(note.clone());
            };
            let bears =
                |reach: &BearsOn| workloads.iter().any(|(pod, name)| reach.includes(pod, name));
            let bearing = subjects.iter().filter(|(_, reach)| reach.iter().any(bears));
            let note = Note::about(note.kind.clone(), bearing.map(|(subject, _)| subject));
            (!note.subjects.is_empty()).then_some(note)
        };
        self.notes.iter().filter(|note| bears(&note.kind)).filter_map(narrowed).collect()
    }
}

/// istiod puts the mesh's trust domain in place of `cluster.local` in a principal of five parts. See
/// `ReplaceTrustDomainAliases` in pilot/pkg/security/trustdomain/bundle.go.
fn depends_on_trust_domain(constraint: &Constraint) -> bool {
    let fits_any = |principal: &str| {
        principal == "*"
            || principal.starts_with("*/")
            || principal.starts_with("cluster.local/") && principal.split('/').count() == 5
    };
    match constraint.attribute {
        Attribute::TrustDomain => true,
        Attribute::Principal => {
            !constraint.values.iter().chain(&constraint.not_values).all(|value| fits_any(value))
        }
        _ => false,
    }
}

fn names_a_namespace(constraint: &Constraint) -> bool {
    use Attribute::{Namespace, Principal, ServiceAccount};
    matches!(constraint.attribute, Principal | Namespace | ServiceAccount)
        && constraint.values.iter().chain(&constraint.not_values).any(|value| value.as_str() != "*")
}
