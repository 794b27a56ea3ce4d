//! Telling the user about slow work, on stderr.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Work that takes longer than this is shown.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Every bar and spinner. Whatever is printed must suspend it.
pub(crate) static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Runs `work`, with a spinner on the terminal from when it turns out to be slow.
pub(crate) fn with_spinner<T>(work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    let spin = move || {
        let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if outlasts(PATIENCE) {
            let style = ProgressStyle::with_template("{spinner} working for {elapsed}");
            let style = style.unwrap_or(ProgressStyle::default_spinner());
            let spinner =
                SCREEN.add(ProgressBar::new_spinner().with_style(style).with_elapsed(PATIENCE));
            while outlasts(TICK) {
                spinner.tick();
            }
            spinner.finish_and_clear();
        }
    };
    thread::scope(|scope| {
        scope.spawn(spin);
        let _working = working;
        work()
    })
}

/// A spinner on a terminal, and one line anywhere else.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub fn show(message: String) -> Self {
        let spinner = SCREEN.add(ProgressBar::new_spinner());
        if spinner.is_hidden() {
            print_line(&message);
        } else {
            spinner.set_message(message);
            spinner.enable_steady_tick(TICK);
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
    let _ =
        SCREEN.suspend(|| io::Write::write_all(&mut io::stderr(), format!("{line}\n").as_bytes()));
}
