description: A dry-run DENY stops nothing, so a dry-run ALLOW also judges what it would have denied.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: everywhere, expect: {verdict: allow, dryRun: allow}}
- {from: [shop/intern, lab/web, lab/intern], to: everywhere, expect: {verdict: allow, dryRun: deny}}
stats:
  web:
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_denied": 2
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_allowed": 2
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_denied": 2
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-interns, annotations: {istio.io/dry-run: "true"}}
spec:
  action: DENY
  rules:
  - from: [{source: {principals: ["*/sa/intern"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop, annotations: {istio.io/dry-run: "true"}}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
