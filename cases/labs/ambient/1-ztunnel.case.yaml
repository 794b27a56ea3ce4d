description: ztunnel reads no HTTP, so an ALLOW on a method admits nobody and a DENY on a path stops nobody.
namespace: shop
workloads: {web: {}, orders: {}, stock: {}}
requests:
- {from: web, to: orders, method: [GET, POST], expect: deny}
- {from: web, to: stock, path: /admin, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {istio.io/dataplane-mode: ambient}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: readers}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
    to: [{operation: {methods: [GET]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  selector: {matchLabels: {app: stock}}
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
