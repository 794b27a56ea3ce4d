description: A Gateway whose `addresses` name a Service gets no Deployment, and its listeners go to that Service's pods.
namespace: shop
workloads: {ingress: {kind: gateway, ports: {80: http}}, web: {}}
requests:
- {from: unmeshed, via: ingress, path: /a, expect: {verdict: allow, reaches: web}}
- {from: unmeshed, via: ingress, path: /b, expect: no-route}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  addresses: [{type: Hostname, value: ingress.shop.svc.cluster.local}]
  listeners:
  - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: door}]
  rules:
  - {matches: [{path: {value: /a}}], backendRefs: [{name: web, port: 8080}]}
