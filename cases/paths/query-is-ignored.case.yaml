description: The query is cut off before matching, so it can neither hide a path nor be matched itself.
workloads: {web: {}}
requests:
- {from: default/cli, to: web, path: ["/admin?x=1", "/admin?", "/key.pem?x=.txt", "/users/7/keys?x=/y"], expect: deny}
- {from: default/cli, to: web, path: ["/?next=/admin", "/get?file=key.pem", "/search?debug=1", /admin%3Fx=1], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: hidden}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin, "*.pem", "/users/{*}/keys", "/search?debug=1", "/search?*"]}}]
