//! Whether one rule matches all that another does, or none of it, on any workload. In doubt the answer
//! is no.
//!
//! A search would settle more, but it needs a workload and costs a thousand times as much, and
//! `lint` asks this of thousands of pairs.

use std::collections::HashSet;

use crate::input::objects::Attribute;
use crate::predict::rbac::{Clause, ConstraintMatcher, Rule, Standing, ValueList};
use crate::predict::{StringMatch, ValueMatcher, is_http_only};

/// Lists with more pairs of values than this are compared for equal values only.
const MAX_PAIRS: usize = 4096;

/// Whether every request that `narrow` matches on an HTTP chain is one that `wide` matches.
pub(crate) fn rule_includes(wide: &Rule, narrow: &Rule) -> bool {
    let follows = |wanted: &ConstraintMatcher, clause: &[ConstraintMatcher]| {
        clause.iter().chain(&narrow.when).any(|given| implies(given, wanted))
    };
    let each = |clauses: &[Clause], holds: &dyn Fn(&[ConstraintMatcher]) -> bool| match clauses {
        [] => holds(&[]),
        _ => clauses.iter().all(|clause| holds(clause)),
    };
    let includes_part = |wide: &[Clause], narrow: &[Clause]| {
        let is_within = |clause: &[ConstraintMatcher]| {
            wide.iter().any(|wider| wider.iter().all(|wanted| follows(wanted, clause)))
        };
        wide.is_empty() || each(narrow, &is_within)
    };
    let is_met = |wanted: &ConstraintMatcher| {
        [&narrow.from, &narrow.to].iter().any(|part| each(part, &|clause| follows(wanted, clause)))
    };
    wide.dropped_by(true).is_none()
        && includes_part(&wide.from, &narrow.from)
        && includes_part(&wide.to, &narrow.to)
        && wide.when.iter().all(is_met)
}

fn implies(given: &ConstraintMatcher, wanted: &ConstraintMatcher) -> bool {
    let is_empty = |list: &ValueList| list.written.is_empty();
    given.constraint.attribute == wanted.constraint.attribute
        && (is_empty(&wanted.values) || list_includes(&wanted.values, &given.values))
        && (is_empty(&wanted.not_values) || list_includes(&given.not_values, &wanted.not_values))
}

/// Whether `narrow` has values, and whatever one of them matches, one of `wide` does.
pub(crate) fn list_includes(wide: &ValueList, narrow: &ValueList) -> bool {
    if narrow.matchers().next().is_none() {
        return false;
    }
    if wide.written.len().saturating_mul(narrow.written.len()) > MAX_PAIRS {
        let listed: HashSet<_> = wide.matchers().collect();
        return narrow
            .matchers()
            .all(|value| *value != ValueMatcher::Never && listed.contains(value));
    }
    narrow.matchers().all(|value| wide.matchers().any(|pattern| pattern.includes(value)))
}

/// Whether no request to one proxy matches both rules, on either kind of chain.
pub(super) fn are_apart(one: &Rule, other: &Rule) -> bool {
    [true, false].into_iter().all(|on_http| {
        let clash = |own: &Clause, other: &Clause| {
            own.iter().any(|own| other.iter().any(|other| exclude_each_other(own, other, on_http)))
        };
        let are_apart = |own: &[Clause], others: &[Clause]| {
            (1..=MAX_PAIRS).contains(&own.len().saturating_mul(others.len()))
                && own.iter().all(|own| others.iter().all(|other| clash(own, other)))
        };
        one.dropped_by(on_http).or(other.dropped_by(on_http)).is_some()
            || are_apart(&one.from, &other.from)
            || are_apart(&one.to, &other.to)
    })
}

/// Whether the rule matches no HTTP request whose Host is one of these names, with or without a port.
pub(super) fn is_for_other_hosts(rule: &Rule, names: &[String]) -> bool {
    let misses = |value: &ValueMatcher, name: &String| {
        let spellings = [StringMatch::Exact(name.into()), StringMatch::Prefix(format!("{name}:"))];
        matches!(value, ValueMatcher::Host(host) if spellings.iter().all(|own| have_no_common_text(own, host)))
    };
    let misses_all = |matcher: &ConstraintMatcher| {
        let mut values = matcher.values.matchers().peekable();
        matcher.standing == Standing::Read
            && values.peek().is_some()
            && values.all(|value| names.iter().all(|name| misses(value, name)))
    };
    !rule.to.is_empty() && rule.to.iter().all(|clause| clause.iter().any(misses_all))
}

/// Only for what every filter of a proxy sees alike.
fn exclude_each_other(one: &ConstraintMatcher, other: &ConstraintMatcher, on_http: bool) -> bool {
    use Attribute::*;
    let attribute = &one.constraint.attribute;
    let pairs = one.values.written.len().saturating_mul(other.values.written.len());
    matches!(attribute, Method | Path | Host | Principal | ServiceAccount | Namespace | SourceIp)
        && *attribute == other.constraint.attribute
        && [one.standing, other.standing] == [Standing::Read; 2]
        && (on_http || !is_http_only(attribute))
        && (1..=MAX_PAIRS).contains(&pairs)
        && (one.values.matchers())
            .all(|own| other.values.matchers().all(|other| are_disjoint(own, other)))
}

/// Whether no request matches both values. A header or a claim can have several values at once, so
/// theirs never are.
pub(super) fn are_disjoint(left: &ValueMatcher, right: &ValueMatcher) -> bool {
    use ValueMatcher::*;
    let start =
        |template: &str| StringMatch::Prefix(template.split('{').next().unwrap_or_default().into());
    match (left, right) {
        (Header(name, left), Header(_, right)) => {
            name.starts_with(':') && have_no_common_text(left, right)
        }
        (Path(left), Path(right)) | (Host(left), Host(right)) | (Sni(left), Sni(right)) => {
            have_no_common_text(left, right)
        }
        (Template(template), Path(path)) | (Path(path), Template(template)) => {
            have_no_common_text(&start(template), path)
        }
        (Template(left), Template(right)) => have_no_common_text(&start(left), &start(right)),
        (Principal(left), Principal(right)) => {
            left.iter().all(|left| right.iter().all(|right| have_no_common_text(left, right)))
        }
        (Namespace(left), Namespace(right)) => {
            left != right && [left, right].iter().all(|parts| parts.len() == 3)
        }
        (Account { .. }, Account { .. }) => left != right,
        (SourceIp(left), SourceIp(right)) | (RemoteIp(left), RemoteIp(right)) => {
            !left.contains(right) && !right.contains(left)
        }
        _ => false,
    }
}

fn have_no_common_text(left: &StringMatch, right: &StringMatch) -> bool {
    use StringMatch::{Exact, Prefix, Suffix};
    match (left, right) {
        (Exact(text), other) | (other, Exact(text)) => !other.matches(text),
        (Prefix(one), Prefix(other)) | (Suffix(one), Suffix(other)) => {
            !left.matches(other) && !right.matches(one)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::input::objects::Attribute::{self, *};
    use crate::input::objects::MeshConfig;

    #[rstest]
    #[case::child(Path, "/a/*", "/a/b", true)]
    #[case::longer_prefix(Path, "/a/*", "/a/b/*", true)]
    #[case::shorter_prefix(Path, "/a/b/*", "/a/*", false)]
    #[case::bare_parent(Path, "/a/*", "/a", false)]
    #[case::one_path_of_a_prefix(Path, "/a", "/a*", false)]
    #[case::template_below_a_prefix(Path, "/a/*", "/a/{*}/b", true)]
    #[case::suffix(Host, "*.a.test", "*.b.A.test", true)]
    #[case::prefix_is_no_suffix(Host, "*.test", "a.test*", false)]
    #[case::subnet(SourceIp, "10.0.0.0/8", "10.1.0.0/16", true)]
    #[case::address(SourceIp, "10.0.0.0/8", "10.1.2.3", true)]
    #[case::supernet(SourceIp, "10.0.0.0/16", "10.0.0.0/8", false)]
    #[case::any_subject(RequestPrincipal, "https://id/*", "https://id/ann", true)]
    #[case::longer_issuer(RequestPrincipal, "https://id/*", "https://id/x/ann", false)]
    #[case::any_account(Principal, "td/ns/a/sa/*", "td/ns/a/sa/b", true)]
    #[case::not_rewritten_for_aliases(Principal, "td/ns/a/*", "td/ns/a/sa/b", false)]
    #[case::namespace_prefix(Namespace, "team-*", "team-a*", true)]
    #[case::one_namespace_of_a_prefix(Namespace, "team", "team*", false)]
    #[case::account_at_home(ServiceAccount, "home/web", "web", true)]
    #[case::account_elsewhere(ServiceAccount, "away/web", "web", false)]
    fn one_value_includes_another(
        #[case] attribute: Attribute,
        #[case] wide: &str,
        #[case] narrow: &str,
        #[case] included: bool,
    ) {
        let trust_domain_aliases = vec!["td".into()];
        let config = MeshConfig { trust_domain_aliases, ..MeshConfig::default() };
        let [wide, narrow] = [wide, narrow]
            .map(|value| ValueMatcher::new(&attribute, value, "home", &config).unwrap());
        assert_eq!(wide.includes(&narrow), included);
    }
}
