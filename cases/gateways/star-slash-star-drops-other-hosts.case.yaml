description: A server with the host `*/*` loses its other hosts, so a later server can have them.
namespace: shop
workloads: {edge: {kind: gateway, labels: {app: edge}}}
requests:
- {from: unmeshed, to: "edge:443", host: a.test, expect: refused}
- {from: unmeshed, to: "edge:443", host: b.test, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  selector: {app: edge}
  servers:
  - {port: {number: 443, name: a, protocol: HTTPS}, hosts: [a.test, "*/*"], tls: {mode: SIMPLE, credentialName: a}}
  - {port: {number: 443, name: b, protocol: HTTPS}, hosts: [a.test], tls: {mode: MUTUAL, credentialName: a}}
