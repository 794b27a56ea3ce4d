description: Once promoted, an ALLOW adds to the others, and what it denied in shadow still passes.
namespace: shop
workloads:
  web: {}
  orders: {}
requests:
- {from: web, to: orders, method: [GET, POST], expect: allow}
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
metadata: {name: writes}
spec:
  action: ALLOW
  rules:
  - to: [{operation: {methods: [POST]}}]
