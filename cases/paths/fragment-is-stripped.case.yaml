description: A fragment is cut off before matching, so it does not hide a path.
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, path: ["/admin#top", "/admin#", "/admin?x=1#top"], expect: deny}
- {from: unmeshed, to: web, path: ["/help#/admin", /admin%23top], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
