//! Other people's manifests and config dumps, as they were published.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::with_upstream;

pub fn trials() -> Vec<Trial> {
    vec![
        with_upstream("real::bank_of_anthos_keeps_its_contract", bank_keeps_its_contract),
        with_upstream("real::kubeflow_keeps_its_contract", kubeflow_keeps_its_contract),
        with_upstream("real::a_sidecars_whole_dump_runs", whole_dump_runs),
    ]
}

fn word(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

fn bank_keeps_its_contract(data: PathBuf) {
    let case = word(&data.join("acceptance/real/bank.case.yaml"));
    let report = Sandbox::new().run(&format!("run {case} --format json")).exits(0).json();
    let probes = report["runs"][0]["cases"][0]["probes"].as_array().unwrap();
    for verdict in ["allow", "deny", "refused"] {
        assert!(probes.iter().any(|probe| probe["observed"]["verdict"] == verdict), "{verdict}");
    }
    assert!(probes.iter().all(|probe| probe["expected"].is_object()));
}

fn kubeflow_keeps_its_contract(data: PathBuf) {
    let case = word(&data.join("acceptance/real/kubeflow/kubeflow.case.yaml"));
    let report = Sandbox::new().run(&format!("run {case} --format json")).exits(0).json();
    let probes = report["runs"][0]["cases"][0]["probes"].as_array().unwrap();
    let rewrote = |probe: &&Value| probe["observed"]["hops"][0]["rewrote"]["path"] == "/api/config";
    let login = probes.iter().find(rewrote).unwrap();
    assert_eq!(login["observed"]["reaches"], "jupyter-web-app-deployment");
    assert!(probes.iter().all(|probe| probe["expected"].is_object()));
}

/// Its one ALLOW rule wants a claim, and it has no JWT filter. The case has no policy, so the
/// prediction differs.
fn whole_dump_runs(data: PathBuf) {
    let workload =
        json!({"ports": {"80": "http"}, "filters": data.join("istio-goldens/config-dump.json")});
    let case = json!({
        "workloads": {"httpbin": workload},
        "requests": [{"from": ["default/sleep", "unmeshed"], "to": "httpbin", "path": "/info"}],
    });
    let sandbox = Sandbox::with("dump.case.yaml", case.to_string());
    let report = sandbox.run("run dump.case.yaml --format json").exits(1).json();
    let probes = report["runs"][0]["cases"][0]["probes"].as_array().unwrap();
    assert_eq!(probes.len(), 2);
    for probe in probes {
        assert_eq!(probe["observed"]["detail"], "rbac_access_denied_matched_policy[none]");
    }
}
