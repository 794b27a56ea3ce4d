description: A request meets CUSTOM, the JWT filter, AUDIT, DENY and ALLOW in that order, and nothing after the one that stops it.
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads: {web: {}}
tokens:
  stale: {claims: {iss: "https://login.example.test", sub: ana}, state: expired}
requests:
- {from: default/cli, to: web, method: POST, path: /admin, token: stale, authorizer: deny, expect: {verdict: deny, policy: default/ask, audit: false}}
- {from: default/cli, to: web, method: POST, path: /admin, token: stale, expect: {verdict: bad-token, authorizerCalled: true, audit: false}}
- {from: default/cli, to: web, method: POST, path: /admin, expect: {verdict: deny, policy: default/no-admin, audit: true}}
- {from: default/cli, to: web, method: POST, expect: {verdict: deny, policy: none, audit: true}}
- {from: default/cli, to: web, expect: {verdict: allow, policy: default/reads, authorizerCalled: true, audit: true}}
stats:
  web:
    "http.inbound_0.0.0.0_8080;.rbac.istio_ext_authz_.shadow_denied": 5
    "http.inbound_0.0.0.0_8080;.rbac.allowed": 6
    "http.inbound_0.0.0.0_8080;.rbac.denied": 2
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ask}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: everything}
spec:
  action: AUDIT
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: reads}
spec:
  rules:
  - to: [{operation: {methods: [GET]}}]
