//! Parser events, built into trees within limits.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{Event, ScalarStyle, Tag};

use super::Reader;
use super::dialect::{Dialect, Difference};
use super::events::{self, Scanned};
use super::merge::MergeKeys;
use super::node::{MapEntry, Node, Position, Style, Value};
use super::stored::Excerpt;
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
    events::scan(text, |events| {
        let mut builder = Builder {
            events,
            dialect: Dialect::new(text),
            reader,
            receive,
            anchors: HashMap::new(),
            documents: 0,
            values: 0,
            expansion: 0,
        };
        while let Err(error) = builder.stream() {
            let has_rest = !matches!(error, SyntaxError::Syntax(_));
            if error.report(reader) || reader.is_full() {
                break;
            }
            if has_rest {
                builder.skip_document();
            }
        }
    });
}

/// A node, with the measures that it would have if its aliases were copied out.
#[derive(Clone)]
struct Built<'a> {
    node: Node<'a>,
    weight: usize,
    height: usize,
}

struct Builder<'a, 'r> {
    events: &'r mut dyn Iterator<Item = Scanned<'a>>,
    dialect: Dialect<'a>,
    reader: &'r Reader,
    receive: &'r mut dyn FnMut(&Node<'a>, Piece) -> bool,
    anchors: HashMap<usize, Built<'a>>,
    documents: usize,
    values: usize,
    expansion: usize,
}

impl<'a> Builder<'a, '_> {
    fn next(&mut self) -> Result<(Event<'a>, Position), SyntaxError> {
        let Some(next) = self.events.next() else {
            return Ok((Event::stream_end(), Position::default()));
        };
        let (event, span) = next.map_err(SyntaxError::Syntax)?;
        let one_line = span.start.line() == span.end.line();
        let width = if one_line { span.end.col().saturating_sub(span.start.col()) } else { 1 };
        let position = Position { width: width as u32, ..Position::from(&span.start) };
        if let Some((difference, at)) = self.dialect.observe(&event, &span, position) {
            self.reader.note_difference(difference, at);
        }
        Ok((event, position))
    }

    fn stream(&mut self) -> Result<(), SyntaxError> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(()),
                (event, position) if event.is_node() => {
                    self.count_document(position)?;
                    self.anchors.clear();
                    self.values = 0;
                    let built = self.piece(event, position, 0)?;
                    (self.receive)(&built.node, Piece::Document);
                }
                _ => {}
            }
        }
    }

    fn skip_document(&mut self) {
        while let Some(Ok((event, _))) = self.events.next()
            && !matches!(event, Event::DocumentEnd { .. })
        {}
    }

    fn count_document(&mut self, position: Position) -> Result<(), SyntaxError> {
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS { Err(SyntaxError::Documents(position)) } else { Ok(()) }
    }

    /// A document, or an element that is offered. The reader learns where it stands in the file.
    fn piece(
        &mut self,
        event: Event<'a>,
        position: Position,
        depth: usize,
    ) -> Result<Built<'a>, SyntaxError> {
        let is_bare_map = matches!(event, Event::MappingStart { .. })
            && event.anchor_id().is_none()
            && event.tag().is_none();
        let (start, expansion) = (self.dialect.last_bytes().start, self.expansion);
        let built = self.node(event, position, depth, depth == 0)?;
        if self.reader.embedding.get().is_none() {
            // A `?` or an anchor before the first key moves the node's position off its start.
            let stands_alone = is_bare_map
                && self.expansion == expansion
                && built.node.position.column == position.column;
            let bytes = start..self.dialect.last_bytes().end;
            let excerpt = Excerpt { position: built.node.position, bytes };
            self.reader.last_excerpt.set(stands_alone.then_some(excerpt));
        }
        Ok(built)
    }

    /// With `offer`, a list's elements are offered one by one.
    fn node(
        &mut self,
        event: Event<'a>,
        position: Position,
        depth: usize,
        offer: bool,
    ) -> Result<Built<'a>, SyntaxError> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(SyntaxError::Values(position));
        }
        if depth > MAX_DEPTH {
            return Err(SyntaxError::Depth(position));
        }
        let anchor = event.anchor_id();
        let built = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, position, depth),
            Event::Scalar { value, style, tag, .. } => {
                scalar(value, style, tag.as_deref(), position)
            }
            Event::SequenceStart { .. } => self.list(position, depth, offer && anchor.is_none())?,
            Event::MappingStart { .. } => self.map(position, depth)?,
            _ => return Err(SyntaxError::Unfinished(position)),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(built)
    }

    fn alias(
        &mut self,
        anchor: usize,
        position: Position,
        depth: usize,
    ) -> Result<Built<'a>, SyntaxError> {
        let built = self.anchors.get(&anchor).ok_or(SyntaxError::Cycle(position))?;
        self.expansion += built.weight;
        if self.expansion > MAX_EXPANSION {
            return Err(SyntaxError::Expansion(position));
        }
        if depth + built.height > MAX_DEPTH {
            return Err(SyntaxError::Depth(position));
        }
        Ok(built.clone())
    }

    fn list(
        &mut self,
        position: Position,
        depth: usize,
        offer: bool,
    ) -> Result<Built<'a>, SyntaxError> {
        let (mut items, mut weight, mut height) = (Vec::new(), 1, 0);
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                let node = Node { position, value: Value::List(items.into()) };
                return Ok(Built { node, weight, height });
            }
            let (values, anchors) = (self.values, self.anchors.len());
            let item = match offer {
                true => self.piece(event, at, depth + 1)?,
                false => self.node(event, at, depth + 1, false)?,
            };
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

    fn map(&mut self, mut position: Position, depth: usize) -> Result<Built<'a>, SyntaxError> {
        let (mut entries, mut weight, mut height) = (Vec::new(), 1, 0);
        let (mut merged, has_braces) =
            (MergeKeys::default(), self.dialect.has_just_opened_braces());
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
            // To kubectl, a colon that ends a word inside brackets is part of it, as in `[fe80::]`.
            let keeps_colon = style == Style::Plain
                && self.dialect.is_in_brackets()
                && matches!(self.dialect.rest().as_bytes(), [b':', b',' | b']' | b'}', ..]);
            let (event, value_at) = self.next()?;
            if keeps_colon && !has_braces {
                self.next()?;
                let value = Value::Scalar(format!("{name}:").into(), style);
                return Ok(Built {
                    node: Node { position: at, value },
                    weight: key.weight,
                    height,
                });
            } else if keeps_colon {
                self.reader.note_difference(Difference::BareColon, at);
            }
            let value = self.node(event, value_at, depth + 1, depth == 0 && name == "items")?;
            weight += key.weight + value.weight;
            height = height.max(value.height + 1);
            if position.width == 0 {
                position = at;
            }
            if name == "<<" && style == Style::Plain {
                merged.add(at, &value.node).ok_or(SyntaxError::Merge(at))?;
            } else {
                entries.push(MapEntry {
                    key: name,
                    key_style: style,
                    position: at,
                    value: value.node,
                });
            }
        }
        if let Some(merge_key) = merged.apply(&mut entries) {
            self.reader.note_difference(Difference::LateMerge, merge_key);
        }
        Ok(Built { node: Node { position, value: Value::Map(entries.into()) }, weight, height })
    }
}

fn scalar<'a>(
    text: Cow<'a, str>,
    style: ScalarStyle,
    tag: Option<&Tag>,
    position: Position,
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
        // yq writes each `<<` with this tag.
        Some(None) if tag.is_some_and(|tag| tag.suffix() == "merge") => written,
        Some(_) => Style::Tagged,
    };
    let text = if written == Style::Omitted { Cow::Borrowed("") } else { text };
    let weight = 1 + text.len() / 32;
    Built { node: Node { position, value: Value::Scalar(text, style) }, weight, height: 0 }
}

impl From<&granit_parser::Marker> for Position {
    fn from(marker: &granit_parser::Marker) -> Self {
        Self { line: marker.line() as u32, column: marker.col() as u32 + 1, width: 1 }
    }
}
