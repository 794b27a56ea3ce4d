//! Why a document could not be parsed, in the user's terms.

use granit_parser::{ErrorKind, ScanError};

use super::Reader;
use super::node::Position;
use super::parse::{MAX_DEPTH, MAX_DOCUMENTS, MAX_EXPANSION, MAX_VALUES};
use crate::model::source::{Diagnostic, Span};

pub(super) enum SyntaxError {
    Syntax(Box<ScanError>),
    Unfinished(Position),
    Key(Position),
    Merge(Position),
    Cycle(Position),
    Documents(Position),
    Values(Position),
    Depth(Position),
    Expansion(Position),
}

impl SyntaxError {
    /// Reports it, and answers whether the rest of the file should be left unread.
    pub fn report(self, reader: &Reader) -> bool {
        let at = |position, message: &str| Diagnostic::at(&reader.span(position), message);
        let limit = |position, message: String| {
            reader.report(at(position, &message));
            true
        };
        let diagnostic = match self {
            Self::Documents(position) => {
                return limit(
                    position,
                    format!("the file has more than {MAX_DOCUMENTS} documents"),
                );
            }
            Self::Values(position) => {
                return limit(position, format!("the document has more than {MAX_VALUES} values"));
            }
            Self::Depth(position) => {
                return limit(position, format!("values are nested more than {MAX_DEPTH} deep"));
            }
            Self::Expansion(position) => {
                return limit(
                    position,
                    format!("aliases expand to more than {MAX_EXPANSION} values"),
                );
            }
            Self::Syntax(error) => explain(&error, &reader.span(error.marker().into())),
            Self::Unfinished(position) => at(position, "invalid YAML: the document ends too early"),
            Self::Key(position) => at(position, "a key must be text, not a list or a map")
                .help("quote a value that starts with `{` or `[`"),
            Self::Merge(position) => {
                at(position, "`<<` takes a map without repeated keys, or a list of them")
            }
            Self::Cycle(position) => at(position, "the alias is inside its own anchor"),
        };
        let template =
            diagnostic.span.as_ref().filter(|span| span.raw_line().is_some_and(is_template));
        reader.report(template.map_or_else(|| diagnostic.clone(), unrendered));
        template.is_some()
    }
}

/// The parser's own words quote nothing from the file but a character, which may be a Secret's.
fn explain(error: &ScanError, span: &Span) -> Diagnostic {
    let invalid = |what: &str| Diagnostic::at(span, format!("invalid YAML: {what}"));
    let line = span.raw_line().unwrap_or_default();
    if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        return Diagnostic::at(span, "the file has an unresolved merge conflict");
    }
    if line.starts_with("```") {
        return invalid("a Markdown fence").help("remove the lines that start with backticks");
    }
    let before = Span { line: span.line.saturating_sub(1), ..span.clone() };
    let has_hard_space = |line: &str| line.starts_with('\u{a0}') || line.contains(":\u{a0}");
    if let Some(at) =
        [span, &before].into_iter().find(|position| position.raw_line().is_some_and(has_hard_space))
    {
        return Diagnostic::at(
            at,
            "invalid YAML: a no-break space, as text pasted from a page has",
        )
        .help("replace it with an ordinary space");
    }
    match error.kind() {
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            invalid("an alias names no anchor").help("quote a value that starts with `*` or `&`")
        }
        ErrorKind::UnexpectedCharacter { .. } => invalid("unexpected character")
            .help("quote a value that starts with `%`, `@` or a backtick"),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            invalid("a lone `-` inside brackets").help("quote it: \"-\"")
        }
        ErrorKind::InvalidBlockScalarHeader => {
            invalid("malformed block of text").help("quote a value that starts with `>` or `|`")
        }
        ErrorKind::RecursionLimitExceeded => {
            Diagnostic::at(span, format!("values are nested more than {MAX_DEPTH} deep"))
        }
        _ if line.trim_start_matches(' ').starts_with('\t') => {
            invalid("a tab in the indentation").help("indent with spaces")
        }
        ErrorKind::ExpectedDocumentStart => {
            invalid("text follows the end of the document").help("put `---` between documents")
        }
        _ => invalid(&error.info()),
    }
}

/// Whether `text` holds a Go template action, such as `{{ .Values.name }}`.
pub(super) fn is_template(text: &str) -> bool {
    text.split_once("{{").is_some_and(|(_, rest)| {
        rest.starts_with(['-', '/', '.', '$'])
            || (rest.contains("}}") && !rest.starts_with(['{', '"']))
    })
}

pub(super) fn unrendered(span: &Span) -> Diagnostic {
    Diagnostic::at(span, "this is an unrendered Helm template")
        .help("render it first, and pass the output of `helm template` as a file or on standard input (`-`)")
}
