description: A dry-run DENY stops nothing, and counts what it would stop.
namespace: shop
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, method: [GET, POST], expect: {verdict: allow, dryRun: allow}}
- {from: web, to: orders, method: DELETE, expect: {verdict: allow, dryRun: deny}}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_allowed": 2
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_denied": 1
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes, annotations: {istio.io/dry-run: "true"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {methods: [DELETE]}}]
