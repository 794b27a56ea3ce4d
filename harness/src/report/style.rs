//! Colours, tables and wording that the terminal views share. Output strips what it cannot show.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::model::source::printable;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default();
pub(crate) const QUIET: Style = Style::new().dimmed();
pub(crate) const STRONG: Style = Style::new().bold();

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `1 case`, `2 cases`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Aligned columns without borders, one string a line. The cells are made safe to print.
pub(crate) fn columns<R: IntoIterator<Item: AsRef<str>>>(
    rows: impl IntoIterator<Item = R>,
) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(cell.as_ref()).into_owned()));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// As [`columns`], indented, with a title above each stretch of rows that share one.
pub(crate) fn grouped(heading: Vec<String>, rows: Vec<(String, Vec<String>)>) -> Vec<String> {
    let (titles, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let mut aligned = columns([heading].into_iter().chain(rows)).into_iter();
    let mut lines = Vec::from_iter(aligned.next().map(|line| paint(QUIET, format!("  {line}"))));
    for (index, row) in aligned.enumerate() {
        if titles[..index].last() != titles.get(index) {
            lines.push(paint(STRONG, printable(&titles[index])));
        }
        lines.push(format!("  {row}"));
    }
    lines
}
