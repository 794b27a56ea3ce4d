description: With a location of its own a rule stops reading the default ones, and a value without its prefix is no token.
workloads: {web: {}}
requests:
- {from: shop/web, to: web, headers: {x-token: Token not-a-jwt}, expect: {verdict: bad-token, status: 401}}
- {from: shop/web, to: web, headers: [{x-token: not-a-jwt}, {authorization: Bearer not-a-jwt}], expect: allow}
- {from: shop/web, to: web, path: "/?access_token=not-a-jwt", expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", fromHeaders: [{name: x-token, prefix: "Token "}]}
