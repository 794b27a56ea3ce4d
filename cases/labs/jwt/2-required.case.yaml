description: A bad token gets 401 from the JWT filter, and a missing one 403 from RBAC.
namespace: shop
workloads:
  web: {}
  orders: {}
tokens:
  valid: {claims: {iss: "https://id.example.test", sub: ana, aud: shop}}
  expired: {claims: {iss: "https://id.example.test", sub: ana, aud: shop}, state: expired}
requests:
- {from: web, to: orders, token: valid, expect: {verdict: allow, status: 200}}
- {from: web, to: orders, token: expired, expect: {verdict: bad-token, status: 401}}
- {from: web, to: orders, token: none, expect: {verdict: deny, status: 403}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: login}
spec:
  jwtRules:
  - issuer: https://id.example.test
    jwksUri: https://id.example.test/keys
    audiences: [shop]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: need-a-token}
spec:
  action: ALLOW
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
