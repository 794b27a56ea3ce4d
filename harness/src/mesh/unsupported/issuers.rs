//! Several JWT rules for one issuer. The first that verifies a token decides what becomes of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Condition, Finder, OtherCallers, Traffic, Unsupported};
use crate::input::objects::{ObjectMeta, RequestAuthentication};
use crate::mesh::{Mesh, Workload};

/// Go's sort keeps the order of equal items only in a list that is no longer than this.
const MAX_SORTED_STABLY: usize = 12;

impl Finder<'_> {
    pub(super) fn reordered_jwt_rules(&mut self) {
        let why = "has one of two unlike rules for an issuer, and among more than twelve JWT rules istiod may put either first";
        let proxies = authentications_by_proxy(self.mesh)
            .filter(|(proxy, _)| proxy.jwt_rules.len() > MAX_SORTED_STABLY);
        for (proxy, policies) in proxies {
            for (issuer, meta) in issuers_in_dispute(&policies, |_| None) {
                let found = Unsupported {
                    traffic: Traffic { inbound: true, http_only: true, ..Traffic::default() },
                    condition: Condition::MayHaveTokenOf(issuer.into()),
                    ..Unsupported::of_shape("RequestAuthentication", meta, why)
                };
                self.add_for(found, OtherCallers::None, [proxy.id]);
            }
        }
    }
}

/// Of each view of a waypoint, and of each other proxy that has several JWT rules.
pub(super) fn authentications_by_proxy(
    mesh: &Mesh,
) -> impl Iterator<Item = (&Workload, Vec<&Arc<RequestAuthentication>>)> {
    let pods = mesh.workloads.iter().filter(|pod| pod.jwt_rules.len() > 1);
    let of_pods = pods.map(|pod| (pod, mesh.attachments.request_authentications(pod).collect()));
    let of_views = mesh.ambient.authentications.iter().map(Vec::from_iter);
    of_pods.chain(mesh.ambient.views.iter().zip(of_views))
}

/// The issuers whose tokens the objects of one `group` treat in different ways, with those objects.
pub(super) fn issuers_in_dispute<'a>(
    policies: &[&'a Arc<RequestAuthentication>],
    group: fn(&ObjectMeta) -> Option<&String>,
) -> impl Iterator<Item = (&'a str, &'a ObjectMeta)> + use<'a> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for policy in policies {
        for rule in &policy.rules {
            let key = (group(&policy.meta), &rule.issuer);
            groups.entry(key).or_default().push((rule, &policy.meta));
        }
    }
    let disputed = groups
        .into_values()
        .filter(|group| group.iter().any(|(rule, _)| !rule.has_same_effect(group[0].0)));
    disputed.flatten().map(|(rule, meta)| (rule.issuer.as_str(), meta))
}
