description: A route to another gateway's HTTPS port sends plaintext there, which fails with 503 or, for a rarer method, 502.
workloads:
  door: {kind: gateway, ports: {80: http}}
  inner: {kind: gateway, ports: {443: https}}
requests:
- {from: unmeshed, via: door, method: [GET, PUT], expect: {verdict: refused, status: 503, at: inner}}
- {from: unmeshed, via: door, method: [OPTIONS, DELETE], expect: {verdict: refused, status: 502, at: inner}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: onward}
spec:
  hosts: ["*"]
  gateways: [door]
  http: [{route: [{destination: {host: inner}}]}]
