//! `meshverdict replay` and `explain --log-line`.

use rstest::rstest;

use crate::support::{Ran, Sandbox};

const WEB: &str = "from: [{source: {principals: [cluster.local/ns/default/sa/web]}}]";
const SERVICE: &str = "outbound_.8080_._.orders.default.svc.cluster.local";
const ALLOWED: &str = "200 - via_upstream";
const DENIED: &str = "403 - rbac_access_denied_matched_policy[none]";

fn shop(rule: &str, log: &[String]) -> Sandbox {
    let object = |kind: &str, spec: &str| {
        format!(
            "---\n{{apiVersion: security.istio.io/v1, kind: {kind}, metadata: {{name: p}}, spec: {{selector: {{matchLabels: {{app: orders}}}}, {spec}}}}}\n"
        )
    };
    let workloads = "workloads: {web: {ip: 10.0.0.1}, orders: {ip: 10.0.0.2}, edge: {kind: gateway, ip: 10.0.0.3}, cron: {}}\n";
    let objects = object("AuthorizationPolicy", &format!("rules: [{{{rule}}}]"))
        + &object("RequestAuthentication", "jwtRules: [{issuer: id}]");
    let sandbox = Sandbox::with("in.yaml", workloads.to_owned() + &objects);
    sandbox.write("access.log", log.join("\n"));
    sandbox
}

/// `tail` is the cluster, the three addresses and the server name.
fn line(request: &str, outcome: &str, forwarded_for: &str, tail: &str) -> String {
    let upstream = if outcome.ends_with("via_upstream") { "10.0.0.2:8080" } else { "-" };
    format!(
        r#"[2025-01-01T00:00:00.000Z] "{request} HTTP/1.1" {outcome} - "-" 0 0 1 1 "{forwarded_for}" "curl/8" "id-1" "orders.default.svc.cluster.local" "{upstream}" {tail} default"#
    )
}

fn inbound(request: &str, outcome: &str, from: &str) -> String {
    line(request, outcome, "-", &format!("inbound|8080|| - 10.0.0.2:8080 {from}:5000 {SERVICE}"))
}

fn from_web(request: &str, outcome: &str) -> String {
    inbound(request, outcome, "10.0.0.1")
}

fn outbound(own: &str, local: &str, remote: &str, outcome: &str) -> String {
    line(
        "GET /a",
        outcome,
        "203.0.113.9",
        &format!(
            "outbound|8080||orders.default.svc.cluster.local {own}:4000 {local}:8080 {remote}:5000 -"
        ),
    )
}

fn at_gateway(outcome: &str) -> String {
    outbound("10.0.0.3", "10.0.0.3", "203.0.113.9", outcome)
}

fn behind_gateway(outcome: &str) -> String {
    line(
        "GET /a",
        outcome,
        "203.0.113.9",
        &format!("inbound|8080|| - 10.0.0.2:8080 203.0.113.9:0 {SERVICE}"),
    )
}

/// `COUNT FROM: LOGGED -> NOW UNKNOWN` for each request.
fn requests(ran: &Ran) -> Vec<String> {
    let line = |one: &serde_json::Value| {
        assert_ne!(one["confirmed"], false);
        let text = format!(
            "{} {}: {} -> {} {}",
            one["count"], one["request"]["from"], one["logged"], one["now"], one["unknown"]
        );
        text.replace('"', "").replace(" []", "")
    };
    ran.json()["requests"].as_array().unwrap().iter().map(line).collect()
}

const GET: &str = "to: [{operation: {methods: [GET]}}]";
const EDGE: &str = "from: [{source: {principals: [cluster.local/ns/default/sa/edge]}}]";
const CLAIM: &str = "to: [{operation: {methods: [GET]}}], when: [{key: 'request.auth.claims[role]', values: [staff]}]";

#[rstest]
#[case::unchanged(WEB, vec![from_web("GET /a", ALLOWED); 2], 0, &["2 web: allow -> allow"])]
#[case::now_blocked(GET, vec![from_web("PUT /a", ALLOWED)], 1, &["1 web: allow -> deny"])]
#[case::now_allowed(WEB, vec![from_web("GET /a", DENIED)], 1, &["1 web: deny -> allow"])]
#[case::the_applications_own_403(WEB, vec![from_web("GET /a", "403 - via_upstream")], 0, &["1 web: allow -> allow"])]
#[case::plaintext(WEB, vec![inbound("GET /a", ALLOWED, "10.9.9.9").replace(SERVICE, "-")], 1, &["1 unmeshed: allow -> deny"])]
#[case::plaintext_from_a_pod_that_should_have_a_sidecar(WEB, vec![from_web("GET /a", ALLOWED).replace(SERVICE, "-")], 4, &["1 web: allow -> unknown [identity]"])]
#[case::plaintext_would_do(GET, vec![from_web("GET /a", ALLOWED).replace(SERVICE, "-")], 0, &["1 web: allow -> allow"])]
#[case::no_such_pod(WEB, vec![inbound("GET /a", ALLOWED, "10.9.9.9")], 4, &["1 any-identity: allow -> unknown [identity]"])]
#[case::any_caller_would_do(GET, vec![inbound("GET /a", ALLOWED, "10.9.9.9")], 0, &["1 any-identity: allow -> allow"])]
#[case::a_logged_identity(
    WEB,
    vec![inbound("GET /a", ALLOWED, "10.0.0.1") + " spiffe://cluster.local/ns/default/sa/cron"],
    1,
    &["1 cron: allow -> deny"]
)]
#[case::an_address_from_the_callers_own_log(
    WEB,
    vec![inbound("GET /a", ALLOWED, "10.9.9.9"), format!("[pod/cron-7d4b9c8f6-x2x4z/istio-proxy] {}", outbound("10.9.9.9", "10.96.0.1", "10.9.9.9", ALLOWED))],
    1,
    &["1 cron: allow -> deny"]
)]
#[case::a_claim(CLAIM, vec![from_web("GET /a", ALLOWED)], 4, &["1 web: allow -> unknown [token]"])]
#[case::no_claim_would_help(CLAIM, vec![from_web("PUT /a", DENIED)], 0, &["1 web: deny -> deny"])]
#[case::an_expired_token(WEB, vec![from_web("GET /a", "401 - jwt_authn_access_denied{Jwt_is_expired}")], 0, &["1 web: bad-token -> bad-token"])]
#[case::a_header("when: [{key: 'request.headers[x-a]', values: [b]}]", vec![from_web("GET /a", ALLOWED)], 4, &["1 web: allow -> unknown [header x-a]"])]
#[case::a_logged_header("when: [{key: 'request.headers[user-agent]', values: ['curl/*']}]", vec![from_web("GET /a", ALLOWED)], 0, &["1 web: allow -> allow"])]
#[case::a_logged_address("from: [{source: {ipBlocks: [10.0.0.0/24]}}]", vec![inbound("GET /a", ALLOWED, "10.9.9.9")], 1, &["1 any-identity: allow -> deny"])]
#[case::joined(EDGE, vec![at_gateway("403 - via_upstream"), behind_gateway(DENIED)], 1, &["1 unmeshed: deny -> allow"])]
#[case::joined_the_other_way(WEB, vec![behind_gateway(DENIED), at_gateway("403 - via_upstream")], 0, &["1 unmeshed: deny -> deny"])]
#[case::the_gateways_line_alone(WEB, vec![at_gateway(ALLOWED)], 1, &["1 unmeshed: allow -> deny"])]
#[case::whose_403_it_was_is_not_logged(WEB, vec![at_gateway("403 - via_upstream")], 4, &["1 unmeshed: allow -> unknown [server's line]"])]
#[case::a_path_that_may_be_rewritten("to: [{operation: {paths: [/a]}}]", vec![behind_gateway(ALLOWED)], 4, &["1 any-identity: allow -> unknown [path]"])]
#[case::a_service_that_is_gone(GET, vec![from_web("GET /a", ALLOWED).replace("_.orders", "_.stock")], 4, &["1 any-identity: allow -> unknown [server]"])]
#[case::a_line_cut_short(WEB, vec![from_web("GET /a", ALLOWED), from_web("PUT /a", ALLOWED)[..60].into()], 4, &["1 web: allow -> allow"])]
fn a_verdict_is_never_guessed(
    #[case] rule: &str,
    #[case] log: Vec<String>,
    #[case] code: i32,
    #[case] wanted: &[&str],
) {
    let ran = shop(rule, &log).run("replay in.yaml --log access.log --format json").exits(code);
    assert_eq!(requests(&ran), wanted);
}

#[test]
fn past_a_thousand_requests_their_like_is_counted_and_a_new_class_still_shows() {
    let mut log: Vec<_> = (0..1200).map(|id| from_web(&format!("GET /a/{id}"), ALLOWED)).collect();
    log.push(from_web("GET /a/../b", ALLOWED));
    let sandbox = shop("to: [{operation: {paths: ['/a/*']}}]", &log);
    let report =
        sandbox.run("replay in.yaml --log access.log --predict-only --format json").exits(1).json();
    let all = report["requests"].as_array().unwrap();
    assert_eq!([&all[0]["count"], &all[0]["alike"], &all[1000]["line"]], [201, 200, 1201]);
    assert_eq!((all.len(), all[1000]["now"].as_str()), (1001, Some("deny")));
}

#[rstest]
fn a_query_is_never_printed(
    #[values("text", "json", "markdown")] format: &str,
    #[values(GET, "when: [{key: 'request.headers[:path]', values: [/b]}]")] rule: &str,
) {
    let ran = shop(rule, &[from_web("PUT /a?t=CANARY", ALLOWED)])
        .run(&format!("replay in.yaml --log access.log --format {format}"));
    assert!(!format!("{:?}", ran.exits(1).prints("/a")).contains("CANARY"));
}

#[test]
fn a_dry_run_policy_can_be_promoted() {
    let sandbox = shop(GET, &[]);
    sandbox.write(
        "in.yaml",
        sandbox.read("in.yaml").replacen(
            "name: p",
            "name: p, annotations: {istio.io/dry-run: 'true'}",
            1,
        ),
    );
    let run = |flag: &str| {
        sandbox
            .run_with_input(&format!("replay in.yaml --log - {flag}"), &from_web("PUT /a", ALLOWED))
    };
    run("").exits(0).prints("1 request in 1 line: 1 unchanged");
    run("--promote-dry-run")
        .exits(1)
        .prints("web -> orders:8080: was allow, is deny")
        .prints("1 × PUT /a  (line 1)");
}

#[rstest]
#[case::no_request("--log in.yaml", "`in.yaml` has no request")]
#[case::only_callers("--log access.log", "a caller's sidecar")]
#[case::missing("--log none.log", "cannot replay `none.log`")]
#[case::stdin_twice("- --log -", "not both")]
fn nothing_to_replay(#[case] arguments: &str, #[case] message: &str) {
    let sandbox = shop(GET, &[outbound("10.0.0.1", "10.96.0.1", "10.0.0.1", ALLOWED)]);
    sandbox.run(&format!("replay in.yaml {arguments} --predict-only")).exits(2).logs(message);
}

#[rstest]
#[case::at_a_sidecar(
    from_web("PUT /a?t=CANARY", DENIED),
    "",
    0,
    "web -> orders:8080 method=PUT path=/a\n"
)]
#[case::at_a_gateway(at_gateway(ALLOWED), "", 0, "unmeshed -> orders:8080 via=edge:8080 path=/a\n")]
#[case::a_flag_outranks_it(
    inbound("PUT /a", DENIED, "10.9.9.9"),
    "--from cron",
    0,
    "logged as deny"
)]
#[case::no_caller(inbound("PUT /a", DENIED, "10.9.9.9"), "", 2, "add `--from`")]
#[case::behind_a_gateway(behind_gateway(DENIED), "", 2, "the gateway's line")]
#[case::no_entry("t=CANARY".into(), "", 2, "no entry of an access log")]
fn one_line_is_explained(
    #[case] line: String,
    #[case] flags: &str,
    #[case] code: i32,
    #[case] text: &str,
) {
    let ran =
        shop(GET, &[]).run(&format!("explain in.yaml --log-line '{line}' {flags}")).exits(code);
    let all = ran.stdout + &ran.stderr;
    assert!(all.contains(text) && !all.contains("CANARY"), "{all}");
}

#[rstest]
fn a_rule_on_the_query_gets_all_of_it_and_shows_only_what_it_names(
    #[values("text", "json")] format: &str,
) {
    let rule = "when: [{key: 'request.headers[:path]', values: ['*Y&debug=1']}]";
    let line = from_web("GET /a?code=CANARY&CANARY&debug=1", ALLOWED);
    let ran =
        shop(rule, &[]).run(&format!("explain in.yaml --log-line '{line}' --format {format}"));
    let ran = ran.exits(0).prints("/a?code=<masked:").prints(">&debug=1").prints("rule 0 matches");
    assert!(!format!("{ran:?}").contains("CANARY"), "{ran:?}");
}

#[test]
fn a_new_network_policy_is_said_to_be_simulated() {
    let sandbox = shop(GET, &[from_web("GET /a", ALLOWED), inbound("GET /a", ALLOWED, "10.9.9.9")]);
    let policy = "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: fence}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {app: cron}}}]}]}}\n";
    sandbox.write("in.yaml", sandbox.read("in.yaml") + policy);
    sandbox.run("replay in.yaml --log access.log").prints("simulated: no rule of default/fence");
    let ran = sandbox.run("replay in.yaml --log access.log --format json");
    assert_eq!(
        requests(&ran),
        ["1 web: allow -> refused", "1 any-identity: allow -> unknown [identity]"]
    );
    assert_eq!(ran.json()["requests"][0]["simulated"], true);
}

#[test]
fn a_waypoints_line_meets_the_policies_of_its_service() {
    let cluster = "inbound-vip|8080|http|orders.default.svc.cluster.local";
    let tail = format!("{cluster} envoy://internal_client_address/ 10.96.0.2:8080 10.0.0.1:5000 -");
    let sandbox =
        shop(GET, &["GET /a", "PUT /a"].map(|request| line(request, ALLOWED, "-", &tail)));
    let objects = format!(
        "workloads: {{web: {{ip: 10.0.0.1}}, orders: {{}}}}
---
{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}}}}}
---
{{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {{name: waypoint}}, spec: {{gatewayClassName: istio-waypoint, listeners: [{{name: mesh, port: 15008, protocol: HBONE}}]}}}}
---
{{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {{name: p}}, spec: {{targetRefs: [{{group: '', kind: Service, name: orders}}], rules: [{{{GET}}}]}}}}
"
    );
    sandbox.write("in.yaml", &objects);
    let ran = sandbox.run("replay in.yaml --log access.log --format json");
    assert_eq!(requests(&ran), ["1 web: allow -> allow", "1 web: allow -> deny"]);

    let mesh = "mesh: {extensionProviders: [{name: login, envoyExtAuthzGrpc: {service: web.default.svc.cluster.local, port: 8080}}]}\n";
    let objects = objects.replace("rules:", "action: CUSTOM, provider: {name: login}, rules:");
    sandbox.write("in.yaml", mesh.to_owned() + &objects);
    let ran = sandbox.run("replay in.yaml --log access.log --format json");
    assert_eq!(requests(&ran), ["1 web: allow -> unknown [authorizer]", "1 web: allow -> allow"]);
}

#[rstest]
#[case::rewritten_on_its_way(vec![at_gateway(ALLOWED), behind_gateway(ALLOWED)], "/a", 0, "1 unmeshed: allow -> allow")]
#[case::its_route_wants_a_header(vec![at_gateway(ALLOWED)], "/a}, headers: {x-a: {exact: b}", 4, "1 unmeshed: allow -> unknown [header x-a]")]
#[case::its_route_is_gone(vec![at_gateway(ALLOWED)], "/other", 1, "1 unmeshed: allow -> no-route")]
#[case::it_has_one_now(
    vec![line("GET /a", "404 NR route_not_found", "203.0.113.9", "- - 10.0.0.3:8080 203.0.113.9:5000 -")],
    "/a",
    1,
    "1 unmeshed: no-route -> allow"
)]
fn a_gateways_request_takes_the_routes(
    #[case] log: Vec<String>,
    #[case] prefix: &str,
    #[case] code: i32,
    #[case] wanted: &str,
) {
    let sandbox = shop("to: [{operation: {paths: [/b]}}]", &log);
    let rule = format!(
        "{{match: [{{uri: {{prefix: {prefix}}}}}], rewrite: {{uri: /b}}, route: [{{destination: {{host: orders}}}}]}}"
    );
    let spec = format!("hosts: ['*'], gateways: [edge], http: [{rule}]");
    sandbox.write("route.yaml", format!("{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {{name: r}}, spec: {{{spec}}}}}"));
    let ran = sandbox.run("replay in.yaml route.yaml --log access.log --format json").exits(code);
    assert_eq!(requests(&ran), [wanted]);
}

#[test]
fn of_a_query_only_what_a_route_reads_is_explained() {
    let sandbox = shop(GET, &[]);
    let to = "route: [{destination: {host: orders}}]";
    let spec = format!(
        "hosts: [orders], http: [{{match: [{{queryParams: {{v: {{exact: '2'}}}}}}], {to}}}]"
    );
    sandbox.write("r.yaml", format!("{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {{name: r}}, spec: {{{spec}}}}}"));
    let line = from_web("GET /a?zz=CANARY&v=2", ALLOWED);
    let ran = sandbox.run(&format!("explain in.yaml r.yaml --log-line '{line}'")).exits(0);
    assert!(!format!("{:?}", ran.prints("path=/a?v=2\n")).contains("CANARY"));
}
