//! Properties of `cases/` as a whole.

use serde_json::Value;

use crate::support::cases::{assert_same_observations, list};
use crate::support::{Ran, Sandbox, repo};

/// Ignores the exit code, because the conformance tests check whether the cases pass.
fn run_suite(flags: &str) -> Value {
    let mut command = Sandbox::new().command(&format!("run --format json {flags}"));
    Ran::from(command.current_dir(repo("")).output().unwrap()).json()["runs"][0].take()
}

#[test]
fn skipping_the_callers_sidecar_changes_no_observation() {
    assert_same_observations(&run_suite(""), &run_suite("--every-hop"), &[]);
}

#[test]
fn it_has_150_cases_and_3000_probes_with_written_expectations() {
    let run = run_suite("--predict-only");
    let written = list(&run["cases"]).iter().map(|case| {
        list(&case["probes"]).iter().filter(|probe| probe["expected"].is_object()).count()
    });
    let written: Vec<_> = written.filter(|probes| *probes > 0).collect();
    let (cases, probes) = (written.len(), written.iter().sum::<usize>());
    assert!(cases >= 150 && probes >= 3000, "{cases} cases, {probes} probes");
}
