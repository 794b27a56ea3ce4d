//! The mesh as the checks see it: each rule, and the listeners on which it stands.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::admission::Name;
use super::finding::{Candidate, Id};
use crate::input::load::Input;
use crate::input::objects::{
    Attribute, AuthorizationPolicy, Clause, Constraint, MtlsMode, PortProtocol, Rule, ServerTls,
};
use crate::mesh::{Mesh, Port, Server, Workload, WorkloadKind};
use crate::model::source::{Span, Spanned};
use crate::model::{Assumption, Note, RuleRef};
use crate::predict::is_http_only;

pub(super) const POLICY: &str = "AuthorizationPolicy";
pub(super) const PEER_AUTHENTICATION: &str = "PeerAuthentication";
pub(super) const REQUEST_AUTHENTICATION: &str = "RequestAuthentication";

/// Which filter chains a listener has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chains {
    Http,
    Tcp,
    /// One of each, and the first bytes choose.
    Sniffed,
}

/// A Service port of a sidecar, or one server on a port of a gateway.
pub(super) struct InboundPort<'m> {
    pub workload: &'m Workload,
    pub port: &'m Port,
    pub server: Option<&'m Server>,
    pub chains: Chains,
    /// Whether a caller must, may or cannot present a certificate.
    pub mtls: MtlsMode,
}

impl<'m> InboundPort<'m> {
    fn all(workload: &'m Workload) -> Vec<Self> {
        let mut listeners = Vec::new();
        let usable = |port: &&Port| port.unsupported.is_none() && workload.unsupported.is_none();
        for port in workload.ports.iter().filter(usable) {
            if workload.kind == WorkloadKind::Sidecar {
                let chains = match workload.inbound.get(&port.target_port) {
                    None | Some(PortProtocol::Auto) => Chains::Sniffed,
                    Some(protocol) if protocol.is_http() => Chains::Http,
                    Some(_) => Chains::Tcp,
                };
                let mtls = workload.mtls.on(port.target_port);
                listeners.push(Self { workload, port, server: None, chains, mtls });
            }
            for server in &port.servers {
                let chains = if server.reads_http { Chains::Http } else { Chains::Tcp };
                let mtls = match server.tls {
                    Some(ServerTls::Mutual | ServerTls::IstioMutual) => MtlsMode::Strict,
                    Some(ServerTls::OptionalMutual) => MtlsMode::Permissive,
                    _ => MtlsMode::Disable,
                };
                listeners.push(Self { workload, port, server: Some(server), chains, mtls });
            }
        }
        listeners
    }

    pub fn passes_through(&self) -> bool {
        self.server.is_some_and(|server| server.tls == Some(ServerTls::Passthrough))
    }
}

impl std::fmt::Display for InboundPort<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.workload.short_name, self.port.number)
    }
}

pub(super) struct LintContext<'m> {
    pub input: &'m Input,
    pub mesh: &'m Mesh,
    pub has_workloads: bool,
    /// The kinds of which an object was left out, so that what they would set is not known.
    unread_kinds: BTreeSet<&'static str>,
    /// By workload.
    listeners: Vec<Vec<InboundPort<'m>>>,
    /// By policy, the workloads that it selects.
    scopes: Vec<Vec<&'m Workload>>,
}

impl<'m> LintContext<'m> {
    pub fn new(input: &'m Input, mesh: &'m Mesh, unread: &BTreeSet<Name>) -> Self {
        let positions: HashMap<_, _> = mesh.policies.iter().map(Arc::as_ptr).zip(0..).collect();
        let mut scopes = vec![Vec::new(); mesh.policies.len()];
        for workload in &mesh.workloads {
            for policy in &workload.policies {
                let position: usize = positions[&Arc::as_ptr(policy)];
                scopes[position].push(workload);
            }
        }
        Self {
            input,
            mesh,
            has_workloads: mesh.workloads.iter().any(|it| it.kind != WorkloadKind::External),
            unread_kinds: unread.iter().map(|(kind, _)| *kind).collect(),
            listeners: mesh.workloads.iter().map(InboundPort::all).collect(),
            scopes,
        }
    }

    /// Whether every object of the kind could be read.
    pub fn knows(&self, kind: &str) -> bool {
        !self.unread_kinds.contains(kind)
    }

    /// Each policy, with the workloads that it selects.
    pub fn policies(&self) -> impl Iterator<Item = (&AuthorizationPolicy, &[&Workload])> {
        self.mesh.policies.iter().zip(&self.scopes).map(|(policy, scope)| (&**policy, &scope[..]))
    }

    pub fn sites(&self) -> impl Iterator<Item = RuleContext<'_>> {
        self.policies().flat_map(|(policy, workloads)| self.sites_of(policy, workloads))
    }

    pub fn sites_of<'s>(
        &'s self,
        policy: &'s AuthorizationPolicy,
        workloads: &'s [&'s Workload],
    ) -> impl Iterator<Item = RuleContext<'s>> {
        let rules = policy.rules.iter().enumerate();
        rules.map(move |(index, rule)| RuleContext {
            context: self,
            policy,
            workloads,
            index,
            rule,
        })
    }

    /// What the checks could not tell from this input.
    pub fn assumptions(&self) -> impl Iterator<Item = Note> {
        let has_custom = self.mesh.policies.iter().any(|policy| policy.provider.is_some());
        let assumptions = [
            (!self.has_workloads).then_some(Assumption::SelectorsAreRight),
            (has_custom && !self.input.config_given).then_some(Assumption::ProvidersAreDefined),
        ];
        assumptions.into_iter().flatten().map(Note::new)
    }
}

/// One rule, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct RuleContext<'s> {
    pub context: &'s LintContext<'s>,
    pub policy: &'s AuthorizationPolicy,
    /// Those that the policy selects.
    pub workloads: &'s [&'s Workload],
    pub index: usize,
    pub rule: &'s Rule,
}

impl<'s> RuleContext<'s> {
    pub fn id(self) -> RuleRef {
        RuleRef { policy: self.policy.meta.id.clone(), index: self.index }
    }

    pub fn candidate(
        self,
        id: Id,
        span: &Span,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Candidate<'s> {
        let mut candidate = Candidate::new(id, (POLICY, &self.policy.meta.id), span, message, fix);
        candidate.finding.rule = Some(self.index);
        candidate
    }

    /// Those of every workload that the policy selects.
    pub fn listeners(self) -> impl Iterator<Item = &'s InboundPort<'s>> {
        self.workloads.iter().flat_map(move |workload| &self.context.listeners[workload.id.0])
    }

    /// The listeners that the rule's ports leave in.
    pub fn reached(self) -> impl Iterator<Item = &'s InboundPort<'s>> {
        self.listeners().filter(move |listener| {
            let (Rule { to, when, .. }, port) = (self.rule, listener.port.target_port);
            admits(when, port)
                && (to.is_empty() || to.iter().any(|it| admits(&it.constraints, port)))
        })
    }

    /// The rule's first constraint that a TCP chain cannot check.
    pub fn http_field(self) -> Option<&'s Constraint> {
        self.rule.constraints().find(|it| is_http_only(&it.attribute))
    }

    /// The `to` entry in which `constraint` stands, if it does in one.
    pub fn operation_of(self, constraint: &Constraint) -> Option<&'s Clause> {
        self.rule.to.iter().find(|clause| holds(clause, constraint))
    }
}

pub(super) fn holds(clause: &Clause, constraint: &Constraint) -> bool {
    clause.constraints.iter().any(|it| std::ptr::eq(it, constraint))
}

pub(super) fn lists(values: &[Spanned<String>], port: u16) -> bool {
    values.iter().any(|value| value.parse() == Ok(port))
}

/// Whether no constraint on the port rules `port` out.
pub(super) fn admits(constraints: &[Constraint], port: u16) -> bool {
    (constraints.iter().filter(|it| it.attribute == Attribute::Port))
        .all(|it| (it.values.is_empty() || lists(&it.values, port)) && !lists(&it.not_values, port))
}

/// A constraint's name as it is written, in backticks: `notPaths` when it has no `paths`.
pub(super) fn field(constraint: &Constraint) -> String {
    let key = &constraint.key;
    let is_negated_field = constraint.values.is_empty() && !key.contains('.');
    match key.split_at_checked(1).filter(|_| is_negated_field) {
        Some((first, rest)) => format!("`not{}{rest}`", first.to_uppercase()),
        None => crate::model::source::quoted(key),
    }
}
