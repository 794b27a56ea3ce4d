//! What differs between two inputs, and what is unchanged and so needs no search.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{PolicyScope, scopes};
use crate::input::load::Input;
use crate::input::objects::{
    Action, AuthorizationPolicy, ExtensionProvider, JwtRule, MeshConfig, Object, PolicyType, Route,
    Rule, Typed,
};
use crate::mesh::{Mesh, Workload};

/// An object before and after. It is absent where it is added or removed.
pub(super) type ObjectPair<'i> = [Option<&'i Object>; 2];

/// The objects that are not equal in two inputs.
pub(crate) struct Edits<'i> {
    pub(super) inputs: &'i [Input; 2],
    pub(super) objects: Vec<ObjectPair<'i>>,
}

impl<'i> Edits<'i> {
    pub fn new(inputs: &'i [Input; 2]) -> Self {
        // Objects with a `generateName` may share a name.
        let mut namesakes = BTreeMap::<_, [Vec<&Object>; 2]>::new();
        for (side, input) in inputs.iter().enumerate() {
            for object in &input.objects {
                let key = (object.group(), &object.kind, &object.meta().id);
                namesakes.entry(key).or_default()[side].push(object);
            }
        }
        let mut objects = Vec::new();
        for [old, new] in namesakes.values() {
            let pair = |index| [old, new].map(|side| side.get(index).copied());
            objects.extend((0..old.len().max(new.len())).map(pair).filter(|[old, new]| old != new));
        }
        Self { inputs, objects }
    }

    /// The objects of which more than labels, annotations or status is edited.
    pub(super) fn with_new_spec(&self) -> impl Iterator<Item = &'i Object> {
        let content = |object: &'i Object| (&object.json()["spec"], object.meta().created);
        let edited =
            self.objects.iter().filter(move |[old, new]| old.map(content) != new.map(content));
        edited.flatten().flatten().copied()
    }

    /// Each version of each route object that is added, removed or edited, after its side.
    pub(super) fn routes(&self) -> impl Iterator<Item = (usize, &'i Route)> {
        let content = |object: &'i Object| (&object.json()["spec"], object.meta().created);
        let edited =
            self.objects.iter().filter(move |[old, new]| old.map(content) != new.map(content));
        edited.flat_map(|pair| {
            (0..2).filter_map(|side| match &pair[side]?.typed {
                Typed::Route(route) => Some((side, &**route)),
                _ => None,
            })
        })
    }

    /// The scopes, in both inputs, of each security object that is added, removed or edited.
    pub fn security_objects(&self) -> BTreeMap<String, Vec<PolicyScope>> {
        let mut edited: HashSet<_> =
            self.with_new_spec().map(|object| (&*object.kind, &object.meta().id)).collect();
        let [old, new] = self.inputs.each_ref().map(|input| -> HashSet<_> {
            let dry_runs = input.policies.iter().filter(|policy| policy.dry_run);
            dry_runs.map(|policy| ("AuthorizationPolicy", &policy.meta.id)).collect()
        });
        edited.extend(old.symmetric_difference(&new));

        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for (kind, meta, scopes) in self.inputs.iter().flat_map(scopes) {
            if edited.contains(&(kind, &meta.id)) {
                changed.entry(format!("{kind} {}", meta.id)).or_default().extend(scopes);
            }
        }
        changed
    }

    /// Whether callers leave the mesh in the same way.
    pub(super) fn is_egress_unchanged(&self) -> bool {
        let steers_egress =
            |object: &Object| matches!(object.typed, Typed::Sidecar(_) | Typed::ServiceEntry(_));
        self.inputs[0].config.outbound == self.inputs[1].config.outbound
            && !self.with_new_spec().any(steers_egress)
    }

    /// Whether the mesh config, and all that steers a caller's connection, is the same.
    pub fn is_routing_unchanged(&self) -> bool {
        let has_routes = self.inputs.iter().any(Input::has_routes);
        let client_tls = |object: &'i Object| {
            let Typed::DestinationRule(rule) = &object.typed else { return None };
            let applies_to = (&rule.host, &rule.export_to, &rule.workload_selector);
            let policy = (rule.has_policy, &rule.tls, &rule.ports, &rule.passthrough);
            Some((applies_to, rule.meta.created, policy, has_routes.then_some(&rule.subsets)))
        };
        self.is_egress_unchanged()
            && is_same_config(self.inputs.each_ref().map(|input| &input.config))
            && self
                .objects
                .iter()
                .all(|[old, new]| old.and_then(client_tls) == new.and_then(client_tls))
    }
}

/// The providers are compared at the workloads that ask them.
fn is_same_config(configs: [&MeshConfig; 2]) -> bool {
    let [old, new] =
        configs.map(|config| MeshConfig { providers: BTreeMap::new(), ..config.clone() });
    old == new
}

/// The providers that a workload's enforced CUSTOM policies name, if istiod can use them.
pub(super) fn providers<'m>(
    mesh: &'m Mesh,
    workload: &'m Workload,
) -> Vec<Option<&'m ExtensionProvider>> {
    let enforced = workload.policies.iter().filter(|policy| !policy.dry_run);
    let names: BTreeSet<_> =
        enforced.flat_map(|policy| &policy.provider).map(|name| &name.value).collect();
    names.into_iter().map(|name| mesh.provider(name)).collect()
}

/// Whether a request that the same rules match fares the same at both versions of a workload.
pub(super) fn is_inbound_unchanged(meshes: [&Mesh; 2], [old, new]: [&Workload; 2]) -> bool {
    let [before, after] = [(meshes[0], old), (meshes[1], new)].map(|(mesh, workload)| {
        let mut enforced = workload.policies.iter().filter(|policy| is_enforced(policy));
        let has_allow = enforced.any(|policy| policy.action == Action::Allow);
        let providers = providers(mesh, workload).into_iter().map(|provider| {
            let is_reached = mesh.reaches_provider(workload, provider?);
            Some((ExtensionProvider { span: new.span.clone(), ..provider?.clone() }, is_reached))
        });
        let Workload { kind, identity, ip, ports, inbound, interception, mtls, status, .. } =
            workload;
        let Workload {
            trusted_proxies,
            client_cert_header,
            impostor,
            chain,
            filters,
            unsupported,
            ..
        } = workload;
        let filters = filters.as_ref().map(|file| &file.content);
        (
            (kind, identity, ip, ports, inbound, interception, mtls, status),
            (trusted_proxies, client_cert_header, impostor, chain, filters, unsupported),
            (has_allow, providers.collect::<Vec<_>>(), auto_mtls_inputs(mesh, workload)),
            mesh.network_standing(workload, PolicyType::Ingress),
        )
    });
    before == after
        && has_same_jwt_rules([old, new])
        && old.takes_tunnels() == new.takes_tunnels()
        && super::ambient::are_waypoints_unchanged(meshes, [old, new])
}

/// What a caller's sidecar goes by when it starts mTLS to the workload and checks its identity. For
/// a headless Service and for an impostor, that includes the other pods of the Service.
fn auto_mtls_inputs<'m>(mesh: &'m Mesh, workload: &'m Workload) -> impl PartialEq + use<'m> {
    let ports = workload.service_ports();
    let services = ports.filter_map(|port| mesh.registry.service_of(port));
    let shared = services.filter(|service| service.keeps_address || workload.impostor.is_some());
    let pods = shared.flat_map(|service| &service.endpoints).map(|pod| &mesh[pod.workload]);
    let pods: Vec<_> = pods.map(|pod| (&pod.identity, pod.has_istio_tls_mode())).collect();
    (workload.has_istio_tls_mode(), mesh.namespace_mtls(&workload.namespace), pods)
}

pub(super) fn has_same_jwt_rules([old, new]: [&Workload; 2]) -> bool {
    let is_same = |(old, new): (&JwtRule, &JwtRule)| {
        JwtRule { span: new.span.clone(), ..old.clone() } == *new
    };
    old.jwt_rules.len() == new.jwt_rules.len()
        && old.jwt_rules.iter().zip(&new.jwt_rules).all(is_same)
}

/// Whether two versions of a gateway hand the same request on.
pub(super) fn is_forwarding_unchanged([old, new]: [&Workload; 2]) -> bool {
    old.trusted_proxies == new.trusted_proxies
        && old.client_cert_header == new.client_cert_header
        && has_same_jwt_rules([old, new])
}

fn is_enforced(policy: &AuthorizationPolicy) -> bool {
    !policy.dry_run && policy.action != Action::Audit
}

/// The rules of a workload that can change a verdict.
pub(super) fn enforced_rules(
    workload: &Workload,
) -> impl Iterator<Item = (&AuthorizationPolicy, &Rule)> {
    let policies = workload.policies.iter().filter(|policy| is_enforced(policy));
    policies.flat_map(|policy| policy.rules.iter().map(move |rule| (&**policy, rule)))
}
