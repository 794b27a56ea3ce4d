description: Shadow rules count and decide nothing.
namespace: shop
workloads:
  web: {}
  orders: {ports: {8080: http, 9432: tcp}, filters: shadow.yaml}
requests:
- {from: web, to: "orders:8080", method: GET, path: /products, expect: allow}
- {from: web, to: "orders:8080", method: POST, path: /products, expect: allow}
- {from: web, to: "orders:8080", method: GET, path: [/admin/users, /administrator], expect: allow}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 0
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_denied": 2
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny-admin, annotations: {istio.io/dry-run: "true"}}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: ["/admin*"]}}]
