//! Rules whose own shape gives them away: those that cannot match, and those cut in two.

use super::context::{Chains, RuleContext, field};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id};
use crate::analysis::list_includes;
use crate::input::objects::{Action, Attribute, Constraint};
use crate::model::source::quoted;
use crate::predict::rbac::{Clause, ConstraintMatcher};

/// A constraint that no request meets, why, and the fix.
type Unsatisfiable<'s> = (&'s Constraint, String, &'static str);

pub(super) fn never_matches(rule_context: RuleContext<'_>) -> Option<Candidate<'_>> {
    let rule = rule_context.matcher;
    let candidate = |(constraint, why, fix): Unsatisfiable| {
        rule_context.candidate(
            Id::DeadRule,
            &constraint.span,
            format!("this rule never matches: {why}"),
            fix,
        )
    };
    let found = (unsatisfiable(&rule.when, &rule.when))
        .or_else(|| all_unsatisfiable(&rule.from, &rule.when))
        .or_else(|| all_unsatisfiable(&rule.to, &rule.when));
    if let Some(found) = found {
        let meant = meant_value(found.0)
            .map(|text| Evidence::new(rule_context, Effect::Misses).with(found.0, text));
        return Some(Candidate { evidence: meant, ..candidate(found) });
    }

    let http = rule_context.http_field().filter(|_| rule_context.policy.action == Action::Allow)?;
    let all_have_ports = rule_context.workloads.iter().all(|workload| !workload.ports.is_empty());
    rule_context.inbound_ports().next()?;
    (all_have_ports && rule_context.inbound_ports().all(|inbound| inbound.chains == Chains::Tcp))
        .then(|| {
            let why = format!("{} needs HTTP, and every selected port is TCP", field(http));
            let fix = "remove the HTTP fields, or declare the port as HTTP if it is";
            candidate((http, why, fix))
                .shown_by(Evidence::new(rule_context, Effect::Misses).over_tcp())
        })
}

/// Why the first clause cannot be met, if none of them can.
fn all_unsatisfiable<'s>(clauses: &[Clause<'s>], when: &Clause<'s>) -> Option<Unsatisfiable<'s>> {
    let mut reasons = clauses.iter().map(|clause| unsatisfiable(clause, when));
    let first = reasons.next()??;
    reasons.all(|reason| reason.is_some()).then_some(first)
}

fn unsatisfiable<'s>(clause: &Clause<'s>, when: &Clause<'s>) -> Option<Unsatisfiable<'s>> {
    /// Past this many conditions, pairs of them are not compared.
    const MAX_PAIRED: usize = 32;
    clause.iter().filter(|matcher| !matcher.values.written.is_empty()).find_map(|matcher| {
        let constraint = matcher.constraint;
        let mut others = clause.iter().take(MAX_PAIRED).chain(when.iter().take(MAX_PAIRED));
        let contradicted =
            |ConstraintMatcher { constraint: other, not_values, .. }: &ConstraintMatcher| {
                let why = if other.attribute == constraint.attribute
                    && list_includes(not_values, &matcher.values)
                {
                    format!("every value of {} is also excluded", field(constraint))
                } else if !std::ptr::eq(*other, constraint) && are_disjoint(constraint, other) {
                    format!("{} and {} cannot both match", field(constraint), field(other))
                } else {
                    return None;
                };
                let fix = "all fields of an entry must match: give each its own entry or rule";
                Some((constraint, why, fix))
            };
        malformed(constraint).or_else(|| others.find_map(contradicted))
    })
}

/// For what a request has only one of, and lists without wildcards.
fn are_disjoint(left: &Constraint, right: &Constraint) -> bool {
    use Attribute::{Method, Namespace, Port, Principal};
    let part: fn(&str) -> Option<&str> = match (&left.attribute, &right.attribute) {
        (Principal, Namespace) => |principal| principal.split_once("/ns/")?.1.split('/').next(),
        (Method, Method) | (Namespace, Namespace) => |value| Some(value),
        (Port, Port) => |port| Some(port).filter(|digits| !digits.starts_with('0')),
        _ => return false,
    };
    let is_plain = |constraint: &Constraint| {
        !constraint.values.is_empty() && !constraint.values.iter().any(|value| value.contains('*'))
    };
    if !is_plain(left) || !is_plain(right) {
        return false;
    }
    let wanted: std::collections::HashSet<&str> =
        right.values.iter().map(|value| &***value).collect();
    left.values.iter().all(|value| part(value).is_some_and(|part| !wanted.contains(part)))
}

/// A list of which no value has the shape of what it is compared with.
fn malformed(constraint: &Constraint) -> Option<Unsatisfiable<'_>> {
    let lacks_slash: fn(&str) -> bool = |value| !value.contains(['/', '*']);
    let (is_malformed, what, fix): (fn(&str) -> bool, _, _) = match constraint.attribute {
        Attribute::Path => {
            (|path| !path.starts_with(['/', '*', '{']), "path", "start the path with `/`")
        }
        Attribute::Method => (
            |method| method.contains(|c: char| c.is_ascii_lowercase()),
            "method",
            "write the method in upper case",
        ),
        Attribute::Principal => {
            (lacks_slash, "principal", "write `TRUST-DOMAIN/ns/NAMESPACE/sa/ACCOUNT`")
        }
        Attribute::RequestPrincipal => (lacks_slash, "request principal", "write `ISSUER/SUBJECT`"),
        _ => return None,
    };
    let first = constraint.values.first()?;
    (constraint.values.iter().all(|value| is_malformed(value)))
        .then(|| (constraint, format!("{} is no {what}", quoted(first)), fix))
}

/// What the author of a malformed path or method will have meant.
fn meant_value(constraint: &Constraint) -> Option<String> {
    let first = constraint.values.first().filter(|_| malformed(constraint).is_some())?;
    match constraint.attribute {
        Attribute::Path => Some(format!("/{}", first.value)),
        Attribute::Method => Some(first.to_ascii_uppercase()),
        _ => None,
    }
}

/// Reported on the second half, where the dash is. Joining two DENY rules would weaken them.
pub(super) fn stray_dash(rule_context: RuleContext<'_>) -> Option<Candidate<'_>> {
    let (before, rule) =
        (rule_context.policy.rules.get(rule_context.index.checked_sub(1)?)?, rule_context.rule);
    let only_from = !before.from.is_empty() && before.to.is_empty() && before.when.is_empty();
    let allows = rule_context.policy.action == Action::Allow;
    (allows && only_from && rule.from.is_empty() && !rule.to.is_empty()).then(|| {
        let message = "this `to` is a rule of its own: it applies to every caller, \
                       and the `from` above it to every request";
        let fix = "if the two belong together, remove the `-` before `to`";
        rule_context
            .candidate(Id::StrayDash, &rule.span, message, fix)
            .shown_by(Evidence::new(rule_context, Effect::Decides))
    })
}
