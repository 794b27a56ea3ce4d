description: RequestAuthentication stops a bad token, and not a missing one.
namespace: shop
workloads:
  web: {}
  orders: {}
tokens:
  valid: {claims: {iss: "https://id.example.test", sub: ana, aud: shop}}
  expired: {claims: {iss: "https://id.example.test", sub: ana, aud: shop}, state: expired}
requests:
- {from: web, to: orders, token: valid, expect: allow}
- {from: web, to: orders, token: expired, expect: bad-token}
- {from: web, to: orders, token: none, expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: login}
spec:
  jwtRules:
  - issuer: https://id.example.test
    jwksUri: https://id.example.test/keys
    audiences: [shop]
