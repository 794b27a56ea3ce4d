//! Fields that need a certificate or a readable request, where a connection has none.

use std::collections::HashMap;

use super::context::{InboundPort, PEER_AUTHENTICATION, RuleContext, field};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id};
use crate::input::objects::{Action, Constraint, Labels, MtlsMode, Rule, is_identity};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::WorkloadId;
use crate::predict::{is_http_only, rbac};

pub(super) fn invisible_fields<'s>(
    rule_context: RuleContext<'s>,
    pods: &mut Pods<'s>,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let knows_mtls = rule_context.context.knows(PEER_AUTHENTICATION);
    let constraints = || rule_context.rule.constraints();
    let mut identities = constraints().filter(|constraint| is_identity(&constraint.attribute));
    candidates.extend(
        identities
            .next()
            .filter(|_| knows_mtls)
            .and_then(|constraint| no_identity(rule_context, constraint, pods)),
    );
    let mut http = constraints().filter(|constraint| is_http_only(&constraint.attribute));
    if rule_context.inbound_ports().any(InboundPort::passes_through) {
        candidates.extend(http.find_map(|constraint| no_http(rule_context, constraint)));
    }
}

/// The ports to blame: all that the constraint stands on if all are blind, or else those of a
/// port that the rule names. A rule that works on some ports and names no other is left alone.
fn blind<'s>(
    rule_context: RuleContext<'s>,
    constraint: &'s Constraint,
    is_blind: fn(&InboundPort) -> bool,
) -> Option<Vec<&'s InboundPort<'s>>> {
    let operation = rule_context.operation_of(constraint);
    let reached = || {
        rule_context.reached().filter(|inbound| {
            operation.is_none_or(|own| rbac::admits_port(own, inbound.port.target_port))
        })
    };
    let named = rule_context.rule.ports().map(Some);
    [None].into_iter().chain(named).find_map(|port| {
        let within =
            || reached().filter(|inbound| port.is_none_or(|port| inbound.port.target_port == port));
        (within().next().is_some() && within().all(is_blind)).then(|| within().collect())
    })
}

fn no_identity<'s>(
    rule_context: RuleContext<'s>,
    constraint: &'s Constraint,
    pods: &mut Pods<'s>,
) -> Option<Candidate<'s>> {
    const ENABLE: &str = "set the PeerAuthentication mode to STRICT";
    if rule_context.inbound_ports().next().is_none() {
        let accesses = pods.without_ports(rule_context);
        let is_off = !accesses.is_empty()
            && accesses.iter().all(|access| *access == PlaintextAccess::NoMtls);
        let message = || format!("{} sees no identity with mTLS disabled", field(constraint));
        return is_off.then(|| {
            rule_context.candidate(Id::InvisibleField, &constraint.span, message(), ENABLE)
        });
    }
    let inbound_ports =
        blind(rule_context, constraint, |inbound| inbound.mtls == MtlsMode::Disable)?;
    let first = inbound_ports.first()?;
    let (why, fix) = match first.server {
        Some(_) if first.passes_through() => (
            "passes TLS through",
            "terminate TLS there with ISTIO_MUTUAL or MUTUAL, or match `connection.sni` or addresses",
        ),
        Some(_) => (
            "asks for no client certificate",
            "give the server the TLS mode ISTIO_MUTUAL or MUTUAL, or match tokens or addresses",
        ),
        None => ("has mTLS disabled", ENABLE),
    };
    let message = format!("{} sees no identity on {first}, which {why}", field(constraint));
    let evidence = Evidence::never_matched(rule_context, constraint).on(inbound_ports);
    Some(
        rule_context
            .candidate(Id::InvisibleField, &constraint.span, &message, fix)
            .because_of(format!("{} {message}", rule_context.policy.meta.id))
            .shown_by(evidence),
    )
}

fn no_http<'s>(rule_context: RuleContext<'s>, constraint: &'s Constraint) -> Option<Candidate<'s>> {
    let inbound_ports = blind(rule_context, constraint, |inbound| inbound.passes_through())?;
    let message = format!(
        "{} sees no request on {}, which passes TLS through",
        field(constraint),
        inbound_ports.first()?
    );
    let fix = "match `connection.sni`, terminate TLS at the gateway, or move the rule behind it";
    let effect =
        if rule_context.policy.action == Action::Allow { Effect::Misses } else { Effect::Decides };
    let evidence = Evidence::new(rule_context, effect).on(inbound_ports).over_tcp();
    Some(
        rule_context
            .candidate(Id::InvisibleField, &constraint.span, &message, fix)
            .because_of(format!("{} {message}", rule_context.policy.meta.id))
            .shown_by(evidence),
    )
}

/// Whether a workload's ports, taken together, accept callers without a certificate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PlaintextAccess {
    NoMtls,
    /// It takes mTLS and plaintext, and its policies may let plaintext in.
    Open,
    Closed,
}

/// What is known of each workload, worked out once.
#[derive(Default)]
pub(super) struct Pods<'s> {
    admit_plaintext: HashMap<WorkloadId, bool>,
    /// For an input without workloads: a pod that has just the labels of a selector.
    imagined: HashMap<(&'s str, &'s Labels), PlaintextAccess>,
}

impl<'s> Pods<'s> {
    fn admits_plaintext(&mut self, workload: &Workload) -> bool {
        *self.admit_plaintext.entry(workload.id).or_insert_with(|| may_admit_plaintext(workload))
    }

    /// For a policy whose workloads, or their ports, are not in the input.
    fn without_ports(&mut self, rule_context: RuleContext<'s>) -> Vec<PlaintextAccess> {
        let (namespace, attachment) =
            (&rule_context.policy.meta.namespace, &rule_context.policy.attachment);
        if rule_context.context.has_workloads || !attachment.targets.is_empty() {
            return rule_context
                .workloads
                .iter()
                .map(|workload| plaintext_access(workload, self.admits_plaintext(workload)))
                .collect();
        }
        vec![*self.imagined.entry((namespace, &attachment.selector)).or_insert_with(|| {
            let pod = rule_context.context.mesh.anonymous(namespace, attachment.selector.clone());
            plaintext_access(&pod, may_admit_plaintext(&pod))
        })]
    }
}

fn plaintext_access(workload: &Workload, admits_plaintext: bool) -> PlaintextAccess {
    match (workload.kind, workload.mtls.workload) {
        (WorkloadKind::Sidecar, MtlsMode::Disable) if workload.mtls.ports.is_empty() => {
            PlaintextAccess::NoMtls
        }
        (WorkloadKind::Sidecar | WorkloadKind::Ambient, MtlsMode::Permissive)
            if admits_plaintext =>
        {
            PlaintextAccess::Open
        }
        _ => PlaintextAccess::Closed,
    }
}

fn needs_certificate(constraint: &Constraint) -> bool {
    is_identity(&constraint.attribute) && !constraint.values.is_empty()
}

fn only_excludes(constraint: &Constraint) -> bool {
    is_identity(&constraint.attribute) && constraint.values.is_empty()
}

/// Whether one way through the rule's `from` and `when` has only constraints that `pass`.
fn has_way(rule: &Rule, pass: impl Fn(&Constraint) -> bool) -> bool {
    rule.when.iter().all(&pass)
        && (rule.from.is_empty()
            || rule.from.iter().any(|source| source.constraints.iter().all(&pass)))
}

pub(super) fn takes_plaintext(rule: &Rule) -> bool {
    has_way(rule, |constraint| !needs_certificate(constraint))
}

/// False when the policies stop every caller that has no certificate.
pub(super) fn may_admit_plaintext(workload: &Workload) -> bool {
    let enforced = |action| {
        workload.policies.iter().filter(move |policy| policy.action == action && !policy.dry_run)
    };
    let rules = |action| enforced(action).flat_map(|policy| &policy.rules);
    let is_denied =
        rules(Action::Deny).any(|rule| rule.to.is_empty() && has_way(rule, only_excludes));
    let is_allowed =
        enforced(Action::Allow).next().is_none() || rules(Action::Allow).any(takes_plaintext);
    is_allowed && !is_denied
}

pub(super) fn plaintext_bypass<'s>(
    rule_context: RuleContext<'s>,
    pods: &mut Pods<'s>,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let rule = rule_context.rule;
    let (constraint, effect, consequence) = match rule_context.policy.action {
        Action::Deny => (
            rule.constraints().find(|constraint| needs_certificate(constraint)),
            Effect::Misses,
            "DENY misses it",
        ),
        Action::Allow if takes_plaintext(rule) => {
            let open =
                rule.from.iter().filter(|source| !source.constraints.iter().any(needs_certificate));
            let mut constraints = open.flat_map(|source| &source.constraints).chain(&rule.when);
            (
                constraints.find(|constraint| only_excludes(constraint)),
                Effect::Decides,
                "ALLOW lets it in",
            )
        }
        _ => return,
    };
    let Some(constraint) = constraint.filter(|_| rule_context.context.knows(PEER_AUTHENTICATION))
    else {
        return;
    };
    let candidate = || {
        let message = format!(
            "a plaintext caller has no identity for {} to match, so this {consequence}",
            field(constraint)
        );
        let fix = "require mTLS with a STRICT PeerAuthentication, or DENY `notPrincipals: [\"*\"]`";
        rule_context
            .candidate(Id::PlaintextBypass, &constraint.span, message, fix)
            .because_of(&rule_context.policy.meta.id)
    };
    if rule_context.inbound_ports().next().is_none() {
        return candidates.extend(
            pods.without_ports(rule_context).contains(&PlaintextAccess::Open).then(candidate),
        );
    }
    let is_open = |inbound: &&InboundPort| {
        inbound.mtls == MtlsMode::Permissive && pods.admits_plaintext(inbound.workload)
    };
    let mut open = rule_context.reached().filter(is_open).peekable();
    if open.peek().is_some() {
        let evidence =
            Evidence::new(rule_context, effect).about(constraint).on(open).in_plaintext();
        candidates.push(candidate().shown_by(evidence));
    }
}
