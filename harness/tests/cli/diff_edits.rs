//! An edit ends the proof of `diff` unless it is known to be modelled or to be irrelevant. Each row
//! changes `before` to `after`.

use rstest::rstest;

use crate::support::{Ran, Sandbox};

/// The words in capitals are where a row puts more fields.
const SHOP: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled, NAMESPACE_LABELS}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec: {template: {
    metadata: {labels: {app: orders, POD_LABELS}, annotations: {ANNOTATIONS}},
    spec: {containers: [{name: app, CONTAINER}], POD_SPEC}}, OWNER_SPEC}
---
{apiVersion: v1, kind: Service, metadata: {name: orders, namespace: shop}, spec: {selector: {app: orders}, ports: [{name: http, port: 80}], SERVICE}}
---
{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: p, namespace: shop, labels: {POLICY_LABELS}}, spec: {rules: [{to: [{operation: {paths: [/a]}}]}]}}
";
const PLACES: [&str; 8] = [
    "NAMESPACE_LABELS",
    "POD_LABELS",
    "ANNOTATIONS",
    "CONTAINER",
    "POD_SPEC",
    "OWNER_SPEC",
    "SERVICE",
    "POLICY_LABELS",
];
const ISTIO: &str = "networking.istio.io/v1";

fn shop(place: &str, fields: &str) -> String {
    PLACES.iter().fold(SHOP.replace(place, fields), |text, other| text.replace(other, ""))
}

fn object(api_version: &str, kind: &str, name: &str, fields: &str) -> String {
    let metadata = format!("metadata: {{name: {name}, namespace: shop}}");
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, {metadata}, {fields}}}\n")
}

fn beside(objects: &[String]) -> String {
    shop("SERVICE", "") + &objects.concat()
}

fn mesh(name: &str, settings: &str) -> String {
    object("v1", "ConfigMap", name, &format!("data: {{mesh: '{{{settings}}}'}}"))
}

fn istiod(fields: &str) -> String {
    let pod = format!(
        "metadata: {{labels: {{app: istiod, sidecar.istio.io/inject: 'false'}}}}, spec: {{containers: [{{name: discovery, {fields}}}]}}"
    );
    object("apps/v1", "Deployment", "istiod", &format!("spec: {{template: {{{pod}}}}}"))
}

fn network_policy(spec: &str) -> String {
    object("networking.k8s.io/v1", "NetworkPolicy", "n", &format!("spec: {{{spec}}}"))
}

fn envoy_filter(labels: &str) -> String {
    let patch = "{applyTo: HTTP_FILTER, patch: {operation: REMOVE}}";
    let spec =
        format!("spec: {{workloadSelector: {{labels: {{{labels}}}}}, configPatches: [{patch}]}}");
    object("networking.istio.io/v1alpha3", "EnvoyFilter", "f", &spec)
}

fn destination_rule(policy: &str) -> String {
    object(
        ISTIO,
        "DestinationRule",
        "d",
        &format!("spec: {{host: orders, trafficPolicy: {{{policy}}}}}"),
    )
}

fn diff(old: &str, new: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::with("old.yaml", old);
    sandbox.write("new.yaml", new);
    sandbox.run(&format!("diff old.yaml new.yaml --predict-only {flags}"))
}

#[rstest]
#[case::image(shop("CONTAINER", "image: 'app:before'"))]
#[case::resources_and_environment(shop(
    "CONTAINER",
    "resources: {limits: {cpu: before}}, env: [{name: A, value: before}]"
))]
#[case::replicas(shop("OWNER_SPEC", "replicas: before, strategy: {type: before}"))]
#[case::scheduling(shop("POD_SPEC", "nodeSelector: {a: before}, volumes: [{name: before}]"))]
#[case::checksum_and_proxy_size(shop(
    "ANNOTATIONS",
    "checksum/config: before, sidecar.istio.io/proxyCPU: before"
))]
#[case::proxy_threads(shop("ANNOTATIONS", "proxy.istio.io/config: 'concurrency: before'"))]
#[case::label_that_nothing_selects(shop("POD_LABELS", "version: before") + &network_policy("podSelector: {matchLabels: {app: orders}}"))]
#[case::label_with_other_values(shop("POD_LABELS", "debug: before") + &envoy_filter("debug: 'on'"))]
#[case::team_of_a_namespace(shop("NAMESPACE_LABELS", "team: before"))]
#[case::chart_of_a_policy(shop("POLICY_LABELS", "helm.sh/chart: before"))]
#[case::session_affinity(shop("SERVICE", "sessionAffinity: before"))]
#[case::config_map(beside(&[object("v1", "ConfigMap", "orders", "data: {a: before}"), network_policy("podSelector: {matchLabels: {app: orders}}")]))]
#[case::secret(beside(&[object("v1", "Secret", "db", "stringData: {a: before}")]))]
#[case::role(beside(&[object("rbac.authorization.k8s.io/v1", "Role", "before", "rules: []")]))]
#[case::status(beside(&[object(ISTIO, "VirtualService", "v", "spec: {}, status: {a: before}")]))]
#[case::load_balancing(beside(&[destination_rule("loadBalancer: {consistentHash: {httpHeaderName: before}}")]))]
#[case::access_log(beside(&[mesh("istio", "accessLogFile: before, defaultConfig: {tracing: {a: before}}")]))]
#[case::harmless_variable(beside(&[istiod("env: [{name: PILOT_TRACE_SAMPLING, value: before}]")]))]
fn the_proof_stands(#[case] old: String) {
    diff(&old, &old.replace("before", "after"), "")
        .exits(0)
        .prints("no verdict changes (exhaustive)");
}

#[rstest]
#[case::unknown_pod_field(
    shop("POD_SPEC", "runtimeClassName: before"),
    "Deployment shop/orders (spec.template.spec.runtimeClassName)"
)]
#[case::injection_template(
    shop("ANNOTATIONS", "inject.istio.io/templates: before"),
    "inject.istio.io/templates"
)]
#[case::proxy_setting(
    shop("ANNOTATIONS", "proxy.istio.io/config: 'discoveryAddress: before'"),
    "discoveryAddress"
)]
#[case::revision_of_a_policy(
    shop("POLICY_LABELS", "istio.io/rev: before"),
    "AuthorizationPolicy shop/p (metadata.labels.istio.io/rev)"
)]
#[case::revision_of_a_namespace(shop("NAMESPACE_LABELS", "istio.io/rev: before"), "Namespace shop")]
#[case::client_address(shop("SERVICE", "externalTrafficPolicy: before"), "externalTrafficPolicy")]
#[case::under_an_envoy_filter(shop("POD_LABELS", "debug: before") + &envoy_filter("debug: after"), "Deployment shop/orders (debug)")]
#[case::by_an_expression(
    shop("POD_LABELS", "tier: before") + &network_policy("podSelector: {matchExpressions: [{key: tier, operator: In, values: [a]}]}"),
    "Deployment shop/orders (tier)"
)]
#[case::discovery(
    shop("NAMESPACE_LABELS", "mesh: before") + &mesh("istio", "discoverySelectors: [{matchExpressions: [{key: mesh, operator: Exists}]}]"),
    "Namespace shop (mesh)"
)]
#[case::unknown_kind(beside(&[object("sailoperator.io/v1", "Istio", "i", "spec: {version: before}")]), "Istio shop/i (spec.version)")]
#[case::route(beside(&[object(ISTIO, "VirtualService", "v", "spec: {hosts: [orders], http: [{mirror: {host: before}, route: [{destination: {host: orders}}]}]}")]), "mirror.host")]
#[case::client_certificate(beside(&[destination_rule("tls: {mode: MUTUAL, credentialName: before}")]), "tls.credentialName")]
#[case::secret_that_a_gateway_trusts(
    beside(&[destination_rule("tls: {mode: MUTUAL, credentialName: ca}"), object("v1", "Secret", "ca", "stringData: {a: before}")]),
    "Secret shop/ca"
)]
#[case::root_certificate(beside(&[mesh("istio", "caCertificates: [{pem: before}]")]), "caCertificates.pem")]
#[case::mesh_config_of_another_revision(beside(&[mesh("istio", ""), mesh("istio-canary", "trustDomain: before")]), "ConfigMap shop/istio-canary")]
#[case::injector(beside(&[object("v1", "ConfigMap", "istio-sidecar-injector", "data: {config: 'template: before'}")]), "data.config.template")]
#[case::istiod_version(beside(&[istiod("image: 'pilot:before'")]), "containers.image")]
#[case::istiod_variable(beside(&[istiod("env: [{name: PILOT_NEW, value: before}]")]), "containers.env.value")]
#[case::service_without_pods(beside(&[object("v1", "Service", "db", "spec: {selector: {app: db}, ports: [{name: before, port: 1}]}")]), "no workload in the input: Service shop/db")]
#[case::namespace_without_pods(
    beside(&["---\n{apiVersion: v1, kind: Namespace, metadata: {name: far, labels: {istio-injection: before}}}".into()]),
    "no workload in the input: Namespace far"
)]
fn the_proof_ends(#[case] old: String, #[case] gap: &str) {
    diff(&old, &old, "").exits(0).prints("(exhaustive)");
    let ran = diff(&old, &old.replace("before", "after"), "").exits(4).prints(gap);
    let gaps = ran.stdout.lines().filter(|line| line.starts_with("sampled:"));
    assert!(!gaps.collect::<String>().contains("before"), "a value is printed:\n{}", ran.stdout);
}

#[rstest]
#[case::an_empty_rule_allows_all(beside(&[object("cilium.io/v2", "CiliumNetworkPolicy", "n", "spec: {endpointSelector: {}, ingress: []}")]), ("ingress: []", "ingress: [{}]"))]
#[case::the_proxys_user(shop("CONTAINER", "securityContext: {runAsUser: 1000}"), ("1000", "1337"))]
#[case::a_rule_under_an_unchanged_envoy_filter(beside(&[envoy_filter("app: orders")]), ("[/a]", "[/a, /a]"))]
fn a_small_edit_ends_the_proof(#[case] old: String, #[case] (before, after): (&str, &str)) {
    diff(&old, &old.replace(before, after), "").exits(4);
}

#[test]
fn an_ignored_object_is_no_gap() {
    let new = beside(&[envoy_filter("app: orders")]);
    diff(&beside(&[]), &new, "").exits(4).prints("EnvoyFilter shop/f");
    diff(&beside(&[]), &new, "--ignore EnvoyFilter/shop/f").exits(0).prints("(exhaustive)");
}

#[test]
fn a_change_outranks_a_gap() {
    let new = beside(&[envoy_filter("app: orders")]).replace("[/a]", "[/b]");
    diff(&beside(&[]), &new, "--allow-sampled").exits(1).prints("there may be more (sampled)");
}
