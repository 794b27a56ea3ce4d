//! What routes ask of a string, as globs.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::{Reads, RouteMatch, RouteTable};
use crate::analysis::Gap;
use crate::analysis::glob::{Chars, Glob};
use crate::analysis::hosts::is_host;
use crate::input::objects::{HttpMatch, PathRewrite, Pattern, TextMatch};
use crate::predict::{RouteCondition, StringMatch};

/// An expression with more alternatives than this is only sampled.
const MAX_ALTERNATIVES: usize = 32;

impl RouteTable<'_> {
    /// What the matches ask on one axis.
    pub fn questions(&self, axis: usize, gaps: &mut BTreeSet<Gap>) -> Vec<Vec<Glob>> {
        self.conditions_on(Some(axis)).map(|condition| globs(condition, gaps)).collect()
    }

    /// What they and the virtual hosts ask of the Host.
    pub fn host_questions(&self, gaps: &mut BTreeSet<Gap>) -> Vec<Vec<Glob>> {
        let spellings = |host: &&str| {
            let name = match host.strip_prefix('*') {
                Some(suffix) => Glob::default().some(Chars::Dns).text(suffix),
                None => Glob::exact(host),
            };
            vec![name.clone(), name.text(":").some(Chars::Dns)]
        };
        let reads_host = |condition: &RouteCondition| matches!(Reads::of(*condition), Reads::Attribute(attribute) if is_host(&attribute));
        let conditions = self.conditions_on(None).filter(reads_host);
        let asked = conditions.map(|condition| globs(condition, gaps));
        self.hosts.iter().map(spellings).chain(asked).collect()
    }

    /// What the next proxy's questions about the path come to before the rules rewrite it.
    pub fn before_rewrites(&self, asked: &[Vec<Glob>], gaps: &mut BTreeSet<Gap>) -> Vec<Vec<Glob>> {
        let mut before = Vec::new();
        let is_read_next = !self.is_of_target && !asked.is_empty();
        for RouteMatch { rule, matched, .. } in
            self.matches.iter().filter(|one| one.is_wanted && is_read_next)
        {
            let rewrite = rule.rewrite.as_ref().and_then(|rewrite| rewrite.path.as_ref());
            let prefix = match &matched.uri {
                Some(TextMatch::Prefix(prefix)) => Some(prefix.as_str()),
                Some(TextMatch::Present) | None => Some("/"),
                Some(TextMatch::Exact(_) | TextMatch::Regex(_)) => None,
            };
            let joints = match (rewrite, prefix) {
                (Some(PathRewrite::Matched(replacement)), Some(prefix)) => {
                    joints(prefix, replacement)
                }
                (Some(PathRewrite::Regex(pattern, _)), _) => {
                    gaps.insert(Gap::RewriteByRegex);
                    // The guess is that it strips what it starts with.
                    let starts = [literal_start(pattern), start_of(matched)];
                    let with_slash = |start: String| format!("{}/", start.trim_end_matches('/'));
                    starts.map(|start| (with_slash(start), "/")).into()
                }
                _ => continue,
            };
            for (sent, arrives) in joints {
                let start = spelt(&sent, matched.ignore_uri_case);
                let pull = |globs: &Vec<Glob>| -> Vec<_> {
                    let rests = globs.iter().flat_map(|glob| glob.after(arrives));
                    rests.map(|rest| start.clone().then(&rest)).collect()
                };
                before.extend(asked.iter().map(pull).filter(|globs| !globs.is_empty()));
            }
        }
        before
    }
}

/// How a path can start, and how it then starts at the next proxy. Where the replacement adds a
/// slash, what follows it becomes a segment that normalization may resolve.
fn joints<'r>(prefix: &str, replacement: &'r str) -> Vec<(String, &'r str)> {
    let mut joints = vec![(prefix.to_owned(), replacement)];
    if let Some(folder) = replacement.strip_suffix('/').filter(|_| !prefix.ends_with('/')) {
        let parent = folder.rfind('/').map_or("/", |at| &folder[..=at]);
        let more = [("/", replacement), ("./", replacement), ("../", parent)];
        joints.extend(more.map(|(joint, arrives)| (format!("{prefix}{joint}"), arrives)));
    }
    joints
}

fn spelt(text: &str, ignores_case: bool) -> Glob {
    if ignores_case { Glob::in_any_case(text) } else { Glob::exact(text) }
}

fn globs(condition: RouteCondition, gaps: &mut BTreeSet<Gap>) -> Vec<Glob> {
    let (ignores_case, whole_segments) = match condition {
        RouteCondition::Path { ignores_case, whole_segments, .. } => (ignores_case, whole_segments),
        _ => (false, false),
    };
    match condition.wanted() {
        TextMatch::Exact(text) => vec![spelt(text, ignores_case)],
        TextMatch::Prefix(prefix) if whole_segments => {
            let whole = Glob::exact(prefix.trim_end_matches('/'));
            vec![whole.clone(), whole.text("/").many(Chars::Any)]
        }
        TextMatch::Prefix(prefix) => vec![spelt(prefix, ignores_case).many(Chars::Any)],
        TextMatch::Present => vec![Glob::of(&StringMatch::NotEmpty)],
        TextMatch::Regex(pattern) => {
            let (globs, is_exact) = of_regex(pattern);
            gaps.extend((!is_exact).then_some(Gap::RouteRegex));
            globs
        }
    }
}

/// Whether some path may meet both matches. In doubt the answer is yes.
pub(super) fn may_share_a_path(left: &HttpMatch, right: &HttpMatch) -> bool {
    let [left, right] = [left, right].map(start_of);
    left.bytes().zip(right.bytes()).all(|(left, right)| left.eq_ignore_ascii_case(&right))
}

/// What each path that meets the match starts with.
fn start_of(matched: &HttpMatch) -> String {
    match &matched.uri {
        Some(TextMatch::Exact(text) | TextMatch::Prefix(text)) => text.trim_end_matches('/').into(),
        Some(TextMatch::Regex(pattern)) => literal_start(pattern),
        Some(TextMatch::Present) | None => String::new(),
    }
}

fn literal_start(pattern: &Pattern) -> String {
    let Ok(whole) = regex_syntax::parse(pattern.regex.as_str()) else { return String::new() };
    let parts = match whole.kind() {
        HirKind::Concat(parts) => &parts[..],
        _ => std::slice::from_ref(&whole),
    };
    match parts.iter().map(Hir::kind).find(|part| !matches!(part, HirKind::Look(_))) {
        Some(HirKind::Literal(text)) => String::from_utf8_lossy(&text.0).into(),
        _ => String::new(),
    }
}

/// Globs for what the expression matches, and whether they match all of it. If not, they are examples.
fn of_regex(pattern: &Pattern) -> (Vec<Glob>, bool) {
    let mut is_exact = true;
    match regex_syntax::parse(pattern.regex.as_str()) {
        Ok(whole) => (expand(&whole, &mut is_exact), is_exact),
        Err(_) => (Vec::new(), false),
    }
}

fn expand(part: &Hir, is_exact: &mut bool) -> Vec<Glob> {
    let nothing = || vec![Glob::default()];
    let mut globs = match part.kind() {
        HirKind::Empty | HirKind::Look(Look::Start | Look::End) => nothing(),
        HirKind::Look(_) => {
            *is_exact = false;
            nothing()
        }
        HirKind::Literal(text) => vec![Glob::exact(&String::from_utf8_lossy(&text.0))],
        HirKind::Class(class) => match wildcard(class) {
            Some(chars) => vec![Glob::default().one(chars)],
            None => members(class).iter().map(|c| Glob::exact(&c.to_string())).collect(),
        },
        HirKind::Capture(group) => expand(&group.sub, is_exact),
        HirKind::Alternation(parts) => {
            parts.iter().flat_map(|part| expand(part, is_exact)).collect()
        }
        HirKind::Concat(parts) => parts.iter().fold(nothing(), |globs, part| {
            let next = expand(part, is_exact);
            product(&globs, &next, is_exact)
        }),
        HirKind::Repetition(repeated) => {
            let once = expand(&repeated.sub, is_exact);
            let least =
                (0..repeated.min).fold(nothing(), |globs, _| product(&globs, &once, is_exact));
            let run = match repeated.sub.kind() {
                HirKind::Class(class) if repeated.max.is_none() => wildcard(class),
                _ => None,
            };
            let more = match (run, repeated.max.map(|max| max - repeated.min)) {
                (Some(chars), _) => vec![Glob::default().many(chars)],
                (None, Some(0)) => nothing(),
                (None, optional) => {
                    *is_exact &= optional == Some(1);
                    [nothing(), once].concat()
                }
            };
            product(&least, &more, is_exact)
        }
    };
    *is_exact &= globs.len() <= MAX_ALTERNATIVES;
    globs.truncate(MAX_ALTERNATIVES);
    globs
}

fn product(starts: &[Glob], ends: &[Glob], is_exact: &mut bool) -> Vec<Glob> {
    *is_exact &= starts.len() * ends.len() <= MAX_ALTERNATIVES;
    let all = ends.iter().flat_map(|end| starts.iter().map(|start| start.clone().then(end)));
    all.take(MAX_ALTERNATIVES).collect()
}

/// The characters of the class that a request can hold, letters and digits first.
fn members(class: &Class) -> Vec<char> {
    let has = |c: &char| match class {
        Class::Unicode(class) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(c))
        }
        Class::Bytes(class) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&(*c as u8)))
        }
    };
    let mut members: Vec<_> = (' '..='~').filter(has).collect();
    members.sort_by_key(|c| (!c.is_ascii_lowercase(), !c.is_ascii_alphanumeric()));
    members
}

fn wildcard(class: &Class) -> Option<Chars> {
    let members = members(class);
    let is_same = |chars: &Chars| (' '..='~').all(|c| chars.admits(c) == members.contains(&c));
    [Chars::Any, Chars::NoSlash].into_iter().find(is_same)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::literal(r"/a\.b", "/a.b", true)]
    #[case::any_rest("/api/.*", "/api/x", true)]
    #[case::one_segment("^/users/[^/]+/keys$", "/users/x/keys", true)]
    #[case::optional("/api(/.*)?", "/api /api/x", true)]
    #[case::choice("/v[12]/(get|put)", "/v1/get /v2/get /v1/put /v2/put", true)]
    #[case::repeated_group("/(ab)+", "/ab /abab", false)]
    #[case::word_boundary(r"/a\b", "/a", false)]
    fn an_expression_becomes_globs(
        #[case] text: &str,
        #[case] examples: &str,
        #[case] exact: bool,
    ) {
        let (globs, is_exact) = of_regex(&Pattern::whole(text).unwrap());
        let found = Vec::from_iter(globs.iter().map(Glob::example)).join(" ");
        assert_eq!((&*found, is_exact), (examples, exact));
    }
}
