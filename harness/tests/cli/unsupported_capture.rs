//! Pods and load balancers that may keep a call from a sidecar, or hide its address.

use rstest::rstest;

use crate::support::Sandbox;
use crate::unsupported::{MESH, object};

/// The caller has an identity, and so is let in, only if its sidecar sees the call.
#[rstest]
#[case::metadata_server("excludeOutboundIPRanges: 169.254.169.254/32", Some("allow"))]
#[case::api_server("excludeOutboundIPRanges: 10.96.0.1/32", Some("allow"))]
#[case::public_range("excludeOutboundIPRanges: 203.0.113.0/24", Some("allow"))]
#[case::every_address("excludeOutboundIPRanges: 0.0.0.0/0", Some("deny"))]
#[case::private_range("excludeOutboundIPRanges: 10.0.0.0/8", None)]
#[case::nothing_included("includeOutboundIPRanges: ''", Some("deny"))]
#[case::only_the_port_included(
    "includeOutboundIPRanges: '', traffic.sidecar.istio.io/includeOutboundPorts: '80'",
    Some("allow")
)]
#[case::private_range_included("includeOutboundIPRanges: 10.0.0.0/8", None)]
fn an_address_range_is_unsupported_if_it_may_hold_the_service(
    #[case] annotation: &str,
    #[case] verdict: Option<&str>,
) {
    let pods = format!(
        "spec: {{template: {{metadata: {{annotations: {{traffic.sidecar.istio.io/{annotation}}}}}}}}}"
    );
    let case = [
        format!("requests: [{{from: x, to: stock, expect: {}}}]", verdict.unwrap_or("allow")),
        MESH.into(),
        object("apps/v1", "Deployment", "shop", &pods),
        object(
            "security.istio.io/v1",
            "AuthorizationPolicy",
            "store",
            "spec: {rules: [{from: [{source: {namespaces: [shop]}}]}]}",
        ),
    ];
    let ran = Sandbox::with("a.case.yaml", case.concat()).run("run .");
    match verdict {
        Some(_) => ran.exits(0),
        None => ran.exits(2).prints("routes address ranges around the sidecar of x"),
    };
}

#[rstest]
#[case::hidden("Cluster", "ipBlocks", 2)]
#[case::kept("Local", "ipBlocks", 0)]
#[case::no_rule_reads_it("Cluster", "notNamespaces", 0)]
fn a_load_balancer_may_hide_the_client(
    #[case] policy: &str,
    #[case] field: &str,
    #[case] code: i32,
) {
    let service = format!(
        "spec: {{type: LoadBalancer, externalTrafficPolicy: {policy}, selector: {{istio: edge}}, ports: [{{port: 80}}]}}"
    );
    let pods = "spec: {template: {metadata: {labels: {istio: edge}, annotations: {inject.istio.io/templates: gateway}}, spec: {containers: [{name: istio-proxy, image: auto}]}}}";
    let servers = "spec: {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}]}";
    let rules = format!("spec: {{rules: [{{from: [{{source: {{{field}: [192.0.2.0/24]}}}}]}}]}}");
    let case = [
        "requests: [{from: unmeshed, via: x, to: stock, expect: allow}]".into(),
        MESH.into(),
        object("v1", "Service", "edge", &service),
        object("apps/v1", "Deployment", "edge", pods),
        object("networking.istio.io/v1", "Gateway", "edge", servers),
        object("security.istio.io/v1", "AuthorizationPolicy", "edge", &rules),
    ];
    let ran = Sandbox::with("a.case.yaml", case.concat()).run("run . --predict-only").exits(code);
    assert_eq!(ran.stdout.contains("externalTrafficPolicy"), code == 2);
}

/// `x` is let in only if its sidecar sees the call. A wrong verdict exits 1, and none exits 2.
#[rstest]
#[case::proxys_user("", "securityContext: {runAsUser: 1337}, containers: [{name: a}]", 2)]
#[case::proxys_group("", "containers: [{name: a, securityContext: {runAsGroup: 1337}}]", 2)]
#[case::own_user_outranks_the_pods(
    "",
    "securityContext: {runAsUser: 1337}, containers: [{name: a, securityContext: {runAsUser: 1}}]",
    0
)]
#[case::only_the_proxy(
    "",
    "containers: [{name: a}, {name: istio-proxy, securityContext: {runAsUser: 1337}}]",
    0
)]
#[case::primary_interface("traffic.sidecar.istio.io/excludeInterfaces: eth0", "", 2)]
#[case::second_interface("traffic.sidecar.istio.io/excludeInterfaces: net1", "", 0)]
#[case::own_template("inject.istio.io/templates: mine", "", 2)]
#[case::stock_template_too("inject.istio.io/templates: 'sidecar,mine'", "", 0)]
#[case::injected_with_a_port_excluded(
    "",
    "initContainers: [{name: istio-init, args: [-o, '80']}]",
    1
)]
#[case::injected_with_the_defaults(
    "",
    "initContainers: [{name: istio-init, args: [-i, '*', -x, '', -b, '*', -d, '15090,15021']}]",
    0
)]
fn a_pod_may_keep_its_calls_from_its_sidecar(
    #[case] annotations: &str,
    #[case] spec: &str,
    #[case] code: i32,
) {
    let pods = format!(
        "spec: {{template: {{metadata: {{annotations: {{{annotations}}}}}, spec: {{{spec}}}}}}}"
    );
    let rules = "spec: {rules: [{from: [{source: {namespaces: [shop]}}]}]}";
    let case = [
        "requests: [{from: x, to: stock, expect: allow}]".into(),
        MESH.into(),
        object("apps/v1", "Deployment", "shop", &pods),
        object("security.istio.io/v1", "AuthorizationPolicy", "store", rules),
    ];
    let sandbox = Sandbox::with("a.case.yaml", case.concat());
    sandbox.run("run . --predict-only").exits(code);
    sandbox.run("run . --predict-only --ignore Redirection/shop/x").exits(code % 2);
}

#[rstest]
#[case::by_default("{}", 2)]
#[case::kept("{externalTrafficPolicy: Local}", 0)]
#[case::not_exposed("{type: ClusterIP}", 0)]
fn the_service_of_a_deployed_gateway_may_hide_the_client(#[case] patch: &str, #[case] code: i32) {
    let gateway = "spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}], infrastructure: {parametersRef: {group: '', kind: ConfigMap, name: x}}}";
    let rules = "spec: {action: DENY, rules: [{from: [{source: {ipBlocks: [192.0.2.0/24]}}]}]}";
    let case = [
        "requests: [{from: unmeshed, via: x-istio, to: stock, expect: deny}]".into(),
        MESH.into(),
        object("gateway.networking.k8s.io/v1", "Gateway", "edge", gateway),
        object("v1", "ConfigMap", "edge", &format!("data: {{service: 'spec: {patch}'}}")),
        object("security.istio.io/v1", "AuthorizationPolicy", "edge", rules),
    ];
    let sandbox = Sandbox::with("a.case.yaml", case.concat());
    sandbox.run("run . --predict-only").exits(code);
    sandbox.run("run . --predict-only --ignore LoadBalancer/edge/x").exits(0);
}
