//! Standard output, standard error and progress.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::model::source::{Diagnostic, render};
use crate::runtime::launch::progress::SCREEN;

/// More errors than this scroll the first, which is often the cause, out of sight.
const MAX_ERRORS: usize = 100;
/// How often a long run says how far it is when there is no terminal to draw on.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

static WRITE_FAILED: AtomicBool = AtomicBool::new(false);

/// Prints text that may be styled. Users' text in it must have been made printable.
pub(super) fn text(text: &str) {
    check(SCREEN.suspend(|| anstream::stdout().write_all(text.as_bytes())));
}

/// Prints a document as it is made.
pub(super) fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    check(SCREEN.suspend(|| {
        let mut out = BufWriter::new(io::stdout().lock());
        write(&mut out).and_then(|()| out.flush())
    }));
}

pub(super) fn json(document: &impl serde::Serialize) {
    stream(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    });
}

/// Prints to standard error.
pub(super) fn log(text: &str) {
    let _ = SCREEN.suspend(|| anstream::stderr().write_all(text.as_bytes()));
}

/// A manifest that many cases include has its errors shown once.
pub(super) fn errors(errors: &[Diagnostic]) {
    let mut seen = HashSet::new();
    let key = |error: &Diagnostic| (error.message.clone(), format!("{:?}", error.span));
    let distinct: Vec<_> = errors.iter().filter(|error| seen.insert(key(error))).collect();
    for error in distinct.iter().take(MAX_ERRORS) {
        log(&format!("{}\n\n", render(error).trim_end()));
    }
    if distinct.len() > MAX_ERRORS {
        log(&format!("and {} more errors\n", distinct.len() - MAX_ERRORS));
    }
}

/// A reader that has had enough, such as `head`, changes nothing. A full disk does.
fn check(written: io::Result<()>) {
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
        && !WRITE_FAILED.swap(true, Relaxed)
    {
        errors(&[Diagnostic::new(format!("cannot write to standard output: {error}"))]);
    }
}

pub(super) fn write_failed() -> bool {
    WRITE_FAILED.load(Relaxed)
}

/// How far a long run is: a bar on a terminal, and now and then a line elsewhere.
pub(super) struct Progress {
    bar: ProgressBar,
    noun: &'static str,
    /// When the last line was logged; absent on a terminal.
    logged: Option<Mutex<Instant>>,
}

impl Progress {
    pub fn new(total: usize, noun: &'static str) -> Self {
        let template = format!("{{bar:30}} {{human_pos}}/{{human_len}} {noun}, {{eta}} left");
        let style = ProgressStyle::with_template(&template).unwrap_or(ProgressStyle::default_bar());
        let logged = (!io::stderr().is_terminal()).then(|| Mutex::new(Instant::now()));
        Self { bar: SCREEN.add(ProgressBar::new(total as u64).with_style(style)), noun, logged }
    }

    pub fn advance(&self, done: u64) {
        self.bar.inc(done);
        if let Some(Ok(mut logged)) = self.logged.as_ref().map(Mutex::try_lock)
            && logged.elapsed() > LOG_INTERVAL
        {
            *logged = Instant::now();
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
            log(&format!("{done} of {total} {}\n", self.noun));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
