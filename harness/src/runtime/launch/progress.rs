//! Telling the user about a slow download or build, on stderr.

use std::io;
use std::time::Duration;

use indicatif::ProgressBar;

/// A spinner on a terminal, and one line anywhere else.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub fn show(message: String) -> Self {
        let spinner = ProgressBar::new_spinner();
        if spinner.is_hidden() {
            print_line(&message);
        } else {
            spinner.set_message(message);
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self(spinner)
    }

    pub fn update(&self, message: String) {
        if self.0.is_hidden() {
            print_line(&message);
        } else {
            self.0.set_message(message);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic if stderr is closed.
pub(crate) fn print_line(line: &str) {
    let _ = io::Write::write_all(&mut io::stderr(), format!("{line}\n").as_bytes());
}
