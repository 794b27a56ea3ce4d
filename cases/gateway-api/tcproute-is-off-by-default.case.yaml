description: Before 1.31 a default istiod ignores TCP listeners and TCPRoutes, so that port stays shut while the HTTP listener beside it works.
namespace: shop
workloads: {db: {ports: {5432: tcp}}, web: {}}
requests:
- {from: unmeshed, via: "door-istio:5432", to: db, expect: refused, except: {istio: ">=1.31.0", expect: allow}}
- {from: unmeshed, via: "door-istio:80", to: web, expect: allow}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP}, {name: tcp, port: 5432, protocol: TCP}]
---
apiVersion: gateway.networking.k8s.io/v1alpha2
kind: TCPRoute
metadata: {name: db}
spec:
  parentRefs: [{name: door, sectionName: tcp}]
  rules: [{backendRefs: [{name: db, port: 5432}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: door}]
  rules: [{backendRefs: [{name: web, port: 8080}]}]
