//! Other people's manifests and config dumps, as they were published.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::with_upstream;

pub fn trials() -> Vec<Trial> {
    vec![
        with_upstream("real::bank_of_anthos_keeps_its_contract", bank_keeps_its_contract),
        with_upstream("real::a_dump_that_needs_istios_proxy_is_refused", dump_is_refused),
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

/// On a plain Envoy its ALLOW rules would never match, and the case would pass for a wrong reason.
fn dump_is_refused(data: PathBuf) {
    let case = serde_json::json!({
        "workloads": {"httpbin": {"filters": data.join("istio-goldens/config-dump.json")}},
        "requests": [{"from": "default/sleep", "to": "httpbin", "expect": "deny"}],
    });
    let ran = Sandbox::with("dump.case.yaml", case.to_string()).run("run dump.case.yaml");
    ran.exits(2).logs("which only Istio's own proxy build sets").logs("config-dump.json:");
}
