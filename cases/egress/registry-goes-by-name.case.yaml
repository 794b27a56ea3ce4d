description: Under REGISTRY_ONLY the sidecar goes by the SNI or the Host header, and a wildcard entry covers subdomains only.
namespace: app
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads:
  client: {}
  api.vendor.test: {kind: external, ports: {80: http, 443: tls}}
  vendor.test: {kind: external, ports: {80: http, 443: tls}}
requests:
- {from: client, to: ["api.vendor.test:80", "api.vendor.test:443"], expect: allow}
- {from: client, to: ["vendor.test:80", "vendor.test:443"], expect: {verdict: refused, at: client}}
- {from: client, to: "vendor.test:443", sni: api.vendor.test, expect: allow}
- {from: client, to: "vendor.test:80", host: api.vendor.test, expect: allow}
- {from: client, to: "api.vendor.test:443", sni: api.rival.test, expect: {verdict: refused, at: client}}
- {from: client, to: "api.vendor.test:80", host: api.rival.test, expect: {verdict: refused, status: 502, at: client}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vendor}
spec:
  hosts: ["*.vendor.test"]
  ports:
  - {number: 80, name: http, protocol: HTTP}
  - {number: 443, name: tls, protocol: TLS}
  resolution: NONE
