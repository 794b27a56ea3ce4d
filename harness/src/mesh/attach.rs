//! Which policies reach a workload, and the mTLS mode that follows from them.

use std::sync::Arc;

use super::selectors::{SelectorIndex, oldest_first};
use super::{GATEWAY_NAME_LABEL, Mtls, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{
    Attachment, AuthorizationPolicy, Labels, MtlsMode, ObjectMeta, PeerAuthentication,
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
        let peers = oldest_first(&input.peer_authentications, |it| &it.meta);
        let sidecars = oldest_first(&input.sidecars, |it| &it.meta);
        Self {
            root: input.config.root_namespace.clone(),
            policies: Attached::new(&input.policies, |it| &it.meta, |it| &it.attachment),
            request_authentications: Attached::new(
                &input.request_authentications,
                |it| &it.meta,
                |it| &it.attachment,
            ),
            peer_authentications: SelectorIndex::new(
                peers
                    .iter()
                    .map(|it| (it.meta.namespace.as_str(), it.selector.clone(), it.clone())),
            ),
            sidecars: SelectorIndex::new(sidecars.iter().map(|it| {
                (it.meta.namespace.as_str(), it.selector.clone().unwrap_or_default(), it.clone())
            })),
        }
    }

    pub fn apply(&self, workload: &mut Workload) {
        workload.policies = self.policies.of(workload, &self.root).cloned().collect();
        workload.jwt_rules = self
            .request_authentications(workload)
            .flat_map(|it| it.rules.iter().cloned())
            .collect();
        workload.jwt_rules.sort_by(|left, right| left.issuer.cmp(&right.issuer));
        if workload.kind != WorkloadKind::Sidecar {
            return;
        }
        workload.mtls = self.mtls(workload);
        let sidecar = self.sidecar(&workload.namespace, &workload.labels);
        if let Some(sidecar) = sidecar.filter(|sidecar| !sidecar.ingress.is_empty()) {
            workload.inbound =
                sidecar.ingress.iter().rev().map(|it| (it.number, it.protocol)).collect();
        }
    }

    pub fn request_authentications(
        &self,
        workload: &Workload,
    ) -> impl Iterator<Item = &Arc<RequestAuthentication>> {
        self.request_authentications.of(workload, &self.root)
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
            within(&workload.namespace, labels).partition(|it| it.selector.is_empty());
        [within(&self.root, &no_labels).collect(), namespace, own]
    }

    /// Within a level only the oldest policy counts, even when it leaves the mode unset.
    fn mtls(&self, workload: &Workload) -> Mtls {
        let [.., own] = self.peer_authentications(workload).map(|level| level.first().copied());
        let inherited = self.namespace_mtls(&workload.namespace);
        let workload = own.and_then(|policy| policy.mode).unwrap_or(inherited);
        let ports = own.iter().flat_map(|policy| &policy.ports);
        let ports = ports.map(|(port, mode)| (*port, mode.unwrap_or(workload))).collect();
        Mtls { workload, ports }
    }

    pub fn namespace_mtls(&self, namespace: &str) -> MtlsMode {
        let mode = |within| self.peer_authentications.matching(within, &Labels::new()).next()?.mode;
        mode(namespace).or_else(|| mode(&self.root)).unwrap_or(MtlsMode::Permissive)
    }

    pub fn sidecar(&self, namespace: &str, labels: &Labels) -> Option<&Sidecar> {
        let own = self.sidecars.matching(namespace, labels).min_by_key(|it| it.selector.is_none());
        let root =
            || self.sidecars.matching(&self.root, &Labels::new()).find(|it| it.selector.is_none());
        own.or_else(root).map(Arc::as_ref)
    }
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
            selectors(attachment(object)).into_iter().map(move |it| (namespace, it, object.clone()))
        });
        Self { index: SelectorIndex::new(entries), attachment }
    }

    /// The root namespace's, then those of the workload's own.
    fn of<'s>(
        &'s self,
        workload: &Workload,
        root: &str,
    ) -> impl Iterator<Item = &'s Arc<T>> + use<'s, T> {
        let mut found = Vec::new();
        // An ambient pod has no proxy of its own, but policies still select it.
        if matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Gateway)
            || workload.unsupported.is_some()
        {
            if workload.namespace != root {
                // A selector in the root namespace reaches everywhere; a target never leaves home.
                let by_selector = |object: &&Arc<T>| (self.attachment)(object).targets.is_empty();
                found.extend(self.index.matching(root, &workload.labels).filter(by_selector));
            }
            found.extend(self.index.matching(&workload.namespace, &workload.labels));
            found.dedup_by(|left, right| Arc::ptr_eq(left, right));
        }
        found.into_iter()
    }
}

/// A Gateway target stands for the label of its pods. Other targets are for waypoints alone.
fn selectors(attachment: &Attachment) -> Vec<Labels> {
    if attachment.targets.is_empty() {
        return vec![attachment.selector.clone()];
    }
    (attachment.targets.iter())
        .filter(|target| target.kind == "Gateway" && target.group == "gateway.networking.k8s.io")
        .map(|target| Labels::from([(GATEWAY_NAME_LABEL.to_owned(), target.name.clone())]))
        .collect()
}
