//! Findings on single values.

use rstest::rstest;

use super::table::Want::{self, *};
use super::table::*;

fn operation(action: &str, fields: &str) -> String {
    format!("action: {action}, rules: [{{to: [{{operation: {{{fields}}}}}]}}]")
}

fn source(action: &str, fields: &str) -> String {
    format!("action: {action}, rules: [{{from: [{{source: {{{fields}}}}}]}}]")
}

fn when(key: &str, value: &str) -> String {
    format!("rules: [{{when: [{{key: '{key}', values: ['{value}']}}]}}]")
}

const ISSUER: &str = "\nRequestAuthentication r: jwtRules: [{issuer: 'https://id.test'}]";

#[rstest]
#[case::inside_a_path(operation("ALLOW", "paths: ['/a/*/b']"), Shows("path:/a/x/b", BY_DEFAULT))]
#[case::at_both_ends(operation("DENY", "paths: ['*admin*']"), Shows("path:/xadminx", SLIPS))]
#[case::negated(operation("DENY", "notPaths: ['/a/*/b']"), Shows("path:/a/x/b", BY_P))]
#[case::host(operation("ALLOW", "hosts: ['*.a.test:*']"), Shows("host:x.a.test:8080", BY_DEFAULT))]
#[case::principal(
    source("ALLOW", "principals: ['cluster.local/ns/*/sa/api']"),
    Shows("/api", BY_DEFAULT)
)]
#[case::any_token(source("ALLOW", "requestPrincipals: ['*/*']") + ISSUER, Shows("iss:https://id.test", BY_DEFAULT))]
#[case::header(when("request.headers[x-v]", "a*b"), Shows("x-v:axb", BY_DEFAULT))]
#[case::audit(operation("AUDIT", "paths: ['/a/*/b']"), Shows("path:/a/x/b", "{audit: false}"))]
#[case::past_an_allow(
    operation("DENY", "paths: ['/a/*/b']") + "\nAuthorizationPolicy q: " + &source("ALLOW", "namespaces: [ops]"),
    Shows("from:ops/stranger", "{verdict: allow, policy: shop/q}")
)]
#[case::beside_a_prefix(operation("DENY", "paths: ['/a/*', '/a/**']"), Says("note"))]
#[case::prefix_and_suffix(operation("ALLOW", "paths: ['/a/*', '*.png', '*']"), Quiet)]
#[case::template(operation("ALLOW", "paths: ['/a/{*}/b/{**}']"), Quiet)]
#[case::namespaces_take_inner_stars(source("ALLOW", "namespaces: ['a-*-b']"), Quiet)]
#[case::trust_domain_pattern(source("ALLOW", "principals: ['cluster.*/ns/a/sa/b']"), Quiet)]
#[case::media_type(when("request.headers[accept]", "*/*"), Quiet)]
fn literal_wildcard(#[case] objects: String, #[case] want: Want) {
    check("literal-wildcard", WEB, &objects, want);
}

#[rstest]
#[case::query(operation("ALLOW", "paths: ['/find?q=*']"), Shows("path:/find?q=x", BY_DEFAULT))]
#[case::fragment(operation("DENY", "paths: ['/a#b']"), Shows("path:/a#b", SLIPS))]
#[case::dry_run(
    format!("AuthorizationPolicy p?: {}", operation("DENY", "paths: ['/a?b']")),
    Shows("path:/a?b", "{verdict: allow, dryRun: allow}")
)]
#[case::escaped(operation("ALLOW", "paths: ['/a%3Fb']"), Quiet)]
#[case::in_a_header(when("request.headers[referer]", "/a?b"), Quiet)]
fn query_in_path(#[case] objects: String, #[case] want: Want) {
    check("query-in-path", WEB, &objects, want);
}

#[rstest]
#[case::allowed(
    source("ALLOW", "principals: ['spiffe://cluster.local/ns/a/sa/b']"),
    Shows("from:a/b", BY_DEFAULT)
)]
#[case::negated(
    source("DENY", "notPrincipals: ['spiffe://cluster.local/ns/a/sa/b']"),
    Shows("from:a/b", BY_P)
)]
#[case::condition(
    when("source.principal", "spiffe://cluster.local/ns/a/*"),
    Shows("from:a/stranger", BY_DEFAULT)
)]
#[case::without(source("ALLOW", "principals: [cluster.local/ns/a/sa/b]"), Quiet)]
#[case::in_a_claim(when("request.auth.claims[sub]", "spiffe://td/a"), Quiet)]
fn spiffe_prefix(#[case] objects: String, #[case] want: Want) {
    check("spiffe-prefix", WEB, &objects, want);
}

#[rstest]
#[case::allowed(
    operation("ALLOW", "methods: [PUT], paths: ['/admin*']"),
    Shows("path:/admin-other", LET_IN)
)]
#[case::excepted(operation("DENY", "notPaths: ['/public*']"), Shows("path:/public-other", SLIPS))]
#[case::whole_segment(operation("ALLOW", "paths: [/admin, '/admin/*']"), Quiet)]
#[case::ends_in_a_mark(operation("ALLOW", "paths: ['/report-*', '/*', '*']"), Quiet)]
fn prefix_overmatch(#[case] objects: String, #[case] want: Want) {
    check("prefix-overmatch", WEB, &objects, want);
}

#[test]
fn an_account_that_has_a_pod_calls_as_that_pod() {
    let policy = source("ALLOW", "principals: ['spiffe://cluster.local/ns/shop/sa/web']");
    check("spiffe-prefix", WEB, &policy, Shows("from:web,", BY_DEFAULT));
}

#[rstest]
#[case::allowed("ALLOW", "paths", "write `/admin` and `/admin/*`")]
#[case::excepted_from_a_deny("DENY", "notPaths", "write `/admin` and `/admin/*`")]
fn the_fix_for_a_prefix_opens_nothing(
    #[case] action: &str,
    #[case] field: &str,
    #[case] fix: &'static str,
) {
    check(
        "prefix-overmatch",
        NOBODY,
        &operation(action, &format!("{field}: ['/admin*']")),
        Says(fix),
    );
}

#[rstest]
#[case::denied("DENY", "paths")]
#[case::audited("AUDIT", "paths")]
#[case::excepted_from_an_allow("ALLOW", "notPaths")]
fn a_prefix_that_stops_requests_is_left_alone(#[case] action: &str, #[case] field: &str) {
    check("prefix-overmatch", NOBODY, &operation(action, &format!("{field}: ['/admin*']")), Quiet);
}

#[test]
fn an_exception_from_a_deny_is_not_widened() {
    check("query-in-path", NOBODY, &operation("DENY", "notPaths: ['/a?b']"), Says("remove it"));
}

#[rstest]
#[case::by_the_services_name("", "web.shop", Shows("host:web.shop:8080", SLIPS))]
#[case::from_its_own_namespace("", "web", Shows("from:shop/stranger", SLIPS))]
#[case::through_a_gateway(", gate: {kind: gateway}", "a.test", Shows("via:gate:8080", SLIPS))]
#[case::no_sidecar_sends_it_over_mtls("", "a.test", Quiet)]
fn a_host_under_strict_mtls(#[case] more: &str, #[case] host: &str, #[case] want: Want) {
    let deny =
        operation("DENY", &format!("hosts: [{host}]")) + ", selector: {matchLabels: {app: web}}";
    let objects = deny + "\nPeerAuthentication m: mtls: {mode: STRICT}";
    check("host-without-port", &format!("workloads: {{web: {{}}{more}}}"), &objects, want);
}

#[rstest]
#[case::denied(operation("DENY", "hosts: [a.test]"), Shows("host:a.test:8080", SLIPS))]
#[case::one_port_listed(
    operation("DENY", "hosts: [a.test, 'a.test:8080']"),
    Shows("host:a.test:8081", SLIPS)
)]
#[case::excepted_from_an_allow(
    operation("ALLOW", "notHosts: [a.test]"),
    Shows("host:a.test:8080", LET_IN)
)]
#[case::an_allow_only_misses(operation("ALLOW", "hosts: [a.test]"), Quiet)]
#[case::an_exception_from_a_deny_only_misses(operation("DENY", "notHosts: [a.test]"), Quiet)]
#[case::nothing_is_allowed_anyway(operation("DENY", "hosts: [a.test]") + "\nAuthorizationPolicy q: action: ALLOW", Quiet)]
#[case::any_port(operation("DENY", "hosts: [a.test, 'A.test:*']"), Quiet)]
#[case::under_a_prefix(operation("DENY", "hosts: [a.test, 'a.*']"), Quiet)]
#[case::not_exact(operation("DENY", "hosts: ['*.test', 'b.test:80']"), Quiet)]
fn host_without_port(#[case] objects: String, #[case] want: Want) {
    check("host-without-port", WEB, &objects, want);
}

#[test]
fn a_host_with_a_port_is_no_server_name() {
    let gateway = "workloads: {gate: {kind: gateway, ports: {443: https}}}";
    let want = Shows("host:a.test:443", SLIPS);
    check("host-without-port", gateway, &operation("DENY", "hosts: [a.test]"), want);
}

const MAPPED: &str = "workloads: {web: {ports: {80: {protocol: http, targetPort: 8080}}}}";
const ALSO_A_TARGET: &str =
    "workloads: {web: {ports: {80: {protocol: http, targetPort: 8080}}}, old: {ports: {80: http}}}";

#[rstest]
#[case::allowed(MAPPED, operation("ALLOW", "ports: ['80']"), Shows("to:web:80", BY_DEFAULT))]
#[case::negated(MAPPED, operation("DENY", "notPorts: ['80']"), Shows("to:web:80", BY_P))]
#[case::condition(MAPPED, when("destination.port", "80"), Shows("to:web:80", BY_DEFAULT))]
#[case::target(MAPPED, operation("ALLOW", "ports: ['8080']"), Quiet)]
#[case::both(MAPPED, operation("ALLOW", "ports: ['80', '8080']"), Quiet)]
#[case::in_no_service(MAPPED, operation("ALLOW", "ports: ['9090']"), Quiet)]
#[case::another_workloads_target(ALSO_A_TARGET, operation("ALLOW", "ports: ['80']"), Quiet)]
fn service_port(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("service-port", head, &objects, want);
}

fn token_rule(value: &str) -> String {
    source("ALLOW", &format!("requestPrincipals: [{value}]"))
}

#[rstest]
#[case::no_authentication(WEB, token_rule("'*'"), Shows("token:witness", BY_DEFAULT))]
#[case::required_by_a_deny(
    WEB,
    source("DENY", "notRequestPrincipals: ['*']"),
    Shows("token:witness", BY_P)
)]
#[case::nested_claim(WEB, when("request.auth.claims[a][b]", "c"), Shows("a:{b:c}", BY_DEFAULT))]
#[case::other_issuer(WEB, token_rule("'https://other.test/*'") + ISSUER, Shows("iss:https://other.test", "bad-token"))]
#[case::issuer_claim(WEB, when("request.auth.claims[iss]", "https://id.test/") + ISSUER, Shows("iss:https://id.test/", "bad-token"))]
#[case::slash_in_the_subject(WEB, token_rule("'https://id.test/a/b'") + ISSUER, Shows("sub:a/b", BY_DEFAULT))]
#[case::issuer_alone(WEB, token_rule("'https://id.test'") + ISSUER, Shows("iss:https://id.test,", BY_DEFAULT))]
#[case::no_workloads(NOBODY, token_rule("'*'"), Says("no RequestAuthentication"))]
#[case::for_other_pods(
    NOBODY,
    format!("selector: {{matchLabels: {{app: a}}}}, {}{ISSUER}, selector: {{matchLabels: {{app: b}}}}", token_rule("'*'")),
    Says("no RequestAuthentication")
)]
#[case::for_some_pods(NOBODY, token_rule("'*'") + ISSUER + ", selector: {matchLabels: {app: b}}", Quiet)]
#[case::known(WEB, token_rule("'https://id.test/*'") + ISSUER, Quiet)]
#[case::one_of_two_known(WEB, token_rule("'https://other.test/a', 'https://id.test/a'") + ISSUER, Quiet)]
#[case::any_issuer(WEB, token_rule("'*/ann'") + ISSUER, Quiet)]
#[case::keys_only(WEB, token_rule("a/b") + "\nRequestAuthentication r: jwtRules: [{jwksUri: 'https://id.test/k'}]", Quiet)]
fn jwt_never_matches(#[case] head: &str, #[case] objects: String, #[case] want: Want) {
    check("jwt-never-matches", head, &objects, want);
}

#[rstest]
#[case::keycloak("realm_access.roles", Says("warning `realm_access.roles`"))]
#[case::may_be_one_name("user.role", Says("note `user.role`"))]
#[case::nested("realm_access][roles", Quiet)]
#[case::url("https://a.test/roles", Quiet)]
#[case::domain("kubernetes.io", Quiet)]
fn dotted_claim(#[case] name: &str, #[case] want: Want) {
    check(
        "dotted-claim",
        WEB,
        &(when(&format!("request.auth.claims[{name}]"), "a") + ISSUER),
        want,
    );
}

fn peer(ports: &str) -> String {
    format!(
        "PeerAuthentication m: selector: {{matchLabels: {{app: web}}}}, portLevelMtls: {{{ports}}}"
    )
}

#[rstest]
#[case::service_port(peer("80: {mode: STRICT}"), Says("write 8080"))]
#[case::target(peer("8080: {mode: STRICT}"), Quiet)]
#[case::both(peer("80: {mode: STRICT}, 8080: {mode: STRICT}"), Quiet)]
fn port_level_mtls(#[case] objects: String, #[case] want: Want) {
    check("service-port", MAPPED, &objects, want);
}

const CHART: &str = "workloads: {web: {}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: wiki, namespace: flux}, spec: {targetNamespace: shop}}";
const ACCOUNT: &str =
    "workloads: {web: {}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: wep}}";

#[rstest]
#[case::slip(
    WEB,
    "principals: [cluster.local/ns/shop/sa/wep]",
    Says("warning no workload in the input runs as `shop/wep` did you mean `web`?")
)]
#[case::excepted(
    WEB,
    "notPrincipals: [cluster.local/ns/shop/sa/billing]",
    Says("those of shop are web")
)]
#[case::short_form(WEB, "serviceAccounts: [wep]", Says("`shop/wep`"))]
#[case::beside_a_chart(CHART, "serviceAccounts: [wep]", Says("note no workload"))]
#[case::the_account_exists(ACCOUNT, "serviceAccounts: [wep]", Says("note no workload"))]
#[case::known(WEB, "principals: [cluster.local/ns/shop/sa/web]", Quiet)]
#[case::pattern(WEB, "principals: ['cluster.local/ns/shop/sa/job-*']", Quiet)]
#[case::another_namespace(WEB, "principals: [cluster.local/ns/ops/sa/wep]", Quiet)]
#[case::another_mesh(WEB, "principals: [far.test/ns/shop/sa/wep]", Quiet)]
fn unknown_principal(#[case] head: &str, #[case] fields: &str, #[case] want: Want) {
    check("unknown-principal", head, &source("ALLOW", fields), want);
}

#[rstest]
#[case::foreign("web: {}", "trustDomain: td.test", "far.test/ns/a/sa/b", Says("`far.test`"))]
#[case::own("web: {}", "trustDomain: td.test", "td.test/ns/a/sa/b", Quiet)]
#[case::stands_for_the_own("web: {}", "trustDomain: td.test", "cluster.local/ns/a/sa/b", Quiet)]
#[case::alias("web: {}", "trustDomainAliases: [far.test]", "far.test/ns/a/sa/b", Quiet)]
#[case::shared_list(
    "web: {}",
    "trustDomain: td.test",
    "far.test/ns/a/sa/b, td.test/ns/a/sa/b",
    Quiet
)]
#[case::gateway("gate: {kind: gateway}", "trustDomain: td.test", "far.test/ns/a/sa/b", Quiet)]
#[case::no_mesh_config("web: {}", "", "far.test/ns/a/sa/b", Quiet)]
fn foreign_trust_domain(
    #[case] workloads: &str,
    #[case] mesh: &str,
    #[case] principals: &str,
    #[case] want: Want,
) {
    let mesh = if mesh.is_empty() { String::new() } else { format!("\nmesh: {{{mesh}}}") };
    let head = format!("workloads: {{{workloads}}}{mesh}");
    check(
        "foreign-trust-domain",
        &head,
        &source("ALLOW", &format!("principals: [{principals}]")),
        want,
    );
}
