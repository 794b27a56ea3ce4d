description: A dry-run ALLOW does not close the workload; it counts who would be shut out.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: everywhere, expect: {verdict: allow, policy: none, dryRun: allow}}
- {from: [lab/web, unmeshed], to: everywhere, expect: {verdict: allow, policy: none, dryRun: deny}}
stats:
  web:
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 0
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_allowed": 1
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_denied": 2
    tcp.rbac.allowed: 0
    tcp.rbac.istio_dry_run_allow_.shadow_allowed: 1
    tcp.rbac.istio_dry_run_allow_.shadow_denied: 2
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop, annotations: {istio.io/dry-run: "true"}}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
