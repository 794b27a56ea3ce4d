description: A ServiceEntry opens its host to every namespace.
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
namespace: shop
workloads:
  web: {}
  tool: {namespace: lab}
  api.vendor.test: {kind: external, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, to: api.vendor.test, expect: allow}
- {from: web, to: api.rival.test, expect: refused}
- {from: tool, to: api.vendor.test, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor, namespace: shop}
spec:
  hosts: [api.vendor.test]
  ports: [{number: 443, name: tls, protocol: TLS}]
  resolution: DNS
