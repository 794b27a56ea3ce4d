description: Two rules for one issuer are both kept, so a token that satisfies either gets in.
workloads: {web: {}}
tokens:
  shop: {claims: {iss: "https://login.example.test", sub: ana, aud: shop}}
  bank: {claims: {iss: "https://login.example.test", sub: ana, aud: bank}}
  lab: {claims: {iss: "https://login.example.test", sub: ana, aud: lab}}
requests:
- {from: default/cli, to: web, token: [shop, bank], expect: allow}
- {from: default/cli, to: web, token: lab, expect: bad-token}
- {from: default/cli, to: web, expect: deny}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: issuer}
spec:
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", audiences: [shop]}
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", audiences: [bank]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: signed-in}
spec:
  rules:
  - from: [{source: {requestPrincipals: ["*"]}}]
