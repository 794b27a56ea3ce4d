description: A workload that no policy selects has no RBAC filter, so its counters stay at zero.
workloads: {bare: {ports: {8080: http, 5432: tcp}}, open: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: [shop/web, unmeshed], to: everywhere, expect: allow}
stats:
  bare: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 0, tcp.rbac.allowed: 0}
  open: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 2, tcp.rbac.allowed: 2}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: open}
spec:
  selector: {matchLabels: {app: open}}
  rules:
  - {}
