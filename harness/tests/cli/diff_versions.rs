//! `meshverdict diff` with two Envoys.

use rstest::rstest;

use crate::support::Sandbox;

fn denying(rule: &str) -> Sandbox {
    let head =
        "workloads: {web: {}}\n---\napiVersion: security.istio.io/v1\nkind: AuthorizationPolicy";
    Sandbox::with(
        "in.yaml",
        format!("{head}\nmetadata: {{name: p}}\nspec: {{action: DENY, rules: [{{{rule}}}]}}"),
    )
}

const GUESTS: &str = "when: [{key: 'request.headers[x-plan]', values: [guest]}]";
const TOOLS: &str = "to: [{operation: {paths: ['/tools/*']}}]";

#[rstest]
#[case::repeated_header(
    GUESTS,
    "1.37.0",
    "repeated-headers",
    "newly-denied",
    "with x-plan repeated"
)]
#[case::going_back(
    TOOLS,
    "1.40.2",
    "dot-segment-parameters",
    "newly-allowed",
    "with `..;` in the path"
)]
fn finds_the_request_that_nobody_wrote(
    #[case] rule: &str,
    #[case] old: &str,
    #[case] cause: &str,
    #[case] direction: &str,
    #[case] when: &str,
) {
    let report = denying(rule)
        .run(&format!("diff in.yaml --envoy {old} --envoy 1.38.3 --format json"))
        .exits(1)
        .json();
    let changes = report["changes"].as_array().unwrap();
    let is_it =
        |change: &&serde_json::Value| change["cause"] == cause && change["direction"] == direction;
    assert!(
        changes.iter().filter(is_it).any(|change| change["when"].as_str().unwrap().ends_with(when)),
        "{report:#}"
    );
    assert!(
        changes.iter().all(|change| change["cause"].is_string() && change["confirmed"] == true),
        "{report:#}"
    );
    assert_eq!([&report["old"]["envoy"]["version"], &report["envoy"]["version"]], [old, "1.38.3"]);
}

#[test]
fn finding_nothing_is_no_proof() {
    let (sandbox, command) = (denying(TOOLS), "diff in.yaml --envoy 1.37.0 --envoy 1.38.3");
    sandbox
        .run(command)
        .exits(4)
        .prints("sampled and not proven")
        .prints("sent through both versions");
    sandbox.run(&format!("{command} --allow-sampled")).exits(0);
}

#[rstest]
#[case::manifests_too("in.yaml in.yaml --envoy a --envoy b")]
#[case::three("in.yaml --envoy a --envoy b --envoy c")]
#[case::one("in.yaml --envoy a")]
fn only_one_thing_may_differ(#[case] arguments: &str) {
    denying(TOOLS).run(&format!("diff {arguments}")).exits(2).logs("differ in one way");
}
