//! The JSON Schema that editors check case files against.

use std::sync::LazyLock;

use boon::{Compiler, SchemaIndex, Schemas};
use rstest::rstest;

use crate::support::{Sandbox, repo, yaml};

static SCHEMA: LazyLock<(Schemas, SchemaIndex)> = LazyLock::new(|| {
    let mut schemas = Schemas::new();
    let index = Compiler::new().compile(&repo("docs/case.schema.json"), &mut schemas).unwrap();
    (schemas, index)
});

fn violations(stream: &str) -> Vec<String> {
    let (schemas, index) = &*SCHEMA;
    let violation =
        |document| schemas.validate(document, *index).err().map(|error| format!("{error:#}"));
    yaml::documents(stream).iter().filter_map(violation).collect()
}

#[test]
fn every_case_of_the_suite_fits() {
    let pattern = glob::Pattern::escape(&repo("cases")) + "/**/*.case.yaml";
    let paths: Vec<_> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
    assert!(paths.len() >= 150);
    for path in paths {
        let found = violations(&std::fs::read_to_string(&path).unwrap());
        assert!(found.is_empty(), "{}: {}", path.display(), found.join("\n"));
    }
}

/// The schema and the binary must both accept this case, and both refuse each near miss.
const CASE: &str = "namespace: shop
mesh: {pathNormalization: {normalization: BASE}}
workloads:
  web: {kind: sidecar, status: 200, chain: [DENY], ports: {80: {protocol: http, targetPort: 8080}}}
  idle:
tokens: {alice: {claims: {sub: a}, state: valid}}
requests:
- from: a/b
  to: web
  path: [/a, /b]
  cert: valid
  headers: {x: [1, {repeat: [a, b]}]}
  expect: allow
  except: [{path: /a, envoy: '>1', expect: {status: 200}}]
stats: {web: {tcp.rbac.denied: 0}}
---
---
{apiVersion: v1, kind: Namespace, metadata: {name: other}}
";

fn exit_code(case: &str) -> Option<i32> {
    Sandbox::new().run_with_input("run - --predict-only", case).code
}

#[test]
fn takes_what_the_binary_takes() {
    assert_eq!((violations(CASE), exit_code(CASE)), (Vec::new(), Some(0)));
}

#[rstest]
#[case::top_level_key("stats:", "stat:")]
#[case::namespace("shop", "Shop")]
#[case::normalization("BASE", "MERGE")]
#[case::reserved_name("idle:", "anyone:")]
#[case::workload_kind("sidecar", "waypoint")]
#[case::status("status: 200,", "status: 99,")]
#[case::action("[DENY]", "[deny]")]
#[case::port_number("{80:", "{web:")]
#[case::port_protocol("protocol: http", "protocol: http1")]
#[case::port_key("targetPort", "target")]
#[case::own_expiry("sub: a", "exp: 1")]
#[case::token_state("state: valid", "state: untrusted")]
#[case::no_target("  to: web\n", "")]
#[case::request_key("cert:", "certs:")]
#[case::version_outside_except("cert: valid", "envoy: '>1'")]
#[case::empty_list("[/a, /b]", "[]")]
#[case::relative_path("/b]", "b]")]
#[case::header_map("repeat", "twice")]
#[case::verdict("expect: allow", "expect: allowed")]
#[case::empty_expectation("{status: 200}", "{}")]
#[case::exception_without_expect(", expect: {status: 200}", "")]
#[case::counter("denied: 0", "denied: -1")]
#[case::object_without_version("apiVersion: v1, ", "")]
fn refuses_what_the_binary_refuses(#[case] old: &str, #[case] new: &str) {
    let case = CASE.replace(old, new);
    assert_eq!((violations(&case).len(), exit_code(&case)), (1, Some(2)));
}
