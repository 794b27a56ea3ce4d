//! What a rule changes in a request that it sends on.

use regex::{Captures, Regex};

use super::Fit;
use crate::input::objects::{
    Destination, HeaderEdits, HttpMatch, HttpRule, PathRewrite, TextMatch,
};
use crate::model::{HttpRequest, NOT_PREDICTED, Rewritten};

/// Edits the request. `None` if the rewrite gives something that is no path.
pub(in crate::predict) fn edit(
    fit: &Fit,
    destination: &Destination,
    request: &mut HttpRequest,
) -> Option<Rewritten> {
    let (rule, own) = (fit.rule, &destination.headers);
    // istiod joins a lone destination's edits to the rule's. Envoy applies a weighted cluster's first.
    if destination.is_weighted {
        edit_headers([own].into_iter(), request);
        edit_headers(rule.headers.iter(), request);
    } else {
        edit_headers(rule.headers.iter().chain([own]), request);
    }

    let of_rewrite = rule.rewrite.as_ref().and_then(|rewrite| rewrite.authority.as_deref());
    let of_headers =
        || rule.headers.iter().chain([own]).find_map(|edits| edits.authority.as_deref());
    let host = of_rewrite.or_else(of_headers);
    if let Some(host) = host {
        let original = std::mem::replace(&mut request.host, host.into());
        request.set("x-envoy-original-host", &original);
    }
    let Some(rewrite) = rule.rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref()) else {
        return Some(Rewritten::new(None, host));
    };
    let original = request.path.clone();
    let (path, query) = original.split_at(original.find('?').unwrap_or(original.len()));
    let is_path =
        |path: &String| path.starts_with('/') && !path.contains(|c: char| c <= ' ' || c == '\x7f');
    let path = rewritten(rewrite, rule, fit.matched, path).filter(is_path)?;
    request.path = format!("{path}{query}").into();
    request.set("x-envoy-original-path", &original);
    Some(Rewritten::new(Some(&path), host))
}

/// All removals come first, then all that is set, then all that is added.
fn edit_headers<'a>(
    edits: impl Iterator<Item = &'a HeaderEdits> + Clone,
    request: &mut HttpRequest,
) {
    // Envoy leaves out an edit with no value. One with an operator is read by nothing on the way.
    let value = |format: &str| match format.replace("%%", "").contains('%') {
        true => Some(NOT_PREDICTED.to_owned()),
        false => Some(format.replace("%%", "%")).filter(|value| !value.is_empty()),
    };
    edits.clone().flat_map(|edits| &edits.remove).for_each(|name| request.remove(name));
    for (name, format) in edits.clone().flat_map(|edits| &edits.set) {
        value(format).into_iter().for_each(|value| request.set(name, &value));
    }
    for (name, format) in edits.flat_map(|edits| &edits.add) {
        value(format).into_iter().for_each(|value| request.add(name, &value));
    }
}

/// `path` has no query, and meets the match.
fn rewritten(
    rewrite: &PathRewrite,
    rule: &HttpRule,
    matched: &HttpMatch,
    path: &str,
) -> Option<String> {
    let replacement = match rewrite {
        PathRewrite::Regex(pattern, substitution) => {
            return substitute(&pattern.regex, substitution, path);
        }
        PathRewrite::Matched(replacement) => replacement,
    };
    let rest = match &matched.uri {
        Some(TextMatch::Prefix(prefix)) => path.get(prefix.len()..)?,
        Some(TextMatch::Exact(_) | TextMatch::Regex(_)) => "",
        Some(TextMatch::Present) | None => path.get(1..)?,
    };
    // The Gateway API strips a prefix without doubling the slash.
    let is_stripped =
        rule.origin.object.is_of_gateway_api() && replacement == "/" && rest.len() + 1 < path.len();
    let rest = rest.strip_prefix('/').filter(|_| is_stripped).unwrap_or(rest);
    Some(format!("{replacement}{rest}"))
}

/// Replaces every match. In RE2's substitutions `\0` to `\9` are groups and `\\` is a backslash.
/// `None` for any other escape, and for a group that the expression lacks.
fn substitute(regex: &Regex, substitution: &str, path: &str) -> Option<String> {
    let expand = |groups: &Captures| {
        let (mut text, mut rest) = (String::new(), substitution.chars());
        while let Some(next) = rest.next() {
            match (next == '\\').then(|| rest.next()) {
                None | Some(Some('\\')) => text.push(next),
                Some(digit) => {
                    let group = Some(digit?.to_digit(10)? as usize)
                        .filter(|group| *group < groups.len())?;
                    text.extend(groups.get(group).map(|group| group.as_str()));
                }
            }
        }
        Some(text)
    };
    let (mut text, mut copied) = (String::new(), 0);
    for groups in regex.captures_iter(path) {
        let found = groups.get(0)?;
        text.extend([&path[copied..found.start()], &expand(&groups)?]);
        copied = found.end();
    }
    Some(text + &path[copied..])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::groups("^/(a)/(b)$", r"/\2/\1", "/a/b", Some("/b/a"))]
    #[case::every_match("_", "-", "/a_b_c", Some("/a-b-c"))]
    #[case::no_match("x", "y", "/a", Some("/a"))]
    #[case::unused_group("/(x)?a", r"/\1b", "/a", Some("/b"))]
    #[case::dollar_is_text("a", "$0", "/a", Some("/$0"))]
    #[case::backslash("a", r"\\", "/a", Some(r"/\"))]
    #[case::missing_group("a", r"\1", "/a", None)]
    #[case::unknown_escape("a", r"\n", "/a", None)]
    fn a_substitution(
        #[case] regex: &str,
        #[case] substitution: &str,
        #[case] path: &str,
        #[case] result: Option<&str>,
    ) {
        assert_eq!(substitute(&Regex::new(regex).unwrap(), substitution, path).as_deref(), result);
    }
}
