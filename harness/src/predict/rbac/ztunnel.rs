//! What is left of a rule when ztunnel enforces it. See `handleRule` in
//! istio/pilot/pkg/serviceregistry/ambient/authorization.go.

use super::{Clause, ConstraintMatcher, Rule, Standing};
use crate::input::objects::{self, Action, Attribute, AuthorizationPolicy, Constraint, MeshConfig};
use crate::mesh::WorkloadKind;
use crate::model::RuleRef;
use crate::predict::ValueMatcher;

/// Whether the proxy in front of a workload of that kind gets a policy that selects it.
pub(crate) fn reaches(kind: WorkloadKind, policy: &AuthorizationPolicy) -> bool {
    kind != WorkloadKind::Ambient
        || matches!(policy.action, Action::Allow | Action::Deny) && !policy.dry_run
}

/// The constraints of a rule that istiod counts as being about HTTP, in the order written.
pub(crate) fn needs_a_waypoint(rule: &objects::Rule) -> impl Iterator<Item = &Constraint> {
    let fields = rule.from.iter().chain(&rule.to).flat_map(|clause| &clause.constraints);
    let fields =
        fields.filter(|field| !is_sent(field, false) && field.attribute != Attribute::TrustDomain);
    fields.chain(rule.when.iter().filter(|condition| !is_sent(condition, true)))
}

fn is_sent(constraint: &Constraint, is_condition: bool) -> bool {
    use Attribute::{DestinationIp, Namespace, Port, Principal, ServiceAccount, SourceIp};
    match constraint.attribute {
        Principal | Namespace | SourceIp | Port | DestinationIp => true,
        ServiceAccount => !is_condition,
        _ => false,
    }
}

impl<'m> Rule<'m> {
    /// An ALLOW rule with an HTTP field is dropped. A DENY rule loses the field, and a clause with
    /// nothing left matches nothing.
    pub fn at_ztunnel(policy: &'m AuthorizationPolicy, index: usize, mesh: &MeshConfig) -> Self {
        let written = &policy.rules[index];
        let clause = |constraints: &'m [Constraint], is_condition: bool| -> Clause<'m> {
            let matcher = |constraint: &'m Constraint| {
                let read = |value: &str| {
                    ValueMatcher::at_ztunnel(
                        &constraint.attribute,
                        value,
                        &policy.meta.namespace,
                        mesh,
                    )
                };
                let standing = if is_sent(constraint, is_condition) {
                    Standing::Read
                } else {
                    Standing::LeftOut
                };
                ConstraintMatcher { standing, ..ConstraintMatcher::with(constraint, read) }
            };
            let mut clause: Clause = constraints.iter().map(matcher).collect();
            if !clause.iter().any(|matcher| {
                matcher.standing == Standing::Read && matcher.matchers().next().is_some()
            }) {
                clause.iter_mut().for_each(|matcher| matcher.standing = Standing::Void);
            }
            clause
        };
        let clauses = |all: &'m [objects::Clause]| {
            Vec::from_iter(all.iter().map(|written| clause(&written.constraints, false)))
        };
        let (from, to) = (clauses(&written.from), clauses(&written.to));
        let when: Clause =
            written.when.chunks(1).flat_map(|condition| clause(condition, true)).collect();
        let void = |clause: &Clause<'m>| {
            clause
                .iter()
                .find(|matcher| matcher.standing == Standing::Void)
                .map(|matcher| matcher.constraint)
        };
        let all_void = |clauses: &[Clause<'m>]| {
            clauses.iter().map(void).collect::<Option<Vec<_>>>()?.first().copied()
        };
        let dropped = needs_a_waypoint(written).next().filter(|_| policy.action == Action::Allow);
        let dropped =
            dropped.or_else(|| all_void(&from)).or_else(|| all_void(&to)).or_else(|| void(&when));
        let id = RuleRef { policy: policy.meta.id.clone(), index };
        Self {
            id,
            policy,
            written,
            from,
            to,
            when,
            dropped_on_http: dropped,
            dropped_on_tcp: dropped,
        }
    }
}
