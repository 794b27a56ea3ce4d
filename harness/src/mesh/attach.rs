//! Which policies reach a workload, and the mTLS mode that follows from them.

use std::collections::HashSet;
use std::sync::Arc;

use super::ambient::{WAYPOINT_CLASS, strict};
use super::selectors::{SelectorIndex, age, oldest_first};
use super::{GATEWAY_NAME_LABEL, Mtls, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{
    Attachment, AuthorizationPolicy, JwtRule, Labels, MtlsMode, ObjectMeta, PeerAuthentication,
    RequestAuthentication, Sidecar,
};

/// Every object that chooses its workloads, indexed.
#[derive(Clone, Debug)]
pub(super) struct Attachments {
    root: String,
    policies: Attached<AuthorizationPolicy>,
    request_authentications: Attached<RequestAuthentication>,
    peer_authentications: SelectorIndex<Arc<PeerAuthentication>>,
    sidecars: SelectorIndex<Arc<Sidecar>>,
}

impl Attachments {
    pub fn new(input: &Input) -> Self {
        let peers = oldest_first(&input.peer_authentications, |policy| &policy.meta);
        let sidecars = oldest_first(&input.sidecars, |sidecar| &sidecar.meta);
        Self {
            root: input.config.root_namespace.clone(),
            policies: Attached::new(
                &input.policies,
                |policy| &policy.meta,
                |policy| &policy.attachment,
            ),
            request_authentications: Attached::new(
                &input.request_authentications,
                |policy| &policy.meta,
                |policy| &policy.attachment,
            ),
            peer_authentications: SelectorIndex::new(peers.iter().map(|policy| {
                (policy.meta.namespace.as_str(), policy.selector.clone(), policy.clone())
            })),
            sidecars: SelectorIndex::new(sidecars.iter().map(|sidecar| {
                (
                    sidecar.meta.namespace.as_str(),
                    sidecar.selector.clone().unwrap_or_default(),
                    sidecar.clone(),
                )
            })),
        }
    }

    pub fn apply(&self, workload: &mut Workload) {
        workload.policies = self.policies.of(workload, &self.root).cloned().collect();
        if workload.kind == WorkloadKind::Ambient {
            // istiod attaches a policy with `selector: {}` to no pod, and sends ztunnel no
            // RequestAuthentication.
            workload.policies.retain(|policy| {
                let Attachment { selector, targets, span } = &policy.attachment;
                targets.is_empty() && (span.is_none() || !selector.is_empty())
            });
            let levels = self.peer_authentications(workload).map(|level| level.first().copied());
            workload.mtls = strict::mtls(levels, self.mtls(workload), &self.root);
            return;
        }
        workload.jwt_rules = self.jwt_rules(workload, self.request_authentications(workload));
        if workload.kind != WorkloadKind::Sidecar {
            return;
        }
        workload.mtls = self.mtls(workload);
        // A `Sidecar` resource's ingress listeners replace all the ports that Services give the
        // inbound listener. See `buildInboundChainConfigs` in
        // istio/pilot/pkg/networking/core/listener_inbound.go.
        let sidecar = self.sidecar(&workload.namespace, &workload.labels);
        if let Some(sidecar) = sidecar.filter(|sidecar| !sidecar.ingress.is_empty()) {
            workload.inbound = sidecar
                .ingress
                .iter()
                .rev()
                .map(|listener| (listener.number, listener.protocol))
                .collect();
        }
    }

    /// Gives a waypoint the policies of the calls to one service, or else to pods. Returns the
    /// RequestAuthentications among them.
    pub fn apply_to_waypoint(
        &self,
        waypoint: &mut Workload,
        served: Option<Served>,
    ) -> Vec<Arc<RequestAuthentication>> {
        let gateway = waypoint.labels.get(GATEWAY_NAME_LABEL).map_or("", String::as_str);
        let class = Served { kind: "GatewayClass", namespace: &self.root, name: WAYPOINT_CLASS };
        let own = Served { kind: "Gateway", namespace: &waypoint.namespace, name: gateway };
        let targets = Vec::from_iter([class, own].into_iter().chain(served));
        let (policies, authentications) =
            (self.policies.aimed_at(&targets), self.request_authentications.aimed_at(&targets));
        let jwt_rules = self.jwt_rules(waypoint, authentications.iter());
        (waypoint.policies, waypoint.jwt_rules) = (policies, jwt_rules);
        authentications
    }

    pub fn has_policy_for(&self, served: Served) -> bool {
        !self.policies.aimed_at(&[served]).is_empty()
            || !self.request_authentications.aimed_at(&[served]).is_empty()
    }

    pub fn request_authentications(
        &self,
        workload: &Workload,
    ) -> impl Iterator<Item = &Arc<RequestAuthentication>> {
        self.request_authentications.of(workload, &self.root)
    }

    /// Pooled, and sorted by issuer. Of one issuer's rules, those of the proxy's own namespace come
    /// first, then the root namespace's, then a served Service's. See `getConfigsForWorkload` in
    /// istio/pilot/pkg/model/authentication.go.
    fn jwt_rules<'a>(
        &self,
        proxy: &Workload,
        policies: impl Iterator<Item = &'a Arc<RequestAuthentication>>,
    ) -> Vec<JwtRule> {
        let mut policies = Vec::from_iter(policies);
        policies.sort_by_key(|policy| {
            let namespace = &policy.meta.namespace;
            (*namespace != proxy.namespace, *namespace != self.root, age(&policy.meta))
        });
        let mut rules = Vec::from_iter(policies.iter().flat_map(|policy| policy.rules.clone()));
        rules.sort_by(|left, right| left.issuer.cmp(&right.issuer));
        rules
    }

    /// By level (mesh, namespace, workload), those that reach a sidecar, oldest first.
    pub fn peer_authentications(&self, workload: &Workload) -> [Vec<&PeerAuthentication>; 3] {
        let within = |namespace, labels| {
            self.peer_authentications.matching(namespace, labels).map(Arc::as_ref)
        };
        let no_labels = Labels::new();
        // A selector in the root namespace is ignored, even for the pods that live there.
        let labels = if workload.namespace == self.root { &no_labels } else { &workload.labels };
        let (namespace, own) =
            within(&workload.namespace, labels).partition(|policy| policy.selector.is_empty());
        [within(&self.root, &no_labels).collect(), namespace, own]
    }

    /// At each level (mesh, namespace, workload) only the oldest PeerAuthentication counts, even if
    /// it leaves the mode unset. An unset mode comes from the level above, and PERMISSIVE is the
    /// default. See `ComposePeerAuthentication` in istio/pilot/pkg/security/authn/policy_applier.go.
    fn mtls(&self, workload: &Workload) -> Mtls {
        let [.., own] = self.peer_authentications(workload).map(|level| level.first().copied());
        let inherited = self.namespace_mtls(&workload.namespace);
        let workload = own.and_then(|policy| policy.mode).unwrap_or(inherited);
        let ports = own.iter().flat_map(|policy| &policy.ports);
        let ports = ports.map(|(port, mode)| (*port, mode.unwrap_or(workload))).collect();
        Mtls { workload, ports, ztunnel_policy: None }
    }

    pub fn namespace_mtls(&self, namespace: &str) -> MtlsMode {
        let mode = |within| self.peer_authentications.matching(within, &Labels::new()).next()?.mode;
        mode(namespace).or_else(|| mode(&self.root)).unwrap_or(MtlsMode::Permissive)
    }

    /// One `Sidecar` resource applies to a pod: the oldest that selects it, else its namespace's
    /// own, else the root namespace's. See `doGetSidecarScope` in
    /// istio/pilot/pkg/model/push_context.go.
    pub fn sidecar(&self, namespace: &str, labels: &Labels) -> Option<&Sidecar> {
        let own = self
            .sidecars
            .matching(namespace, labels)
            .min_by_key(|sidecar| sidecar.selector.is_none());
        let root = || {
            self.sidecars
                .matching(&self.root, &Labels::new())
                .find(|sidecar| sidecar.selector.is_none())
        };
        own.or_else(root).map(Arc::as_ref)
    }
}

/// An object that `targetRefs` can name from its own namespace.
#[derive(Clone, Copy)]
pub(super) struct Served<'a> {
    pub kind: &'static str,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// Objects that attach by a selector or by `targetRefs`.
#[derive(Clone, Debug)]
struct Attached<T> {
    index: SelectorIndex<Arc<T>>,
    attachment: fn(&T) -> &Attachment,
}

impl<T> Attached<T> {
    fn new(
        objects: &[Arc<T>],
        meta: fn(&T) -> &ObjectMeta,
        attachment: fn(&T) -> &Attachment,
    ) -> Self {
        let objects = oldest_first(objects, meta);
        let entries = objects.iter().flat_map(|object| {
            let namespace = meta(object).namespace.as_str();
            selectors(attachment(object))
                .into_iter()
                .map(move |selector| (namespace, selector, object.clone()))
        });
        Self { index: SelectorIndex::new(entries), attachment }
    }

    /// The objects of the root namespace that apply, then those of the workload's namespace. See
    /// `ListAuthorizationPolicies` in istio/pilot/pkg/model/authorization.go.
    fn of<'s>(
        &'s self,
        workload: &Workload,
        root: &str,
    ) -> impl Iterator<Item = &'s Arc<T>> + use<'s, T> {
        let mut found = Vec::new();
        if matches!(
            workload.kind,
            WorkloadKind::Sidecar | WorkloadKind::Gateway | WorkloadKind::Ambient
        ) || workload.unsupported.is_some() && workload.kind != WorkloadKind::Waypoint
        {
            if workload.namespace != root {
                // A selector in the root namespace applies to every namespace, but `targetRefs`
                // apply only within the object's own.
                let by_selector = |object: &&Arc<T>| (self.attachment)(object).targets.is_empty();
                found.extend(self.index.matching(root, &workload.labels).filter(by_selector));
            }
            found.extend(self.index.matching(&workload.namespace, &workload.labels));
            found.dedup_by(|left, right| Arc::ptr_eq(left, right));
        }
        found.into_iter()
    }

    /// A waypoint reads only `targetRefs`. See `ShouldAttachPolicy` in
    /// istio/pilot/pkg/model/policyattachment.go.
    fn aimed_at(&self, targets: &[Served]) -> Vec<Arc<T>> {
        let mut seen = HashSet::new();
        let found = targets.iter().flat_map(|target| {
            self.index.matching(target.namespace, &target_label(target.kind, target.name))
        });
        found
            .filter(|object| {
                !(self.attachment)(object).targets.is_empty() && seen.insert(Arc::as_ptr(object))
            })
            .cloned()
            .collect()
    }
}

fn selectors(attachment: &Attachment) -> Vec<Labels> {
    if attachment.targets.is_empty() {
        return vec![attachment.selector.clone()];
    }
    let supported = attachment.targets.iter().filter(|target| target.is_supported());
    supported.map(|target| target_label(&target.kind, &target.name)).collect()
}

/// A `targetRefs` entry for a Gateway selects the pods that are labelled with that Gateway's name.
/// Entries of other kinds apply only to waypoints, and get a key that no pod can have.
fn target_label(kind: &str, name: &str) -> Labels {
    let key =
        if kind == "Gateway" { GATEWAY_NAME_LABEL.to_owned() } else { format!("target {kind}") };
    Labels::from([(key, name.to_owned())])
}
