//! `meshverdict explain`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, repo};

const SHOP: &str = r#"namespace: shop
workloads:
  web: {}
  orders: {ports: {80: {protocol: http, targetPort: 8080}, 9432: tcp}}
tokens:
  ana: {claims: {iss: "https://id.example.test", sub: ana, groups: [staff]}}
requests:
- {from: web, to: "orders:80"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {namespaces: [ops]}}]
    to: [{operation: {methods: [DELETE]}}]
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
    to:
    - operation:
        methods: [GET, HEAD]
        notPaths: [/private]
  - to: [{operation: {methods: [PUT], paths: [/refunds]}}]
    when: [{key: "request.auth.claims[groups]", values: [admin]}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: login}
spec:
  jwtRules: [{issuer: "https://id.example.test", jwksUri: "https://id.example.test/keys"}]
"#;

fn policy(metadata: &str, spec: &str) -> String {
    let head = "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy";
    format!("---\n{head}\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n")
}

fn dry_run_policy(name: &str, spec: &str) -> String {
    policy(&format!("name: {name}, annotations: {{istio.io/dry-run: 'true'}}"), spec)
}

fn explain(more: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::with("shop.case.yaml", format!("{SHOP}{more}"));
    sandbox.run(&format!("explain shop.case.yaml {flags}"))
}

fn probe(document: &Value) -> &Value {
    &document["runs"][0]["cases"][0]["probes"][0]
}

#[test]
fn an_allow_miss_names_the_closest_rule_and_its_field() {
    explain("", "--from web --to orders:80 --method POST")
        .exits(0)
        .prints("Envoy 1.")
        .prints("Istio mTLS from the caller's sidecar; the port is PERMISSIVE")
        .prints("cluster.local/ns/shop/sa/web, at 192.0.2.10")
        .prints(concat!(
            "  closest: shop/orders rule 1 does not match  (shop.case.yaml:18)\n",
            "    ✗ methods: sent \"POST\", wants one of \"GET\", \"HEAD\"  (shop.case.yaml:21)\n",
        ))
        .prints("observed     deny status=403 policy=none at=orders")
        .prints("http.inbound_0.0.0.0_8080;.rbac.denied +1");
}

#[test]
fn json_is_a_run_with_its_reasons() {
    let flags = "--from web --to orders:80 --path /a/../private --format json";
    let document = explain("", flags).exits(0).json();
    assert_eq!(probe(&document)["observed"]["verdict"], "deny");
    let explanation = &document["explanation"];
    assert_eq!(explanation["hops"][0]["sees"]["http"]["path"], "/private");
    let steps =
        explanation["hops"][0]["steps"].as_array().unwrap().iter().map(|step| &step["step"]);
    assert_eq!(Vec::from_iter(steps), ["CUSTOM", "JWT", "AUDIT", "DENY", "ALLOW"]);
    let failed = json!({
        "section": "to", "field": "notPaths", "negated": true, "result": "fails",
        "sent": "/private", "values": ["/private"], "file": "shop.case.yaml", "line": 22,
    });
    assert_eq!(explanation["closest"]["fields"][2], failed);
}

#[rstest]
#[case::named("--token ana", "deny", json!(["staff"]))]
#[case::overlaid("--token ana --claim groups=admin", "allow", json!("admin"))]
#[case::claims_alone("--claim groups=a --claim groups=admin", "allow", json!(["a", "admin"]))]
#[case::none("", "deny", Value::Null)]
fn tokens_reach_the_rules(#[case] flags: &str, #[case] verdict: &str, #[case] sent: Value) {
    let request = "--from unmeshed --to orders:80 --method PUT --path /refunds --format json";
    let document = explain("", &format!("{request} {flags}")).exits(0).json();
    assert_eq!(probe(&document)["observed"]["verdict"], verdict);
    let rule = if verdict == "allow" { "decider" } else { "closest" };
    assert_eq!(document["explanation"][rule]["fields"][2]["sent"], sent);
}

#[rstest]
#[case::expired_token("--to orders:80 --token ana --token-state expired", "the token has expired")]
#[case::issuer("--to orders:80 --claim iss=x", "none of `https://id.example.test` (shop.case")]
#[case::certificate("--to orders:80 --cert expired", "the caller's certificate has expired")]
#[case::not_http("--to orders:80 --protocol tcp", "what arrives is not HTTP")]
#[case::tcp("--to orders:9432", "methods: needs HTTP, so on TCP Istio drops the whole rule")]
#[case::target_port("--to orders:80", "the Service's 80 arrives as 8080")]
#[case::plaintext("--to orders:8080 --direct", "principals: sent no identity")]
#[case::normalized("--to orders:80 --path /a/../b", "/a/../b is normalized to /b (BASE)")]
fn says_what_happened(#[case] flags: &str, #[case] reason: &str) {
    explain("", &format!("--from web {flags}")).exits(0).prints(reason);
}

#[rstest]
#[case::strict("mtls/strict-chains", "refused", "STRICT")]
#[case::registry("egress/registry-only", "refused", "REGISTRY_ONLY")]
#[case::impostor("callers/secure-naming", "refused", "does not accept the certificate of")]
#[case::gateway("egress/istio-mutual", "deny", "at egress, an ALLOW policy applies")]
fn explains_a_probe_of_the_suite(#[case] name: &str, #[case] verdict: &str, #[case] reason: &str) {
    let (sandbox, case) = (Sandbox::new(), repo(&format!("cases/{name}.case.yaml")));
    let run = sandbox.run(&format!("run '{case}' --predict-only --format json")).json();
    let mut probes = run["runs"][0]["cases"][0]["probes"].as_array().unwrap().iter();
    let request =
        &probes.find(|probe| probe["predicted"]["verdict"] == verdict).unwrap()["request"];
    let flags = request.as_object().unwrap().iter().map(|(key, value)| format!(" --{key} {value}"));
    let command = format!("explain '{case}' --format json{}", String::from_iter(flags));
    let document = sandbox.run(&command).exits(0).json();
    let printed = document["explanation"]["reason"].as_str().unwrap();
    assert!(printed.contains(reason), "{printed}");
}

#[test]
fn custom_rules_see_the_token_that_is_later_removed() {
    let rule = "when: [{key: 'request.headers[authorization]', values: ['Bearer *']}]";
    let spec = format!("action: CUSTOM, provider: {{name: authz}}, rules: [{{{rule}}}]");
    let sandbox = Sandbox::with("shop.case.yaml", format!("{SHOP}{}", policy("name: ask", &spec)));
    let provider = "{name: authz, envoyExtAuthzHttp: {service: authz.shop.svc, port: 80}}";
    sandbox.write("mesh.yaml", format!("extensionProviders: [{provider}]"));
    sandbox
        .run("explain shop.case.yaml --mesh mesh.yaml --from web --to orders:80 --token ana")
        .exits(0)
        .prints("✓ request.headers[authorization]: sent \"Bearer <token>\"");
}

#[test]
fn policies_behind_a_denial_are_listed_as_not_reached() {
    explain(&policy("name: shut", "action: DENY, rules: [{}]"), "--from web --to orders:80")
        .exits(0)
        .prints("shop/shut rule 0 is empty, and so matches everything")
        .prints("ALLOW          not reached\n    shop/orders  (shop.case.yaml:12)");
}

#[test]
fn an_allowed_request_names_the_deny_that_it_slipped_past() {
    let spec = "action: DENY, rules: [{to: [{operation: {ports: ['80']}}]}]";
    explain(&policy("name: shut", spec), "--from web --to orders:80 --predict-only")
        .exits(0)
        .prints("closest DENY: shop/shut rule 0 does not match")
        .prints("\n    ✗ ports: sent \"8080\", wants \"80\"");
}

#[test]
fn promotion_is_observed_and_not_read_from_the_shadow() {
    let dry_runs = dry_run_policy("posts", "rules: [{to: [{operation: {methods: [POST]}}]}]")
        + &dry_run_policy("shut", "action: DENY, rules: [{to: [{operation: {paths: [/x]}}]}]");
    explain(&dry_runs, "--from web --to orders:80")
        .exits(0)
        .prints("now            allow\n  in shadow      deny\n  once promoted  allow");

    let document = explain(&dry_runs, "--from web --to orders:80 --path /x --format json").json();
    let row = |promotion: &Value| json!([promotion["policies"], promotion["observed"]["verdict"]]);
    let rows: Value = document["promotions"].as_array().unwrap().iter().map(row).collect();
    let (posts, shut) = ("shop/posts", "shop/shut");
    assert_eq!(rows, json!([[[posts, shut], "deny"], [[posts], "allow"], [[shut], "deny"]]));
}

#[test]
fn predicting_needs_no_envoy() {
    let sandbox = Sandbox::with("shop.case.yaml", SHOP);
    let run = |flags: &str| {
        let mut command = sandbox.command(&format!("explain . --from web --to orders:80 {flags}"));
        Ran::from(command.env("MESHVERDICT_ENVOY", "./no-envoy").output().unwrap())
    };
    let document = run("--predict-only --format json").exits(0).json();
    assert_eq!(probe(&document)["predicted"]["rule"], 1);
    assert_eq!(probe(&document)["observed"], Value::Null);
    run("").exits(3);
}

#[test]
fn a_disagreement_exits_1() {
    let sandbox = Sandbox::with("a.case.yaml", SHOP.replace("{ports:", "{filters: f.yaml, ports:"));
    sandbox.write("f.yaml", "[]");
    sandbox
        .run("explain a.case.yaml --from web --to orders:80 --method POST")
        .exits(1)
        .prints("Envoy disagrees with the prediction");
}

#[rstest]
#[case::workload("--from web --to ordrs:80", "did you mean `orders`?")]
#[case::token("--from web --to orders:80 --token bob", "bob")]
#[case::many("--from anyone --to orders:80", "`meshverdict run` sends a whole matrix")]
#[case::header("--from web --to orders:80 --header nocolon", "`NAME: VALUE`")]
#[case::unsent("--from web --to orders:9432 --protocol tcp --path /a", "is not sent")]
fn refuses(#[case] flags: &str, #[case] message: &str) {
    explain("", flags).exits(2).logs(message);
}

#[test]
fn control_characters_stay_text() {
    let ran = explain("", "--from web --to orders:80 --predict-only --path '/\u{202e}\u{1b}[2J'");
    assert!(!ran.exits(0).stdout.contains(['\u{1b}', '\u{202e}']));
}
