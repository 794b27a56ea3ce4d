description: A proxy's filters name each rule that applies to it, whatever its namespace.
namespace: shop
workloads: {web: {}, billing: {}, orders: {}}
requests:
- {from: web, to: orders, path: /debugger, expect: {verdict: deny, policy: istio-system/baseline}}
- {from: web, to: orders, path: /orders/7, expect: {verdict: allow, policy: shop/readers}}
- {from: web, to: orders, method: POST, path: /orders, expect: {verdict: deny, policy: none}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: baseline, namespace: istio-system}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: ["/debug*"]}}]
  - to: [{operation: {methods: [DELETE]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: readers}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
    to: [{operation: {methods: [GET, DELETE]}}]
