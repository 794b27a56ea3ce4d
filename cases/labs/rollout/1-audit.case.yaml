description: An AUDIT rule marks a request, and changes no verdict.
namespace: shop
workloads: {web: {}, orders: {}}
requests:
- {from: web, to: orders, path: /admin, expect: {verdict: allow, audit: true}}
- {from: web, to: orders, path: /cart, expect: {verdict: allow, audit: false}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: watch-admin}
spec:
  action: AUDIT
  rules:
  - to: [{operation: {paths: ["/admin*"], ports: ["8080"]}}]
