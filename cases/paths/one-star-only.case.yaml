description: Only one star is a wildcard, so a value with a star at each end is a suffix that ends in a real star.
workloads: {both-ends: {}, lone: {}}
requests:
- {from: default/cli, to: both-ends, path: [/admin, /x/admin/y, /x/admin/], expect: allow}
- {from: default/cli, to: both-ends, path: ["/x/admin/*", "/admin/*"], expect: deny}
- {from: default/cli, to: lone, path: [/, /admin], expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: both-ends}
spec:
  selector: {matchLabels: {app: both-ends}}
  action: DENY
  rules:
  - to: [{operation: {paths: ["*/admin/*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: lone}
spec:
  selector: {matchLabels: {app: lone}}
  action: DENY
  rules:
  - to: [{operation: {paths: ["*"]}}]
