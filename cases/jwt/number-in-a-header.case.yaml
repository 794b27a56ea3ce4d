description: A claim that is a fraction is copied to a header with six decimals.
workloads: {orders: {}}
tokens:
  fraction: {claims: {iss: idp, sub: alice, level: 1.5}}
  whole: {claims: {iss: idp, sub: alice, level: 2.0}}
requests:
- {from: shop/web, to: orders, token: fraction, expect: {received: {headers: {x-level: "1.500000"}}}}
- {from: shop/web, to: orders, token: whole, expect: {received: {headers: {x-level: "2"}}}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: orders}
spec:
  jwtRules:
  - {issuer: idp, jwksUri: "https://idp.test/keys", outputClaimToHeaders: [{header: x-level, claim: level}]}
