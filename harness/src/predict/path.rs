//! Path normalization and path templates.

use super::versions::{Change, Quirks};
use crate::istio::Normalization;

/// The request target as filters see it, or `None` if it is rejected.
pub(super) fn normalize(target: &str, mode: Normalization, quirks: Quirks) -> Option<String> {
    let target = target.split('#').next().unwrap_or_default();
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut path = path.to_owned();
    if mode == Normalization::DecodeAndMergeSlashes {
        for (escape, slash) in [("%2f", "/"), ("%2F", "/"), ("%5c", "\\"), ("%5C", "\\")] {
            path = path.replace(escape, slash);
        }
    }
    if mode != Normalization::None {
        path = resolve_dots(&canonical_characters(&path)?, quirks);
    }
    if matches!(mode, Normalization::MergeSlashes | Normalization::DecodeAndMergeSlashes) {
        while path.contains("//") {
            path = path.replace("//", "/");
        }
    }
    Some(path + query)
}

/// Decodes the escapes that need none, and escapes the characters that need one.
fn canonical_characters(path: &str) -> Option<String> {
    let mut out = String::with_capacity(path.len());
    let mut bytes = path.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        let digits = || path.get(at + 1..at + 3).filter(|it| !it.starts_with('+'));
        match byte {
            b'%' => match digits().and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                Some(0) => return None,
                Some(code) if code.is_ascii_alphanumeric() || b"-._~".contains(&code) => {
                    out.push(code.into());
                    bytes.nth(1);
                }
                _ => out.push('%'),
            },
            b'\\' => out.push('/'),
            _ if !byte.is_ascii_graphic() || b"\"<>^`{|}".contains(&byte) => {
                out.push_str(&format!("%{byte:02X}"));
            }
            _ => out.push(byte.into()),
        }
    }
    Some(out)
}

fn resolve_dots(path: &str, quirks: Quirks) -> String {
    let mut kept = Vec::new();
    let mut segments = path.split('/').skip(1).peekable();
    while let Some(segment) = segments.next() {
        let name = match segment.split_once(';') {
            Some((name, _)) if quirks.has(Change::DotSegmentParameters) => name,
            _ => segment,
        };
        if name == ".." {
            kept.pop();
        }
        if name != "." && name != ".." {
            kept.push(segment);
        } else if segments.peek().is_none() {
            kept.push("");
        }
    }
    format!("/{}", kept.join("/"))
}

/// `{*}` is one segment that is not empty; `{**}` is any text, slashes included.
pub(super) fn fits_template(template: &str, path: &str) -> bool {
    let in_segment = |it: char| it.is_ascii_alphanumeric() || "-._~%!$&'()*+,;:@=".contains(it);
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
        Some(tail) => (rest.and_then(|rest| rest.strip_suffix(tail)))
            .is_some_and(|middle| middle.chars().all(|it| it == '/' || in_segment(it))),
    }
}
