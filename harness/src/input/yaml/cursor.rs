//! A cursor over a tree. Asking for the wrong shape reports it and yields nothing.

use std::borrow::Cow;
use std::collections::HashMap;

use super::node::{MapEntry, Node, Position, Style, Value};
use super::reader::Embedding;
use super::{Piece, Reader, parse};
use crate::model::proxy_config::camel_case;
use crate::model::source::{Diagnostic, Span, Spanned, did_you_mean, quoted};

/// A value that may be absent. A null one is absent too.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'r> {
    pub reader: &'r Reader,
    /// Its key, or that of the list which it is in.
    pub name: &'r str,
    /// Absent when the key is not written.
    pub(super) node: Option<&'r Node<'r>>,
    /// The key's place; for a key that is not written, that of the nearest one above.
    key: Position,
}

impl<'r> Cursor<'r> {
    pub(super) fn new(
        reader: &'r Reader,
        node: &'r Node<'r>,
        name: &'r str,
        key: Position,
    ) -> Self {
        Self { reader, name, node: Some(node), key }
    }

    pub(super) fn of(self, entry: &'r MapEntry<'r>) -> Self {
        Self::new(self.reader, &entry.value, &entry.key, entry.position)
    }

    pub(super) fn value(self) -> Option<&'r Value<'r>> {
        match &self.node?.value {
            Value::Scalar(_, Style::Omitted) => None,
            Value::Scalar(text, Style::Plain)
                if matches!(&**text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                None
            }
            value => Some(value),
        }
    }

    pub fn is_present(self) -> bool {
        self.value().is_some()
    }

    pub fn present(self) -> Option<Self> {
        self.is_present().then_some(self)
    }

    pub fn is_map(self) -> bool {
        matches!(self.value(), Some(Value::Map(_)))
    }

    pub fn is_list(self) -> bool {
        matches!(self.value(), Some(Value::List(_)))
    }

    /// Whether the key is written, even with a null value.
    pub fn is_written(self) -> bool {
        self.node.is_some()
    }

    /// Whether the key is written with nothing after it, not even `null`.
    pub fn is_omitted(self) -> bool {
        matches!(self.node, Some(Node { value: Value::Scalar(_, Style::Omitted), .. }))
    }

    /// A scalar's own place; for anything else, its key's.
    pub fn span(self) -> Span {
        match (self.node, self.value()) {
            (Some(node), Some(Value::Scalar(..))) => self.reader.span(node.position),
            _ => self.key_span(),
        }
    }

    pub fn key_span(self) -> Span {
        self.reader.span(self.key)
    }

    pub fn spanned<T>(self, value: T) -> Spanned<T> {
        Spanned { value, span: self.span() }
    }

    pub fn diagnostic(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.span(), message)
    }

    pub fn report(self, message: impl Into<String>) {
        self.reader.report(self.diagnostic(message));
    }

    pub fn report_with(self, message: impl Into<String>, help: impl Into<String>) {
        self.reader.report(self.diagnostic(message).help(help));
    }

    /// Records that Istio's admission would reject the object for this value.
    pub fn reject(self, message: impl Into<String>) {
        self.reader.reject(self.diagnostic(message));
    }

    pub(super) fn wrong_shape(self, wanted: &str) -> Diagnostic {
        let found = match self.value() {
            Some(Value::Map(_)) => "a map",
            Some(Value::List(_)) => "a list",
            Some(Value::Scalar(..)) => "a single value",
            None => "null",
        };
        self.diagnostic(format!("expected {wanted} in {}, found {found}", quoted(self.name)))
    }

    /// Reports it if it is absent.
    pub fn required(self) -> Self {
        match self.node {
            None => self.report(format!("missing key {}", quoted(self.name))),
            Some(_) if !self.is_present() => {
                self.report(format!("{} lacks a value", quoted(self.name)))
            }
            Some(_) => {}
        }
        self
    }

    pub(super) fn raw_entries(self) -> &'r [MapEntry<'r>] {
        match self.value() {
            Some(Value::Map(entries)) => return entries,
            Some(_) => self.reader.report(self.wrong_shape("a map")),
            None => {}
        }
        &[]
    }

    /// A map's value. Of a repeated key Kubernetes keeps the last.
    pub fn get(self, key: &'r str) -> Self {
        let entry = self.raw_entries().iter().rfind(|entry| entry.key == key);
        entry.map_or(Self { name: key, node: None, ..self }, |entry| self.of(entry))
    }

    /// As [`Self::get`], with no complaint if this is not a map.
    pub fn peek(self, key: &'r str) -> Self {
        if self.is_map() { self.get(key) } else { Self { name: key, node: None, ..self } }
    }

    /// As [`Self::get`] for a camel-case protobuf field, which may be written in snake case too.
    pub fn field(self, key: &'r str) -> Self {
        let entry = self.raw_entries().iter().rfind(|entry| camel_case(&entry.key) == key);
        entry.map_or(Self { name: key, node: None, ..self }, |entry| self.of(entry))
    }

    /// This, or else `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_present() || !other.is_present() { self } else { other }
    }

    /// A map's values, each under its key as [`Self::name`].
    pub fn entries(self) -> impl Iterator<Item = Self> {
        self.raw_entries().iter().map(move |entry| self.of(entry))
    }

    /// Reports repeated keys.
    pub fn unique(self) -> Self {
        let entries = self.raw_entries();
        let mut index = HashMap::new();
        for (at, entry) in entries.iter().enumerate() {
            let first = match entries.len() {
                ..=16 => entries[..at]
                    .iter()
                    .find(|other| other.key == entry.key)
                    .map(|other| other.position),
                _ => index.insert(&entry.key, entry.position),
            };
            if let Some(first) = first {
                let line = self.reader.span(first).line;
                let help = match &*entry.key {
                    "apiVersion" | "kind" => "put `---` between two objects".into(),
                    _ => format!("it is also on line {line}"),
                };
                let message = format!("duplicate key {}", quoted(&entry.key));
                self.reader
                    .report(Diagnostic::at(&self.reader.span(entry.position), message).help(help));
            }
        }
        self
    }

    /// Reports repeated keys, and any but the `known` ones.
    pub fn only(self, known: &[&str]) -> Self {
        self.entries()
            .filter(|entry| !known.contains(&entry.name))
            .for_each(|entry| entry.unknown(known));
        self.unique()
    }

    /// As [`Self::only`] for protobuf fields.
    pub fn only_fields(self, known: &[&str]) -> Self {
        let unknown = self.entries().filter(|entry| !known.contains(&&*entry.field_name()));
        unknown.for_each(|entry| entry.unknown(known));
        self.unique()
    }

    /// Reports the keys that look like a slip for a `known` one, and lets others pass.
    pub fn spelt(self, known: &[&str]) -> Self {
        for entry in self.entries().filter(|entry| !known.contains(&entry.name)) {
            if known.iter().any(|key| crate::model::source::is_slip(entry.name, key)) {
                entry.unknown(known);
            }
        }
        self
    }

    /// Its key in camel case.
    pub fn field_name(self) -> Cow<'r, str> {
        camel_case(self.name)
    }

    /// Its key, for a message. One with no value may be the tail of a secret that a comma has cut.
    pub fn quoted_key(self) -> String {
        if self.is_omitted() && self.key_span().may_show_secret() {
            return "(not shown)".into();
        }
        quoted(self.name)
    }

    /// Reports its key as unknown.
    pub fn unknown(self, known: &[&str]) {
        if self.reader.is_full() {
            return;
        }
        let help = did_you_mean(self.name, known).unwrap_or_else(|| match known.len() {
            ..=20 => format!("the keys here are {}", known.join(", ")),
            _ => "check its spelling and its indentation".into(),
        });
        let message = format!("unknown key {}", self.quoted_key());
        self.reader.report(Diagnostic::at(&self.key_span(), message).help(help));
    }

    /// A list's elements.
    pub fn list(self) -> impl ExactSizeIterator<Item = Self> {
        let nodes = match self.value() {
            Some(Value::List(nodes)) => &**nodes,
            Some(_) => {
                let help = "put it in `[ ]`, or start each entry with `- `";
                self.reader.report(self.wrong_shape("a list").help(help));
                &[]
            }
            None => &[],
        };
        nodes.iter().map(move |node| Self::new(self.reader, node, self.name, node.position))
    }

    /// A list's elements, or else the value alone.
    pub fn one_or_many(self) -> impl Iterator<Item = Self> {
        let many = self.is_list().then(|| self.list());
        many.into_iter().flatten().chain(self.present().filter(|value| !value.is_list()))
    }

    /// Parses this text as YAML of its own, and hands over each document.
    pub fn embedded(self, mut read: impl FnMut(Cursor<'_>)) {
        let (Some(node), Some(text)) = (self.node, self.text()) else { return };
        let embedding = match node.value {
            Value::Scalar(_, Style::Literal) => {
                // A block's place is that of its first line that is not blank.
                let blank = text.bytes().take_while(|byte| *byte == b'\n').count() as u32;
                let lines = node.position.line.saturating_sub(blank + 1);
                Embedding::Shifted { lines, columns: node.position.column - 1 }
            }
            _ => Embedding::At(node.position),
        };
        let outer = self.reader.embedding.replace(Some(embedding));
        parse(text, self.reader, &mut |node, piece| {
            if piece == Piece::Document {
                read(self.reader.item(node, self.name));
            }
            false
        });
        self.reader.embedding.set(outer);
    }
}
