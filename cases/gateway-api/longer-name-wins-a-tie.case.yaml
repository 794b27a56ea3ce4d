description: Of two HTTPRoutes of one age, where the name of one starts with that of the other, the longer name comes first.
namespace: shop
workloads: {web: {}, orders: {}}
requests:
- {from: unmeshed, via: "door-istio:80", path: /a, expect: {verdict: allow, reaches: orders}}
- {from: unmeshed, via: "door-istio:80", path: /b, expect: {verdict: allow, reaches: web}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  listeners:
  - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: door}]
  rules:
  - {matches: [{path: {value: /a}}, {path: {value: /b}}], backendRefs: [{name: web, port: 8080}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api-v2, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: door}]
  rules:
  - {matches: [{path: {value: /a}}], backendRefs: [{name: orders, port: 8080}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: backup, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: door}]
  rules:
  - {matches: [{path: {value: /b}}], backendRefs: [{name: orders, port: 8080}]}
