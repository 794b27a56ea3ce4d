description: A rule with audiences rejects other tokens with 403 before RBAC, and a rule without any accepts them all.
workloads: {with-audiences: {}, without: {}}
tokens:
  right: {claims: {iss: "https://login.example.test", sub: ana, aud: shop}}
  among: {claims: {iss: "https://login.example.test", sub: ana, aud: [lab, bank]}}
  wrong: {claims: {iss: "https://login.example.test", sub: ana, aud: shops}}
  absent: {claims: {iss: "https://login.example.test", sub: ana}}
requests:
- from: shop/web
  to: everywhere
  token: [right, among, wrong, absent, none]
  expect: allow
  except: [{to: with-audiences, token: [wrong, absent], expect: {verdict: bad-token, status: 403}}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: with-audiences}
spec:
  selector: {matchLabels: {app: with-audiences}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys", audiences: [shop, bank]}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: without}
spec:
  selector: {matchLabels: {app: without}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
