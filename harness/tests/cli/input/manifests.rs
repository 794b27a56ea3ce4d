//! Manifests shaped as `helm template` and `kubectl get -A -o yaml` print them.

use rstest::rstest;
use serde_json::json;

use super::{column, report};
use crate::support::{Ran, Sandbox};

const HELM: &str = include_str!("fixtures/helm.yaml");
const EXPORT: &str = include_str!("fixtures/export.yaml");

fn run(requests: &str, manifests: &str) -> Ran {
    let sandbox = Sandbox::with("a.case.yaml", format!("requests: [{requests}]"));
    sandbox.run_with_input("run a.case.yaml --include - --format json", manifests)
}

#[test]
fn a_rendered_chart_runs_as_it_is() {
    let requests = "{from: unmeshed, via: [none, 'prod-gateway:80'], to: prod-orders},
        {from: prod-test-connection, to: everywhere}";
    let report = report(run(requests, HELM));
    assert_eq!(column(&report, "/observed/verdict"), ["deny", "allow", "deny", "allow"]);
    assert_eq!(
        report["assumptions"],
        json!([
            "objects without a namespace are in \"default\" (set --namespace to change it)",
            "the trust domain is cluster.local",
            "a sidecar is injected where the Namespace is not in the input: \
             prod-orders.default, prod-test-connection.default",
            "the input has no routes, so each `via` has one to the targets called through it, with no rewrite",
            "`everywhere` leaves out the workloads that declare no port: prod-test-connection",
        ])
    );
}

#[test]
fn a_cluster_export_runs_as_it_is() {
    let report = report(run("{from: anyone, to: everywhere}", EXPORT));
    let callers = ["pilot", "db", "shop/default", "stranger/stranger", "unmeshed"];
    let ids =
        callers.map(|from| [format!("{from} -> db:5432"), format!("{from} -> db:9187 direct")]);
    assert_eq!(column(&report, "/id"), ids.concat());
    // An annotation routes 9187 around the sidecar.
    let verdicts = column(&report, "/observed/verdict").join(" ");
    assert_eq!(verdicts, "deny allow allow allow deny allow deny allow deny allow");
    assert_eq!(
        report["assumptions"],
        json!([
            "Istio has the ambient profile, and ztunnel is simulated",
            "`everywhere` leaves out the workloads that declare no port: pilot"
        ])
    );
}

#[rstest]
#[case::listener_port("from: db, to: 'db:15006', direct: true", EXPORT, "the sidecar's own")]
#[case::caller_outside_the_input(
    "from: nightly-report, to: db",
    EXPORT,
    "may also be NAMESPACE/ACCOUNT"
)]
#[case::pod_of_a_workload("from: db-0, to: db", EXPORT, "unknown workload `db-0`")]
#[case::container_port("from: a/b, to: 'prod-orders:8080'", HELM, "`prod-orders:80`")]
#[case::no_service(
    "from: a/b, to: prod-test-connection",
    HELM,
    "no Service in the input selects it"
)]
#[case::no_server("from: a/b, to: 'prod-gateway:15021'", HELM, "has a server on that port")]
fn refuses(#[case] keys: &str, #[case] manifests: &str, #[case] words: &str) {
    run(&format!("{{{keys}}}"), manifests).exits(2).logs(words);
}
