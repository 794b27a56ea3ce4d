//! Findings on whole rules and policies.

use rstest::rstest;

use super::table::Want::{self, *};
use super::table::*;

const FROM: &str = "from: [{source: {namespaces: [ops]}}]";
const TO: &str = "to: [{operation: {paths: [/admin]}}]";

fn rules(rules: &[&str]) -> String {
    format!("rules: [{{{}}}]", rules.join("}, {"))
}

fn selecting(app: &str) -> String {
    format!("selector: {{matchLabels: {{app: {app}}}}}")
}

/// The workload `web`, and an object named `other`.
fn beside(fields: &str) -> String {
    format!("{WEB}\n---\n{{metadata: {{name: other}}, {fields}}}")
}

#[rstest]
#[case::istios("other", Says("selector: {matchLabels: {app: web}}"))]
#[case::unknown("public", Quiet)]
fn wrong_gateway_kind(#[case] name: &str, #[case] want: Want) {
    let server = "{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}";
    let head = beside(&format!(
        "apiVersion: networking.istio.io/v1, kind: Gateway, spec: {{selector: {{app: web}}, servers: [{server}]}}"
    ));
    let target =
        format!("targetRefs: [{{group: gateway.networking.k8s.io, kind: Gateway, name: {name}}}]");
    check("wrong-gateway-kind", &head, &target, want);
}

fn paths(list: &str) -> String {
    format!("to: [{{operation: {{paths: [{list}]}}}}]")
}

#[rstest]
#[case::slip(WEB, selecting("wep"), Says("did you mean `app: web`?"))]
#[case::wrong_namespace(WEB, format!("AuthorizationPolicy p@ops: {}", selecting("web")), Says("move it to namespace shop"))]
#[case::no_sidecar(
    "workloads: {web: {kind: unmeshed}}",
    selecting("web"),
    Says("give web a sidecar")
)]
#[case::request_authentication(WEB, format!("RequestAuthentication r: {}", selecting("db")), Says("RequestAuthentication"))]
#[case::peer_selector_in_the_root(WEB, format!("PeerAuthentication m@istio-system: {}", selecting("web")), Says("ignores its selector"))]
#[case::service_target(WEB, "targetRefs: [{kind: Service, name: web}]".into(), Says("waypoint"))]
#[case::no_such_label(WEB, selecting("billing"), Says("correct the selector"))]
#[case::namespace_that_looks_empty(WEB, format!("AuthorizationPolicy p@ops: {}", selecting("billing")), Quiet)]
#[case::a_chart_may_bring_it(&beside("apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {}"), selecting("billing"), Quiet)]
#[case::its_service_is_there(&beside("apiVersion: v1, kind: Service, spec: {selector: {app: billing}, ports: [{port: 80}]}"), selecting("billing"), Quiet)]
#[case::selected(WEB, selecting("web"), Quiet)]
#[case::from_the_root(WEB, format!("AuthorizationPolicy p@istio-system: {}", selecting("web")), Quiet)]
#[case::no_workloads(NOBODY, selecting("wep"), Quiet)]
fn selects_nothing(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("selects-nothing", head, &objects, want);
}

#[rstest]
#[case::allowed(rules(&[FROM, TO]), Shows("from:stranger/stranger", "{verdict: allow, policy: shop/p, rule: 1}"))]
#[case::two_denials(format!("action: DENY, {}", rules(&[FROM, TO])), Quiet)]
#[case::one_rule(rules(&[&format!("{FROM}, {TO}")]), Quiet)]
#[case::other_order(rules(&[TO, FROM]), Quiet)]
#[case::first_is_whole(rules(&[&format!("{FROM}, {}", paths("/a")), TO]), Quiet)]
fn stray_dash(#[case] objects: String, #[case] want: Want) {
    check("stray-dash", WEB, &objects, want);
}

fn under(title: &str, head: &str, wide: &str, narrow: &str) -> String {
    format!("{}\nAuthorizationPolicy {title}: {head}, {}", rules(&[narrow]), rules(&[wide]))
}

#[rstest]
#[case::repeated(rules(&[TO, TO]), Says("shop/p rule 0"))]
#[case::below_a_later_prefix(rules(&[&paths("/a/b/c"), &paths("'/a/*'")]), Says("shop/p rule 1"))]
#[case::narrower_by_a_field(rules(&[FROM, &format!("{FROM}, {TO}")]), Says("adds nothing"))]
#[case::beside_allow_all(rules(&["", TO]), Says("adds nothing"))]
#[case::once_for_all_that_it_shadows(rules(&[&paths("/a"), &paths("'/b/*'"), &paths("/b/c"), ""]), Says("several others"))]
#[case::told_as_open_to_plaintext(rules(&["", FROM]), Quiet)]
#[case::condition_for_a_field(rules(&[FROM, &format!("{TO}, when: [{{key: source.namespace, values: [ops]}}]")]), Says("adds nothing"))]
#[case::by_the_root(under("q@istio-system", "action: ALLOW", &paths("'/*'"), TO), Says("istio-system/q"))]
#[case::denied_first(under("q", "action: DENY", &paths("'/ad*'"), TO), Shows("path:/admin", "{verdict: deny, policy: shop/q}"))]
#[case::denied_in_a_dry_run(under("q?", "action: DENY", TO, TO), Quiet)]
#[case::rehearsed(under("q?", "action: ALLOW", TO, TO), Quiet)]
#[case::denied_on_some_workloads(under("q", &format!("action: DENY, {}", selecting("web")), TO, TO), Quiet)]
#[case::in_another_namespace(under("q@ops", "action: DENY", TO, TO), Quiet)]
#[case::audited(under("q", "action: AUDIT", TO, TO), Quiet)]
#[case::one_value_more(rules(&[&paths("/a, /b"), &paths("/b, /c")]), Quiet)]
#[case::exception(rules(&["to: [{operation: {paths: ['/*'], notPaths: [/admin]}}]", TO]), Quiet)]
#[case::still_needed_on_tcp(
    rules(&["to: [{operation: {ports: ['1']}}, {operation: {paths: [/a]}}]", "to: [{operation: {ports: ['1']}}]"]),
    Quiet
)]
fn dead_rule_shadowed(#[case] objects: String, #[case] want: Want) {
    check("dead-rule", WEB, &objects, want);
}

const DATABASE: &str = "workloads: {db: {ports: {9432: tcp}}}";

#[rstest]
#[case::all_excluded(
    WEB,
    "to: [{operation: {paths: [/a/b], notPaths: ['/a/*']}}]",
    Says("also excluded")
)]
#[case::two_namespaces(
    WEB,
    "from: [{source: {principals: [cluster.local/ns/a/sa/b], namespaces: [c]}}]",
    Says("cannot both match")
)]
#[case::two_ports(
    WEB,
    "to: [{operation: {ports: ['1']}}], when: [{key: destination.port, values: ['2']}]",
    Says("cannot both match")
)]
#[case::bare_account(WEB, "from: [{source: {principals: [web]}}]", Says("is no principal"))]
#[case::lower_case_method(
    WEB,
    "to: [{operation: {methods: [post]}}]",
    Shows("method:POST", BY_DEFAULT)
)]
#[case::relative_path(WEB, "to: [{operation: {paths: [admin]}}]", Shows("path:/admin", BY_DEFAULT))]
#[case::http_on_a_database(DATABASE, TO, Shows("to:db:9432", BY_DEFAULT))]
#[case::http_on_one_of_two_ports(ORDERS, TO, Quiet)]
#[case::some_excluded(WEB, "to: [{operation: {paths: ['/a/*'], notPaths: [/a/b]}}]", Quiet)]
#[case::one_namespace(
    WEB,
    "from: [{source: {principals: [cluster.local/ns/a/sa/b], namespaces: [a]}}]",
    Quiet
)]
#[case::another_entry_lives(
    WEB,
    "to: [{operation: {methods: [post]}}, {operation: {methods: [GET]}}]",
    Quiet
)]
#[case::two_groups(
    WEB,
    "when: [{key: 'request.headers[g]', values: [a]}, {key: 'request.headers[g]', values: [b]}]",
    Quiet
)]
fn dead_rule_impossible(#[case] head: &str, #[case] rule: &str, #[case] want: Want) {
    check("dead-rule", head, &rules(&[rule]), want);
}
