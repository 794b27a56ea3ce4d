description: A waypoint follows a Service's routes for ambient callers, and only the policies of the Service that was dialled apply.
namespace: shop
workloads: {orders: {}, admin: {}, plain: {kind: unmeshed}}
requests:
- {from: shop/web, to: orders, path: /, expect: allow}
- {from: shop/web, to: orders, path: /old, expect: answered}
- {from: shop/web, to: orders, path: [/tools/admin, /plain], expect: no-route}
- {from: shop/web, to: admin, path: /admin, expect: {verdict: deny, at: waypoint, policy: no-admin}}
- {from: shop/web, to: "orders:8080", direct: true, path: /old, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: orders}
spec:
  parentRefs: [{group: "", kind: Service, name: orders}]
  rules:
  - backendRefs: [{name: orders, port: 8080}]
  - matches: [{path: {value: /old}}]
    filters: [{type: RequestRedirect, requestRedirect: {hostname: shop.example.test}}]
  - matches: [{path: {value: /tools}}]
    filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]
    backendRefs: [{name: admin, port: 8080}]
  - matches: [{path: {value: /plain}}]
    backendRefs: [{name: plain, port: 8080}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  targetRefs: [{group: "", kind: Service, name: admin}]
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
