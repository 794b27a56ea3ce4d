//! Properties of `cases/` as a whole.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::cases::{assert_same_observations, list};
use crate::support::{Ran, Sandbox, repo};

/// On the Envoy of the baseline, whichever the other tests are run on.
static USUAL: LazyLock<Value> = LazyLock::new(|| run_suite("--envoy 1.38.3 --istiod builtin"));

/// Ignores the exit code, because the conformance tests check whether the cases pass.
fn run_suite(flags: &str) -> Value {
    let mut command = Sandbox::new().command(&format!("run --format json {flags}"));
    Ran::from(command.current_dir(repo("")).output().unwrap()).json()
}

#[test]
fn skipping_the_callers_sidecar_changes_no_observation() {
    assert_same_observations(
        &USUAL["runs"][0],
        &run_suite("--envoy 1.38.3 --istiod builtin --every-hop")["runs"][0],
        &[],
    );
}

#[test]
fn the_translation_gives_what_a_real_istiod_gave() {
    let baseline = include_str!("../../../results/baseline.json");
    assert!(baseline.contains(r#""istiod":{"#), "save the baseline with --istiod");
    let sandbox = Sandbox::with("baseline.json", baseline);
    sandbox.write("new.json", USUAL.to_string());
    sandbox.run("compare baseline.json new.json").exits(0);
}

#[test]
fn it_has_150_cases_and_3000_probes_with_written_expectations() {
    let run = run_suite("--predict-only")["runs"][0].take();
    let written = list(&run["cases"]).iter().map(|case| {
        list(&case["probes"]).iter().filter(|probe| probe["expected"].is_object()).count()
    });
    let written: Vec<_> = written.filter(|probes| *probes > 0).collect();
    let (cases, probes) = (written.len(), written.iter().sum::<usize>());
    assert!(cases >= 150 && probes >= 3000, "{cases} cases, {probes} probes");
}
