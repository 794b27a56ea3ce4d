//! YAML that stands inside a string of an object, such as an annotation or a ConfigMap's value.

use serde_json::Value;

use super::{Piece, Reader, parse};
use crate::model::source::SourceFile;

/// The first document as JSON, or `None` if the text is not YAML.
pub(crate) fn to_json(text: &str) -> Option<Value> {
    let file = SourceFile::new("", text);
    let (reader, mut first) = (Reader::new(&file), None);
    parse(&file.text, &reader, &mut |node, piece| {
        if piece == Piece::Document {
            first.get_or_insert_with(|| reader.item(node, "").kubectl_json());
        }
        false
    });
    let first = reader.finish(first).ok()?;
    first.map_or(Some(Value::Null), |json| serde_json::from_str(&json).ok())
}
