//! Collects what is wrong with one file, so that all of it is reported at once.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::Cursor;
use super::dialect::Difference;
use super::node::{Node, Position};
use super::stored::Excerpt;
use crate::model::source::{Diagnostic, Diagnostics, SourceFile, Span};

/// Errors listed for one file.
const MAX_ERRORS: usize = 1000;

/// How places in a text that is itself a value of the file map to places in the file.
#[derive(Clone, Copy)]
pub(super) enum Embedding {
    Shifted {
        lines: u32,
        columns: u32,
    },
    /// Escapes or folding hide the lines, so everything points at the value.
    At(Position),
}

/// The state of reading one file.
pub(crate) struct Reader {
    pub(super) file: Arc<SourceFile>,
    /// Of the document or the item that was parsed last, if it can be parsed alone.
    pub(super) last_excerpt: Cell<Option<Excerpt>>,
    pub(super) embedding: Cell<Option<Embedding>>,
    errors: RefCell<Diagnostics>,
    rejections: RefCell<Diagnostics>,
    warnings: RefCell<Diagnostics>,
    /// What kubectl would not read as we do, in the text parsed since they were last taken.
    differences: RefCell<Diagnostics>,
}

impl Reader {
    pub fn new(file: &Arc<SourceFile>) -> Self {
        Self {
            file: file.clone(),
            last_excerpt: Cell::default(),
            embedding: Cell::default(),
            errors: RefCell::default(),
            rejections: RefCell::default(),
            warnings: RefCell::default(),
            differences: RefCell::default(),
        }
    }

    /// Starts reading at `node`, which messages call `name`.
    pub fn item<'r>(&'r self, node: &'r Node<'r>, name: &'r str) -> Cursor<'r> {
        Cursor::new(self, node, name, node.position)
    }

    pub(super) fn span(&self, position: Position) -> Span {
        let Position { line, column, width } = match self.embedding.get() {
            None => position,
            Some(Embedding::At(position)) => position,
            Some(Embedding::Shifted { lines, columns }) => Position {
                line: position.line + lines,
                column: position.column + columns,
                ..position
            },
        };
        Span { file: self.file.clone(), line, column, width }
    }

    /// The file cannot be understood as it stands.
    pub fn report(&self, diagnostic: Diagnostic) {
        if !self.is_full() {
            self.errors.borrow_mut().push(diagnostic);
        }
    }

    /// The object can be understood, and Istio's admission would reject it.
    pub fn reject(&self, diagnostic: Diagnostic) {
        let mut rejections = self.rejections.borrow_mut();
        if rejections.len() <= MAX_ERRORS {
            rejections.push(diagnostic);
        }
    }

    /// Istio's admission would accept the object with a warning.
    pub fn warn(&self, diagnostic: Diagnostic) {
        self.warnings.borrow_mut().push(diagnostic);
    }

    pub(super) fn note_difference(&self, difference: Difference, at: Position) {
        let mut differences = self.differences.borrow_mut();
        if differences.len() <= MAX_ERRORS {
            differences.push(difference.diagnostic(&self.span(at)));
        }
    }

    /// The text that was just parsed is for kubectl, so what it would not read as we do is an error.
    pub fn report_kubectl_differences(&self) {
        self.differences.take().into_iter().for_each(|difference| self.report(difference));
    }

    /// The text that was just parsed is not for kubectl.
    pub fn forget_kubectl_differences(&self) {
        self.differences.take();
    }

    pub fn is_full(&self) -> bool {
        self.error_count() > MAX_ERRORS
    }

    pub fn error_count(&self) -> usize {
        self.errors.borrow().len()
    }

    /// Takes back the errors reported since there were `count`.
    pub fn take_errors_since(&self, count: usize) -> Diagnostics {
        in_order(self.errors.borrow_mut().split_off(count))
    }

    pub fn take_rejections(&self) -> Diagnostics {
        in_order(self.rejections.take())
    }

    pub fn take_warnings(&self) -> Diagnostics {
        in_order(self.warnings.take())
    }

    /// `value`, unless anything was reported.
    pub fn finish<T>(self, value: T) -> Result<T, Diagnostics> {
        let full = self.is_full();
        let mut errors = self.take_errors_since(0);
        if full {
            errors.truncate(MAX_ERRORS);
            errors.push(Diagnostic::new(format!(
                "{} has more errors than are listed",
                self.file.name
            )));
        }
        if errors.is_empty() { Ok(value) } else { Err(errors) }
    }
}

/// Sorted by place, without the repeats that an alias or a second look at a value causes.
fn in_order(mut diagnostics: Diagnostics) -> Diagnostics {
    fn key(diagnostic: &Diagnostic) -> (Option<(u32, u32)>, &str) {
        (diagnostic.span.as_ref().map(|span| (span.line, span.column)), &diagnostic.message)
    }
    diagnostics.sort_by(|a, b| key(a).cmp(&key(b)));
    diagnostics.dedup_by(|a, b| key(a) == key(b));
    diagnostics
}
