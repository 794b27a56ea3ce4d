description: Under PERMISSIVE a TCP or sniffed port passes foreign TLS through unread, while an HTTP port has no chain for it.
workloads: {web: {ports: {8080: http, 5432: tcp, 7000: auto}}}
requests:
- {from: [shop/web, unmeshed], to: ["web:8080", "web:7000"], protocol: [http1, http2], expect: {verdict: allow, rule: 0}}
- {from: [shop/web, unmeshed], to: "web:5432", protocol: [http1, tcp, tls], expect: {verdict: allow, rule: 1}}
- {from: [shop/web, unmeshed], to: "web:7000", protocol: [tcp, tls], expect: {verdict: allow, rule: 1}}
- {from: unmeshed, to: "web:8080", protocol: tls, expect: {verdict: refused, at: web}}
- {from: unmeshed, to: "web:8080", protocol: tcp, expect: {verdict: bad-request, at: web}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: chain}
spec:
  # Rule 0 exists only on an HTTP chain, so rule 1 is named only on a TCP one.
  rules:
  - to: [{operation: {methods: ["*"]}}]
  - {}
