//! What a port that takes plaintext lets in, or keeps waiting.

use std::collections::HashMap;

use super::causes::Cause;
use super::context::{InboundPort, LintContext, PEER_AUTHENTICATION, RuleContext, SERVICE};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id, Severity};
use super::identity::{may_admit_plaintext, takes_plaintext};
use crate::analysis::reads_token;
use crate::input::objects::{Action, Attribute, Constraint, MtlsMode, is_identity};
use crate::mesh::{Workload, WorkloadKind};
use crate::model::{RuleRef, WorkloadId};

/// FTP, SMTP, its submission port, and MySQL.
const SERVER_FIRST: [u16; 4] = [21, 25, 587, 3306];

/// For each workload and container port, the first ALLOW rule there that names its callers.
pub(super) struct NamedCallers(HashMap<(WorkloadId, u16), RuleRef>);

fn is_enforced_allow(rule_context: &RuleContext) -> bool {
    rule_context.policy.action == Action::Allow && !rule_context.policy.dry_run
}

impl NamedCallers {
    pub fn new(context: &LintContext) -> Self {
        let mut rules = HashMap::new();
        for rule_context in
            context.rules().filter(is_enforced_allow).filter(|listed| !takes_plaintext(listed.rule))
        {
            for inbound in rule_context.reached() {
                rules
                    .entry((inbound.workload.id, inbound.port.target_port))
                    .or_insert_with(|| rule_context.id());
            }
        }
        Self(rules)
    }

    pub fn open_to_plaintext<'s>(&self, rule_context: RuleContext<'s>) -> Option<Candidate<'s>> {
        let credentials = &rule_context.context.mesh.credentials;
        let narrows = |constraint: &Constraint| match &constraint.attribute {
            Attribute::Path | Attribute::SourceIp | Attribute::RemoteIp => true,
            Attribute::Header(name) => {
                credentials.is_credential(name)
                    && constraint.values.iter().any(|value| value.value != "*")
            }
            other => is_identity(other) || reads_token(other),
        };
        if !is_enforced_allow(&rule_context)
            || rule_context.rule.constraints().any(narrows)
            || !rule_context.context.knows(PEER_AUTHENTICATION)
        {
            return None;
        }
        let neighbour = |inbound: &InboundPort| {
            let takes_it =
                inbound.workload.kind == WorkloadKind::Sidecar && inbound.mtls != MtlsMode::Strict;
            self.0.get(&(inbound.workload.id, inbound.port.target_port)).filter(|_| takes_it)
        };
        let (first, named) =
            rule_context.reached().find_map(|inbound| Some((inbound, neighbour(inbound)?)))?;
        let message = format!(
            "this rule lets anyone reach {first}, even with no identity, although {named} names its callers"
        );
        let fix = "give it a `from`, with `principals: [\"*\"]` if it is for the whole mesh, or make mTLS STRICT";
        let open = rule_context.reached().filter(|inbound| neighbour(inbound).is_some());
        let evidence = Evidence::new(rule_context, Effect::Decides).on(open).in_plaintext();
        let candidate =
            rule_context.candidate(Id::OpenToPlaintext, &rule_context.rule.span, message, fix);
        // It also stands for the rules that it makes redundant.
        let cause = Some(Cause::new(Id::DeadRule, rule_context.id()).itself());
        Some(Candidate { cause, ..candidate.shown_by(evidence) })
    }
}

/// A PERMISSIVE port waits for the caller's first bytes to see whether they are TLS, while the
/// caller of such a server waits for its greeting.
pub(super) fn servers_that_speak_first(context: &LintContext, candidates: &mut Vec<Candidate>) {
    let sidecars =
        context.mesh.workloads.iter().filter(|workload| workload.kind == WorkloadKind::Sidecar);
    for workload in sidecars.filter(|_| context.knows(PEER_AUTHENTICATION)) {
        let stalls = |port: u16| {
            SERVER_FIRST.contains(&port)
                && workload.mtls.on(port) == MtlsMode::Permissive
                && !workload.bypasses_sidecar(port)
                && !workload.inbound.get(&port).is_some_and(|protocol| protocol.is_http())
        };
        let port = workload.ports.iter().find(|port| stalls(port.target_port));
        if let Some(port) = port.filter(|_| may_admit_plaintext(workload)) {
            candidates.push(stalled(context, workload, port.number, port.target_port));
        }
    }
}

fn stalled<'s>(
    context: &LintContext,
    workload: &Workload,
    number: u16,
    target: u16,
) -> Candidate<'s> {
    let message = format!(
        "the server on {}:{number} speaks first and the port is PERMISSIVE, so a caller with no sidecar hangs",
        workload.short_name
    );
    let fix = format!(
        "make port {target} STRICT; if such callers must connect, only DISABLE serves them, and no rule then sees an identity"
    );
    let mut peers = context.mesh.peer_authentications_of(workload);
    // Whoever writes PERMISSIVE for one workload has such a caller in mind.
    if let Some(peer) = peers.find(|peer| {
        !peer.selector.is_empty() && (peer.mode.is_some() || peer.ports.contains_key(&target))
    }) {
        let span = peer.port_spans.get(&target).unwrap_or(&peer.meta.span);
        return Candidate::new(
            Id::ServerSpeaksFirst,
            (PEER_AUTHENTICATION, &peer.meta.id),
            span,
            message,
            fix,
        )
        .graded(Severity::Warning);
    }
    match context.input.services.iter().find(|service| workload.is_behind(service)) {
        Some(service) => Candidate::new(
            Id::ServerSpeaksFirst,
            (SERVICE, &service.meta.id),
            &service.meta.span,
            message,
            fix,
        ),
        None => {
            let name = format!("{}/{}", workload.namespace, workload.name).into();
            Candidate::new(Id::ServerSpeaksFirst, ("Workload", &name), &workload.span, message, fix)
        }
    }
}
