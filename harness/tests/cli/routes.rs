//! What `diff`, `generate`, `explain` and `--coverage` make of routes.

use rstest::rstest;

use crate::support::{Ran, Sandbox};

const MESH: &str = "
workloads: {door: {kind: gateway, ports: {80: http}}, orders: {}, admin: {}}
requests: [{from: unmeshed, via: door, path: /shop}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-secrets}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{to: [{operation: {paths: [/secret*]}}]}]
";
const AT_DOOR: &str = "hosts: ['*'], gateways: [door]";
const AT_SIDECARS: &str = "hosts: [orders]";
const TO_ORDERS: &str = "route: [{destination: {host: orders}}]";
const TO_ADMIN: &str = "route: [{destination: {host: admin}}]";

fn mesh(place: &str, rules: &str) -> String {
    let rules = rules.replace("ORDERS", TO_ORDERS).replace("ADMIN", TO_ADMIN);
    let head = "apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: v}";
    format!("{MESH}---\n{{{head}, spec: {{{place}, http: [{rules}]}}}}\n")
}

fn diff(old: &str, new: &str) -> Ran {
    let sandbox = Sandbox::with("old.case.yaml", old);
    sandbox.write("new.case.yaml", new);
    sandbox.run("diff old.case.yaml new.case.yaml")
}

#[rstest]
#[case::other_backend("{ORDERS}", "{ADMIN}", "old: no-route, it goes to orders")]
#[case::wider_prefix(
    "{match: [{uri: {prefix: /a/}}], ORDERS}",
    "{match: [{uri: {prefix: /a}}], ORDERS}",
    "newly allowed"
)]
#[case::rewrite_slips_past_a_deny("{ORDERS}", "{rewrite: {uri: /v2/}, ORDERS}", "path=/secret")]
#[case::rewrite_runs_into_a_deny(
    "{match: [{uri: {prefix: /a/}}], ORDERS}",
    "{match: [{uri: {prefix: /a/}}], rewrite: {uri: /}, ORDERS}",
    "path=/a/secret"
)]
#[case::rewrite_makes_a_dot_segment(
    "{match: [{uri: {prefix: /a}}], rewrite: {uri: /public}, ORDERS}",
    "{match: [{uri: {prefix: /a}}], rewrite: {uri: /public/}, ORDERS}",
    "path=/a../secret"
)]
#[case::new_rule_by_header(
    "{ORDERS}",
    "{match: [{headers: {x-debug: {exact: 'on'}}, method: {exact: PUT}}], ADMIN}, {ORDERS}",
    "x-debug"
)]
#[case::new_rule_by_parameter(
    "{ORDERS}",
    "{match: [{queryParams: {debug: {exact: '1'}}}], ADMIN}, {ORDERS}",
    "?debug=1"
)]
#[case::any_case(
    "{match: [{uri: {exact: /a}}], ORDERS}",
    "{match: [{uri: {exact: /a}, ignoreUriCase: true}], ORDERS}",
    "path=/A"
)]
#[case::simple_regex(
    "{match: [{uri: {regex: '/a/[^/]+'}}], ORDERS}",
    "{match: [{uri: {regex: '/a/.+'}}], ORDERS}",
    "newly allowed"
)]
#[case::preflight(
    "{ORDERS}",
    "{corsPolicy: {allowOrigins: [{exact: a}]}, ORDERS}",
    "new: answered"
)]
#[case::redirect_in_place_of_nothing(
    "{match: [{uri: {exact: /a}}], ORDERS}",
    "{match: [{uri: {exact: /a}}], ORDERS}, {redirect: {uri: /a}}",
    "still blocked"
)]
fn an_edit_to_a_route_is_a_proven_change(
    #[values(AT_DOOR, AT_SIDECARS)] place: &str,
    #[case] old: &str,
    #[case] new: &str,
    #[case] told: &str,
) {
    diff(&mesh(place, old), &mesh(place, new))
        .exits(1)
        .prints(told)
        .prints("route: VirtualService default/v rule")
        .prints("nothing else changes (exhaustive)")
        .prints("confirmed on Envoy");
}

#[rstest]
#[case::time_out("{ORDERS}", "{timeout: 5s, ORDERS}")]
#[case::rewrite_that_no_rule_tells("{ADMIN}", "{rewrite: {uri: /v2/}, ADMIN}")]
#[case::hidden_rule("{ORDERS}", "{ORDERS}, {match: [{uri: {prefix: /a}}], ADMIN}")]
#[case::order_of_disjoint_rules(
    "{match: [{uri: {prefix: /a}}], ORDERS}, {match: [{uri: {prefix: /b}}], ADMIN}",
    "{match: [{uri: {prefix: /b}}], ADMIN}, {match: [{uri: {prefix: /a}}], ORDERS}"
)]
fn a_harmless_edit_is_proven_so(
    #[values(AT_DOOR, AT_SIDECARS)] place: &str,
    #[case] old: &str,
    #[case] new: &str,
) {
    diff(&mesh(place, old), &mesh(place, new)).exits(0).prints("no verdict changes (exhaustive)");
}

#[rstest]
#[case::regex(AT_DOOR, "{match: [{uri: {regex: '/[a-z]+'}}], ADMIN}", "a regular expression")]
#[case::regex_rewrite(
    AT_DOOR,
    "{rewrite: {uriRegexRewrite: {match: a, rewrite: b}}, ORDERS}",
    "rewrites the path by a regular expression"
)]
#[case::unknown_gateway("hosts: ['*'], gateways: [far]", "{ORDERS}", "VirtualService default/v")]
#[case::unknown_backend(
    AT_DOOR,
    "{route: [{destination: {host: far}}]}",
    "VirtualService default/v"
)]
#[case::unknown_host("hosts: [far]", "{ORDERS}", "VirtualService default/v")]
fn what_cannot_be_searched_is_sampled(#[case] place: &str, #[case] rule: &str, #[case] gap: &str) {
    let edited = rule.replacen('{', "{timeout: 5s, ", 1);
    diff(&mesh(place, rule), &mesh(place, &edited)).exits(4).prints(gap);
}

#[rstest]
#[case::rewrite_ends_in_a_dot(0, "{match: [{uri: {prefix: /a}}], rewrite: {uri: /b/.}, ORDERS}", 4)]
#[case::rewrite_ends_in_a_name(
    0,
    "{match: [{uri: {prefix: /a}}], rewrite: {uri: /b/c}, ORDERS}",
    0
)]
#[case::caller_says_the_scheme(1, "{match: [{scheme: {exact: https}}], ADMIN}", 4)]
#[case::connection_says_the_scheme(0, "{match: [{scheme: {exact: https}}], ADMIN}", 0)]
fn a_gateways_rule_may_hide_requests_from_the_search(
    #[case] trusted_proxies: u8,
    #[case] rule: &str,
    #[case] code: i32,
) {
    let topology = format!(
        "mesh: {{defaultConfig: {{gatewayTopology: {{numTrustedProxies: {trusted_proxies}}}}}}}"
    );
    let old = topology + &mesh(AT_DOOR, rule);
    diff(&old, &old.replace("http: [{", "http: [{timeout: 5s, ")).exits(code);
}

#[test]
fn a_new_branch_is_a_change_though_its_workload_denies() {
    let split = "{route: [{destination: {host: admin}, weight: 50}, {destination: {host: orders}, weight: 50}]}";
    let denies_all = |rules| mesh(AT_DOOR, rules).replace("/secret*", "'*'");
    diff(&denies_all("{ADMIN}"), &denies_all(split)).exits(1).prints("new: deny");
}

#[rstest]
#[case::lone("100%", 2)]
#[case::doubled("100%%", 0)]
fn a_percent_sign_in_a_header_is_written_twice(#[case] value: &str, #[case] code: i32) {
    let case = format!(
        "{MESH}---
{{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {{name: r}},
 spec: {{parentRefs: [{{group: '', kind: Service, name: orders}}], rules: [{{backendRefs: [{{name: orders, port: 8080}}],
  filters: [{{type: RequestHeaderModifier, requestHeaderModifier: {{set: [{{name: a, value: '{value}'}}]}}}}]}}]}}}}"
    );
    let ran = Sandbox::with("a.case.yaml", case).run("run a.case.yaml").exits(code);
    assert_eq!(ran.stderr.contains("lone `%`"), code == 2, "{ran:?}");
}

#[test]
fn a_gateways_new_rule_is_told_at_the_workloads_behind_it() {
    let old = mesh(AT_DOOR, "{match: [{uri: {prefix: /a/}}], ADMIN}");
    let policy = "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: p}, \
        spec: {selector: {matchLabels: {app: door}}, action: DENY, rules: [{to: [{operation: {paths: ['*.key']}}]}]}}";
    let ran = diff(&old, &format!("{old}---\n{policy}")).exits(1).prints("(exhaustive)");
    ran.prints("admin:8080, through a gateway\n  newly denied");
}

const SHOP: &str = "{match: [{uri: {prefix: /shop}}], rewrite: {uri: /v2}, ORDERS}, \
    {match: [{uri: {exact: /old}}], redirect: {uri: /shop}}, \
    {match: [{uri: {prefix: /staff}, headers: {x-staff: {}}}], ADMIN}";

#[test]
fn coverage_lists_the_rules_that_no_probe_took() {
    let ran = Sandbox::with("a.case.yaml", mesh(AT_DOOR, SHOP)).run("run a.case.yaml --coverage");
    ran.exits(0)
        .prints("routes: 1 of 3 rules taken")
        .prints("took VirtualService default/v rule 2");
}

#[test]
fn a_generated_case_takes_each_rule_and_notices_a_wrong_backend() {
    let sandbox = Sandbox::with("mesh.case.yaml", mesh(AT_DOOR, SHOP));
    sandbox.run("generate mesh.case.yaml --output g.case.yaml --record").exits(0);
    sandbox.run("run g.case.yaml --coverage").exits(0).prints("routes: 3 of 3 rules taken");
    sandbox.write("mesh.case.yaml", mesh(AT_DOOR, &SHOP.replace("ORDERS", "ADMIN")));
    sandbox.run("run g.case.yaml").exits(1).prints("reaches=admin");
}

#[rstest]
#[case::rewrite("--path /shop/x", "rewrites the path /shop/x to /v2/x")]
#[case::redirect("--path /old", "answered")]
#[case::closest("--to admin --path /staff", "closest route: VirtualService default/v rule 2")]
fn explain_tells_of_the_route(#[case] flags: &str, #[case] told: &str) {
    let sandbox = Sandbox::with("a.case.yaml", mesh(AT_DOOR, SHOP));
    let ran = sandbox.run(&format!("explain a.case.yaml --from unmeshed --via door {flags}"));
    ran.exits(0).prints(told);
}

#[test]
fn explain_tells_where_a_token_went() {
    let case = crate::support::repo("cases/jwt/gateway-eats-the-token.case.yaml");
    let flags = "--from unmeshed --via ingress:80 --to orders --claim sub=alice";
    let ran = Sandbox::new().run(&format!("explain {case} {flags}")).exits(0);
    ran.prints("the gateway removed the token: `forwardOriginalToken` is not set");
}

#[test]
fn undated_objects_that_disagree_get_no_verdict() {
    let rival = mesh(AT_DOOR, "{ADMIN}").replace(MESH, "").replace("name: v", "name: w");
    let sandbox = Sandbox::with("a.case.yaml", mesh(AT_DOOR, "{ORDERS}") + &rival);
    sandbox.run("run a.case.yaml").exits(2).prints("creationTimestamp");
}

/// The fuzzer found each of these.
#[rstest]
#[case::two_chains_for_one_name(
    "{port: {number: 443, name: a, protocol: TLS}, hosts: [a.test], tls: {mode: PASSTHROUGH}}, \
     {port: {number: 443, name: b, protocol: HTTPS}, hosts: ['*'], tls: {mode: ISTIO_MUTUAL}}",
    "tls: [{match: [{sniHosts: ['*']}], route: [{destination: {host: orders}}]}]",
    "Envoy may reject the listener"
)]
#[case::tcp_to_a_second_gateway(
    "{port: {number: 443, name: a, protocol: TLS}, hosts: ['*'], tls: {mode: ISTIO_MUTUAL}}",
    "tcp: [{route: [{destination: {host: inner}}]}]",
    "connects to another proxy before it reads"
)]
#[case::balancer_that_keeps_the_address(
    "{port: {number: 443, name: a, protocol: HTTPS}, hosts: ['*'], tls: {mode: SIMPLE, credentialName: c}}",
    "http: [{route: [{destination: {host: orders, subset: empty}}]}]",
    "PASSTHROUGH balancer"
)]
fn what_is_not_modelled_at_a_gateway_gets_no_verdict(
    #[case] servers: &str,
    #[case] rules: &str,
    #[case] why: &str,
) {
    let object = |kind, spec: &str| {
        let head =
            format!("apiVersion: networking.istio.io/v1, kind: {kind}, metadata: {{name: door}}");
        format!("---\n{{{head}, spec: {{{spec}}}}}\n")
    };
    let balancer = if why.contains("balancer") { "PASSTHROUGH" } else { "RANDOM" };
    let balancer = format!("trafficPolicy: {{loadBalancer: {{simple: {balancer}}}}}");
    let case = [
        "workloads: {door: {kind: gateway}, inner: {kind: gateway, ports: {9000: tcp}}, orders: {}}\n\
         requests: [{from: unmeshed, via: 'door:443'}]\n"
            .into(),
        object("Gateway", &format!("selector: {{app: door}}, servers: [{servers}]")),
        object("VirtualService", &format!("{AT_DOOR}, {rules}")),
        object("DestinationRule", &format!("host: orders, {balancer}, subsets: [{{name: empty, labels: {{a: b}}}}]")),
    ];
    Sandbox::with("a.case.yaml", case.concat()).run("run a.case.yaml").exits(2).prints(why);
}

#[test]
fn a_route_off_the_port_of_an_egress_listener_gets_no_verdict() {
    let case = "workloads: {orders: {ports: {80: http, 81: http}}}
requests: [{from: default/web, to: 'orders:80'}]
---
{apiVersion: networking.istio.io/v1, kind: Sidecar, metadata: {name: s},
 spec: {egress: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['./*']}]}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: v},
 spec: {hosts: [orders], http: [{route: [{destination: {host: orders, port: {number: 81}}}]}]}}";
    Sandbox::with("a.case.yaml", case).run("run a.case.yaml").exits(2).prints("may not import");
}
