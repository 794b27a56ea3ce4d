description: Normalization never makes a new escape out of an old one, and an escaped dot segment keeps its parameters.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, path: [/admin, /%61dmin, /x/%2e%2e/admin, "/admin\t"], expect: deny}
- {from: unmeshed, to: web, path: [/%%361dmin, /%2561dmin, /x/%%32e%%32e/admin, "/x/%2e%2e;/admin"], expect: allow}
- {from: unmeshed, to: web, path: [/%%32e, /%252e], expect: {verdict: deny, rule: 1}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
  - to: [{operation: {paths: [/%252e]}}]
