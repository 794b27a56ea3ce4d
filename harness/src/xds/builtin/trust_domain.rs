//! Rewrites identities so that they cover every name of the mesh's trust domain.

use std::collections::HashSet;

use crate::input::objects::MeshConfig;

/// In a principal it means "this mesh", whatever the mesh is called.
const LOCAL: &str = "cluster.local";

/// Where repeated expansion stops. istiod's lists grow exponentially with the rounds, and past
/// the first round they gain only values that are already covered.
const MOST_REPEATS: usize = 256;

/// The mesh's trust domain, then its aliases.
pub(super) struct TrustDomains<'a>(Vec<&'a str>);

impl<'a> TrustDomains<'a> {
    pub fn of(config: &'a MeshConfig) -> Self {
        let aliases = config.trust_domain_aliases.iter();
        Self([&config.trust_domain].into_iter().chain(aliases).map(String::as_str).collect())
    }

    /// `values` after istiod has expanded the list in place `rounds` times, at least once.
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

    /// Values of `trustDomains`, where only a member's exact name stands for all members.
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
