description: A Gateway under targetRefs is guarded, and a Service with no waypoint is not.
namespace: shop
workloads:
  web: {}
  door: {kind: gateway, labels: {gateway.networking.k8s.io/gateway-name: door}, ports: {80: http}}
  orders: {}
requests:
- {from: unmeshed, via: "door:80", to: orders, path: /admin, expect: deny}
- {from: web, to: orders, path: /admin, expect: allow}
- {from: web, to: orders, method: DELETE, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-deletes}
spec:
  targetRefs: [{group: "", kind: Service, name: orders}]
  action: DENY
  rules: [{to: [{operation: {methods: [DELETE], ports: ["8080"]}}]}]
