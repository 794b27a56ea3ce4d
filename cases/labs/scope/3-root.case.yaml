description: A selector in the root namespace picks pods in every namespace.
namespace: shop
workloads:
  web: {}
  orders.shop: {}
  stock: {}
  orders.staging: {}
requests:
- {from: web, to: orders.shop, method: DELETE, expect: deny}
- {from: web, to: stock, method: DELETE, expect: allow}
- {from: web, to: orders.staging, method: DELETE, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes, namespace: istio-system}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{to: [{operation: {methods: [DELETE], ports: ["8080"]}}]}]
