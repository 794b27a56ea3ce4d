//! Each row of the version table has a case whose prediction depends on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{predict_all, prepare, prepare_all};
use crate::check::CaseOutcome;
use crate::input::load::{self, Loader, Options};
use crate::model::EnvoyVersion;
use crate::predict::{BehaviourChange, EnvoyBehaviour, Predictor};

#[test]
fn each_row_changes_the_prediction_of_its_case() {
    for row in BehaviourChange::table() {
        let files = load::find_cases(&[format!("cases/{}.case.yaml", row.case).into()]).unwrap();
        let case = prepare(&Loader::new(Options::default()), &files[0]).unwrap();
        let with = EnvoyBehaviour::of(&row.since[0]);
        let predict =
            |behaviour| predict_all(&case, &Predictor::with_behaviour(&case.mesh, behaviour));
        assert_ne!(predict(with), predict(with.flipped(row.change)), "{}", row.name);
    }
}

#[test]
fn the_suite_expects_what_the_table_predicts_on_each_side_of_every_boundary() {
    let bounds = BehaviourChange::table().iter().flat_map(|row| row.since.iter().chain(&row.until));
    let before = |version: &EnvoyVersion| match version.patch {
        0 => EnvoyVersion::new(version.major, version.minor - 1, 99),
        patch => EnvoyVersion::new(version.major, version.minor, patch - 1),
    };
    let versions: BTreeSet<_> =
        bounds.flat_map(|version| [before(version), version.clone()]).collect();
    for case in prepare_all(&Loader::new(Options::default()), &["cases".into()]).unwrap() {
        let case = Arc::new(case);
        for version in &versions {
            let predicted = predict_all(&case, &Predictor::new(&case.mesh, version));
            let outcome = CaseOutcome::judge(case.clone(), version.clone(), predicted, None);
            assert!(outcome.passed(), "{} on {version}", case.name);
        }
    }
}
