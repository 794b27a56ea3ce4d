//! A document of a known kind, handed to that kind's reader.

use std::sync::Arc;

use super::{
    MeshSettings, ObjectKind, api_route, authentication, authorization, kubernetes, meta,
    networking, virtual_service,
};
use crate::input::objects::{Namespace, OwnerKind, RouteKind, RouteObject, Typed};
use crate::input::yaml::Cursor;
use crate::model::Keyword;

const TOP_LEVEL: &[&str] = &["apiVersion", "kind", "metadata", "spec", "status"];

impl ObjectKind {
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
        if self.is_security() || self.is_istio_networking() {
            document.only(TOP_LEVEL)
        } else {
            document.spelt(&[TOP_LEVEL, &["specs"]].concat()).unique()
        };
        let meta = meta::read(document, self, namespace);
        let spec = document.get("spec");
        if let Some(kind) = RouteKind::from_keyword(self.name) {
            let read =
                if self.is_istio_networking() { virtual_service::read } else { api_route::route };
            return Some(Typed::Route(read(RouteObject { kind, meta }.into(), spec).into()));
        }
        Some(match self.name {
            "ReferenceGrant" => {
                Typed::ReferenceGrant(api_route::reference_grant(meta, spec).into())
            }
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
            "Gateway" if self.is_istio_networking() => {
                Typed::Gateway(networking::gateway(meta, spec).into())
            }
            "Gateway" => Typed::KubernetesGateway(networking::api_gateway(meta, spec).into()),
            "Service" => Typed::Service(kubernetes::service(meta, spec).into()),
            "NetworkPolicy" if self.is_of_kubernetes_networking() => {
                Typed::NetworkPolicy(super::network_policy::read(meta, spec).into())
            }
            "Namespace" => Typed::Namespace(Namespace { meta }.into()),
            name => match owner_kind(name, spec) {
                Some(kind) => Typed::PodOwner(kubernetes::pod_owner(meta, kind, document).into()),
                None => Typed::Unmodelled(meta.into()),
            },
        })
    }
}

/// A Rollout with no template takes that of another object, which then stands for its pods.
fn owner_kind(name: &str, spec: Cursor) -> Option<OwnerKind> {
    let kind = OwnerKind::from_keyword(name)?;
    (kind != OwnerKind::Rollout || spec.peek("template").is_present()).then_some(kind)
}
