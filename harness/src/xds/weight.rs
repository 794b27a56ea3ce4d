//! How much memory a proxy's RBAC filters take, in units of about 2.5 kB for each filter chain.

use crate::input::objects::{Attribute, Clause, Constraint, Rule};
use crate::mesh::{Mesh, Workload};
use crate::model::{Fault, FaultKind};

/// What a rule weighs apart from its values.
const RULE_WEIGHT: usize = 12;
/// A value weighs one more for each so many bytes.
const BYTES_PER_UNIT: usize = 256;
/// Of all the chains of one proxy. They cannot be split among batches.
const MAX_WEIGHT_OF_ONE: usize = 600_000;

/// Of one filter chain's copy of the workload's policies.
pub(super) fn of_policies(mesh: &Mesh, workload: &Workload) -> usize {
    let trust_domains = 1 + mesh.config.trust_domain_aliases.len();
    let rules = workload.policies.iter().flat_map(|policy| &policy.rules);
    rules.map(|rule| of_rule(rule, trust_domains)).sum()
}

/// istiod repeats a `when` condition in each `from` or in each `to` entry.
fn of_rule(rule: &Rule, trust_domains: usize) -> usize {
    let of = |constraint| of_constraint(constraint, trust_domains);
    let of_clause = |clause: &Clause| {
        let constraints = clause.constraints.iter();
        constraints.map(|constraint| of_constraint(constraint, trust_domains)).sum::<usize>()
    };
    let repeats = |condition: &Constraint| match super::builtin::is_permission(&condition.attribute)
    {
        true => rule.to.len().max(1),
        false => rule.from.len().max(1),
    };
    RULE_WEIGHT
        + rule.from.iter().chain(&rule.to).map(of_clause).sum::<usize>()
        + rule.when.iter().map(|condition| of(condition) * repeats(condition)).sum::<usize>()
}

fn of_constraint(constraint: &Constraint, trust_domains: usize) -> usize {
    let matchers = match constraint.attribute {
        Attribute::Principal => trust_domains,
        Attribute::RequestPrincipal => 5,
        Attribute::Audiences | Attribute::Presenter | Attribute::Claim(_) => 2,
        _ => 1,
    };
    let values = constraint.values.iter().chain(&constraint.not_values);
    1 + matchers * values.map(|value| 1 + value.as_str().len() / BYTES_PER_UNIT).sum::<usize>()
}

/// Refuses a proxy whose filter chains, of this `weight` together, would not fit in memory.
pub(super) fn check(proxy: &Workload, weight: usize) -> Result<(), Fault> {
    if weight <= MAX_WEIGHT_OF_ONE {
        return Ok(());
    }
    let message = format!(
        "the policies of `{}` come to about {weight} matchers on the filter chains that are \
         called, and at most {MAX_WEIGHT_OF_ONE} can be loaded",
        proxy.short_name
    );
    Err(Fault::new(FaultKind::Rejected, message))
}
