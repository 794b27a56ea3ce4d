description: A claim copied to a header can be matched there, and the caller's own copy of that header is removed even with no token.
workloads: {copied: {}, not-copied: {}}
tokens:
  red: {claims: {iss: "https://login.example.test", sub: ana, team: red}}
  blue: {claims: {iss: "https://login.example.test", sub: bo, team: blue}}
  no-team: {claims: {iss: "https://login.example.test", sub: cy}}
requests:
- from: shop/web
  to: everywhere
  token: [red, blue, no-team, none]
  expect: deny
  except: [{to: copied, token: red, expect: allow}]
- from: shop/web
  to: everywhere
  token: [red, blue, no-team, none]
  headers: {x-team: red}
  expect: allow
  except: [{to: copied, token: [blue, no-team, none], expect: deny}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: copied}
spec:
  selector: {matchLabels: {app: copied}}
  jwtRules:
  - issuer: "https://login.example.test"
    jwksUri: "https://login.example.test/keys"
    outputClaimToHeaders: [{header: x-team, claim: team}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: not-copied}
spec:
  selector: {matchLabels: {app: not-copied}}
  jwtRules:
  - {issuer: "https://login.example.test", jwksUri: "https://login.example.test/keys"}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: red-team}
spec:
  rules:
  - when: [{key: "request.headers[x-team]", values: [red]}]
