//! Each row of the version table has a case that tells its two sides apart.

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
        let subject = prepare(&Loader::new(Options::default()), &files[0]).unwrap();
        let with = EnvoyBehaviour::of(&row.since[0]);
        let predict =
            |behaviour| predict_all(&subject, &Predictor::with_behaviour(&subject.mesh, behaviour));
        assert_ne!(predict(with), predict(with.flipped(row.change)), "{}", row.name);
    }
}

#[test]
fn the_suite_expects_what_the_table_predicts_on_each_side_of_every_boundary() {
    let bounds = BehaviourChange::table().iter().flat_map(|row| row.since.iter().chain(&row.until));
    let before = |it: &EnvoyVersion| match it.patch {
        0 => EnvoyVersion::new(it.major, it.minor - 1, 99),
        patch => EnvoyVersion::new(it.major, it.minor, patch - 1),
    };
    let versions: BTreeSet<_> = bounds.flat_map(|it| [before(it), it.clone()]).collect();
    for subject in prepare_all(&Loader::new(Options::default()), &["cases".into()]).unwrap() {
        let subject = Arc::new(subject);
        for version in &versions {
            let predicted = predict_all(&subject, &Predictor::new(&subject.mesh, version));
            let outcome = CaseOutcome::judge(subject.clone(), version.clone(), predicted, None);
            assert!(outcome.holds(), "{} on {version}", subject.name);
        }
    }
}
