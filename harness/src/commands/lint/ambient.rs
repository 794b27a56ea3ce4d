//! Policies that ambient mode enforces otherwise than they read.

use std::collections::BTreeSet;

use super::context::{LintContext, POLICY, RuleContext, field};
use super::finder::WitnessFinder;
use super::finding::{Candidate, Id};
use super::meant::{Meant, instance};
use crate::analysis::{DestinationPort, Query};
use crate::input::objects::{Action, Attribute, Constraint};
use crate::mesh::{Service, Workload, WorkloadKind};
use crate::model::{Probe, Verdict};
use crate::predict::rbac::{self, needs_a_waypoint};
use crate::predict::{Prediction, Sender};

const USE_A_WAYPOINT: &str =
    "bind the Service to a waypoint, and aim the policy at it with `targetRefs`";

/// What ztunnel does with a rule that it cannot read in full.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    AllowsNothing,
    DeniesNothing,
    DeniesMore,
    NotSent,
}

/// Whether only ztunnel enforces the rule, so that what holds for an Envoy's rules says nothing of it.
pub(super) fn is_only_at_ztunnel(rule_context: RuleContext) -> bool {
    let kinds = || rule_context.workloads.iter().map(|workload| workload.kind);
    kinds().next().is_some() && kinds().all(|kind| kind == WorkloadKind::Ambient)
}

/// The services on whose calls a waypoint enforces the rule, one for each port.
pub(super) fn guarded_services(rule_context: RuleContext<'_>) -> Vec<&Service> {
    let mesh = rule_context.context.mesh;
    let ports: BTreeSet<_> =
        rule_context.workloads.iter().flat_map(|workload| mesh.waypoint_ports(workload)).collect();
    let has_rule = |waypoint: &Workload| {
        waypoint.policies.iter().any(|policy| std::ptr::eq(&**policy, rule_context.policy))
    };
    let services = ports.into_iter().flat_map(|port| mesh.registry.on_port(port));
    services.filter(|service| mesh.waypoint_of(service).is_some_and(has_rule)).collect()
}

pub(super) fn check<'s>(
    rule_context: RuleContext<'s>,
    finder: &WitnessFinder,
    candidates: &mut Vec<Candidate<'s>>,
) {
    let of_kind = |kind| rule_context.workloads.iter().find(|workload| workload.kind == kind);
    candidates.extend(
        of_kind(WorkloadKind::Ambient).and_then(|pod| at_ztunnel(rule_context, pod, finder)),
    );
    candidates.extend(
        of_kind(WorkloadKind::Waypoint)
            .and_then(|waypoint| address_at_waypoint(rule_context, waypoint)),
    );
}

fn at_ztunnel<'s>(
    rule_context: RuleContext<'s>,
    pod: &Workload,
    finder: &WitnessFinder,
) -> Option<Candidate<'s>> {
    let RuleContext { policy, rule, index, context, .. } = rule_context;
    let trust_domains =
        || rule.constraints().find(|constraint| constraint.attribute == Attribute::TrustDomain);
    let is_dropped =
        rbac::Rule::at_ztunnel(policy, index, &context.mesh.config).dropped_by(false).is_some();
    let (unread, name) = (needs_a_waypoint(rule).next().or_else(trust_domains), &pod.short_name);
    let (loss, what) = match (policy.action, is_dropped) {
        (Action::Audit, _) => return None,
        (Action::Custom, _) => {
            (Loss::NotSent, "never asks the authorizer, and lets the request in")
        }
        (Action::Allow, true) => (Loss::AllowsNothing, "drops this rule, which so allows nothing"),
        (Action::Allow, false) => {
            (Loss::NotSent, "ignores that field, and the rule allows more than it says")
        }
        (Action::Deny, true) => {
            (Loss::DeniesNothing, "has nothing left to match, and this rule denies nothing")
        }
        (Action::Deny, false) => (
            Loss::DeniesMore,
            "leaves that field out, and the rule denies other requests than it says",
        ),
    };
    let (span, message) = match unread {
        _ if policy.action == Action::Custom => (
            &rule.span,
            format!("{name} is ambient, and ztunnel gets no CUSTOM policy, so it {what}"),
        ),
        Some(unread) => (
            &unread.span,
            format!("{name} is ambient, and ztunnel cannot read {}, so it {what}", field(unread)),
        ),
        None => return None,
    };
    let mut candidate = rule_context.candidate(Id::AmbientHttpField, span, message, USE_A_WAYPOINT);
    candidate.finding.witness =
        meant(rule_context, loss).filter(|_| !policy.dry_run).and_then(|meant| {
            let query = Query {
                fixed: meant.fixed.clone(),
                sent: Some(&meant.policy),
                ..Query::to([Some(pod.id), None])
            };
            finder.first(
                query,
                |port| !port.direct,
                |probe, Prediction { answer, .. }| {
                    let is_denied_here =
                        answer.verdict == Verdict::Deny && answer.at.as_ref() == Some(name);
                    probe.protocol.is_http()
                        && probe.from.identity.is_some()
                        && match loss {
                            Loss::AllowsNothing => is_denied_here && answer.policy().is_none(),
                            Loss::DeniesMore => {
                                is_denied_here && answer.policy() == Some(&policy.meta.id)
                            }
                            Loss::DeniesNothing | Loss::NotSent => answer.verdict == Verdict::Allow,
                        }
                },
            )
        });
    Some(candidate)
}

/// The requests that show the loss, if the request line alone makes them. For a rule that denies
/// more, those are requests that it was not meant for.
fn meant(rule_context: RuleContext, loss: Loss) -> Option<Meant> {
    let focus = needs_a_waypoint(rule_context.rule).next();
    let is_unread = |constraint: &Constraint| {
        needs_a_waypoint(rule_context.rule).any(|own| std::ptr::eq(own, constraint))
    };
    let mut meant = Meant::new(rule_context, focus, is_unread);
    let beside = rule_context.operation_of(focus?)?.iter().map(|matcher| matcher.constraint);
    let is_alone = rule_context
        .rule
        .from
        .iter()
        .flat_map(|source| &source.constraints)
        .chain(&rule_context.rule.when)
        .all(|other| !is_unread(other));
    for constraint in beside.filter(|constraint| is_unread(constraint)) {
        let wanted = if loss == Loss::DeniesMore {
            constraint.not_values.first()
        } else {
            Some(constraint.values.first()?)
        };
        let other = match constraint.attribute {
            Attribute::Method if constraint.values.iter().any(|method| method.value == "GET") => {
                "OPTIONS"
            }
            Attribute::Method => "GET",
            Attribute::Path => "/other",
            _ => return None,
        };
        meant.set(
            &constraint.attribute,
            &wanted.map_or(other.into(), |value| instance(&constraint.attribute, value)),
            &[],
        )?;
    }
    is_alone.then_some(meant)
}

fn address_at_waypoint<'s>(
    rule_context: RuleContext<'s>,
    waypoint: &Workload,
) -> Option<Candidate<'s>> {
    let constraint = rule_context
        .rule
        .constraints()
        .find(|constraint| constraint.attribute == Attribute::SourceIp)?;
    let effect = if constraint.values.is_empty() { "always" } else { "never" };
    let message = format!(
        "at the waypoint {}, {} sees no address, and so {effect} matches",
        waypoint.short_name,
        field(constraint)
    );
    let fix = "match the caller's identity; `remoteIpBlocks` sees an address, but believes the caller's X-Forwarded-For";
    Some(rule_context.candidate(Id::AmbientHttpField, &constraint.span, message, fix))
}

/// One finding for each workload that a caller reaches around the waypoint which guards it.
pub(super) fn bypasses(
    context: &LintContext,
    finder: &WitnessFinder,
    candidates: &mut Vec<Candidate>,
) {
    let mesh = context.mesh;
    for pod in mesh.workloads.iter().filter(|pod| pod.runs_an_application()) {
        let guard = |waypoint: &Workload| {
            waypoint
                .policies
                .iter()
                .find(|policy| !policy.dry_run && policy.action != Action::Audit)
                .cloned()
        };
        let of_port = |port: DestinationPort| {
            let served = pod.service_ports().filter(|own| {
                port.number == if port.direct { own.target_port } else { own.service_port }
            });
            served
                .filter_map(|own| mesh.waypoint_of(mesh.registry.service_of(own)?))
                .chain(mesh.waypoint_of_pod(pod.id))
                .find_map(|waypoint| Some((waypoint, guard(waypoint)?)))
        };
        if mesh.waypoints_in_front_of(pod.id).all(|waypoint| guard(waypoint).is_none()) {
            continue;
        }
        let mut found = None;
        let witness = finder.first(
            Query::to([Some(pod.id), None]),
            |port| of_port(port).is_some(),
            |probe: &Probe, prediction| {
                let skips = prediction.answer.verdict == Verdict::Allow
                    && prediction.connections.iter().all(|connection| !connection.is_to_waypoint);
                let port = DestinationPort {
                    number: probe.to.port,
                    direct: probe.direct,
                    stands_for_the_rest: false,
                    via: None,
                };
                found = of_port(port).zip(prediction.connections.first().map(|first| first.sender));
                skips
            },
        );
        let Some((((waypoint, policy), sender), witness)) = found.zip(witness) else { continue };
        let who = match sender {
            Sender::Application => "a caller outside the mesh",
            Sender::Ztunnel => "an ambient caller that dials another of its addresses",
            _ => "a caller with a sidecar or a gateway",
        };
        let message = format!(
            "{who} reaches {} without crossing {}, the waypoint that enforces this policy",
            pod.short_name, waypoint.short_name
        );
        let fix = format!(
            "add an ALLOW policy that selects the pods and admits only the principal `{}`",
            waypoint.identity
        );
        let mut candidate = Candidate::new(
            Id::WaypointBypass,
            (POLICY, &policy.meta.id),
            &policy.meta.span,
            message,
            fix,
        );
        (candidate.finding.subject, candidate.finding.witness) =
            (format!("{}.{}", pod.name, pod.namespace), Some(witness));
        candidates.push(candidate);
    }
}
