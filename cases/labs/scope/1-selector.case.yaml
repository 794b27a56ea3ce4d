description: A selector picks pods by label, in the policy's own namespace.
namespace: shop
workloads:
  web: {}
  orders.shop: {}
  stock: {}
  orders.staging: {}
requests:
- {from: web, to: orders.shop, method: DELETE, expect: deny}
- {from: web, to: stock, method: DELETE, expect: allow}
- {from: web, to: orders.staging, method: DELETE, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes, namespace: shop}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{to: [{operation: {methods: [DELETE], ports: ["8080"]}}]}]
