description: Each line of a repeated token header must verify, but with two JWT rules a good token takes a bad line away with it.
workloads: {one-rule: {}, two-rules: {}}
tokens:
  alice: {claims: {iss: "https://id.example.test", sub: alice}}
requests:
- {from: shop/web, to: everywhere, token: alice, expect: allow}
- {from: shop/web, to: everywhere, headers: {x-token: "Key junk"}, expect: bad-token}
- {from: shop/web, to: everywhere, headers: {x-token: "Other junk"}, token: alice, expect: allow}
- {from: shop/web, to: one-rule, headers: {x-token: "Key junk"}, token: alice, expect: bad-token}
- {from: shop/web, to: two-rules, headers: {x-token: "Key junk"}, token: alice, expect: allow}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: everyone}
spec:
  jwtRules:
  - issuer: "https://id.example.test"
    jwksUri: "https://id.example.test/keys"
    fromHeaders: [{name: x-token, prefix: "Key "}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: second}
spec:
  selector: {matchLabels: {app: two-rules}}
  jwtRules: [{issuer: "https://other.example.test", jwksUri: "https://other.example.test/keys"}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: signed-in}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
