description: The application's own 403 is an allowed request.
namespace: shop
workloads:
  web: {}
  billing: {}
  orders: {status: 403}
requests:
- {from: web, to: orders, expect: {verdict: allow, status: 403}}
- {from: billing, to: orders, expect: {verdict: deny, status: 403}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: from-web}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
