//! Parser events, built into trees within limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::Reader;
use super::node::{MapEntry, Node, Position, Style, Value};
use super::syntax::SyntaxError;

/// Documents in a file, a List's items included.
pub(super) const MAX_DOCUMENTS: usize = 1_000_000;
/// Values in one document, or in one item of a List.
pub(super) const MAX_VALUES: usize = 8_000_000;
/// Objects are kept as JSON, and serde_json reads no more than 127 levels.
pub(super) const MAX_DEPTH: usize = 120;
/// What a file's aliases may stand for, in values. Each 32 bytes of text count as one more.
pub(super) const MAX_EXPANSION: usize = 4_000_000;

/// What [`parse`] hands over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Document,
    /// An element of a document's `items`, or of a document that is a list. If the receiver
    /// answers `true` it is left out of its document, so that a cluster export is never one tree.
    Element,
}

/// Hands each document of `text` to `receive`. Syntax errors go to `reader`.
pub(crate) fn parse<'a>(
    text: &'a str,
    reader: &Reader,
    receive: &mut dyn FnMut(&Node<'a>, Piece) -> bool,
) {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        receive,
        anchors: HashMap::new(),
        documents: 0,
        values: 0,
        expansion: 0,
    };
    while let Err(error) = builder.stream() {
        let fatal = error.report(reader);
        if fatal || reader.is_full() || !matches!(builder.parser.proceed_next_document(), Ok(true))
        {
            break;
        }
    }
}

/// A node, with the measures that it would have if its aliases were copied out.
#[derive(Clone)]
struct Built<'a> {
    node: Node<'a>,
    weight: usize,
    height: usize,
}

struct Builder<'a, 'r> {
    parser: Parser<'a, StrInput<'a>>,
    receive: &'r mut dyn FnMut(&Node<'a>, Piece) -> bool,
    anchors: HashMap<usize, Built<'a>>,
    documents: usize,
    values: usize,
    expansion: usize,
}

impl<'a> Builder<'a, '_> {
    fn next(&mut self) -> Result<(Event<'a>, Position), SyntaxError> {
        let Some(next) = self.parser.next_event() else {
            return Ok((Event::stream_end(), Position::default()));
        };
        let (event, span) = next.map_err(|error| SyntaxError::Syntax(Box::new(error)))?;
        let one_line = span.start.line() == span.end.line();
        let width = if one_line { span.end.col().saturating_sub(span.start.col()) } else { 1 };
        Ok((event, Position { width: width as u32, ..Position::from(&span.start) }))
    }

    fn stream(&mut self) -> Result<(), SyntaxError> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(()),
                (event, place) if event.is_node() => {
                    self.count_document(place)?;
                    self.anchors.clear();
                    self.values = 0;
                    let built = self.node(event, place, 0, true)?;
                    (self.receive)(&built.node, Piece::Document);
                }
                _ => {}
            }
        }
    }

    fn count_document(&mut self, place: Position) -> Result<(), SyntaxError> {
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS { Err(SyntaxError::Documents(place)) } else { Ok(()) }
    }

    /// With `offer`, a list's elements are offered one by one.
    fn node(
        &mut self,
        event: Event<'a>,
        place: Position,
        depth: usize,
        offer: bool,
    ) -> Result<Built<'a>, SyntaxError> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(SyntaxError::Values(place));
        }
        if depth > MAX_DEPTH {
            return Err(SyntaxError::Depth(place));
        }
        let anchor = event.anchor_id();
        let built = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, place, depth),
            Event::Scalar { value, style, tag, .. } => scalar(value, style, tag.as_deref(), place),
            Event::SequenceStart { .. } => self.list(place, depth, offer && anchor.is_none())?,
            Event::MappingStart { .. } => self.map(place, depth)?,
            _ => return Err(SyntaxError::Unfinished(place)),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(built)
    }

    fn alias(
        &mut self,
        anchor: usize,
        place: Position,
        depth: usize,
    ) -> Result<Built<'a>, SyntaxError> {
        let built = self.anchors.get(&anchor).ok_or(SyntaxError::Cycle(place))?;
        self.expansion += built.weight;
        if self.expansion > MAX_EXPANSION {
            return Err(SyntaxError::Expansion(place));
        }
        if depth + built.height > MAX_DEPTH {
            return Err(SyntaxError::Depth(place));
        }
        Ok(built.clone())
    }

    fn list(
        &mut self,
        place: Position,
        depth: usize,
        offer: bool,
    ) -> Result<Built<'a>, SyntaxError> {
        let (mut items, mut weight, mut height) = (Vec::new(), 1, 0);
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                let node = Node { place, value: Value::List(items.into()) };
                return Ok(Built { node, weight, height });
            }
            let (values, anchors) = (self.values, self.anchors.len());
            let item = self.node(event, at, depth + 1, false)?;
            if offer && (self.receive)(&item.node, Piece::Element) {
                self.count_document(at)?;
                if self.anchors.len() == anchors {
                    self.values = values;
                }
                continue;
            }
            weight += item.weight;
            height = height.max(item.height + 1);
            items.push(item.node);
        }
    }

    fn map(&mut self, mut place: Position, depth: usize) -> Result<Built<'a>, SyntaxError> {
        let (mut entries, mut merged, mut weight, mut height) = (Vec::new(), Vec::new(), 1, 0);
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            if matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. }) {
                return Err(SyntaxError::Key(at));
            }
            let key = self.node(event, at, depth + 1, false)?;
            let Value::Scalar(name, style) = key.node.value else {
                return Err(SyntaxError::Key(at));
            };
            let (event, value_at) = self.next()?;
            let value = self.node(event, value_at, depth + 1, depth == 0 && name == "items")?;
            weight += key.weight + value.weight;
            height = height.max(value.height + 1);
            if place.width == 0 {
                place = at;
            }
            if name == "<<" && style == Style::Plain {
                merge_sources(&value.node, &mut merged).ok_or(SyntaxError::Merge(at))?;
            } else {
                entries.push(MapEntry { key: name, place: at, value: value.node });
            }
        }
        if !merged.is_empty() {
            // A written key wins over a merged one, and an earlier source over a later one.
            let mut seen: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        }
        Ok(Built { node: Node { place, value: Value::Map(entries.into()) }, weight, height })
    }
}

/// Adds the entries of a merge key's value, which must be a map or a list of maps.
fn merge_sources<'a>(node: &Node<'a>, merged: &mut Vec<MapEntry<'a>>) -> Option<()> {
    let sources = match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    };
    for source in sources {
        let Value::Map(entries) = &source.value else { return None };
        let mut keys = HashSet::new();
        entries.iter().all(|entry| keys.insert(&entry.key)).then_some(())?;
        merged.extend(entries.iter().cloned());
    }
    Some(())
}

fn scalar<'a>(
    text: Cow<'a, str>,
    style: ScalarStyle,
    tag: Option<&Tag>,
    place: Position,
) -> Built<'a> {
    let written = match style {
        ScalarStyle::Plain { implicit: true, .. } => Style::Omitted,
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::Literal { .. } => Style::Literal,
        _ => Style::Quoted,
    };
    let style = match tag.map(Tag::core_suffix) {
        None => written,
        Some(Some("str")) => Style::Quoted,
        Some(Some("int" | "float" | "bool" | "null")) => Style::Plain,
        Some(_) => Style::Tagged,
    };
    let text = if written == Style::Omitted { Cow::Borrowed("") } else { text };
    let weight = 1 + text.len() / 32;
    Built { node: Node { place, value: Value::Scalar(text, style) }, weight, height: 0 }
}

impl From<&granit_parser::Marker> for Position {
    fn from(marker: &granit_parser::Marker) -> Self {
        Self { line: marker.line() as u32, column: marker.col() as u32 + 1, width: 1 }
    }
}
