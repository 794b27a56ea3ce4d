//! Fields that need a certificate or a readable request, where a connection has none.

use std::collections::HashMap;

use super::finding::{Id, Lead};
use super::survey::{Listener, PEER_AUTHENTICATION, Site, admits, field};
use super::witness::{Aim, Quest};
use crate::input::objects::{Action, Constraint, Labels, MtlsMode, Rule, is_identity};
use crate::mesh::{Kind, Workload};
use crate::model::WorkloadId;
use crate::predict::is_http_only;

pub(super) fn invisible_fields<'s>(site: Site<'s>, pods: &mut Pods<'s>, leads: &mut Vec<Lead<'s>>) {
    let knows_mtls = site.survey.knows(PEER_AUTHENTICATION);
    let constraints = || site.rule.constraints();
    let mut identities = constraints().filter(|it| is_identity(&it.attribute));
    leads.extend(
        identities.next().filter(|_| knows_mtls).and_then(|it| no_identity(site, it, pods)),
    );
    let mut http = constraints().filter(|it| is_http_only(&it.attribute));
    if site.listeners().any(Listener::passes_through) {
        leads.extend(http.find_map(|it| no_http(site, it)));
    }
}

/// The listeners to blame: all that the constraint stands on if all are blind, or else those of a
/// port that the rule names. A rule that works on some ports and names no other is left alone.
fn blind<'s>(
    site: Site<'s>,
    constraint: &'s Constraint,
    is_blind: fn(&Listener) -> bool,
) -> Option<Vec<&'s Listener<'s>>> {
    let operation = site.operation_of(constraint).map(|it| &it.constraints[..]);
    let reached =
        || site.reached().filter(|it| operation.is_none_or(|own| admits(own, it.port.target)));
    let named = site.rule.ports().map(Some);
    [None].into_iter().chain(named).find_map(|port| {
        let within = || reached().filter(|it| port.is_none_or(|port| it.port.target == port));
        (within().next().is_some() && within().all(is_blind)).then(|| within().collect())
    })
}

fn no_identity<'s>(
    site: Site<'s>,
    constraint: &'s Constraint,
    pods: &mut Pods<'s>,
) -> Option<Lead<'s>> {
    const ENABLE: &str = "set the PeerAuthentication mode to STRICT";
    if site.listeners().next().is_none() {
        let exposures = pods.without_ports(site);
        let is_off = !exposures.is_empty() && exposures.iter().all(|it| *it == Exposure::NoMtls);
        let message = || format!("{} sees no identity with mTLS disabled", field(constraint));
        return is_off.then(|| site.lead(Id::InvisibleField, &constraint.span, message(), ENABLE));
    }
    let listeners = blind(site, constraint, |it| it.mtls == MtlsMode::Disable)?;
    let first = listeners.first()?;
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
    let quest = Quest::never_hit(site, constraint).on(listeners);
    Some(site.lead(Id::InvisibleField, &constraint.span, message, fix).shown_by(quest))
}

fn no_http<'s>(site: Site<'s>, constraint: &'s Constraint) -> Option<Lead<'s>> {
    let listeners = blind(site, constraint, |it| it.passes_through())?;
    let message = format!(
        "{} sees no request on {}, which passes TLS through",
        field(constraint),
        listeners.first()?
    );
    let fix = "match `connection.sni`, terminate TLS at the gateway, or move the rule behind it";
    let aim = if site.policy.action == Action::Allow { Aim::Missed } else { Aim::Caught };
    let quest = Quest::new(site, aim).on(listeners).over_tcp();
    Some(site.lead(Id::InvisibleField, &constraint.span, message, fix).shown_by(quest))
}

/// How a workload as a whole stands to callers without a certificate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exposure {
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
    imagined: HashMap<(&'s str, &'s Labels), Exposure>,
}

impl<'s> Pods<'s> {
    fn admits_plaintext(&mut self, workload: &Workload) -> bool {
        *self.admit_plaintext.entry(workload.id).or_insert_with(|| may_admit_plaintext(workload))
    }

    /// For a policy whose workloads, or their ports, are not in the input.
    fn without_ports(&mut self, site: Site<'s>) -> Vec<Exposure> {
        let (namespace, attachment) = (&site.policy.meta.namespace, &site.policy.attachment);
        if site.survey.has_workloads || !attachment.targets.is_empty() {
            return site
                .workloads
                .iter()
                .map(|it| exposure(it, self.admits_plaintext(it)))
                .collect();
        }
        vec![*self.imagined.entry((namespace, &attachment.selector)).or_insert_with(|| {
            let pod = site.survey.mesh.anonymous(namespace, attachment.selector.clone());
            exposure(&pod, may_admit_plaintext(&pod))
        })]
    }
}

fn exposure(workload: &Workload, admits_plaintext: bool) -> Exposure {
    match (workload.kind, workload.mtls.workload) {
        (Kind::Sidecar, MtlsMode::Disable) if workload.mtls.ports.is_empty() => Exposure::NoMtls,
        (Kind::Sidecar, MtlsMode::Permissive) if admits_plaintext => Exposure::Open,
        _ => Exposure::Closed,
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
        && (rule.from.is_empty() || rule.from.iter().any(|it| it.constraints.iter().all(&pass)))
}

pub(super) fn takes_plaintext(rule: &Rule) -> bool {
    has_way(rule, |it| !needs_certificate(it))
}

/// False when the policies stop every caller that has no certificate.
fn may_admit_plaintext(workload: &Workload) -> bool {
    let enforced =
        |action| workload.policies.iter().filter(move |it| it.action == action && !it.dry_run);
    let rules = |action| enforced(action).flat_map(|policy| &policy.rules);
    let is_denied = rules(Action::Deny).any(|it| it.to.is_empty() && has_way(it, only_excludes));
    let is_allowed =
        enforced(Action::Allow).next().is_none() || rules(Action::Allow).any(takes_plaintext);
    is_allowed && !is_denied
}

pub(super) fn plaintext_bypass<'s>(site: Site<'s>, pods: &mut Pods<'s>, leads: &mut Vec<Lead<'s>>) {
    let rule = site.rule;
    let (constraint, aim, effect) = match site.policy.action {
        Action::Deny => {
            (rule.constraints().find(|it| needs_certificate(it)), Aim::Missed, "DENY misses it")
        }
        Action::Allow if takes_plaintext(rule) => {
            let open = rule.from.iter().filter(|it| !it.constraints.iter().any(needs_certificate));
            let mut constraints = open.flat_map(|it| &it.constraints).chain(&rule.when);
            (constraints.find(|it| only_excludes(it)), Aim::Caught, "ALLOW lets it in")
        }
        _ => return,
    };
    let Some(constraint) = constraint.filter(|_| site.survey.knows(PEER_AUTHENTICATION)) else {
        return;
    };
    let lead = || {
        let message = format!(
            "a plaintext caller has no identity for {} to match, so this {effect}",
            field(constraint)
        );
        let fix = "require mTLS with a STRICT PeerAuthentication, or DENY `notPrincipals: [\"*\"]`";
        site.lead(Id::PlaintextBypass, &constraint.span, message, fix)
    };
    if site.listeners().next().is_none() {
        return leads.extend(pods.without_ports(site).contains(&Exposure::Open).then(lead));
    }
    let is_open =
        |it: &&Listener| it.mtls == MtlsMode::Permissive && pods.admits_plaintext(it.workload);
    let mut open = site.reached().filter(is_open).peekable();
    if open.peek().is_some() {
        let quest = Quest::new(site, aim).about(constraint).on(open).in_plaintext();
        leads.push(lead().shown_by(quest));
    }
}
