//! Principals that no caller has, or that no sidecar would accept.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::context::{LintContext, RuleContext};
use super::finding::{Candidate, Id, Severity};
use crate::input::objects::{Attribute, Constraint};
use crate::mesh::WorkloadKind;
use crate::model::some_of;
use crate::model::source::{Spanned, nearest, quoted};

/// Istio takes it for the mesh's own trust domain, whatever that is.
const USUAL_DOMAIN: &str = "cluster.local";
/// How many accounts of a namespace a misspelt one is compared with.
const MAX_GUESSES: usize = 256;

pub(super) struct Accounts<'s> {
    /// By namespace, those that a workload runs as.
    used: HashMap<&'s str, BTreeSet<&'s str>>,
    /// The ServiceAccount objects, by namespace and name.
    declared: HashSet<(&'s str, &'s str)>,
}

/// The trust domain, namespace and account of a value that names one account.
fn account_of<'v>(
    attribute: &Attribute,
    value: &'v str,
    own_namespace: &'v str,
) -> Option<[&'v str; 3]> {
    match (attribute, &value.split('/').collect::<Vec<_>>()[..]) {
        _ if value.contains('*') => None,
        (Attribute::Principal, &[domain, "ns", namespace, "sa", account]) => {
            Some([domain, namespace, account])
        }
        (Attribute::ServiceAccount, &[namespace, account]) => {
            Some([USUAL_DOMAIN, namespace, account])
        }
        (Attribute::ServiceAccount, &[account]) => Some([USUAL_DOMAIN, own_namespace, account]),
        _ => None,
    }
}

impl<'s> Accounts<'s> {
    pub fn new(context: &'s LintContext) -> Self {
        let mut used = HashMap::<_, BTreeSet<_>>::new();
        for workload in
            context.mesh.workloads.iter().filter(|workload| workload.kind != WorkloadKind::External)
        {
            used.entry(&*workload.namespace).or_default().insert(&*workload.identity.account);
        }
        let declared =
            context.input.objects.iter().filter(|object| &*object.kind == "ServiceAccount");
        Self {
            used,
            declared: declared
                .map(|object| (&*object.meta().namespace, &*object.meta().name))
                .collect(),
        }
    }

    pub fn check(&self, rule_context: RuleContext<'s>, candidates: &mut Vec<Candidate<'s>>) {
        for constraint in rule_context.rule.constraints() {
            let values = constraint.values.iter().chain(&constraint.not_values);
            candidates
                .extend(values.filter_map(|value| self.unknown(rule_context, constraint, value)));
            candidates.extend(foreign_domains(rule_context, constraint));
        }
    }

    fn unknown(
        &self,
        rule_context: RuleContext<'s>,
        constraint: &Constraint,
        value: &Spanned<String>,
    ) -> Option<Candidate<'s>> {
        let (context, own_namespace) = (rule_context.context, &rule_context.policy.meta.namespace);
        let [domain, namespace, account] = account_of(&constraint.attribute, value, own_namespace)?;
        // An alias may be the domain of another cluster, which has accounts of its own.
        let is_ours = domain == USUAL_DOMAIN || domain == context.mesh.config.trust_domain;
        let used = self.used.get(namespace).filter(|used| is_ours && !used.contains(account))?;

        let name = quoted(&format!("{namespace}/{account}"));
        let fix = match nearest(account, used.iter().take(MAX_GUESSES)) {
            Some(meant) => format!("did you mean {}?", quoted(meant)),
            None => format!(
                "name the account that the caller runs as; those of {namespace} are {}",
                some_of(used)
            ),
        };
        let doubt = match self.declared.contains(&(namespace, account)) {
            true => Some("something else may start pods with that ServiceAccount".to_owned()),
            false => context
                .namespaces
                .filler_of(namespace)
                .map(|filler| format!("{filler} may have pods that do")),
        };
        let message = format!("no workload in the input runs as {name}");
        let candidate = |message| {
            rule_context
                .candidate(Id::UnknownPrincipal, &value.span, message, fix)
                .because_of(&name)
        };
        Some(match doubt {
            Some(doubt) => candidate(format!("{message}, but {doubt}")).graded(Severity::Note),
            None => candidate(message),
        })
    }
}

/// A gateway takes the certificates of any trust domain, and a sidecar only the mesh's. A list that
/// has a domain which is accepted may be shared between meshes.
fn foreign_domains<'s>(
    rule_context: RuleContext<'s>,
    constraint: &Constraint,
) -> Option<Candidate<'s>> {
    let (context, workloads) = (rule_context.context, rule_context.workloads);
    let foreign = |value: &str| {
        let domain = match constraint.attribute {
            Attribute::Principal => value.split_once("/ns/")?.0,
            Attribute::TrustDomain => value,
            _ => return None,
        };
        let is_alias = domain == USUAL_DOMAIN && constraint.attribute == Attribute::Principal;
        let is_accepted =
            is_alias || context.mesh.trusted_domains().any(|trusted| trusted == domain);
        (!is_accepted && !domain.contains(['*', '/'])).then(|| domain.to_owned())
    };
    let first = constraint.values.first()?;
    let domain = foreign(first)?;
    let is_known = context.input.config_given
        && !workloads.is_empty()
        && workloads.iter().all(|workload| workload.kind == WorkloadKind::Sidecar);
    (is_known && constraint.values.iter().all(|value| foreign(value).is_some())).then(|| {
        let message = format!("no caller of the trust domain {} gets through a sidecar's handshake", quoted(&domain));
        let fix = format!(
            "write {}, or if that mesh is to be trusted, list its domain under `caCertificates` in the mesh config",
            quoted(&context.mesh.config.trust_domain)
        );
        rule_context.candidate(Id::ForeignTrustDomain, &first.span, message, fix).because_of(&domain)
    })
}
