//! `meshverdict generate`.

use rstest::rstest;
use serde_json::json;

use crate::support::{Ran, Sandbox};

/// A hand-written chain that lets every request through.
pub const OPEN_FILTERS: &str = "
- name: envoy.filters.http.rbac
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
    rules: {action: DENY}
";

const POLICIES: &str = "
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: jwt}
spec: {jwtRules: [{issuer: 'https://id.example.test', audiences: [shop]}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {namespaces: [web]}}]
    to: [{operation: {methods: [POST], paths: ['/orders/*']}}]
  - when: [{key: 'request.auth.claims[groups]', values: ['on']}]
";

const GENERATE: &str = "generate deploy --output tests/a.case.yaml";
const RUN: &str = "run tests --coverage";

fn deployed() -> Sandbox {
    Sandbox::with("deploy/policies.yaml", POLICIES)
}

#[test]
fn a_recorded_case_passes_and_matches_every_rule() {
    let sandbox = deployed();
    sandbox.run(&format!("{GENERATE} --record -n shop")).exits(0).prints("match 2 of 2 rules");
    let case = sandbox.read("tests/a.case.yaml");
    for part in [
        "include: \"../deploy\"",
        "namespace: shop",
        "groups: \"on\"",
        "path: /orders, expect: deny}  # misses on paths",
    ] {
        assert!(case.contains(part), "no {part:?} in:\n{case}");
    }
    sandbox.run(RUN).exits(0).prints("2 of 2 rules matched");
}

#[rstest]
#[case::wider_path("'/orders/*'", "'/orders*'")]
#[case::any_method("methods: [POST], ", "")]
#[case::other_method("[POST]", "[PUT]")]
#[case::any_namespace("[web]", "['*']")]
#[case::any_group("['on']", "['*']")]
fn a_recorded_case_notices_an_edit(#[case] before: &str, #[case] after: &str) {
    let sandbox = deployed();
    sandbox.run(&format!("{GENERATE} --record")).exits(0);
    sandbox.write("deploy/policies.yaml", POLICIES.replace(before, after));
    sandbox.run("run tests --predict-only").exits(1);
}

#[rstest]
#[case::not_recording("", "[POST]", "[POST]", 2, "would be lost")]
#[case::flipped("--record", "[POST]", "[PUT]", 1, "no longer meets")]
#[case::request_not_generated_again("--record", "['on']", "['off']", 1, "no longer meets")]
#[case::workload_gone("--record", "app: orders", "app: stock", 2, "can no longer be sent")]
fn only_force_drops_a_recorded_expectation(
    #[case] flags: &str,
    #[case] before: &str,
    #[case] after: &str,
    #[case] code: i32,
    #[case] message: &str,
) {
    let sandbox = deployed();
    sandbox.run(&format!("{GENERATE} --record")).exits(0);
    let recorded = sandbox.read("tests/a.case.yaml");
    sandbox.write("deploy/policies.yaml", POLICIES.replace(before, after));
    sandbox.run(&format!("{GENERATE} {flags}")).exits(code).logs(message);
    assert_eq!(sandbox.read("tests/a.case.yaml"), recorded);
    sandbox.run(&format!("{GENERATE} {flags} --force")).exits(0);
    assert_ne!(sandbox.read("tests/a.case.yaml"), recorded);
}

#[test]
fn recording_again_adds_requests_and_keeps_the_old_ones() {
    let (sandbox, record) = (deployed(), format!("{GENERATE} --record"));
    let recorded = |policies: &str| {
        sandbox.write("deploy/policies.yaml", policies);
        sandbox.run(&record).exits(0);
        sandbox.run(RUN).exits(0);
        sandbox.read("tests/a.case.yaml")
    };
    let first = recorded(POLICIES);
    assert_eq!(recorded(POLICIES), first);

    // No verdict changes, but the rule's examples get another token.
    let wider = POLICIES.replace("['on']", "[admin, 'on']");
    let second = recorded(&wider);
    assert!(second.contains("groups: admin") && second.contains("groups: \"on\""), "{second}");
    assert!(second.contains("# Kept from an earlier recording"), "{second}");
    assert_eq!(recorded(&wider), second);

    sandbox.write("deploy/policies.yaml", POLICIES.replace("['on']", "[admin]"));
    let changed = sandbox.run(&format!("{record} --format json")).exits(1).json()["changed"].take();
    assert_eq!(changed[0]["recorded"], "allow policy=default/orders");
}

#[rstest]
#[case::after_a_dot("mesh.prod.case.yaml", "mesh.staging.case.yaml")]
#[case::other_extension("mesh.case.yaml", "mesh.case.yml")]
#[case::no_extension("mesh.case.yaml", "mesh")]
fn each_piped_case_has_its_own_manifests(#[case] first: &str, #[case] second: &str) {
    let sandbox = Sandbox::new();
    sandbox.run_with_input(&format!("generate - -o {first} --record"), POLICIES).exits(0);
    let other = POLICIES.replace("POST", "PUT");
    sandbox.run_with_input(&format!("generate - -o {second} --record"), &other).exits(0);
    sandbox.run(&format!("run {first} {second}")).exits(0).prints("2 passed");
}

#[test]
fn a_renamed_case_keeps_its_manifests() {
    let (sandbox, command) = (Sandbox::new(), "generate - -o a.case.yaml");
    sandbox.run_with_input(command, POLICIES).exits(0);
    sandbox.run_with_input(command, POLICIES).exits(0);
    std::fs::rename(sandbox.path("a.case.yaml"), sandbox.path("b.case.yaml")).unwrap();
    sandbox.run_with_input(command, POLICIES).exits(2).logs("has the manifests of");
}

#[test]
fn only_envoy_fills_in_expect() {
    let sandbox = Sandbox::with("open.yaml", OPEN_FILTERS);
    sandbox
        .write("in.yaml", format!("workloads: {{orders: {{filters: open.yaml}}}}\n---{POLICIES}"));
    sandbox.run("generate in.yaml -o a.case.yaml").exits(0);
    assert!(!sandbox.read("a.case.yaml").contains("expect"));

    sandbox.run("generate in.yaml -o a.case.yaml --record").exits(1).logs("expects what Envoy did");
    let case = sandbox.read("a.case.yaml");
    assert!(case.contains("expect: allow}  # misses on paths") && !case.contains("deny"), "{case}");
}

#[test]
fn rules_out_of_reach_are_named() {
    let sandbox = deployed();
    sandbox.write("deploy/policies.yaml", POLICIES.replace("'/orders/*'", "orders"));
    let report = sandbox.run(&format!("{GENERATE} --format json")).exits(0).json();
    let unmatched = &report["coverage"]["unmatched"];
    assert_eq!([&unmatched[0]["line"], &unmatched[1]], [&json!(13), &json!(null)]);
    assert!(sandbox.read("tests/a.case.yaml").contains("#   default/orders rule 0: no request"));
}

#[test]
fn standard_input_is_saved_beside_the_case_without_its_secrets() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: hunter2}\n";
    let (sandbox, command) = (Sandbox::new(), "generate - -o tests/a.case.yaml");
    sandbox.run_with_input(command, &format!("{secret}---{POLICIES}---\n{secret}")).exits(0);
    assert!(!sandbox.read("tests/a.manifests.yaml").contains("hunter2"));
    sandbox.run(RUN).exits(0).prints("2 of 2 rules matched");
}

#[test]
fn a_mesh_file_is_written_into_the_case() {
    let sandbox = deployed();
    sandbox.write("mesh.yaml", "{trustDomain: corp, extensionProviders: [{name: opa, envoyExtAuthzHttp: {service: opa.a, port: 80}}]}");
    sandbox.write(
        "deploy/custom.yaml",
        "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: ask}, \
         spec: {action: CUSTOM, provider: {name: opa}, rules: [{to: [{operation: {paths: [/pay]}}]}]}}",
    );
    sandbox.run(&format!("{GENERATE} --mesh mesh.yaml --record")).exits(0);
    assert!(sandbox.read("tests/a.case.yaml").contains("authorizerCalled: true"));
    sandbox.run(&format!("{RUN} --predict-only")).exits(0).prints("3 of 3 rules matched");
}

#[test]
fn it_replaces_only_its_own_unedited_file() {
    let (sandbox, command) = (deployed(), "generate deploy -o deploy/a.case.yaml");
    sandbox.run(command).exits(0);
    let first = sandbox.read("deploy/a.case.yaml");
    sandbox.run(command).exits(0);
    assert_eq!(sandbox.read("deploy/a.case.yaml"), first);

    for (text, why) in
        [(format!("{first}# mine\n"), "has been edited"), ("mine".into(), "was not generated")]
    {
        sandbox.write("deploy/a.case.yaml", &text);
        sandbox.run(command).exits(2).logs(why);
        assert_eq!(sandbox.read("deploy/a.case.yaml"), text);
    }
    sandbox.run(&format!("{command} --force")).exits(0);
    assert_eq!(sandbox.read("deploy/a.case.yaml"), first);
}

#[rstest]
#[case::an_input("generate deploy -o deploy/policies.yaml --force", 2, "part of the input")]
#[case::a_named_input(
    "generate deploy/policies.yaml -o deploy/policies.yaml --force",
    2,
    "part of the input"
)]
#[case::standard_input(
    "generate - -o deploy/policies.yaml --force < deploy/policies.yaml",
    2,
    "part of the input"
)]
#[case::a_program("generate deploy -o envoy --record --envoy ./envoy --force", 2, "is a program")]
#[case::a_manifests_file("generate deploy -o a.manifests.yaml", 2, "a case's manifests")]
#[case::a_folder("generate deploy -o deploy --force", 2, "is a folder")]
#[case::missing("generate gone -o a.case.yaml", 2, "`gone` does not exist")]
#[case::no_envoy("generate deploy -o a.case.yaml --record --envoy ./no-envoy", 3, "no-envoy")]
fn refusals_write_nothing(#[case] command: &str, #[case] code: i32, #[case] message: &str) {
    let sandbox = deployed();
    sandbox.write("envoy", "#!/bin/sh\n");
    Ran::from(sandbox.shell(&format!("meshverdict {command}"))).exits(code).logs(message);
    assert_eq!(sandbox.read("deploy/policies.yaml"), POLICIES);
    assert!(!sandbox.path("a.case.yaml").exists());
}
