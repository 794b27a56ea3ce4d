//! An Envoy process that dies, hangs or is abandoned.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::*;
use crate::model::FaultKind;
use crate::runtime::envoy::instance::{Instance, admin_url_of, spawn};

async fn start_in(parent: &Path) -> (Envoy, Pid) {
    let (process, output) = spawn(&binary().await, parent, &bootstrap()).unwrap();
    let pid = process.pid();
    (Envoy::when_ready(Instance::Process(process), output).await.unwrap(), pid)
}

fn assert_gone(parent: &Path, pid: Pid) {
    assert_eq!(parent.read_dir().unwrap().count(), 0);
    assert!(test_kill_process(pid).is_err());
}

#[tokio::test]
async fn a_killed_envoy_is_a_crash() {
    let parent = tempfile::tempdir().unwrap();
    let (mut envoy, pid) = start_in(parent.path()).await;
    let mut log = envoy.take_log();

    kill_process(pid, Signal::KILL).unwrap();

    assert_eq!(log.recv().await, None);
    let fault = envoy.exit_fault().await.unwrap();
    assert_eq!(fault.kind, FaultKind::Crashed);
    assert!(fault.message.contains("SIGKILL"), "{fault}");
    assert_eq!(envoy.apply(&[], &[] as &[Value]).await, Err(fault.clone()));
    assert_eq!(envoy.counters("").await, Err(fault));
}

#[tokio::test]
async fn a_frozen_envoy_times_out_and_still_stops() {
    let parent = tempfile::tempdir().unwrap();
    let (mut envoy, pid) = start_in(parent.path()).await;

    kill_process(pid, Signal::STOP).unwrap();

    assert_eq!(envoy.apply(&[], &[] as &[Value]).await.unwrap_err().kind, FaultKind::Timeout);
    drop(envoy);
    assert_gone(parent.path(), pid);
}

#[tokio::test]
async fn an_abandoned_start_leaves_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let (process, output) = spawn(&binary().await, parent.path(), &bootstrap()).unwrap();
    let pid = process.pid();
    let start = Envoy::when_ready(Instance::Process(process), output);

    assert!(futures_util::FutureExt::now_or_never(start).is_none());

    assert_gone(parent.path(), pid);
}

#[tokio::test]
async fn the_watchdog_cleans_up_when_no_destructor_runs() {
    let parent = tempfile::tempdir().unwrap();
    let (mut process, mut output) = spawn(&binary().await, parent.path(), &bootstrap()).unwrap();
    while admin_url_of(&process).is_none() {
        assert_eq!(process.status(), None);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    process.close_watchdog_stdin();

    assert_eq!(tokio::time::timeout(WAIT, output.log.recv()).await, Ok(None));
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[rstest]
#[case::missing(None, FaultKind::Unavailable, "cannot run")]
#[case::quits(Some("echo bad flag >&2; exit 7"), FaultKind::Unavailable, "7): bad flag")]
#[case::succeeds(Some("exit 0"), FaultKind::Unavailable, "exit status: 0")]
#[case::never_ready(Some("sleep 60"), FaultKind::Timeout, "did not become ready")]
#[tokio::test]
async fn a_program_that_is_no_envoy_is_a_fault(
    #[case] script: Option<&str>,
    #[case] kind: FaultKind,
    #[case] text: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    if let Some(script) = script {
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let launcher = Launcher::prepare(&Spec::Binary(path)).await.unwrap();

    let fault = launcher.start(&bootstrap()).await.err().unwrap();

    assert_eq!(fault.kind, kind);
    assert!(fault.message.contains(text), "{fault}");
}

#[tokio::test]
async fn envoys_start_side_by_side_on_other_threads() {
    let start = || tokio::spawn(async { launcher().await.start(&bootstrap()).await.unwrap() });
    let (first, second) = tokio::try_join!(start(), start()).unwrap();
    assert_ne!(first.entry_address(), second.entry_address());
    for mut envoy in [first, second] {
        tokio::spawn(async move { envoy.apply(&[], &[] as &[Value]).await })
            .await
            .unwrap()
            .unwrap();
    }
}
