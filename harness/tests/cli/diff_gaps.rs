//! What `diff` can and cannot prove of real manifests. Each row edits one word.

use rstest::rstest;

use crate::support::{Ran, Sandbox};

const ORDERS: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec: {template: {metadata: {labels: {app: orders}, annotations: {}}}}
";
const SERVICE: &str = "---
{apiVersion: v1, kind: Service, metadata: {name: orders}, spec: {selector: {app: orders}, ports: [{name: http, port: 80, targetPort: 8080}]}}
";
const GATEWAY: &str = "workloads: {edge: {kind: gateway}}\n";

fn istio(group: &str, kind: &str, spec: &str) -> String {
    let head = format!("---\napiVersion: {group}.istio.io/v1\nkind: {kind}");
    format!("{head}\nmetadata: {{name: it}}\nspec: {{{spec}}}\n")
}

fn policy(spec: &str) -> String {
    istio("security", "AuthorizationPolicy", spec)
}

fn served(objects: &str) -> String {
    [ORDERS, SERVICE, objects].concat()
}

fn annotated(annotation: &str, objects: &str) -> String {
    let annotations = format!("annotations: {{traffic.sidecar.istio.io/{annotation}}}");
    served(objects).replace("annotations: {}", &annotations)
}

fn from_before_on(port: &str) -> String {
    policy(&format!(
        "rules: [{{from: [{{source: {{namespaces: [before]}}}}], to: [{{operation: {{ports: ['{port}']}}}}]}}]"
    ))
}

fn diff(old: &str, (before, after): (&str, &str)) -> Ran {
    let sandbox = Sandbox::with("old.yaml", old);
    sandbox.write("new.yaml", old.replace(before, after));
    sandbox.run("diff old.yaml new.yaml --predict-only")
}

#[rstest]
#[case::no_service(ORDERS.to_owned() + &from_before_on("8080"), "a port in no Service")]
#[case::metrics_port(served(&from_before_on("9100")), "a port in no Service")]
#[case::outbound_capture(
    annotated("excludeOutboundIPRanges: before", ""),
    "Deployment default/orders (spec.template.metadata.annotations.traffic"
)]
#[case::mesh_setting(
    format!("{GATEWAY}mesh: {{discoverySelectors: [{{matchLabels: {{a: before}}}}]}}\n{}", served("")),
    "the mesh config (discoverySelectors"
)]
#[case::rollout(
    served(&from_before_on("8080")) + "---\n{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: r}}",
    "not modelled: Rollout default/r"
)]
#[case::service_without_pods(served(&from_before_on("8080")) + &SERVICE.replace("orders", "db"), "pods of Service default/db")]
#[case::gateway_credential(
    GATEWAY.to_owned() + &istio("networking", "Gateway", "servers: [{port: {number: 443, protocol: HTTPS}, tls: {mode: MUTUAL, credentialName: before}}]"),
    "has changed: Gateway default/it"
)]
#[case::keys_under_a_new_name(
    served(&istio("security", "RequestAuthentication", "jwtRules: [{issuer: id, jwksUri: 'https://before.test'}]")).replace("name: it", "name: before"),
    "keys may have changed"
)]
#[case::authorizer(
    GATEWAY.to_owned() + "mesh: {extensionProviders: [{name: p, envoyExtAuthzGrpc: {service: before.test, port: 1}}]}\n"
        + &served(&policy("action: CUSTOM, provider: {name: p}, rules: [{}]")),
    "another authorizer"
)]
#[case::hidden_service_port(served(&from_before_on("8080")) + &SERVICE.replace("name: orders", "name: admin").replace("8080", "80"), "not modelled: orders")]
#[case::second_service(
    served(&istio("networking", "DestinationRule", "host: before")) + &SERVICE.replace("name: orders", "name: stable"),
    "shares a port with another"
)]
#[case::connect(served(&policy("rules: [{to: [{operation: {methods: [CONNECT], paths: [/before]}}]}]")), "cannot be sent")]
fn the_result_is_sampled(#[case] old: String, #[case] gap: &str) {
    diff(&old, ("before", "before")).exits(0).prints("(exhaustive)");
    diff(&old, ("before", "after")).prints(gap).prints("sampled");
}

#[rstest]
#[case::second_service_on_one_number(
    served(&from_before_on("9090")) + &SERVICE.replace("name: orders", "name: admin").replace("8080", "9090"),
    ("before", "after"),
    "after/stranger -> orders:9090"
)]
#[case::call_taken_from_the_sidecar(
    served(&policy("rules: [{from: [{source: {principals: ['*']}}]}]"))
        + &ORDERS.replace("orders", "web").replace("annotations: {}", "annotations: {traffic.sidecar.istio.io/excludeOutboundPorts: '81'}"),
    ("'81'", "'80'"),
    "web -> orders:80"
)]
#[case::every_other_port_opens(
    served(&policy("rules: [{to: [{operation: {ports: ['8080'], paths: [/a]}}]}]")),
    ("ports: ['8080'], paths: [/a]", "paths: [/a, /b]"),
    "any other container port"
)]
#[case::port_taken_from_the_sidecar(annotated("excludeInboundPorts: '9090'", &policy("")), ("9090", "9090,9091"), "bypasses the sidecar")]
fn the_change_is_found(#[case] old: String, #[case] edit: (&str, &str), #[case] shown: &str) {
    diff(&old, edit).exits(1).prints(shown);
}

#[rstest]
#[case::a_client_in_the_namespace(served(&policy("rules: [{from: [{source: {namespaces: [before]}}]}]")) + &ORDERS.replace("orders", "worker"))]
#[case::a_charts_version(GATEWAY.to_owned() + &istio("networking", "Gateway", "").replace("name: it", "name: it, labels: {chart: before}"))]
fn the_proof_stands(#[case] old: String) {
    diff(&old, ("before", "after")).prints("(exhaustive)");
}

#[rstest]
fn a_rule_on_a_port_that_bypasses_the_sidecar_does_nothing(#[values("9090", "15020")] port: &str) {
    let rule = format!("action: AUDIT, rules: [{{to: [{{operation: {{ports: ['{port}']}}}}]}}]");
    let old = annotated("excludeInboundPorts: '9090'", &policy(&rule));
    diff(&old, ("AUDIT", "DENY")).exits(0);
    let generated = Sandbox::with("in.yaml", old).run("generate in.yaml --output a.case.yaml");
    generated.exits(0).prints("does not cross the sidecar");
}

#[test]
fn a_reference_to_a_secret_is_no_secret() {
    let listener =
        "{port: 443, protocol: HTTPS, tls: {certificateRefs: [{kind: Secret, name: a}]}}";
    let gateway = format!(
        "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {{name: edge}}\n\
         spec: {{gatewayClassName: istio, listeners: [{listener}]}}\n"
    );
    Sandbox::new().run_with_input("generate - --output a.case.yaml", &gateway).exits(0);
}
