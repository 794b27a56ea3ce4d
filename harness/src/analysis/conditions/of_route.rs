//! What a route asks of a request, and what a rule behind its rewrite asks of the path as it is sent.

use super::Conditions;
use super::term::{Term, Value};
use crate::input::objects::{Attribute, HeaderKey, PathRewrite, TextMatch};
use crate::mesh::Mesh;
use crate::model::Text;
use crate::predict::{
    RouteCondition, RouteEntry, RouteStep, StringMatch, ValueMatcher, conditions,
};

/// No attribute of a rule stands for a query parameter, so it goes as a header whose name starts
/// with this.
pub(super) const PARAMETER: char = '?';

impl Conditions {
    /// `earlier` are the steps of the proxies before this one.
    pub(super) fn add_route(&mut self, mesh: &Mesh, step: &RouteStep, earlier: &[RouteStep]) {
        let (taken, missed) = step.entries(&mesh.routes);
        let terms = |(rule, matched): RouteEntry| -> Vec<_> {
            let terms = conditions(rule, matched).filter_map(|condition| term(mesh, condition));
            terms.map(|term| as_sent(mesh, term, earlier, &step.at)).collect()
        };
        self.required.extend(
            hosts(mesh, step).filter(|_| earlier.iter().all(|step| step.rewrote.host.is_none())),
        );
        self.required.extend(taken.into_iter().flat_map(terms));
        self.exceptions.extend(missed.into_iter().map(terms));
    }
}

/// The gateway's virtual hosts that have these same routes, unless any Host will do.
fn hosts(mesh: &Mesh, step: &RouteStep) -> Option<Term> {
    let (sets, _) = step.tried.as_deref()?;
    let alike = mesh.virtual_hosts(&mesh[step.gateway?]).filter(|(_, host)| host.sets == *sets);
    let mut names: Vec<_> = alike.map(|(name, _)| name.to_string()).collect();
    names.sort();
    names.dedup();
    let is_narrow = !sets.is_empty() && !names.is_empty() && names.iter().all(|name| name != "*");
    // A route takes a Host with any port, which the matcher of a rule would not.
    let values = names.into_iter().map(|text| Value { text, matcher: None }).collect();
    is_narrow.then_some(Term { attribute: Attribute::Host, negated: false, values, seen_at: None })
}

/// `None` for a condition that every request meets.
fn term(mesh: &Mesh, condition: RouteCondition) -> Option<Term> {
    let spelt = |text: String, pattern| vec![(text, Some(pattern))];
    let mut patterns = match (condition.wanted(), condition) {
        (TextMatch::Present, RouteCondition::Path { .. }) => return None,
        (TextMatch::Prefix(prefix), RouteCondition::Path { .. }) if prefix.len() <= 1 => {
            return None;
        }
        (TextMatch::Regex(pattern), RouteCondition::Path { .. }) if pattern.text == ".*" => {
            return None;
        }
        (TextMatch::Prefix(prefix), RouteCondition::Path { whole_segments: true, .. }) => {
            let stem = prefix.trim_end_matches('/');
            [
                spelt(stem.into(), StringMatch::Exact(stem.into())),
                spelt(format!("{stem}/*"), StringMatch::Prefix(format!("{stem}/"))),
            ]
            .concat()
        }
        (TextMatch::Prefix(prefix), _) => {
            spelt(format!("{prefix}*"), StringMatch::Prefix(prefix.clone()))
        }
        (TextMatch::Exact(text), _) => spelt(text.clone(), StringMatch::Exact(text.clone())),
        (TextMatch::Present, _) => spelt("*".into(), StringMatch::NotEmpty),
        (TextMatch::Regex(pattern), _) => vec![(format!("regex({})", pattern.text), None)],
    };
    let (attribute, negated, name) = match condition {
        RouteCondition::Path { ignores_case, .. } => {
            for (text, pattern) in patterns.iter_mut().filter(|_| ignores_case) {
                (*text, *pattern) = (format!("{text} in any letter case"), None);
            }
            (Attribute::Path, false, "")
        }
        RouteCondition::Header { key: HeaderKey::Claim(keys), negated, .. } => {
            (Attribute::Claim(keys.clone()), negated, "")
        }
        RouteCondition::Header { key: HeaderKey::Header(name), negated, .. } => (
            if name == ":method" { Attribute::Method } else { Attribute::Header(name.clone()) },
            negated,
            &**name,
        ),
        RouteCondition::Parameter { name, .. } => {
            (Attribute::Header(format!("{PARAMETER}{name}")), false, name)
        }
    };
    let value = |(text, pattern): (String, Option<StringMatch>)| Value {
        text: mesh.credentials.masked_pattern(name, &text),
        matcher: pattern.map(|pattern| match &attribute {
            Attribute::Path => ValueMatcher::Path(pattern),
            Attribute::Claim(keys) => ValueMatcher::Claim(keys.clone(), pattern),
            _ => ValueMatcher::Header(name.into(), pattern),
        }),
    };
    let values = patterns.into_iter().map(value).collect();
    Some(Term { attribute, negated, values, seen_at: None })
}

/// A term of the proxy `at`, for the request as it was before the `earlier` routes rewrote its path.
/// Where that cannot be worked out, it stays a term about what that proxy sees.
pub(super) fn as_sent(mesh: &Mesh, term: Term, earlier: &[RouteStep], at: &Text) -> Term {
    if term.attribute != Attribute::Path {
        return term;
    }
    let mut rewrites = earlier.iter().rev().filter(|step| step.rewrote.path.is_some());
    let values = rewrites.try_fold(term.values.clone(), |values, step| {
        let (taken, _) = step.entries(&mesh.routes);
        let sent: Option<Vec<_>> =
            values.iter().map(|value| before_rewrite(taken?, value)).collect();
        Some(sent?.concat())
    });
    match values {
        Some(values) => Term { values, ..term },
        None => Term { seen_at: Some(at.clone()), ..term },
    }
}

/// The paths that a rule's rewrite of a prefix turns into one that `value` matches.
fn before_rewrite((rule, matched): RouteEntry, value: &Value) -> Option<Vec<Value>> {
    let PathRewrite::Matched(new) = rule.rewrite.as_ref()?.path.as_ref()? else { return None };
    let old = match &matched.uri {
        Some(TextMatch::Prefix(prefix)) if !matched.ignore_uri_case => prefix.as_str(),
        None => "/",
        Some(_) => return None,
    };
    // The Gateway API strips a prefix without doubling the slash.
    let is_stripped = rule.origin.object.is_of_gateway_api() && new == "/" && old.len() > 1;
    let sent = |path: &str| {
        Some(format!(
            "{old}{}{}",
            if is_stripped { "/" } else { "" },
            path.strip_prefix(new.as_str())?
        ))
    };
    let exact = |path: String| Value {
        text: path.clone(),
        matcher: Some(ValueMatcher::Path(StringMatch::Exact(path))),
    };
    let below = |path: String| Value {
        text: format!("{path}*"),
        matcher: Some(ValueMatcher::Path(StringMatch::Prefix(path))),
    };
    Some(match value.matcher.as_ref()? {
        _ if value.text.contains("<masked") => return None,
        ValueMatcher::Path(StringMatch::NotEmpty) => vec![below(old.into())],
        ValueMatcher::Path(StringMatch::Prefix(prefix)) if new.starts_with(prefix) => {
            vec![below(old.into())]
        }
        ValueMatcher::Path(StringMatch::Prefix(prefix)) => Vec::from_iter(sent(prefix).map(below)),
        ValueMatcher::Path(StringMatch::Exact(path)) => {
            let bare = (is_stripped && path == "/").then(|| old.to_owned());
            bare.into_iter().chain(sent(path)).map(exact).collect()
        }
        ValueMatcher::Path(StringMatch::Suffix(suffix))
            if !suffix.contains('/') && new.ends_with('/') =>
        {
            vec![value.clone()]
        }
        ValueMatcher::Template(template) => {
            let text = sent(template)?;
            vec![Value { matcher: Some(ValueMatcher::Template(text.clone())), text }]
        }
        _ => return None,
    })
}
