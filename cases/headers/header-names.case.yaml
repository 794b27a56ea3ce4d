description: A header's name ignores letter case, but an underscore is not a hyphen.
workloads: {web: {}}
requests:
- {from: default/cli, to: web, headers: [{x-role: admin}, {X-Role: admin}, {X-ROLE: admin}], expect: {verdict: deny, rule: 0}}
- {from: default/cli, to: web, headers: {x_debug: full}, expect: {verdict: deny, rule: 1}}
- {from: default/cli, to: web, headers: [{x_role: admin}, {x-debug: full}], expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reserved}
spec:
  action: DENY
  rules:
  - when: [{key: "request.headers[X-Role]", values: [admin]}]
  - when: [{key: "request.headers[x_debug]", values: [full]}]
