//! A diagnostic, drawn for the terminal.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::text::is_unprintable;
use super::{Diagnostic, Span, printable};

/// A line of more bytes is not quoted: it may be a whole file of JSON.
const LONGEST_LINE: usize = 400;

/// The message, its place, its line and its help, with ANSI colours and no final line break.
pub(crate) fn render(diagnostic: &Diagnostic) -> String {
    let title = Level::ERROR.primary_title(printable(&diagnostic.message));
    let mut group = Group::with_title(title);
    if let Some(span) = &diagnostic.span {
        let path = printable(&span.file.name);
        group = match quote(span) {
            Some((line, marked)) => group.element(
                Snippet::source(line)
                    .line_start(span.line as usize)
                    .path(path)
                    .annotation(AnnotationKind::Primary.span(marked)),
            ),
            None => group.element(
                Origin::path(path).line(span.line as usize).char_column(span.column as usize),
            ),
        };
    }
    let help = diagnostic.help.iter().map(|help| Level::HELP.secondary_title(printable(help)));
    let groups: Vec<_> = [group].into_iter().chain(help.map(Group::with_title)).collect();
    let renderer = Renderer::styled();
    if diagnostic.span.is_some() {
        return renderer.render(&groups);
    }
    // Drawn together, they would have the margin of a line that is not there.
    groups.chunks(1).map(|group| renderer.render(group)).collect::<Vec<_>>().join("\n")
}

/// The span's line, and the span's bytes in it.
pub(crate) fn quote(span: &Span) -> Option<(String, std::ops::Range<usize>)> {
    let line = span.raw_line()?;
    if line.len() > LONGEST_LINE || span.may_show_secret() {
        return None;
    }
    let line: String =
        line.chars().map(|c| if c != '\t' && is_unprintable(c) { '\u{fffd}' } else { c }).collect();
    let byte =
        |chars: u32| line.char_indices().nth(chars as usize).map_or(line.len(), |(at, _)| at);
    let start = span.column.saturating_sub(1);
    let marked = byte(start)..byte(start.saturating_add(span.width.max(1)));
    Some((line, marked))
}
