//! Any Kubernetes object in the input, modelled or not.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value as Json;

use super::{
    AuthorizationPolicy, DestinationRule, Gateway, KubernetesGateway, MeshSettings, Namespace,
    ObjectMeta, PeerAuthentication, PodOwner, ReferenceGrant, RequestAuthentication, Route,
    Service, ServiceEntry, Sidecar,
};
use crate::input::yaml::{Cursor, StoredValue};
use crate::model::Text;

/// An object as kubectl would send it, beside its typed form. Two are equal when their JSON is.
pub(crate) struct Object {
    pub api_version: Text,
    pub kind: Text,
    pub typed: Typed,
    stored: StoredValue,
    json: OnceLock<Json>,
}

/// What the model reads of an object.
#[derive(Clone, Debug)]
pub(crate) enum Typed {
    Policy(Arc<AuthorizationPolicy>),
    PeerAuthentication(Arc<PeerAuthentication>),
    RequestAuthentication(Arc<RequestAuthentication>),
    DestinationRule(Arc<DestinationRule>),
    ServiceEntry(Arc<ServiceEntry>),
    Sidecar(Arc<Sidecar>),
    Gateway(Arc<Gateway>),
    KubernetesGateway(Arc<KubernetesGateway>),
    Route(Arc<Route>),
    ReferenceGrant(Arc<ReferenceGrant>),
    PodOwner(Arc<PodOwner>),
    Service(Arc<Service>),
    Namespace(Arc<Namespace>),
    NetworkPolicy(Arc<super::NetworkPolicy>),
    MeshConfigMap(Arc<(ObjectMeta, MeshSettings)>),
    /// Of a kind that can change a verdict in production. Only its metadata is read.
    Unmodelled(Box<ObjectMeta>),
    /// Only its metadata is read, and that is not checked. One that names no namespace gets the
    /// default, even if its kind has none.
    Other(Box<ObjectMeta>),
}

impl Object {
    /// `document` need not name its `api_version` and `kind`, as the items of a typed List do not.
    pub fn new(api_version: &str, kind: &str, typed: Typed, document: Cursor) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            typed,
            stored: document.store(),
            json: OnceLock::new(),
        }
    }

    /// Its API group, which is empty for Kubernetes' core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn meta(&self) -> &ObjectMeta {
        self.typed.meta()
    }

    /// The whole object, with no defaults filled in: `metadata.namespace` is there only if it is
    /// written. It may hold secrets.
    pub fn json(&self) -> &Json {
        self.json.get_or_init(|| {
            let mut json = self.stored.to_json();
            json["apiVersion"] = (*self.api_version).into();
            json["kind"] = (*self.kind).into();
            json
        })
    }
}

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        (&self.api_version, &self.kind) == (&other.api_version, &other.kind)
            && (self.stored.is_written_as(&other.stored) || self.json() == other.json())
    }
}

impl Eq for Object {}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.kind, self.meta().id, self.meta().span)
    }
}

impl Typed {
    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Policy(policy) => &policy.meta,
            Self::PeerAuthentication(policy) => &policy.meta,
            Self::RequestAuthentication(policy) => &policy.meta,
            Self::DestinationRule(rule) => &rule.meta,
            Self::ServiceEntry(entry) => &entry.meta,
            Self::Sidecar(sidecar) => &sidecar.meta,
            Self::Gateway(gateway) => &gateway.meta,
            Self::KubernetesGateway(gateway) => &gateway.meta,
            Self::Route(route) => &route.object.meta,
            Self::ReferenceGrant(grant) => &grant.meta,
            Self::PodOwner(owner) => &owner.meta,
            Self::Service(service) => &service.meta,
            Self::Namespace(namespace) => &namespace.meta,
            Self::NetworkPolicy(policy) => &policy.meta,
            Self::MeshConfigMap(config_map) => &config_map.0,
            Self::Unmodelled(meta) | Self::Other(meta) => meta,
        }
    }
}
