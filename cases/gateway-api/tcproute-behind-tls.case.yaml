description: From Istio 1.31, a TLS listener that terminates takes TCPRoutes.
namespace: shop
workloads: {db: {ports: {5432: tcp}}}
requests:
- {from: unmeshed, via: "door-istio:443", protocol: tls, sni: db.example.test, expect: refused, except: {istio: ">=1.31.0", expect: allow}}
- {from: unmeshed, via: "door-istio:444", protocol: tls, sni: db.example.test, expect: refused}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  listeners:
  - {name: db, port: 443, protocol: TLS, tls: {mode: Terminate, certificateRefs: [{name: db}]}}
  - {name: through, port: 444, protocol: TLS, tls: {mode: Passthrough}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: db}
spec:
  parentRefs: [{name: door}]
  rules:
  - {backendRefs: [{name: db, port: 5432}]}
