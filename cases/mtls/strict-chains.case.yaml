description: Under STRICT every kind of port takes Istio mTLS only, and a sniffed port tells HTTP from TCP inside it.
workloads: {web: {ports: {8080: http, 5432: tcp, 7000: auto}}}
requests:
- from: shop/web
  to: ["web:8080", "web:7000"]
  protocol: [http1, http2]
  expect: {verdict: allow, policy: default/chain, rule: 0}
- {from: shop/web, to: "web:5432", protocol: [http1, tcp, tls], expect: {verdict: allow, rule: 1}}
- {from: shop/web, to: "web:7000", protocol: [tcp, tls], expect: {verdict: allow, rule: 1}}
- {from: unmeshed, to: everywhere, protocol: [http1, http2, tcp, tls], expect: {verdict: refused, at: web}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: chain}
spec:
  # Rule 0 exists only on an HTTP chain, so rule 1 is named only on a TCP one.
  rules:
  - to: [{operation: {methods: ["*"]}}]
  - {}
