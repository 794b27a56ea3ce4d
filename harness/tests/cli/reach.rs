//! `meshverdict reach`.

use rstest::rstest;

use crate::support::{Ran, Sandbox};

const WEB: &str = "from: [{source: {principals: [cluster.local/ns/default/sa/web]}}]";
const MESH: &str = "from: [{source: {principals: ['*']}}]";

/// Each of `specs` is that of a policy on `orders`, which verifies the tokens of the issuer `id`.
fn shop(workloads: &str, specs: &[&str]) -> Sandbox {
    let object = |kind: &str, name: usize, spec: &str| {
        format!(
            "---\n{{apiVersion: security.istio.io/v1, kind: {kind}, metadata: {{name: p{name}}}, spec: {{selector: {{matchLabels: {{app: orders}}}}, {spec}}}}}\n"
        )
    };
    let policies: String = specs
        .iter()
        .enumerate()
        .map(|(index, spec)| object("AuthorizationPolicy", index, spec))
        .collect();
    let tokens = object("RequestAuthentication", 0, "jwtRules: [{issuer: id}]");
    Sandbox::with("in.yaml", format!("workloads: {{web: {{}}, {workloads}}}\n{tokens}{policies}"))
}

/// `FROM: WHEN` for each edge, all of which Envoy has confirmed.
fn edges(ran: &Ran) -> Vec<String> {
    let line = |edge: &serde_json::Value| {
        assert_eq!(edge["confirmed"], true, "{edge:#}");
        let [from, to, when] = ["from", "to", "when"].map(|key| edge[key].as_str().unwrap());
        let port = if to == "orders:8080" { String::new() } else { format!(" to {to}") };
        format!(
            "{from}{port}{}: {when}",
            edge["via"].as_str().map(|via| format!(" via {via}")).unwrap_or_default()
        )
    };
    ran.json()["edges"].as_array().unwrap().iter().map(line).collect()
}

#[rstest]
#[case::no_policy(&[], &["unmeshed: any request", "any-identity: any request"])]
#[case::nobody(&["action: ALLOW"], &[])]
#[case::a_workload(&[&*format!("rules: [{{{WEB}, to: [{{operation: {{methods: [GET], paths: ['/a/*']}}}}]}}]")], &["web: GET /a/*"])]
#[case::each_operation(
    &[&*format!("rules: [{{{WEB}, to: [{{operation: {{methods: [GET]}}}}, {{operation: {{paths: [/a]}}}}]}}]")],
    &["web: GET on any path", "web: any method on /a"]
)]
#[case::a_claim(
    &[&*format!("rules: [{{{MESH}, when: [{{key: 'request.auth.claims[groups]', values: [support]}}]}}]")],
    &["any-identity: any request, with a token whose groups include support"]
)]
#[case::not_repeated_for_a_workload(&[&*format!("rules: [{{{WEB}}}, {{{MESH}}}]")], &["any-identity: any request"])]
#[case::a_namespace_and_its_workloads(
    &["rules: [{from: [{source: {namespaces: [default]}}]}]"],
    &["default/*: any request", "web: any request", "orders: any request"]
)]
#[case::an_account_with_no_pod(&["rules: [{from: [{source: {serviceAccounts: [ops/cron]}}]}]"], &["ops/cron: any request"])]
#[case::less_a_deny(
    &[&*format!("rules: [{{{WEB}, to: [{{operation: {{methods: [GET, PUT]}}}}]}}]"), "action: DENY, rules: [{to: [{operation: {methods: [PUT]}}]}]"],
    &["web: GET on any path"]
)]
#[case::a_deny_for_some_callers(
    &[&*format!("rules: [{{{MESH}}}]"), "action: DENY, rules: [{from: [{source: {namespaces: [guests]}}], to: [{operation: {paths: [/admin]}}]}]"],
    &["any-identity: any request; except /admin, from the namespace guests"]
)]
#[case::a_secret_stays_masked(
    &[&*format!("rules: [{{{WEB}, when: [{{key: 'request.headers[x-api-key]', values: [not-a-token]}}]}}]")],
    &["web: any request, with the header x-api-key: <masked:ce6f>"]
)]
fn each_class_in_words(#[case] specs: &[&str], #[case] wanted: &[&str]) {
    let ran = shop("orders: {}", specs).run("reach in.yaml --to orders --format json").exits(0);
    assert_eq!(edges(&ran), wanted);
}

#[rstest]
#[case::exposed("--exposed", &["unmeshed: any method on /health", "unmeshed via edge:8080: any method on /health"])]
#[case::one_caller_in_full("--from web", &["web: any method on /health", "web: GET on any path", "web via edge:8080: any method on /health"])]
#[case::one_gateway("--via edge", &["unmeshed via edge:8080: any method on /health"])]
fn a_part_of_the_whole(#[case] flags: &str, #[case] wanted: &[&str]) {
    let rules = format!(
        "rules: [{{to: [{{operation: {{paths: [/health]}}}}]}}, {{{WEB}, to: [{{operation: {{methods: [GET]}}}}]}}]"
    );
    let ran = shop("orders: {}, edge: {kind: gateway}", &[&rules])
        .run(&format!("reach in.yaml --to orders:8080 {flags} --format json"))
        .exits(0);
    let (mut found, mut wanted) = (edges(&ran), wanted.to_vec());
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

#[test]
fn a_port_in_no_service_is_found() {
    let ran = shop("orders: {}", &["rules: [{to: [{operation: {ports: ['9090']}}]}]"])
        .run("reach in.yaml --to orders --format json");
    assert_eq!(edges(&ran.exits(0)), ["unmeshed to orders:9090: anything"]);
}

#[test]
fn what_is_not_modelled_ends_the_proof() {
    let sandbox = shop("orders: {}", &["action: ALLOW"]);
    sandbox.write("f.yaml", "{apiVersion: networking.istio.io/v1alpha3, kind: EnvoyFilter, metadata: {name: f}, spec: {configPatches: [{applyTo: HTTP_FILTER, patch: {operation: REMOVE}}]}}");
    sandbox
        .run("reach in.yaml f.yaml --to orders")
        .exits(4)
        .prints("sampled: EnvoyFilter default/f")
        .prints("there may be more");
}

#[test]
fn an_edge_that_envoy_does_not_confirm_is_loud() {
    let sandbox = shop("orders: {filters: open.yaml}", &["rules: [{}]"]);
    sandbox.write("open.yaml", super::generate::OPEN_FILTERS);
    sandbox.run("reach in.yaml --to orders").exits(4).prints("NOT CONFIRMED");
}

#[test]
fn users_text_stays_text_in_every_format() {
    let sandbox = shop(
        "orders: {}",
        &[&format!(
            "rules: [{{{WEB}, when: [{{key: 'request.headers[x-a]', values: ['<b>|\"']}}]}}]"
        )],
    );
    let run = |flags: &str| sandbox.run(&format!("reach in.yaml --to orders {flags}")).exits(0);
    run("--format csv").prints(r#""web","orders:8080","","false","any request, with the header x-a: <b>|""","default/p0","0""#);
    run("--format markdown --report-html r.html")
        .prints("&#60;b&#62;&#124;&#34;</code> | default/p0 rule 0");
    assert!(sandbox.read("r.html").contains("x-a: &lt;b&gt;|&quot;"));
}

#[rstest]
#[case::unknown_server("--to odrers", "did you mean `orders`?")]
#[case::unknown_port("--to orders:81", "no Service port 81")]
#[case::no_gateway("--via web", "is not a gateway")]
fn a_failure_leaves_no_earlier_page(#[case] flags: &str, #[case] message: &str) {
    let sandbox = shop("orders: {}", &[]);
    sandbox.run("reach in.yaml --predict-only --report-html r.html").exits(0);
    sandbox.run(&format!("reach in.yaml {flags} --report-html r.html")).exits(2).logs(message);
    assert!(sandbox.read("r.html").contains("did not finish"));
    sandbox
        .run("reach in.yaml --predict-only --report-html in.yaml")
        .exits(2)
        .logs("is left as it is");
}

#[rstest]
#[case::a_namespace("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}", &["default/*: any request"])]
#[case::a_pod("podSelector: {matchLabels: {app: web}}", &["web: any request"])]
#[case::every_pod("namespaceSelector: {}", &["any-identity: any request"])]
fn a_network_policy_narrows_the_callers(#[case] peer: &str, #[case] wanted: &[&str]) {
    let sandbox = shop("orders: {}", &[&format!("rules: [{{{MESH}}}]")]);
    let policy = format!(
        "---\n{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: p}}, spec: {{podSelector: {{}}, ingress: [{{from: [{{{peer}}}]}}]}}}}\n"
    );
    sandbox.write("in.yaml", sandbox.read("in.yaml") + &policy);
    assert_eq!(edges(&sandbox.run("reach in.yaml --to orders --format json").exits(0)), wanted);
}

#[rstest]
#[case::a_rewrite_is_undone("{match: [{uri: {prefix: /api/}}], rewrite: {uri: /}, TO}", &["GET /api/orders/*, for the host a.test"])]
#[case::less_an_earlier_route(
    "{match: [{uri: {prefix: /orders/old}}], directResponse: {status: 410}}, {TO}",
    &["GET /orders/* but not /orders/old*, for the host a.test"]
)]
#[case::by_a_header_and_a_parameter(
    "{match: [{headers: {x-a: {exact: b}}, queryParams: {v: {exact: '2'}}}], TO}",
    &["GET /orders/*, for the host a.test, with the header x-a: b, with the parameter v=2"]
)]
#[case::a_rewrite_that_cannot_be_undone(
    "{match: [{uri: {exact: /latest}}], rewrite: {uri: /orders/9}, TO}",
    &["GET /latest, for the host a.test, arriving as /orders/* at orders"]
)]
#[case::no_route_leads_there("{match: [{uri: {prefix: /other/}}], TO}", &[])]
fn through_a_gateways_routes(#[case] http: &str, #[case] wanted: &[&str]) {
    let rules = format!(
        "rules: [{{{MESH}, to: [{{operation: {{methods: [GET], paths: ['/orders/*']}}}}]}}]"
    );
    let sandbox = shop("orders: {}, edge: {kind: gateway}", &[&rules]);
    let spec = format!(
        "hosts: [a.test], gateways: [edge], http: [{}]",
        http.replace("TO", "route: [{destination: {host: orders}}]")
    );
    sandbox.write("r.yaml", format!("{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {{name: r}}, spec: {{{spec}}}}}"));
    let ran = sandbox.run("reach in.yaml r.yaml --exposed --to orders --format json").exits(0);
    assert_eq!(
        edges(&ran),
        Vec::from_iter(wanted.iter().map(|when| format!("unmeshed via edge:8080: {when}")))
    );
}

#[test]
fn a_call_that_a_sidecar_takes_past_the_gateway_is_no_edge_through_it() {
    let sandbox = shop(
        "orders: {}, edge: {kind: gateway, ports: {8080: http}}",
        &[&format!("rules: [{{{WEB}}}]")],
    );
    let spec =
        "hosts: [a.test], gateways: [edge], http: [{route: [{destination: {host: orders}}]}]";
    sandbox.write("r.yaml", format!("{{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {{name: r}}, spec: {{{spec}}}}}"));
    let ran = sandbox.run("reach in.yaml r.yaml --to orders --format json").exits(0);
    assert_eq!(edges(&ran), ["web: any request"]);
}
