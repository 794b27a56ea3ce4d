description: AUDIT by itself closes nothing and names no rule, and every request that passes it counts as allowed.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [lab/web, labs/web, unmeshed]
  to: everywhere
  expect: {verdict: allow, policy: none, audit: false}
  except: [{from: lab/web, expect: {verdict: allow, policy: none, audit: true}}]
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 3, "http.inbound_0.0.0.0_8080;.rbac.denied": 0, tcp.rbac.allowed: 3, tcp.rbac.denied: 0}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lab}
spec:
  action: AUDIT
  rules:
  - from: [{source: {namespaces: [lab]}}]
