//! An Envoy that is missing, dies or hangs, and a run that is interrupted.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::cases::{SMALL, assert_same_observations, list, many_denials};
use crate::support::running::{Running, eventually};
use crate::support::{Ran, Sandbox};

/// A sandbox with its own temporary folder, and a wrapper that records each real Envoy's process
/// id.
struct TrackedEnvoy(Sandbox);

impl TrackedEnvoy {
    fn new(case: &str) -> Self {
        let sandbox = Sandbox::with("cases/a.case.yaml", case);
        let installed = sandbox.run("envoy install --format json").exits(0).json();
        let envoy = shlex::try_quote(installed["paths"][0].as_str().unwrap()).unwrap();
        sandbox.write("envoy", format!("#!/bin/sh\necho $$ >> pids\nexec {envoy} \"$@\"\n"));
        fs::set_permissions(sandbox.path("envoy"), Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(sandbox.path("tmp")).unwrap();
        Self(sandbox)
    }

    fn start(&self, arguments: &str) -> Running {
        let mut command = self.0.command(&format!("{arguments} --envoy ./envoy"));
        Running::start(command.env("TMPDIR", self.0.path("tmp")))
    }

    /// Returns once Envoy has denied some of the probes.
    fn start_until_first_denial(&self, arguments: &str) -> Running {
        let running = self.start(arguments);
        eventually("Envoy denies a probe", || {
            self.used_stats().filter(|stats| stats.contains("denied"))
        });
        running
    }

    fn used_stats(&self) -> Option<String> {
        let address = fs::read_to_string(self.temporary().first()?.join("admin-address")).ok()?;
        let mut admin = TcpStream::connect(address.trim()).ok()?;
        let request = "GET /stats?usedonly HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n";
        admin.write_all(request.as_bytes()).ok()?;
        let mut reply = String::new();
        admin.read_to_string(&mut reply).ok().map(|_| reply)
    }

    fn temporary(&self) -> Vec<PathBuf> {
        fs::read_dir(self.0.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn signal_envoy(&self, signal: Signal) {
        let pid = self.0.read("pids").trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }

    /// The Envoys that still run, and the temporary files, which include their keys.
    fn leftovers(&self) -> Vec<String> {
        let alive = |pid: &&str| {
            let state =
                Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
            state.trim_ascii().first().is_some_and(|state| *state != b'Z')
        };
        let files = self.temporary().into_iter().map(|path| path.display().to_string());
        self.0.read("pids").lines().filter(alive).map(String::from).chain(files).collect()
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(self.leftovers(), [""; 0]);
    }
}

/// Every probe expects `blocked`, which an error must not satisfy.
#[track_caller]
fn assert_no_verdicts(case: &Value, kind: &str) {
    assert_eq!((&case["ok"], &case["error"]["kind"]), (&false.into(), &kind.into()));
    assert!(!list(&case["probes"]).is_empty());
    for probe in list(&case["probes"]) {
        assert!(probe["observed"].is_null() && probe["ok"] == false, "{probe}");
        assert_eq!(probe["error"]["kind"], kind);
    }
    assert!(list(&case["stats"]).iter().all(|stat| stat["observed"].is_null()));
}

#[rstest]
#[case::no_such_file("./absent")]
#[case::not_an_envoy("/usr/bin/false")]
fn a_missing_envoy_fails_every_probe(#[case] envoy: &str) {
    let sandbox = Sandbox::with("cases/a.case.yaml", many_denials(1));
    let ran = sandbox.run(&format!("run --format json --envoy {envoy}")).exits(3).logs(envoy);
    assert_no_verdicts(&ran.json()["runs"][0]["cases"][0], "envoy-unavailable");
}

#[test]
fn without_pip_the_error_names_the_other_ways() {
    let sandbox = Sandbox::with("cases/a.case.yaml", SMALL);
    let mut command = sandbox.command("run --envoy 1.38.3");
    command.env("PATH", sandbox.root()).env("MESHVERDICT_CACHE", sandbox.path("cache"));
    Ran::from(command.output().unwrap()).exits(3).logs("pip").logs("path").logs("docker:");
}

#[rstest]
#[case::killed(Signal::KILL, "envoy-crashed")]
#[case::terminated(Signal::TERM, "envoy-crashed")]
#[case::hung(Signal::STOP, "timeout")]
fn an_envoy_lost_mid_run_denies_nothing(#[case] signal: Signal, #[case] kind: &str) {
    let tracked = TrackedEnvoy::new(&many_denials(20));
    tracked.0.write("cases/b.case.yaml", SMALL);
    let running = tracked.start_until_first_denial("run --format json --jobs 1");
    tracked.signal_envoy(signal);

    let report = running.finish().exits(3).json();
    let cases = &report["runs"][0]["cases"];
    assert_no_verdicts(&cases[0], kind);
    assert_eq!(cases[1]["ok"], true, "the next case gets a new Envoy");
    tracked.assert_clean();
}

#[rstest]
#[case::ctrl_c(Signal::INT, 130)]
#[case::sigterm(Signal::TERM, 143)]
fn an_interrupted_run_leaves_nothing(#[case] signal: Signal, #[case] code: i32) {
    let tracked = TrackedEnvoy::new(&many_denials(20));
    let running = tracked.start_until_first_denial("run");
    assert_eq!(tracked.leftovers().len(), 2, "one Envoy and its folder");
    running.signal(signal);

    let ran = running.finish().exits(code);
    assert!(!ran.stdout.contains("passed"), "{}", ran.stdout);
    tracked.assert_clean();
}

#[test]
fn a_killed_run_takes_its_envoy_along() {
    let tracked = TrackedEnvoy::new(&many_denials(20));
    let running = tracked.start_until_first_denial("run");
    running.signal(Signal::KILL);

    assert_eq!(running.finish().code, None);
    eventually("nothing is left", || tracked.leftovers().is_empty().then_some(()));
}

#[test]
fn two_runs_at_once_do_not_collide() {
    let tracked = TrackedEnvoy::new(&many_denials(2));
    let runs = ["run --format json"; 2].map(|arguments| tracked.start(arguments));

    let [first, second] = runs.map(|running| running.finish().exits(0).json());
    assert_same_observations(&first["runs"][0], &second["runs"][0], &[]);
    tracked.assert_clean();
}

#[test]
fn serving_ends_with_its_envoy() {
    let tracked = TrackedEnvoy::new(SMALL);
    let running = tracked.start("serve cases/a.case.yaml");
    running.lines_until("Ready.");
    tracked.signal_envoy(Signal::KILL);

    running.finish().exits(3).logs("Envoy ended");
    tracked.assert_clean();
}
