//! Text output mentions an assumption only where it bears on the answers. JSON lists them all.

use rstest::rstest;

use crate::support::Sandbox;

const WEB: &str = "---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {labels: {app: web}}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
";

fn object(kind: &str, metadata: &str, spec: &str) -> String {
    let group = if kind.contains("Auth") { "security" } else { "networking" };
    let head = format!("apiVersion: {group}.istio.io/v1, kind: {kind}");
    format!("---\n{{{head}, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n")
}

fn with(kind: &str, metadata: &str, spec: &str) -> String {
    WEB.to_owned() + &object(kind, metadata, spec)
}

fn sandbox(request: &str, objects: &str) -> Sandbox {
    let case = format!(
        "workloads: {{edge.edge: {{kind: gateway}}, db.test: {{kind: external}}}}\nrequests: [{{from: a/b, {request}}}]\n{objects}"
    );
    Sandbox::with("a.case.yaml", case)
}

fn run(request: &str, objects: &str) -> crate::support::Ran {
    sandbox(request, objects).run("run . --predict-only")
}

fn allowing(source: &str) -> String {
    let spec = format!(
        "selector: {{matchLabels: {{app: web}}}}, rules: [{{from: [{{source: {{{source}}}}}]}}]"
    );
    with("AuthorizationPolicy", "name: p", &spec)
}

/// Each sentence is said of the first request and not of the second.
#[rstest]
#[case::injection(WEB.into(), ["web", "db.test"], "not in the input: web.default")]
#[case::trust_domain(allowing("principals: [corp.test/ns/a/sa/b]"), ["web", "edge"], "the trust domain")]
#[case::two_at_one_level(
    with("PeerAuthentication", "name: a", "") + &object("PeerAuthentication", "name: b", ""),
    ["web", "edge"],
    "by name): default/b"
)]
#[case::entry_with_addresses(
    with("ServiceEntry", "name: e", "hosts: [a.test], addresses: [10.0.0.0/8]"),
    ["db.test", "web"],
    "entry names it: db.test"
)]
#[case::entry_for_pods(
    with("ServiceEntry", "name: e", "hosts: [a.test], workloadSelector: {}"),
    ["web", "edge"],
    "leads to pods: default/e"
)]
#[case::selects_nothing_beside_a_declared_workload(
    with("AuthorizationPolicy", "name: p, namespace: edge", "selector: {matchLabels: {app: typo}}"),
    ["edge", "web"],
    "selects no workload: edge/p"
)]
fn a_note_is_shown_only_beside_the_answers_that_it_bears_on(
    #[case] objects: String,
    #[case] targets: [&str; 2],
    #[case] sentence: &str,
) {
    let [bearing, other] = targets.map(|to| run(&format!("to: {to}"), &objects).predicts().stdout);
    assert!(bearing.contains(sentence), "{bearing}");
    assert!(!other.contains(sentence), "{other}");
}

#[rstest]
#[case::any_trust_domain(allowing("principals: [cluster.local/ns/a/sa/b]"), "the trust domain")]
#[case::filter_elsewhere(
    with("EnvoyFilter", "name: f, namespace: other", "configPatches: [{applyTo: LISTENER}]").replace("istio.io/v1,", "istio.io/v1alpha3,"),
    "EnvoyFilter"
)]
#[case::selects_nothing(
    with("AuthorizationPolicy", "name: p", "selector: {matchLabels: {app: gone}}"),
    "selects no workload"
)]
fn what_cannot_change_a_verdict_is_only_in_the_json(
    #[case] objects: String,
    #[case] sentence: &str,
) {
    let sandbox = sandbox("to: web", &objects);
    let text = sandbox.run("run . --predict-only --report-json r.json").predicts().stdout;
    assert!(!text.contains(sentence), "{text}");
    assert!(sandbox.read("r.json").contains(sentence));
}

#[rstest]
#[case::host_without_namespace(
    with("Sidecar", "name: s", "egress: [{hosts: [web]}]"),
    "NAMESPACE/HOST"
)]
#[case::tls_too_far_left(with("DestinationRule", "name: r", "host: web, tls: {}"), "`tls`")]
fn a_setting_that_would_be_lost_is_refused(#[case] objects: String, #[case] message: &str) {
    run("to: web", &objects).exits(2).logs(message);
}

#[rstest]
fn the_trust_domain_is_mentioned_only_if_a_rule_depends_on_it(
    #[values("lint new.yaml", "diff old.yaml new.yaml --predict-only")] command: &str,
    #[values("cluster.local", "corp.test")] domain: &str,
) {
    let sandbox = Sandbox::with("old.yaml", WEB);
    sandbox.write("new.yaml", allowing(&format!("principals: [{domain}/ns/a/sa/b]")));
    let text = sandbox.run(command).stdout;
    assert_eq!(text.contains("assumed: the trust domain"), domain == "corp.test", "{text}");
    assert!(
        sandbox.run(&format!("{command} --format json")).stdout.contains("the trust domain is")
    );
}

/// Each row has a value that istiod rejects, and one near it that it takes.
#[rstest]
#[case::alias("trustDomainAliases: [VALUE]", "a_b.test", "A-b.test.")]
#[case::connect_timeout("connectTimeout: VALUE", "61m", "1h")]
#[case::no_connect_timeout("connectTimeout: VALUE", "0s", "1ms")]
#[case::detection_timeout("protocolDetectionTimeout: VALUE", "1500us", "0s")]
#[case::curves("meshMTLS: {VALUE: [P-256]}", "ecdhCurves", "cipherSuites")]
#[case::local_host("serviceSettings: [{hosts: [VALUE]}]", "'a.*.test'", "'*.a.test'")]
#[case::weights("localityLbSetting: {distribute: [{from: a, to: {a: 80, b: VALUE}}]}", "10", "20")]
#[case::failover("localityLbSetting: {failover: [{from: a, to: VALUE}]}", "a", "b")]
#[case::drain("defaultConfig: {drain_duration: VALUE}", "1.5s", "1m")]
#[case::status_port("defaultConfig: {statusPort: VALUE}", "0", "15020")]
#[case::collector(
    "defaultConfig: {tracing: {zipkin: {address: 'VALUE'}}}",
    "zipkin",
    "$(HOST_IP):9411"
)]
fn an_invalid_value_voids_the_mesh_config_and_the_run_says_so(
    #[case] setting: &str,
    #[case] invalid: &str,
    #[case] valid: &str,
) {
    let sandbox = Sandbox::new();
    for (value, verdict) in [(invalid, "allow"), (valid, "refused")] {
        let setting = setting.replace("VALUE", value);
        let case = format!(
            "mesh: {{outboundTrafficPolicy: {{mode: REGISTRY_ONLY}}, {setting}}}\n\
             workloads: {{a.test: {{kind: external}}}}\n\
             requests: [{{from: shop/web, to: a.test, expect: {verdict}}}]"
        );
        sandbox.write("a.case.yaml", case);
        let ran = sandbox.run("run a.case.yaml --predict-only").exits(0);
        assert_eq!(ran.stdout.contains("ignored: THE WHOLE MESH CONFIG"), value == invalid);
    }
}
