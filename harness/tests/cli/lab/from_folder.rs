//! `meshverdict lab PATH`.

use rstest::rstest;

use crate::support::Sandbox;

const LESSON: &str = "title: Ours
steps:
- title: Guess
  case: guess.case.yaml
  say: Look.
  ask: [verdict]
- title: Mend
  case: mend.case.yaml
  say: Stop POST too.
  edit: {file: policy.yaml, from: start.yaml}
";
const GUESS: &str = "include: ../deploy
requests:
- {from: default/web, to: orders, expect: allow}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: pasted}}
";
const MEND: &str = "include: [../deploy, policy.yaml]
requests:
- {from: default/web, to: orders, method: POST, expect: {status: 403}}
";
const DEPLOY: &str = "apiVersion: v1
kind: Pod
metadata: {name: orders, labels: {app: orders}}
---
apiVersion: v1
kind: Service
metadata: {name: orders}
spec: {selector: {app: orders}, ports: [{name: http, port: 80}]}
";
const WORK: &str = "meshverdict-labs/ours/policy.yaml";

fn denying(method: &str) -> String {
    format!(
        "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {{name: p}}\n\
         spec: {{action: DENY, rules: [{{to: [{{operation: {{methods: [{method}]}}}}]}}]}}\n"
    )
}

/// The lab `ours`, with each of its files as `save` writes it.
fn lab(save: impl Fn(&str) -> String) -> Sandbox {
    let sandbox = Sandbox::with("deploy/orders.yaml", DEPLOY);
    for (name, text) in [
        ("lesson.yaml", LESSON),
        ("guess.case.yaml", GUESS),
        ("mend.case.yaml", MEND),
        ("policy.yaml", &denying("POST")),
        ("start.yaml", &denying("PUT")),
    ] {
        sandbox.write(&format!("ours/{name}"), save(text));
    }
    sandbox
}

fn plain() -> Sandbox {
    lab(|text| text.into())
}

#[rstest]
fn it_is_named_by_its_folder_or_its_lesson(
    #[values("ours", "./ours/", "ours/lesson.yaml", "deploy/../ours/.")] path: &str,
) {
    let ran = plain().run(&format!("lab {path} --solution --format json")).exits(0);
    assert_eq!(ran.json()["lab"], "ours");
}

#[test]
fn the_learners_file_is_graded_and_not_the_models() {
    let sandbox = plain();
    sandbox.run_with_input("lab ours", "allow\n").exits(1).prints(&format!("Edit {WORK}"));
    assert_eq!(sandbox.read(WORK), denying("PUT"));
    sandbox.write(WORK, denying("PATCH"));
    sandbox.run("lab ours").exits(1).prints("says allow status=200, the step wants status=403");
    sandbox.write(WORK, denying("PUT, POST"));
    sandbox.run("lab ours").exits(0).prints("1 of 1");
    assert_eq!(sandbox.read("ours/policy.yaml"), denying("POST"));
}

#[rstest]
#[case::asked("deny", "verdict? allow, not `deny`")]
#[case::not_asked("{verdict: allow, status: 500}", "the step wants allow status=500")]
fn a_wrong_model_answer_fails_the_solution(#[case] wrong: &str, #[case] says: &str) {
    let sandbox = lab(|text| text.replace("expect: allow", &format!("expect: {wrong}")));
    sandbox.run("lab ours --solution").exits(1).prints(says);
}

#[rstest]
#[case::read("say: Look.", false)]
#[case::written("say: Stop POST too.", true)]
fn only_a_learner_who_edits_has_avoided_a_finding(#[case] step: &str, #[case] avoided: bool) {
    let sandbox = lab(|text| text.replace(step, &format!("{step}\n  lint: dead-rule")));
    sandbox.write("ours/guess.case.yaml", format!("{GUESS}---\n{}", denying("PUT")));
    let ran = sandbox.run("lab ours --solution").exits(0);
    assert_eq!(ran.stdout.contains("You avoided"), avoided, "{}", ran.stdout);
}

#[test]
fn files_as_windows_saves_them_read_alike() {
    let saved = lab(|text| format!("\u{feff}---\n{text}---\n").replace('\n', "\r\n"));
    let ran = saved.run("lab ours --solution").exits(0).prints("name: pasted");
    assert!(!ran.stdout.contains("expect") && !ran.stdout.contains("\\r"), "{}", ran.stdout);
}

#[test]
fn the_authors_text_stays_text_and_a_secret_is_not_shown() {
    let secret =
        "pasted}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: hunter}}";
    let escaping = |text: &str| text.replace("Look.", r#""\e[2J""#).replace("Ours", r#""\e[2J""#);
    let ran = lab(|text| escaping(text).replace("pasted}}", secret)).run("lab ours --solution");
    let ran = ran.exits(0).prints(r"ours: \u{1b}[2J").prints("\n\\u{1b}[2J\n").prints("pasted");
    assert!(!ran.stdout.contains("hunter"));
}

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: other}\nspec:\n  containers:\n";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n";
const ROUTE: &str = "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute
metadata: {name: other}\nspec:\n  rules:\n  - matches:\n";
const DENY: &str = "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy
metadata: {name: other}\nspec:\n  action: DENY\n  rules:\n  - when:\n";

#[rstest]
#[case::env(POD, "  - name: a\n    env:\n    - {name: DB, value: hunter}", false)]
#[case::after_env(POD, "  - name: a\n    env: [{name: DB, value: b}]\n    image: hunter", true)]
#[case::item_led_by_env(POD, "  - env:\n    - {name: DB, value: hunter}\n    name: a", false)]
#[case::config_map(CONFIG_MAP, "data:\n  url: |\n    hunter", false)]
#[case::api_key(DENY, "    - key: request.headers[x-api-key]\n      values: [hunter]", false)]
#[case::other_header(DENY, "    - key: request.headers[x-team]\n      values: [hunter]", true)]
#[case::route_path(ROUTE, "    - path:\n        value: /hunter", true)]
#[case::route_header(
    ROUTE,
    "    - {path: {value: /}, headers: [{name: x-api-key, value: hunter}]}",
    false
)]
fn a_line_that_may_contain_a_secret_is_left_out(
    #[case] head: &str,
    #[case] rest: &str,
    #[case] is_shown: bool,
    #[values("ours/guess.case.yaml", "ours/policy.yaml")] file: &str,
    #[values("\n", "\r\n")] line_end: &str,
) {
    let sandbox =
        lab(|text| text.replace("say: Look.", "say: a\n  show: {objects: true, filters: orders}"));
    let text = format!("{}---\n{head}{rest}\n", sandbox.read(file));
    sandbox.write(file, text.replace('\n', line_end));
    let ran = sandbox.run("lab ours --solution").exits(0).prints("name: other");
    assert_eq!(ran.stdout.contains("hunter"), is_shown, "{}", ran.stdout);
    assert!(is_shown || ran.stdout.contains("# left out"), "{}", ran.stdout);
}

#[rstest]
#[case::unknown_key("say: Look", "sya: Look", "lesson.yaml:5", "did you mean `say`?")]
#[case::no_title("title: Ours\n", "", "lesson.yaml:1", "missing key `title`")]
#[case::no_steps(LESSON, "title: a\nsteps: []", "lesson.yaml:2", "has no step")]
#[case::syntax("[verdict]", "[verdict", "lesson.yaml:", "error")]
#[case::second_document("start.yaml}", "start.yaml}\n---\na: b", "lesson.yaml:12", "one document")]
#[case::missing_case("case: guess", "case: gues", "lesson.yaml:4", "mean `guess.case.yaml`?")]
#[case::unknown_question("[verdict]", "[verdikt]", "lesson.yaml:6", "`verdict`")]
#[case::unknown_finding("say: Look.", "say: a\n  lint: dead-rul", "lesson.yaml:6", "`dead-rule`")]
#[case::no_policy("say: Look.", "say: a\n  lint: dead-rule", "lesson.yaml:4", "nothing to lint")]
#[case::grades_nothing("  ask: [verdict]\n", "", "lesson.yaml:4", "grades nothing")]
#[case::no_model_answer("[verdict]", "[verdict, status]", "lesson.yaml:6", "add `status`")]
#[case::vague_model_answer("expect: allow", "expect: blocked", "lesson.yaml:6", "one verdict")]
#[case::no_counters("[verdict]", "[counters]", "lesson.yaml:6", "no `stats`")]
#[case::unknown_proxy(
    "say: Look.",
    "say: a\n  show: {filters: ordres}",
    "lesson.yaml:6",
    "`orders`"
)]
#[case::file_elsewhere(
    "file: policy",
    "file: ../ours/policy",
    "lesson.yaml:10",
    "beside the lesson"
)]
#[case::nothing_to_mend("[PUT]", "[POST]", "lesson.yaml:10", "passes before this file is edited")]
#[case::no_expectation(", expect: {status: 403}", "", "lesson.yaml:10", "expects nothing")]
#[case::broken_case("to: orders, method", "to: ordres, method", "mend.case.yaml:3", "`orders`")]
#[case::broken_model("[POST]", "POST", "policy.yaml:4", "expected a list")]
fn a_broken_lab_is_refused_with_the_place(
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] place: &str,
    #[case] says: &str,
) {
    let sandbox = lab(|text| text.replace(right, wrong));
    sandbox.run("lab ours --envoy ./none").exits(2).logs(&format!("ours/{place}")).logs(says);
    assert!(!sandbox.path("meshverdict-labs").exists());
}

#[test]
fn an_edit_that_the_case_does_not_include_is_refused() {
    let sandbox = lab(|text| text.replace(", policy.yaml]", "]").replace("403", "200"));
    sandbox.run("lab ours").exits(2).logs("list `policy.yaml` under the case's `include`");
}

#[rstest]
#[case::no_lesson("deploy", "there is no lab at `deploy`")]
#[case::no_folder("labs/ours", "there is no lab at `labs/ours`")]
#[case::work_in_the_lab("ours --dir .", "is the lab itself")]
fn a_wrong_folder_is_refused(#[case] arguments: &str, #[case] says: &str) {
    plain().run(&format!("lab {arguments}")).exits(2).logs(says);
}
