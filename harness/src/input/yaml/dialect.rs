//! Where kubectl's YAML parser, which follows YAML 1.1 loosely, disagrees with ours.
//!
//! What is found here is an error only in a document that kubectl or Helm would be given.

use std::ops::Range;

use granit_parser::{Event, ScalarStyle, StructureStyle};

use super::node::Position;
use crate::model::source::{Diagnostic, Span};

/// YAML 1.1 ends a line, and so a comment, at these. YAML 1.2 and editors do not.
const OLD_LINE_BREAKS: [&str; 3] = ["\u{85}", "\u{2028}", "\u{2029}"];

/// Text that kubectl would reject, or read as something else than we do.
#[derive(Clone, Copy)]
pub(super) enum Difference {
    AfterEndMarker,
    AfterSeparator,
    Directive,
    LoneCarriageReturn,
    OldLineBreak,
    Tab,
    BareInBrackets,
    BareColon,
    JsonEscape,
    AnchorName,
    LateMerge,
}

impl Difference {
    pub fn diagnostic(self, span: &Span) -> Diagnostic {
        let (message, help) = match self {
            Self::AfterEndMarker => (
                "kubectl drops what follows `...` up to the next `---`",
                "put `---` before this line",
            ),
            Self::AfterSeparator => {
                ("kubectl rejects text after `---` on the same line", "move it to the next line")
            }
            Self::Directive => ("kubectl rejects a `%YAML` directive", "remove the directive"),
            Self::LoneCarriageReturn => (
                "kubectl does not see this `---`, because the line before it ends in a lone CR",
                "save the file with LF or CRLF line ends",
            ),
            Self::OldLineBreak => (
                "kubectl starts a new line at an invisible character here (U+0085, U+2028 or U+2029)",
                "remove the character",
            ),
            Self::Tab => {
                ("kubectl rejects a tab at the start of a line or after `-`", "use spaces")
            }
            Self::BareInBrackets => (
                "inside brackets kubectl cannot read a value that starts with `:` or contains `?`",
                "put it in quotes",
            ),
            Self::BareColon => {
                ("kubectl takes this `:` as part of the key", "put a space and a value after it")
            }
            Self::JsonEscape => (
                "kubectl rejects the escapes `\\/` and `\\uD800` to `\\uDFFF` in YAML",
                "write the character itself",
            ),
            Self::AnchorName => {
                ("kubectl rejects this anchor's name", "use only letters, digits, `-` and `_`")
            }
            Self::LateMerge => (
                "`<<` brings a key that is set above it: kubectl takes the later value, and \
                 kustomize the earlier",
                "put one `<<` first in its map, before the keys that override it",
            ),
        };
        Diagnostic::at(span, message).help(help)
    }
}

/// Follows the events of one text.
pub(super) struct Dialect<'a> {
    text: &'a str,
    /// kubectl reads such a text with a JSON parser.
    is_json: bool,
    /// Most texts have neither, and the space between their values need not be searched.
    has_tab_or_old_break: bool,
    /// How many brackets are open.
    flow_depth: usize,
    /// The line and the byte at which the last event ended.
    last_end: (u32, usize),
    last_start: usize,
}

impl<'a> Dialect<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            is_json: text.trim_start().trim_start_matches("--- ").starts_with(['{', '[']),
            has_tab_or_old_break: text.contains('\t')
                || (!text.is_ascii() && old_break(text).is_some()),
            flow_depth: 0,
            last_end: (1, 0),
            last_start: 0,
        }
    }

    /// The byte at which the last event starts, and the one before which all events so far end.
    pub fn last_bytes(&self) -> Range<usize> {
        self.last_start..self.last_end.1
    }

    /// What stands in the text after the last event.
    pub fn rest(&self) -> &'a str {
        self.text.get(self.last_end.1..).unwrap_or_default()
    }

    pub fn has_just_opened_braces(&self) -> bool {
        self.text.get(..self.last_end.1).is_some_and(|read| read.ends_with('{'))
    }

    pub fn is_in_brackets(&self) -> bool {
        self.flow_depth > 0
    }

    /// Takes in the next event, which starts at `position`.
    pub fn observe(
        &mut self,
        event: &Event,
        span: &granit_parser::Span,
        position: Position,
    ) -> Option<(Difference, Position)> {
        let bytes = span.byte_range()?;
        self.last_start = bytes.start;
        let in_space = self.check_space_before(bytes.start);
        if bytes.end > self.last_end.1 {
            self.last_end = (span.end.line() as u32, bytes.end);
        }
        let in_event = self.check_event(event, bytes);
        in_space.or(in_event.map(|difference| (difference, position)))
    }

    /// The white space, indicators and comments between the last event and the byte `end`.
    fn check_space_before(&self, end: usize) -> Option<(Difference, Position)> {
        let (line, start) = self.last_end;
        let space = self.text.get(start..end).filter(|_| self.has_tab_or_old_break)?;
        let tab = || {
            let indents = space.find("\n\t").map(|at| at + 1);
            let indicators = space.trim_end();
            let follows_dash = || {
                let blank = space[indicators.len()..].find('\t').filter(|_| {
                    indicators.ends_with(" -") || indicators.ends_with("\n-") || indicators == "-"
                });
                blank.map(|at| indicators.len() + at)
            };
            indents.or_else(follows_dash).filter(|_| !self.is_in_brackets())
        };
        let (difference, at) = match old_break(space) {
            Some(at) => (Difference::OldLineBreak, at),
            None => (Difference::Tab, tab()?),
        };
        let line = line + space[..at].matches('\n').count() as u32;
        let column = self.text[..start + at].chars().rev().take_while(|c| *c != '\n').count();
        Some((difference, Position { line, column: column as u32 + 1, width: 1 }))
    }

    fn check_event(&mut self, event: &Event, bytes: Range<usize>) -> Option<Difference> {
        let written = self.text.get(bytes.clone())?;
        match event {
            Event::DocumentStart { explicit, version, .. } => {
                self.flow_depth = 0;
                return self.check_start(*explicit, version.is_some(), bytes);
            }
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                self.flow_depth +=
                    usize::from(self.is_in_brackets() || *style == StructureStyle::Flow)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.flow_depth = self.flow_depth.saturating_sub(1)
            }
            Event::Alias { .. } => {
                let in_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
                return (!written.chars().skip(1).all(in_name)).then_some(Difference::AnchorName);
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => {
                if self.is_in_brackets() && (value.starts_with(':') || value.contains('?')) {
                    return Some(Difference::BareInBrackets);
                }
                let has_break = self.has_tab_or_old_break && old_break(value).is_some();
                return has_break.then_some(Difference::OldLineBreak);
            }
            Event::Scalar { .. } if !self.is_json && written.starts_with('"') => {
                return has_json_escape(written).then_some(Difference::JsonEscape);
            }
            _ => {}
        }
        None
    }

    /// kubectl splits a stream at the lines that are `---`, and reads one document of each piece.
    fn check_start(
        &self,
        explicit: bool,
        has_version: bool,
        bytes: Range<usize>,
    ) -> Option<Difference> {
        let is_text = |line: &str| line.trim_start().starts_with(|c| c != '#');
        let before = &self.text[..bytes.start];
        if !explicit {
            before.lines().any(is_text).then_some(Difference::AfterEndMarker)
        } else if has_version {
            Some(Difference::Directive)
        } else if before.ends_with('\r') {
            Some(Difference::LoneCarriageReturn)
        } else {
            let rest_of_line = self.text[bytes.end..].split(['\r', '\n']).next()?;
            (!self.is_json && is_text(rest_of_line)).then_some(Difference::AfterSeparator)
        }
    }
}

fn old_break(text: &str) -> Option<usize> {
    OLD_LINE_BREAKS.iter().find_map(|line_break| text.find(line_break))
}

/// Whether a double-quoted scalar has an escape that JSON knows and YAML 1.1 does not.
fn has_json_escape(mut written: &str) -> bool {
    while let Some((_, escape)) = written.split_once('\\') {
        if matches!(
            escape.as_bytes(),
            [b'/', ..] | [b'u', b'd' | b'D', b'8' | b'9' | b'a'..=b'f' | b'A'..=b'F', ..]
        ) {
            return true;
        }
        written = escape.strip_prefix('\\').unwrap_or(escape);
    }
    false
}
