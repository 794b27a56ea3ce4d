description: Where two listeners pass one server name through, the first by name gets it, whichever is listed first.
namespace: shop
workloads: {vault: {ports: {8443: tls}}, files: {ports: {8443: tls}}}
requests:
- {from: unmeshed, via: "door-istio:443", protocol: tls, sni: vault.example.test, expect: {verdict: allow, reaches: files}}
- {from: unmeshed, via: "door-istio:443", protocol: tls, sni: other.example.test, expect: refused}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  listeners:
  - {name: vault, port: 443, protocol: TLS, hostname: vault.example.test, tls: {mode: Passthrough}}
  - {name: any, port: 443, protocol: TLS, hostname: "*.example.test", tls: {mode: Passthrough}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: vault, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: door, sectionName: vault}]
  hostnames: [vault.example.test]
  rules:
  - {backendRefs: [{name: vault, port: 8443}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: files, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  parentRefs: [{name: door, sectionName: any}]
  hostnames: [vault.example.test]
  rules:
  - {backendRefs: [{name: files, port: 8443}]}
