//! Objects that reach no workload, and CUSTOM policies that reach no authorizer.

use std::collections::HashMap;

use super::context::{LintContext, PEER_AUTHENTICATION, POLICY};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id};
use crate::input::objects::{Action, AuthorizationPolicy};
use crate::mesh::{Mesh, UnattachedPolicy, Workload, WorkloadKind, provider_defect};
use crate::model::source::{Spanned, did_you_mean, nearest, quoted};

/// How many workloads are looked at to guess which one a selector was meant for.
const MAX_GUESSES: usize = 64;

pub(super) fn selects_nothing(context: &LintContext, candidates: &mut Vec<Candidate>) {
    let mesh = context.mesh;
    let is_ambient = mesh.workloads.iter().any(|workload| workload.unsupported.is_some());
    let mut hints = None;
    for policy in mesh.unattached_policies(context.input) {
        if let Some(candidate) = wrong_gateway_kind(context, &policy) {
            candidates.push(candidate);
            continue;
        }
        if !context.has_workloads {
            continue;
        }
        // What a waypoint serves is not modelled.
        if is_ambient && policy.targets.iter().any(|target| target.kind != "Gateway") {
            continue;
        }
        let message = format!("this {} selects no workload in the input", policy.kind);
        // With no sign of a mistake, pods that a chart or an operator adds are as likely a cause.
        let namespace = &policy.meta.namespace;
        let may_be_elsewhere = || {
            context.namespaces.may_hold(
                namespace,
                *namespace == mesh.config.root_namespace,
                policy.selector,
            )
        };
        let fix = match (hints.get_or_insert_with(|| Hints::new(mesh)).fix(&policy), policy.targets)
        {
            (Some(fix), _) => fix,
            (None, _) if may_be_elsewhere() => continue,
            (None, [target, ..]) => format!(
                "name a Gateway of namespace {namespace}, or add {} to the input",
                quoted(&target.name)
            ),
            (None, []) => {
                "correct the selector or the namespace, or add the workload to the input".into()
            }
        };
        candidates.push(Candidate::new(
            Id::SelectsNothing,
            (policy.kind, &policy.meta.id),
            policy.span,
            message,
            fix,
        ));
    }
}

/// `targetRefs` can name only a Gateway of the Gateway API.
fn wrong_gateway_kind<'s>(
    context: &LintContext,
    policy: &UnattachedPolicy,
) -> Option<Candidate<'s>> {
    let mut targets = policy.targets.iter().filter(|target| target.kind == "Gateway");
    let gateway = targets.find_map(|target| {
        let id = format!("{}/{}", policy.meta.namespace, target.name);
        let is_of_the_api = context.input.api_gateways.iter().any(|gateway| *gateway.meta.id == id);
        context.input.gateways.iter().find(|gateway| *gateway.meta.id == id && !is_of_the_api)
    })?;
    let message = format!(
        "{} is an Istio Gateway, which no target can name, so this {} guards nothing",
        quoted(&gateway.meta.name),
        policy.kind
    );
    let labels: Vec<_> =
        gateway.selector.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    let fix = format!(
        "select the gateway's pods, in their namespace: {}",
        quoted(&format!("selector: {{matchLabels: {{{}}}}}", labels.join(", ")))
    );
    Some(Candidate::new(
        Id::WrongGatewayKind,
        (policy.kind, &policy.meta.id),
        policy.span,
        message,
        fix,
    ))
}

/// The workloads that an unattached policy may have been meant for.
struct Hints<'m> {
    root: &'m str,
    by_label: HashMap<(&'m str, &'m str), Vec<&'m Workload>>,
    by_namespace: HashMap<&'m str, Vec<&'m Workload>>,
}

impl<'m> Hints<'m> {
    fn new(mesh: &'m Mesh) -> Self {
        let (mut by_label, mut by_namespace) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for workload in
            mesh.workloads.iter().filter(|workload| workload.kind != WorkloadKind::External)
        {
            by_namespace.entry(&*workload.namespace).or_default().push(workload);
            for (key, value) in &workload.labels {
                by_label.entry((&**key, &**value)).or_default().push(workload);
            }
        }
        Self { root: &mesh.config.root_namespace, by_label, by_namespace }
    }

    /// `None` if the input shows no cause.
    fn fix(&self, policy: &UnattachedPolicy) -> Option<String> {
        let namespace = &*policy.meta.namespace;
        if let Some(target) = policy.targets.first() {
            let fix = "only a waypoint reads such a target: use a `selector` for sidecars";
            return (target.kind != "Gateway").then(|| fix.into());
        }
        if policy.kind == PEER_AUTHENTICATION
            && namespace == self.root
            && !policy.selector.is_empty()
        {
            return Some(
                "Istio ignores its selector here: move it to the workload's namespace".into(),
            );
        }
        let at_home = self.by_namespace.get(namespace).map_or(&[][..], Vec::as_slice);
        let labelled = policy.selector.iter().map(|(key, value)| {
            self.by_label.get(&(&**key, &**value)).map_or(&[][..], Vec::as_slice)
        });
        let likely = labelled.min_by_key(|workloads| workloads.len()).unwrap_or(at_home);
        let fits = |workload: &&&Workload| {
            policy.selector.iter().all(|(key, value)| workload.labels.get(key) == Some(value))
        };
        let is_in_reach =
            |workload: &Workload| workload.namespace == namespace || namespace == self.root;
        let fitting = likely.iter().take(MAX_GUESSES).filter(fits);
        Some(match fitting.min_by_key(|workload| !is_in_reach(workload)) {
            Some(workload) if !is_in_reach(workload) => {
                format!(
                    "move it to namespace {}, where {} has these labels",
                    workload.namespace, workload.name
                )
            }
            Some(workload) if workload.kind == WorkloadKind::Gateway => {
                format!(
                    "set the TLS mode in the Gateway: {} reads no PeerAuthentication",
                    workload.short_name
                )
            }
            Some(workload) => {
                format!(
                    "give {} a sidecar; it has none because {}",
                    workload.short_name, workload.kind_reason
                )
            }
            None => slip(policy, at_home)?,
        })
    }
}

fn slip(policy: &UnattachedPolicy, workloads: &[&Workload]) -> Option<String> {
    policy.selector.iter().find_map(|(key, value)| {
        let values =
            workloads.iter().take(MAX_GUESSES).filter_map(|workload| workload.labels.get(key));
        let meant = nearest(value, values).filter(|meant| *meant != value)?;
        Some(format!("did you mean {}?", quoted(&format!("{key}: {meant}"))))
    })
}

fn provider_of(policy: &AuthorizationPolicy) -> Option<&Spanned<String>> {
    policy.provider.as_ref().filter(|_| policy.action == Action::Custom)
}

pub(super) fn bad_providers<'s>(context: &'s LintContext<'s>, candidates: &mut Vec<Candidate<'s>>) {
    if !context.input.config_given {
        return;
    }
    let providers = &context.mesh.config.providers;
    let first_provider =
        |workload: &'s Workload| workload.policies.iter().find_map(|policy| provider_of(policy));
    let firsts: Vec<_> = context.mesh.workloads.iter().map(first_provider).collect();
    for (policy, workloads, mut rules) in context.policies() {
        let Some(name) = provider_of(policy) else { continue };
        let rival =
            |workload: &&Workload| firsts[workload.id.0].filter(|first| first.value != name.value);
        let mut shared = None;
        let (why, fix) = match providers.get(&name.value).map(provider_defect) {
            None => (
                "is no authorization provider of the mesh config".into(),
                did_you_mean(name, providers.keys())
                    .unwrap_or_else(|| "define it under `extensionProviders`".into()),
            ),
            Some(Some(defect)) => {
                (format!("is invalid ({defect})"), "correct it under `extensionProviders`".into())
            }
            Some(None) => {
                let found =
                    workloads.iter().find_map(|workload| Some((*workload, rival(workload)?)));
                let Some((workload, other)) = found else { continue };
                shared = Some(workload.id);
                (
                    format!(
                        "is a second provider on {}, beside {}",
                        workload.short_name,
                        quoted(other)
                    ),
                    format!("use one provider on a workload; the other is at {}", other.span),
                )
            }
        };
        let message = format!("{} {why}, so Istio denies all that these rules match", quoted(name));
        let candidate =
            Candidate::new(Id::BadProvider, (POLICY, &policy.meta.id), &name.span, message, fix);
        let evidence = rules.next().map(|rule_context| {
            let inbound_ports = rule_context
                .reached()
                .filter(|inbound| shared.is_none_or(|id| inbound.workload.id == id));
            Evidence::new(rule_context, Effect::DeniesUnasked).on(inbound_ports)
        });
        candidates.push(Candidate { evidence, ..candidate });
    }
}
