//! The route that a proxy took for a request or, if it had none, the one that came closest.

use std::sync::Arc;

use serde::Serialize;

use super::{Location, edits};
use crate::input::objects::{HeaderKey, HttpRule, RuleOrigin, TextMatch};
use crate::mesh::Mesh;
use crate::model::{Credentials, Text, WorkloadId, masked_host, without_token};
use crate::predict::{Attributes, RouteCondition, RouteStep, conditions};

/// What one proxy's routes did.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RouteTrace {
    #[serde(skip)]
    pub at: Text,
    /// Absent if no rule matches, or if a filter stopped the request first.
    pub taken: Option<RouteRule>,
    /// `HOST:PORT`, with any subset.
    pub destination: Option<String>,
    /// One sentence for each thing that the rule changed.
    pub edits: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(super) struct RouteRule {
    pub kind: String,
    pub name: Text,
    pub rule: usize,
    #[serde(flatten)]
    pub location: Location,
}

#[derive(Clone, Serialize)]
pub(super) struct ClosestRoute {
    #[serde(flatten)]
    pub rule: RouteRule,
    /// One sentence for each condition that the request fails.
    pub fails: Vec<String>,
}

impl std::fmt::Display for RouteRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} rule {}", self.kind, self.name, self.rule)
    }
}

impl From<&RuleOrigin> for RouteRule {
    fn from(RuleOrigin { object, index, span, .. }: &RuleOrigin) -> Self {
        Self {
            kind: object.kind.to_string(),
            name: object.meta.id.clone(),
            rule: *index,
            location: span.into(),
        }
    }
}

impl RouteTrace {
    pub fn of(mesh: &Mesh, step: &RouteStep) -> Self {
        Self {
            at: step.at.clone(),
            taken: step.taken.as_ref().map(RouteRule::from),
            destination: step.destination.clone(),
            edits: step
                .edit
                .as_deref()
                .map(|request| edits::of_route(&mesh.credentials, request))
                .unwrap_or_default(),
        }
    }
}

/// Of the rules for the request's Host, the one that fails the fewest conditions. If there is none,
/// of the gateway's rules for any Host. With a `goal`, only rules that lead there count.
pub(super) fn closest(
    mesh: &Mesh,
    step: &RouteStep,
    goal: Option<&[WorkloadId]>,
) -> Option<ClosestRoute> {
    let (own, seen) = step.tried.as_deref()?;
    let host = masked_host(&seen.http.as_ref()?.host);
    let of_gateway =
        step.gateway.into_iter().flat_map(|gateway| mesh.virtual_hosts(&mesh[gateway]));
    let others =
        of_gateway.flat_map(|(name, table)| table.sets.iter().map(move |set| (Some(name), set)));
    let sets = own.iter().map(|set| (None, set)).chain(others);
    let entries =
        sets.flat_map(|(name, set)| mesh.routes.entries(set).map(move |entry| (name, entry)));
    let leads_there = |rule: &HttpRule| {
        let mut hosts = rule.destinations().iter().map(|to| &to.host);
        goal.is_none_or(|goal| hosts.any(|host| goal.iter().any(|id| mesh[*id].serves(host))))
    };
    let is_taken = |rule: &HttpRule| {
        step.taken.as_ref().is_some_and(|taken| {
            Arc::ptr_eq(&taken.object, &rule.origin.object) && taken.index == rule.origin.index
        })
    };
    let ranked = entries.filter(|(_, (rule, _))| leads_there(rule) && !is_taken(rule)).map(
        |(other_host, (rule, matched))| {
            let failed: Vec<_> =
                conditions(rule, matched).filter(|condition| !condition.holds(seen)).collect();
            let distance: usize = failed.iter().map(|condition| distance(*condition, seen)).sum();
            (
                (failed.len() + usize::from(other_host.is_some()), other_host.is_some(), distance),
                other_host,
                rule,
                failed,
            )
        },
    );
    let (_, other_host, rule, failed) = ranked.min_by_key(|(rank, ..)| *rank)?;
    let of_host = other_host.map(|name| format!("host: sent {host:?}, wants {name:?}"));
    let mut fails: Vec<_> = of_host
        .into_iter()
        .chain(failed.into_iter().map(|condition| comparison(&mesh.credentials, condition, seen)))
        .collect();
    fails.extend(fails.is_empty().then(|| "it matches too, but comes later".into()));
    Some(ClosestRoute { rule: (&rule.origin).into(), fails })
}

/// How much of what was sent is left after the start that it shares with what is wanted.
fn distance(condition: RouteCondition, seen: &Attributes) -> usize {
    let (sent, wanted) = (condition.value(seen).unwrap_or_default(), text_of(condition.wanted()));
    let common = sent
        .chars()
        .zip(wanted.chars())
        .take_while(|(left, right)| left.eq_ignore_ascii_case(right));
    sent.len().saturating_sub(common.count())
}

fn text_of(wanted: &TextMatch) -> &str {
    match wanted {
        TextMatch::Exact(text) | TextMatch::Prefix(text) => text,
        TextMatch::Regex(pattern) => &pattern.text,
        TextMatch::Present => "",
    }
}

fn comparison(credentials: &Credentials, condition: RouteCondition, seen: &Attributes) -> String {
    let (field, name, negated) = match condition {
        RouteCondition::Path { .. } => ("path".into(), ":path", false),
        RouteCondition::Header { key: HeaderKey::Claim(keys), negated, .. } => {
            (format!("claim {}", keys.join(".")), "", negated)
        }
        RouteCondition::Header { key: HeaderKey::Header(name), negated, .. } => (
            name.strip_prefix(':').map_or_else(|| format!("header {name}"), String::from),
            &**name,
            negated,
        ),
        RouteCondition::Parameter { name, .. } => (format!("parameter {name}"), name, false),
    };
    let shown =
        |value: &str| format!("{:?}", credentials.masked_value(name, &without_token(value)));
    let sent = condition.value(seen).map_or("nothing".into(), |value| shown(&value));
    let wanted = match condition.wanted() {
        TextMatch::Present => {
            return format!(
                "{field}: sent {sent}, wants {}",
                if negated { "none" } else { "any value" }
            );
        }
        TextMatch::Exact(text) => shown(text),
        TextMatch::Prefix(text) => format!("the prefix {}", shown(text)),
        TextMatch::Regex(pattern) => format!("the regex {}", shown(&pattern.text)),
    };
    format!("{field}: sent {sent}, wants {}{wanted}", if negated { "anything but " } else { "" })
}
