//! The labels, annotations and proxy settings of pods and gateways, each beside its near miss.

use rstest::rstest;

use crate::support::Sandbox;

const DENY_ALL: &str = "action: DENY, rules: [{}]";

fn object(api: &str, kind: &str, name: &str, body: &str) -> String {
    format!("---\n{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}, {body}}}\n")
}

fn policy(spec: &str) -> String {
    object("security.istio.io/v1", "AuthorizationPolicy", "guard", &format!("spec: {{{spec}}}"))
}

fn service(name: &str, selector: &str, port: &str) -> String {
    object("v1", "Service", name, &format!("spec: {{selector: {{{selector}}}, ports: [{port}]}}"))
}

/// The Deployment `orders`, with an HTTP Service on 8080.
fn orders(annotations: &str) -> String {
    let metadata = format!("labels: {{app: orders}}, annotations: {{{annotations}}}");
    let spec = format!("spec: {{template: {{metadata: {{{metadata}}}}}}}");
    object("apps/v1", "Deployment", "orders", &spec)
        + &service("orders", "app: orders", "{name: http, port: 8080}")
}

/// Runs one request on Envoy. `outcome` is a verdict, or words of the reason why there is none.
fn check(head: &str, request: &str, objects: &str, outcome: &str) {
    let is_verdict = !outcome.contains(' ');
    let expected = if is_verdict { outcome } else { "allow" };
    let case = format!("{head}\nrequests: [{{{request}, expect: {expected}}}]\n{objects}");
    let ran = Sandbox::with("a.case.yaml", case).run("run a.case.yaml");
    let ran = ran.exits(if is_verdict { 0 } else { 2 });
    let output = format!("{}{}", ran.stdout, ran.stderr);
    assert!(is_verdict || output.contains(outcome), "{output}");
}

const VARIES: &str = "differs among the pods";

#[rstest]
#[case::only_pod("StatefulSet", "", "statefulset.kubernetes.io/pod-name: db-0", "deny")]
#[case::no_such_pod(
    "StatefulSet",
    "replicas: 2,",
    "statefulset.kubernetes.io/pod-name: db-2",
    "allow"
)]
#[case::one_of_two(
    "StatefulSet",
    "replicas: 2,",
    "statefulset.kubernetes.io/pod-name: db-1",
    VARIES
)]
#[case::first_ordinal(
    "StatefulSet",
    "ordinals: {start: 3},",
    "apps.kubernetes.io/pod-index: '3'",
    "deny"
)]
#[case::not_a_stateful_set("Deployment", "", "statefulset.kubernetes.io/pod-name: db-0", "allow")]
#[case::job("Job", "", "batch.kubernetes.io/job-name: db", "deny")]
#[case::manual_selector("Job", "manualSelector: true,", "job-name: db", "allow")]
#[case::template_hash("Deployment", "", "pod-template-hash: abc", VARIES)]
#[case::hash_of_another("Deployment", "", "pod-template-hash: abc, app: web", "allow")]
#[case::name_from_a_label("Deployment", "", "service.istio.io/canonical-name: store", "deny")]
#[case::not_the_owners_name("Deployment", "", "service.istio.io/canonical-name: db", "allow")]
#[case::no_version("Deployment", "", "service.istio.io/canonical-revision: latest", "deny")]
fn selectors_see_the_labels_of_the_running_pod(
    #[case] kind: &str,
    #[case] fields: &str,
    #[case] selector: &str,
    #[case] outcome: &str,
) {
    let api = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let spec = format!("spec: {{{fields} template: {{metadata: {{labels: {{app: store}}}}}}}}");
    let objects = object(api, kind, "db", &spec)
        + &policy(&format!("selector: {{matchLabels: {{{selector}}}}}, {DENY_ALL}"));
    check("", "from: unmeshed, to: 'db:8080', direct: true", &objects, outcome);
}

const OFF: &str = "mesh: {defaultConfig: {interceptionMode: NONE}}";

#[rstest]
#[case::tproxy("", "sidecar.istio.io/interceptionMode: TPROXY", "http1", "deny")]
#[case::off_in_proxy_config(
    "",
    "proxy.istio.io/config: 'interceptionMode: NONE'",
    "http1",
    "allow"
)]
#[case::on_for_one_pod(OFF, "sidecar.istio.io/interceptionMode: REDIRECT", "http1", "deny")]
#[case::proxyless("", "inject.istio.io/templates: grpc-simple", "http1", "allow")]
#[case::proxyless_grpc("", "inject.istio.io/templates: grpc-agent", "grpc", "the gRPC library")]
#[case::added_template("", "inject.istio.io/templates: 'sidecar, spire'", "http1", "deny")]
fn a_policy_guards_only_what_reaches_envoy(
    #[case] head: &str,
    #[case] annotations: &str,
    #[case] protocol: &str,
    #[case] outcome: &str,
) {
    let request = format!("from: unmeshed, to: orders, protocol: {protocol}");
    check(head, &request, &(orders(annotations) + &policy(DENY_ALL)), outcome);
}

#[rstest]
#[case::redirected("REDIRECT", "allow")]
#[case::not_redirected("NONE", "refused")]
fn a_caller_whose_traffic_is_not_redirected_sends_plaintext(
    #[case] mode: &str,
    #[case] outcome: &str,
) {
    let strict =
        object("security.istio.io/v1", "PeerAuthentication", "a", "spec: {mtls: {mode: STRICT}}");
    let objects = orders(&format!("sidecar.istio.io/interceptionMode: {mode}")) + &strict;
    check("workloads: {stock: {}}", "from: orders, to: stock", &objects, outcome);
}

#[test]
fn without_redirection_envoy_still_binds_the_ingress_ports() {
    let ingress = "spec: {ingress: [{port: {number: 8080, protocol: HTTP}, defaultEndpoint: '127.0.0.1:80'}]}";
    let objects =
        orders("") + &object("networking.istio.io/v1", "Sidecar", "a", ingress) + &policy(DENY_ALL);
    check(OFF, "from: unmeshed, to: orders", &objects, "deny");
}

/// The verdicts are for a forged header in plaintext, for one sent over mutual TLS, and for the
/// caller's real identity.
#[rstest]
#[case("SANITIZE", ["deny", "deny", "deny"])]
#[case("FORWARD_ONLY", ["deny", "allow", "deny"])]
#[case("APPEND_FORWARD", ["deny", "allow", "allow"])]
#[case("SANITIZE_SET", ["deny", "deny", "allow"])]
#[case("ALWAYS_FORWARD_ONLY", ["allow", "allow", "deny"])]
fn a_gateway_forwards_the_client_certificate_header_as_it_is_told(
    #[case] mode: &str,
    #[case] verdicts: [&str; 3],
) {
    let [plain, mutual, real] = verdicts;
    let forged = "path: /forged, headers: {x-forwarded-client-cert: forged}";
    let rule = |path, value| {
        let when =
            format!("{{key: 'request.headers[x-forwarded-client-cert]', values: ['{value}']}}");
        format!("{{to: [{{operation: {{paths: [{path}]}}}}], when: [{when}]}}")
    };
    let rules = [rule("/forged", "forged*"), rule("/real", "*/sa/web")].join(", ");
    let case = format!(
        "mesh: {{defaultConfig: {{gatewayTopology: {{forwardClientCertDetails: {mode}}}}}}}
workloads: {{door: {{kind: gateway, ports: {{80: http, 443: {{protocol: https, tls: MUTUAL}}}}}}}}
requests:
- {{from: unmeshed, to: 'door:80', {forged}, expect: {plain}}}
- {{from: shop/web, to: 'door:443', {forged}, expect: {mutual}}}
- {{from: shop/web, to: 'door:443', path: /real, expect: {real}}}
{}",
        policy(&format!("rules: [{rules}]"))
    );
    Sandbox::with("a.case.yaml", case).run("run a.case.yaml").exits(0);
}

#[rstest]
#[case::by_default("", "allow")]
#[case::removed("proxy.istio.io/config: 'proxyHeaders: {forwardedClientCert: SANITIZE}'", "deny")]
fn a_sidecar_may_be_told_not_to_name_the_caller(#[case] annotations: &str, #[case] outcome: &str) {
    let rules =
        "rules: [{when: [{key: 'request.headers[x-forwarded-client-cert]', values: ['*']}]}]";
    check("", "from: shop/web, to: orders", &(orders(annotations) + &policy(rules)), outcome);
}

#[rstest]
#[case::redirected("safe.example.test", "/", "answered")]
#[case::by_wildcard("A.safe.test:80", "/", "answered")]
#[case::denied_first("safe.example.test", "/admin", "deny")]
#[case::served("open.example.test", "/", "allow")]
fn a_redirected_host_is_answered_by_the_gateway(
    #[case] host: &str,
    #[case] path: &str,
    #[case] outcome: &str,
) {
    let port = "port: {number: 80, name: http, protocol: HTTP}";
    let servers = format!(
        "spec: {{servers: [{{{port}, hosts: [safe.example.test, './*.safe.test'], tls: {{httpsRedirect: true}}}}, \
         {{{port}, hosts: [open.example.test]}}]}}"
    );
    let objects = object("networking.istio.io/v1", "Gateway", "door", &servers)
        + &policy("action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]");
    let request = format!("from: unmeshed, via: door, to: orders, host: '{host}', path: {path}");
    check("workloads: {door: {kind: gateway}, orders: {}}", &request, &objects, outcome);
}

/// A rule on the method lets a request in only where the port is read as HTTP.
const READS: &str = "rules: [{to: [{operation: {methods: [GET]}}]}]";

#[rstest]
#[case::listed("198.51.100.10", "app: other", "deny")]
#[case::another_address("198.51.100.11", "app: other", "allow")]
#[case::also_selected("198.51.100.10", "app: orders", "allow")]
fn listed_endpoints_set_the_protocol_of_a_pod_that_no_service_selects(
    #[case] ip: &str,
    #[case] selector: &str,
    #[case] outcome: &str,
) {
    let subset = |port| format!("{{addresses: [{{ip: {ip}}}], ports: [{port}]}}");
    let ports = ["{name: http, port: 9001}", "{name: tcp, port: 9000}"];
    let subsets = format!("subsets: [{}]", ports.map(subset).join(", "));
    let objects =
        object("v1", "Pod", "orders, labels: {app: orders}", "status: {podIP: 198.51.100.10}")
            + &service("admin", selector, "{name: http, port: 80}")
            + &service("by-hand", "", "{name: http, port: 91}, {name: tcp, port: 90}")
            + &object("v1", "Endpoints", "by-hand", &subsets)
            + &policy(READS);
    check("", "from: unmeshed, to: 'orders:9000', direct: true, method: GET", &objects, outcome);
}

#[rstest]
#[case::older(", creationTimestamp: '2025-01-01T00:00:00Z'", "orders", "deny")]
#[case::of_unknown_age("", "orders", "no timestamp tells them apart")]
#[case::for_other_pods("", "web", "allow")]
fn a_service_entry_competes_with_a_service_for_a_port(
    #[case] created: &str,
    #[case] app: &str,
    #[case] outcome: &str,
) {
    let spec = format!(
        "spec: {{hosts: [z.example.test], ports: [{{number: 90, name: tcp, protocol: TCP, targetPort: 8080}}], \
         workloadSelector: {{labels: {{app: {app}}}}}}}"
    );
    let entry = object("networking.istio.io/v1", "ServiceEntry", &format!("a{created}"), &spec);
    check("", "from: unmeshed, to: orders", &(orders("") + &entry + &policy(READS)), outcome);
}
