//! Expands a policy's identities to the mesh's trust domain and its aliases. The functions that the
//! comments name are in istio/pilot/pkg/security/trustdomain/bundle.go.

use std::collections::HashSet;

use crate::input::objects::MeshConfig;

/// In a principal, `cluster.local` means the mesh's own trust domain, whatever that is called.
const LOCAL: &str = "cluster.local";

/// The list length at which repeated expansion stops. istiod's lists grow exponentially with the
/// rounds, but after the first round they gain only values that are already covered.
const MOST_REPEATS: usize = 256;

/// The mesh's trust domain, then its aliases.
pub(super) struct TrustDomains<'a>(Vec<&'a str>);

impl<'a> TrustDomains<'a> {
    pub fn of(config: &'a MeshConfig) -> Self {
        let aliases = config.trust_domain_aliases.iter();
        Self([&config.trust_domain].into_iter().chain(aliases).map(String::as_str).collect())
    }

    /// `values` after `ReplaceTrustDomainAliases` has run on them `rounds` times, and at least
    /// once. It replaces a full principal of this mesh with the same account under the trust domain
    /// and each alias.
    pub fn principals(&self, values: &[&str], rounds: usize) -> Vec<String> {
        let mut expanded: Vec<_> = values.iter().flat_map(|value| self.principal(value)).collect();
        for _ in 1..rounds {
            let again: Vec<_> = expanded.iter().flat_map(|value| self.principal(value)).collect();
            if again.len() > MOST_REPEATS || again == expanded {
                break;
            }
            expanded = again;
        }
        expanded
    }

    fn principal(&self, value: &str) -> Vec<String> {
        let local = value.split_once('/').filter(|&(domain, path)| {
            path.split('/').count() == 4 && domain != "*" && self.is_named_by(domain)
        });
        let Some((domain, path)) = local else { return vec![value.to_owned()] };
        let spell = |member: &&str| match domain.strip_prefix('*') {
            Some(suffix) if member.ends_with(suffix) => value.to_owned(),
            _ => format!("{member}/{path}"),
        };
        distinct(self.0.iter().map(spell))
    }

    fn is_named_by(&self, pattern: &str) -> bool {
        let covers = |member: &&str| {
            *member == pattern
                || pattern.strip_suffix('*').is_some_and(|prefix| member.starts_with(prefix))
                || pattern.strip_prefix('*').is_some_and(|suffix| member.ends_with(suffix))
        };
        pattern == LOCAL || self.0.iter().any(covers)
    }

    /// Expands the values of `trustDomains`. Only the exact name of the trust domain or of an alias
    /// expands to all of them; a wildcard does not. See `ExpandTrustDomainAliases`.
    pub fn domains(&self, values: &[&'a str]) -> Vec<&'a str> {
        let expanded = values.iter().flat_map(|value| {
            if self.0.contains(value) { self.0.as_slice() } else { std::slice::from_ref(value) }
        });
        distinct(expanded.copied())
    }
}

fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}
