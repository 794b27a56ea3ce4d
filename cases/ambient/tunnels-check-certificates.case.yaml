description: Each end of a tunnel refuses a bad certificate, and ztunnel also one of a trust domain alias.
namespace: shop
mesh: {trustDomainAliases: [old.example]}
workloads:
  guarded: {}
  bare: {namespace: lab, kind: ambient}
  legacy: {kind: sidecar, namespace: lab}
requests:
- {from: shop/web, to: [guarded, bare, legacy], expect: allow}
- {from: shop/web, to: guarded, cert: [expired, untrusted, none], expect: {verdict: refused, at: waypoint}}
- {from: [shop/web, legacy], to: bare, cert: [expired, untrusted, none], expect: {verdict: refused, at: bare}}
- {from: old.example/ns/shop/sa/web, to: [guarded, legacy], expect: allow}
- {from: old.example/ns/shop/sa/web, to: bare, expect: {verdict: refused, at: bare}}
- {from: other.example/ns/shop/sa/web, to: [guarded, bare, legacy], expect: refused}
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
