description: A wrong audience gets 403, from the JWT filter and not from RBAC.
namespace: shop
workloads:
  web: {}
  orders: {}
tokens:
  for-bank: {claims: {iss: "https://id.example.test", sub: ana, aud: bank}}
requests:
- {from: web, to: orders, token: for-bank, expect: {verdict: bad-token, status: 403}}
stats:
  orders:
    "http.inbound_0.0.0.0_8080;.rbac.denied": 0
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
