//! Ctrl-C and SIGTERM: every Envoy and istiod is stopped, and only then does the process end.

use std::sync::{LazyLock, Mutex, PoisonError, RwLock, Weak};

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::model::{Fault, FaultKind};

/// An owner of idle programs, which must be stopped on a signal.
pub(crate) trait Stoppable: Send + Sync {
    fn stop(&self);
}

/// Read-locked by all work in progress.
static WORKING: RwLock<()> = RwLock::new(());
static HOLDERS: Mutex<Vec<Weak<dyn Stoppable>>> = Mutex::new(Vec::new());
/// Lazy, so that signals keep their default effect until a program is needed.
static SIGNALLED: LazyLock<watch::Receiver<bool>> = LazyLock::new(listen);

pub(crate) fn register(holder: Weak<dyn Stoppable>) {
    HOLDERS.lock().unwrap_or_else(PoisonError::into_inner).push(holder);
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
    let finished = uninterrupted(|| {
        runtime.block_on(async {
            tokio::select! {
                biased;
                Ok(_) = signalled.wait_for(|signalled| *signalled) => None,
                value = work => Some(value),
            }
        })
    });
    finished.unwrap_or_else(|| {
        loop {
            std::thread::park();
        }
    })
}

/// Keeps a signal from ending the process until `work` is done.
pub(crate) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _working = WORKING.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

fn listen() -> watch::Receiver<bool> {
    let (announce, signalled) = watch::channel(false);
    let handlers = Builder::new_current_thread().enable_io().build().and_then(|runtime| {
        let context = runtime.enter();
        let signals = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        drop(context);
        Ok((runtime, signals))
    });
    // Without handlers a signal kills the process at once. The watchdog and the next run's sweep
    // then clean up.
    let Ok((runtime, (mut interrupt, mut terminate))) = handlers else { return signalled };
    std::thread::spawn(move || {
        let kind = runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            }
        });
        announce.send_replace(true);
        let holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let holders: Vec<_> = holders.iter().filter_map(Weak::upgrade).collect();
        let _all_work_dropped = WORKING.write();
        holders.iter().for_each(|holder| holder.stop());
        std::process::exit(128 + kind.as_raw_value());
    });
    signalled
}
