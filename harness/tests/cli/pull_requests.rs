//! The example workflow's own steps, as the manual has them.

use rstest::rstest;

use crate::support::{Ran, Sandbox, yaml};

fn step(sandbox: &Sandbox, name: &str) -> Ran {
    let page = include_str!("../../../docs/pull-requests.md");
    let workflow =
        &yaml::documents(page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0)[0];
    let step = workflow["jobs"]["review"]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["name"] == name)
        .unwrap();
    sandbox
        .shell(&format!(
            "set -e; GITHUB_STEP_SUMMARY=summary.md\n{}",
            step["run"].as_str().unwrap()
        ))
        .into()
}

fn manifests(paths: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: app, ports: [{{containerPort: 80}}]}}]}}}}\n---\n\
         {{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {{name: p}}, spec: {{rules: [{{to: [{{operation: {{paths: [{paths}]}}}}]}}]}}}}"
    )
}

#[rstest]
#[case::no_change("'/a?b'", [0, 0], "no verdict changes")]
#[case::a_change("'/a?b', /c", [0, 0], "newly allowed")]
#[case::a_new_warning("'/a?b', '/c?d'", [0, 1], "no verdict changes")]
#[case::broken("]", [1, 2], "")]
fn the_workflow(#[case] paths: &str, #[case] codes: [i32; 2], #[case] comment: &str) {
    let sandbox = Sandbox::with("base/deploy/all.yaml", manifests("'/a?b'"));
    sandbox.write("deploy/all.yaml", manifests(paths));
    sandbox.run("lint base/deploy --save-baseline lint-baseline.json").exits(1);
    step(&sandbox, "What changes").exits(codes[0]);
    step(&sandbox, "Lint").exits(codes[1]);
    assert!(sandbox.read("comment.md").contains(comment));
    assert_eq!(sandbox.read("lint.sarif").contains(r#""uri": "deploy/all.yaml""#), codes[1] == 1);
}
