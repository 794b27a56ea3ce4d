//! Path normalization and path templates.

use super::versions::{BehaviourChange, EnvoyBehaviour};
use crate::input::objects::PathNormalization;

/// The request target as filters see it, or `None` if Envoy rejects it. `BASE` resolves dot
/// segments, `MERGE_SLASHES` also merges slashes, and `DECODE_AND_MERGE_SLASHES` first decodes
/// `%2F` and `%5C`. See `buildHTTPConnectionManager` in
/// istio/pilot/pkg/networking/core/listener_builder.go.
pub(crate) fn normalize(
    target: &str,
    mode: PathNormalization,
    behaviour: EnvoyBehaviour,
) -> Option<String> {
    let target = target.split('#').next().unwrap_or_default();
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut path = path.to_owned();
    if mode == PathNormalization::DecodeAndMergeSlashes {
        for (escape, slash) in [("%2f", "/"), ("%2F", "/"), ("%5c", "\\"), ("%5C", "\\")] {
            path = path.replace(escape, slash);
        }
    }
    if mode != PathNormalization::None {
        if behaviour.has(BehaviourChange::DotSegmentParameters) && path.contains(';') {
            path = path.split('/').map(without_dot_parameters).collect::<Vec<_>>().join("/");
        }
        path = resolve_dots(&canonical_characters(&path)?);
    }
    if matches!(mode, PathNormalization::MergeSlashes | PathNormalization::DecodeAndMergeSlashes) {
        // Envoy keeps a first and a last slash, even when there is nothing between them.
        let only_slashes = path.len() > 1 && path.bytes().all(|byte| byte == b'/');
        while path.contains("//") {
            path = path.replace("//", "/");
        }
        path.extend(only_slashes.then_some('/'));
    }
    Some(path + query)
}

/// Envoy does this before any decoding, so `%2e%2e;` keeps its parameters and is not a dot segment.
fn without_dot_parameters(segment: &str) -> &str {
    segment.split(';').next().filter(|name| matches!(*name, "." | "..")).unwrap_or(segment)
}

/// Decodes escaped unreserved characters, and escapes the characters that a path may not contain.
fn canonical_characters(path: &str) -> Option<String> {
    let mut out = String::with_capacity(path.len());
    let mut stray_percents = Vec::new();
    let mut bytes = path.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        let digits = || path.get(at + 1..at + 3).filter(|digits| !digits.starts_with('+'));
        match byte {
            b'%' => match digits().and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                Some(0) => return None,
                Some(code) if code.is_ascii_alphanumeric() || b"-._~".contains(&code) => {
                    out.push(code.into());
                    bytes.nth(1);
                }
                code => {
                    stray_percents.extend(code.is_none().then_some(out.len()));
                    out.push('%');
                }
            },
            b'\\' => out.push('/'),
            _ if !byte.is_ascii_graphic() || b"\"<>^`{|}".contains(&byte) => {
                out.push_str(&format!("%{byte:02X}"));
            }
            _ => out.push(byte.into()),
        }
    }
    // Decoding must not make a new escape out of a stray percent sign, as in `%%32e`.
    for at in stray_percents.into_iter().rev() {
        if out.bytes().skip(at + 1).take(2).filter(u8::is_ascii_hexdigit).count() == 2 {
            out.insert_str(at + 1, "25");
        }
    }
    Some(out)
}

fn resolve_dots(path: &str) -> String {
    let mut kept = Vec::new();
    let mut segments = path.split('/').skip(1).peekable();
    while let Some(segment) = segments.next() {
        if segment == ".." {
            kept.pop();
        }
        if segment != "." && segment != ".." {
            kept.push(segment);
        } else if segments.peek().is_none() {
            kept.push("");
        }
    }
    format!("/{}", kept.join("/"))
}

/// `{*}` is one segment that is not empty; `{**}` is any text, slashes included.
pub(super) fn fits_template(template: &str, path: &str) -> bool {
    let in_segment = |character: char| {
        character.is_ascii_alphanumeric() || "-._~%!$&'()*+,;:@=".contains(character)
    };
    let (head, tail) = match template.split_once("{**}") {
        Some((head, tail)) => (head, Some(tail)),
        None => (template, None),
    };
    let mut literals = head.split("{*}");
    let start = literals.next().and_then(|literal| path.strip_prefix(literal));
    let rest = literals.fold(start, |rest, literal| {
        let after = rest?.trim_start_matches(in_segment);
        (after.len() < rest?.len()).then_some(after)?.strip_prefix(literal)
    });
    match tail {
        None => rest == Some(""),
        Some(tail) => (rest.and_then(|rest| rest.strip_suffix(tail))).is_some_and(|middle| {
            middle.chars().all(|character| character == '/' || in_segment(character))
        }),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use PathNormalization::{Base, DecodeAndMergeSlashes as Decode, MergeSlashes as Merge};

    #[rstest]
    #[case::none_keeps_dots(PathNormalization::None, "/a/../b#f", Some("/a/../b"))]
    #[case::dots(Base, "/a/./%2e%2E/b/.", Some("/b/"))]
    #[case::above_the_root(Base, "/../a", Some("/a"))]
    #[case::backslash(Base, "/a\\b%5c", Some("/a/b%5c"))]
    #[case::query_is_left_alone(Merge, "//a?//b/../%61", Some("/a?//b/../%61"))]
    #[case::only_slashes(Merge, "///?a", Some("//?a"))]
    #[case::one_slash(Merge, "/", Some("/"))]
    #[case::dots_before_merging(Merge, "/a//../b", Some("/a/b"))]
    #[case::decoded_slash(Decode, "/a%2f..%2Fb", Some("/b"))]
    #[case::unsafe_characters(Base, "/{é}", Some("/%7B%C3%A9%7D"))]
    #[case::no_new_escape(Base, "/%%32e/%2%65/%%2e/%zz", Some("/%252e/%252e/%./%zz"))]
    #[case::null(Base, "/a%00", None)]
    fn normalization(
        #[case] mode: PathNormalization,
        #[case] sent: &str,
        #[case] seen: Option<&str>,
    ) {
        assert_eq!(
            normalize(sent, mode, EnvoyBehaviour::of(&crate::model::DEFAULT_ENVOY)).as_deref(),
            seen
        );
    }

    #[rstest]
    #[case::one_segment("/a/{*}", "/a/b", true)]
    #[case::empty_segment("/a/{*}", "/a/", false)]
    #[case::two_segments("/a/{*}", "/a/b/c", false)]
    #[case::nothing_after_the_slash("/a/{**}", "/a/", true)]
    #[case::bare_parent("/a/{**}", "/a", false)]
    #[case::literal_after("/{**}/z", "/a/b/z", true)]
    #[case::final_slash("/a/{**}/", "/a/b/c.txt", false)]
    fn templates(#[case] template: &str, #[case] path: &str, #[case] fits: bool) {
        assert_eq!(fits_template(template, path), fits);
    }
}
