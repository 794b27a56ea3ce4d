//! Headers that a route sets from one of Envoy's `%…%` operators. Their values are not predicted.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::RouteSet;
use crate::input::load::Input;
use crate::input::objects::{Attribute, HeaderKey};
use crate::model::source::{Spanned, quoted};

/// Every proxy reads these.
const OF_PROXIES: [&str; 5] =
    ["authorization", "content-type", "origin", "x-forwarded-for", "x-forwarded-proto"];

/// Marks as not modelled each rule that computes a header which anything reads.
pub(super) fn mark(sets: &mut [RouteSet], input: &Input) {
    let read = LazyCell::new(|| read_headers(input));
    for rule in sets.iter_mut().flat_map(|set| &mut set.http) {
        let edits = rule.headers.iter().chain(rule.destinations().iter().map(|to| &to.headers));
        let computed = edits
            .flat_map(|edits| edits.set.iter().chain(&edits.add))
            .find(|(name, value)| value.replace("%%", "").contains('%') && read.contains(name));
        let found = computed.map(|(name, value)| Spanned {
            value: format!("computes the header {}, which a policy or a proxy reads", quoted(name)),
            span: value.span.clone(),
        });
        rule.origin.unmodelled = rule.origin.unmodelled.take().or(found);
    }
}

fn read_headers(input: &Input) -> HashSet<String> {
    let rules = input.policies.iter().flat_map(|policy| &policy.rules);
    let by_policies = rules.flat_map(|rule| rule.constraints()).filter_map(|constraint| {
        match &constraint.attribute {
            Attribute::Header(name) => Some(&**name),
            _ => None,
        }
    });
    let matches = input.routes.iter().flat_map(|route| &route.http).flat_map(|rule| &rule.matches);
    let by_routes = matches
        .flat_map(|entry| entry.headers.keys().chain(entry.without_headers.keys()))
        .filter_map(|key| match key {
            HeaderKey::Header(name) => Some(name.as_str()),
            HeaderKey::Claim(_) => None,
        });
    let for_tokens = input
        .request_authentications
        .iter()
        .flat_map(|authentication| authentication.jwt_location_names());
    by_policies
        .chain(by_routes)
        .chain(for_tokens)
        .chain(OF_PROXIES)
        .map(str::to_ascii_lowercase)
        .collect()
}
