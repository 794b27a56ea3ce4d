//! YAML as data, read without the product's own reader.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

/// The documents of a stream.
pub fn documents(text: &str) -> Vec<Value> {
    let events = &mut Parser::new_from_str(text).map(|next| next.unwrap().0);
    let (mut documents, mut anchors) = (Vec::new(), HashMap::new());
    while let Some(event) = events.next() {
        documents.extend(value(event, events, &mut anchors));
    }
    documents
}

/// The value that starts with `event`, if one does.
fn value<'a>(
    event: Event<'a>,
    events: &mut impl Iterator<Item = Event<'a>>,
    anchors: &mut HashMap<usize, Value>,
) -> Option<Value> {
    let anchor = event.anchor_id();
    let mut next = || value(events.next()?, events, anchors);
    let value = match event {
        Event::Alias { anchor_id, .. } => return Some(anchors[&anchor_id].clone()),
        Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => Value::Null,
        Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => {
            serde_json::from_str(&value).unwrap_or_else(|_| value.into())
        }
        Event::Scalar { value, .. } => value.into(),
        Event::SequenceStart { .. } => std::iter::from_fn(next).collect(),
        Event::MappingStart { .. } => {
            let mut map = Map::new();
            while let Some(key) = next() {
                map.insert(key.as_str().map_or_else(|| key.to_string(), String::from), next()?);
            }
            map.into()
        }
        _ => return None,
    };
    anchors.extend(anchor.map(|anchor| (anchor, value.clone())));
    Some(value)
}
