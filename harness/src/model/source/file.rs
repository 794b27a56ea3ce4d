//! An input file's lines, and which of them may be shown.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Span;
use super::secrets::{may_hold_secret, may_show_secret, tests_credential_header, values_of};

/// One input file, kept so that a message can quote its line.
pub(crate) struct SourceFile {
    /// The path as the user would type it, or `<stdin>`.
    pub name: String,
    pub text: String,
    index: OnceLock<Index>,
}

/// Built for the first message, since most files never get one.
struct Index {
    /// The byte at which each line starts.
    starts: Vec<u32>,
    /// For each line from 0, the line that its indentation nests it in, or else itself.
    parents: Vec<u32>,
    /// The documents that may hold a secret, by line from 0, in order.
    secret: Vec<Range<usize>>,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), index: OnceLock::new() })
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::of(&self.text))
    }

    /// Each line with its number, as a [`Span`] counts them.
    pub fn lines(&self) -> impl Iterator<Item = (&str, u32)> {
        let starts = self.index().starts.iter().filter(|at| (**at as usize) < self.text.len());
        (0..starts.count()).filter_map(|index| self.line(index)).zip(1..)
    }

    /// The line at `index`, from 0.
    fn line(&self, index: usize) -> Option<&str> {
        let starts = &self.index().starts;
        let end = starts.get(index + 1).map_or(self.text.len(), |start| *start as usize);
        Some(self.text.get(*starts.get(index)? as usize..end)?.trim_end_matches(['\r', '\n']))
    }

    /// The line at `index`, after those that it is nested in.
    fn nested_lines(&self, index: usize) -> Vec<&str> {
        let parents = &self.index().parents;
        let parent = |line: &usize| {
            parents.get(*line).map(|parent| *parent as usize).filter(|parent| parent != line)
        };
        let mut lines: Vec<_> =
            std::iter::successors(Some(index), parent).filter_map(|line| self.line(line)).collect();
        lines.reverse();
        lines
    }
}

impl Span {
    /// Its line, which may hold a secret and so must not be shown.
    pub fn raw_line(&self) -> Option<&str> {
        self.file.line(self.line.checked_sub(1)? as usize)
    }

    /// Whether quoting its line could show a password, a token or a key.
    pub fn may_show_secret(&self) -> bool {
        let (file, index) = (&self.file, self.line.saturating_sub(1) as usize);
        // A line with a syntax error may have lost its indentation, and belong to the one above.
        let above = (0..index)
            .rev()
            .find(|line| file.line(*line).is_some_and(|text| !text.trim().is_empty()));
        self.may_show_secret_as_indented()
            || above.is_some_and(|above| may_show_secret(&file.nested_lines(above)))
    }

    /// The same for a file that parses, whose indentation can be trusted.
    pub fn may_show_secret_as_indented(&self) -> bool {
        let (file, index) = (&self.file, self.line.saturating_sub(1) as usize);
        let lines = file.nested_lines(index);
        // A condition's `key` stands beside its `values`, before them or after.
        let is_credential_value = lines.iter().any(|line| line.contains("alues")) && {
            let near = (index.saturating_sub(2)..=index + 2).filter_map(|line| file.line(line));
            near.chain(lines.iter().copied()).any(tests_credential_header)
        };
        self.line_to_show().is_none() || may_show_secret(&lines) || is_credential_value
    }

    /// Its line, unless that may hold a Secret's content or a key.
    pub fn line_to_show(&self) -> Option<&str> {
        let (secret, line) = (&self.file.index().secret, self.line.checked_sub(1)? as usize);
        let next = secret.get(secret.partition_point(|lines| lines.end <= line));
        if next.is_some_and(|lines| lines.contains(&line)) {
            return None;
        }
        self.raw_line().filter(|text| values_of("jwks", text).next().is_none())
    }
}

impl Index {
    fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| match bytes[*at] {
            b'\r' => bytes.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        let later = (0..bytes.len()).filter(ends_line).map(|at| at as u32 + 1);
        let starts: Vec<u32> = [0].into_iter().chain(later).collect();

        let offset = |line: usize| starts.get(line).map_or(text.len(), |start| *start as usize);
        let is_marker = |line: &usize| {
            matches!(bytes[offset(*line)..], [b'-', b'-', b'-', b' ' | b'\r' | b'\n', ..])
        };
        let (mut secret, mut first) = (Vec::new(), 0);
        for next in (1..starts.len()).filter(is_marker).chain([starts.len()]) {
            if may_hold_secret(&text[offset(first)..offset(next)]) {
                secret.push(first..next);
            }
            first = next;
        }
        let lines = (0..starts.len()).map(|line| &text[offset(line)..offset(line + 1)]);
        Self { parents: parents(lines), starts, secret }
    }
}

fn parents<'t>(lines: impl Iterator<Item = &'t str>) -> Vec<u32> {
    // The depth and the index of each line that later ones may be nested in.
    let mut open: Vec<(usize, u32)> = Vec::new();
    let parent = |(line, index): (&str, u32)| {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') {
            return open.last().map_or(index, |(_, parent)| *parent);
        }
        // A list's `-` may stand in the column of its key.
        let depth = 2 * (line.len() - content.len()) + usize::from(content.starts_with("- "));
        open.truncate(open.partition_point(|(outer, _)| *outer < depth));
        let parent = open.last().map_or(index, |(_, parent)| *parent);
        open.push((depth, index));
        parent
    };
    lines.zip(0..).map(parent).collect()
}
