//! The mesh as the checks see it: each rule, and the ports on which it stands.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::admission::Name;
use super::elsewhere::Namespaces;
use super::finding::{Candidate, Id};
use super::routes::{self, GatewayRoute};
use crate::input::load::Input;
use crate::input::objects::{
    AuthorizationPolicy, Constraint, MtlsMode, PortProtocol, Rule, ServerTls,
};
use crate::mesh::{Mesh, Port, Server, Workload, WorkloadKind};
use crate::model::source::Span;
use crate::model::{Assumption, Note, RuleRef};
use crate::predict::{is_http_only, rbac};

pub(super) const POLICY: &str = "AuthorizationPolicy";
pub(super) const PEER_AUTHENTICATION: &str = "PeerAuthentication";
pub(super) const REQUEST_AUTHENTICATION: &str = "RequestAuthentication";
pub(super) const SERVICE: &str = "Service";

/// Which filter chains an inbound port has.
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
        let mut inbound_ports = Vec::new();
        let usable = |port: &&Port| port.unsupported.is_none() && workload.unsupported.is_none();
        for port in workload.ports.iter().filter(usable) {
            if workload.kind == WorkloadKind::Sidecar {
                let chains = match workload.inbound.get(&port.target_port) {
                    None | Some(PortProtocol::Auto) => Chains::Sniffed,
                    Some(protocol) if protocol.is_http() => Chains::Http,
                    Some(_) => Chains::Tcp,
                };
                let mtls = workload.mtls.on(port.target_port);
                inbound_ports.push(Self { workload, port, server: None, chains, mtls });
            }
            for server in &port.servers {
                let chains = if server.reads_http { Chains::Http } else { Chains::Tcp };
                let mtls = match server.tls {
                    Some(ServerTls::Mutual | ServerTls::IstioMutual) => MtlsMode::Strict,
                    Some(ServerTls::OptionalMutual) => MtlsMode::Permissive,
                    _ => MtlsMode::Disable,
                };
                inbound_ports.push(Self { workload, port, server: Some(server), chains, mtls });
            }
        }
        inbound_ports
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
    pub namespaces: Namespaces<'m>,
    pub routes: Vec<GatewayRoute<'m>>,
    /// The kinds of which an object was left out, so that what they would set is not known.
    unread_kinds: BTreeSet<&'static str>,
    /// By workload.
    inbound_ports: Vec<Vec<InboundPort<'m>>>,
    /// By policy, the workloads that it selects.
    scopes: Vec<Vec<&'m Workload>>,
    /// By policy.
    matchers: Vec<Vec<rbac::Rule<'m>>>,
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
            has_workloads: mesh
                .workloads
                .iter()
                .any(|workload| workload.kind != WorkloadKind::External),
            namespaces: Namespaces::new(input, mesh),
            routes: routes::of_interest(mesh),
            unread_kinds: unread.iter().map(|(kind, _)| *kind).collect(),
            inbound_ports: mesh.workloads.iter().map(InboundPort::all).collect(),
            scopes,
            matchers: mesh
                .policies
                .iter()
                .map(|policy| rbac::Rule::all(policy, &mesh.config).collect())
                .collect(),
        }
    }

    /// Whether every object of the kind could be read.
    pub fn knows(&self, kind: &str) -> bool {
        !self.unread_kinds.contains(kind)
    }

    /// Each policy, with the workloads that it selects and its rules.
    pub fn policies(
        &self,
    ) -> impl Iterator<Item = (&AuthorizationPolicy, &[&Workload], impl Iterator<Item = RuleContext<'_>>)>
    {
        self.mesh.policies.iter().zip(&self.scopes).zip(&self.matchers).map(
            |((policy, workloads), matchers)| {
                let rules = matchers.iter().enumerate().map(|(index, matcher)| RuleContext {
                    context: self,
                    policy,
                    workloads,
                    index,
                    rule: matcher.written,
                    matcher,
                });
                (&**policy, &workloads[..], rules)
            },
        )
    }

    pub fn rules(&self) -> impl Iterator<Item = RuleContext<'_>> {
        self.policies().flat_map(|(.., rules)| rules)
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
    pub matcher: &'s rbac::Rule<'s>,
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
        candidate.finding.subject = self.written_at(span);
        candidate
    }

    /// The value, else the field, else the whole rule.
    fn written_at(self, span: &Span) -> String {
        let values =
            |constraint: &'s Constraint| constraint.values.iter().chain(&constraint.not_values);
        let spelt = |constraint: &'s Constraint| {
            let values: Vec<_> = values(constraint).map(|value| value.as_str()).collect();
            format!("{} {values:?}", field(constraint))
        };
        let constraints = || self.rule.constraints().filter(|_| *span != self.rule.span);
        let value = || {
            constraints()
                .flat_map(values)
                .find(|value| value.span == *span)
                .map(|value| value.value.clone())
        };
        (constraints().find(|constraint| constraint.span == *span).map(spelt))
            .or_else(value)
            .unwrap_or_else(|| self.rule.constraints().map(spelt).collect())
    }

    /// Those of every workload that the policy selects.
    pub fn inbound_ports(self) -> impl Iterator<Item = &'s InboundPort<'s>> {
        self.workloads.iter().flat_map(move |workload| &self.context.inbound_ports[workload.id.0])
    }

    /// The inbound ports that the rule's `ports` and `notPorts` admit.
    pub fn reached(self) -> impl Iterator<Item = &'s InboundPort<'s>> {
        self.inbound_ports()
            .filter(move |inbound| self.matcher.admits_port(inbound.port.target_port))
    }

    /// The rule's first constraint that a TCP chain cannot check.
    pub fn http_field(self) -> Option<&'s Constraint> {
        self.rule.constraints().find(|constraint| is_http_only(&constraint.attribute))
    }

    /// The `to` entry in which `constraint` stands, if it does in one.
    pub fn operation_of(self, constraint: &Constraint) -> Option<&'s rbac::Clause<'s>> {
        let is_it =
            |matcher: &rbac::ConstraintMatcher| std::ptr::eq(matcher.constraint, constraint);
        self.matcher.to.iter().find(|clause| clause.iter().any(is_it))
    }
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
