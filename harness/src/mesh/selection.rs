//! The security objects that reach a workload, and those that reach none.

use std::collections::HashSet;

use super::{Mesh, Workload, WorkloadKind};
use crate::input::load::Input;
use crate::input::objects::{Labels, ObjectMeta, PeerAuthentication, TargetRef};
use crate::model::source::Span;

/// A security object that selects no workload.
pub(crate) struct UnattachedPolicy<'i> {
    pub kind: &'static str,
    pub meta: &'i ObjectMeta,
    pub selector: &'i Labels,
    pub targets: &'i [TargetRef],
    /// Of its selector or targets, or else of its name.
    pub span: &'i Span,
}

impl Mesh {
    /// The AuthorizationPolicies, RequestAuthentications and PeerAuthentications of `input` that
    /// select no workload.
    pub fn unattached_policies<'i>(&self, input: &'i Input) -> Vec<UnattachedPolicy<'i>> {
        let mut used = HashSet::<*const ObjectMeta>::new();
        let at_waypoints = self.ambient.authentications.iter().flatten();
        used.extend(at_waypoints.map(|policy| std::ptr::from_ref(&policy.meta)));
        for workload in &self.workloads {
            used.extend(self.attached(workload).map(std::ptr::from_ref));
        }
        let policies = input
            .policies
            .iter()
            .map(|policy| ("AuthorizationPolicy", &policy.meta, &policy.attachment));
        let requests = (input.request_authentications.iter())
            .map(|policy| ("RequestAuthentication", &policy.meta, &policy.attachment));
        let attached = policies.chain(requests).map(|(kind, meta, attachment)| UnattachedPolicy {
            kind,
            meta,
            selector: &attachment.selector,
            targets: &attachment.targets,
            span: attachment.span.as_ref().unwrap_or(&meta.span),
        });
        let peers = input.peer_authentications.iter().map(|policy| UnattachedPolicy {
            kind: "PeerAuthentication",
            meta: &policy.meta,
            selector: &policy.selector,
            targets: &[],
            span: &policy.meta.span,
        });
        attached
            .chain(peers)
            .filter(|policy| !used.contains(&std::ptr::from_ref(policy.meta)))
            .collect()
    }

    /// Those that count for a sidecar: its own, its namespace's and the mesh's, in that order.
    pub fn peer_authentications_of(
        &self,
        workload: &Workload,
    ) -> impl Iterator<Item = &PeerAuthentication> + use<'_> {
        self.attachments
            .peer_authentications(workload)
            .into_iter()
            .rev()
            .filter_map(|level| level.first().copied())
    }

    fn attached<'s>(&'s self, workload: &'s Workload) -> impl Iterator<Item = &'s ObjectMeta> {
        let reads_peers = matches!(workload.kind, WorkloadKind::Sidecar | WorkloadKind::Ambient)
            || workload.unsupported.is_some();
        let peers = reads_peers.then(|| self.attachments.peer_authentications(workload));
        (workload.policies.iter().map(|policy| &policy.meta))
            .chain(self.attachments.request_authentications(workload).map(|policy| &policy.meta))
            .chain(peers.into_iter().flatten().flatten().map(|policy| &policy.meta))
    }
}
