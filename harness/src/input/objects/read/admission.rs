//! What Istio's admission asks of an AuthorizationPolicy beyond its shape.

use super::values::{is_ip_block, is_port};
use crate::input::objects::{Action, Attribute, AuthorizationPolicy, Clause, Constraint, Rule};
use crate::input::yaml::{Cursor, Reader};
use crate::model::source::{Diagnostic, quoted};

/// The message of Istio's own warning, which has false alarms and misses.
pub(crate) const DENY_ON_TCP: &str =
    "Istio warns that this DENY rule may deny all traffic on TCP ports";

/// Rejects a list or a map that is longer than the CRD allows.
pub(super) fn at_most(limit: usize, count: usize, item: Cursor) {
    if count > limit {
        item.reject(format!(
            "{} has {count} entries, and at most {limit} are allowed",
            quoted(item.name)
        ));
    }
}

pub(super) fn no_longer_than(limit: usize, item: Cursor) {
    if item.as_text().is_some_and(|text| text.chars().count() > limit) {
        item.reject(format!("{} is longer than {limit} characters", quoted(item.name)));
    }
}

pub(super) fn check_policy(policy: &AuthorizationPolicy, spec: Cursor) {
    let (reader, action) = (spec.reader, policy.action);
    let provider = spec.get("provider");
    if action == Action::Custom && policy.provider.is_none() {
        provider.or(spec.get("action")).reject("action CUSTOM needs `provider.name`");
    }
    if action != Action::Custom && provider.is_present() {
        provider.reject(format!("`provider` is only for action CUSTOM, not {action}"));
    }
    if matches!(action, Action::Deny | Action::Custom) && policy.rules.is_empty() {
        let message = format!("a {action} policy without `rules` never matches");
        let help = "write `rules: [{}]` to match every request";
        reader.reject(spec.get("action").diagnostic(message).help(help));
    }
    for rule in &policy.rules {
        for constraint in rule.constraints() {
            check_constraint(constraint, action, reader);
        }
        if action == Action::Deny && may_cut_tcp(rule) {
            let help = "name the `ports` that the rule is meant for";
            reader.warn(Diagnostic::at(&rule.span, DENY_ON_TCP).help(help));
        }
    }
}

/// The CRD asks only whether the fields are there, so an empty list counts.
pub(super) fn check_accounts_stand_alone(source: Cursor) {
    let first = |keys: &[&'static str]| keys.iter().find_map(|key| source.peek(key).present());
    if let Some(accounts) = first(&["serviceAccounts", "notServiceAccounts"])
        && let Some(other) = first(&["principals", "notPrincipals", "namespaces", "notNamespaces"])
    {
        accounts.reject(format!(
            "`{}` cannot stand beside `{}` in one source",
            accounts.name, other.name
        ));
    }
}

fn check_constraint(constraint: &Constraint, action: Action, reader: &Reader) {
    use Attribute::{
        Audiences, Claim, Namespace, Presenter, Principal, RequestPrincipal, ServiceAccount,
        TrustDomain,
    };
    let Constraint { attribute, key, values, not_values, span } = constraint;
    let is_identity = matches!(
        attribute,
        Principal
            | Namespace
            | ServiceAccount
            | TrustDomain
            | RequestPrincipal
            | Audiences
            | Presenter
            | Claim(_)
    );
    if action == Action::Custom && is_identity {
        reader.reject(Diagnostic::at(
            span,
            format!("action CUSTOM does not support {}", quoted(key)),
        ));
    }
    if *attribute == ServiceAccount && values.len().max(not_values.len()) > 16 {
        reader.reject(Diagnostic::at(span, "a list takes at most 16 service accounts"));
    }
    for value in values.iter().chain(not_values) {
        if value.is_empty() {
            reader.reject(Diagnostic::at(
                &value.span,
                format!("a value of {} is empty", quoted(key)),
            ));
        } else if let Some(why) = why_invalid(constraint, value) {
            reader.reject(Diagnostic::at(&value.span, format!("{} {why}", quoted(value))));
        }
    }
}

/// What is wrong with a value, as the rest of a sentence that starts with it.
fn why_invalid(constraint: &Constraint, value: &str) -> Option<&'static str> {
    match constraint.attribute {
        Attribute::SourceIp | Attribute::RemoteIp | Attribute::DestinationIp => {
            (!is_ip_block(value)).then_some("is not an IP address or a CIDR block")
        }
        Attribute::Port => (!is_port(value)).then_some("is not a port from 0 to 65535"),
        Attribute::ServiceAccount if value.contains('*') => {
            Some("has a wildcard, which a service account cannot")
        }
        Attribute::ServiceAccount if value.len() > 320 => Some("is longer than 320 characters"),
        Attribute::ServiceAccount => (value.split('/').count() > 2
            || value.split('/').any(str::is_empty))
        .then_some("is neither `ACCOUNT` nor `NAMESPACE/ACCOUNT`"),
        // Istio leaves this test out for the `when` key.
        Attribute::TrustDomain if constraint.key == "trustDomains" && value.contains('/') => {
            Some("has a `/`, which a trust domain cannot")
        }
        Attribute::TrustDomain => {
            let rest = value.strip_prefix('*').or(value.strip_suffix('*')).unwrap_or(value);
            rest.contains('*').then_some("may have one `*` only, at its start or its end")
        }
        Attribute::Path => why_invalid_path(value),
        _ => None,
    }
}

fn why_invalid_path(path: &str) -> Option<&'static str> {
    if !path.contains(['{', '}']) {
        return None;
    }
    let is_literal = |c: char| c.is_ascii_alphanumeric() || "-._~%!$&'()+,;:@=".contains(c);
    let is_operator = |segment: &str| matches!(segment, "{*}" | "{**}");
    let segments = || path.trim_matches('/').split('/');
    let literals = || segments().filter(|segment| !is_operator(segment));
    if literals().any(|segment| segment.contains(['{', '}'])) {
        Some("may have braces only as a whole `{*}` or `{**}` segment")
    } else if segments().skip_while(|segment| *segment != "{**}").skip(1).any(is_operator) {
        Some("has an operator after `{**}`")
    } else if literals().any(|segment| segment.is_empty() || !segment.chars().all(is_literal)) {
        Some("has a segment that is empty, or has a character that a path template cannot")
    } else {
        None
    }
}

/// Istio's own test, which never looks at `when`.
fn may_cut_tcp(rule: &Rule) -> bool {
    use Attribute::{Namespace, Port, Principal, RemoteIp, ServiceAccount, SourceIp};
    let lacks = |clauses: &[Clause], wanted: &[Attribute]| {
        let mut constraints = clauses.iter().flat_map(|clause| &clause.constraints);
        !clauses.is_empty() && !constraints.any(|constraint| wanted.contains(&constraint.attribute))
    };
    lacks(&rule.to, &[Port])
        || (rule.to.is_empty()
            && lacks(&rule.from, &[Principal, Namespace, ServiceAccount, SourceIp, RemoteIp]))
}
