//! The case document, its workloads and its tokens.

use rstest::rstest;

use super::{assert_refused, column, object, policy, predict, report};
use crate::support::Sandbox;

const REQUEST: &str = "requests: [{from: a/b, to: web}]";

#[rstest]
#[case::unknown_key("»workload: {}", "did you mean `workloads`?")]
#[case::duplicate_key("namespace: a\n»namespace: b", "duplicate key `namespace`")]
#[case::namespace("namespace: »Shop", "not a valid namespace")]
#[case::mesh_key("mesh: {»trustDomian: a}", "did you mean `trustDomain`?")]
#[case::trust_domain("mesh: {trustDomain: »'spiffe://a'}", "not a trust domain")]
#[case::workload_key("workloads: {web: {»port: 80}}", "did you mean `ports`?")]
#[case::reserved_workload("workloads: {»anyone: {}}", "`anyone` is a reserved name")]
#[case::reserved_with_namespace("workloads: {»none.shop: {}}", "`none` is a reserved name")]
#[case::workload_name("workloads: {»Web: {}}", "not a valid workload name")]
#[case::one_workload_twice("workloads: {web: {}, »web.default: {}}", "is listed twice")]
#[case::two_namespaces("workloads: {»web.a: {namespace: b}}", "the other namespace")]
#[case::host_without_kind("workloads: {»api.example.test: {}}", "add `kind: external`")]
#[case::kind("workloads: {web: {kind: »proxyless}}", "unknown value `proxyless`")]
#[case::waypoint("workloads: {web: {kind: »waypoint}}", "cannot declare a waypoint")]
#[case::port_list("workloads: {web: {»ports: [80]}}", "write `{8080: http}`")]
#[case::octal_port("workloads: {web: {ports: {»080: http}}}", "a port must be a number")]
#[case::protocol("workloads: {web: {ports: {80: »htpp}}}", "did you mean `http`?")]
#[case::udp("workloads: {web: {ports: {53: »udp}}}", "unknown value `udp`")]
#[case::tls_on_sidecar(
    "workloads: {web: {ports: {»443: {protocol: tls, tls: SIMPLE}}}}",
    "only for a gateway"
)]
#[case::tls_on_http(
    "workloads: {web: {kind: gateway, ports: {80: {tls: »SIMPLE}}}}",
    "needs the protocol"
)]
#[case::sniffing_gateway("workloads: {web: {kind: gateway, ports: {»80: auto}}}", "does not sniff")]
#[case::proxies_on_sidecar("workloads: {web: {numTrustedProxies: »1}}", "only for a gateway")]
#[case::chain_without_proxy(
    "workloads: {web: {kind: unmeshed, »chain: [DENY]}}",
    "only for a sidecar"
)]
#[case::chain_repeats("workloads: {web: {chain: [DENY, »DENY]}}", "in the chain twice")]
#[case::impostor("workloads: {web: {impostor: »web}}", "`NAMESPACE/ACCOUNT`")]
#[case::status("workloads: {web: {status: »99}}", "from 200 to 599")]
#[case::label_cut_at_a_comma("workloads: {web: {labels: {a: b,»c}}}", "`c` lacks a value")]
#[case::reserved_token("tokens: {»none: {claims: {}}}", "`none` is a reserved name")]
#[case::own_expiry("tokens: {t: {claims: {»exp: 1}}}", "`state: expired`")]
#[case::own_start("tokens: {t: {claims: {»nbf: 1}}}", "the claim `nbf` cannot be set")]
#[case::claims_outside("tokens: {t: {»iss: a}}", "unknown key `iss`")]
#[case::token_state("tokens: {t: {claims: {}, state: »stale}}", "unknown value `stale`")]
#[case::counter_owner(
    "workloads: {web: {}}\nstats: {»wbe: {tcp.rbac.denied: 0}}",
    "did you mean `web`?"
)]
#[case::second_case("---\n»namespace: a", "a file has one case")]
#[case::star("description: »*a", "quote a value that starts with `*`")]
#[case::tag("description: !a »b", "tags are not supported")]
#[case::merge_conflict("»<<<<<<< HEAD\nnamespace: a", "merge conflict")]
fn refuses(#[case] keys: &str, #[case] words: &str) {
    assert_refused(&format!("{REQUEST}\n{keys}\n"), words);
}

#[rstest]
#[case::empty("", "there is no case")]
#[case::objects_only(&policy("a", ""), "there is no case")]
#[case::no_requests("workloads: {web: {}}\nrequests: []", "has no requests")]
fn refuses_nothing_to_check(#[case] text: &str, #[case] words: &str) {
    predict(text).exits(2).logs(words);
}

/// Each row would be denied if the workload or the key were read otherwise.
#[rstest]
#[case::default_label("{}", "selector: {matchLabels: {app: web}}")]
#[case::null_is_absent("{labels: null, ports: ~, kind: }", "selector: {matchLabels: {app: web}}")]
#[case::version_keeps_its_text("{labels: {v: 1.10}}", "selector: {matchLabels: {v: '1.10'}}")]
#[case::octal_keeps_its_text("{labels: {v: 010}}", "selector: {matchLabels: {v: '010'}}")]
#[case::boolean_keeps_its_text("{labels: {v: on}}", "selector: {matchLabels: {v: 'on'}}")]
#[case::merge_key(
    "{labels: {<<: [&l {a: b}, {a: c}], d: e}}",
    "selector: {matchLabels: {a: b, d: e}}"
)]
fn selects(#[case] workload: &str, #[case] selector: &str) {
    let allow = policy("open", &format!("{selector}, rules: [{{}}]"));
    let case = format!("workloads: {{web: {workload}}}\n{REQUEST}{}{allow}", policy("shut", ""));
    assert_eq!(column(&report(predict(&case)), "/predicted/policy"), ["default/open"]);
}

#[test]
fn defaults_are_what_envoy_sees() {
    let conditions = [
        ("source.principal", "cluster.local/ns/default/sa/web"),
        ("source.ip", "192.0.2.10"),
        ("destination.ip", "198.51.100.10"),
        ("destination.port", "8080"),
    ];
    let when = conditions.map(|(key, value)| format!("{{key: {key}, values: ['{value}']}}"));
    let to = "{operation: {hosts: [web.default.svc.cluster.local], methods: [GET], paths: [/]}}";
    let case = format!(
        "workloads: {{web: }}\nrequests: [{{from: web, to: web, expect: {{status: 200}}}}]{}",
        policy("all", &format!("rules: [{{to: [{to}], when: [{}]}}]", when.join(", ")))
    );
    Sandbox::new().run_with_input("run -", &case).exits(0);
}

#[test]
fn a_case_may_follow_its_objects() {
    let case = format!(
        "{}---\nnamespace: shop\nworkloads: {{web: }}\n{REQUEST}",
        policy("a", "rules: [{}]")
    );
    assert_eq!(column(&report(predict(&case)), "/predicted/policy"), ["shop/a"]);
}

#[test]
fn claims_keep_their_types() {
    let case = format!(
        "workloads: {{web: }}
tokens:
  text: {{claims: {{iss: i, v: 'true'}}}}
  boolean: {{claims: {{iss: i, v: true}}}}
  number: {{claims: {{iss: i, v: 7}}}}
  changed_by_yaml: {{claims: {{iss: i, v: 1.10}}}}
requests: [{{from: a/b, to: web, token: [text, boolean, number, changed_by_yaml]}}]{}{}",
        object("security.istio.io/v1 RequestAuthentication", "name: a", "jwtRules: [{issuer: i}]"),
        policy(
            "a",
            "rules: [{when: [{key: 'request.auth.claims[v]', values: ['true', '7', '1.10']}]}]"
        ),
    );
    let report = report(Sandbox::new().run_with_input("run - --format json", &case));
    assert_eq!(column(&report, "/observed/verdict"), ["allow", "deny", "deny", "allow"]);
}
