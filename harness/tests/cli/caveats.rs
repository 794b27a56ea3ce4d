//! What can change a verdict in production, is not modelled, and so must be said.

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

fn run(request: &str, objects: &str) -> crate::support::Ran {
    let case = format!(
        "workloads: {{edge.edge: {{kind: gateway}}, db.test: {{kind: external}}}}\nrequests: [{{from: a/b, {request}}}]\n{objects}"
    );
    Sandbox::with("a.case.yaml", case).run("run . --predict-only")
}

#[rstest]
#[case::no_service("to: everywhere", WEB.replace("selector: {app: web}", "selector: {a: b}"), "no Service port: web")]
#[case::revision(
    "to: web",
    with("AuthorizationPolicy", "name: p, labels: {istio.io/rev: canary}", ""),
    "names on: default/p"
)]
#[case::two_at_one_level(
    "to: web",
    with("PeerAuthentication", "name: a", "") + &object("PeerAuthentication", "name: b", ""),
    "by name): default/b"
)]
#[case::subset(
    "to: web",
    with("DestinationRule", "name: r", "host: web, subsets: [{trafficPolicy: {tls: {}}}]"),
    "subsets: default/r"
)]
#[case::entry_with_addresses(
    "to: web",
    with("ServiceEntry", "name: e", "addresses: [10.0.0.0/8]"),
    "entry names it: db.test"
)]
#[case::entry_for_pods(
    "to: web",
    with("ServiceEntry", "name: e", "workloadSelector: {}"),
    "gives pods: default/e"
)]
fn it_is_said_only_where_it_applies(
    #[case] request: &str,
    #[case] objects: String,
    #[case] sentence: &str,
) {
    run(request, &objects).predicts().prints(sentence);
    let plain = run("to: everywhere, via: [none, edge], expect: allow", WEB).exits(0).stdout;
    let named = run("to: web, host: [web, 'web.default:80']", WEB).predicts().stdout;
    assert!(!(plain + &named).contains(sentence));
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
