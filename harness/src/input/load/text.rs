//! From bytes to text that the YAML parser can read.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::IgnoredAny;

use crate::model::source::{Diagnostic, SourceFile, Span};

/// Reads UTF-8, or what a byte-order mark announces.
pub(super) fn decode(name: &str, bytes: Vec<u8>) -> Result<Arc<SourceFile>, Diagnostic> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let line_at = |at: usize| {
        let line = text[..at].matches('\n').count() as u32 + 1;
        Span { file: SourceFile::new(name, ""), line, column: 1, width: 1 }
    };
    if let Some(at) = text.find(if malformed { '\u{fffd}' } else { '\0' }) {
        return Err(
            Diagnostic::at(&line_at(at), "the file is not UTF-8 text").help("save it as UTF-8")
        );
    }
    // kubectl takes a mark only at the start of a document.
    let is_in_the_way = |(at, _): &(usize, &str)| {
        !text[..*at].lines().next_back().is_some_and(|line| line.starts_with("---"))
    };
    if let Some((at, _)) = text.match_indices("\n\u{feff}").find(is_in_the_way) {
        let error =
            Diagnostic::at(&line_at(at + 1), "kubectl rejects a byte-order mark inside a document");
        return Err(error.help("put `---` between the files that were joined here"));
    }
    let text = json_as_yaml(without_inner_marks(text));
    // Most files need no change, and a cluster export is too large to hold twice.
    let is_unchanged = matches!(text, Cow::Borrowed(text) if text.len() == bytes.len());
    let text =
        if is_unchanged { String::from_utf8(bytes).unwrap_or_default() } else { text.into() };
    Ok(SourceFile::new(name, text))
}

/// Files that are joined into one stream each bring their byte-order mark.
fn without_inner_marks(text: Cow<str>) -> Cow<str> {
    if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text }
}

/// kubectl reads JSON objects one after another, where YAML wants `---` between them, and JSON
/// strings may hold control characters that YAML wants escaped. Lines keep their numbers, unless
/// one holds two whole objects.
fn json_as_yaml(text: Cow<str>) -> Cow<str> {
    if !text.trim_start().starts_with('{') {
        return text;
    }
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let mut ends = Vec::new();
    while let Some(Ok(_)) = values.next() {
        ends.push(values.byte_offset());
    }
    let is_control = |c: char| matches!(c, '\u{7f}'..='\u{9f}');
    if ends.len() < 2 && !text[..ends.first().copied().unwrap_or(0)].contains(is_control) {
        return text;
    }
    let (mut yaml, mut done) = (String::with_capacity(text.len()), 0);
    for end in ends {
        let value = text[done..end].trim_start();
        let (space, mut value) = (&text[done..end - value.len()], Cow::Borrowed(value));
        if done == 0 {
            yaml.push_str(space);
        } else if let Some(last) = space.rfind('\n') {
            yaml.extend([&space[..last], "\n--- "]);
        } else {
            yaml.push_str("\n--- ");
            value = value.replacen('\n', " ", 1).into();
        }
        for c in value.chars() {
            if is_control(c) {
                yaml.push_str(&format!("\\u{:04x}", c as u32))
            } else {
                yaml.push(c)
            }
        }
        done = end;
    }
    (yaml + &text[done..]).into()
}
