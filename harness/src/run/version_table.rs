//! Each row of the version table has a case that tells its two sides apart.

use super::{predict_all, prepare};
use crate::load::{self, Loader, Options};
use crate::mesh::{Routes, Sidecars};
use crate::predict::{Change, Predictor, Quirks};

#[test]
fn each_row_changes_the_prediction_of_its_case() {
    for row in Change::table() {
        let files = load::find_cases(&[format!("cases/{}.case.yaml", row.case).into()]).unwrap();
        let subject = prepare(&Loader::new(Options::default()), &files[0]).unwrap();
        let probes: Vec<_> = subject.plan.probes.iter().map(|it| &it.probe).collect();
        let routes = Routes::new(&subject.mesh, &probes, Sidecars::default());
        let with = Quirks::of(&row.since[0]);
        let predict =
            |quirks| predict_all(&subject, &routes, &Predictor::with_quirks(&subject.mesh, quirks));
        assert_ne!(predict(with), predict(with.flipped(row.change)), "{}", row.name);
    }
}
