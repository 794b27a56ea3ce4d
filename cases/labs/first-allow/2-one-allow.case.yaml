description: One ALLOW closes the workload to everything that it does not name.
namespace: shop
workloads:
  web: {}
  billing: {}
  orders: {}
requests:
- {from: web, to: orders, expect: allow}
- {from: billing, to: orders, expect: deny}
- {from: unmeshed, to: orders, path: /healthz, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: from-web}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
