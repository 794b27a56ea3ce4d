//! Which object a document is, by API group and kind.

use std::sync::Arc;

use super::{MeshSettings, authentication, authorization, kubernetes, meta, networking};
use crate::input::objects::object::group_of;
use crate::input::objects::{Namespace, OwnerKind, Typed, Unmodelled};
use crate::input::yaml::Cursor;
use crate::model::Keyword;
use crate::model::source::{did_you_mean, is_slip, quoted};

const SECURITY: &str = "security.istio.io";
const NETWORKING: &str = "networking.istio.io";
const GATEWAY_API: &str = "gateway.networking.k8s.io";

const SECURITY_KINDS: &[&str] =
    &["AuthorizationPolicy", "PeerAuthentication", "RequestAuthentication"];

type Table = &'static [(&'static str, &'static [&'static str])];

/// The kinds that are read, by API group.
const READ: Table = &[
    (SECURITY, SECURITY_KINDS),
    (NETWORKING, &["DestinationRule", "ServiceEntry", "Sidecar", "Gateway"]),
    (GATEWAY_API, &["Gateway"]),
    ("", &["Pod", "Service", "Namespace", "ConfigMap"]),
    ("apps", &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]),
    ("batch", &["Job", "CronJob"]),
];

/// The kinds that can change a verdict in production, and are only reported.
const REPORTED: Table = &[
    (NETWORKING, &["VirtualService", "EnvoyFilter", "WorkloadEntry", "ProxyConfig"]),
    (GATEWAY_API, &["HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "UDPRoute"]),
    (GATEWAY_API, &["BackendTLSPolicy", "ListenerSet"]),
    ("gateway.networking.x-k8s.io", &["XListenerSet"]),
    ("", &["ReplicationController"]),
    ("apps.openshift.io", &["DeploymentConfig"]),
    ("extensions.istio.io", &["WasmPlugin", "TrafficExtension"]),
    ("install.istio.io", &["IstioOperator"]),
    ("networking.k8s.io", &["NetworkPolicy"]),
    (
        "policy.networking.k8s.io",
        &["AdminNetworkPolicy", "BaselineAdminNetworkPolicy", "ClusterNetworkPolicy"],
    ),
    ("cilium.io", &["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"]),
    ("projectcalico.org", &["NetworkPolicy", "GlobalNetworkPolicy"]),
    ("crd.projectcalico.org", &["NetworkPolicy", "GlobalNetworkPolicy"]),
    ("argoproj.io", &["Rollout"]),
];

const TOP_LEVEL: &[&str] = &["apiVersion", "kind", "metadata", "spec", "status"];

/// One of the kinds that matter here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectKind {
    group: &'static str,
    pub name: &'static str,
}

fn kinds(table: Table) -> impl Iterator<Item = ObjectKind> {
    table.iter().flat_map(|(group, names)| names.iter().map(|name| ObjectKind { group, name }))
}

impl ObjectKind {
    pub fn find(api_version: &str, kind: &str) -> Option<Self> {
        let group = group_of(api_version);
        kinds(READ).chain(kinds(REPORTED)).find(|known| known.name == kind && known.group == group)
    }

    /// A document's kind. One that only just misses a kind is reported: skipping it could drop a
    /// policy without a word.
    pub fn of(document: Cursor) -> Option<Self> {
        let (version, kind) = (document.get("apiVersion"), document.get("kind"));
        let (Some(version_text), Some(kind_text)) = (version.rendered(), kind.rendered()) else {
            report_if_incomplete(document);
            return None;
        };
        let found = Self::find(version_text, kind_text);
        let group = group_of(version_text);
        let fix = |kind: Self| format!("write `apiVersion: {}`", kind.api_version());
        let unknown_version =
            || format!("{} is not served as {}", quoted(kind_text), quoted(version_text));
        if let Some(found) = found {
            if found.is_security() && !matches!(&version_text[group.len()..], "/v1" | "/v1beta1") {
                version.report_with(unknown_version(), fix(found));
            }
        } else if let Some(meant) =
            kinds(READ).find(|known| known.name == kind_text && known.is_meant_by(group))
        {
            version.report_with(unknown_version(), fix(meant));
        } else {
            let near = |known: &Self| known.is_meant_by(group) && is_slip(kind_text, known.name);
            let help = match kinds(READ).find(near) {
                Some(meant) => did_you_mean(meant.name, [meant.name]),
                None if group == SECURITY => {
                    Some(format!("its kinds are {}", SECURITY_KINDS.join(", ")))
                }
                None => None,
            };
            kind.report_with(
                format!("unknown kind {} in {}", quoted(kind_text), quoted(version_text)),
                help?,
            );
        }
        found
    }

    /// Whether an object of this kind under `group` is a mistake rather than another project's.
    fn is_meant_by(self, group: &str) -> bool {
        let istio = self.group.ends_with(".istio.io");
        is_slip(group, self.group)
            || (group.is_empty() && (istio || matches!(self.group, "apps" | "batch")))
            || (istio && group.ends_with("istio.io"))
            || (self.group == "apps" && group == "extensions")
    }

    fn api_version(self) -> String {
        format!("{}/v1", self.group).trim_start_matches('/').into()
    }

    pub fn is_security(self) -> bool {
        self.group == SECURITY
    }

    /// Reads `document`, which goes in `namespace` if it names none. Any ConfigMap but the mesh's
    /// yields nothing.
    pub fn read(self, document: Cursor, namespace: &str) -> Option<Typed> {
        if self.name == "ConfigMap" {
            let name = document.peek("metadata").peek("name").as_text()?;
            let mesh = document.peek("data").peek("mesh").present()?;
            return (name == "istio" || name.starts_with("istio-")).then(|| {
                let meta = meta::read(document, self, namespace);
                Typed::MeshConfigMap(Arc::new((meta, MeshSettings::read_embedded(mesh))))
            });
        }
        if self.is_security() {
            document.only(TOP_LEVEL)
        } else {
            document.spelt(&[TOP_LEVEL, &["specs"]].concat()).unique()
        };
        let meta = meta::read(document, self, namespace);
        let spec = document.get("spec");
        Some(match self.name {
            "AuthorizationPolicy" => Typed::Policy(authorization::read(meta, document).into()),
            "PeerAuthentication" => {
                Typed::PeerAuthentication(authentication::peer(meta, document).into())
            }
            "RequestAuthentication" => {
                Typed::RequestAuthentication(authentication::request(meta, document).into())
            }
            "DestinationRule" => {
                Typed::DestinationRule(networking::destination_rule(meta, spec).into())
            }
            "ServiceEntry" => Typed::ServiceEntry(networking::service_entry(meta, spec).into()),
            "Sidecar" => Typed::Sidecar(networking::sidecar(meta, spec).into()),
            "Gateway" if self.group == NETWORKING => {
                Typed::Gateway(networking::gateway(meta, spec).into())
            }
            "Gateway" => Typed::KubernetesGateway(networking::api_gateway(meta, spec).into()),
            "Service" => Typed::Service(kubernetes::service(meta, spec).into()),
            "Namespace" => Typed::Namespace(Namespace { meta }.into()),
            name => match OwnerKind::from_keyword(name) {
                Some(kind) => Typed::PodOwner(kubernetes::pod_owner(meta, kind, document).into()),
                None => Typed::Unmodelled(Unmodelled { kind: name.into(), meta }.into()),
            },
        })
    }
}

/// Reports a document that lacks `apiVersion` or `kind` and yet is plainly one of ours.
fn report_if_incomplete(document: Cursor) {
    let near = |key| document.entries().find(|entry| is_slip(entry.name, key));
    let (version, kind) = (near("apiVersion"), near("kind"));
    let spec = document.get("spec");
    let ours = version
        .and_then(Cursor::as_text)
        .is_some_and(|version| group_of(version).ends_with(".istio.io"))
        || kind.and_then(Cursor::as_text).is_some_and(|text| {
            let has_body = near("metadata").or(near("spec")).is_some();
            kinds(READ).any(|known| known.name == text && (has_body || known.is_security()))
        })
        || (kind.is_none()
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
