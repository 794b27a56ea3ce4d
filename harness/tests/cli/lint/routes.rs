//! Findings on what routes and authorizers let past a rule.

use rstest::rstest;

use super::table::Want::{self, *};
use super::table::*;

/// The gateway `door`, with these `http` rules for `a.test`, and the provider `sso`.
fn routed(http: &str, fails_open: bool) -> String {
    let head = "---\n{apiVersion: networking.istio.io/v1, metadata: {name: door}";
    format!(
        "workloads: {{door: {{kind: gateway, ports: {{80: http}}}}, orders: {{}}}}
mesh: {{extensionProviders: [{{name: sso, envoyExtAuthzHttp: {{service: sso.auth.svc.cluster.local, port: 80, failOpen: {fails_open}, headersToUpstreamOnAllow: [x-user]}}}}]}}
{head}, kind: Gateway, spec: {{selector: {{app: door}}, servers: [{{port: {{number: 80, name: http, protocol: HTTP}}, hosts: ['*']}}]}}}}
{head}, kind: VirtualService, spec: {{hosts: [a.test], gateways: [door], http: [{}]}}}}",
        http.replace("TO", "route: [{destination: {host: orders}}]")
    )
}

fn on(name: &str, app: &str, spec: &str) -> String {
    format!("AuthorizationPolicy {name}: selector: {{matchLabels: {{app: {app}}}}}, {spec}\n")
}

fn denying(name: &str, app: &str, operation: &str) -> String {
    on(name, app, &format!("action: DENY, rules: [{{to: [{{operation: {{{operation}}}}}]}}]"))
}

const STRIPS: &str = "{match: [{uri: {prefix: /api/}}], rewrite: {uri: /}, TO}";
const ADMIN: &str = "paths: ['/admin/*']";

#[rstest]
#[case::prefix(STRIPS, denying("p", "door", ADMIN), Shows("path:/api/admin/x", "allow"))]
#[case::with_a_method(STRIPS, denying("p", "door", &format!("{ADMIN}, methods: [PUT]")), Shows("method:PUT", "allow"))]
#[case::regex(
    r"{rewrite: {uriRegexRewrite: {match: '^/v1/(.*)', rewrite: '/\1'}}, TO}",
    denying("p", "door", ADMIN),
    Shows("path:/v1/admin/x", "allow")
)]
#[case::host(
    "{rewrite: {authority: orders.internal}, TO}",
    denying("p", "door", "hosts: ['*.internal']"),
    Shows("host:a.test", "allow")
)]
#[case::the_server_names_the_old_path(
    STRIPS,
    denying("p", "orders", "paths: [/api/admin]"),
    Shows("path:/api/admin", "allow")
)]
#[case::the_server_names_the_new_path(STRIPS, denying("p", "orders", ADMIN), Quiet)]
#[case::denied_at_the_server_too(STRIPS, denying("p", "door", ADMIN) + &denying("q", "orders", ADMIN), Quiet)]
#[case::both_paths_are_denied(STRIPS, denying("p", "door", "paths: ['/admin/*', '/api/*']"), Quiet)]
#[case::rewritten_elsewhere(
    "{match: [{uri: {prefix: /api/}}], rewrite: {uri: /v2/}, TO}",
    denying("p", "door", ADMIN),
    Quiet
)]
#[case::no_rewrite("{TO}", denying("p", "door", ADMIN), Quiet)]
fn rewrite_bypass(#[case] http: &str, #[case] objects: String, #[case] want: Want) {
    check("rewrite-bypass", &routed(http, false), &objects, want);
}

const BY_CLAIM: &str = "{match: [{headers: {'@request.auth.claims.groups': {exact: staff}}}], TO}";

fn asking(rule: &str) -> String {
    on("sso", "door", &format!("action: CUSTOM, provider: {{name: sso}}, rules: [{{{rule}}}]"))
}

#[rstest]
#[case::only_a_claims_route(
    BY_CLAIM,
    Shows("groups:staff", "{verdict: allow, authorizerCalled: false}")
)]
#[case::with_a_last_route(&format!("{BY_CLAIM}, {{TO}}"), Quiet)]
fn a_route_that_needs_a_claim(#[case] http: &str, #[case] want: Want) {
    let objects = asking("")
        + "RequestAuthentication r: selector: {matchLabels: {app: door}}, jwtRules: [{issuer: id}]";
    check("authorizer-skipped", &routed(http, false), &objects, want);
}

const FROM_DOOR: &str = "from: [{source: {principals: [cluster.local/ns/shop/sa/door]}}], ";

#[rstest]
#[case::around_the_gateway("", "x-user", "", false, Shows("x-user:alice", LET_IN))]
#[case::fails_open(FROM_DOOR, "x-user", "", true, Shows("authorizer:down", LET_IN))]
#[case::a_path_is_left_out(
    FROM_DOOR,
    "x-user",
    "to: [{operation: {notPaths: [/public]}}]",
    false,
    Shows("path:/public", LET_IN)
)]
#[case::always_asked(FROM_DOOR, "x-user", "", false, Quiet)]
#[case::not_the_authorizers_header("", "x-plan", "", false, Quiet)]
fn a_header_that_a_rule_trusts(
    #[case] from: &str,
    #[case] header: &str,
    #[case] asked: &str,
    #[case] fails_open: bool,
    #[case] want: Want,
) {
    let trusting = on(
        "p",
        "orders",
        &format!(
            "rules: [{{{from}when: [{{key: 'request.headers[{header}]', values: [alice]}}]}}]"
        ),
    );
    check("authorizer-skipped", &routed("{TO}", fails_open), &(asking(asked) + &trusting), want);
}
