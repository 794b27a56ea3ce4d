//! A repository that works must come out quiet.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Ran, Sandbox};
use crate::with_upstream;

pub fn trials() -> Vec<Trial> {
    let on_the_bank = |upstream: std::path::PathBuf, arguments: &str| {
        let mut command = Sandbox::new().command(arguments);
        command.current_dir(upstream.join("acceptance/real"));
        Ran::from(command.output().unwrap()).exits(0).json()
    };
    vec![
        with_upstream("bank_lint::has_no_finding", move |upstream| {
            let arguments = "lint manifests -n bank-of-anthos --fail-on note --format json";
            assert_eq!(on_the_bank(upstream, arguments)["findings"], json!([]));
        }),
        with_upstream("bank_lint::inventory_has_every_workload", move |upstream| {
            let found =
                on_the_bank(upstream, "inventory manifests -n bank-of-anthos --format json");
            let workloads = found["workloads"].as_array().unwrap();
            let of_kind =
                |kind: &str| workloads.iter().filter(|workload| workload["kind"] == kind).count();
            assert_eq!((of_kind("gateway"), of_kind("sidecar"), workloads.len()), (1, 9, 10));
            assert_eq!(found["selectsNothing"], json!([]));
        }),
    ]
}
