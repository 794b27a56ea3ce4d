//! Whether one rule matches all that another does. In doubt the answer is no.

use std::collections::HashSet;

use crate::input::objects::{Attribute, Clause, Constraint, Rule, network};
use crate::model::source::Spanned;

/// Lists with more pairs of values than this are compared for equal values only.
const MAX_PAIRS: usize = 4096;

/// Whether every request that `narrow` matches on an HTTP chain is one that `wide` matches.
pub(super) fn covers(wide: &Rule, narrow: &Rule) -> bool {
    let follows = |wanted: &Constraint, entry: &[Constraint]| {
        entry.iter().chain(&narrow.when).any(|given| implies(given, wanted))
    };
    let each_entry = |entries: &[Clause], holds: &dyn Fn(&[Constraint]) -> bool| match entries {
        [] => holds(&[]),
        _ => entries.iter().all(|entry| holds(&entry.constraints)),
    };
    let side = |wide: &[Clause], narrow: &[Clause]| {
        let within = |entry: &[Constraint]| {
            wide.iter().any(|it| it.constraints.iter().all(|wanted| follows(wanted, entry)))
        };
        wide.is_empty() || each_entry(narrow, &within)
    };
    let condition = |wanted: &Constraint| {
        [&narrow.from, &narrow.to].iter().any(|it| each_entry(it, &|entry| follows(wanted, entry)))
    };
    side(&wide.from, &narrow.from) && side(&wide.to, &narrow.to) && wide.when.iter().all(condition)
}

fn implies(given: &Constraint, wanted: &Constraint) -> bool {
    let attribute = &wanted.attribute;
    let is_listed =
        || !given.values.is_empty() && covered(attribute, &given.values, &wanted.values);
    given.attribute == *attribute
        && (wanted.values.is_empty() || is_listed())
        && covered(attribute, &wanted.not_values, &given.not_values)
}

/// Whether whatever one of `values` matches, one of `patterns` does.
pub(super) fn covered(
    attribute: &Attribute,
    values: &[Spanned<String>],
    patterns: &[Spanned<String>],
) -> bool {
    if values.len().saturating_mul(patterns.len()) > MAX_PAIRS {
        let listed: HashSet<_> = patterns.iter().map(|it| &it.value).collect();
        return values.iter().all(|value| listed.contains(&value.value));
    }
    values.iter().all(|value| patterns.iter().any(|pattern| includes(attribute, pattern, value)))
}

fn includes(attribute: &Attribute, pattern: &str, value: &str) -> bool {
    use Attribute::*;
    match attribute {
        Malformed | Unknown => false,
        _ if pattern == value => true,
        SourceIp | RemoteIp | DestinationIp => {
            network(pattern).zip(network(value)).is_some_and(|(wide, it)| wide.contains(&it))
        }
        Port | ServiceAccount | Experimental { .. } => false,
        _ if pattern == "*" => true,
        // A trust domain stands for its aliases, and a request principal is matched in two parts.
        TrustDomain => false,
        RequestPrincipal => pattern.strip_suffix("/*").is_some_and(|issuer| {
            !issuer.contains('*') && value.rsplit_once('/').is_some_and(|it| it.0 == issuer)
        }),
        // Only a full principal is rewritten for aliases, so only one includes another.
        Principal if pattern.matches('/').count() != 4 => false,
        _ if pattern.contains('{') => false,
        _ => match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
            (Some(end), _) => !value.ends_with('*') && value.ends_with(end),
            (_, Some(start)) => !value.starts_with('*') && value.starts_with(start),
            _ => false,
        },
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::child(Attribute::Path, "/a/*", "/a/b", true)]
    #[case::longer_prefix(Attribute::Path, "/a/*", "/a/b/*", true)]
    #[case::shorter_prefix(Attribute::Path, "/a/b/*", "/a/*", false)]
    #[case::bare_parent(Attribute::Path, "/a/*", "/a", false)]
    #[case::template_below_a_prefix(Attribute::Path, "/a/*", "/a/{*}/b", true)]
    #[case::suffix(Attribute::Host, "*.a.test", "*.b.a.test", true)]
    #[case::prefix_is_no_suffix(Attribute::Host, "*.test", "a.test*", false)]
    #[case::subnet(Attribute::SourceIp, "10.0.0.0/8", "10.1.0.0/16", true)]
    #[case::address(Attribute::SourceIp, "10.0.0.0/8", "10.1.2.3", true)]
    #[case::supernet(Attribute::SourceIp, "10.0.0.0/16", "10.0.0.0/8", false)]
    #[case::any_subject(Attribute::RequestPrincipal, "https://id/*", "https://id/ann", true)]
    #[case::longer_issuer(Attribute::RequestPrincipal, "https://id/*", "https://id/x/ann", false)]
    #[case::any_account(Attribute::Principal, "td/ns/a/sa/*", "td/ns/a/sa/b", true)]
    #[case::not_rewritten(Attribute::Principal, "td/ns/a/*", "td/ns/a/sa/b", false)]
    fn inclusion(
        #[case] attribute: Attribute,
        #[case] pattern: &str,
        #[case] value: &str,
        #[case] included: bool,
    ) {
        assert_eq!(includes(&attribute, pattern, value), included);
    }
}
