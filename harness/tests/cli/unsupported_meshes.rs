//! Meshes on which a real istiod does something that is not modelled.

use crate::support::cases::list;
use crate::support::{Ran, Sandbox, repo};

/// Each case of `fixtures/unsupported`, and how many of its probes get no verdict. Its other probes are near misses.
const MESHES: &[(&str, usize)] = &[
    ("authorizer-imported-by-a-route", 2),
    ("authorizer-imported-with-no-weight", 2),
    ("backend-hidden-from-its-waypoint", 2),
    ("backend-tls-binds-sidecars", 1),
    ("canary-waypoint", 2),
    ("certificate-needs-a-grant", 1),
    ("database-protocols-do-not-share", 1),
    ("destination-exported-to-no-one", 1),
    ("egress-host-excludes-a-namespace", 1),
    ("egress-listener-binds-an-address", 1),
    ("egress-listener-captures-nothing", 2),
    ("egress-proxy", 1),
    ("entry-address-is-its-endpoint", 3),
    ("entry-endpoint-has-a-waypoint", 1),
    ("entry-endpoints-are-read", 1),
    ("external-name-is-an-alias", 1),
    ("gateway-borrows-a-sidecars-scope", 2),
    ("gateway-calls-past-a-waypoint", 2),
    ("gateway-passes-through-to-itself", 1),
    ("gateway-pools-endpoints", 2),
    ("grpc-authorizer-on-an-http-port", 1),
    ("headless-authorizer", 1),
    ("headless-service-sends-a-gateway-to-a-waypoint", 1),
    ("hosts-bind-by-case", 4),
    ("https-listener-without-a-certificate", 1),
    ("https-listener-without-tls", 1),
    ("ingress-listener-captures-nothing", 1),
    ("internal-entry-under-a-passthrough-port", 2),
    ("jwt-rules-of-unknown-order", 1),
    ("listener-protocol-in-capitals", 2),
    ("many-jwt-rules-change-places", 7),
    ("merged-entry-loses-its-target-port", 2),
    ("missing-mirror-drops-a-grpcroute", 1),
    ("namesake-takes-the-listener", 1),
    ("namesakes-of-two-kinds", 1),
    ("newest-entry-decides-the-routes", 2),
    ("oldest-entry-gives-the-port", 1),
    ("overlapping-sni-hosts", 2),
    ("own-entry-outranks-a-service", 2),
    ("passthrough-at-a-waypoint", 2),
    ("peer-authentications-of-one-age", 12),
    ("pod-bypasses-inbound-capture", 1),
    ("pod-without-dns-capture", 1),
    ("port-listener-picks-its-own-entry", 2),
    ("route-imports-one-entry", 2),
    ("rule-skips-verification", 1),
    ("scope-shared-with-a-sidecar", 2),
    ("server-binds-an-address", 1),
    ("servers-share-their-rules", 3),
    ("service-turns-port-translation-off", 1),
    ("source-namespace-hides-a-destination", 1),
    ("tcp-chain-fails-its-handshake", 1),
    ("tcp-from-a-waypoint-to-a-gateway", 3),
    ("tcp-route-goes-in-a-circle", 1),
    ("tls-from-a-gateway-to-a-waypoint", 2),
    ("two-servers-one-target", 4),
    ("unnamed-protocol-loses-the-port", 2),
    ("waypoint-hidden-from-a-gateway", 1),
    ("waypoint-routes-to-a-headless-service", 1),
];

#[test]
fn only_the_probes_that_it_bears_on_get_no_verdict() {
    let mut command = Sandbox::new().command("run . --istiod builtin --format json");
    command.current_dir(repo("harness/tests/fixtures/unsupported"));
    let report = Ran::from(command.output().unwrap()).exits(2).json();
    let mut found = Vec::new();
    for case in list(&report["runs"][0]["cases"]) {
        let (refused, others): (Vec<_>, Vec<_>) =
            list(&case["probes"]).iter().partition(|probe| probe["error"]["kind"] == "unsupported");
        assert!(others.iter().all(|probe| probe["ok"] == true), "{others:?}");
        found.push((case["name"].as_str().unwrap(), refused.len()));
    }
    assert_eq!(found, MESHES);
}
