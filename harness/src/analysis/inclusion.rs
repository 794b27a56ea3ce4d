//! Whether one rule matches all that another does, on any workload. In doubt the answer is no.
//!
//! A search would settle more, but it needs a workload and costs a thousand times as much, and
//! `lint` asks this of thousands of pairs.

use std::collections::HashSet;

use crate::predict::ValueMatcher;
use crate::predict::rbac::{Clause, ConstraintMatcher, Rule, ValueList};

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
