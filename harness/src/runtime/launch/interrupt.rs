//! Ctrl-C, SIGTERM and SIGHUP: every Envoy and istiod is stopped, and then the process ends.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use indicatif::ProgressDrawTarget;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::progress::SCREEN;
use crate::model::{Fault, FaultKind};

/// How long work gets to clear up after itself. What is busy computing for longer is left behind.
const GRACE: Duration = Duration::from_millis(200);

/// A program that must not outlive this one.
pub(super) trait Stoppable: Send + Sync {
    /// Returns once it is gone, even if another thread was the first to call this.
    fn stop(&self);
}

/// Stops its program when it is dropped, or on a signal.
pub(super) struct Guarded<T: Stoppable>(pub Arc<T>);

/// Read-locked by all work in progress.
static WORKING: RwLock<()> = RwLock::new(());
static PROGRAMS: Mutex<Vec<Weak<dyn Stoppable>>> = Mutex::new(Vec::new());
/// Lazy, so that in a user's tests signals keep their default effect until a program is needed.
static SIGNALLED: LazyLock<watch::Receiver<bool>> = LazyLock::new(listen);

impl<T: Stoppable + 'static> Guarded<T> {
    /// After a signal this never returns, so it must come before the program is started.
    pub fn new(program: T) -> Self {
        let program = Arc::new(program);
        let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
        programs.retain(|known| known.strong_count() > 0);
        programs.push(Arc::downgrade(&program) as _);
        Self(program)
    }
}

impl<T: Stoppable> Drop for Guarded<T> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// From now on a signal clears the progress bars, and ends even the first process of a container.
pub(crate) fn handle_signals() {
    LazyLock::force(&SIGNALLED);
}

/// One thread drives all of it: a probe costs the harness far less than it costs Envoy.
pub(crate) fn runtime() -> Result<Runtime, Fault> {
    let runtime = Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Fault::new(FaultKind::Io, format!("cannot start: {error}")))
}

/// Runs `work` on a runtime of its own, and undoes it on a signal.
pub(crate) fn run<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    block_on(&runtime()?, work)
}

/// Runs `work`. On a signal it is dropped with all that it owns, and this never returns.
pub(crate) fn block_on<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    let mut signalled = SIGNALLED.clone();
    let working = WORKING.read().unwrap_or_else(PoisonError::into_inner);
    let finished = runtime.block_on(async {
        tokio::select! {
            biased;
            Ok(_) = signalled.wait_for(|signalled| *signalled) => None,
            value = work => Some(value),
        }
    });
    // Work that ends because its program was stopped has no result to report.
    finished.filter(|_| !*signalled.borrow()).unwrap_or_else(|| {
        drop(working);
        loop {
            thread::park();
        }
    })
}

fn listen() -> watch::Receiver<bool> {
    let (announce, signalled) = watch::channel(false);
    let hangup = heeds_hangups().then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    let handlers = Builder::new_current_thread().enable_io().build().and_then(|runtime| {
        let context = runtime.enter();
        let signals: std::io::Result<Vec<_>> =
            kinds.map(|kind| Ok((kind, signal(kind)?))).collect();
        drop(context);
        Ok((runtime, signals?))
    });
    // Without handlers a signal kills the process at once. The watchdog and the next run's sweep
    // then clean up.
    let Ok((runtime, signals)) = handlers else { return signalled };
    thread::spawn(move || {
        let received = signals.into_iter().map(|(kind, mut signal)| {
            Box::pin(async move {
                signal.recv().await;
                kind
            })
        });
        let (kind, ..) = runtime.block_on(select_all(received));
        announce.send_replace(true);
        end_with(128 + kind.as_raw_value())
    });
    signalled
}

/// Under `nohup` they are ignored, which a handler would undo. Only Linux tells.
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 0)
}

fn end_with(code: i32) -> ! {
    let started = Instant::now();
    // On a thread of its own, because output that is blocked keeps the screen locked.
    let clearing = thread::spawn(|| {
        let _ = SCREEN.clear();
        SCREEN.set_draw_target(ProgressDrawTarget::hidden());
    });
    while (WORKING.try_write().is_err() || !clearing.is_finished()) && started.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(1));
    }
    let programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
    thread::scope(|scope| {
        for program in programs.iter().filter_map(Weak::upgrade) {
            scope.spawn(move || program.stop());
        }
    });
    std::process::exit(code)
}
