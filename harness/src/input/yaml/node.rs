//! The tree of one document.

use std::borrow::Cow;
use std::rc::Rc;

/// Where a node starts. Counted as a [`crate::model::source::Span`] is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
    pub width: u32,
}

/// How a scalar is written, which decides its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Nothing is written.
    Omitted,
    Plain,
    Quoted,
    /// A `|` block, whose lines are those of the file.
    Literal,
    /// Under a tag that means nothing here, as when an unquoted value starts with `!`.
    Tagged,
}

/// A value with its place. Aliases share their anchor's children, and merge keys are resolved.
#[derive(Clone, Debug)]
pub(crate) struct Node<'a> {
    pub(super) position: Position,
    pub(super) value: Value<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Scalar(Cow<'a, str>, Style),
    List(Rc<[Node<'a>]>),
    /// In written order, with any repeated keys.
    Map(Rc<[MapEntry<'a>]>),
}

#[derive(Clone, Debug)]
pub(super) struct MapEntry<'a> {
    pub key: Cow<'a, str>,
    pub key_style: Style,
    pub position: Position,
    pub value: Node<'a>,
}
