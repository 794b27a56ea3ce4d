//! A value kept for later. A tree takes ten times the memory of its text, and few are asked for.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value as Json;

use super::node::Position;
use super::{Cursor, to_json};
use crate::model::source::SourceFile;

/// The bytes of a map that reads the same when it is parsed alone, since it has no alias.
#[derive(Clone)]
pub(crate) struct Excerpt {
    pub(super) position: Position,
    pub(super) bytes: Range<usize>,
}

pub(crate) enum StoredValue {
    InFile(Arc<SourceFile>, Excerpt),
    Json(Box<str>),
}

impl Cursor<'_> {
    /// Costs nothing for the document or the List's item that was parsed last.
    pub fn store(self) -> StoredValue {
        let start = |position: Position| (position.line, position.column);
        let is_this = |excerpt: &Excerpt| {
            self.node.is_some_and(|node| start(node.position) == start(excerpt.position))
        };
        match self.reader.last_excerpt.take().filter(is_this) {
            Some(excerpt) => StoredValue::InFile(self.reader.file.clone(), excerpt),
            None => StoredValue::Json(self.kubectl_json().into()),
        }
    }
}

impl StoredValue {
    /// As [`Cursor::kubectl_json`] gives it.
    pub fn to_json(&self) -> Json {
        match (self, self.text()) {
            (Self::Json(_), (_, text)) => serde_json::from_str(text).ok(),
            (Self::InFile(..), (indent, text)) => to_json(&(" ".repeat(indent) + text)),
        }
        .unwrap_or_default()
    }

    /// If so they are equal, and neither needs to be parsed.
    pub fn is_written_as(&self, other: &Self) -> bool {
        self.text() == other.text()
    }

    /// The indentation that its first line lacks, and its text.
    fn text(&self) -> (usize, &str) {
        match self {
            Self::Json(text) => (0, text),
            Self::InFile(file, Excerpt { position, bytes }) => {
                let text = &file.text[bytes.clone()];
                (if text.starts_with('{') { 0 } else { position.column as usize - 1 }, text)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::input::yaml::{Reader, parse};

    #[rstest]
    #[case::documents("# é\na: 1\nb: [c]\n# d\n---\n  e:\n  - f\n...\n", &[true, true])]
    #[case::items("items:\n- a: |+\n    é\n\n  b: >2\n     c\n\n-   d: {e: f}\n    g:\nkind: List", &[true, true])]
    #[case::last_value_is_a_block("items:\n  - a: |+\n      b\n\n  - c: |\n      d", &[true, true])]
    #[case::windows("items:\r\n- a: b\r\n  c: d\r\n", &[true])]
    #[case::json("{\"items\": [{\"a\": \"\\/\"}, {\n\t\"b\": [1,\n2]}]}", &[true, true])]
    #[case::anchors("items:\n- a: &x {b: c}\n- <<: *x\n- &y\n  d: e\n- &z f: g\n  h: i", &[true, false, false, false])]
    #[case::quoted_first_key("items:\n- 'a': b\n  c: d\n- ? e\n  : f", &[true, false])]
    fn what_is_stored_reads_the_same(#[case] text: &str, #[case] in_file: &[bool]) {
        let (reader, mut found) = (Reader::new(&SourceFile::new("test.yaml", text)), Vec::new());
        parse(text, &reader, &mut |node, _| {
            let value = reader.item(node, "the document");
            if !value.peek("items").is_list() {
                let stored = value.store();
                let expected: Json = serde_json::from_str(&value.kubectl_json()).unwrap();
                assert_eq!(stored.to_json(), expected);
                found.push(matches!(stored, StoredValue::InFile(..)));
            }
            true
        });
        assert_eq!(reader.finish(found).unwrap(), in_file);
    }
}
