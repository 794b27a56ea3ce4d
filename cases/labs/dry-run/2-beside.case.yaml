description: A dry-run ALLOW is judged alone, without the enforced ones.
namespace: shop
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, method: GET, expect: {verdict: allow, dryRun: deny}}
- {from: web, to: orders, method: POST, expect: {verdict: deny, dryRun: allow}}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_denied": 1
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  action: ALLOW
  rules:
  - to: [{operation: {methods: [GET]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: writes, annotations: {istio.io/dry-run: "true"}}
spec:
  action: ALLOW
  rules:
  - to: [{operation: {methods: [POST]}}]
