//! `meshverdict lab`, always from an empty folder.

mod from_folder;

use std::fs;
use std::path::PathBuf;

use rstest::rstest;

use crate::support::{Ran, Sandbox, repo};

const WORK: &str = "meshverdict-labs/filter-chain";

/// The answers of the steps of `filter-chain` that ask any.
const ANSWERS: [&str; 5] =
    ["a\nd\nd\nd\n", "3\n3\n", "a\nd\nd\nd\n4\n3\n", "a\na\nd\nd\n2\n2\n", "a\na\na\na\n0\n2\n"];

fn model(file: &str) -> String {
    fs::read_to_string(repo(&format!("cases/labs/{file}"))).unwrap()
}

/// A folder in which the learner's copies of these `filter-chain` files equal the model solutions.
fn having_written(files: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for file in files {
        sandbox.write(&format!("{WORK}/{file}"), model(&format!("filter-chain/{file}")));
    }
    sandbox
}

fn is_empty(sandbox: &Sandbox) -> bool {
    fs::read_dir(sandbox.root()).unwrap().next().is_none()
}

#[test]
fn lists_the_labs_in_order() {
    let listing = Sandbox::new().run("lab --format json").exits(0).json();
    let names = listing["labs"].as_array().unwrap().iter().map(|lab| lab["name"].as_str().unwrap());
    let manual = include_str!("../../../docs/labs.md");
    let rows = manual.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    assert_eq!(Vec::from_iter(names), Vec::from_iter(rows));
    Sandbox::new().run("lab").exits(0).prints("tcp-deny       What HTTP fields do on a TCP port");
    Sandbox::new().run("lab jtw").exits(2).logs("did you mean `jwt`?");
}

#[rstest]
fn passes_with_the_solution_and_fails_with_wrong_answers(
    #[dirs]
    #[files("cases/labs/*")]
    folder: PathBuf,
) {
    let (sandbox, name) = (Sandbox::new(), folder.file_name().unwrap().to_str().unwrap());
    let solved = sandbox.run(&format!("lab {name} --solution --format json")).exits(0).json();
    assert!(solved["asked"].as_u64() > Some(3) && solved["asked"] == solved["right"], "{solved}");
    assert!(solved["envoy"]["version"].is_string() && solved.get("istiod").is_some(), "{solved}");
    assert!(is_empty(&sandbox));

    // From its folder it is validated too. With the model's files, only the answers can fail it.
    for file in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
        let own = format!("meshverdict-labs/{name}/{}", file.file_name().display());
        sandbox.write(&own, fs::read(file.path()).unwrap());
    }
    let command = format!("lab '{}' --format json", folder.display());
    let failed = sandbox.run_with_input(&command, &"bad-request\n".repeat(40)).exits(1).json();
    assert_eq!(failed["finishedSteps"], solved["steps"]);
    assert_eq!((&failed["asked"], failed["right"].as_u64()), (&solved["asked"], Some(0)));
}

#[rstest]
#[case::every_path(
    "rollout",
    "orders.yaml",
    "paths: [/healthz]",
    "",
    "GET /cart: Envoy says allow"
)]
#[case::either_port("rollout", "orders.yaml", r#"ports: ["8080"], "#, "", "9090 GET /healthz")]
#[case::a_prefix("rollout", "orders.yaml", "[/metrics]", "[/metrics*]", "GET /metrics/debug")]
#[case::any_identity("rollout", "orders.yaml", "cluster.local/ns/shop/sa/web", "'*'", "billing ->")]
#[case::any_waypoint(
    "ambient",
    "pods.yaml",
    "cluster.local/ns/shop/sa/waypoint",
    "'*/waypoint'",
    "staging/waypoint ->"
)]
#[case::every_pod("ambient", "pods.yaml", "selector: {matchLabels: {app: orders}}", "", "-> stock")]
#[case::no_slash("rewrite", "route.yaml", "/v1/", "/v1", "/v1/admin: Envoy says allow")]
#[case::right_verdicts_wrong_path(
    "rewrite",
    "route.yaml",
    "prefix: /v1/}}]\n    rewrite: {uri: /}",
    "prefix: /v1/admin}}]\n    rewrite: {uri: /admin}",
    r#"the step wants allow received={"path":"/cart"}"#
)]
#[case::the_caller("ambient", "pods.yaml", "sa/waypoint", "sa/web", "GET /: Envoy says deny")]
fn a_near_miss_leaves_its_step_unfinished(
    #[case] lab: &str,
    #[case] file: &str,
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] says: &str,
) {
    let work = model(&format!("{lab}/{file}")).replace(right, wrong) + "# mine\n";
    Sandbox::with(&format!("meshverdict-labs/{lab}/{file}"), work)
        .run_with_input(&format!("lab {lab}"), &"allow\n".repeat(20))
        .exits(1)
        .prints(says)
        .prints("is unfinished");
}

#[test]
fn a_miss_cites_no_file_that_the_learner_lacks() {
    Sandbox::new()
        .run_with_input("lab egress-layers", &"allow\n".repeat(20))
        .prints("the NetworkPolicy shop/stay-inside admits port 443");
}

#[test]
fn the_rule_is_found_from_the_log_and_the_filters_alone() {
    let answers =
        "istio-system/baseline 1 none none  d istio-system/baseline a shop/readers d none  0 1";
    let answers = Vec::from_iter(answers.split_whitespace()).join("\n");
    let ran = Sandbox::new()
        .run_with_input("lab find-the-rule", &answers)
        .exits(0)
        .prints("403 rbac_access_denied_matched_policy[ns[istio-system]-policy[baseline]-rule[1]]")
        .prints(r#""ns[shop]-policy[readers]-rule[0]":"#);
    assert!(!ran.stdout.contains("kind: AuthorizationPolicy"));
}

#[test]
fn piped_answers_are_graded_and_a_miss_is_explained() {
    let (sandbox, right) = (Sandbox::new(), "a\na\nallow\nD\nd\na\nd\na\nd\n");
    sandbox.run_with_input("lab first-allow", right).exits(0).prints("9 of 9");
    sandbox
        .run_with_input("lab first-allow", &right.replace('D', "a"))
        .exits(1)
        .prints("✗ billing -> orders:8080 GET /  verdict? deny, not `allow`")
        .prints("closest: shop/from-web rule 0")
        .prints("counter http.inbound_0.0.0.0_8080;.rbac.denied +1")
        .prints("8 of 9");
    let short = right.strip_suffix("d\n").unwrap();
    sandbox.run_with_input("lab first-allow", short).exits(1).prints("Step 4 of 4 is unfinished");
    assert!(is_empty(&sandbox));
}

#[test]
fn the_main_lab_resumes_after_each_edit() {
    let sandbox = Sandbox::new();
    sandbox.run("lab filter-chain").exits(1).prints(&format!("Edit {WORK}/policies.yaml"));
    assert!(sandbox.read(&format!("{WORK}/policies.yaml")).contains("TODO"));
    let files = ["policies", "filters", "swapped", "deny-only", "shadow"];
    for (index, (file, answers)) in files.iter().zip(ANSWERS).enumerate() {
        let work = format!("# mine\n{}", model(&format!("filter-chain/{file}.yaml")));
        sandbox.write(&format!("{WORK}/{file}.yaml"), &work);
        let ran = sandbox.run_with_input("lab filter-chain", answers);
        assert_eq!(ran.stdout.contains("Step 1 of 6:"), index == 0, "{}", ran.stdout);
        match files.get(index + 1) {
            Some(next) => _ = ran.exits(1).prints(&format!("Edit {WORK}/{next}.yaml")),
            None => _ = ran.exits(0).prints("24 of 24"),
        }
        assert_eq!(sandbox.read(&format!("{WORK}/{file}.yaml")), work);
    }
}

#[test]
fn a_wrong_answer_in_an_earlier_run_still_counts() {
    let sandbox = Sandbox::new();
    sandbox.run_with_input("lab tcp-deny --dir w", "a\nd\na\na\nd\n").exits(1);
    sandbox.run("lab tcp-deny --dir elsewhere").exits(1).prints("Step 1 of 3 is unfinished");
    sandbox.write("w/tcp-deny/no-writes.yaml", model("tcp-deny/no-writes.yaml"));
    sandbox.run("lab tcp-deny --dir w").exits(1).prints("Finished: 4 of 5");
    sandbox.run_with_input("lab tcp-deny --dir w", "a\nd\nd\na\nd\n").exits(0);
}

#[test]
fn restarting_asks_everything_again() {
    let sandbox = having_written(&["policies.yaml"]);
    sandbox.run_with_input("lab filter-chain", ANSWERS[0]).prints("Step 3 of 6 is unfinished");
    sandbox
        .run("lab filter-chain --restart")
        .exits(1)
        .prints("warning[deny-cuts-tcp]")
        .prints("Step 2 of 6 is unfinished");
}

#[test]
fn work_is_never_overwritten() {
    let (sandbox, file) = (Sandbox::new(), format!("{WORK}/policies.yaml"));
    sandbox.write(&file, "half: [done");
    sandbox.run("lab filter-chain").exits(1).prints("policies.yaml:1");
    sandbox.run("lab filter-chain --solution").exits(0);
    assert_eq!(sandbox.read(&file), "half: [done");
    assert_eq!(fs::read_dir(sandbox.path(WORK)).unwrap().count(), 1);
}

#[test]
fn progress_replaces_no_other_file() {
    let sandbox = having_written(&["policies.yaml"]);
    sandbox.write("notes", "mine");
    std::os::unix::fs::symlink("../../notes", sandbox.path(&format!("{WORK}/.progress"))).unwrap();
    sandbox.run_with_input("lab filter-chain", ANSWERS[0]).exits(2).logs("is left as it is");
    assert_eq!(sandbox.read("notes"), "mine");
}

#[test]
fn a_step_whose_file_no_longer_passes_is_repeated() {
    let sandbox = having_written(&["policies.yaml"]);
    sandbox.run_with_input("lab filter-chain", ANSWERS[0]).exits(1).prints("Step 3 of 6:");
    let exact = model("filter-chain/policies.yaml").replace("/admin*", "/admin");
    sandbox.write(&format!("{WORK}/policies.yaml"), exact);
    sandbox
        .run("lab filter-chain")
        .exits(1)
        .prints("GET /admin/keys: Envoy says allow, the step wants deny")
        .prints("Step 1 of 6 is unfinished");
}

fn with_filters(filters: &str, answers: &str) -> Ran {
    let sandbox = having_written(&["policies.yaml"]);
    sandbox.write(&format!("{WORK}/filters.yaml"), filters);
    sandbox.run_with_input("lab filter-chain", &format!("{}{answers}", ANSWERS[0])).exits(1)
}

#[rstest]
#[case::rejected(
    "url_path",
    "url_pth",
    "field: 'url_pth'\n  in rules.policies[0].permissions[0]\n  line 8"
)]
#[case::invalid(
    "[{any: true}]",
    "[]",
    "the file:\n  value must contain at least 1 item(s)\n  in Rules."
)]
#[case::bad_regex("exact: GET", "safe_regex: {regex: (}", "the file:\n  missing )")]
#[case::unknown_action("action: DENY", "action: BLOCK", "'BLOCK'\n  line 5: action: BLOCK")]
#[case::gap("action: DENY", "action: TODO", "Line 5 still has a TODO")]
#[case::too_narrow("prefix", "exact", "GET /admin/users: Envoy says allow")]
fn a_wrong_filter_leaves_its_step_unfinished(#[case] a: &str, #[case] b: &str, #[case] says: &str) {
    let ran = with_filters(&model("filter-chain/filters.yaml").replace(a, b), ANSWERS[1]);
    let ran = ran.prints(says).prints("Step 3 of 6 is unfinished");
    assert!(!ran.stdout.contains("PRIVATE KEY") && ran.stdout.lines().all(|line| line.len() < 160));
}

#[test]
fn the_counters_reveal_filters_in_the_wrong_order() {
    with_filters(&model("filter-chain/swapped.yaml"), "").prints("allowed is 4, the step wants 3");
}

#[test]
fn a_missed_counter_is_broken_down_by_request() {
    with_filters(&model("filter-chain/filters.yaml"), "1\n3\n")
        .prints("+2  web -> orders:8080 GET /products")
        .prints("+1  web -> orders:8080 POST /products");
}

#[test]
fn nothing_is_graded_without_envoy() {
    Sandbox::new().run("lab jwt --solution --envoy ./no-envoy").exits(3);
}
