//! The container runtime, on the image of `envoy image` and on one shaped like the official image.

use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;
use rustix::process::Signal;
use serde_json::Value;

use crate::needing;
use crate::support::cases::{SMALL, assert_same_observations, list, many_denials};
use crate::support::images::{docker_is_running, official_shaped};
use crate::support::running::{Running, eventually};
use crate::support::{Ran, Sandbox, repo};

const VERSION: &str = "1.38.3";

static MINIMAL: LazyLock<String> = LazyLock::new(|| {
    let built = Sandbox::new().run(&format!("envoy image {VERSION}")).exits(0);
    built.stdout.lines().last().unwrap().to_owned()
});
static OFFICIAL: LazyLock<String> = LazyLock::new(|| official_shaped(&MINIMAL).unwrap());

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("both_images_observe_what_a_process_does", both_images_observe_what_a_process_does),
        ("serving_publishes_on_loopback_only", serving_publishes_on_loopback_only),
        ("ctrl_c_leaves_no_container", || interrupt(Signal::INT, 130)),
        ("sigterm_leaves_no_container", || interrupt(Signal::TERM, 143)),
        ("a_killed_container_is_a_crash", a_killed_container_is_a_crash),
        ("only_a_dead_owners_container_is_swept", only_a_dead_owners_container_is_swept),
    ];
    let has_docker = docker_is_running();
    // CI sets this once it has tried to start an engine, and has said that it could not.
    let excused = std::env::var_os("MESHVERDICT_NO_DOCKER").is_some();
    let trial = |(name, test)| {
        let trial = needing(has_docker, format!("containers::{name}"), test);
        if excused { trial.with_ignored_flag(true) } else { trial }
    };
    tests.map(trial).into()
}

fn docker(arguments: &[&str]) -> String {
    Ran::from(Command::new("docker").args(arguments).output().unwrap()).exits(0).stdout
}

/// The ids of a run's containers, stopped ones too.
pub fn containers_of(owner: u32) -> Vec<String> {
    let label = format!("label=meshverdict.owner.pid={owner}");
    docker(&["ps", "--all", "--quiet", "--filter", &label]).lines().map(String::from).collect()
}

fn start(sandbox: &Sandbox, arguments: &str) -> Running {
    Running::start(&mut sandbox.command(&format!("{arguments} --envoy docker:{}", *OFFICIAL)))
}

fn serve(sandbox: &Sandbox) -> (Running, String) {
    sandbox.write("cases/a.case.yaml", SMALL);
    let server = start(sandbox, "serve cases/a.case.yaml");
    let greeting = server.lines_until("Ready.");
    (server, greeting)
}

fn both_images_observe_what_a_process_does() {
    let envoys =
        format!("--envoy {VERSION} --envoy docker:{} --envoy docker:{}", *MINIMAL, *OFFICIAL);
    let mut command = Sandbox::new().command(&format!("run --format json {envoys}"));
    let child = command.current_dir(repo("")).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let owner = child.id();
    let ran = Ran::from(child.wait_with_output().unwrap());

    let report = ran.json();
    let runs = list(&report["runs"]);
    let runtimes: Vec<_> = runs.iter().map(|run| &run["envoy"]["runtime"]).collect();
    assert_eq!(runtimes, ["process", "container", "container"]);
    assert_same_observations(&runs[0], &runs[1], &[]);
    assert_same_observations(&runs[0], &runs[2], &[]);
    assert_eq!(containers_of(owner), [""; 0]);
    assert_eq!(ran.code, Some(0), "a case fails on every runtime");
}

fn serving_publishes_on_loopback_only() {
    let sandbox = Sandbox::new();
    let (server, greeting) = serve(&sandbox);
    let inspected = docker(&["inspect", &containers_of(server.id())[0]]);
    let container = &serde_json::from_str::<Value>(&inspected).unwrap()[0];
    let ports = container["NetworkSettings"]["Ports"].as_object().unwrap();
    let hosts =
        ports.values().filter_map(Value::as_array).flatten().map(|binding| &binding["HostIp"]);
    assert_eq!(hosts.collect::<Vec<_>>(), ["127.0.0.1"; 2]);
    assert_ne!(container["HostConfig"]["NetworkMode"], "host");
    assert_eq!(list(&container["Mounts"]).len(), 0);

    let curl = greeting.lines().find(|line| line.starts_with("curl")).unwrap();
    Ran::from(sandbox.shell(curl)).prints("RBAC: access denied");
    server.lines_until("deny  default/cli -> web:8080 GET /admin");
}

/// Once as soon as the container exists, and once when Envoy is up in it.
fn interrupt(signal: Signal, code: i32) {
    let sandbox = Sandbox::with("cases/a.case.yaml", many_denials(100));
    for up in [false, true] {
        let running = start(&sandbox, "run");
        let owner = running.id();
        eventually("there is a container", || containers_of(owner).pop());
        if up {
            running.lines_until("(container)");
        }
        running.signal(signal);
        running.finish().exits(code);
        assert_eq!(containers_of(owner), [""; 0]);
    }
}

fn a_killed_container_is_a_crash() {
    let sandbox = Sandbox::with("cases/a.case.yaml", many_denials(100));
    let running = start(&sandbox, "run");
    let owner = running.id();
    running.lines_until("(container)");
    docker(&["kill", &containers_of(owner)[0]]);

    running.finish().exits(3).prints("Envoy ended (exit status: 137)").prints("0 passed, 0 failed");
    assert_eq!(containers_of(owner), [""; 0]);
}

fn only_a_dead_owners_container_is_swept() {
    let sandbox = Sandbox::new();
    let (server, _) = serve(&sandbox);
    let owner = server.id();
    start(&sandbox, "run").finish().exits(0);
    assert_eq!(containers_of(owner).len(), 1);

    server.signal(Signal::KILL);
    server.finish();
    start(&sandbox, "run").finish().exits(0);
    // Another test's run may have begun the removal first.
    eventually("it is swept", || containers_of(owner).is_empty().then_some(()));
}
