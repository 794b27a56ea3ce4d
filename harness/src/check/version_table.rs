//! Each row of the version tables has a case whose prediction depends on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;

use super::{predict_all, prepare, prepare_all};
use crate::check::CaseOutcome;
use crate::input::load::{self, Loader, Options};
use crate::model::{DEFAULT_ENVOY, ISTIO_VERSION, Versions};
use crate::predict::{BehaviourChange, EnvoyBehaviour, IstioBehaviour, IstioChange, Predictor};

fn assert_differs(case: &str, behaviours: [(EnvoyBehaviour, IstioBehaviour); 2]) {
    let files = load::find_cases(&[format!("cases/{case}.case.yaml").into()]).unwrap();
    let prepared = prepare(&Loader::new(Options::default()), &files[0]).unwrap();
    let [with, without] = behaviours.map(|(envoy, istio)| {
        predict_all(&prepared, &Predictor::with_behaviour(&prepared.mesh, envoy, istio), None)
    });
    assert_ne!(with, without, "{case}");
}

#[test]
fn each_row_changes_the_prediction_of_its_case() {
    for row in BehaviourChange::table() {
        let (with, istio) = (EnvoyBehaviour::of(&row.since[0]), IstioBehaviour::of(&ISTIO_VERSION));
        assert_differs(row.case, [(with, istio), (with.flipped(row.change), istio)]);
    }
    for row in IstioChange::table() {
        let (envoy, with) = (EnvoyBehaviour::of(&DEFAULT_ENVOY), IstioBehaviour::of(&row.since));
        assert_differs(row.case, [(envoy, with), (envoy, with.flipped(row.change))]);
    }
}

#[test]
fn the_suite_expects_what_the_tables_predict_on_each_side_of_every_boundary() {
    let sides = |version: &Version| {
        let before = match version.patch {
            0 => Version::new(version.major, version.minor - 1, 99),
            patch => Version::new(version.major, version.minor, patch - 1),
        };
        [before, version.clone()]
    };
    let bounds = BehaviourChange::table().iter().flat_map(|row| row.since.iter().chain(&row.until));
    let envoys = BTreeSet::from_iter(bounds.flat_map(sides)).into_iter();
    let istios = BTreeSet::from_iter(IstioChange::table().iter().flat_map(|row| sides(&row.since)))
        .into_iter();
    let all: Vec<_> = (envoys.map(|envoy| Versions { envoy, ..Versions::DEFAULT }))
        .chain(istios.map(|istio| Versions { istio, ..Versions::DEFAULT }))
        .collect();
    for case in prepare_all(&Loader::new(Options::default()), &["cases".into()]).unwrap() {
        let case = Arc::new(case);
        for versions in &all {
            let predicted = predict_all(&case, &Predictor::new(&case.mesh, versions), None);
            let outcome = CaseOutcome::judge(case.clone(), versions.clone(), predicted, None);
            assert!(outcome.passed(), "{} on {versions:?}", case.name);
        }
    }
}
