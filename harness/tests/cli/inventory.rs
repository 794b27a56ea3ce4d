//! `meshverdict inventory`.

use rstest::rstest;
use serde_json::json;

use crate::support::{Ran, Sandbox};

const SHOP: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: front, containers: [{name: web}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: legacy}
spec:
  template:
    metadata: {labels: {app: legacy, sidecar.istio.io/inject: 'false'}}
    spec: {containers: [{name: legacy}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp-stats, port: 9090}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
  portLevelMtls: {9090: {mode: DISABLE}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: closed, annotations: {istio.io/dry-run: 'true'}}
spec: {action: DENY, rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lost}
spec: {selector: {matchLabels: {app: gone}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fence}
---
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {password: hunter2}
";

fn inventory(flags: &str, input: &str) -> Ran {
    Sandbox::new().run_with_input(&format!("inventory - -n shop {flags}"), input)
}

#[test]
fn text_describes_each_workload() {
    let web = "\
web.shop  <stdin>:3
  kind        sidecar (assumed: its Namespace is not in the input)
  identity    cluster.local/ns/shop/sa/front
  mTLS        STRICT
  ports       80 -> 8080 http
              9090 tcp, mTLS DISABLE
  policies    DENY   shop/closed, 1 rule, dry run
";
    let ran = inventory("", SHOP)
        .exits(0)
        .prints(web)
        .prints("unmeshed (it opts out of injection)\n  ports       none")
        .prints("assumed: the trust domain is cluster.local")
        .prints("assumed: the network enforces NetworkPolicies, which is simulated: shop/fence")
        .prints("selects no workload: shop/lost")
        .prints("2 workloads; 1 document skipped");
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn json_describes_each_workload() {
    let found = inventory("--format json", SHOP).exits(0).json();
    let [legacy, web] = &found["workloads"].as_array().unwrap()[..] else { panic!("{found:#}") };
    assert_eq!(
        ["kind", "identity", "mtls", "policies"].map(|key| &legacy[key]),
        [&json!("unmeshed"), &json!(null), &json!(null), &json!([])]
    );
    assert_eq!(web["identity"], "cluster.local/ns/shop/sa/front");
    assert_eq!(
        web["ports"][0],
        json!({"port": 80, "targetPort": 8080, "protocol": "http", "mtls": "STRICT", "tls": [],
               "host": "web.shop.svc.cluster.local", "waypoint": null, "unsupported": null})
    );
    assert_eq!(web["ports"][1]["mtls"], "DISABLE");
    assert_eq!(
        web["policies"],
        json!([{"policy": "shop/closed", "action": "DENY", "dryRun": true, "provider": null,
                "rules": 1, "file": "<stdin>", "line": 34}])
    );
    assert_eq!(
        found["selectsNothing"],
        json!([{"kind": "AuthorizationPolicy", "policy": "shop/lost", "file": "<stdin>", "line": 39}])
    );
    assert_eq!((&found["format"], &found["skipped"]), (&json!(1), &json!(1)));
}

#[test]
fn a_case_file_gives_its_workloads() {
    inventory("", "workloads: {gate: {kind: gateway, ports: {443: tls}}}")
        .exits(0)
        .prints("443 tls, TLS PASSTHROUGH");
}

#[rstest]
#[case::empty(String::new(), "contains no Kubernetes object")]
#[case::unrelated("{apiVersion: v1, kind: ServiceAccount}".into(), "no workload and no policy")]
#[case::rejected_by_istio(SHOP.replace(", rules: [{}]", ""), "without `rules`")]
fn unusable_input(#[case] input: String, #[case] message: &str) {
    inventory("", &input).exits(2).logs(message);
}
