//! `meshverdict translate`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const SHOP: &str = "
namespace: shop
mesh:
  extensionProviders:
  - {name: opa, envoyExtAuthzGrpc: {service: opa.shop.svc.cluster.local, port: 9191}}
workloads:
  orders:
    ports: {80: {protocol: http, targetPort: 8080}, 5432: tcp, 7000: auto}
    chain: [ALLOW]
  edge: {kind: gateway, ports: {443: https, 8443: tls}}
  batch: {kind: unmeshed}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: office}
spec:
  rules: [{from: [{source: {ipBlocks: [192.0.2.0/24]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec:
  selector: {matchLabels: {app: orders}}
  action: CUSTOM
  provider: {name: opa}
  rules: [{}]
";

fn translate(flags: &str) -> Ran {
    Sandbox::with("shop.case.yaml", SHOP).run(&format!("translate shop.case.yaml {flags}"))
}

#[rstest]
#[case::http_port("--to orders:80", "http.rbac http.ext_authz http.rbac")]
#[case::tcp_port("--to orders:5432", "network.rbac network.ext_authz network.rbac")]
#[case::sniffed_port("--to orders:7000", "http.rbac http.ext_authz http.rbac")]
#[case::sniffed_tcp(
    "--to orders:7000 --protocol tcp",
    "network.rbac network.ext_authz network.rbac"
)]
#[case::terminating_gateway("--to edge:443 --format json", "http.rbac")]
#[case::passthrough_gateway("--to edge:8443", "network.rbac")]
#[case::labels("--labels app=orders,v=1 --protocol http", "http.rbac http.ext_authz http.rbac")]
#[case::other_labels("--labels app=order --protocol tcp", "network.rbac")]
fn prints_the_chain_of(#[case] flags: &str, #[case] names: &str) {
    let filters = translate(flags).exits(0).json();
    let name = |filter: &Value| filter["name"].as_str().unwrap().replace("envoy.filters.", "");
    assert_eq!(filters.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" "), names);
}

#[test]
fn has_none_of_the_rigs_edits() {
    let filters = translate("--to orders:5432").exits(0).logs("ignored: the case's `chain`").json();
    let service = &filters[1]["typedConfig"]["grpcService"]["envoyGrpc"];
    assert_eq!(service["clusterName"], "outbound|9191||opa.shop.svc.cluster.local");
    let allow = &filters[2]["typedConfig"];
    assert_eq!(allow["statPrefix"], "tcp.");
    let source = &allow["rules"]["policies"]["ns[shop]-policy[office]-rule[0]"]["principals"][0];
    assert_eq!(
        source["andIds"]["ids"][0]["orIds"]["ids"],
        json!([{"directRemoteIp": {"addressPrefix": "192.0.2.0", "prefixLen": 24}}])
    );
}

#[rstest]
#[case::no_proxy_named("", "--to")]
#[case::both("--to orders:80 --labels a=b --protocol http", "cannot be used with")]
#[case::labels_alone("--labels a=b", "--protocol")]
#[case::bare_label("--labels app --protocol http", "write a label as `KEY=VALUE`")]
#[case::negated_label("--labels app!=orders --protocol http", "write a label as `KEY=VALUE`")]
#[case::unknown_workload("--to order:80", "did you mean `orders`?")]
#[case::container_port("--to orders:8080", "8080 is a container port")]
#[case::several_ports("--to orders", "has more than one port")]
#[case::whole_of_no_proxy("--whole --to batch", "is unmeshed, and so has no proxy")]
#[case::istiod_for_one_chain("--to orders:80 --istiod 1.30.4", "--whole")]
#[case::everywhere("--to everywhere", "cannot stand here")]
#[case::no_proxy("--to batch", "is unmeshed, and so has no filters")]
#[case::no_such_chain("--to orders:80 --protocol tcp", "has only HTTP chains")]
fn refuses(#[case] flags: &str, #[case] message: &str) {
    assert_eq!(translate(flags).exits(2).logs(message).stdout, "");
}

#[test]
fn a_rejected_policy_needs_no_validate() {
    let policy =
        "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: a},
        spec: {rules: [{to: [{operation: {ports: [http]}}]}]}}";
    let run = |flags| Sandbox::new().run_with_input(&format!("translate - {flags}"), policy);
    run("--labels a=b --protocol http").exits(2).logs("`http` is not a port");
    let filters = run("--labels a=b --protocol http --no-validate").exits(0).json();
    assert_eq!(filters[0]["typedConfig"]["rules"], json!({}));
}

#[test]
fn an_empty_pipe_is_no_empty_chain() {
    let ran = Sandbox::new().run_with_input("translate - --labels a=b --protocol http", "");
    ran.exits(2).logs("contains no Kubernetes object");
}

#[rstest]
#[case::sidecar("orders", &["virtualInbound", "0.0.0.0_80", "0.0.0.0_8080"])]
#[case::gateway("edge", &["0.0.0.0_443", "0.0.0.0_8443"])]
fn a_whole_config_has_each_listener_once(#[case] to: &str, #[case] wanted: &[&str]) {
    let dump = translate(&format!("--whole --to {to}")).exits(0).json();
    let listeners = dump["configs"][2]["dynamicListeners"].as_array().unwrap();
    for name in wanted {
        assert_eq!(
            listeners.iter().filter(|listener| listener["name"] == *name).count(),
            1,
            "{name}"
        );
    }
}
