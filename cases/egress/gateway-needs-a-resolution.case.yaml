description: "A gateway has no address to send to under `resolution: NONE`, though a sidecar does."
namespace: shop
workloads:
  exit: {kind: gateway, ports: {80: http}}
  a.example.test: {kind: external, ports: {80: http}}
  b.example.test: {kind: external, ports: {80: http}}
requests:
- {from: shop/web, via: exit, to: a.example.test, expect: {verdict: no-route, status: 503}}
- {from: shop/web, via: exit, to: b.example.test, expect: allow}
- {from: shop/web, to: a.example.test, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: a}
spec: {hosts: [a.example.test], ports: [{number: 80, name: http, protocol: HTTP}], resolution: NONE}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: b}
spec: {hosts: [b.example.test], ports: [{number: 80, name: http, protocol: HTTP}], resolution: DNS}
