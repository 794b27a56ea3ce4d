//! Which object a document is, by API group and kind.

use crate::input::objects::object::group_of;
use crate::input::yaml::Cursor;
use crate::model::source::{did_you_mean, is_slip, quoted};

const SECURITY: &str = "security.istio.io";
const NETWORKING: &str = "networking.istio.io";
const KUBERNETES_NETWORKING: &str = "networking.k8s.io";
const EXTENSIONS: &str = "extensions.istio.io";
const GATEWAY_API: &str = "gateway.networking.k8s.io";

type Table = &'static [(&'static str, &'static [&'static str])];

/// The kinds that are read, by API group.
const READ: Table = &[
    (SECURITY, &["AuthorizationPolicy", "PeerAuthentication", "RequestAuthentication"]),
    (NETWORKING, &["DestinationRule", "ServiceEntry", "Sidecar", "Gateway", "VirtualService"]),
    (GATEWAY_API, &["Gateway", "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "ReferenceGrant"]),
    ("", &["Pod", "Service", "Namespace", "ConfigMap"]),
    ("apps", &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]),
    ("batch", &["Job", "CronJob"]),
    ("argoproj.io", &["Rollout"]),
    (KUBERNETES_NETWORKING, &["NetworkPolicy"]),
];

/// The kinds that can change a verdict in production, and are only reported.
const REPORTED: Table = &[
    (NETWORKING, &["EnvoyFilter", "WorkloadEntry", "ProxyConfig"]),
    (GATEWAY_API, &["UDPRoute", "BackendTLSPolicy", "ListenerSet"]),
    ("gateway.networking.x-k8s.io", &["XListenerSet"]),
    ("", &["ReplicationController"]),
    ("apps.openshift.io", &["DeploymentConfig"]),
    (EXTENSIONS, &["WasmPlugin", "TrafficExtension"]),
    ("install.istio.io", &["IstioOperator"]),
    (
        "policy.networking.k8s.io",
        &["AdminNetworkPolicy", "BaselineAdminNetworkPolicy", "ClusterNetworkPolicy"],
    ),
    ("cilium.io", &["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"]),
    ("projectcalico.org", &["NetworkPolicy", "GlobalNetworkPolicy"]),
    ("crd.projectcalico.org", &["NetworkPolicy", "GlobalNetworkPolicy"]),
];

/// Kinds that do not matter here, and would otherwise pass for a slip.
const UNRELATED: Table = &[(NETWORKING, &["WorkloadGroup"]), (GATEWAY_API, &["BackendLBPolicy"])];

/// One of the kinds that matter here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectKind {
    group: &'static str,
    pub name: &'static str,
}

fn kinds(table: Table) -> impl Iterator<Item = ObjectKind> {
    table.iter().flat_map(|(group, names)| names.iter().map(|name| ObjectKind { group, name }))
}

fn known_kinds() -> impl Iterator<Item = ObjectKind> {
    kinds(READ).chain(kinds(REPORTED))
}

impl ObjectKind {
    /// A document's kind. One that only just misses a kind is reported: skipping it could drop a
    /// policy without a word.
    pub fn of(document: Cursor) -> Option<Self> {
        Self::named(document, "")
    }

    /// The kind of the items of a typed List, such as an AuthorizationPolicyList.
    pub fn of_items(list: Cursor) -> Option<Self> {
        Self::named(list, "List")
    }

    fn named(document: Cursor, suffix: &str) -> Option<Self> {
        let (version, kind) = (document.get("apiVersion"), document.get("kind"));
        let (Some(version_text), Some(kind_text)) = (version.rendered(), kind.rendered()) else {
            report_if_incomplete(document);
            return None;
        };
        if !(has_only(version, "./-") & has_only(kind, "-")) {
            return None;
        }
        let (group, name) = (group_of(version_text), kind_text.strip_suffix(suffix)?);
        let is_named = |known: &Self| known.name == name && known.group == group;
        let not_served = |meant: Self| {
            let version_name = meant.versions().first().unwrap_or(&"v1");
            let api_version = format!("{}/{version_name}", meant.group);
            version.report_with(
                format!("{} is not served as {}", quoted(kind_text), quoted(version_text)),
                format!("write `apiVersion: {}`", api_version.trim_start_matches('/')),
            );
        };
        if let Some(found) = known_kinds().find(is_named) {
            let (served, written) = (found.versions(), version_text.split_once('/'));
            if written.is_some_and(|(_, written)| !served.is_empty() && !served.contains(&written))
            {
                not_served(found);
            }
            // With no `/`, the whole text is a version of the core group.
            if written.is_none() && version_text != "v1" {
                not_served(found);
            }
            return Some(found);
        }
        if kinds(UNRELATED).any(|known| is_named(&known)) {
            return None;
        }
        // Of `Gateway` under a mistyped group, the nearer of its two groups is meant.
        let candidates =
            known_kinds().filter(|known| known.name == name && known.is_meant_by(group));
        if let Some(meant) = candidates.min_by_key(|known| strsim::osa_distance(known.group, group))
        {
            not_served(meant);
        } else if let Some(help) = help_for_unknown_kind(group, name) {
            let message = format!("unknown kind {} in {}", quoted(kind_text), quoted(version_text));
            kind.report_with(message, help);
        }
        None
    }

    /// Whether an object of this kind under `group` is a mistake rather than another project's.
    fn is_meant_by(self, group: &str) -> bool {
        let mut labels = group.split(['.', '-']);
        let is_istios = self.group.ends_with(".istio.io");
        // A custom resource's group has a dot, and those under k8s.io need Kubernetes' approval.
        !group.contains('.')
            || group.ends_with(".k8s.io")
            || group.ends_with(".istio.io")
            || is_slip(group, self.group)
            || (self.is_security() && group.starts_with("security."))
            || (is_istios && labels.any(|label| is_slip(label, "istio")))
            || (self.group == GATEWAY_API && group.starts_with("gateway.networking."))
    }

    /// The versions under which it is served, the usual one first. Empty where they are not checked.
    fn versions(self) -> &'static [&'static str] {
        match (self.group, self.name) {
            (SECURITY, _) => &["v1", "v1beta1"],
            (NETWORKING, "EnvoyFilter") => &["v1alpha3"],
            (NETWORKING, "ProxyConfig") => &["v1beta1"],
            (NETWORKING, _) => &["v1", "v1beta1", "v1alpha3"],
            (EXTENSIONS, _) => &["v1alpha1"],
            (GATEWAY_API, _) => &["v1", "v1beta1", "v1alpha2", "v1alpha3"],
            (KUBERNETES_NETWORKING, _) => &["v1"],
            _ => &[],
        }
    }

    pub fn is_security(self) -> bool {
        self.group == SECURITY
    }

    pub(super) fn is_of_kubernetes_networking(self) -> bool {
        self.group == KUBERNETES_NETWORKING
    }

    pub(super) fn is_istio_networking(self) -> bool {
        self.group == NETWORKING
    }
}

/// Reports an `apiVersion` or `kind` that no API server has, such as one in full-width letters.
fn has_only(name: Cursor, marks: &str) -> bool {
    let text = name.as_text().unwrap_or_default();
    let is_valid =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if !is_valid {
        name.report_with(
            format!("{} is not a valid {}", quoted(text), quoted(name.name)),
            "type it again in ASCII letters, with no spaces",
        );
    }
    is_valid
}

/// Nothing if the kind may well be another project's.
fn help_for_unknown_kind(group: &str, name: &str) -> Option<String> {
    let singular = name.strip_suffix("ies").map_or(name.into(), |stem| format!("{stem}y"));
    let is_near = |known: &ObjectKind| known.is_meant_by(group) && is_slip(&singular, known.name);
    if let Some(meant) = known_kinds().find(is_near) {
        return did_you_mean(meant.name, [meant.name]);
    }
    [SECURITY, NETWORKING, EXTENSIONS].contains(&group).then(|| {
        let in_group = known_kinds().chain(kinds(UNRELATED)).filter(|known| known.group == group);
        format!("its kinds are {}", in_group.map(|known| known.name).collect::<Vec<_>>().join(", "))
    })
}

/// Reports a document that lacks `apiVersion` or `kind` and yet is plainly one of ours.
fn report_if_incomplete(document: Cursor) {
    let near = |key| document.entries().find(|entry| is_slip(entry.name, key));
    let (version, kind) = (near("apiVersion"), near("kind"));
    let spec = document.get("spec");
    let ours =
        version.and_then(Cursor::as_text).is_some_and(|version| {
            version.contains(".istio.io") && !version.starts_with("install.")
        }) || kind.and_then(Cursor::as_text).is_some_and(|text| {
            let has_body = near("metadata").or(near("spec")).is_some();
            known_kinds().any(|known| known.name == text && (has_body || known.is_security()))
        }) || (kind.is_none()
            && ["action", "rules", "mtls", "jwtRules"]
                .iter()
                .any(|key| spec.peek(key).is_present()));
    if !ours {
        return;
    }
    for (key, found) in [("apiVersion", version), ("kind", kind)] {
        match found {
            Some(found) if found.name != key => found.unknown(&[key]),
            _ => _ = document.get(key).required(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manuals_export_fetches_every_kind_and_no_secret() {
        let manual = include_str!("../../../../../docs/getting-started.md");
        let patterns = manual.split(" -e '").skip(1).filter_map(|rest| rest.split('\'').next());
        let fetched = regex::RegexSet::new(patterns).unwrap();
        for ObjectKind { group, name } in known_kinds() {
            let name = name.to_lowercase();
            let stem = name.strip_suffix('y').filter(|_| name != "gateway");
            let plural = stem.map_or(format!("{name}s"), |stem| format!("{stem}ies"));
            let resource = format!("{plural}.{group}");
            assert!(fetched.is_match(resource.trim_end_matches('.')), "{resource}");
        }
        assert!(!fetched.is_match("secrets") && !fetched.is_match("pods.metrics.k8s.io"));
    }
}
