//! No command shows a credential, in any format.

use rstest::rstest;
use serde_json::Value;

use crate::support::cases::list;
use crate::support::running::Running;
use crate::support::{Ran, Sandbox};

/// Every secret has this in it.
const SECRET: &str = "hunter";

/// It fails, so that every view of a failure is drawn.
const CASE: &str = r#"workloads: {web: {}}
requests:
- from: default/cli
  to: web
  path: "/a?ticket=hunter1&page=2"
  headers:
    authorization: Bearer hunter2
    cookie: {repeat: ['a="hunter3"', b=hunter4]}
    x-badge: hunter5
    x-api-key: [hunter6, hunter7]
  expect: allow
- {from: default/cli, to: web, headers: {x-api-key: [hunter8, hunter9]}, expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: jwt}
spec:
  jwtRules:
  - {issuer: id, fromHeaders: [{name: X-Badge}], fromParams: [ticket]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: keys}
spec:
  rules:
  - when: [{key: "request.headers[X-API-Key]", values: [hunter8]}]
"#;

/// That case as release 0.1.0 saved it.
const UNMASKED: &str = include_str!("../fixtures/unmasked.json");
const EXPLAIN: &str = "explain a.case.yaml --from default/cli --to web";

#[track_caller]
fn assert_masked(text: &str) {
    assert!(text.contains("masked:") && !text.contains(SECRET), "{text}");
}

fn output(ran: Ran) -> String {
    ran.stdout + &ran.stderr
}

#[rstest]
#[case::run("run a.case.yaml", 1)]
#[case::explain(&format!("{EXPLAIN} -H 'x-api-key: hunter0' --path '/b/../a?key=hunter1'"), 0)]
#[case::diff("diff a.case.yaml b.yaml", 1)]
fn what_a_command_prints(
    #[case] command: &str,
    #[case] code: i32,
    #[values("text", "json")] format: &str,
) {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    sandbox.write("b.yaml", CASE.replace("values: [hunter8]", "values: [hunter0]"));
    assert_masked(&output(sandbox.run(&format!("{command} --format {format}")).exits(code)));
}

#[rstest]
#[case::header("when: [{key: 'request.headers[x-api-key]', notValues: ['hunter*1']}]")]
#[case::path("to: [{operation: {paths: ['/a?token=hunter']}}]")]
fn a_finding_and_its_witness(#[case] rule: &str) {
    let sandbox = Sandbox::with("a.case.yaml", format!("{CASE}  - {rule}\n"));
    let ran = sandbox.run("lint a.case.yaml --format json");
    assert!(list(&ran.json()["findings"]).iter().any(|finding| finding["witness"].is_object()));
    assert_masked(&output(ran));
}

#[rstest]
#[case::path("to: [{operation: {paths: ['/a?token=hunter', '/b?key=hunter*']}}]", "")]
#[case::path_as_a_header("when: [{key: 'request.headers[:path]', values: ['*?sig=hunter']}]", "")]
#[case::host("to: [{operation: {notHosts: ['me:hunter@a.test']}}]", "")]
#[case::sent_host("to: [{operation: {hosts: [a.test]}}]", "--host me:hunter@a.test")]
#[case::sent_host_and_port("to: [{operation: {hosts: [a.test]}}]", "--host me:hunter@a.test:80")]
#[case::rejected_host("{}", "--host me:hunter@a.test --protocol http2")]
#[case::url("{}", "-H 'referer: https://me:hunter@a.test/'")]
fn a_secret_in_a_path_or_a_host(
    #[case] rule: &str,
    #[case] flags: &str,
    #[values("text", "json")] format: &str,
) {
    let case =
        CASE.replace(r#"when: [{key: "request.headers[X-API-Key]", values: [hunter8]}]"#, rule);
    let command = format!("{EXPLAIN} {flags} --format {format}");
    assert_masked(&output(Sandbox::with("a.case.yaml", case).run(&command).exits(0)));
}

#[test]
fn a_password_in_a_cases_host() {
    let request = "{from: unmeshed, to: web, host: ['me:hunter1@a', 'me:hunter2@a'], \
        expect: {verdict: deny, received: {host: 'me:hunter3@a'}}}";
    let sandbox =
        Sandbox::with("a.case.yaml", format!("workloads: {{web: {{}}}}\nrequests: [{request}]"));
    let ran = sandbox.run("run a.case.yaml --report-html a.html --report-json a.json").exits(1);
    for text in [output(ran), sandbox.read("a.html"), sandbox.read("a.json")] {
        assert_masked(&text);
    }
}

#[test]
fn an_error_about_a_host_leaves_its_password_out() {
    let case = "workloads: {web: {ports: {443: tls}}}\n\
        requests: [{from: unmeshed, to: web, host: 'me:hunter@a'}]";
    let ran = Sandbox::with("a.case.yaml", case).run("run a.case.yaml").exits(2);
    assert_masked(&output(ran.logs("a.case.yaml:2")));
}

#[rstest]
#[case::no_colon("-H 'authorization Bearer hunter'")]
#[case::no_name("-H 'Bearer hunter:2'")]
#[case::line_break("--header 'cookie: hunter\n'")]
#[case::relative_path("--path 'a?token=hunter'")]
fn a_flag_that_is_refused_is_not_echoed(#[case] flag: &str) {
    let ran = Sandbox::with("a.case.yaml", CASE).run(&format!("{EXPLAIN} {flag}")).exits(2);
    assert!(ran.stderr.contains("invalid value") && !ran.stderr.contains(SECRET), "{ran:?}");
}

#[rstest]
fn what_a_run_saves(
    #[values("--report-json", "--report-junit", "--report-html", "--save-baseline")] flag: &str,
) {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    sandbox.run(&format!("run a.case.yaml {flag} saved")).exits(1);
    assert_masked(&sandbox.read("saved"));
}

#[test]
fn each_masked_id_selects_its_own_probe_wherever_it_stands() {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    let probes = |flags: &str| -> Vec<Value> {
        let report = sandbox.run(&format!("run a.case.yaml --format json {flags}")).json();
        list(&report["runs"][0]["cases"][0]["probes"]).into()
    };
    let all = probes("");
    sandbox.write("a.case.yaml", CASE.replace("[hunter8, hunter9]", "[hunter0, hunter9, hunter8]"));
    for probe in all {
        let id = shlex::try_quote(probe["id"].as_str().unwrap()).unwrap().into_owned();
        assert_eq!(probes(&format!("--filter {id}")), [probe]);
    }
}

#[test]
fn a_filter_with_a_secret_is_not_echoed() {
    let command = "run a.case.yaml --filter headers.x-api-key=hunter8 --format json";
    assert_masked(&output(Sandbox::with("a.case.yaml", CASE).run(command).exits(2)));
}

#[rstest]
fn a_result_with_secrets_pairs_up_with_a_masked_one(#[values("text", "json")] format: &str) {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    sandbox.write("old.json", UNMASKED);
    sandbox.run("run a.case.yaml --envoy 1.38.3 --report-json new.json").exits(1);
    sandbox.run("compare old.json new.json").exits(0).prints("4 probes compared");

    sandbox.write("old.json", UNMASKED.replace("bad-token", "deny"));
    assert_masked(&output(sandbox.run(&format!("compare new.json old.json --format {format}"))));
}

#[test]
fn secrets_that_share_a_mask_still_pair_up() {
    // The SHA-256 of these two starts with the same four digits.
    let secrets = ["hunter88", "hunter354"];
    let case = CASE.replace("hunter8", secrets[0]).replace("hunter9", secrets[1]);
    let sandbox = Sandbox::with("a.case.yaml", case);
    sandbox
        .write("old.json", UNMASKED.replace("hunter8", secrets[0]).replace("hunter9", secrets[1]));
    sandbox.run("run a.case.yaml --envoy 1.38.3 --report-json new.json").prints("> #2");
    sandbox.run("compare old.json new.json").exits(0).prints("4 probes compared");
}

#[test]
fn a_generated_case_sends_the_real_value() {
    let sandbox = Sandbox::with("in.yaml", CASE);
    let ran = sandbox.run("generate in.yaml -o out.case.yaml --record").exits(0);
    assert!(!output(ran).contains(SECRET));
    sandbox.run("run out.case.yaml --coverage").exits(0).prints("1 of 1 rule matched");
}

#[rstest]
fn serve_keeps_a_command_with_a_secret_in_a_file(#[values("text", "json")] format: &str) {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    let server =
        Running::start(&mut sandbox.command(&format!("serve a.case.yaml --format {format}")));
    let greeting = server.lines_until(if format == "json" { "ready" } else { "Ready." });
    assert_masked(&greeting);
    assert!(greeting.contains("certs/request-1.sh"), "{greeting}");

    assert!(Ran::from(sandbox.shell("sh certs/request-1.sh")).stdout.contains(" 401 "));
    assert_masked(&server.lines_until("page=2"));
}
