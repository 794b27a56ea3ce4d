//! Markdown that fits a comment on a pull request: the summary first, and the details folded.

use super::notes;
use crate::model::Note;
use crate::model::source::printable;

/// GitHub takes 65,536 characters in a comment.
const MAX_BYTES: usize = 60_000;
/// Kept free for the tables that come later, so that each shows at least its first rows.
const RESERVE: usize = 8_000;
/// A table with more rows is folded.
const MAX_OPEN_ROWS: usize = 25;
/// A longer text is cut.
const MAX_CHARS: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shown {
    /// Unless it is long.
    Open,
    Folded,
}

pub(crate) struct Comment(String);

impl Comment {
    pub fn new(command: &str, summary: &str) -> Self {
        Self(format!("### meshverdict {command}: {}\n\n", prose(summary)))
    }

    pub fn paragraph(&mut self, text: &str) {
        self.0 += &format!("{}\n\n", prose(text));
    }

    /// Adds nothing if there are no rows. Users' text in a cell has been through [`code`] or
    /// [`prose`].
    pub fn table<const N: usize>(
        &mut self,
        title: &'static str,
        shown: Shown,
        heading: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let head = format!("| {} |\n|{}\n", heading.join(" | "), "---|".repeat(N));
        self.section(
            title,
            shown,
            &head,
            rows.into_iter().map(|cells| format!("| {} |\n", cells.join(" | "))),
        );
    }

    pub fn list(
        &mut self,
        title: &'static str,
        shown: Shown,
        sentences: impl IntoIterator<Item = String>,
    ) {
        self.section(
            title,
            shown,
            "",
            sentences.into_iter().map(|sentence| format!("- {}\n", prose(&sentence))),
        );
    }

    pub fn notes<'a>(&mut self, notes: impl IntoIterator<Item = &'a Note>) {
        let sentences = notes.into_iter().filter(|note| !note.is_moot).map(notes::labelled);
        self.list("Assumed and ignored", Shown::Folded, sentences);
    }

    fn section(
        &mut self,
        title: &str,
        shown: Shown,
        head: &str,
        lines: impl Iterator<Item = String>,
    ) {
        let free = MAX_BYTES.saturating_sub(self.0.len());
        let room = free.saturating_sub(RESERVE).max(free / 2);
        let (mut body, mut total, mut left_out) = (String::new(), 0, 0);
        for line in lines {
            total += 1;
            match left_out == 0 && body.len() + line.len() <= room {
                true => body += &line,
                false => left_out += 1,
            }
        }
        if total == 0 {
            return;
        }
        let open = if shown == Shown::Open && total <= MAX_OPEN_ROWS { " open" } else { "" };
        self.0 += &format!("<details{open}><summary>{title} ({total})</summary>\n\n{head}{body}\n");
        if left_out > 0 {
            self.0 += &format!("Left out: {left_out} more. `--format json` has them all.\n\n");
        }
        self.0 += "</details>\n\n";
    }

    pub fn finish(self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }
}

fn shortened(text: &str) -> String {
    let text = printable(text);
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    }
}

/// Any text, as it is. Renderers differ on a `|` or a backtick in a code span inside a table, and
/// agree on entities.
pub(crate) fn code(text: &str) -> String {
    let text = shortened(text);
    if text.trim().is_empty() {
        return text;
    }
    if !text.contains(['|', '`']) {
        return format!("`{text}`");
    }
    let escape =
        |c: char| if c.is_ascii_punctuation() { format!("&#{};", c as u32) } else { c.to_string() };
    format!("<code>{}</code>", text.chars().map(escape).collect::<String>())
}

/// A sentence with names in backticks. Any other word that could be markup, a link or a mention
/// becomes code too.
pub(crate) fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        word.chars().all(|c| c.is_alphanumeric() || ",.;:'\"()-/=?".contains(c))
            && !word.contains("://")
            && !word.contains("www.")
    };
    // Two code spans that touch would be read as one that starts with two backticks.
    let mut written = String::new();
    let mut add = |part: String| {
        if written.ends_with('`') && part.starts_with('`') {
            written.push(' ');
        }
        written += &part;
    };
    for (index, part) in shortened(text).split('`').enumerate() {
        let words =
            part.split(' ').map(|word| if is_plain(word) { word.to_owned() } else { code(word) });
        add(if index % 2 == 1 { code(part) } else { words.collect::<Vec<_>>().join(" ") });
    }
    written
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// The text of each cell of the table's body. Panics on any markup but code.
    fn cells(markdown: &str) -> Vec<String> {
        let (_, table) = markdown.split_once("</summary>\n\n").unwrap();
        let mut cells = Vec::<String>::new();
        for event in Parser::new_ext(
            table.split("\n\n").next().unwrap(),
            Options::all() - Options::ENABLE_SMART_PUNCTUATION,
        ) {
            match event {
                Event::Start(Tag::TableCell) => cells.push(String::new()),
                Event::Text(text) | Event::Code(text) => *cells.last_mut().unwrap() += &text,
                Event::InlineHtml(tag) => assert!(matches!(&*tag, "<code>" | "</code>"), "{tag}"),
                Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow) | Event::End(_) => {}
                other => panic!("{other:?} in {markdown}"),
            }
        }
        cells
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn text_stays_text(text in r"x[a |`\\<>*_\[\]()!&#;@~$\n]{0,12}x") {
            let mut comment = Comment::new("test", "summary");
            comment.table("Rows", Shown::Open, ["a", "b", "c"], [[code(&text), prose(&text), "end".into()]]);
            let cells = cells(&comment.finish());
            prop_assert_eq!(&cells[3], &printable(&text));
            prop_assert_eq!(cells[4].replace(' ', ""), printable(&text).replace([' ', '`'], ""));
            prop_assert_eq!(&cells[5], "end");
        }
    }

    #[test]
    fn nobody_is_mentioned_and_nothing_is_linked() {
        assert_eq!(
            prose("ask @team at https://a.test, see #12"),
            "ask `@team` at `https://a.test,` see `#12`"
        );
    }

    #[test]
    fn a_long_comment_is_cut_and_says_so() {
        let mut comment = Comment::new("test", "summary");
        for title in ["First", "Second", "Third"] {
            comment.table(
                title,
                Shown::Open,
                ["a"],
                (0..10_000).map(|row| [format!("{title} row {row}")]),
            );
        }
        let text = comment.finish();
        assert!(text.len() < 65_536 && !text.contains("<details open>"));
        assert!(text.contains("| Third row 0 |") && text.contains("Third (10000)"));
        assert_eq!(text.matches("Left out: ").count(), 3);
    }
}
