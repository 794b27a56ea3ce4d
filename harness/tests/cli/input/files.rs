//! Paths, globs, standard input, encodings, and what is never printed.

use rstest::rstest;

use super::{column, object, policy, report};
use crate::support::{Ran, Sandbox};

const CASE: &str = "workloads: {web: }\nrequests: [{from: a/b, to: web}]\n";

fn deny() -> String {
    policy("stop", "action: DENY, rules: [{}]")
}

fn run(include: &str, files: &[(&str, &[u8])]) -> Ran {
    let sandbox = Sandbox::with("tests/a.case.yaml", format!("include: {include}\n{CASE}"));
    files.iter().for_each(|(name, content)| sandbox.write(name, content));
    sandbox.run("run tests --predict-only --format json")
}

#[track_caller]
fn assert_denied(ran: Ran) {
    assert_eq!(column(&report(ran), "/predicted/policy"), ["default/stop"]);
}

#[rstest]
#[case::file("../k8s/deny.txt", "k8s/deny.txt")]
#[case::folder_in_depth("../k8s", "k8s/a/b/deny.yml")]
#[case::upper_case("../k8s/", "k8s/DENY.YAML")]
#[case::glob("'../k8s/**/d*.yaml'", "k8s/a/b/deny.yaml")]
#[case::glob_of_folders("'../k8s/*/prod'", "k8s/a/prod/deny.yaml")]
#[case::one_file_twice("[../k8s, ../k8s/deny.yaml]", "k8s/deny.yaml")]
#[case::own_folder(".", "tests/deny.yaml")]
fn includes(#[case] include: &str, #[case] name: &str) {
    let others: [(_, &[u8]); _] = [("k8s/README.md", b"a: b: c"), ("k8s/values.yaml", b"a: 1")];
    assert_denied(run(include, &[(name, deny().as_bytes()), others[0], others[1]]));
}

#[rstest]
#[case::missing("../k8", "did you mean `k8s`?")]
#[case::glob_finds_nothing("'../k8s/*.json'", "yields no")]
#[case::no_object("../k8s/values.yaml", "nor a Kubernetes object")]
#[case::defined_twice("../k8s", "AuthorizationPolicy `default/stop` is defined twice")]
fn refuses_an_include(#[case] include: &str, #[case] words: &str) {
    let deny = deny();
    let files = [
        ("k8s/a.yaml", deny.as_bytes()),
        ("k8s/b.yaml", deny.as_bytes()),
        ("k8s/values.yaml", b"a: 1"),
    ];
    run(include, &files).exits(2).logs(words);
}

const JSON: &str = r#"{"apiVersion": "security.istio.io/v1", "kind": "AuthorizationPolicy",
	"metadata": {"name": "stop"}, "spec": {"action": "DENY", "rules": [{}]}}"#;
const ITEM: &str = "{metadata: {name: stop}, spec: {action: DENY, rules: [{}]}}";
const ACCOUNT: &str =
    r#"{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}}"#;

#[rstest]
#[case::windows(format!("\u{feff}{}", deny().replace('\n', "\r\n")))]
#[case::files_joined_with_their_marks(format!("\u{feff}{ACCOUNT}\n---\n\u{feff}{}", &deny()[5..]))]
#[case::utf_16(format!("\u{feff}{}", deny()).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())]
#[case::empty_documents(format!("---\n# Source: a.yaml\n---\n{}...\n---\n", deny()))]
#[case::json_with_tabs(JSON)]
#[case::json_one_after_another(format!("{ACCOUNT}\n{ACCOUNT}\n{JSON}\n"))]
#[case::json_with_blank_lines(format!("\n {ACCOUNT}\n\n  {JSON}"))]
#[case::json_with_nothing_between(format!("{ACCOUNT}{ACCOUNT}{JSON}"))]
#[case::json_with_escapes(ACCOUNT.replace("\"a\"", "\"\\ud83d\\ude00\\/\u{7f}\"") + JSON)]
#[case::json_array(format!("[{ACCOUNT}, {JSON}]"))]
#[case::list(format!(r#"{{"apiVersion": "v1", "items": [{ACCOUNT}, {JSON}], "kind": "List"}}"#))]
#[case::nested_list(format!("apiVersion: v1\nkind: List\nitems: [{{kind: List, items: [{JSON}]}}]"))]
#[case::typed_list(format!("items: [{ITEM}]\napiVersion: security.istio.io/v1\nkind: AuthorizationPolicyList"))]
#[case::older_version(deny().replace("/v1", "/v1beta1"))]
#[case::beside_linkerds_kind(deny() + &object("policy.linkerd.io/v1alpha1 AuthorizationPolicy", "name: stop", "a: b"))]
#[case::beside_knatives_kind(deny() + &object("serving.knative.dev/v1 Service", "name: web", "ports: 1"))]
#[case::beside_a_similar_kind(deny() + &object("gateway.networking.k8s.io/v1alpha2 BackendLBPolicy", "name: a", ""))]
#[case::beside_a_similar_group(deny() + &object("gateway.networking.x-k8s.io/v1alpha1 XListenerSet", "name: a", ""))]
#[case::beside_templates_for_others(deny() + &object("v1 Pod", "name: a, annotations: {a: '{{ .Data.key }}'}", ""))]
fn reads(#[case] content: impl AsRef<[u8]>) {
    assert_denied(run("a.yaml", &[("tests/a.yaml", content.as_ref())]));
}

/// Skipping any of these would drop a DENY without a word.
#[rstest]
#[case::kind("AuthorizationPolicy", "AuthorisationPolicy", "did you mean `AuthorizationPolicy`?")]
#[case::group("security.istio", "networking.istio", "write `apiVersion: security.istio.io/v1`")]
#[case::version("/v1", "/v1alpha1", "is not served as")]
#[case::no_kind("kind:", "# kind:", "missing key `kind`")]
#[case::key_of_the_version("apiVersion", "apiversion", "did you mean `apiVersion`?")]
#[case::no_separator(
    "---",
    "apiVersion: v1\nkind: ServiceAccount",
    "put `---` between two objects"
)]
#[case::tab("spec: {", "spec:\n\t{", "indent with spaces")]
#[case::helm_value("name: stop", "name: {{ .Release.Name }}", "unrendered Helm template")]
#[case::helm_quoted_value(
    "name: stop",
    "name: '{{ include \"a\" . }}'",
    "unrendered Helm template"
)]
#[case::helm_condition("---", "{{- if .Values.enabled }}", "unrendered Helm template")]
#[case::helm_block("spec:", "  {{- toYaml . | nindent 2 }}\nspec:", "unrendered Helm template")]
#[case::no_break_space("kind: ", "kind:\u{a0}", "a no-break space")]
#[case::markdown("---", "```yaml", "a Markdown fence")]
#[case::mark_before_a_separator("---", "a: b\n\u{feff}---", "byte-order mark")]
#[case::binary("stop", "st\0p", "not UTF-8 text")]
fn refuses_a_slip(#[case] old: &str, #[case] new: &str, #[case] words: &str) {
    let text = deny().replace(old, new);
    run("a.yaml", &[("tests/a.yaml", text.as_bytes())]).exits(2).logs(words).logs("a.yaml:");
}

#[test]
fn standard_input_reaches_every_case() {
    let sandbox = Sandbox::with("a.case.yaml", CASE);
    sandbox.write("b.case.yaml", format!("namespace: b\n{CASE}"));
    let arguments = "run . --include - --predict-only --format json";
    let cases = &sandbox.run_with_input(arguments, &deny()).predicts().json()["runs"][0]["cases"];
    assert_eq!(column(&cases[0], "/predicted/policy"), ["default/stop"]);
    assert_eq!(column(&cases[1], "/predicted/policy"), ["b/stop"]);
    sandbox.run_with_input(arguments, "").exits(2).logs("standard input yields no");
}

#[rstest]
#[case::syntax_error("kind: Secret\ndata:\n  key: aHVudGVy: [")]
#[case::kind_comes_later("data:\n  key: @aHVudGVy\nkind: Secret")]
#[case::in_a_list("kind: List\nitems:\n- {\"kind\": \"Secret\", data: {key: aHVudGVy}]")]
#[case::alias("kind: Secret\nstringData: {key: *aHVudGVy}")]
#[case::template("kind: Secret\ndata:\n  key: {{ \"aHVudGVy\" | b64enc }}")]
#[case::kind_left_out("apiVersion: v1\nstringData: {key: aHVudGVy}")]
#[case::inline_key(&object("security.istio.io/v1 RequestAuthentication", "name: a", "jwtRules: [{jwks: aHVudGVy}]"))]
#[case::env_on_the_same_line(&pod("[{env: [{name: A, value: aHVudGVy}], ports: [{containerPort: x}]}]"))]
#[case::env_with_no_colon(&pod("\n  - env:\n    - name: A\n      value aHVudGVy\n    - name: B"))]
#[case::env_that_lost_its_indentation(&pod("\n  - env:\n    - value: |\n        a\n]aHVudGVy"))]
#[case::argument(&pod("\n  - args:\n    - -p\n    - @aHVudGVy"))]
#[case::config_map("kind: ConfigMap\ndata:\n  a: b\n  dsn: *aHVudGVy")]
#[case::password_key(&object("v1 Pod", "name: a, annotations: {db-password: aHVudGVy}, labels: 1", ""))]
#[case::url(&object("v1 Pod", "name: a, annotations: {a: 'db://me:aHVudGVy@db'}, labels: 1", ""))]
#[case::condition(&policy("a", "rules: [{when: [{key: 'request.headers[x-api-key]',\n  values: [aHVudGVy], a: b}]}]"))]
fn never_prints_a_secret(#[case] document: &str) {
    let ran = super::predict(&format!("{CASE}---\n{document}\n")).exits(2).logs("<stdin>:");
    assert!(!(ran.stdout + &ran.stderr).contains("aHVudGVy"), "{}", ran.stderr);
}

fn pod(containers: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec:\n  containers: {containers}")
}

#[rstest]
#[case::same_line("{from: a/b, to: x, headers: {Authorization: aHVudGVy}}")]
#[case::list_of_values(
    "from: a/b\n  to: web\n  headers:\n    x-api-key:\n    - a\n    - ' aHVudGVy'"
)]
#[case::cut_by_a_comma("{from: a/b, to: web, headers: {cookie: a=b,c=aHVudGVy}}")]
#[case::header_named_token("{from: a/b, to: x, headers: {token: aHVudGVy}}")]
#[case::query("{from: a/b, to: x, path: '/?token=aHVudGVy'}")]
fn never_prints_a_credential_of_a_case(#[case] request: &str) {
    let ran = super::predict(&format!("workloads: {{web: }}\nrequests:\n- {request}\n")).exits(2);
    assert!(!(ran.stdout + &ran.stderr).contains("aHVudGVy"), "{}", ran.stderr);
}

#[rstest]
#[case::name_of_a_token(
    "requests:\n- {from: a/b, to: web, token: alice, method: []}",
    "token: alice"
)]
#[case::ports_after_env(
    &format!("{CASE}---\n{}", pod("\n  - name: a\n    env: []\n    ports:\n    - containerPort: x")),
    "- containerPort: x"
)]
fn quotes_a_line_that_holds_no_secret(#[case] text: &str, #[case] line: &str) {
    super::predict(text).exits(2).logs(line);
}
