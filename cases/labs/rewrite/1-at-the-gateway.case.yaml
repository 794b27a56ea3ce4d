description: A gateway's DENY sees the path before the route rewrites it.
namespace: shop
workloads:
  door: {kind: gateway, ports: {80: http}}
  orders: {}
requests:
- {from: unmeshed, via: "door:80", to: orders, path: /admin, expect: deny}
- {from: unmeshed, via: "door:80", to: orders, path: /v1/admin, expect: {verdict: allow, received: {path: /admin}}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  hosts: ["*"]
  gateways: [door]
  http:
  - match: [{uri: {prefix: /v1/}}]
    rewrite: {uri: /}
    route: [{destination: {host: orders}}]
  - route: [{destination: {host: orders}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  selector: {matchLabels: {app: door}}
  action: DENY
  rules: [{to: [{operation: {paths: ["/admin*"]}}]}]
