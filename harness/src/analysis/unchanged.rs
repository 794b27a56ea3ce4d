//! What is the same on both sides, and so needs no search.
//!
//! Most things are compared by their debug form with the places blanked, so that a field added
//! later counts without anyone having to remember this file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use crate::input::load::Input;
use crate::input::objects::{
    Action, Attachment, Attribute, AuthorizationPolicy, Constraint, DestinationRule, JwtRule,
    Labels, ObjectMeta, PeerAuthentication, RequestAuthentication, Rule, ServiceEntry, Sidecar,
};
use crate::mesh::{Mesh, Workload};
use crate::model::source::{SourceFile, Span, Spanned};
use crate::model::{Text, WorkloadId};

static NOWHERE: LazyLock<Span> =
    LazyLock::new(|| Span { file: SourceFile::new("", ""), line: 0, column: 0, width: 0 });

fn alike<T: Copy, D: Debug>([old, new]: [T; 2], view: impl Fn(T) -> D) -> bool {
    format!("{:?}", view(old)) == format!("{:?}", view(new))
}

fn meta(meta: &ObjectMeta) -> ObjectMeta {
    let (labels, annotations) = Default::default();
    ObjectMeta { span: NOWHERE.clone(), labels, annotations, ..meta.clone() }
}

fn jwt_rules(rules: &[JwtRule]) -> Vec<JwtRule> {
    rules.iter().map(|rule| JwtRule { span: NOWHERE.clone(), ..rule.clone() }).collect()
}

fn attachment(attachment: &Attachment) -> Attachment {
    Attachment { span: None, ..attachment.clone() }
}

/// Whether callers leave the mesh in the same way.
pub(crate) fn leaves_alike(meshes: [&Mesh; 2]) -> bool {
    alike(meshes, |mesh| {
        let sidecars =
            mesh.sidecars.iter().map(|it| Sidecar { meta: meta(&it.meta), ..Sidecar::clone(it) });
        let entries = (mesh.service_entries.iter())
            .map(|it| ServiceEntry { meta: meta(&it.meta), ..ServiceEntry::clone(it) });
        (mesh.config.outbound, sidecars.collect::<Vec<_>>(), entries.collect::<Vec<_>>())
    })
}

/// Whether the mesh config, and all that steers a caller's connection, is the same.
pub(crate) fn routes_alike(meshes: [&Mesh; 2]) -> bool {
    leaves_alike(meshes)
        && alike(meshes, |mesh| {
            let mut config = mesh.config.clone();
            config.providers.values_mut().for_each(|provider| provider.span = NOWHERE.clone());
            let rules = (mesh.destination_rules.iter())
                .map(|it| DestinationRule { meta: meta(&it.meta), ..DestinationRule::clone(it) });
            (config, rules.collect::<Vec<_>>())
        })
}

/// Whether a request that the same rules match fares the same at both.
pub(crate) fn fronts_alike(workloads: [&Workload; 2]) -> bool {
    // Whether an impostor gets away with it depends on the Service's other endpoints.
    workloads.iter().all(|it| it.impostor.is_none())
        && alike(workloads, |workload| {
            let enforced = || workload.policies.iter().filter(|policy| !policy.dry_run);
            let has_allow = enforced().any(|policy| policy.action == Action::Allow);
            let providers: BTreeSet<_> =
                enforced().flat_map(|it| &it.provider).map(|it| &it.value).collect();
            let front = Workload {
                id: WorkloadId(0),
                short_name: Text::default(),
                labels: Labels::new(),
                policies: Vec::new(),
                jwt_rules: jwt_rules(&workload.jwt_rules),
                span: NOWHERE.clone(),
                ..workload.clone()
            };
            (has_allow, providers, front)
        })
}

/// Whether two gateways hand the same request on.
pub(crate) fn forwards_alike(gateways: [&Workload; 2]) -> bool {
    alike(gateways, |it| (jwt_rules(&it.jwt_rules), it.trusted_proxies))
}

/// What a rule means, wherever it is written and whatever its policy is called.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct RuleKey<'m> {
    effect: (Action, bool, Option<&'m str>),
    /// The home of a service account that names none.
    namespace: &'m str,
    parts: [Vec<Vec<Condition<'m>>>; 3],
}

type Condition<'m> = (&'m Attribute, [Vec<&'m str>; 2]);

impl<'m> RuleKey<'m> {
    pub fn of(policy: &'m AuthorizationPolicy, rule: &'m Rule) -> Self {
        let texts =
            |values: &'m Vec<Spanned<String>>| values.iter().map(|it| it.as_str()).collect();
        let term = |constraints: &'m [Constraint]| {
            constraints
                .iter()
                .map(|it| (&it.attribute, [&it.values, &it.not_values].map(texts)))
                .collect()
        };
        let [from, to] = [&rule.from, &rule.to]
            .map(|clauses| clauses.iter().map(|clause| term(&clause.constraints)).collect());
        Self {
            effect: (policy.action, policy.dry_run, policy.provider.as_ref().map(|it| it.as_str())),
            namespace: &policy.meta.namespace,
            parts: [from, to, vec![term(&rule.when)]],
        }
    }

    fn all(policy: &'m AuthorizationPolicy) -> impl Iterator<Item = Self> {
        policy.rules.iter().map(move |rule| Self::of(policy, rule))
    }
}

/// The rules that can change a verdict and that only one of the two has.
pub(crate) fn differing_rules(workloads: [Option<&Workload>; 2]) -> HashSet<RuleKey<'_>> {
    let [old, mut new] = workloads.map(|workload| -> HashSet<_> {
        let policies = workload.into_iter().flat_map(|workload| &workload.policies);
        let enforced = policies.filter(|it| !it.dry_run && it.action != Action::Audit);
        enforced.flat_map(|policy| RuleKey::all(policy)).collect()
    });
    for rule in old {
        if !new.remove(&rule) {
            new.insert(rule);
        }
    }
    new
}

/// The kind and id of each security object that is not on both sides alike.
pub(crate) fn edited_objects(inputs: [&Input; 2]) -> HashSet<(&'static str, &Text)> {
    let policies = edited(
        inputs.map(|it| &it.policies),
        |it| &it.meta,
        |[old, new]| {
            (old.action, old.dry_run) == (new.action, new.dry_run)
                && old.attachment.selector == new.attachment.selector
                && alike([old, new], |it| &it.attachment.targets)
                && RuleKey::all(old).eq(RuleKey::all(new))
        },
    );
    let peers = edited(
        inputs.map(|it| &it.peer_authentications),
        |it| &it.meta,
        |both| alike(both, |it| PeerAuthentication { meta: meta(&it.meta), ..it.clone() }),
    );
    let requests = edited(
        inputs.map(|it| &it.request_authentications),
        |it| &it.meta,
        |both| {
            alike(both, |it| RequestAuthentication {
                meta: meta(&it.meta),
                attachment: attachment(&it.attachment),
                rules: jwt_rules(&it.rules),
            })
        },
    );
    let kinds = [
        ("AuthorizationPolicy", policies),
        ("PeerAuthentication", peers),
        ("RequestAuthentication", requests),
    ];
    kinds.into_iter().flat_map(|(kind, ids)| ids.into_iter().map(move |id| (kind, id))).collect()
}

fn edited<'i, T>(
    [old, new]: [&'i Vec<Arc<T>>; 2],
    meta: fn(&T) -> &ObjectMeta,
    is_same: impl Fn([&'i T; 2]) -> bool,
) -> Vec<&'i Text> {
    let (mut left, mut ids) = (HashMap::new(), Vec::new());
    for object in old {
        // Objects with a `generateName` may share an id.
        ids.extend(left.insert(&meta(object).id, &**object).map(|it| &meta(it).id));
    }
    for object in new {
        let id = &meta(object).id;
        if !left.remove(id).is_some_and(|before| is_same([before, object])) {
            ids.push(id);
        }
    }
    ids.extend(left.into_keys());
    ids
}
