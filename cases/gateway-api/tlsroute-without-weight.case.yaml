description: A TLSRoute whose backends all have the weight 0 claims no server name.
namespace: shop
workloads: {vault: {ports: {8443: tls}}}
requests:
- {from: unmeshed, via: "door-istio:443", protocol: tls, sni: vault.example.test, expect: allow}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: istio
  listeners:
  - {name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: off, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: door}]
  hostnames: [vault.example.test]
  rules:
  - {backendRefs: [{name: vault, port: 8443, weight: 0}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: rest, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  parentRefs: [{name: door}]
  hostnames: ["*.example.test"]
  rules:
  - {backendRefs: [{name: vault, port: 8443}]}
