//! `--mesh` reads all that its file says of the mesh, or refuses it.

use rstest::rstest;

use super::{column, object, policy, report};
use crate::support::{Ran, Sandbox};

const RAW: &str = "{pathNormalization: {normalization: NONE}}";

/// The request is denied while paths are normalized and istio-system is the root namespace.
fn run(mesh: &str) -> Ran {
    let case = "workloads: {web: }\nrequests: [{from: a/b, to: web, path: /x/../admin}]".to_owned();
    let rule = "action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]";
    let sandbox =
        Sandbox::with("a.case.yaml", case + &policy("stop, namespace: istio-system", rule));
    sandbox.write("mesh.yaml", mesh);
    sandbox.run("run a.case.yaml --mesh mesh.yaml --predict-only --format json")
}

fn operator(spec: &str) -> String {
    object("install.istio.io/v1alpha1 IstioOperator", "name: mesh", spec)
}

#[rstest]
#[case::values(format!("meshConfig: {RAW}"), "allow")]
#[case::under_pilot(format!("pilot: {{meshConfig: {RAW}}}"), "allow")]
#[case::istio_namespace("global: {istioNamespace: mesh}", "allow")]
#[case::root_namespace_wins(
    "global: {istioNamespace: mesh}\nmeshConfig: {rootNamespace: istio-system}",
    "deny"
)]
#[case::operator_merges(operator(&format!("meshConfig: {{enableTracing: true}}, values: {{meshConfig: {RAW}}}")), "allow")]
#[case::operator_merges_in_depth(
    operator(&format!("meshConfig: {{pathNormalization: {{}}}}, values: {{meshConfig: {RAW}}}")),
    "allow"
)]
#[case::operator_wins(
    operator(&format!("meshConfig: {{pathNormalization: {{normalization: BASE}}}}, values: {{meshConfig: {RAW}}}")),
    "deny"
)]
#[case::sail(object("sailoperator.io/v1 Istio", "name: a", &format!("values: {{meshConfig: {RAW}}}")), "allow")]
#[case::ordinary_values(
    "profile: demo\npilot: {replicaCount: 2, env: {PILOT_TRACE_SAMPLING: 5, PILOT_HTTP10: false}}
global: {hub: a, proxy: {includeIPRanges: '*', excludeIPRanges: 169.254.169.254/32, excludeInboundPorts: '15020'}}
sidecarInjectorWebhook: {neverInjectSelector: [], injectedAnnotations: {a: b}}",
    "deny"
)]
fn reads(#[case] mesh: impl AsRef<str>, #[case] verdict: &str) {
    assert_eq!(column(&report(run(mesh.as_ref())), "/predicted/verdict"), [verdict]);
}

#[rstest]
#[case::port("global: {proxy: {excludeInboundPorts: '15020,8080'}}", "`excludeInboundPorts`")]
#[case::range("global: {proxy: {excludeIPRanges: 10.0.0.0/8}}", "`excludeIPRanges`")]
#[case::injection("global: {proxy: {autoInject: disabled}}", "`autoInject`")]
#[case::selector("sidecarInjectorWebhook: {neverInjectSelector: [{}]}", "`neverInjectSelector`")]
#[case::flag("pilot: {env: {PILOT_HTTP10: true}}", "`PILOT_HTTP10`")]
#[case::flag_at_the_top("env: {PILOT_HTTP10: true}", "`PILOT_HTTP10`")]
#[case::flag_of_a_component(
    operator("components: {pilot: {k8s: {env: [{name: PILOT_HTTP10, value: '1'}]}}}"),
    "`PILOT_HTTP10`"
)]
#[case::flag_of_a_rendered_chart(
    object(
        "apps/v1 Deployment",
        "name: istiod",
        "template: {spec: {containers: [{name: discovery, env: [{name: A}]}]}}"
    ),
    "setting of `A`"
)]
#[case::rendered_injector(
    "kind: ConfigMap\nmetadata: {name: istio-sidecar-injector}\ndata: {values: '{global: {proxy: {autoInject: x}}}'}",
    "`autoInject`"
)]
#[case::compatibility("compatibilityVersion: '1.28'", "`compatibilityVersion`")]
#[case::old_trust_domain("global: {trustDomain: example.org}", "`meshConfig.trustDomain`")]
#[case::subchart(format!("global: {{}}\nistiod: {{meshConfig: {RAW}}}"), "values under `istiod`")]
#[case::slip(format!("global: {{}}\nmeshconfig: {RAW}"), "did you mean `meshConfig`?")]
#[case::operator_namespace(operator("namespace: mesh"), "`values.global.istioNamespace`")]
fn refuses(#[case] mesh: impl AsRef<str>, #[case] words: &str) {
    run(mesh.as_ref()).exits(2).logs(words).logs("mesh.yaml:");
}
