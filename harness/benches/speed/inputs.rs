//! The files that are measured.

use std::fs;
use std::path::Path;

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn policy(metadata: &str, spec: &str) -> String {
    let head = "---\napiVersion: security.istio.io/v1\nkind: AuthorizationPolicy";
    format!("{head}\nmetadata: {{{metadata}}}\nspec:\n{spec}\n")
}

/// A DENY on `prefix`, and ALLOWs of which only the first matches a probe.
fn policies_for(prefix: &str, policies: usize) -> String {
    let deny =
        format!("  action: DENY\n  rules: [{{to: [{{operation: {{paths: [\"{prefix}*\"]}}}}]}}]");
    let allow = |index: usize| {
        let from = format!("{{source: {{principals: [cluster.local/ns/shop/sa/web-{index}]}}}}");
        let rule =
            format!("  rules: [{{from: [{from}], to: [{{operation: {{methods: [GET]}}}}]}}]");
        policy(&format!("name: reads-{index}"), &rule)
    };
    [policy("name: no-admin", &deny)].into_iter().chain((1..policies).map(allow)).collect()
}

fn paths(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("/{}/{index}", ["api", "admin"][index % 2])).collect()
}

/// One case in which a caller outside the mesh sends GET and POST through a gateway, which the
/// server knows by its mTLS.
pub fn through_a_gateway(path: &Path, probes: usize) {
    let workloads = "{orders: {namespace: store}, web-1: {kind: gateway, namespace: shop}}";
    let keys = format!("method: [GET, POST], path: {:?}", paths(probes / 2));
    let requests = format!("[{{from: unmeshed, via: web-1.shop, to: orders, {keys}}}]");
    let case = format!("namespace: store\nworkloads: {workloads}\nrequests: {requests}\n");
    write(path, &(case + &policies_for("/admin", 2)));
}

/// One case in which ten callers send GET and POST to many paths.
pub fn matrix(path: &Path, probes: usize, policies: usize) {
    let callers: Vec<_> = (1..=10).map(|index| format!("shop/web-{index}")).collect();
    let paths = paths(probes / 20);
    let requests =
        format!("- {{from: {callers:?}, to: orders, method: [GET, POST], path: {paths:?}}}");
    write(
        path,
        &format!(
            "workloads: {{orders: {{}}}}\nrequests:\n{requests}\n{}",
            policies_for("/admin", policies)
        ),
    );
}

/// Cases of two policies and four mTLS probes, no two with the same filters.
pub fn small_cases(folder: &Path, count: usize) {
    for index in 0..count {
        let request = format!(
            "{{from: shop/web-1, to: orders, method: [GET, POST], path: [/, /admin{index}]}}"
        );
        let case = format!("workloads: {{orders: {{}}}}\nrequests:\n- {request}\n");
        write(
            &folder.join(format!("{index}.case.yaml")),
            &(case + &policies_for(&format!("/admin{index}"), 2)),
        );
    }
}

/// An `old.yaml` and a `new.yaml` that differ in one rule.
pub fn clusters(folder: &Path, workloads: usize) {
    cluster(&folder.join("old.yaml"), workloads, "GET");
    cluster(&folder.join("new.yaml"), workloads, "PUT");
}

/// Deployments with a Service and ten policies each. The very first rule allows `method`.
fn cluster(path: &Path, workloads: usize, method: &str) {
    let mut text = String::new();
    for index in 0..workloads {
        let (name, team) = (format!("app-{index}"), index / 10);
        let metadata = format!("name: {name}, namespace: team-{team}");
        text += &format!(
            "---
apiVersion: apps/v1
kind: Deployment
metadata: {{{metadata}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      serviceAccountName: {name}
      containers: [{{name: app, image: app}}]
---
apiVersion: v1
kind: Service
metadata: {{{metadata}}}
spec:
  selector: {{app: {name}}}
  ports: [{{name: http, port: 80, targetPort: 8080}}]
"
        );
        for number in 0..10 {
            let action = if number == 9 { "DENY" } else { "ALLOW" };
            let method = if index + number == 0 { method } else { "GET" };
            let caller = team * 10 + number;
            let spec = format!(
                "  selector:
    matchLabels:
      app: {name}
  action: {action}
  rules:
  - from:
    - source:
        principals: [cluster.local/ns/team-{team}/sa/app-{caller}]
    to:
    - operation:
        ports: [\"8080\"]
        methods: [{method}]
        paths: [\"/api/{number}/*\"]"
            );
            text += &policy(&format!("name: {name}-{number}, namespace: team-{team}"), &spec);
        }
    }
    write(path, &text);
}
