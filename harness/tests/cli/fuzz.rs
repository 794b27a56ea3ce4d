//! `meshverdict fuzz`.

use crate::support::Sandbox;

#[test]
fn a_seeded_run_agrees_and_tries_both_verdicts() {
    let report = Sandbox::new().run("fuzz --seed 1 --cases 60 --format json").exits(0).json();
    let cases = report["runs"][0]["cases"].as_array().unwrap();
    let probes: Vec<_> = cases.iter().flat_map(|case| case["probes"].as_array().unwrap()).collect();
    assert_eq!((cases.len(), &report["seed"]), (60, &1.into()));
    assert!(probes.len() >= 20 * cases.len(), "{}", probes.len());
    for verdict in ["allow", "deny"] {
        let count = probes.iter().filter(|probe| probe["observed"]["verdict"] == verdict).count();
        assert!(count * 5 >= probes.len(), "{count} of {} are {verdict}", probes.len());
    }
}
