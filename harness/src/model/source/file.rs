//! An input file's lines, and which of them may be shown.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Span;

/// One input file, kept so that a message can quote its line.
pub(crate) struct SourceFile {
    /// The path as the user would type it, or `<stdin>`.
    pub name: String,
    pub text: String,
    index: OnceLock<Index>,
}

/// Built for the first message, since most files never get one.
struct Index {
    /// The byte at which each line starts.
    starts: Vec<u32>,
    /// The documents that may hold a secret, by line from 0, in order.
    secret: Vec<Range<usize>>,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), index: OnceLock::new() })
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::of(&self.text))
    }
}

impl Span {
    /// Its line, which may hold a secret and so must not be shown.
    pub fn raw_line(&self) -> Option<&str> {
        let starts = &self.file.index().starts;
        let start = *starts.get(self.line.checked_sub(1)? as usize)? as usize;
        let end =
            starts.get(self.line as usize).map_or(self.file.text.len(), |start| *start as usize);
        Some(self.file.text.get(start..end)?.trim_end_matches(['\r', '\n']))
    }

    /// Its line, unless that may hold a Secret's content or a key.
    pub fn line_to_show(&self) -> Option<&str> {
        let (secret, line) = (&self.file.index().secret, self.line.checked_sub(1)? as usize);
        let next = secret.get(secret.partition_point(|lines| lines.end <= line));
        if next.is_some_and(|lines| lines.contains(&line)) {
            return None;
        }
        self.raw_line().filter(|text| values_of("jwks", text).next().is_none())
    }
}

impl Index {
    fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| match bytes[*at] {
            b'\r' => bytes.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        let later = (0..bytes.len()).filter(ends_line).map(|at| at as u32 + 1);
        let starts: Vec<u32> = [0].into_iter().chain(later).collect();

        let offset = |line: usize| starts.get(line).map_or(text.len(), |start| *start as usize);
        let is_marker = |line: &usize| {
            matches!(bytes[offset(*line)..], [b'-', b'-', b'-', b' ' | b'\r' | b'\n', ..])
        };
        let (mut secret, mut first) = (Vec::new(), 0);
        for next in (1..starts.len()).filter(is_marker).chain([starts.len()]) {
            if may_hold_secret(&text[offset(first)..offset(next)]) {
                secret.push(first..next);
            }
            first = next;
        }
        Self { starts, secret }
    }
}

/// Goes by the text, since a document with a syntax error has no tree.
fn may_hold_secret(document: &str) -> bool {
    let is_secret =
        |kind: &str| kind.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("secret"));
    let has = |key| values_of(key, document).next().is_some();
    // A Gateway's `certificateRefs` name Secrets, and hold none.
    let only_refers = document.contains("ertificateRefs")
        && values_of("data", &document.replace("metadata", "")).next().is_none();
    values_of("kind", document).any(is_secret) && !only_refers
        || has("stringData")
        || document.contains("PRIVATE KEY")
        || (has("kty") && (has("\"d") || has("\"k")))
}

/// What follows each `KEY:` in `text`, however the two are quoted.
fn values_of<'t>(key: &'t str, text: &'t str) -> impl Iterator<Item = &'t str> {
    let filler = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\');
    text.match_indices(key).filter_map(move |(at, _)| {
        let value = text[at + key.len()..].trim_start_matches(filler).strip_prefix(':')?;
        Some(value.trim_start_matches(filler))
    })
}
