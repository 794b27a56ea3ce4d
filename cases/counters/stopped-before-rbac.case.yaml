description: A refused connection, a malformed request and a bad token move no RBAC counter.
workloads: {web: {}}
tokens:
  forged: {claims: {iss: "https://login.example.test", sub: ana}, state: forged}
requests:
- {from: shop/web, to: web, cert: expired, expect: refused}
- {from: unmeshed, to: web, path: /a%00b, expect: bad-request}
- {from: shop/web, to: web, token: forged, expect: bad-token}
- {from: shop/web, to: web, expect: deny}
stats:
  web: {"http.inbound_0.0.0.0_8080;.rbac.allowed": 0, "http.inbound_0.0.0.0_8080;.rbac.denied": 1}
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
metadata: {name: nothing}
spec: {}
