//! Workloads, and what applies to each: policies, mTLS mode, port protocol.

mod ambient;
mod attach;
mod builder;
mod destination_rules;
mod discover;
mod endpoints;
mod entry_endpoints;
mod gateways;
mod hosts;
mod injection;
mod interception;
mod kubernetes_state;
mod names;
mod network;
mod network_policies;
mod notes;
mod outbound_interception;
mod outbound_settings;
mod overlay;
mod pod_labels;
mod providers;
mod proxy_settings;
mod registry;
mod rival_entries;
mod routes;
mod scope;
mod selection;
mod selectors;
mod services;
mod stated_ports;
#[cfg(test)]
mod tests;
mod unread_workloads;
mod unsupported;
mod workload;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use ambient::{Ambient, HBONE_PORT};
pub(crate) use destination_rules::AppliedRule;
pub(crate) use gateways::AUTO_PASSTHROUGH;
pub(crate) use hosts::{covers, overlap, specificity, without_port};
pub(crate) use interception::PROXY_PORT;
pub(crate) use network::is_single;
pub(crate) use network_policies::{NetworkEnd, NetworkPolicies, NetworkStanding};
pub(crate) use outbound_settings::OutboundSettings;
pub(crate) use providers::provider_defect;
pub(crate) use registry::{Registry, Service};
pub(crate) use routes::{
    BoundHttp, BoundStream, MatchId, RouteSet, RouteTarget, Routes, ServerRoutes, VirtualHost,
};
pub(crate) use scope::{ProxyKind, ScopeChanges, SidecarScope};
pub(crate) use selection::UnattachedPolicy;
pub(crate) use unsupported::{Cause, Condition, Traffic, Unsupported, UnsupportedIndex};
pub(crate) use workload::*;

use self::attach::Attachments;
use self::builder::WorkloadBuilder;
use self::names::Names;
use self::notes::Notes;
use crate::input::load::{Discovery, Input};
use crate::input::objects::{
    AuthorizationPolicy, DestinationRule, ExtensionProvider, Labels, MeshConfig, MtlsMode, Object,
    ServiceEntry, Sidecar,
};
use crate::model::source::{Diagnostics, Span};
use crate::model::{Credentials, Network, Note, Text, WorkloadId};

/// The label by which a pod belongs to a Gateway-API Gateway.
pub(crate) const GATEWAY_NAME_LABEL: &str = "gateway.networking.k8s.io/gateway-name";

/// A cluster as istiod would see it.
#[derive(Clone, Debug)]
pub(crate) struct Mesh {
    pub config: MeshConfig,
    /// Where a bare workload name is looked up first.
    pub namespace: String,
    /// Indexed by [`WorkloadId`].
    pub workloads: Vec<Workload>,
    /// All of them, whether or not they select anything.
    pub policies: Vec<Arc<AuthorizationPolicy>>,
    /// Oldest first.
    pub destination_rules: Vec<Arc<DestinationRule>>,
    /// Oldest first.
    pub service_entries: Vec<Arc<ServiceEntry>>,
    /// The `Sidecar` resources, oldest first.
    pub sidecars: Vec<Arc<Sidecar>>,
    pub registry: Registry,
    pub routes: Routes,
    /// The Services that select none of the workloads.
    pub services_without_pods: Vec<Text>,
    pub network: Network,
    pub ambient: Ambient,
    /// The `status.podIP` of each Pod in the input.
    pub pod_ips: Vec<(std::net::IpAddr, WorkloadId)>,
    pub network_policies: NetworkPolicies,
    pub unsupported: UnsupportedIndex,
    /// Masks the usual credentials, and whatever is where a RequestAuthentication looks for a JWT.
    pub credentials: Credentials,
    pub notes: Vec<Note>,
    discovery: Discovery,
    note_subjects: Notes,
    names: Names,
    unread_objects: Vec<Arc<Object>>,
    attachments: Attachments,
    sources: kubernetes_state::Sources,
}

impl Mesh {
    /// Finds the workloads of the manifests, applies the cases' `workloads` to them, and works out
    /// what applies to each.
    pub fn build(input: &Input) -> Result<Self, Diagnostics> {
        let mut notes = Notes::default();
        let mut builders = discover::workloads(input, &mut notes);
        gateways::assume_deployments(&mut builders, input, &mut notes);
        overlay::apply(&mut builders, input, &mut notes)?;
        let is_ambient = ambient::enrolment::apply(&mut builders, input);
        builders.iter_mut().for_each(|builder| pod_labels::add_injected(&mut builder.workload));
        services::add_ports(&mut builders, input, &mut notes)?;
        gateways::add_servers(&mut builders, input, &mut notes);
        stated_ports::apply(&mut builders, input.has_routes())?;
        services::add_entry_protocols(&mut builders, input);
        notes.add_kinds(&builders);

        let attachments = Attachments::new(input);
        let sources = kubernetes_state::Sources::new(input, &builders);
        let declared: Vec<_> =
            (0..builders.len()).filter(|&index| builders[index].is_declared).collect();
        let pods: Vec<_> = builders.iter().map(|builder| builder.pod).collect();
        let pod_ips = builders
            .iter()
            .zip(0..)
            .flat_map(|(builder, id)| builder.pod_ips.iter().map(move |ip| (*ip, WorkloadId(id))))
            .collect();
        let mut workloads = Vec::with_capacity(builders.len());
        for WorkloadBuilder { mut workload, .. } in builders {
            workload.id = WorkloadId(workloads.len());
            if workload.kind != WorkloadKind::External
                && input.discovery.leaves_out(&workload.namespace)
            {
                services::hide_from_istiod(&mut workload);
            }
            attachments.apply(&mut workload);
            let sidecar = attachments.sidecar(&workload.namespace, &workload.labels);
            interception::apply(&mut workload, sidecar);
            workloads.push(workload);
        }
        let names = Names::assign(&mut workloads, &input.namespace);

        let service_entries = selectors::oldest_first(&input.service_entries, |entry| &entry.meta);
        let registry = Registry::new(&workloads, input, &service_entries);
        let routes = Routes::new(input, &registry, &mut workloads);
        let ambient = match is_ambient {
            true => Ambient::new(input, &mut workloads, (&registry, &attachments), &mut notes),
            false => Ambient::default(),
        };
        let mut mesh = Self {
            ambient,
            network_policies: NetworkPolicies::new(input, &workloads, &pods),
            network: network::build(&workloads, &registry),
            registry,
            routes,
            services_without_pods: services::without_pods(input, &workloads),
            unread_objects: unread_workloads::candidates(input, &workloads),
            credentials: (input.request_authentications.iter())
                .flat_map(|authentication| authentication.jwt_location_names())
                .collect(),
            pod_ips,
            config: input.config.clone(),
            namespace: input.namespace.clone(),
            workloads,
            policies: input.policies.clone(),
            destination_rules: selectors::oldest_first(&input.destination_rules, |rule| &rule.meta),
            service_entries,
            sidecars: selectors::oldest_first(&input.sidecars, |sidecar| &sidecar.meta),
            unsupported: UnsupportedIndex::default(),
            notes: Vec::new(),
            discovery: input.discovery.clone(),
            note_subjects: Notes::default(),
            names,
            attachments,
            sources,
        };
        mesh.add_allotted_addresses();
        mesh.unsupported = UnsupportedIndex::new(&mesh, input, &pods);
        let declared: Vec<_> = declared.into_iter().map(|index| &mesh.workloads[index]).collect();
        mesh.notes = notes.finish(&mesh, input, &declared);
        mesh.note_subjects = notes;
        Ok(mesh)
    }

    /// The `Sidecar` resource that governs a pod: the one that selects it, else its namespace's,
    /// else the root namespace's.
    pub fn sidecar_of(&self, namespace: &str, labels: &Labels) -> Option<&Sidecar> {
        self.attachments.sidecar(namespace, labels)
    }

    /// The mode of the mesh and namespace levels alone, which is what auto mTLS reads for a whole
    /// Service.
    pub fn namespace_mtls(&self, namespace: &str) -> MtlsMode {
        self.attachments.namespace_mtls(namespace)
    }

    /// A sidecar with no ports, known only by its labels. It is not in the mesh, so its `id`
    /// indexes nothing.
    pub fn anonymous(&self, namespace: &str, labels: Labels) -> Workload {
        let span = Span::of_argument("--labels", "");
        let mut workload = WorkloadBuilder::new(&self.config, namespace, "default", &span).workload;
        workload.id = WorkloadId(self.workloads.len());
        workload.labels = labels;
        pod_labels::add_injected(&mut workload);
        self.attachments.apply(&mut workload);
        workload
    }

    /// An ext_authz provider, if it is defined and istiod would accept it.
    pub fn provider(&self, name: &str) -> Option<&ExtensionProvider> {
        let is_undiscovered = |provider: &ExtensionProvider| {
            provider.namespace().is_some_and(|namespace| self.discovery.leaves_out(namespace))
        };
        let provider = self.config.providers.get(name)?;
        (provider_defect(provider).is_none()
            && !is_undiscovered(provider)
            && !self.has_short_name(provider)
            && !self.has_ambiguous_host(provider))
        .then_some(provider)
    }
}

impl Index<WorkloadId> for Mesh {
    type Output = Workload;

    fn index(&self, id: WorkloadId) -> &Workload {
        &self.workloads[id.0]
    }
}
