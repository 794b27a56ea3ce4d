//! What one process costs.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Linux counts processor time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

/// From start to exit.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// With that of the Envoys that it starts.
    pub processor_seconds: f64,
    /// Its own peak.
    pub megabytes: f64,
    /// The peak of the Envoys that it runs at once.
    pub envoy_megabytes: f64,
}

impl Cost {
    pub fn median(costs: &[Self]) -> Self {
        let of = |part: fn(&Self) -> f64| median(costs.iter().map(part));
        Self {
            seconds: of(|cost| cost.seconds),
            processor_seconds: of(|cost| cost.processor_seconds),
            megabytes: of(|cost| cost.megabytes),
            envoy_megabytes: of(|cost| cost.envoy_megabytes),
        }
    }
}

pub fn cost(command: &mut Command) -> Cost {
    let (started, used) = (Instant::now(), processor_seconds_of_children());
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (process, ended) = (child.id().to_string(), AtomicBool::new(false));
    thread::scope(|scope| {
        // `getrusage` gives only the largest of the processes, so the peaks are read while they run.
        let watcher = scope.spawn(|| {
            let (mut own, mut envoys) = (0.0, 0.0_f64);
            while !ended.load(Relaxed) {
                own = peak_megabytes(&process).unwrap_or(own);
                envoys = envoys.max(peak_megabytes_of_children(&process));
                thread::sleep((started.elapsed() / 50).max(Duration::from_millis(2)));
            }
            (own, envoys)
        });
        let output = child.wait_with_output().unwrap();
        let seconds = started.elapsed().as_secs_f64();
        ended.store(true, Relaxed);
        // `diff` exits 1 for the change that it is given to find.
        let expected =
            i32::from(command.get_args().next().is_some_and(|argument| argument == "diff"));
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected), "{command:?}\n{errors}");
        let (megabytes, envoy_megabytes) = watcher.join().unwrap();
        let processor_seconds = processor_seconds_of_children() - used;
        Cost { seconds, processor_seconds, megabytes, envoy_megabytes }
    })
}

/// Of those that have ended, and of theirs.
fn processor_seconds_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let after_the_name = stat.rsplit_once(") ").unwrap().1.split(' ');
    let ticks = after_the_name.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

fn peak_megabytes(process: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn peak_megabytes_of_children(process: &str) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(peak_megabytes).sum()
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
