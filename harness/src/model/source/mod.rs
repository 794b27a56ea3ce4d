//! Places in the user's files, and messages that point at them.

mod file;
mod render;
mod secrets;
mod text;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub(crate) use file::SourceFile;
pub(crate) use render::{quote, render};
pub(crate) use text::{did_you_mean, is_slip, nearest, printable, quoted};

/// A stretch of one line.
#[derive(Clone)]
pub(crate) struct Span {
    pub file: Arc<SourceFile>,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// In characters.
    pub width: u32,
}

impl Span {
    /// The whole of a flag's value.
    pub fn of_argument(flag: &str, value: &str) -> Self {
        let width = value.chars().count() as u32;
        Self { file: SourceFile::new(flag, value), line: 1, column: 1, width }
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
            && (self.line, self.column, self.width) == (other.line, other.column, other.width)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}:{}", self.column)
    }
}

/// A value and where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Something wrong with the input: one lowercase line, where it is, and how to mend it.
#[derive(Clone, Debug)]
pub(crate) struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Self { span: Some(span.clone()), ..Self::new(message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// Every problem found in one pass over the input; never empty as an `Err`.
pub(crate) type Diagnostics = Vec<Diagnostic>;
