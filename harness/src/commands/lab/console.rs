//! The dialogue with the learner, at a terminal or through a pipe.

use std::io::{BufRead, Read};

use crate::model::source::printable;
use crate::report::style::{QUIET, paint};

/// No answer is near this long, and input without line breaks must not fill the memory.
const MAX_LINE: u64 = 4096;

/// Where text goes and answers come from.
pub(crate) struct Console<'a> {
    pub print: &'a dyn Fn(&str),
    pub input: &'a mut dyn BufRead,
    /// Whether input comes from a terminal, so that a question can be asked again.
    pub interactive: bool,
}

impl Console<'_> {
    /// Prints a paragraph. Users' text in it must have been made printable.
    pub(super) fn say(&self, text: &str) {
        (self.print)(&format!("\n{text}\n"));
    }

    /// Prints a paragraph of the lesson.
    pub(super) fn tell(&self, text: &str) {
        self.say(&Vec::from_iter(text.lines().map(printable)).join("\n"));
    }

    /// Prints a file, set off from the text around it.
    pub(super) fn show(&self, file: &str) {
        let line = |line| format!("  {} {}", paint(QUIET, "│"), printable(line));
        self.say(&file.lines().map(line).collect::<Vec<_>>().join("\n"));
    }

    /// The next line, trimmed; `None` when there is none, or the learner quits.
    pub(super) fn ask(&mut self, prompt: &str) -> Option<String> {
        (self.print)(prompt);
        let mut bytes = Vec::new();
        let read = self.input.take(MAX_LINE).read_until(b'\n', &mut bytes).unwrap_or(0);
        let line = String::from_utf8_lossy(&bytes).trim().to_owned();
        if !self.interactive || read == 0 {
            (self.print)(&format!("{}\n", printable(&line)));
        }
        (read > 0 && !matches!(&*line, "q" | "quit")).then_some(line)
    }
}
