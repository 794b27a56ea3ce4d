description: A policy with no selector applies to its whole namespace.
namespace: shop
workloads:
  web: {}
  orders.shop: {}
  stock: {}
  orders.staging: {}
requests:
- {from: web, to: orders.shop, method: DELETE, expect: deny}
- {from: web, to: stock, method: DELETE, expect: deny}
- {from: web, to: orders.staging, method: DELETE, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes, namespace: shop}
spec:
  action: DENY
  rules: [{to: [{operation: {methods: [DELETE], ports: ["8080"]}}]}]
