//! Whether a request meets one of a rule's matches.

use serde_json::Value;

use crate::input::objects::{HeaderKey, HttpMatch, HttpRule, TextMatch};
use crate::predict::Attributes;

/// One field of a match.
#[derive(Clone, Copy)]
pub(crate) enum RouteCondition<'m> {
    /// The Gateway API's prefixes are of `whole_segments`.
    Path {
        wanted: &'m TextMatch,
        ignores_case: bool,
        whole_segments: bool,
    },
    /// A header or a claim. `withoutHeaders` is `negated`.
    Header {
        key: &'m HeaderKey,
        wanted: &'m TextMatch,
        negated: bool,
    },
    Parameter {
        name: &'m str,
        wanted: &'m TextMatch,
    },
}

/// All that a match asks of a request.
pub(crate) fn conditions<'m>(
    rule: &HttpRule,
    matched: &'m HttpMatch,
) -> impl Iterator<Item = RouteCondition<'m>> + use<'m> {
    let (ignores_case, whole_segments) =
        (matched.ignore_uri_case, rule.origin.object.is_of_gateway_api());
    let path = matched.uri.iter().map(move |wanted| RouteCondition::Path {
        wanted,
        ignores_case,
        whole_segments,
    });
    let header = |negated| move |(key, wanted)| RouteCondition::Header { key, wanted, negated };
    path.chain(matched.headers.iter().map(header(false)))
        .chain(matched.without_headers.iter().map(header(true)))
        .chain(
            matched.query.iter().map(|(name, wanted)| RouteCondition::Parameter { name, wanted }),
        )
}

impl<'m> RouteCondition<'m> {
    pub fn wanted(self) -> &'m TextMatch {
        let (Self::Path { wanted, .. }
        | Self::Header { wanted, .. }
        | Self::Parameter { wanted, .. }) = self;
        wanted
    }

    pub fn holds(self, seen: &Attributes) -> bool {
        match self {
            Self::Path { wanted, ignores_case, whole_segments } => {
                path_fits(wanted, seen.path().unwrap_or_default(), ignores_case, whole_segments)
            }
            Self::Header { key: HeaderKey::Claim(keys), wanted, negated } => {
                let fits =
                    |value: &Value| value.as_str().is_some_and(|text| text_fits(wanted, text));
                let any = |claim: &Value| {
                    claim.as_array().map_or_else(|| fits(claim), |items| items.iter().any(fits))
                };
                seen.claim(keys).is_some_and(any) != negated
            }
            // Under `withoutHeaders`, a missing header is compared as an empty one.
            Self::Header { wanted, negated, .. } => match self.value(seen) {
                Some(value) => text_fits(wanted, &value) != negated,
                None => negated && (matches!(wanted, TextMatch::Present) || !text_fits(wanted, "")),
            },
            Self::Parameter { wanted, .. } => {
                self.value(seen).is_some_and(|value| text_fits(wanted, &value))
            }
        }
    }

    /// True of any condition that is not on the path.
    pub fn admits_path(self, path: &str) -> bool {
        let Self::Path { wanted, ignores_case, whole_segments } = self else { return true };
        path_fits(wanted, path, ignores_case, whole_segments)
    }

    /// What it is compared with. A route sees the lines of a header joined, and only the first
    /// parameter of a name, which is not decoded.
    pub fn value(self, seen: &Attributes) -> Option<String> {
        match self {
            Self::Path { .. } => seen.path().map(String::from),
            Self::Header { key: HeaderKey::Claim(keys), .. } => seen
                .claim(keys)
                .map(|claim| claim.as_str().map_or_else(|| claim.to_string(), String::from)),
            Self::Header { key: HeaderKey::Header(name), .. } => Some(seen.header(name))
                .filter(|lines| !lines.is_empty())
                .map(|lines| lines.join(",")),
            Self::Parameter { name, .. } => {
                let query = seen.http.as_ref()?.path.split_once('?')?.1;
                let mut pairs =
                    query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
                pairs.find(|(key, _)| *key == name).map(|(_, value)| value.into())
            }
        }
    }
}

pub(in crate::predict) fn text_fits(wanted: &TextMatch, text: &str) -> bool {
    match wanted {
        TextMatch::Exact(exact) => text == exact,
        TextMatch::Prefix(prefix) => text.starts_with(prefix),
        TextMatch::Regex(pattern) => pattern.regex.is_match(text),
        TextMatch::Present => true,
    }
}

fn path_fits(wanted: &TextMatch, path: &str, ignores_case: bool, whole_segments: bool) -> bool {
    let is_same = |left: &str, right: &str| {
        if ignores_case { left.eq_ignore_ascii_case(right) } else { left == right }
    };
    match wanted {
        TextMatch::Exact(exact) => is_same(path, exact),
        TextMatch::Prefix(prefix) => {
            let prefix = if whole_segments { prefix.trim_end_matches('/') } else { prefix };
            path.split_at_checked(prefix.len()).is_some_and(|(start, rest)| {
                is_same(start, prefix)
                    && (!whole_segments || rest.is_empty() || rest.starts_with('/'))
            })
        }
        TextMatch::Regex(_) | TextMatch::Present => text_fits(wanted, path),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::plain_prefix("/api", "/apiary", false, false, true)]
    #[case::part_of_a_segment("/api", "/apiary", false, true, false)]
    #[case::whole_segment("/api", "/api/a", false, true, true)]
    #[case::the_prefix_alone("/api", "/api", false, true, true)]
    #[case::root("/", "/a", false, true, true)]
    #[case::other_case("/api", "/API", false, false, false)]
    #[case::ignored_case("/api", "/API", true, false, true)]
    #[case::inside_a_character("/ab", "/aé", false, false, false)]
    fn a_prefix(
        #[case] prefix: &str,
        #[case] path: &str,
        #[case] ignores_case: bool,
        #[case] whole_segments: bool,
        #[case] fits: bool,
    ) {
        assert_eq!(
            path_fits(&TextMatch::Prefix(prefix.into()), path, ignores_case, whole_segments),
            fits
        );
    }
}
