//! What is not modelled stops exactly the probes that it could change.

use rstest::rstest;

use crate::support::Sandbox;
use crate::support::cases::list;

pub const MESH: &str = "
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: store, labels: {istio-injection: enabled}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {metadata: {labels: {app: web}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: orders, namespace: shop}, spec: {template: {metadata: {labels: {app: orders}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: stock, namespace: store}, spec: {template: {metadata: {labels: {app: stock}}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: orders, namespace: shop}, spec: {selector: {app: orders}, ports: [{name: http, port: 80}, {name: tcp, port: 5432}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: stock, namespace: store}, spec: {selector: {app: stock}, ports: [{name: http, port: 80}]}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: shop}
spec: {action: DENY, rules: [{to: [{operation: {ports: ['80'], paths: ['/admin*']}}]}]}
";

/// The names that the tables give the case's probes, in order.
const PROBES: [&str; 6] = ["cart", "denied", "tcp", "stock", "outsider", "gateway"];
const CASE: &str = "
workloads: {edge.edge: {kind: gateway}}
requests:
- {from: web, to: 'orders:80', path: /cart, expect: allow}
- {from: web, to: 'orders:80', path: /admin, expect: deny}
- {from: web, to: 'orders:5432', expect: allow}
- {from: web, to: stock, expect: allow}
- {from: unmeshed, to: stock, expect: allow}
- {from: unmeshed, via: edge, to: stock, expect: allow}
";
const ALL: &str = "cart denied tcp stock outsider gateway";

pub fn object(api: &str, kind: &str, namespace: &str, body: &str) -> String {
    let metadata = format!("metadata: {{name: x, namespace: {namespace}}}");
    format!("---\n{{apiVersion: {api}, kind: {kind}, {metadata}, {body}}}\n")
}

fn envoy_filter(namespace: &str, selector: &str, patch: &str) -> String {
    let spec =
        format!("spec: {{workloadSelector: {{labels: {{{selector}}}}}, configPatches: [{patch}]}}");
    object("networking.istio.io/v1alpha3", "EnvoyFilter", namespace, &spec)
}

fn on_port(target: &str, port: u16, operation: &str) -> String {
    let matches = format!("{{context: SIDECAR_INBOUND, listener: {{portNumber: {port}}}}}");
    let patch =
        format!("{{applyTo: {target}, match: {matches}, patch: {{operation: {operation}}}}}");
    envoy_filter("shop", "", &patch)
}

fn injector_values(proxy: &str) -> String {
    injector(&format!("{{}}', values: '{{global: {{proxy: {{{proxy}}}}}}}"))
}

fn webhook(namespace_selector: &str) -> String {
    let webhook =
        format!("{{name: sidecar-injector.istio.io, namespaceSelector: {namespace_selector}}}");
    let api = "admissionregistration.k8s.io/v1";
    object(api, "MutatingWebhookConfiguration", "default", &format!("webhooks: [{webhook}]"))
}

fn inbound_lua() -> String {
    envoy_filter("shop", "", "{applyTo: HTTP_FILTER, match: {context: SIDECAR_INBOUND}}")
}

fn wasm(spec: &str) -> String {
    let spec = format!("spec: {{selector: {{matchLabels: {{app: orders}}}}, {spec}}}");
    object("extensions.istio.io/v1alpha1", "WasmPlugin", "shop", &spec)
}

fn cilium(app: &str, direction: &str) -> String {
    let spec =
        format!("spec: {{endpointSelector: {{matchLabels: {{app: {app}}}}}, {direction}: [{{}}]}}");
    object("cilium.io/v2", "CiliumNetworkPolicy", "shop", &spec)
}

fn istiod(name: &str, value: &str) -> String {
    let container = format!(
        "{{name: discovery, image: 'pilot:1.30.3', env: [{{name: {name}, value: '{value}'}}]}}"
    );
    let spec = format!(
        "spec: {{template: {{metadata: {{labels: {{app: istiod}}}}, spec: {{containers: [{container}]}}}}}}"
    );
    object("apps/v1", "Deployment", "istio-system", &spec)
}

fn injector(config: &str) -> String {
    object("v1", "ConfigMap", "istio-system", &format!("data: {{config: '{config}'}}"))
        .replace("name: x", "name: istio-sidecar-injector")
}

/// Two PeerAuthentications for all of `store`.
fn rivals(modes: [&str; 2], timestamp: &str) -> String {
    let one = |(name, mode): (&str, &str)| {
        let spec = format!("spec: {{mtls: {{mode: {mode}}}}}");
        object("security.istio.io/v1", "PeerAuthentication", "store", &spec)
            .replace("name: x", &format!("name: {name}{timestamp}"))
    };
    ["a", "b"].into_iter().zip(modes).map(one).collect()
}

fn of_revision(revision: &str) -> String {
    let spec = "spec: {action: DENY, rules: [{from: [{source: {notPrincipals: ['*']}}]}]}";
    object("security.istio.io/v1", "AuthorizationPolicy", "store", spec)
        .replace("name: x", &format!("name: x, labels: {{istio.io/rev: {revision}}}"))
}

fn annotated_deny(annotation: &str) -> String {
    of_revision("default")
        .replace("labels: {istio.io/rev: default}", &format!("annotations: {{{annotation}}}"))
}

fn mesh_config(settings: &str) -> String {
    object("v1", "ConfigMap", "istio-system", &format!("data: {{mesh: '{{{settings}}}'}}"))
        .replace("name: x", "name: istio")
}

fn discovering(names: &str) -> String {
    mesh_config(&format!(
        "discoverySelectors: [{{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: In, values: [{names}]}}]}}]"
    ))
}

/// A Sidecar in `shop` with a listener for port 80 of `orders`, and one for all ports of `hosts`.
fn egress_listeners(protocol: &str, hosts: &str) -> String {
    let own = format!("{{port: {{number: 80, name: a, protocol: {protocol}}}, hosts: ['./*']}}");
    let spec = format!("spec: {{egress: [{own}, {{hosts: ['{hosts}']}}]}}");
    object("networking.istio.io/v1", "Sidecar", "shop", &spec)
}

/// A Gateway whose port has a TLS server for `a/a.test`, and then another.
fn after_tls_server(protocol: &str, host: &str) -> String {
    let server = |name: &str, protocol: &str, host: &str| {
        let tls = if protocol == "HTTPS" { ", tls: {mode: SIMPLE, credentialName: a}" } else { "" };
        format!(
            "{{port: {{number: 443, name: {name}, protocol: {protocol}}}, hosts: [{host}]{tls}}}"
        )
    };
    let servers = [server("a", "HTTPS", "a/a.test"), server("b", protocol, host)].join(", ");
    object("networking.istio.io/v1", "Gateway", "edge", &format!("spec: {{servers: [{servers}]}}"))
}

/// The sidecars of `store` ask `orders`, which denies the path `/admin`.
/// With a JWT rule there, what the authorizer's sidecar does with a check is not modelled.
fn asking_orders(path_prefix: &str) -> String {
    let service =
        format!("service: orders.shop.svc.cluster.local, port: 80, pathPrefix: {path_prefix}");
    let rules = "spec: {action: CUSTOM, provider: {name: p}, rules: [{}]}";
    mesh_config(&format!("extensionProviders: [{{name: p, envoyExtAuthzHttp: {{{service}}}}}]"))
        + &object("security.istio.io/v1", "AuthorizationPolicy", "store", rules)
        + &object(
            "security.istio.io/v1",
            "RequestAuthentication",
            "shop",
            "spec: {jwtRules: [{issuer: a.test}]}",
        )
}

fn helm_release(chart: &str, values: &str) -> String {
    let spec = format!("spec: {{chart: {{spec: {{chart: {chart}}}}}, values: {{{values}}}}}");
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "istio-system", &spec)
}

fn sandbox(objects: &str) -> Sandbox {
    let sandbox = Sandbox::with("a.case.yaml", format!("include: mesh.yaml{CASE}"));
    sandbox.write("mesh.yaml", format!("{MESH}{objects}"));
    sandbox
}

#[rstest]
#[case::nothing(String::new(), "")]
#[case::filter_everywhere(envoy_filter("istio-system", "", "{applyTo: LISTENER}"), ALL)]
#[case::filter_with_no_patch(envoy_filter("istio-system", "", ""), "")]
#[case::filter_in_another_namespace(envoy_filter("other", "", "{applyTo: LISTENER}"), "")]
#[case::filter_for_one_server(
    envoy_filter("istio-system", "app: stock", "{applyTo: LISTENER}"),
    "stock outsider gateway"
)]
#[case::filter_for_a_caller(
    envoy_filter("shop", "app: web", "{applyTo: CLUSTER}"),
    "cart denied tcp stock"
)]
#[case::inbound_filter_on_a_caller(
    envoy_filter("shop", "app: web", "{match: {context: SIDECAR_INBOUND}}"),
    ""
)]
#[case::http_filter(inbound_lua(), "cart denied")]
#[case::filter_on_one_port(on_port("NETWORK_FILTER", 5432, "INSERT_FIRST"), "tcp")]
#[case::filter_on_an_unused_port(on_port("LISTENER", 9, "MERGE"), "")]
#[case::filter_on_the_virtual_listener(on_port("LISTENER", 15006, "MERGE"), "cart denied tcp")]
#[case::listener_filter_is_for_all_ports(
    on_port("LISTENER_FILTER", 9, "REMOVE"),
    "cart denied tcp"
)]
#[case::added_chain_is_for_all_ports(on_port("FILTER_CHAIN", 9, "ADD"), "cart denied tcp")]
#[case::cluster_patch_has_no_listener(on_port("CLUSTER", 9, "MERGE"), "cart denied tcp")]
#[case::injector_excludes_a_port(injector_values("excludeInboundPorts: 5432"), "tcp")]
#[case::injector_excludes_calls(injector_values("excludeOutboundPorts: 80"), "cart denied stock")]
#[case::injector_has_its_defaults(injector_values("excludeInboundPorts: 15020"), "")]
#[case::injector_has_another_template(injector("{defaultTemplates: [mine]}"), ALL)]
#[case::webhook_skips_a_namespace(
    webhook("{matchLabels: {kubernetes.io/metadata.name: store}}"),
    "cart denied tcp stock"
)]
#[case::stock_webhook(webhook("{matchLabels: {istio-injection: enabled}}"), "")]
#[case::policy_of_gke(
    object(
        "networking.gke.io/v1alpha1",
        "FQDNNetworkPolicy",
        "shop",
        "spec: {podSelector: {matchLabels: {app: web}}, egress: [{}]}"
    ),
    "cart tcp stock"
)]
#[case::policy_of_eks(
    object(
        "networking.k8s.aws/v1alpha1",
        "ApplicationNetworkPolicy",
        "shop",
        "spec: {podSelector: {matchLabels: {app: orders}}, policyTypes: [Ingress]}"
    ),
    "cart tcp"
)]
#[case::proxy_header(
    object(
        "networking.istio.io/v1",
        "DestinationRule",
        "store",
        "spec: {host: stock, trafficPolicy: {proxyProtocol: {}}}"
    ),
    "stock gateway"
)]
#[case::filter_for_gateways(
    envoy_filter("istio-system", "", "{match: {context: GATEWAY}}"),
    "gateway"
)]
#[case::plugin_before_authorization(wasm("phase: AUTHN"), "cart denied")]
#[case::plugin_after_authorization(wasm("phase: STATS"), "cart")]
#[case::plugin_for_outbound_calls(wasm("match: [{mode: CLIENT}]"), "")]
#[case::another_cni_spoils_no_denial(cilium("orders", "ingress"), "cart tcp")]
#[case::another_cni_at_the_caller(cilium("web", "egress"), "cart tcp stock")]
#[case::another_cni_in_the_other_direction(cilium("web", "ingress"), "")]
#[case::istiod_variable(istiod("PILOT_SKIP_VALIDATE_TRUST_DOMAIN", "true"), ALL)]
#[case::istiod_variable_at_its_default(istiod("PILOT_SKIP_VALIDATE_TRUST_DOMAIN", "false"), "")]
#[case::harmless_istiod_variable(istiod("PILOT_TRACE_SAMPLING", "5"), "")]
#[case::injector_skips_a_pod(
    injector("{neverInjectSelector: [{matchLabels: {app: orders}}]}"),
    "cart denied tcp"
)]
#[case::stock_injector(injector("{policy: enabled, neverInjectSelector: []}"), "")]
#[case::order_decides(rivals(["PERMISSIVE", "STRICT"], ""), "outsider")]
#[case::order_makes_no_difference(rivals(["PERMISSIVE", "PERMISSIVE"], ""), "")]
#[case::equal_timestamps_go_by_name(rivals(["PERMISSIVE", "STRICT"], ", creationTimestamp: '2026-01-01T00:00:00Z'"), "")]
#[case::policy_of_another_revision(of_revision("canary"), "outsider")]
#[case::policy_of_the_pods_revision(of_revision("default"), "")]
#[case::test_hook(annotated_deny("helm.sh/hook: test"), "outsider")]
#[case::hook_that_stays(annotated_deny("helm.sh/hook: 'pre-install,pre-upgrade'"), "")]
#[case::hook_that_is_deleted(
    annotated_deny("helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"),
    "outsider"
)]
#[case::skipped_by_argo(annotated_deny("argocd.argoproj.io/hook: Skip"), "outsider")]
#[case::all_discovered(discovering("shop, store, edge"), "")]
#[case::one_namespace_undiscovered(discovering("shop, edge"), "")]
#[case::egress_listeners_of_http(egress_listeners("HTTP", "*/*"), "")]
#[case::egress_listeners_on_one_port(egress_listeners("TCP", "*/*"), "cart denied stock")]
#[case::egress_listeners_apart(egress_listeners("TCP", "other/*"), "")]
#[case::plaintext_after_tls(after_tls_server("HTTP", "b.test"), "gateway")]
#[case::one_name_in_two_namespaces(after_tls_server("HTTPS", "b/a.test"), "gateway")]
#[case::one_host_twice(after_tls_server("HTTPS", "a/a.test"), "")]
#[case::gateway_undiscovered(discovering("shop, store"), "gateway")]
#[case::labels_of_a_namespace_unknown(
    mesh_config("discoverySelectors: [{matchLabels: {istio-injection: enabled}}]"),
    "gateway"
)]
#[case::authorizer_denies_the_check(asking_orders("/admin"), "stock outsider gateway")]
#[case::authorizer_takes_the_check(asking_orders("/check"), "")]
#[case::passthrough_balancer(
    object(
        "networking.istio.io/v1",
        "DestinationRule",
        "store",
        "spec: {host: stock, trafficPolicy: {loadBalancer: {simple: PASSTHROUGH}}}"
    ),
    "gateway"
)]
#[case::tunnel(
    object(
        "networking.istio.io/v1",
        "DestinationRule",
        "store",
        "spec: {host: stock, trafficPolicy: {tunnel: {targetHost: a.test, targetPort: 80}}}"
    ),
    "stock gateway"
)]
#[case::release_with_a_trust_domain(
    helm_release("istiod", "meshConfig: {trustDomain: a.test}"),
    ALL
)]
#[case::release_with_replicas(helm_release("istiod", "replicaCount: 2"), "")]
#[case::release_of_another_chart(helm_release("redis", "meshConfig: {trustDomain: a.test}"), "")]
#[case::another_operators_mesh(
    object("maistra.io/v2", "ServiceMeshControlPlane", "istio-system", "spec: {}"),
    ALL
)]
#[case::another_operators_policy(
    object("kuadrant.io/v1", "AuthPolicy", "edge", "spec: {}"),
    "gateway"
)]
#[case::interception_by_variable(
    object(
        "networking.istio.io/v1beta1",
        "ProxyConfig",
        "store",
        "spec: {environmentVariables: {ISTIO_META_INTERCEPTION_MODE: NONE}}"
    ),
    "stock outsider gateway"
)]
fn only_the_probes_that_it_could_change_are_unsupported(
    #[case] objects: String,
    #[case] expected: &str,
) {
    let ran = sandbox(&objects).run("run a.case.yaml --predict-only --format json");
    let report = ran.json();
    let probes = list(&report["runs"][0]["cases"][0]["probes"]);
    assert_eq!(probes.len(), PROBES.len(), "{report}");
    let unsupported =
        PROBES.iter().zip(probes).filter(|(_, probe)| probe["error"]["kind"] == "unsupported");
    assert_eq!(Vec::from_iter(unsupported.map(|(name, _)| *name)).join(" "), expected);
    if !expected.is_empty() {
        ran.exits(2);
    }
}

#[test]
fn the_other_probes_still_run_and_no_report_is_green() {
    let sandbox = sandbox(&inbound_lua());
    let ran = sandbox.run("run a.case.yaml --report-json r.json --report-junit r.xml").exits(2);
    let ran = ran.prints("path=/cart, and 1 other probe").prints("`ignore: [EnvoyFilter/shop/x]`");
    assert_eq!(ran.stdout.matches("unsupported: EnvoyFilter shop/x (mesh.yaml:").count(), 1);

    let report: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let probes = list(&report["runs"][0]["cases"][0]["probes"]);
    let observed = Vec::from_iter(probes.iter().map(|probe| probe["observed"].is_object()));
    assert_eq!(observed, [false, false, true, true, true, true]);
    assert_eq!(report["ok"], false);
    assert!(sandbox.read("r.xml").contains("<error "));
}

#[rstest]
#[case::kind("EnvoyFilter", 0)]
#[case::object("EnvoyFilter/shop/x", 0)]
#[case::another_name("EnvoyFilter/shop/y", 2)]
#[case::another_namespace("EnvoyFilter/store/x", 2)]
#[case::another_kind("WasmPlugin", 2)]
#[case::no_kind("shop/x", 2)]
fn ignore_leaves_out_what_it_names(#[case] name: &str, #[case] code: i32) {
    let sandbox = sandbox(&inbound_lua());
    sandbox.write("b.case.yaml", format!("ignore: [{name}]\ninclude: mesh.yaml{CASE}"));
    let by_key = sandbox.run("run b.case.yaml --predict-only").exits(code);
    sandbox.run(&format!("run a.case.yaml --predict-only --ignore {name}")).exits(code);
    let said = by_key.stdout.contains("left out by `ignore`: EnvoyFilter/shop/x");
    assert_eq!(said, code == 0);
}

#[test]
fn explain_gives_no_verdict_for_an_unsupported_request() {
    let sandbox = sandbox(&inbound_lua());
    let explain =
        |flags: &str| sandbox.run(&format!("explain mesh.yaml --predict-only --from web {flags}"));
    assert_eq!(explain("--to orders:80").exits(2).logs("--ignore EnvoyFilter/shop/x").stdout, "");
    assert!(explain("--to orders:80 --format json").exits(2).json()["explanation"].is_null());
    explain("--to orders:80 --ignore EnvoyFilter").exits(0);
    assert!(!explain("--to stock").exits(0).stdout.contains("EnvoyFilter"));
}

#[test]
fn generate_records_nothing_unsupported_and_writes_down_what_it_left_out() {
    let sandbox = sandbox(&inbound_lua());
    sandbox
        .run("generate mesh.yaml -o made.case.yaml --record")
        .exits(2)
        .logs("EnvoyFilter shop/x");
    assert!(!sandbox.path("made.case.yaml").exists());
    sandbox.run("generate mesh.yaml -o made.case.yaml --record --ignore EnvoyFilter").exits(0);
    sandbox.run("run made.case.yaml").exits(0);
}

#[test]
fn generate_drops_no_setting_of_the_mesh_file() {
    let sandbox = sandbox("");
    sandbox.write("config.yaml", "defaultConfig: {runtimeValues: {a: b}}\n");
    let generate = "generate mesh.yaml -o made.case.yaml --mesh config.yaml";
    sandbox.run(generate).exits(2).logs("--ignore MeshConfig");
    sandbox.run(&format!("{generate} --ignore MeshConfig")).exits(0);
}

#[test]
fn a_webhook_may_give_a_sidecar_where_no_label_asks_for_one() {
    let sandbox = sandbox(&webhook("{}"));
    let unlabelled =
        sandbox.read("mesh.yaml").replace("store, labels: {istio-injection: enabled}", "store");
    sandbox.write("mesh.yaml", unlabelled);
    let explain = "explain mesh.yaml --predict-only --from web --to stock";
    sandbox.run(explain).exits(2).logs("--ignore MutatingWebhookConfiguration/x");
    sandbox.run(&format!("{explain} --ignore MutatingWebhookConfiguration/x")).exits(0);
}

#[test]
fn a_policy_that_becomes_a_hook_ends_the_proof() {
    let sandbox = sandbox(&annotated_deny(""));
    sandbox.write("new.yaml", format!("{MESH}{}", annotated_deny("helm.sh/hook: test")));
    sandbox
        .run("diff mesh.yaml new.yaml --predict-only")
        .exits(4)
        .prints("AuthorizationPolicy store/x");
}

#[test]
fn a_proxy_setting_that_is_left_out_is_reported() {
    let pods = "spec: {template: {metadata: {annotations: {proxy.istio.io/config: 'proxyMetadata: {DISABLE_ENVOY: \"true\"}'}}}}";
    let sandbox = sandbox(&object("apps/v1", "Deployment", "shop", pods));
    let explain = "explain mesh.yaml --predict-only --from x --to stock";
    sandbox.run(explain).exits(2).logs("--ignore ProxyConfig/shop/x");
    let ran = sandbox.run(&format!("{explain} --ignore ProxyConfig/shop/x")).exits(0);
    ran.prints("left out by `ignore`: ProxyConfig/shop/x");
}
