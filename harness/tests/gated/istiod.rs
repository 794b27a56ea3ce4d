//! `--istiod`, on the pinned versions that `istiod install` has put into the cache.

use std::net::TcpListener;
use std::process::Stdio;

use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::containers::containers_of;
use crate::support::cases::{
    SMALL, assert_no_verdicts, assert_same_observations, list, many_denials,
};
use crate::support::images::docker_is_running;
use crate::support::running::eventually;
use crate::support::tracked::Tracked;
use crate::support::{Ran, Sandbox, repo};
use crate::trial;

const USUAL: &str = "1.30.4";
const NEWER: &str = "1.31.0";

pub fn trials() -> Vec<Trial> {
    let listed = Sandbox::new().run("istiod list --format json").exits(0).json();
    let has = |version: &str| {
        list(&listed["versions"])
            .iter()
            .any(|row| row["version"] == version && row["path"].is_string())
    };
    let (usual, both) = (has(USUAL), has(USUAL) && has(NEWER));
    let tests: [(&str, bool, fn()); _] = [
        ("applies_envoy_filters_and_flags", usual, applies_envoy_filters_and_flags),
        ("a_flag_changes_a_verdict", usual, a_flag_changes_a_verdict),
        ("its_webhook_rejects_an_object", usual, its_webhook_rejects_an_object),
        ("a_patch_that_leads_outside_is_refused", usual, a_patch_that_leads_outside_is_refused),
        ("dials_nothing_from_the_input", usual, dials_nothing_from_the_input),
        ("its_dump_runs_as_filters", usual, its_dump_runs_as_filters),
        ("its_crash_denies_nothing", usual, || lose(Signal::KILL)),
        ("its_silence_denies_nothing", usual, || lose(Signal::STOP)),
        ("ctrl_c_leaves_nothing", usual, || interrupt(Signal::INT)),
        ("sigkill_leaves_nothing", usual, || interrupt(Signal::KILL)),
        ("two_versions_are_compared", both, two_versions_are_compared),
        ("a_container_gives_the_same", usual && docker_is_running(), a_container_gives_the_same),
    ];
    let gated = |(name, present, test): (_, bool, _)| {
        trial(format!("istiod::{name}"), test).with_ignored_flag(!present)
    };
    tests.map(gated).into()
}

fn run(case: &str, flags: &str) -> Ran {
    Sandbox::new().run_with_input(&format!("run - --istiod {USUAL} {flags}"), case)
}

fn object(kind: &str, spec: &str) -> String {
    let version = match kind {
        "EnvoyFilter" => "networking.istio.io/v1alpha3",
        "RequestAuthentication" => "security.istio.io/v1",
        _ => "networking.istio.io/v1",
    };
    format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: a}}\nspec: {spec}\n")
}

fn applies_envoy_filters_and_flags() {
    let files = glob::glob(&repo("harness/tests/fixtures/istiod-only/*.case.yaml")).unwrap();
    let files: Vec<_> = files.map(|file| std::fs::read_to_string(file.unwrap()).unwrap()).collect();
    assert!(!files.is_empty());
    for case in files {
        let report = run(&case, "--format json").exits(0).json();
        assert_eq!(report["runs"][0]["istiod"]["version"], USUAL);
        assert!(report["runs"][0]["cases"][0]["probes"][0]["predicted"].is_null());
        Sandbox::new().run_with_input("run -", &case).exits(2).prints("`--istiod`");
    }
}

fn a_flag_changes_a_verdict() {
    let case =
        "workloads: {web: {}}\nrequests: [{from: other.test/ns/a/sa/b, to: web, expect: refused}]";
    let flag = "--istiod-env PILOT_SKIP_VALIDATE_TRUST_DOMAIN=true";
    run(case, "").exits(0);
    run(case, flag).exits(1).prints("observed    allow").prints("--istiod-env");
    run(&case.replace(", expect: refused", ""), flag).exits(2).logs("nothing was compared");
    let one_of_two = case.replace("expect: refused", "expect: allow}, {from: a/b, to: web");
    run(&one_of_two, flag).exits(2).logs("nothing was compared for `a/b -> web");
}

fn its_webhook_rejects_an_object() {
    let rule = object(
        "DestinationRule",
        "{host: web, trafficPolicy: {connectionPool: {tcp: {maxConnections: -1}}}}",
    );
    run(&format!("{SMALL}{rule}"), "").exits(2).prints("rejects DestinationRule default/a");
}

fn a_patch_that_leads_outside_is_refused() {
    let lua = r#"{"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}"#;
    for (target, operation, value) in [
        ("HTTP_FILTER", "INSERT_FIRST", &*format!("{{name: a, typed_config: {lua}}}")),
        ("CLUSTER", "REMOVE", "{}"),
        ("HTTP_ROUTE", "MERGE", "{direct_response: {status: 200, body: {filename: a}}}"),
        (
            "LISTENER",
            "ADD",
            "{name: a, address: {socket_address: {address: 127.0.0.1, port_value: 0}}}",
        ),
        (
            "VIRTUAL_HOST",
            "MERGE",
            "{response_headers_to_add: [{header: {key: a, value: '%ENVIRONMENT(HOME)%'}}]}",
        ),
    ] {
        let patch =
            format!("{{applyTo: {target}, patch: {{operation: {operation}, value: {value}}}}}");
        let filter = object("EnvoyFilter", &format!("{{configPatches: [{patch}]}}"));
        let report = run(&format!("{SMALL}{filter}"), "--format json").exits(2).json();
        let probes = list(&report["runs"][0]["cases"][0]["probes"]);
        assert!(probes.iter().all(|probe| probe["error"]["kind"] == "unsupported"), "{target}");
    }
}

/// Each of these names a socket of this test, which a stock istiod or Envoy would connect to.
fn dials_nothing_from_the_input() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, port) = socket.local_addr().map(|own| (own, own.port())).unwrap();
    let case = format!(
        "mesh: {{configSources: [{{address: 'xds://{address}'}}]}}
workloads: {{web: {{}}, api.test: {{kind: external, ports: {{{port}: http}}}}}}
tokens: {{alice: {{claims: {{iss: a.test}}}}}}
requests: [{{from: a/b, to: [web, api.test], token: alice, expect: allow}}]\n"
    );
    let rules = format!(
        "{{jwtRules: [{{issuer: a.test, jwksUri: 'http://{address}/'}}, {{issuer: 'http://{address}'}}]}}"
    );
    let entry = format!(
        "{{hosts: [api.test], ports: [{{number: {port}, name: http, protocol: HTTP}}], resolution: STATIC, endpoints: [{{address: 127.0.0.1}}]}}"
    );
    let objects = object("RequestAuthentication", &rules) + &object("ServiceEntry", &entry);
    run(&(case + &objects), "--ignore MeshConfig").exits(0);
    socket.set_nonblocking(true).unwrap();
    assert!(socket.accept().is_err());
}

fn its_dump_runs_as_filters() {
    let patch = "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: a}\nspec: {}\n";
    let sandbox = Sandbox::with("real.case.yaml", SMALL.to_owned() + patch);
    let dump = sandbox
        .run(&format!("translate real.case.yaml --whole --to web --istiod {USUAL}"))
        .exits(0);
    assert!(!dump.stderr.contains("EnvoyFilter"), "{}", dump.stderr);
    sandbox.write("dump.json", dump.prints("istio.metadata_exchange").stdout);
    sandbox.write("a.case.yaml", SMALL.replace("{web: {}}", "{web: {filters: dump.json}}"));
    sandbox.run("run a.case.yaml").exits(0);
}

/// The first case keeps Envoy busy while the istiod that admits the second one's objects is lost.
fn lose(signal: Signal) {
    let tracked = Tracked::new("istiod", &many_denials(4));
    tracked.sandbox.write("cases/b.case.yaml", many_denials(1));
    let running = tracked.start("run --format json --jobs 1");
    eventually("the first case has its istiod", || tracked.pids().get(1).copied());
    tracked.signal_first(signal);

    assert_no_verdicts(&running.finish().exits(3).json()["runs"][0]["cases"][1], "istiod-failed");
    tracked.assert_clean();
}

fn interrupt(signal: Signal) {
    let tracked = Tracked::new("istiod", &many_denials(20));
    let running = tracked.start("run");
    eventually("the case has its istiod", || tracked.pids().get(1).copied());
    running.signal(signal);

    assert!(!running.finish().stdout.contains("passed"));
    eventually("nothing is left", || tracked.leftovers().is_empty().then_some(()));
}

fn two_versions_are_compared() {
    let case =
        std::fs::read_to_string(repo("cases/gateways/insecure-fallback-is-not-read.case.yaml"))
            .unwrap();
    let flags = format!("--istiod {NEWER}");
    run(&case, &flags)
        .exits(0)
        .prints("Differences between the istiods")
        .prints("all as the cases expect");

    let unexpected =
        case.replace(r#", expect: refused, except: [{istio: ">=1.31.0", expect: allow}]"#, "");
    let sandbox = Sandbox::with(
        "both.json",
        run(&unexpected, &format!("{flags} --format json")).exits(1).stdout,
    );
    sandbox.run("compare both.json both.json").exits(0);
    let changed = sandbox
        .run(&format!("compare both.json both.json --old-istiod {USUAL} --new-istiod {NEWER}"));
    changed.exits(1).prints("with istiod 1.31.0").prints("3 changed");
}

fn a_container_gives_the_same() {
    let built = Sandbox::new().run(&format!("istiod image {USUAL}")).exits(0).stdout;
    let image = built.lines().last().unwrap();
    let arguments = format!("run cases/tcp --format json --istiod {USUAL} --istiod docker:{image}");
    let mut command = Sandbox::new().command(&arguments);
    let child = command.current_dir(repo("")).stdout(Stdio::piped()).spawn().unwrap();
    let owner = child.id();
    let report = Ran::from(child.wait_with_output().unwrap()).exits(0).json();

    assert_eq!(report["runs"][1]["istiod"]["runtime"], "container");
    assert_same_observations(&report["runs"][0], &report["runs"][1], &[]);
    assert_eq!(containers_of(owner), [""; 0]);
}
