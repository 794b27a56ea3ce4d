description: The access log names the DENY rule that matched, and none when no ALLOW rule did.
namespace: shop
workloads: {web: {}, billing: {}, orders: {}}
requests:
- {from: web, to: orders, method: DELETE, path: /orders/7, expect: {verdict: deny, policy: istio-system/baseline, rule: 1}}
- {from: billing, to: orders, path: /orders/7, expect: {verdict: deny, policy: none}}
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
