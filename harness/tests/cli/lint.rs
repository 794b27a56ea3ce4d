//! `meshverdict lint`: the command itself here, and a table for each finding below it.

mod baseline;
mod chains;
mod routes;
mod rules;
mod table;
mod values;

use rstest::rstest;
use serde_json::json;

use self::table::{ORDERS, case, object, policy};
use crate::support::{Ran, Sandbox};

const NO_WRITES: &str = "action: DENY, rules: [{to: [{operation: {methods: [POST]}}]}]";
const OVERMATCH: &str = "rules: [{to: [{operation: {paths: ['/admin*']}}]}]";

fn lint(flags: &str, input: &str) -> Ran {
    Sandbox::with("in.yaml", input).run(&format!("lint in.yaml {flags}"))
}

fn ids(input: &str) -> Vec<String> {
    let report = lint("--format json", input).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| format!("{} {}", finding["severity"], finding["id"]).replace('"', ""))
        .collect()
}

fn ignoring(list: &str, spec: &str) -> String {
    let annotated = format!("name: p, annotations: {{meshverdict/ignore: '{list}'}}");
    case(ORDERS, spec).replace("name: p", &annotated)
}

#[test]
fn text_has_the_line_the_fix_and_the_witness() {
    lint("", &case(ORDERS, NO_WRITES))
        .exits(1)
        .prints("warning[deny-cuts-tcp]: this DENY rule loses `methods` on TCP")
        .prints("--> in.yaml:7:")
        .prints("methods: [POST]")
        .prints("= fix: limit each `operation`")
        .prints("= witness: {from: stranger/stranger, to: \"orders:9432\"}\n")
        .prints("= predicted: deny policy=shop/p rule=0")
        .prints("1 warning in 1 object");
}

#[test]
fn json_has_the_promised_fields() {
    let report = lint("--format json", &case(ORDERS, NO_WRITES)).exits(1).json();
    let finding = &report["findings"][0];
    assert_eq!((&report["format"], &report["ok"]), (&json!(1), &json!(false)));
    assert_eq!(
        ["id", "severity", "file", "line", "policy", "rule", "witness"].map(|key| &finding[key]),
        [
            &json!("deny-cuts-tcp"),
            &json!("warning"),
            &json!("in.yaml"),
            &json!(7),
            &json!("shop/p"),
            &json!(0),
            &json!({"from": "stranger/stranger", "to": "orders:9432"}),
        ]
    );
    assert!(finding["message"].is_string() && finding["fix"].is_string());
    assert_eq!(report["assumptions"], json!(["the trust domain is cluster.local"]));
}

#[test]
fn the_printed_witness_can_be_pasted() {
    let spec = "rules: [{from: [{source: {requestPrincipals: ['https://id.test/ann']}}], \
                when: [{key: 'request.headers[x-a]', values: ['a, b: c']}]}]";
    let input = case(ORDERS, spec);
    let text = lint("", &input).exits(1).stdout;
    let after = |mark: &str| text.split_once(mark).unwrap().1.lines().next().unwrap();
    let (tokens, request) = (after("= tokens: "), after("= witness: "));
    let pasted = format!("tokens: {tokens}\nrequests:\n- {request}\n{input}");
    let report = Sandbox::with("w.case.yaml", pasted).run("run . --format json").exits(0).json();
    let probe = &report["runs"][0]["cases"][0]["probes"][0];
    assert_eq!(probe["request"]["headers"], json!({"x-a": "a, b: c"}));
    assert_eq!(probe["observed"]["verdict"], "deny");
}

#[rstest]
#[case::a_warning_fails(NO_WRITES, "", 1)]
#[case::a_warning_below_error(NO_WRITES, "--fail-on error", 0)]
#[case::a_note_passes(OVERMATCH, "", 0)]
#[case::a_note_on_request(OVERMATCH, "--fail-on note", 1)]
#[case::an_error_always_fails("action: DENY", "--fail-on error", 1)]
#[case::nothing_found("rules: [{}]", "--fail-on note", 0)]
#[case::no_such_severity("rules: [{}]", "--fail-on info", 2)]
fn fail_on(#[case] spec: &str, #[case] flags: &str, #[case] code: i32) {
    lint(flags, &case(ORDERS, spec)).exits(code);
}

#[rstest]
#[case::empty("", "contains no Kubernetes object")]
#[case::only_workloads("workloads: {orders: {}}", "nothing to lint")]
#[case::another_projects_kind(
    "{apiVersion: policy.linkerd.io/v1, kind: AuthorizationPolicy, metadata: {name: p}}",
    "nothing to lint"
)]
#[case::bad_syntax("a: [", "in.yaml:")]
fn unusable_input(#[case] input: &str, #[case] message: &str) {
    lint("", input).exits(2).logs(message);
}

#[rstest]
#[case::rejected("action: DENY".into(), &["error invalid"])]
#[case::unknown_action("action: PERMIT".into(), &["error invalid"])]
#[case::unknown_key("rules: [{form: []}]".into(), &["error invalid"])]
#[case::only_once_on_a_value("rules: [{to: [{operation: {paths: ['/a?{b}']}}]}]".into(), &["error invalid"])]
#[case::istios_tcp_warning_is_not_doubled(NO_WRITES.into(), &["warning deny-cuts-tcp"])]
#[case::istios_false_alarm(
    NO_WRITES.replace("}}]", "}}], when: [{key: destination.port, values: ['8080']}]"),
    &["note admission-warning"]
)]
#[case::empty_selector("selector: {}".into(), &["note admission-warning"])]
#[case::symmetric_key(
    format!("rules: [{{}}]\nRequestAuthentication r: jwtRules: [{{issuer: a, jwks: '{}'}}]", r#"{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}"#),
    &["warning admission-warning"]
)]
#[case::an_unreadable_object_raises_no_alarm_elsewhere(
    "rules: [{from: [{source: {requestPrincipals: ['*']}}]}]\nRequestAuthentication r: jwtRule: []".into(),
    &["error invalid"]
)]
fn admission(#[case] objects: String, #[case] found: &[&str]) {
    let input = case(ORDERS, &objects);
    assert_eq!(ids(&input), found);
    assert!(!lint("", &input).stdout.contains("c2VjcmV0"));
}

#[rstest]
#[case::the_id("deny-cuts-tcp", &[])]
#[case::in_a_list("dead-rule , deny-cuts-tcp,", &[])]
#[case::another_id("dead-rule", &["warning deny-cuts-tcp"])]
#[case::misspelt("deny-cut-tcp", &["note unknown-ignore", "warning deny-cuts-tcp"])]
fn ignore(#[case] list: &str, #[case] found: &[&str]) {
    assert_eq!(ids(&ignoring(list, NO_WRITES)), found);
}

#[test]
fn ignore_is_counted_and_holds_for_its_own_object() {
    let input = ignoring("deny-cuts-tcp,dead-rul", NO_WRITES)
        + &object("AuthorizationPolicy q", &NO_WRITES.replace("POST", "PUT"));
    lint("", &input)
        .exits(1)
        .prints("shop/q rule 0")
        .prints("did you mean `dead-rule`?")
        .prints("1 warning, 1 note in 2 objects; 1 silenced");
}

#[test]
fn a_policy_alone_on_standard_input() {
    let ran = Sandbox::new().run_with_input("lint - -n shop", &policy(NO_WRITES)).exits(1);
    ran.prints("--> <stdin>:").prints("any TCP port").prints("assumed: the input has no workloads");
}

#[test]
fn control_characters_stay_out_of_the_terminal() {
    let ran = lint("", &case(ORDERS, r#"rules: [{to: [{operation: {paths: ["/a\e[2J?b"]}}]}]"#));
    assert!(!ran.exits(1).prints(r"/a\u{1b}[2J").stdout.contains('\u{1b}'));
}

#[test]
fn says_when_it_stops_looking_for_witnesses() {
    let paths: Vec<_> = (0..101).map(|n| format!("'/p{n}*'")).collect();
    let spec = format!("rules: [{{to: [{{operation: {{paths: [{}]}}}}]}}]", paths.join(","));
    let report = lint("--format json", &case(ORDERS, &spec)).exits(0).json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.iter().filter(|finding| finding["witness"].is_object()).count(), 100);
    assert_eq!(findings.len(), 101);
    assert_eq!(report["ignored"], json!(["witnesses for prefix-overmatch after the first 100"]));
    lint("", &case(ORDERS, &spec)).prints("= fix: write `/p100` and `/p100/*`");
}

#[test]
fn the_fix_for_a_deny_keeps_every_http_port_and_ends_the_finding() {
    let head = "workloads: {orders: {ports: {8080: http, 8081: grpc, 9432: tcp}}}";
    lint("", &case(head, NO_WRITES)).prints("that carry HTTP: \"8080\", \"8081\"\n");
    let mended = NO_WRITES.replace("methods", "ports: ['8080', '8081'], methods");
    lint("--fail-on note", &case(head, &mended)).exits(0);
}

#[test]
fn one_finding_lists_the_other_places_of_its_cause() {
    let rules =
        "rules: [{from: [{source: {namespaces: [a]}}]}, {}, {from: [{source: {namespaces: [b]}}]}]";
    let report = lint("--format json", &case(ORDERS, rules)).exits(1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!([&finding["id"], &finding["rule"]], [&json!("open-to-plaintext"), &json!(1)]);
    assert_eq!([&finding["also"][0]["rule"], &finding["also"][1]["rule"]], [0, 2]);
    lint("", &case(ORDERS, rules)).prints("= also: shop/p rule 0 (in.yaml:7), shop/p rule 2");
}

#[test]
fn sarif_has_the_rule_and_the_place() {
    let report = lint("--format sarif", &case(ORDERS, NO_WRITES)).exits(1).json();
    let (run, result) = (&report["runs"][0], &report["runs"][0]["results"][0]);
    assert_eq!([&report["version"], &result["level"]], ["2.1.0", "warning"]);
    assert_eq!([&run["tool"]["driver"]["rules"][0]["id"], &result["ruleId"]], ["deny-cuts-tcp"; 2]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        [&place["artifactLocation"]["uri"], &place["region"]["startLine"]],
        [&json!("in.yaml"), &json!(7)]
    );
}

#[test]
fn markdown_starts_with_the_summary_and_folds_the_notes() {
    let input = case(ORDERS, NO_WRITES) + &object("AuthorizationPolicy q", OVERMATCH);
    let ran =
        lint("--format markdown", &input).exits(1).prints("<details open><summary>Warnings (1)");
    let ran = ran.prints("<details><summary>Notes (1)").prints("| `deny-cuts-tcp` | `in.yaml:7`");
    assert!(ran.stdout.starts_with("### meshverdict lint: 1 warning, 1 note in 2 objects\n"));
}

#[rstest]
#[case::alike("{}", 0)]
#[case::with_other_labels("{istio-injection: enabled}", 2)]
fn a_namespace_written_twice(#[case] labels: &str, #[case] code: i32) {
    let namespace = |labels: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {labels}}}}}\n"
        )
    };
    lint("", &(policy("rules: [{}]") + &namespace("{}") + &namespace(labels))).exits(code);
}
