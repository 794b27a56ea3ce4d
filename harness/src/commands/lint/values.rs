//! Single values that do not mean what they seem to.

use std::collections::HashSet;

use super::context::{Chains, RuleContext};
use super::evidence::{Effect, Evidence};
use super::finding::{Candidate, Id, Severity};
use super::meant::instance;
use crate::input::objects::{Action, Attribute, Constraint, MeshConfig};
use crate::model::source::{Spanned, quoted};

/// What is wrong with a value, and an example that it unexpectedly matches or misses.
struct BadValue {
    id: Id,
    message: String,
    fix: String,
    example: String,
    /// Whether the value matches the example; if not, the surprise is that it does not.
    matches: bool,
}

pub(super) fn check<'s>(rule_context: RuleContext<'s>, candidates: &mut Vec<Candidate<'s>>) {
    let hosts = [false, true].map(|negated| hosts(rule_context, negated));
    for constraint in rule_context.rule.constraints() {
        for negated in [false, true] {
            for value in list(constraint, negated) {
                // Whether a match lets a request in. If not, it stops or checks one.
                let admits = (rule_context.policy.action == Action::Allow) != negated;
                let mistake = match &constraint.attribute {
                    Attribute::Principal => spiffe_prefix(value),
                    Attribute::Path => query_in_path(value, negated && admits)
                        .or_else(|| prefix_overmatch(value).filter(|_| admits)),
                    Attribute::Host if !admits && rule_context.policy.action != Action::Audit => {
                        host_without_port(rule_context, value, &hosts[usize::from(negated)])
                    }
                    _ => None,
                };
                let config = &rule_context.context.mesh.config;
                let star = literal_wildcard(&constraint.attribute, value, config);
                for BadValue { id, message, fix, example, matches } in
                    mistake.into_iter().chain(star)
                {
                    let credentials = &rule_context.context.mesh.credentials;
                    let shown_as = |value: &str| constraint.attribute.masked(value, credentials);
                    let message = message.replace(&quoted(value), &quoted(&shown_as(value)));
                    let effect = if matches == negated { Effect::Misses } else { Effect::Decides };
                    let evidence = Evidence::new(rule_context, effect).with(constraint, example);
                    let candidate = |fix| rule_context.candidate(id, &value.span, &message, fix);
                    let covering = || covering_prefix(value, list(constraint, negated));
                    candidates.push(
                        match (id, (id == Id::LiteralWildcard).then(covering).flatten()) {
                            (_, Some(prefix)) => {
                                let fix = format!(
                                    "remove it: {} beside it covers all that it was meant to",
                                    quoted(&shown_as(prefix))
                                );
                                candidate(fix)
                                    .graded(Severity::Note)
                                    .shown_by(evidence)
                                    .because_of(&value.value)
                            }
                            (Id::HostWithoutPort, _)
                                if rule_context.inbound_ports().next().is_some() =>
                            {
                                candidate(fix).shown_by(evidence.required())
                            }
                            _ => candidate(fix).shown_by(evidence),
                        },
                    );
                }
            }
        }
    }
}

fn list(constraint: &Constraint, negated: bool) -> &[Spanned<String>] {
    if negated { &constraint.not_values } else { &constraint.values }
}

/// A value beside it that matches all that it was meant to, as `/a/*` does for `/a/**`.
fn covering_prefix<'v>(value: &str, beside: &'v [Spanned<String>]) -> Option<&'v str> {
    let covers = |other: &&str| {
        other
            .strip_suffix('*')
            .is_some_and(|prefix| !prefix.contains('*') && value.starts_with(prefix))
    };
    beside.iter().map(|other| other.as_str()).find(covers)
}

fn spiffe_prefix(value: &str) -> Option<BadValue> {
    let principal = value.strip_prefix("spiffe://")?;
    Some(BadValue {
        id: Id::SpiffePrefix,
        message: format!("{} matches nobody, as Istio adds `spiffe://` itself", quoted(value)),
        fix: format!("write {}", quoted(principal)),
        example: principal.into(),
        matches: false,
    })
}

/// An exception from a DENY `is_exception`, and must not grow.
fn query_in_path(value: &str, is_exception: bool) -> Option<BadValue> {
    let (path, _) = value.split_once(['?', '#'])?;
    Some(BadValue {
        id: Id::QueryInPath,
        message: format!(
            "{} never matches: a path is compared without its query and fragment",
            quoted(value)
        ),
        fix: match is_exception {
            true => format!("remove it: {} would be an exception whatever its query", quoted(path)),
            false => format!("write {}, and check the rest in the application", quoted(path)),
        },
        example: instance(&Attribute::Path, value),
        matches: false,
    })
}

/// A prefix that ends in a mark, such as `/v1/` or `/report-`, is meant as one. So is any that stops
/// requests: `/admin` and `/admin/*` both miss `/admin;a=b/x`, which many servers read as `/admin/x`.
fn prefix_overmatch(value: &str) -> Option<BadValue> {
    let stem = value.strip_suffix('*').filter(|stem| stem.starts_with('/'))?;
    if stem.contains(['*', '{']) || !stem.ends_with(char::is_alphanumeric) {
        return None;
    }
    let example = format!("{stem}-other");
    let fix = format!("write {} and {}", quoted(stem), quoted(&format!("{stem}/*")));
    Some(BadValue {
        id: Id::PrefixOvermatch,
        message: format!("{} also matches {}", quoted(value), quoted(&example)),
        fix,
        example,
        matches: true,
    })
}

/// The rule's hosts or its negated ones, in lower case.
fn hosts(rule_context: RuleContext, negated: bool) -> HashSet<String> {
    let on_hosts = rule_context
        .rule
        .constraints()
        .filter(|constraint| constraint.attribute == Attribute::Host);
    on_hosts
        .flat_map(|constraint| list(constraint, negated))
        .map(|host| host.to_ascii_lowercase())
        .collect()
}

fn host_without_port(
    rule_context: RuleContext,
    value: &str,
    beside: &HashSet<String>,
) -> Option<BadValue> {
    if value.contains(['*', ':']) {
        return None;
    }
    let host = value.to_ascii_lowercase();
    let mut stems = (0..=host.len()).filter_map(|end| host.get(..end));
    let is_covered = beside.contains(&format!("{host}:*"))
        || (host.len() < 256 && stems.any(|stem| beside.contains(&format!("{stem}*"))));
    if is_covered {
        return None;
    }
    let served = rule_context
        .reached()
        .find(|inbound| inbound.chains != Chains::Tcp)
        .map(|inbound| inbound.port.number);
    let mut ports = served.into_iter().chain(8080..=u16::MAX);
    let port = ports.find(|port| !beside.contains(&format!("{host}:{port}")))?;
    let example = format!("{value}:{port}");
    Some(BadValue {
        id: Id::HostWithoutPort,
        message: format!("{} does not match the Host {}", quoted(value), quoted(&example)),
        fix: format!("add {} beside it", quoted(&format!("{value}:*"))),
        example,
        matches: false,
    })
}

/// Istio consumes one star, at the start or else at the end. Any other stands for itself.
pub(super) fn has_literal_star(value: &str) -> bool {
    value.strip_prefix('*').or(value.strip_suffix('*')).unwrap_or(value).contains('*')
}

fn literal_wildcard(attribute: &Attribute, value: &str, config: &MeshConfig) -> Option<BadValue> {
    use Attribute::*;
    if !has_literal_star(value) {
        return None;
    }
    let fix = match attribute {
        Path if value.contains("{*}") || value.contains("{**}") => return None,
        Path => "use a template: `{*}` is one segment and `{**}` is any number of them",
        Principal if only_its_domain_is_a_pattern(value, config) => return None,
        Principal => "use `namespaces` or `serviceAccounts`, or list the principals",
        RequestPrincipal => {
            "write `*` for any token, or match `request.auth.claims[iss]` and `[sub]` under `when`"
        }
        // `*/*` is a media type.
        Header(name) if name.eq_ignore_ascii_case("accept") => return None,
        Host | Method | Sni | Header(_) | Audiences | Presenter | Claim(_) => {
            "keep one `*`, at the start or at the end, or list the values"
        }
        _ => return None,
    };
    Some(BadValue {
        id: Id::LiteralWildcard,
        message: format!(
            "{} has a `*` that matches only a star: a value takes one wildcard, first or last",
            quoted(value)
        ),
        fix: fix.into(),
        example: instance(attribute, value),
        matches: false,
    })
}

/// Istio replaces `cluster.*` in a full principal with the trust domains that it matches.
fn only_its_domain_is_a_pattern(value: &str, config: &MeshConfig) -> bool {
    let Some((stem, rest)) = value.split_once("*/") else { return false };
    let mut domains = config.trust_domain_aliases.iter().chain([&config.trust_domain]);
    !stem.is_empty()
        && domains.any(|domain| domain.starts_with(stem))
        && rest.split('/').count() == 4
        && !rest.strip_suffix('*').unwrap_or(rest).contains('*')
}
