description: An AUDIT policy with no rules marks nothing but still adds a filter, and one empty rule marks everything.
workloads: {no-rules: {ports: {8080: http, 5432: tcp}}, empty-rule: {ports: {8080: http, 5432: tcp}}}
requests:
- from: shop/web
  to: everywhere
  expect: {verdict: allow, audit: false}
  except: [{to: empty-rule, expect: {verdict: allow, audit: true}}]
stats:
  no-rules: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 1, tcp.rbac.allowed: 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-rules}
spec:
  selector: {matchLabels: {app: no-rules}}
  action: AUDIT
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: empty-rule}
spec:
  selector: {matchLabels: {app: empty-rule}}
  action: AUDIT
  rules:
  - {}
