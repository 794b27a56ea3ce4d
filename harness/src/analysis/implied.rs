//! Workloads for an input that has none: one for each selector.

use std::collections::{BTreeSet, HashSet};

use crate::input::case::{Case, PortSpec, RESERVED, WorkloadKind, WorkloadSpec};
use crate::input::load::Input;
use crate::input::objects::{Attachment, Attribute, Labels, ObjectMeta, PortProtocol, selects};
use crate::mesh::{GATEWAY_NAME_LABEL, Mesh, Workload};
use crate::model::source::{SourceFile, Span, Spanned};

const USUAL_PORT: u16 = 8080;

/// The pods that an object applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PolicyScope {
    pub namespace: String,
    pub labels: Labels,
    /// In the root namespace a selector reaches into every other.
    pub is_mesh_wide: bool,
}

impl PolicyScope {
    /// None for an object whose targets only a waypoint serves.
    pub fn of(meta: &ObjectMeta, attachment: &Attachment, root: &str) -> Vec<Self> {
        let scope =
            |labels, is_mesh_wide| Self { namespace: meta.namespace.clone(), labels, is_mesh_wide };
        if attachment.targets.is_empty() {
            return vec![scope(attachment.selector.clone(), meta.namespace == root)];
        }
        let gateways = attachment.targets.iter().filter(|target| target.kind == "Gateway");
        gateways
            .map(|gateway| scope([(GATEWAY_NAME_LABEL.into(), gateway.name.clone())].into(), false))
            .collect()
    }

    pub fn covers(&self, workload: &Workload) -> bool {
        self.holds(&workload.namespace, &workload.labels)
    }

    /// Whether a pod with these labels is in it.
    pub fn holds(&self, namespace: &str, labels: &Labels) -> bool {
        self.reaches(namespace) && selects(&self.labels, labels)
    }

    pub fn reaches(&self, namespace: &str) -> bool {
        self.is_mesh_wide || self.namespace == namespace
    }

    /// The pods that are in both, if there can be any.
    pub fn and(&self, other: &Self) -> Option<Self> {
        let home = if self.is_mesh_wide { other } else { self };
        let mut labels = self.labels.clone();
        let mut agrees = |(key, value): (&String, &String)| {
            labels.insert(key.clone(), value.clone()).is_none_or(|before| before == *value)
        };
        let overlap = self.reaches(&home.namespace)
            && other.reaches(&home.namespace)
            && other.labels.iter().all(&mut agrees);
        overlap.then(|| Self { labels, ..home.clone() })
    }

    /// `web-v1` for `{app: web, version: v1}`.
    fn name(&self) -> String {
        let words = self
            .labels
            .values()
            .flat_map(|value| value.split(|c: char| !c.is_ascii_alphanumeric()));
        let mut name =
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
        name.truncate(50);
        match name.trim_end_matches('-') {
            name if name.is_empty() || RESERVED.contains(&name) => "any-pod".into(),
            name => name.into(),
        }
    }
}

pub(crate) fn has_proxies(mesh: &Mesh) -> bool {
    let has = |workload: &Workload| {
        matches!(
            workload.kind,
            WorkloadKind::Sidecar | WorkloadKind::Ambient | WorkloadKind::Gateway
        ) || workload.unsupported.is_some()
    };
    mesh.workloads.iter().any(has)
}

/// Each security object's kind, metadata and scopes.
pub(crate) fn scopes(input: &Input) -> Vec<(&'static str, &ObjectMeta, Vec<PolicyScope>)> {
    let root = &input.config.root_namespace;
    let of =
        |kind, meta, attachment: &Attachment| (kind, meta, PolicyScope::of(meta, attachment, root));
    let peers = input.peer_authentications.iter().map(|peer| {
        let attachment = Attachment { selector: peer.selector.clone(), ..Attachment::default() };
        of("PeerAuthentication", &peer.meta, &attachment)
    });
    let requests = input.request_authentications.iter();
    (input
        .policies
        .iter()
        .map(|policy| of("AuthorizationPolicy", &policy.meta, &policy.attachment)))
    .chain(requests.map(|authentication| {
        of("RequestAuthentication", &authentication.meta, &authentication.attachment)
    }))
    .chain(peers)
    .collect()
}

/// Adds a workload for each scope to each input, and gives their entries. Each has port 8080 and
/// those that its policies name, which on a sidecar carry whatever is sent.
pub(crate) fn imply(scopes: &BTreeSet<PolicyScope>, inputs: &mut [Input]) -> Vec<WorkloadSpec> {
    let span = Span { file: SourceFile::new("<implied>", ""), line: 1, column: 1, width: 0 };
    let mut named_ports = Vec::new();
    for input in inputs.iter() {
        for policy in &input.policies {
            let on_port = policy.rules.iter().flat_map(|rule| rule.constraints());
            let values = on_port.filter(|constraint| constraint.attribute == Attribute::Port);
            let values = values
                .flat_map(|constraint| constraint.values.iter().chain(&constraint.not_values));
            let ports: Vec<u16> = values.filter_map(|value| value.parse().ok()).collect();
            if !ports.is_empty() {
                let scopes =
                    PolicyScope::of(&policy.meta, &policy.attachment, &input.config.root_namespace);
                named_ports.extend(scopes.into_iter().map(|scope| (scope, ports.clone())));
            }
        }
        for peer in input.peer_authentications.iter().filter(|peer| !peer.ports.is_empty()) {
            let (namespace, labels) = (peer.meta.namespace.clone(), peer.selector.clone());
            let scope = PolicyScope { namespace, labels, is_mesh_wide: false };
            named_ports.push((scope, peer.ports.keys().copied().collect()));
        }
    }

    let declared = inputs.iter().flat_map(|input| &input.pod_owners).map(|owner| &owner.meta);
    let mut taken: HashSet<_> =
        declared.map(|meta| format!("{}.{}", meta.name, meta.namespace)).collect();
    let spec = |scope: &PolicyScope| {
        let name = scope.name();
        let mut keys = (1..).map(|n| match n {
            1 => format!("{name}.{}", scope.namespace),
            _ => format!("{name}-{n}.{}", scope.namespace),
        });
        let key = keys.find(|key| taken.insert(key.clone())).unwrap_or_default();
        let is_gateway = scope.labels.contains_key(GATEWAY_NAME_LABEL);
        let protocol = if is_gateway { PortProtocol::Http } else { PortProtocol::Auto };
        let applies = |wider: &PolicyScope| wider.holds(&scope.namespace, &scope.labels);
        let named =
            named_ports.iter().filter(|(wider, _)| applies(wider)).flat_map(|named| &named.1);
        let numbers: BTreeSet<_> =
            named.copied().chain([USUAL_PORT]).filter(|number| *number != 0).collect();
        let port =
            |number| PortSpec { number, protocol, target: None, tls: None, span: span.clone() };
        WorkloadSpec {
            key: Spanned { value: key, span: span.clone() },
            kind: is_gateway.then_some(WorkloadKind::Gateway),
            namespace: None,
            labels: Some(scope.labels.clone()),
            service_account: None,
            ip: None,
            ports: Some(numbers.into_iter().map(port).collect()),
            status: None,
            trusted_proxies: None,
            impostor: None,
            chain: None,
            filters: None,
        }
    };
    let workloads: Vec<_> = scopes.iter().map(spec).collect();
    for input in inputs {
        let (workloads, span) = (workloads.clone(), span.clone());
        let (tokens, authorizers, requests, stats) = Default::default();
        input.cases.push(Case {
            description: None,
            workloads,
            tokens,
            authorizers,
            requests,
            stats,
            span,
        });
    }
    workloads
}
