//! What loading yields.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Discovery, FilterOverride};
use crate::input::case::Case;
use crate::input::objects::{
    AuthorizationPolicy, DestinationRule, Gateway, KubernetesGateway, Labels, MeshConfig,
    Namespace, Object, ObjectName, PeerAuthentication, PodOwner, ReferenceGrant,
    RequestAuthentication, Route, Service, ServiceEntry, Sidecar, Typed,
};
use crate::model::source::Diagnostic;
use crate::model::{Note, Text};

/// Everything read for one case, or for one command on manifests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    /// For objects and workloads that name none.
    pub namespace: String,
    /// Whether a case or `--namespace` gave `namespace`.
    pub namespace_given: bool,
    /// Whether any object names no namespace, and so was put in `namespace`.
    pub namespace_used: bool,
    pub config: MeshConfig,
    /// What it hides from istiod is in `objects`, and in none of the typed lists.
    pub discovery: Discovery,
    /// Whether a mesh ConfigMap, `--mesh` or a case's `mesh` was read.
    pub config_given: bool,
    pub trust_domain_given: bool,
    /// The case documents among the input.
    pub cases: Vec<Case>,
    /// Every Kubernetes object, modelled or not, in the order read. The lists below share its
    /// typed forms.
    pub objects: Vec<Arc<Object>>,
    pub policies: Vec<Arc<AuthorizationPolicy>>,
    pub peer_authentications: Vec<Arc<PeerAuthentication>>,
    pub request_authentications: Vec<Arc<RequestAuthentication>>,
    pub destination_rules: Vec<Arc<DestinationRule>>,
    pub service_entries: Vec<Arc<ServiceEntry>>,
    pub sidecars: Vec<Arc<Sidecar>>,
    pub pod_owners: Vec<Arc<PodOwner>>,
    pub services: Vec<Arc<Service>>,
    pub namespaces: Vec<Arc<Namespace>>,
    pub network_policies: Vec<Arc<crate::input::objects::NetworkPolicy>>,
    pub gateways: Vec<Arc<Gateway>>,
    pub api_gateways: Vec<Arc<KubernetesGateway>>,
    pub routes: Vec<Arc<Route>>,
    /// Whether it is compared with an input that has routes.
    pub is_beside_routes: bool,
    pub reference_grants: Vec<Arc<ReferenceGrant>>,
    /// What `ignore` and `--ignore` name. The objects among those are not here.
    pub ignore: Vec<ObjectName>,
    /// The `filters` files, by the path as a workload writes it.
    pub filters: BTreeMap<String, Arc<FilterOverride>>,
    /// Settings and filters that can change a verdict and are not modelled.
    pub notes: Vec<Note>,
    /// Each source of `config` as written, in the order in which they are applied.
    pub mesh_settings: Vec<serde_json::Value>,
    /// How many documents were empty or held an unrelated object.
    pub skipped: usize,
    /// What Istio's admission would warn about.
    pub warnings: Vec<AdmissionMessage>,
    /// What Istio's admission would reject. Empty unless such objects were asked for.
    pub rejections: Vec<AdmissionMessage>,
}

impl Input {
    pub fn ignores(&self, name: &ObjectName) -> bool {
        self.ignore.iter().any(|entry| entry.covers(name))
    }

    /// Whether there is any route object. If there is none, a route is assumed for each `via`.
    pub fn has_routes(&self) -> bool {
        self.is_beside_routes
            || self.objects.iter().any(|object| matches!(object.typed, Typed::Route(_)))
    }

    /// Takes one of Istio's objects or a Service out of the typed ones.
    pub fn remove(&mut self, object: &Object) {
        self.edit(object, None);
    }

    /// Gives the typed form of one of Istio's objects, or of a Service, a `creationTimestamp`.
    pub fn set_created(&mut self, object: &Object, seconds: i64) {
        self.edit(object, Some(seconds));
    }

    fn edit(&mut self, object: &Object, created: Option<i64>) {
        let id = &object.meta().id;
        macro_rules! edit {
            ($list:ident) => {
                self.$list.retain_mut(|typed| {
                    if typed.meta.id == *id {
                        Arc::make_mut(typed).meta.created = created;
                    }
                    typed.meta.id != *id || created.is_some()
                })
            };
        }
        match &object.typed {
            Typed::Route(route) if created.is_none() => {
                self.routes.retain(|other| !Arc::ptr_eq(other, route))
            }
            Typed::ReferenceGrant(_) => edit!(reference_grants),
            Typed::Policy(_) => edit!(policies),
            Typed::PeerAuthentication(_) => edit!(peer_authentications),
            Typed::RequestAuthentication(_) => edit!(request_authentications),
            Typed::DestinationRule(_) => edit!(destination_rules),
            Typed::ServiceEntry(_) => edit!(service_entries),
            Typed::Sidecar(_) => edit!(sidecars),
            Typed::Gateway(_) => edit!(gateways),
            Typed::KubernetesGateway(_) => edit!(api_gateways),
            Typed::Service(_) => edit!(services),
            Typed::NetworkPolicy(_) => edit!(network_policies),
            _ => {}
        }
    }
}

/// What Istio's admission says of one object.
#[derive(Clone, Debug)]
pub(crate) struct AdmissionMessage {
    pub kind: &'static str,
    /// `NAMESPACE/NAME`.
    pub id: Text,
    /// The object's, for `meshverdict/ignore`.
    pub annotations: Arc<Labels>,
    pub diagnostic: Diagnostic,
}
