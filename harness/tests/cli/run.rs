//! `meshverdict run`: exit codes, the text of a failure, JSON, and its flags.

use std::process::Stdio;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::cases::{SMALL, list};
use crate::support::{Ran, Sandbox, repo};

/// The author forgot that `/admin*` also matches `/administrator`.
const WRONG: &str = r#"description: Only the admin pages are closed.
namespace: shop
workloads: {web: {}}
requests:
- from: [shop/cli, unmeshed]
  to: web
  path: [/, /admin, "/administrator's"]
  expect: allow
  except: [{path: /admin, expect: deny}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [DELETE]}}]
  - to: [{operation: {paths: ["/admin*"]}}]
"#;

fn both() -> Sandbox {
    let sandbox = Sandbox::with("cases/my shop/wrong.case.yaml", WRONG);
    sandbox.write("cases/small.case.yaml", SMALL);
    sandbox
}

/// With runs of spaces as one, so that the widths of columns do not matter.
fn squeezed(mut ran: Ran) -> Ran {
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    ran.stdout = ran.stdout.lines().map(line).collect();
    ran
}

fn ids(report: &Value) -> Vec<&str> {
    let probes = list(&report["runs"][0]["cases"]).iter().flat_map(|case| list(&case["probes"]));
    probes.map(|probe| probe["id"].as_str().unwrap()).collect()
}

#[rstest]
#[case::filters_disagree("exit1-filters-disagree", "differ Envoy and the prediction, in verdict")]
#[case::wrong_counter("exit1-wrong-counter", "http.inbound_0.0.0.0_8080;.rbac.allowed 1 2 2")]
#[case::wrong_expectation("exit1-wrong-expectation", "decided by default/deny-admin rule 0")]
#[case::filters_rejected("exit2-filters-rejected", "rulez")]
#[case::rejected_by_istio("exit2-rejected-by-istio", "exit2-rejected-by-istio.case.yaml:")]
#[case::unknown_field("exit2-unknown-field", "did you mean `principals`?")]
#[case::unknown_workload("exit2-unknown-workload", "did you mean `web`?")]
fn a_case_that_must_fail_exits_with_the_code_in_its_name(#[case] name: &str, #[case] why: &str) {
    let mut command = Sandbox::new().command("run");
    command.arg(format!("{name}.case.yaml")).current_dir(repo("harness/tests/must-fail"));
    let ran = squeezed(command.output().unwrap().into()).exits(name[4..5].parse().unwrap());
    assert!(ran.stdout.contains(why) || ran.stderr.contains(why), "{ran:#?}");
}

#[test]
fn a_pass_is_one_line_under_the_versions() {
    let ran = squeezed(both().run("run cases/small.case.yaml --envoy 1.38.3")).exits(0);
    let lines: Vec<_> = ran.stdout.lines().filter(|line| !line.starts_with("assumed:")).collect();
    assert_eq!(lines[..2], ["Envoy 1.38.3 (process), Istio 1.30.3", "ok small (2 probes)"]);
    assert!(lines.len() == 3 && lines[2].starts_with("1 case, 2 probes: 1 passed, 0 failed"));
}

#[test]
fn a_failure_shows_the_matrix_the_three_answers_and_the_rule() {
    squeezed(both().run("run"))
        .exits(1)
        .prints("FAIL my shop/wrong\nOnly the admin pages are closed.\n")
        .prints("shop/cli allow deny deny ✗\nunmeshed allow deny deny ✗\n")
        .prints("expected allow (cases/my shop/wrong.case.yaml:8)\n")
        .prints("predicted deny status=403 policy=shop/deny-admin rule=1")
        .prints("observed deny status=403 policy=shop/deny-admin rule=1")
        .prints("decided by shop/deny-admin rule 1 (cases/my shop/wrong.case.yaml:18)\n")
        .prints("2 cases, 8 probes: 1 passed, 1 failed");
}

#[rstest]
#[case::probe("rerun: ", "1 case, 1 probe: 0 passed, 1 failed")]
#[case::whole_case("rerun the case: ", "1 case, 6 probes: 0 passed, 1 failed")]
fn the_rerun_command_works_in_a_shell(#[case] label: &str, #[case] summary: &str) {
    // The failure needs `--include`, so the command has to carry it.
    let (case, policy) = WRONG.split_once("---\n").unwrap();
    let sandbox = Sandbox::with("my shop/wrong.case.yaml", case);
    sandbox.write("the policy.yaml", policy);
    let ran = sandbox.run("run . --include 'the policy.yaml'").exits(1);
    let line = ran.stdout.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap();
    Ran::from(sandbox.shell(line)).exits(1).prints(summary).prints("shop/deny-admin rule 1");
}

#[test]
fn json_has_the_documented_shape() {
    let sandbox = both();
    let ran = sandbox.run("run --envoy 1.38.3 --format json --report-json saved.json").exits(1);
    let report = ran.json();
    assert_eq!(sandbox.read("saved.json"), ran.stdout);
    let (envoy, case) = (&report["runs"][0]["envoy"], &report["runs"][0]["cases"][0]);
    assert!(envoy["build"].as_str().unwrap().contains("/1.38.3/"));
    let rule = json!({"verdict": "deny", "policy": "shop/deny-admin", "rule": 1});
    let probe = json!({
        "id": "shop/cli -> web:8080 path=/admin",
        "ok": true,
        "request": {"from": "shop/cli", "to": "web:8080", "method": "GET", "path": "/admin"},
        "expected": {"verdict": "deny"},
        "predicted": rule,
        "observed": {"status": 403, "body": "RBAC: access denied"},
        "error": null,
    });
    let counter = json!({
        "workload": "web",
        "name": "http.inbound_0.0.0.0_8080;.rbac.denied",
        "expected": null,
        "predicted": 4,
        "observed": 4,
    });
    assert_holds(&report, &json!({"format": 1, "ok": false, "istio": "1.30.3"}));
    assert_holds(envoy, &json!({"version": "1.38.3", "runtime": "process"}));
    assert_holds(case, &json!({"name": "my shop/wrong", "ok": false, "ignored": []}));
    assert!(case["assumptions"].is_array());
    assert_holds(&case["probes"][1], &probe);
    assert_holds(&case["probes"][1]["observed"], &rule);
    assert_holds(&case["probes"][2], &json!({"ok": false, "expected": {"verdict": "allow"}}));
    assert_holds(&case["stats"][1], &counter);
}

/// Readers accept unknown fields, so `whole` may have more.
#[track_caller]
fn assert_holds(whole: &Value, part: &Value) {
    let Some(fields) = part.as_object() else { return assert_eq!(whole, part) };
    for (name, value) in fields {
        assert!(whole.get(name).is_some(), "no {name} in {whole}");
        assert_holds(&whole[name], value);
    }
}

#[rstest]
#[case::case_name("small", &["default/cli -> web:8080 path=/admin", "default/cli -> web:8080"])]
#[case::part_of_ids("unmeshed -> web:8080 path", &["path=/admin", "/administrator"])]
#[case::whole_id_alone("unmeshed -> web:8080 path=/admin", &["path=/admin"])]
fn a_filter_selects_cases_or_probes(#[case] filter: &str, #[case] parts: &[&str]) {
    let report = both().run(&format!("run --format json --filter '{filter}'")).json();
    let ids = ids(&report);
    assert_eq!(ids.len(), parts.len(), "{ids:?}");
    assert!(ids.iter().zip(parts).all(|(id, part)| id.contains(part)), "{ids:?}");
}

#[test]
fn predicting_needs_no_envoy_and_observes_nothing() {
    let sandbox = both();
    let mut command = sandbox.command("run --predict-only --format json");
    let ran = Ran::from(command.env("MESHVERDICT_ENVOY", "./absent").output().unwrap());
    let run = &ran.exits(1).json()["runs"][0];
    assert_holds(run, &json!({"envoy": null}));
    let probe = json!({"ok": false, "observed": null, "predicted": {"verdict": "deny"}});
    assert_holds(&run["cases"][0]["probes"][2], &probe);
    assert_holds(&run["cases"][1], &json!({"ok": true}));
}

#[rstest]
#[case::no_expectation("}", "--predict-only", 2)]
#[case::only_for_another_envoy(", except: [{envoy: '<1.20', expect: deny}]}", "--predict-only", 2)]
#[case::expectation(", expect: allow}", "--predict-only", 0)]
#[case::counter("}\nstats: {web: {tcp.rbac.denied: 0}}", "--predict-only", 0)]
#[case::envoy_is_held_to_the_prediction("}", "", 0)]
fn a_run_must_compare_something(#[case] rest: &str, #[case] flags: &str, #[case] code: i32) {
    let case = format!("workloads: {{web: {{}}}}\nrequests:\n- {{from: a/b, to: web{rest}");
    let ran = Sandbox::new().run_with_input(&format!("run - --format json {flags}"), &case);
    assert_eq!(ran.stderr.contains("nothing was compared"), code == 2, "{ran:?}");
    let report = ran.exits(code).json();
    assert_eq!((&report["ok"], ids(&report)), (&json!(code == 0), vec!["a/b -> web:8080"]));
}

#[test]
fn coverage_names_the_rule_that_no_probe_matched() {
    squeezed(both().run("run --coverage"))
        .prints("coverage: 2 of 3 rules matched\n")
        .prints("no probe matched shop/deny-admin rule 0 (cases/my shop/wrong.case.yaml:17)\n");
}

#[rstest]
#[case::no_such_folder("run absent", "absent")]
#[case::no_case_in_it("run notes", "there is no case below `notes`")]
#[case::filter_matches_nothing(
    "run --filter absent",
    "--filter `absent` matches no case name or probe id"
)]
fn nothing_to_check_is_not_a_pass(#[case] arguments: &str, #[case] error: &str) {
    let sandbox = both();
    sandbox.write("notes/small.yaml", SMALL);
    sandbox.run(arguments).exits(2).logs(error);
    assert_eq!(sandbox.run(&format!("{arguments} --format json")).exits(2).json()["ok"], false);
}

#[test]
fn bad_input_is_found_before_envoy_is_looked_for() {
    let sandbox = both();
    sandbox.write("cases/z.case.yaml", SMALL.replace("to: web", "to: wbe"));
    let ran = sandbox.run("run --envoy ./absent").exits(2).logs("cases/z.case.yaml:3");
    assert!(!ran.stderr.contains("absent"), "{}", ran.stderr);
}

#[test]
fn only_the_timing_depends_on_the_run() {
    let sandbox = Sandbox::new();
    let [one, three] = [1, 3].map(|jobs| {
        let mut command = sandbox.command(&format!("run --format json --jobs {jobs}"));
        let ran = Ran::from(command.arg(repo("cases/order")).output().unwrap()).exits(0);
        ran.stdout.rsplit_once("\"timing\"").unwrap().0.to_owned()
    });
    assert_eq!(one, three);
}

#[rstest]
#[case::piped(&[], false)]
#[case::forced(&["CLICOLOR_FORCE"], true)]
#[case::declined(&["CLICOLOR_FORCE", "NO_COLOR"], false)]
fn colour(#[case] variables: &[&str], #[case] coloured: bool) {
    let sandbox = both();
    for arguments in ["run --predict-only", "run absent"] {
        let mut command = sandbox.command(arguments);
        command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        let ran = Ran::from(command.output().unwrap());
        assert_eq!((ran.stdout + &ran.stderr).contains('\x1b'), coloured, "{arguments}");
    }
}

#[rstest]
#[case::text("run", 1)]
#[case::json("run cases/small.case.yaml --format json", 0)]
#[case::errors("run absent", 2)]
#[case::help("--help", 0)]
#[case::completions("completions bash", 0)]
fn a_closed_pipe_leaves_the_exit_code_as_it_is(#[case] arguments: &str, #[case] code: i32) {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let sandbox = both();
    let status = sandbox.command(arguments).stdout(closed()).stderr(closed()).status().unwrap();
    assert_eq!(status.code(), Some(code));
}

#[test]
fn every_subcommand_has_an_example_in_its_help() {
    let sandbox = Sandbox::new();
    let (mut waiting, mut checked) = (vec![String::new()], Vec::new());
    while let Some(command) = waiting.pop() {
        let help = sandbox.run(&format!("{command} --help")).exits(0).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.take_while(|line| !line.is_empty()).filter_map(|line| {
            line.strip_prefix("  ")?.split(' ').next().filter(|name| !matches!(*name, "" | "help"))
        });
        waiting.extend(names.map(|name| format!("{command} {name}")));
        if !command.is_empty() {
            let example = help.split_once("Example").unwrap_or_default().1;
            assert!(example.contains(&format!("meshverdict{command}")), "{help}");
            checked.push(command);
        }
    }
    assert!(checked.iter().any(|command| command == " envoy install"), "{checked:?}");
}

#[rstest]
#[case::explain("explain a.case.yaml --from default/cli --to web")]
#[case::fuzz("fuzz")]
fn json_says_that_there_was_no_envoy(#[case] command: &str) {
    let ran = Sandbox::with("a.case.yaml", SMALL)
        .run(&format!("{command} --format json --envoy ./absent"));
    assert_eq!(ran.exits(3).json()["ok"], false);
}

#[test]
fn the_rerun_command_names_an_envoy_from_the_environment() {
    let sandbox = both();
    let mut command = sandbox.command("run .");
    Ran::from(command.env("MESHVERDICT_ENVOY", "1.40.2").output().unwrap())
        .exits(1)
        .prints("--envoy 1.40.2");
}
