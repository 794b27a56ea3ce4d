description: With the slash in the route's prefix, the server's DENY sees the path that it names.
namespace: shop
include: route.yaml
workloads:
  door: {kind: gateway, ports: {80: http}}
  orders: {}
requests:
- {from: unmeshed, via: "door:80", to: orders, path: [/admin, /v1/admin, /v1/admin/users], expect: deny}
- {from: unmeshed, via: "door:80", to: orders, path: /v1/cart, expect: {verdict: allow, received: {path: /cart}}}
- {from: unmeshed, via: "door:80", to: orders, path: /v1/orders/7, expect: {verdict: allow, received: {path: /orders/7}}}
- {from: unmeshed, via: "door:80", to: orders, path: /cart, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  selector: {matchLabels: {app: orders}}
  action: DENY
  rules: [{to: [{operation: {paths: ["/admin*"]}}]}]
