description: A request that an enforced DENY stops never reaches a dry-run ALLOW.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: everywhere, expect: {verdict: allow, dryRun: allow}}
- {from: bank/web, to: everywhere, expect: {verdict: allow, dryRun: deny}}
- {from: lab/web, to: everywhere, expect: {verdict: deny, dryRun: none}}
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_allow_.shadow_denied": 1, tcp.rbac.istio_dry_run_allow_.shadow_denied: 1}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: shop, annotations: {istio.io/dry-run: "true"}}
spec:
  rules:
  - from: [{source: {namespaces: [shop]}}]
