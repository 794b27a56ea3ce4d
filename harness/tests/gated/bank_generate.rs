//! `generate` on the manifests of a real deployment.

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::with_upstream;

pub fn trials() -> Vec<Trial> {
    vec![with_upstream("bank_generate::a_recorded_case_passes_and_matches_every_rule", |data| {
        let sandbox = Sandbox::new();
        let manifests = data.join("acceptance/real/manifests");
        let mut generate = sandbox.command("generate --record --output tests/bank.case.yaml");
        crate::support::Ran::from(generate.arg(manifests).output().unwrap()).exits(0);

        let report = sandbox.run("run tests --coverage --format json").exits(0).json();
        assert_eq!(
            report["coverage"],
            serde_json::json!({"rules": 9, "unmatched": [], "routes": {"rules": 1, "unmatched": []}})
        );
        let probes = report["runs"][0]["cases"][0]["probes"].as_array().unwrap();
        for verdict in ["allow", "deny", "refused"] {
            assert!(
                probes.iter().any(|probe| probe["expected"]["verdict"] == verdict),
                "no {verdict}"
            );
        }
    })]
}
