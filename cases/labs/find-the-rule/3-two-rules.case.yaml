description: Of two DENY rules that match, the log names only the one whose name sorts first.
namespace: shop
workloads: {web: {}, billing: {}, orders: {}}
requests:
- {from: web, to: orders, method: DELETE, path: /debug/cache, expect: {verdict: deny, policy: istio-system/baseline, rule: 0}}
- {from: web, to: orders, method: DELETE, path: /cache, expect: {verdict: deny, policy: istio-system/baseline, rule: 1}}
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
