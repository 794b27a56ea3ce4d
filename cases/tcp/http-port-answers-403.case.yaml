description: On an HTTP port even a rule about addresses is enforced on each request, so the caller gets a 403 and no TCP counter moves.
workloads: {web: {ports: {8080: http, 8081: http2}}}
requests:
- {from: unmeshed, to: everywhere, ip: 203.0.113.7, expect: {verdict: deny, status: 403}}
- {from: unmeshed, to: everywhere, ip: 192.0.2.7, expect: {verdict: allow, status: 200}}
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.denied": 1, tcp.rbac.denied: 0, tcp.rbac.allowed: 0}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: blocklist}
spec:
  action: DENY
  rules:
  - from: [{source: {ipBlocks: [203.0.113.0/24]}}]
