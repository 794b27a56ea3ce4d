//! What one process costs.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

/// From start to exit. The memory is the process's own peak, without the Envoys that it starts.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

impl Cost {
    pub fn median(costs: &[Self]) -> Self {
        let of = |part: fn(&Self) -> f64| median(costs.iter().map(part));
        Self { seconds: of(|cost| cost.seconds), megabytes: of(|cost| cost.megabytes) }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} s, {:.0} MB", self.seconds, self.megabytes)
    }
}

pub fn cost(command: &mut Command) -> Cost {
    let started = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (status, ended) = (format!("/proc/{}/status", child.id()), AtomicBool::new(false));
    thread::scope(|scope| {
        // `getrusage` would mix in the Envoys, so the high-water mark is read while it runs.
        let watcher = scope.spawn(|| {
            let mut peak = 0.0;
            while !ended.load(Relaxed) {
                peak = peak_megabytes(&status).unwrap_or(peak);
                thread::sleep((started.elapsed() / 50).max(Duration::from_millis(1)));
            }
            peak
        });
        let output = child.wait_with_output().unwrap();
        let seconds = started.elapsed().as_secs_f64();
        ended.store(true, Relaxed);
        // `diff` exits 1 for the change that it is given to find.
        let expected =
            i32::from(command.get_args().next().is_some_and(|argument| argument == "diff"));
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected), "{command:?}\n{errors}");
        Cost { seconds, megabytes: watcher.join().unwrap() }
    })
}

fn peak_megabytes(status: &str) -> Option<f64> {
    let status = fs::read_to_string(status).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Takes turns, so that a change in the machine's load falls on both.
pub fn alternate<A, B>(
    rounds: usize,
    first: impl Fn() -> A,
    second: impl Fn() -> B,
) -> (Vec<A>, Vec<B>) {
    (0..rounds).map(|_| (first(), second())).unzip()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
