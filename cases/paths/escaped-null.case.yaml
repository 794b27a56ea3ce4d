description: An escaped NUL in the path is rejected before any policy is read; in the query it is left alone.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, path: [/admin%00, /a%00/b], expect: {verdict: bad-request, status: 400, at: web}}
- {from: unmeshed, to: web, path: ["/a?x=%00", /a%01], expect: allow}
- {from: unmeshed, to: web, path: /admin, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: ["/admin*"]}}]
