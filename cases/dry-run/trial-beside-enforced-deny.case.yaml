description: Dry-run and enforced DENY rules share one filter, so both judge every request.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: shop/web, to: everywhere, expect: {verdict: allow, dryRun: allow}}
- {from: shop/intern, to: everywhere, expect: {verdict: allow, dryRun: deny}}
- {from: lab/web, to: everywhere, expect: {verdict: deny, policy: default/no-lab, dryRun: allow}}
- {from: lab/intern, to: everywhere, expect: {verdict: deny, policy: default/no-lab, dryRun: deny}}
stats:
  web:
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 2
    "http.inbound_0.0.0.0_8080;.rbac.denied": 2
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_allowed": 2
    "http.inbound_0.0.0.0_8080;.rbac.istio_dry_run_deny_.shadow_denied": 2
    tcp.rbac.allowed: 2
    tcp.rbac.istio_dry_run_deny_.shadow_denied: 2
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
metadata: {name: no-interns, annotations: {istio.io/dry-run: "true"}}
spec:
  action: DENY
  rules:
  - from: [{source: {principals: ["*/sa/intern"]}}]
