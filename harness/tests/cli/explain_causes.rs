//! The causes that `explain` names.

use rstest::rstest;

use crate::support::Sandbox;

const WORKLOADS: &str = "workloads: {web: {}, orders: {}, old: {kind: unmeshed}}\n";

fn object(kind: &str, name: &str, spec: &str) -> String {
    let group = if ["DestinationRule", "Gateway", "VirtualService"].contains(&kind) {
        "networking"
    } else {
        "security"
    };
    format!(
        "---\n{{apiVersion: {group}.istio.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
    )
}

fn on(app: &str, spec: &str) -> String {
    object(
        "AuthorizationPolicy",
        "p",
        &format!("selector: {{matchLabels: {{app: {app}}}}}, {spec}"),
    )
}

fn denying(app: &str, operation: &str) -> String {
    on(app, &format!("action: DENY, rules: [{{to: [{{operation: {{{operation}}}}}]}}]"))
}

fn strict() -> String {
    object("PeerAuthentication", "all", "mtls: {mode: STRICT}")
}

fn own_mode(fields: &str) -> String {
    object(
        "PeerAuthentication",
        "own",
        &format!("selector: {{matchLabels: {{app: orders}}}}, {fields}"),
    )
}

const FROM_WEB: &str = "rules: [{from: [{source: {namespaces: [default]}}]}]";

#[rstest]
#[case::inherited_mode(strict() + &own_mode("mtls: {mode: UNSET}"), "--from old", &["STRICT, by PeerAuthentication default/all (in.yaml:3)", "old has no sidecar"])]
#[case::mode_of_the_port(
    strict() + &own_mode("portLevelMtls: {8080: {mode: DISABLE}}") + &on("orders", FROM_WEB),
    "--from web",
    &["DISABLE, by PeerAuthentication default/own (in.yaml:5)"]
)]
#[case::default_mode(on("orders", FROM_WEB), "--from unmeshed", &["PERMISSIVE, because no PeerAuthentication"])]
#[case::destination_rule(
    strict() + &object("DestinationRule", "plain", "host: orders, trafficPolicy: {tls: {mode: DISABLE}}"),
    "--from web",
    &["STRICT", "by DestinationRule default/plain (in.yaml:5)"]
)]
#[case::mtls_is_no_cause(strict() + &on("orders", FROM_WEB), "--from web", &[])]
#[case::normalized(denying("orders", "paths: [/a]"), "--from web --path /x/../a", &["BASE, turns `/x/../a` into `/a`"])]
#[case::not_normalized(denying("orders", "paths: [/a]"), "--from web --path //a", &["gives rules `//a`, which a server may read as `/a`"])]
#[case::no_rule_reads_the_path(denying("orders", "methods: [PUT]"), "--from web --path //a", &[])]
#[case::query(denying("orders", "paths: ['/a?b']"), "--from web --path /a?b", &["the query is dropped"])]
#[case::host_on_the_caller(denying("web", "hosts: ['orders*']"), "--from web", &["default/p (in.yaml:3) selects the caller"])]
#[case::path_on_the_caller(denying("web", "paths: [/a]"), "--from web --path /a", &["selects the caller"])]
#[case::the_callers_own_business(denying("web", "paths: [/b], hosts: ['web*']"), "--from web --path /a", &[])]
fn a_cause_is_named(#[case] objects: String, #[case] flags: &str, #[case] wanted: &[&str]) {
    let sandbox = Sandbox::with("in.yaml", format!("{WORKLOADS}{objects}"));
    let text = sandbox.run(&format!("explain in.yaml --to orders {flags}")).exits(0).stdout;
    let causes: Vec<_> = text.lines().filter(|line| line.starts_with("  cause: ")).collect();
    assert_eq!(causes.len(), wanted.len(), "{text}");
    assert!(causes.iter().zip(wanted).all(|(cause, wanted)| cause.contains(wanted)), "{text}");
}

#[test]
fn a_server_name_is_set_against_the_servers_hosts() {
    let server = "{port: {number: 443, name: https, protocol: HTTPS}, hosts: [a.test], tls: {mode: SIMPLE, credentialName: a}}";
    let gateway = object("Gateway", "g", &format!("selector: {{app: edge}}, servers: [{server}]"));
    let sandbox =
        Sandbox::with("in.yaml", format!("workloads: {{edge: {{kind: gateway}}}}\n{gateway}"));
    let ran = sandbox
        .run("explain in.yaml --from unmeshed --to edge:443 --host a.test --sni b.test")
        .exits(0);
    ran.prints("cause: the handshake has the server name `b.test`, and the servers on that port have only `a.test`");
}

#[test]
fn a_negated_star_wants_nothing() {
    let policy =
        on("orders", "rules: [{when: [{key: 'request.headers[x-user]', notValues: ['*']}]}]");
    let sandbox = Sandbox::with("in.yaml", format!("{WORKLOADS}{policy}"));
    sandbox
        .run("explain in.yaml --from web --to orders -H 'x-user: ann'")
        .exits(0)
        .prints(r#"sent "ann", must be absent"#);
}

#[rstest]
#[case::the_servers_host("--from web", true)]
#[case::the_gateways_host("--from web --host a.test", false)]
#[case::no_sidecar("--from unmeshed", false)]
fn a_call_that_goes_around_its_gateway_says_so(#[case] flags: &str, #[case] wanted: bool) {
    let spec =
        "hosts: [a.test], gateways: [edge], http: [{route: [{destination: {host: orders}}]}]";
    let route = object("VirtualService", "r", spec);
    let workloads = "workloads: {web: {}, orders: {}, edge: {kind: gateway, ports: {8080: http}}}";
    let sandbox = Sandbox::with("in.yaml", format!("{workloads}\n{route}"));
    let text =
        sandbox.run(&format!("explain in.yaml --to orders --via edge {flags}")).exits(0).stdout;
    assert_eq!(text.contains("cause: the request never crosses edge:8080"), wanted, "{text}");
}
