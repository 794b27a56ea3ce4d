description: A server that istiod skips for one duplicate host leaves its other hosts to a later server.
namespace: shop
workloads:
  edge: {kind: gateway}
requests:
- {from: unmeshed, to: "edge:443", protocol: tls, sni: [shop.test, other.test], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: older, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  selector: {app: edge}
  servers:
  - {hosts: [api.test], port: {name: first, number: 443, protocol: HTTPS}, tls: {mode: SIMPLE, credentialName: api}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: newer, creationTimestamp: "2024-01-02T00:00:00Z"}
spec:
  selector: {app: edge}
  servers:
  - {hosts: [api.test, shop.test], port: {name: skipped, number: 443, protocol: HTTPS}, tls: {mode: SIMPLE, credentialName: api}}
  - {hosts: [shop.test, "*"], port: {name: last, number: 443, protocol: HTTPS}, tls: {mode: PASSTHROUGH}}
