description: Under REGISTRY_ONLY an unknown host on a port with an HTTP listener gets 502, and a caller with no sidecar is not bound at all.
namespace: app
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads:
  client: {}
  web: {}
  api.vendor.test: {kind: external, ports: {80: http, 5432: tcp}}
  api.rival.test: {kind: external, ports: {80: http, 5432: tcp}}
requests:
- {from: client, to: ["api.vendor.test:80", web], expect: allow}
- {from: client, to: "api.rival.test:80", expect: {verdict: refused, status: 502, at: client}}
- {from: client, to: ["api.vendor.test:5432", "api.rival.test:5432"], expect: {verdict: refused, at: client}}
- {from: unmeshed, to: ["api.rival.test:80", "api.rival.test:5432"], expect: allow}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec:
  hosts: [api.vendor.test]
  ports: [{number: 80, name: http, protocol: HTTP}]
  resolution: DNS
