description: A policy that selects the client guards nothing that the client sends.
namespace: shop
workloads:
  web: {}
  billing: {}
  orders: {}
requests:
- {from: web, to: orders, method: POST, expect: allow}
- {from: orders, to: web, method: POST, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web-only-reads}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - to: [{operation: {methods: [GET]}}]
