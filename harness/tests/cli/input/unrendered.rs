//! Input that is not what is deployed, or that would be passed over: it never gives a pass.

use rstest::rstest;

use super::{assert_refused, object, policy};
use crate::support::Sandbox;

const CASE: &str = "workloads: {web: }\nrequests: [{from: a/b, to: web, expect: deny}]\n";

fn deny() -> String {
    policy("stop", "action: DENY, rules: [{}]")
}

fn with_overlay(file_name: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("k8s/my prod/{file_name}"), "resources: []");
    sandbox.write("k8s/my prod/policies/deny.yaml", deny());
    sandbox.write("k8s/raw/deny.yaml", deny());
    sandbox
}

#[rstest]
fn a_kustomization_is_refused_wherever_it_is_reached(
    #[values("kustomization.yaml", "kustomization.yml", "Kustomization")] file_name: &str,
    #[values("lint k8s", "diff k8s/raw k8s", "run folder.case.yaml", "run glob.case.yaml")]
    command: &str,
) {
    let sandbox = with_overlay(file_name);
    sandbox.write("folder.case.yaml", format!("include: k8s/my prod\n{CASE}"));
    sandbox.write("glob.case.yaml", format!("include: 'k8s/my*/**/deny.yaml'\n{CASE}"));
    sandbox.run(command).exits(2).logs("`kubectl kustomize 'k8s/my prod'`");
}

#[rstest]
#[case::glob_that_passes_it_by("'k8s/r*/*.yaml'", 0)]
#[case::file_in_its_folder("k8s/my prod/policies/deny.yaml", 0)]
#[case::the_kustomization_itself("[k8s/raw, k8s/my prod/kustomization.yaml]", 2)]
fn beside_a_kustomization(#[case] include: &str, #[case] code: i32) {
    let sandbox = with_overlay("kustomization.yaml");
    sandbox.write("a.case.yaml", format!("include: {include}\n{CASE}"));
    sandbox.run("run . --predict-only").exits(code);
}

#[rstest]
#[case::plural("b.cases.yaml", CASE, 2)]
#[case::no_extension("deep/b.case", CASE, 2)]
#[case::json("b.case.json", r#"{"requests": [{"from": "a/b", "to": "web"}]}"#, 2)]
#[case::chart_values("values.yaml", "requests: {cpu: 1}", 0)]
#[case::put_aside("b.case.yaml.off", CASE, 0)]
fn a_misnamed_case_stops_the_run(#[case] name: &str, #[case] text: &str, #[case] code: i32) {
    let sandbox = Sandbox::with("a.case.yaml", CASE.to_owned() + &deny());
    sandbox.write(name, text);
    let ran = sandbox.run("run . --predict-only").exits(code);
    assert_eq!(ran.stderr.contains(name), code == 2, "{}", ran.stderr);
}

#[rstest]
#[case::expect("»expect: ")]
#[case::null_expect("»expect: null")]
#[case::verdict("expect: {»verdict: , status: 403}")]
#[case::request_key("»method: , expect: allow")]
fn a_blank_value_is_a_slip(#[case] keys: &str) {
    assert_refused(
        &format!("workloads: {{web: }}\nrequests: [{{from: a/b, to: web, {keys}}}]"),
        "lacks a value",
    );
}

#[rstest]
#[case::empty_stdin("lint deny.yaml -", 2)]
#[case::empty_side_on_stdin("diff a.yaml - --predict-only", 2)]
#[case::file_with_no_text("lint deny.yaml blank.yaml", 2)]
#[case::only_comments("lint comments.yaml --include deny.yaml", 2)]
#[case::both_sides("diff comments.yaml blank.yaml --include a.yaml --predict-only", 2)]
#[case::comments_beside_objects("lint deny.yaml comments.yaml --fail-on error", 0)]
#[case::before_the_first_policy("diff blank.yaml deny.yaml --include a.yaml --predict-only", 1)]
fn a_failed_render(#[case] command: &str, #[case] code: i32) {
    let sandbox = Sandbox::with("a.yaml", CASE);
    sandbox.write("deny.yaml", deny());
    sandbox.write("blank.yaml", "");
    sandbox.write("comments.yaml", "# Source: a.yaml\n---\n");
    sandbox.run_with_input(command, "---\n").exits(code);
}

#[rstest]
#[case::lfs_pointer("version https://git-lfs.github.com/spec/v1\nsize 1".into(), 2)]
#[case::object_without_a_kind("apiVersion: example.com/v1\nmetadata: {name: a}".into(), 2)]
#[case::cut_off_by_a_separator(object("v1 Namespace", "name: a", "") + "---\nlabels: {a: b}", 2)]
#[case::chart_metadata("apiVersion: v2\nname: shop".into(), 0)]
#[case::json_patch("- {op: add, path: /a?b, value: 1}".into(), 0)]
fn what_is_no_object_in_a_folder(#[case] text: String, #[case] code: i32) {
    let sandbox = Sandbox::with("k8s/deny.yaml", deny());
    sandbox.write("k8s/other.yaml", text);
    sandbox.run("lint k8s --fail-on error").exits(code);
    sandbox.run("lint k8s/deny.yaml k8s/other.yaml").exits(2).logs("other.yaml:");
}
