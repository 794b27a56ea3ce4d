//! Cases that several tests use, and the comparison of two runs.

use serde_json::Value;

/// A case that passes, with one request that matches its rule and one that does not.
pub const SMALL: &str = "\
workloads: {web: {}}
requests:
- {from: default/cli, to: web, path: /admin, expect: deny}
- {from: default/cli, to: web, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
";

/// Of three requests for `orders`, one arrives, one is routed to `stock`, and one has no route.
pub const MISROUTED: &str = "\
workloads: {orders: {}, stock: {}}
requests:
- {from: default/cli, to: orders, expect: allow}
- {from: default/cli, to: orders, host: stock, expect: no-route}
- {from: unmeshed, to: orders, headers: {x-forwarded-proto: ''}, expect: no-route}
";

/// 250 handshakes for each of `callers`, all denied on TCP, where a denial looks like a dying Envoy
/// to the caller.
pub fn many_denials(callers: usize) -> String {
    let from: Vec<_> = (0..callers).map(|number| format!("shop/caller-{number}")).collect();
    let ip: Vec<_> = (1..=250).map(|host| format!("192.0.2.{host}")).collect();
    format!(
        "\
workloads: {{db: {{ports: {{9432: tcp}}}}}}
requests:
- {{from: {from:?}, ip: {ip:?}, to: db, expect: blocked}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {{name: nothing}}
spec: {{}}
"
    )
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Asserts that two entries of a report's `runs` observed the same, probes and counters alike.
/// The fields in `except` are not compared.
#[track_caller]
pub fn assert_same_observations(ours: &Value, theirs: &Value, except: &[&str]) {
    let (ours, theirs) = (observations(ours, except), observations(theirs, except));
    assert!(!ours.is_empty() && ours.len() == theirs.len());
    let pairs = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs);
    let differences: Vec<_> = pairs.map(|(ours, theirs)| format!("{ours}\n{theirs}\n")).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn observations(run: &Value, except: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    for case in list(&run["cases"]) {
        for probe in list(&case["probes"]) {
            let mut observed = probe["observed"].as_object().cloned().unwrap_or_default();
            assert!(!observed.is_empty(), "{}: {probe}", case["name"]);
            observed.retain(|field, _| !except.contains(&field.as_str()));
            lines.push(format!("{} {} {}", case["name"], probe["id"], Value::from(observed)));
        }
        lines.push(format!("{} {}", case["name"], case["stats"]));
    }
    lines
}

/// Every probe expects `blocked`, which an error must not satisfy.
#[track_caller]
pub fn assert_no_verdicts(case: &Value, kind: &str) {
    assert_eq!((&case["ok"], &case["error"]["kind"]), (&false.into(), &kind.into()));
    assert!(!list(&case["probes"]).is_empty());
    for probe in list(&case["probes"]) {
        assert!(probe["observed"].is_null() && probe["ok"] == false, "{probe}");
        assert_eq!(probe["error"]["kind"], kind);
    }
    assert!(list(&case["stats"]).iter().all(|stat| stat["observed"].is_null()));
}
