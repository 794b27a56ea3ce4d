//! An Envoy or an istiod that is missing, dies or hangs, and a run that is interrupted.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use rstest::rstest;
use rustix::process::Signal;

use crate::support::cases::{SMALL, assert_no_verdicts, assert_same_observations, many_denials};
use crate::support::running::{Running, eventually};
use crate::support::tracked::Tracked;
use crate::support::{Ran, Sandbox};

/// Returns once Envoy has denied some of the probes.
fn start_until_first_denial(tracked: &Tracked, arguments: &str) -> Running {
    let running = tracked.start(arguments);
    eventually("Envoy denies a probe", || {
        used_stats(tracked).filter(|stats| stats.contains("denied"))
    });
    running
}

fn used_stats(tracked: &Tracked) -> Option<String> {
    let address = fs::read_to_string(tracked.temporary().first()?.join("admin-address")).ok()?;
    let mut admin = TcpStream::connect(address.trim()).ok()?;
    let request = "GET /stats?usedonly HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n";
    admin.write_all(request.as_bytes()).ok()?;
    let mut reply = String::new();
    admin.read_to_string(&mut reply).ok().map(|_| reply)
}

#[rstest]
#[case::no_such_file("./absent")]
#[case::not_an_envoy("/usr/bin/false")]
fn a_missing_envoy_fails_every_probe(#[case] envoy: &str) {
    let sandbox = Sandbox::with("cases/a.case.yaml", many_denials(1));
    let ran = sandbox.run(&format!("run --format json --envoy {envoy}")).exits(3).logs(envoy);
    assert_no_verdicts(&ran.json()["runs"][0]["cases"][0], "envoy-unavailable");
}

#[rstest]
#[case::no_such_file("./absent")]
#[case::not_an_istiod("/usr/bin/false")]
#[case::not_pinned("1.2.3")]
fn a_missing_istiod_fails_every_probe(#[case] istiod: &str) {
    let sandbox = Sandbox::with("cases/a.case.yaml", many_denials(1));
    let ran = sandbox.run(&format!("run --format json --istiod {istiod}")).exits(3).logs(istiod);
    assert_no_verdicts(&ran.json()["runs"][0]["cases"][0], "istiod-failed");
}

#[test]
fn without_go_the_error_names_the_image() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("istiod install 1.30.4");
    command.env("PATH", sandbox.root()).env("MESHVERDICT_CACHE", sandbox.path("cache"));
    Ran::from(command.output().unwrap()).exits(3).logs("Go").logs("docker:istio/pilot:1.30.4");
}

#[rstest]
#[case::no_istiod("--istiod-env PILOT_HTTP10=true", "needs a real istiod")]
#[case::no_value("--istiod 1.30.4 --istiod-env PILOT_HTTP10", "`NAME=VALUE`")]
#[case::not_a_flag("--istiod 1.30.4 --istiod-env LD_PRELOAD=a", "no feature flag")]
#[case::would_dial(
    "--istiod 1.30.4 --istiod-env PILOT_JWT_ENABLE_REMOTE_JWKS=true",
    "no feature flag"
)]
#[case::a_guard(
    "--istiod 1.30.4 --istiod-env ENABLE_CA_SERVER=true",
    "sets ENABLE_CA_SERVER itself"
)]
fn refuses_a_flag_for_istiod(#[case] flags: &str, #[case] message: &str) {
    Sandbox::with("cases/a.case.yaml", SMALL).run(&format!("run {flags}")).exits(2).logs(message);
}

#[test]
fn without_pip_the_error_names_the_other_ways() {
    let sandbox = Sandbox::with("cases/a.case.yaml", SMALL);
    let mut command = sandbox.command("run --envoy 1.38.3");
    command.env("PATH", sandbox.root()).env("MESHVERDICT_CACHE", sandbox.path("cache"));
    Ran::from(command.output().unwrap()).exits(3).logs("pip").logs("path").logs("docker:");
}

#[test]
fn a_truncated_envoy_is_named_and_fetched_again() {
    let sandbox = Sandbox::with("cases/a.case.yaml", SMALL);
    let installed = sandbox.run("envoy install 1.38.3 --format json").exits(0).json();
    let (path, mut start) = (installed["paths"][0].as_str().unwrap(), vec![0; 1 << 20]);
    fs::File::open(path).unwrap().read_exact(&mut start).unwrap();
    let cached = format!("cache/envoy/{}", path.rsplit_once("/envoy/").unwrap().1);
    sandbox.write(&cached, start);

    let mut command = sandbox.command("run --envoy 1.38.3");
    command.env("PATH", sandbox.root()).env("MESHVERDICT_CACHE", sandbox.path("cache"));
    let ran = Ran::from(command.output().unwrap()).exits(3);
    ran.logs(&format!("{cached}` is truncated")).logs("fetching Envoy 1.38.3");
}

#[rstest]
#[case::killed(Signal::KILL, "envoy-crashed")]
#[case::terminated(Signal::TERM, "envoy-crashed")]
#[case::hung(Signal::STOP, "timeout")]
fn an_envoy_lost_mid_run_denies_nothing(#[case] signal: Signal, #[case] kind: &str) {
    let tracked = Tracked::new("envoy", &many_denials(20));
    tracked.sandbox.write("cases/b.case.yaml", SMALL);
    let running = start_until_first_denial(&tracked, "run --format json --jobs 1");
    tracked.signal_first(signal);

    let report = running.finish().exits(3).json();
    let cases = &report["runs"][0]["cases"];
    assert_no_verdicts(&cases[0], kind);
    assert_eq!(cases[1]["ok"], true, "the next case gets a new Envoy");
    tracked.assert_clean();
}

#[rstest]
#[case::ctrl_c(Signal::INT, 130)]
#[case::sigterm(Signal::TERM, 143)]
#[case::hangup(Signal::HUP, 129)]
fn an_interrupted_run_leaves_nothing(#[case] signal: Signal, #[case] code: i32) {
    let tracked = Tracked::new("envoy", &many_denials(20));
    let running = start_until_first_denial(&tracked, "run");
    assert_eq!(tracked.leftovers().len(), 2, "one Envoy and its folder");
    running.signal(signal);

    let ran = running.finish().exits(code);
    assert!(!ran.stdout.contains("passed"), "{}", ran.stdout);
    tracked.assert_clean();
}

#[test]
fn a_killed_run_takes_its_envoy_along() {
    let tracked = Tracked::new("envoy", &many_denials(20));
    let running = start_until_first_denial(&tracked, "run");
    running.signal(Signal::KILL);

    assert_eq!(running.finish().code, None);
    eventually("nothing is left", || tracked.leftovers().is_empty().then_some(()));
}

#[test]
fn two_runs_at_once_do_not_collide() {
    let tracked = Tracked::new("envoy", &many_denials(2));
    let runs = ["run --format json"; 2].map(|arguments| tracked.start(arguments));

    let [first, second] = runs.map(|running| running.finish().exits(0).json());
    assert_same_observations(&first["runs"][0], &second["runs"][0], &[]);
    tracked.assert_clean();
}

#[test]
fn serving_ends_with_its_envoy() {
    let tracked = Tracked::new("envoy", SMALL);
    let running = tracked.start("serve cases/a.case.yaml");
    running.lines_until("Ready.");
    tracked.signal_first(Signal::KILL);

    running.finish().exits(3).logs("Envoy ended");
    tracked.assert_clean();
}
